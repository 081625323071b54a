/* The arm64 table, the first level of decoding, branches and system instructions. */
#include "isa/arm64.h"

#include "base/memory.h"

static void set_target(struct lifted *out, enum insn_flow flow, int64_t words)
{
	out->insn.flow = flow;
	out->insn.target.value = out->insn.address.value + (uint64_t)words * ARM64_INSN_LENGTH;
}

static void emit_call(struct lifted *out, uint8_t through)
{
	out->insn.flags_effect = FLAGS_CHANGED;
	emit(out, IR_CALL, IR_NO_REGISTER, WORD_WIDTH, sum_offset(through, 0));
}

static void lift_branch(uint32_t word, struct lifted *out)
{
	set_target(out, bit(word, 31) ? FLOW_CALL : FLOW_JUMP, signed_bits(word, 25, 0));
	if (bit(word, 31))
		emit_call(out, IR_NO_REGISTER);
}

static void lift_conditional_branch(uint32_t word, struct lifted *out)
{
	static const enum condition even_conditions[] = {CONDITION_EQUAL,    CONDITION_NOT_BELOW, CONDITION_NEGATIVE,
	                                                 CONDITION_OVERFLOW, CONDITION_ABOVE,     CONDITION_NOT_LESS,
	                                                 CONDITION_GREATER};
	bool is_always = bits(word, 3, 1) == COUNT_OF(even_conditions);
	set_target(out, is_always ? FLOW_JUMP : FLOW_BRANCH, signed_bits(word, 23, 5));
	if (!is_always)
		out->insn.condition = even_conditions[bits(word, 3, 1)] ^ bit(word, 0);
}

static void lift_branch_on_zero(uint32_t word, struct lifted *out)
{
	set_target(out, FLOW_BRANCH, signed_bits(word, 23, 5));
	if (register_or_zero(word, FIELD_D) != IR_NO_REGISTER)
		emit(out, IR_COMPARE, IR_NO_REGISTER, operand_width(word),
		     sum_offset(register_or_zero(word, FIELD_D), 0));
}

static void lift_branch_on_bit(uint32_t word, struct lifted *out)
{
	uint64_t mask = UINT64_C(1) << (bit(word, 31) * 32 + bits(word, 23, 19));
	set_target(out, FLOW_BRANCH, signed_bits(word, 18, 5));
	if (register_or_zero(word, FIELD_D) != IR_NO_REGISTER)
		emit(out, IR_AND, IR_TEMP0, operand_width(word),
		     sum_offset(register_or_zero(word, FIELD_D), (int64_t)mask));
}

/* cbgt, cbbeq and the like leave the flags alone. Only those on two whole registers can compare pointers. */
static void lift_compare_and_branch(uint32_t word, struct lifted *out)
{
	struct ir_sum compared = sum_indexed(register_or_zero(word, FIELD_D), register_or_zero(word, FIELD_M), 1);
	set_target(out, FLOW_BRANCH, signed_bits(word, 13, 5));
	if (!bit(word, 24) && !bit(word, 15) && compared.base != IR_NO_REGISTER)
		emit(out, IR_COMPARE, IR_NO_REGISTER, operand_width(word), compared);
}

static void lift_return(__attribute__((unused)) uint32_t word, struct lifted *out)
{
	out->insn.flow = FLOW_RETURN;
}

/* With or without authenticating the address. */
static void lift_branch_to_register(uint32_t word, struct lifted *out)
{
	enum { JUMP, CALL };
	uint8_t through = register_or_zero(word, FIELD_N);
	if (bits(word, 23, 21) > CALL) {
		out->insn.flow = FLOW_RETURN;
	} else if (through == IR_NO_REGISTER) {
		out->insn.flow = FLOW_STOP;
	} else if (bits(word, 23, 21) == CALL) {
		out->insn.flow = FLOW_INDIRECT_CALL;
		emit_call(out, through);
	} else {
		out->insn.flow = FLOW_INDIRECT_JUMP;
		emit(out, IR_JUMP, IR_NO_REGISTER, WORD_WIDTH, sum_offset(through, 0));
	}
}

static void lift_exception(uint32_t word, struct lifted *out)
{
	out->insn.is_system_call = (word & 0xffe0001f) == 0xd4000001; /* svc */
	enum { SUPERVISOR_CALL = 1, FIRMWARE_RESULT_COUNT = 4 };
	if (bits(word, 23, 21)) {
		out->insn.flow = FLOW_STOP;
		return;
	}
	uint8_t result_count = bits(word, 1, 0) == SUPERVISOR_CALL ? 1 : FIRMWARE_RESULT_COUNT;
	for (uint8_t reg = 0; reg < result_count; reg++)
		emit_clobber(out, reg, WORD_WIDTH);
}

static void lift_filler(uint32_t word, struct lifted *out)
{
	out->insn.is_filler = true;
	out->insn.flow = bits(word, 31, 16) ? FLOW_NEXT : FLOW_STOP;
}

static void lift_feature_check(__attribute__((unused)) uint32_t word, struct lifted *out)
{
	enum { X16 = 16 };
	emit_clobber(out, X16, WORD_WIDTH);
}

static void lift_interrupt_unmasking(__attribute__((unused)) uint32_t word, struct lifted *out)
{
	out->insn.enables_interrupts = true;
}

static void lift_system_register_read(uint32_t word, struct lifted *out)
{
	enum { TPIDR_EL0 = 0xde82, TPIDR_EL1 = 0xc684, TPIDR_EL2 = 0xe682, SP_EL0 = 0xc208 };
	uint32_t source = bits(word, 20, 5);
	struct ir_sum base = sum_constant(0);
	if (source == TPIDR_EL0)
		base.space = IR_SPACE_THREAD;
	else if (source == TPIDR_EL1 || source == TPIDR_EL2)
		base.space = IR_SPACE_PER_CPU;
	else if (source == SP_EL0)
		base.space = IR_SPACE_CURRENT_TASK;
	emit_result(out, base.space == IR_SPACE_FLAT ? IR_CLOBBER : IR_SUM, register_or_zero(word, FIELD_D), WORD_WIDTH,
	            base, false);
}

static void lift_zero_block(uint32_t word, struct lifted *out)
{
	enum { USUAL_BLOCK_SIZE = 64 };
	arm64_access_untracked(out, (struct ir_access){.address = sum_offset(register_or_zero(word, FIELD_D), 0),
	                                               .width = USUAL_BLOCK_SIZE,
	                                               .writes = true});
}

/* Signing and authenticating keep a pointer's meaning, so those hints change nothing. */
static const struct arm64_encoding control_encodings[] = {
	{0x7c000000, 0x14000000, lift_branch},
	{0xff000000, 0x54000000, lift_conditional_branch},
	{0x7e000000, 0x34000000, lift_branch_on_zero},
	{0x7e000000, 0x36000000, lift_branch_on_bit},
	{0x7e000000, 0x74000000, lift_compare_and_branch},
	{0xffc0001f, 0x5500001f, lift_return}, /* retaasppc */
	{0xfe1f0000, 0xd61f0000, lift_branch_to_register},
	{0xff000000, 0xd4000000, lift_exception},
	{0xffffffff, 0xd503201f, lift_filler}, /* nop */
	{0xffffffff, 0xd503251f, lift_feature_check},
	{0xffffe000, 0xd5032000, NULL}, /* Hints and barriers. */
	{0xffe00000, 0xd5200000, lift_system_register_read},
	{0xffffffe0, 0xd50b7420, lift_zero_block},
	{0xfffff2ff, 0xd50342ff, lift_interrupt_unmasking}, /* msr daifclr, with the I bit */
	{0xffffffe0, 0xd51b4220, lift_interrupt_unmasking}, /* msr daif */
	{0xffffffe0, 0xd5184600, lift_interrupt_unmasking}, /* msr icc_pmr_el1 */
	{0xffe00000, 0xd5000000, arm64_change_flags},
	{0},
};

static const struct arm64_encoding reserved_encodings[] = {
	{0xffff0000, 0x00000000, lift_filler}, /* udf */
	{0x80000000, 0x80000000, NULL},        /* SME */
	{0},
};

static const struct arm64_encoding *group_of(uint32_t word)
{
	if (bit(word, 27))
		return !bit(word, 25)  ? arm64_memory_encodings
		       : bit(word, 26) ? arm64_vector_encodings
		                       : arm64_register_encodings;
	if (bit(word, 28))
		return bit(word, 26) ? control_encodings : arm64_immediate_encodings;
	return bits(word, 26, 25) == 2 ? arm64_sve_encodings : bits(word, 26, 25) ? NULL : reserved_encodings;
}

static bool arm64_lift(struct span code, link_addr address, struct lifted *out)
{
	struct cursor cursor = cursor_of(code);
	uint32_t word = cursor_u32(&cursor);
	emit_start(out, address, cursor.failed ? 1 : ARM64_INSN_LENGTH);
	const struct arm64_encoding *encoding = cursor.failed ? NULL : group_of(word);
	for (; encoding && encoding->mask; encoding++) {
		if ((word & encoding->mask) != encoding->value)
			continue;
		if (encoding->lift)
			encoding->lift(word, out);
		return true;
	}
	out->insn.flow = FLOW_STOP;
	return false;
}

static const char *register_name(unsigned number)
{
	static const char *const names[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
	                                    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
	                                    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};
	return number < COUNT_OF(names) ? names[number] : "?";
}

const struct isa isa_arm64 = {
	.arch = ARCH_ARM64,
	.register_count = ARM64_SP + 1,
	.stack_pointer = ARM64_SP,
	.frame_pointer = ARM64_FP,
	.flags = {.sign = 1U << 31,
                  .zero = 1U << 30,
                  .carry = 1U << 29,
                  .overflow = 1U << 28,
                  .borrow_clears_carry = true},
	.lift = arm64_lift,
	.format = arm64_format,
	.register_name = register_name,
};
