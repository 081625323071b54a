/* arm64 loads and stores. */
#include "isa/arm64.h"

/* What moves between memory and one register, or two. */
struct transfer {
	uint8_t registers[2], count;
	uint8_t width; /* Of each. */
	bool loads, is_signed, is_vector_register, is_prefetch, is_atomic;
};

void arm64_access_untracked(struct lifted *out, struct ir_access access)
{
	emit_access(out, access);
	if (access.role == ACCESS_PREFETCH)
		return;
	if (access.address.index == IR_TEMP1)
		emit_clobber(out, IR_TEMP1, WORD_WIDTH);
	if (access.reads)
		emit(out, IR_LOAD, IR_NO_REGISTER, access.width, access.address);
	if (access.writes)
		emit(out, IR_STORE, IR_NO_REGISTER, access.width, access.address);
}

static struct ir_sum base_address(uint32_t word, int64_t offset)
{
	return sum_offset(register_or_stack(word, FIELD_N), offset);
}

/* The zero register's value goes through a temporary. */
static uint8_t value_register(struct lifted *out, uint8_t reg, unsigned width)
{
	if (reg == IR_NO_REGISTER)
		emit(out, IR_SUM, IR_TEMP1, width, sum_constant(0));
	return reg == IR_NO_REGISTER ? IR_TEMP1 : reg;
}

static void emit_transfer(struct lifted *out, const struct transfer *transfer, struct ir_sum address)
{
	bool fits_float = transfer->is_vector_register && (transfer->width == 4 || transfer->width == WORD_WIDTH);
	emit_access(out, (struct ir_access){.address = address,
	                                    .width = transfer->is_prefetch ? 1 : transfer->width * transfer->count,
	                                    .role = transfer->is_prefetch ? ACCESS_PREFETCH : ACCESS_EXPLICIT,
	                                    .reads = transfer->loads,
	                                    .writes = !transfer->loads,
	                                    .is_atomic = transfer->is_atomic,
	                                    .is_float = fits_float,
	                                    .may_move_integers = fits_float});
	/* The base register is overwritten last. */
	bool is_reversed = transfer->loads && transfer->registers[0] == address.base;
	for (unsigned step = 0; step < transfer->count && !transfer->is_prefetch; step++) {
		unsigned half = is_reversed ? transfer->count - 1 - step : step;
		uint8_t reg = transfer->is_vector_register ? IR_NO_REGISTER : transfer->registers[half];
		struct ir_sum place = address;
		place.constant += (int64_t)half * transfer->width;
		if (!transfer->loads && !transfer->is_vector_register)
			reg = value_register(out, reg, transfer->width);
		emit(out, transfer->loads ? IR_LOAD : IR_STORE, reg, transfer->width, place)->is_signed =
			transfer->is_signed;
	}
}

/* Before or after the access, the base register moves by `offset`. On the stack that is a push or a pop. */
static void emit_with_write_back(uint32_t word, struct lifted *out, const struct transfer *transfer, int64_t offset,
                                 bool moves_first)
{
	struct ir_sum address = base_address(word, moves_first ? offset : 0);
	emit_transfer(out, transfer, address);
	emit_advance(out, address.base, offset);
	if (address.base == ARM64_SP && !transfer->is_prefetch)
		out->accesses[0].role = ACCESS_STACK;
}

static struct transfer plain_transfer(uint32_t word, bool loads)
{
	return (struct transfer){.registers = {register_or_zero(word, FIELD_D), register_or_zero(word, FIELD_A)},
	                         .count = 1,
	                         .width = (uint8_t)(1U << bits(word, 31, 30)),
	                         .loads = loads};
}

static struct transfer single_transfer(uint32_t word)
{
	struct transfer transfer = plain_transfer(word, bit(word, 22));
	transfer.is_vector_register = bit(word, 26);
	if (bit(word, 23) && transfer.is_vector_register) {
		transfer.width = 16;
	} else if (bit(word, 23)) {
		transfer.loads = transfer.is_signed = true;
		transfer.is_prefetch = transfer.width == WORD_WIDTH;
	}
	return transfer;
}

static void lift_scaled_offset(uint32_t word, struct lifted *out)
{
	struct transfer transfer = single_transfer(word);
	emit_transfer(out, &transfer, base_address(word, (int64_t)bits(word, 21, 10) * transfer.width));
}

static void lift_byte_offset(uint32_t word, struct lifted *out)
{
	struct transfer transfer = single_transfer(word);
	if (bit(word, 10))
		emit_with_write_back(word, out, &transfer, signed_bits(word, 20, 12), bit(word, 11));
	else
		emit_transfer(out, &transfer, base_address(word, signed_bits(word, 20, 12)));
}

static void lift_register_offset(uint32_t word, struct lifted *out)
{
	struct transfer transfer = single_transfer(word);
	struct ir_sum address = sum_indexed(register_or_stack(word, FIELD_N), register_or_zero(word, FIELD_M),
	                                    bit(word, 12) ? transfer.width : 1);
	address.narrow_index = !bit(word, 13) && address.index != IR_NO_REGISTER;
	emit_transfer(out, &transfer, address);
}

static void lift_literal(uint32_t word, struct lifted *out)
{
	enum { DOUBLE_WORD = 1, SIGNED_WORD, PREFETCH };
	unsigned form = bits(word, 31, 30);
	struct transfer transfer = plain_transfer(word, true);
	transfer.is_vector_register = bit(word, 26);
	transfer.width = (uint8_t)(4U << (transfer.is_vector_register ? form : form == DOUBLE_WORD));
	transfer.is_signed = !transfer.is_vector_register && form == SIGNED_WORD;
	transfer.is_prefetch = form == PREFETCH;
	emit_transfer(out, &transfer, sum_address(out->insn.address.value + (uint64_t)signed_bits(word, 23, 5) * 4));
}

static void lift_authenticated_load(uint32_t word, struct lifted *out)
{
	struct transfer transfer = plain_transfer(word, true);
	int64_t offset = ((int64_t)bits(word, 20, 12) - (bit(word, 22) ? 512 : 0)) * WORD_WIDTH;
	if (bit(word, 11))
		emit_with_write_back(word, out, &transfer, offset, true);
	else
		emit_transfer(out, &transfer, base_address(word, offset));
}

static void lift_pair(uint32_t word, struct lifted *out)
{
	struct transfer transfer = plain_transfer(word, bit(word, 22));
	transfer.count = 2;
	transfer.is_vector_register = bit(word, 26);
	transfer.width = (uint8_t)(4U << (transfer.is_vector_register ? bits(word, 31, 30) : bit(word, 31)));
	bool is_ldpsw_or_stgp = !transfer.is_vector_register && bits(word, 31, 30) == 1;
	transfer.is_signed = is_ldpsw_or_stgp && transfer.loads;
	bool stores_tag = is_ldpsw_or_stgp && !transfer.loads;
	if (stores_tag)
		transfer.width = WORD_WIDTH;
	int64_t offset = signed_bits(word, 21, 15) * transfer.width * (stores_tag ? 2 : 1);
	if (bit(word, 23))
		emit_with_write_back(word, out, &transfer, offset, bit(word, 24));
	else
		emit_transfer(out, &transfer, base_address(word, offset));
}

/* Exclusive accesses, acquiring loads and releasing stores. */
static void lift_ordered(uint32_t word, struct lifted *out)
{
	struct transfer transfer = plain_transfer(word, bit(word, 22));
	bool is_exclusive = !bit(word, 23);
	transfer.is_atomic = true;
	transfer.count = bit(word, 21) ? 2 : 1;
	emit_transfer(out, &transfer, base_address(word, 0));
	if (is_exclusive && !transfer.loads)
		emit_clobber(out, register_or_zero(word, FIELD_M), 4);
}

static void lift_ordered_with_offset(uint32_t word, struct lifted *out)
{
	struct transfer transfer = single_transfer(word);
	transfer.is_atomic = true;
	emit_transfer(out, &transfer, base_address(word, signed_bits(word, 20, 12)));
}

static void lift_weakly_ordered_load(uint32_t word, struct lifted *out)
{
	struct transfer transfer = plain_transfer(word, true);
	transfer.is_atomic = true;
	emit_transfer(out, &transfer, base_address(word, 0));
}

/* ldiapp and stilp, and the ldapr and stlr that move their base: a load pops, and a store pushes. */
static void lift_ordered_with_write_back(uint32_t word, struct lifted *out)
{
	struct transfer transfer = plain_transfer(word, bit(word, 22));
	transfer.is_atomic = true;
	transfer.count = bit(word, 23) ? 1 : 2;
	transfer.registers[1] = register_or_zero(word, FIELD_M);
	int64_t size = transfer.width * transfer.count;
	if (bit(word, 12))
		emit_transfer(out, &transfer, base_address(word, 0));
	else
		emit_with_write_back(word, out, &transfer, transfer.loads ? size : -size, !transfer.loads);
}

static struct ir_access atomic_update(uint32_t word, unsigned width)
{
	return (struct ir_access){.address = base_address(word, 0),
	                          .width = (uint16_t)width,
	                          .reads = true,
	                          .writes = true,
	                          .is_atomic = true};
}

/* Leaves the old value in IR_TEMP0, and returns the width. */
static unsigned start_update(uint32_t word, struct lifted *out)
{
	struct ir_access access = atomic_update(word, 1U << bits(word, 31, 30));
	emit_access(out, access);
	emit(out, IR_LOAD, IR_TEMP0, access.width, access.address);
	return access.width;
}

static void finish_update(uint32_t word, struct lifted *out, uint8_t new_value, uint8_t old_value_target)
{
	emit(out, IR_STORE, new_value, out->accesses[0].width, base_address(word, 0));
	emit_result(out, IR_SUM, old_value_target, out->accesses[0].width, sum_offset(IR_TEMP0, 0), false);
}

static void lift_compare_and_swap(uint32_t word, struct lifted *out)
{
	unsigned width = start_update(word, out);
	uint8_t expected = register_or_zero(word, FIELD_M);
	emit(out, IR_COMPARE, IR_NO_REGISTER, width, sum_indexed(IR_TEMP0, expected, 1));
	emit(out, IR_SELECT, IR_TEMP1, width, sum_indexed(IR_TEMP0, register_or_zero(word, FIELD_D), 1));
	finish_update(word, out, IR_TEMP1, expected);
}

static void lift_compare_and_swap_pair(uint32_t word, struct lifted *out)
{
	unsigned width = bit(word, 30) ? WORD_WIDTH : 4;
	arm64_access_untracked(out, atomic_update(word, 2 * width));
	emit_clobber(out, register_or_zero(word, FIELD_M), width);
	emit_clobber(out, register_or_zero(word | 1U << FIELD_M, FIELD_M), width);
}

static void lift_atomic_pair(uint32_t word, struct lifted *out)
{
	arm64_access_untracked(out, atomic_update(word, 2 * WORD_WIDTH));
	emit_clobber(out, register_or_zero(word, FIELD_D), WORD_WIDTH);
	emit_clobber(out, register_or_zero(word, FIELD_M), WORD_WIDTH);
}

static void lift_atomic(uint32_t word, struct lifted *out)
{
	enum { ADD = 0, SWAP = 8 };
	unsigned width = start_update(word, out);
	uint8_t operand = register_or_zero(word, FIELD_M), new_value = IR_NO_REGISTER;
	if (bits(word, 15, 12) == SWAP) {
		new_value = value_register(out, operand, width);
	} else if (bits(word, 15, 12) == ADD) {
		emit(out, IR_SUM, IR_TEMP1, width, sum_indexed(IR_TEMP0, operand, 1));
		new_value = IR_TEMP1;
	}
	finish_update(word, out, new_value, register_or_zero(word, FIELD_D));
}

/* The prologue, main part and epilogue of a copy or a fill: each works through a part of the range. */
static void lift_copy_or_fill(uint32_t word, struct lifted *out)
{
	bool fills = bits(word, 23, 22) == 3;
	struct ir_access access = {
		.address = sum_offset(register_or_zero(word, FIELD_M), 0), .width = 1, .reads = true, .repeats = true};
	if (!fills)
		arm64_access_untracked(out, access);
	access.address.base = register_or_zero(word, FIELD_D);
	access.reads = false;
	access.writes = true;
	arm64_access_untracked(out, access);
	emit_clobber(out, register_or_zero(word, FIELD_D), WORD_WIDTH);
	emit_clobber(out, register_or_zero(word, FIELD_N), WORD_WIDTH);
	emit_clobber(out, fills ? IR_NO_REGISTER : register_or_zero(word, FIELD_M), WORD_WIDTH);
	out->insn.flags_effect = FLAGS_CHANGED;
}

/* Loading a tag into a pointer keeps its meaning. */
static void lift_tags(uint32_t word, struct lifted *out)
{
	enum { GRANULE = 16, LOAD_MANY = 3 };
	if (bit(word, 10))
		emit_advance(out, register_or_stack(word, FIELD_N), signed_bits(word, 20, 12) * GRANULE);
	else if (!bit(word, 11) && bits(word, 23, 22) == LOAD_MANY)
		arm64_clobber_destination(word, out);
}

static void emit_structures(uint32_t word, struct lifted *out, unsigned width)
{
	uint8_t base = register_or_stack(word, FIELD_N), step = register_or_zero(word, FIELD_M);
	arm64_access_untracked(out, (struct ir_access){.address = base_address(word, 0),
	                                               .width = (uint16_t)width,
	                                               .reads = bit(word, 22),
	                                               .writes = !bit(word, 22)});
	if (bit(word, 23))
		emit(out, IR_SUM, base, WORD_WIDTH,
		     step == IR_NO_REGISTER ? sum_offset(base, width) : sum_indexed(base, step, 1));
}

static void lift_multiple_structures(uint32_t word, struct lifted *out)
{
	static const uint8_t register_counts[] = {4, 4, 4, 4, 3, 3, 3, 1, 2, 2, 2, 2, 1, 1, 1, 1};
	emit_structures(word, out, register_counts[bits(word, 15, 12)] * (bit(word, 30) ? 16U : 8U));
}

static void lift_single_structure(uint32_t word, struct lifted *out)
{
	enum { WORD_LANE = 2, REPLICATE };
	unsigned count = 2U * bit(word, 13) + bit(word, 21) + 1, shift = bits(word, 15, 14);
	if (shift == REPLICATE)
		shift = bits(word, 11, 10);
	else if (shift == WORD_LANE)
		shift += bit(word, 10);
	emit_structures(word, out, count << shift);
}

const struct arm64_encoding arm64_memory_encodings[] = {
	{0x3b000000, 0x39000000, lift_scaled_offset},
	{0x3a000000, 0x28000000, lift_pair},
	{0x3b200000, 0x38000000, lift_byte_offset},
	{0x3b200c00, 0x38200800, lift_register_offset},
	{0x3b000000, 0x18000000, lift_literal},
	{0x3fa00000, 0x08a00000, lift_compare_and_swap},
	{0xbfa00000, 0x08200000, lift_compare_and_swap_pair},
	{0x3f000000, 0x08000000, lift_ordered},
	{0x3f20fc00, 0x3820c000, lift_weakly_ordered_load},
	{0x3f20fc00, 0x38208000, lift_atomic}, /* swp */
	{0x3f208c00, 0x38200000, lift_atomic},
	{0x3f200c00, 0x19000000, lift_ordered_with_offset},
	{0x3f200c00, 0x1d000800, lift_ordered_with_offset}, /* Of a vector register. */
	{0xbf20ec00, 0x99000800, lift_ordered_with_write_back},
	{0xff200c00, 0x19200000, lift_atomic_pair},
	{0xff200400, 0xf8200400, lift_authenticated_load},
	{0xfb200c00, 0x19000400, lift_copy_or_fill},
	{0xff200000, 0xd9200000, lift_tags},
	{0xbf200000, 0x0c000000, lift_multiple_structures},
	{0xbf000000, 0x0d000000, lift_single_structure},
	{0},
};
