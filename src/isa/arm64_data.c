/* arm64 arithmetic, logic and moves between general registers. */
#include "isa/arm64.h"

enum { SCALE_SHIFT_LIMIT = 30 };
enum logical_operation { LOGICAL_AND, LOGICAL_OR, LOGICAL_XOR, LOGICAL_AND_FLAGS };

void arm64_clobber_destination(uint32_t word, struct lifted *out)
{
	emit_clobber(out, register_or_zero(word, FIELD_D), operand_width(word));
}

static void compute(struct lifted *out, uint32_t word, enum ir_opcode opcode, struct ir_sum sum)
{
	emit_result(out, opcode, register_or_zero(word, FIELD_D), operand_width(word), sum, false);
}

static int64_t fitted(uint32_t word, uint64_t constant)
{
	return (int64_t)(constant & width_mask(operand_width(word)));
}

static uint64_t low_bits(unsigned count)
{
	return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static void lift_address(uint32_t word, struct lifted *out)
{
	enum { PAGE_SHIFT = 12 };
	uint64_t distance = (uint64_t)signed_bits(word, 23, 5) * 4 + bits(word, 30, 29), here = out->insn.address.value;
	uint64_t address = bit(word, 31) ? ((here >> PAGE_SHIFT) + distance) << PAGE_SHIFT : here + distance;
	emit_result(out, IR_SUM, register_or_zero(word, FIELD_D), WORD_WIDTH, sum_address(address), false);
}

/* The end of every addition and subtraction. One that sets the flags is a comparison too. */
static void finish_add(uint32_t word, struct lifted *out, struct ir_sum sum, bool may_write_stack)
{
	bool sets_flags = bit(word, 29), has_index = sum.index != IR_NO_REGISTER;
	uint8_t target =
		may_write_stack && !sets_flags ? register_or_stack(word, FIELD_D) : register_or_zero(word, FIELD_D);
	if (sets_flags) {
		out->insn.flags_effect = FLAGS_CHANGED;
		out->insn.fuses = true;
	}
	if (sets_flags && sum.base != IR_NO_REGISTER && (!has_index || (sum.scale == -1 && !sum.narrow_index)))
		emit(out, IR_COMPARE, IR_NO_REGISTER, operand_width(word),
		     has_index ? sum_indexed(sum.base, sum.index, 1) : sum_offset(sum.base, -sum.constant));
	emit_result(out, IR_SUM, target, operand_width(word), sum, false);
}

static int sign_of_add(uint32_t word)
{
	return bit(word, 30) ? -1 : 1;
}

static void lift_add_immediate(uint32_t word, struct lifted *out)
{
	int64_t constant = (int64_t)bits(word, 21, 10) << (bit(word, 22) ? 12 : 0);
	finish_add(word, out, sum_offset(register_or_stack(word, FIELD_N), sign_of_add(word) * constant), true);
}

static void lift_add_shifted(uint32_t word, struct lifted *out)
{
	unsigned amount = bits(word, 15, 10);
	uint8_t index = register_or_zero(word, FIELD_M);
	bool is_right_shift = bits(word, 23, 22) && amount;
	if (index != IR_NO_REGISTER && (is_right_shift || amount > SCALE_SHIFT_LIMIT)) {
		emit(out, is_right_shift ? IR_SHIFT_RIGHT : IR_CLOBBER, IR_TEMP0, operand_width(word),
		     sum_offset(index, amount));
		index = IR_TEMP0;
	}
	int32_t scale = index >= IR_TEMP0 ? 1 : 1 << amount;
	finish_add(word, out, sum_indexed(register_or_zero(word, FIELD_N), index, sign_of_add(word) * scale), false);
}

static void lift_add_extended(uint32_t word, struct lifted *out)
{
	unsigned width = 1U << bits(word, 14, 13);
	struct ir_sum sum = sum_indexed(register_or_stack(word, FIELD_N), register_or_zero(word, FIELD_M),
	                                sign_of_add(word) * (1 << bits(word, 12, 10)));
	if (width < 4 && sum.index != IR_NO_REGISTER) {
		emit_result(out, IR_SUM, IR_TEMP0, width, sum_offset(sum.index, 0), bit(word, 15));
		sum.index = IR_TEMP0;
	}
	sum.narrow_index = width == 4 && sum.index != IR_NO_REGISTER;
	finish_add(word, out, sum, true);
}

/* A run of ones, rotated within an element that repeats through the word. */
static uint64_t logical_immediate(uint32_t word)
{
	uint32_t size_marker = (uint32_t)bit(word, 22) << 6 | (~bits(word, 15, 10) & 0x3f);
	unsigned size = size_marker ? 1U << (31 - __builtin_clz(size_marker)) : 1;
	unsigned rotation = bits(word, 21, 16) & (size - 1);
	uint64_t element = low_bits((bits(word, 15, 10) & (size - 1)) + 1);
	if (rotation)
		element = (element >> rotation | element << (size - rotation)) & low_bits(size);
	for (; size < 64; size *= 2)
		element |= element << size;
	return element;
}

static void lift_logical_immediate(uint32_t word, struct lifted *out)
{
	enum logical_operation operation = bits(word, 30, 29);
	struct ir_sum sum = sum_offset(register_or_zero(word, FIELD_N), fitted(word, logical_immediate(word)));
	enum ir_opcode opcode = operation == LOGICAL_OR ? IR_OR : operation == LOGICAL_XOR ? IR_CLOBBER : IR_AND;
	uint8_t target = register_or_stack(word, FIELD_D);
	if (operation == LOGICAL_AND_FLAGS) {
		out->insn.flags_effect = FLAGS_LOGICAL;
		target = target == ARM64_SP ? IR_TEMP0 : target;
	}
	if (sum.base == IR_NO_REGISTER) {
		sum.constant = opcode == IR_AND ? 0 : sum.constant;
		opcode = IR_SUM;
	}
	emit(out, opcode, target, operand_width(word), sum);
}

static void lift_logical_shifted(uint32_t word, struct lifted *out)
{
	bool is_move = bits(word, 30, 29) == LOGICAL_OR && register_or_zero(word, FIELD_N) == IR_NO_REGISTER &&
	               !bits(word, 15, 10);
	struct ir_sum complement = sum_indexed(IR_NO_REGISTER, register_or_zero(word, FIELD_M), -1);
	complement.constant = -1;
	bool is_mask = bits(word, 30, 29) == LOGICAL_AND && !bit(word, 21) && !bits(word, 15, 10) &&
	               register_or_zero(word, FIELD_N) != IR_NO_REGISTER && complement.index != IR_NO_REGISTER;
	if (bits(word, 30, 29) == LOGICAL_AND_FLAGS)
		out->insn.flags_effect = FLAGS_LOGICAL;
	if (is_move)
		compute(out, word, IR_SUM, bit(word, 21) ? complement : sum_offset(complement.index, 0));
	else if (is_mask)
		compute(out, word, IR_AND, sum_indexed(register_or_zero(word, FIELD_N), complement.index, 1));
	else
		arm64_clobber_destination(word, out);
}

static void lift_move_wide(uint32_t word, struct lifted *out)
{
	enum { INVERT = 0, KEEP = 3 };
	unsigned shift = bits(word, 22, 21) * 16;
	uint64_t constant = (uint64_t)bits(word, 20, 5) << shift;
	uint8_t target = register_or_zero(word, FIELD_D);
	if (bits(word, 30, 29) == KEEP) {
		compute(out, word, IR_AND, sum_offset(target, fitted(word, ~(UINT64_C(0xffff) << shift))));
		compute(out, word, IR_OR, sum_offset(target, fitted(word, constant)));
	} else {
		compute(out, word, IR_SUM,
		        sum_constant(fitted(word, bits(word, 30, 29) == INVERT ? ~constant : constant)));
	}
}

/* Keeps the low `count` bits of `source`, extended with zeros or with their sign. */
static void emit_low_bits(struct lifted *out, uint8_t target, uint8_t source, unsigned count, bool is_signed)
{
	if (count == 8 || count == 16 || count == 32)
		emit_result(out, IR_SUM, target, count / 8, sum_offset(source, 0), is_signed);
	else
		emit_result(out, is_signed ? IR_CLOBBER : IR_AND, target, count < 32 ? 4 : WORD_WIDTH,
		            sum_offset(source, (int64_t)low_bits(count)), false);
}

/* Shifts by a constant, extensions, and moves of a bit-field from or to the bottom of a register. */
static void lift_bit_field(uint32_t word, struct lifted *out)
{
	unsigned size = operand_width(word) * 8, rotation = bits(word, 21, 16), top = bits(word, 15, 10);
	uint8_t target = register_or_zero(word, FIELD_D), source = register_or_zero(word, FIELD_N);
	bool is_signed = !bit(word, 30), inserts = bit(word, 29), shifts_left = top < rotation;
	if (inserts || source == IR_NO_REGISTER || rotation >= size ||
	    (shifts_left && size - rotation > SCALE_SHIFT_LIMIT)) {
		arm64_clobber_destination(word, out);
	} else if (shifts_left) {
		struct ir_sum sum = sum_indexed(IR_NO_REGISTER, source, 1 << (size - rotation));
		sum.narrow_index = top == 31;
		if (top + 1 != rotation && !sum.narrow_index) {
			emit_low_bits(out, IR_TEMP0, source, top + 1, is_signed);
			sum.index = IR_TEMP0;
		}
		compute(out, word, IR_SUM, sum);
	} else if (top == size - 1) {
		compute(out, word, IR_SHIFT_RIGHT, sum_offset(source, rotation));
	} else {
		if (rotation)
			emit(out, IR_SHIFT_RIGHT, IR_TEMP0, operand_width(word), sum_offset(source, rotation));
		emit_low_bits(out, target, rotation ? IR_TEMP0 : source, top - rotation + 1, is_signed);
	}
}

static void lift_select(uint32_t word, struct lifted *out)
{
	uint8_t first = register_or_zero(word, FIELD_N), second = register_or_zero(word, FIELD_M);
	bool increments = bit(word, 10);
	if (bit(word, 30) || (increments && second == IR_NO_REGISTER)) {
		arm64_clobber_destination(word, out);
		return;
	}
	if (increments)
		emit(out, IR_SUM, IR_TEMP0, operand_width(word), sum_offset(second, 1));
	compute(out, word, IR_SELECT, sum_indexed(first, increments ? IR_TEMP0 : second, 1));
}

static void lift_conditional_compare(uint32_t word, struct lifted *out)
{
	struct ir_sum sum = sum_indexed(register_or_zero(word, FIELD_N), register_or_zero(word, FIELD_M), 1);
	out->insn.flags_effect = FLAGS_CHANGED;
	if (bit(word, 30) && !bit(word, 11) && sum.base != IR_NO_REGISTER && sum.index != IR_NO_REGISTER)
		emit(out, IR_COMPARE, IR_NO_REGISTER, operand_width(word), sum);
}

/* This is how an array of structs is indexed where their size is not a power of two. */
static void lift_multiply_add(uint32_t word, struct lifted *out)
{
	struct ir_sum factors = sum_indexed(register_or_zero(word, FIELD_N), register_or_zero(word, FIELD_M), 1);
	bool is_zero = factors.base == IR_NO_REGISTER || factors.index == IR_NO_REGISTER;
	emit(out, is_zero ? IR_SUM : IR_MULTIPLY, IR_TEMP0, operand_width(word), is_zero ? sum_constant(0) : factors);
	compute(out, word, IR_SUM, sum_indexed(register_or_zero(word, FIELD_A), IR_TEMP0, bit(word, 15) ? -1 : 1));
}

/* The pointer keeps its meaning whatever its tag. */
static void lift_add_with_tag(uint32_t word, struct lifted *out)
{
	enum { GRANULE = 16 };
	emit(out, IR_SUM, register_or_stack(word, FIELD_D), WORD_WIDTH,
	     sum_offset(register_or_stack(word, FIELD_N), sign_of_add(word) * (int64_t)bits(word, 21, 16) * GRANULE));
}

static void lift_random_tag(uint32_t word, struct lifted *out)
{
	emit_copy(out, register_or_stack(word, FIELD_D), register_or_stack(word, FIELD_N), WORD_WIDTH);
}

void arm64_change_flags(__attribute__((unused)) uint32_t word, struct lifted *out)
{
	out->insn.flags_effect = FLAGS_CHANGED;
}

static void lift_other(uint32_t word, struct lifted *out)
{
	if (bit(word, 29))
		out->insn.flags_effect = FLAGS_CHANGED;
	arm64_clobber_destination(word, out);
}

const struct arm64_encoding arm64_immediate_encodings[] = {
	{0x1f000000, 0x10000000, lift_address},
	{0x1f800000, 0x11000000, lift_add_immediate},
	{0xbfc00000, 0x91800000, lift_add_with_tag},
	{0x1f800000, 0x12000000, lift_logical_immediate},
	{0x1f800000, 0x12800000, lift_move_wide},
	{0x1f800000, 0x13000000, lift_bit_field},
	{0x1c000000, 0x10000000, arm64_clobber_destination},
	{0},
};

const struct arm64_encoding arm64_register_encodings[] = {
	{0x1f000000, 0x0a000000, lift_logical_shifted},
	{0x1f200000, 0x0b000000, lift_add_shifted},
	{0x1f200000, 0x0b200000, lift_add_extended},
	{0x1fe00000, 0x1a400000, lift_conditional_compare},
	{0x1fe00000, 0x1a800000, lift_select},
	{0x7fe00000, 0x1b000000, lift_multiply_add},
	{0xff600000, 0x9b200000, lift_multiply_add},
	{0xffff0000, 0xdac10000, NULL}, /* Signing, authenticating or stripping a pointer keeps its meaning. */
	{0xffe0fc00, 0x9ac01000, lift_random_tag},
	{0xffe07c00, 0xba000400, arm64_change_flags}, /* rmif */
	{0xffffbc00, 0x3a000800, arm64_change_flags}, /* setf */
	{0x0e000000, 0x0a000000, lift_other},
	{0},
};
