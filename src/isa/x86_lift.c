/* From a decoded x86-64 instruction to operations. A memory operand's value passes through IR_TEMP0. */
#include "isa/emit.h"
#include "isa/x86.h"

typedef const ZydisDecodedOperand operand;

struct lifter {
	const ZydisDecodedInstruction *insn;
	operand *target, *source; /* The first two of the operands. */
	struct lifted *out;
	unsigned width; /* Of the target. */
	uint64_t next;
};

static unsigned width_of(operand *value)
{
	return value->size / 8;
}

static bool is_memory(operand *value)
{
	return value->type == ZYDIS_OPERAND_TYPE_MEMORY;
}

static bool is_immediate(operand *value)
{
	return value->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

static uint8_t register_of(operand *value)
{
	return value->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_general_register(value->reg.value) : IR_NO_REGISTER;
}

/* As register_of(), but not for %ah to %bh, whose value is not the register's low bytes. */
static uint8_t low_register_of(operand *value)
{
	bool is_high_byte = value->reg.value >= ZYDIS_REGISTER_AH && value->reg.value <= ZYDIS_REGISTER_BH;
	return is_high_byte ? IR_NO_REGISTER : register_of(value);
}

static bool operands_are_one_register(const struct lifter *lifter)
{
	return register_of(lifter->target) != IR_NO_REGISTER && register_of(lifter->source) != IR_NO_REGISTER &&
	       lifter->target->reg.value == lifter->source->reg.value;
}

/* A write of one or two bytes keeps the rest of the register. */
static bool is_partial(operand *target)
{
	return !is_memory(target) && width_of(target) < 4;
}

static struct ir_sum address_of(const struct lifter *lifter, operand *value)
{
	return x86_operand_address(value, lifter->next);
}

static int64_t constant_of(operand *value, unsigned width)
{
	return (int64_t)(value->imm.value.u & width_mask(width));
}

/* The register that holds the operand's value: its own, or else `temporary`. */
static uint8_t read_operand(struct lifter *lifter, operand *value, uint8_t temporary)
{
	if (low_register_of(value) != IR_NO_REGISTER)
		return register_of(value);
	if (is_memory(value))
		emit(lifter->out, IR_LOAD, temporary, width_of(value), address_of(lifter, value));
	else if (is_immediate(value))
		emit(lifter->out, IR_SUM, temporary, lifter->width, sum_constant(constant_of(value, lifter->width)));
	else
		emit_clobber(lifter->out, temporary, width_of(value));
	return temporary;
}

static void write_operand(struct lifter *lifter, operand *target, uint8_t value)
{
	if (is_memory(target))
		emit(lifter->out, IR_STORE, value, width_of(target), address_of(lifter, target));
	else if (is_partial(target))
		emit_clobber(lifter->out, register_of(target), width_of(target));
	else if (register_of(target) != IR_NO_REGISTER)
		emit_copy(lifter->out, register_of(target), value, width_of(target));
}

/* Gives the target the result of one operation, of which `width` bytes count. */
static void write_result(struct lifter *lifter, enum ir_opcode opcode, unsigned width, struct ir_sum sum,
                         bool is_signed)
{
	bool is_direct = register_of(lifter->target) != IR_NO_REGISTER && !is_partial(lifter->target);
	uint8_t result = is_direct ? register_of(lifter->target) : IR_TEMP0;
	emit(lifter->out, opcode, result, width, sum)->is_signed = is_signed;
	if (!is_direct)
		write_operand(lifter, lifter->target, result);
}

static void compute(struct lifter *lifter, enum ir_opcode opcode, struct ir_sum sum)
{
	write_result(lifter, opcode, lifter->width, sum, false);
}

/* Safe for any instruction: its reads go untracked, and whatever it writes is lost. */
static void lift_unmodelled(struct lifter *lifter)
{
	struct lifted *out = lifter->out;
	for (const struct ir_access *access = out->accesses; access < out->accesses + out->insn.access_count;
	     access++) {
		if (access->role == ACCESS_PREFETCH)
			continue;
		if (access->address.index == IR_TEMP1)
			emit_clobber(out, IR_TEMP1, WORD_WIDTH);
		if (access->reads)
			emit(out, IR_LOAD, IR_NO_REGISTER, access->width, access->address);
		if (access->writes)
			emit(out, IR_STORE, IR_NO_REGISTER, access->width, access->address);
	}
	for (operand *value = lifter->target; value < lifter->target + lifter->insn->operand_count; value++) {
		if (value->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			emit_clobber(out, register_of(value), width_of(value));
	}
}

static void lift_move(struct lifter *lifter, bool is_signed)
{
	operand *source = lifter->source;
	if (is_memory(lifter->target))
		write_operand(lifter, lifter->target, read_operand(lifter, source, IR_TEMP0));
	else if (is_memory(source))
		write_result(lifter, IR_LOAD, width_of(source), address_of(lifter, source), is_signed);
	else if (is_immediate(source))
		compute(lifter, IR_SUM, sum_constant(constant_of(source, lifter->width)));
	else
		write_result(lifter, IR_SUM, width_of(source), sum_offset(read_operand(lifter, source, IR_TEMP0), 0),
		             is_signed);
}

static void lift_add(struct lifter *lifter, int sign)
{
	uint8_t left = read_operand(lifter, lifter->target, IR_TEMP0);
	if (!is_immediate(lifter->source)) {
		uint8_t right = read_operand(lifter, lifter->source, IR_TEMP1);
		compute(lifter, IR_SUM, sum_indexed(left, right, sign));
		return;
	}
	/* Unoptimised clang checks a jump table's bound with a subtraction. */
	if (sign < 0 && left != X86_RSP)
		emit(lifter->out, IR_COMPARE, IR_NO_REGISTER, lifter->width,
		     sum_offset(left, lifter->source->imm.value.s));
	compute(lifter, IR_SUM, sum_offset(left, sign * lifter->source->imm.value.s));
}

static void lift_with_constant(struct lifter *lifter, enum ir_opcode opcode, int64_t constant)
{
	compute(lifter, opcode, sum_offset(read_operand(lifter, lifter->target, IR_TEMP0), constant));
}

static void lift_scale(struct lifter *lifter, operand *value, int32_t scale, int64_t constant)
{
	struct ir_sum sum = sum_indexed(IR_NO_REGISTER, read_operand(lifter, value, IR_TEMP0), scale);
	sum.constant = constant;
	compute(lifter, IR_SUM, sum);
}

static void lift_and_operands(struct lifter *lifter)
{
	uint8_t left = read_operand(lifter, lifter->target, IR_TEMP0);
	compute(lifter, IR_AND, sum_indexed(left, read_operand(lifter, lifter->source, IR_TEMP1), 1));
}

static bool lift_mask(struct lifter *lifter, enum ir_opcode opcode)
{
	if (is_immediate(lifter->source))
		lift_with_constant(lifter, opcode, constant_of(lifter->source, lifter->width));
	else if (operands_are_one_register(lifter))
		lift_move(lifter, false);
	else if (opcode == IR_AND)
		lift_and_operands(lifter);
	else
		return false;
	return true;
}

static bool lift_shift(struct lifter *lifter)
{
	if (!is_immediate(lifter->source))
		return false;
	int64_t count = lifter->source->imm.value.s & (lifter->width == WORD_WIDTH ? 63 : 31);
	if (lifter->insn->mnemonic != ZYDIS_MNEMONIC_SHL)
		lift_with_constant(lifter, IR_SHIFT_RIGHT, count);
	else if (count < 31)
		lift_scale(lifter, lifter->target, 1 << count, 0);
	else
		return false;
	return true;
}

static void lift_compare(struct lifter *lifter)
{
	uint8_t left = read_operand(lifter, lifter->target, IR_TEMP0);
	struct ir_sum sum = is_immediate(lifter->source)
	                            ? sum_offset(left, lifter->source->imm.value.s)
	                            : sum_indexed(left, read_operand(lifter, lifter->source, IR_TEMP1), 1);
	emit(lifter->out, IR_COMPARE, IR_NO_REGISTER, lifter->width, sum);
}

static bool lift_test(struct lifter *lifter)
{
	operand *target = lifter->target;
	bool tests_one_bit = lifter->insn->mnemonic == ZYDIS_MNEMONIC_BT;
	if (is_immediate(lifter->source)) {
		uint64_t mask = (uint64_t)constant_of(lifter->source, lifter->width);
		unsigned width = lifter->width;
		if (tests_one_bit)
			mask = UINT64_C(1) << (mask & (width * 8 - 1));
		if (register_of(target) != low_register_of(target)) {
			mask <<= 8;
			width = 2;
		}
		uint8_t value = is_memory(target) ? read_operand(lifter, target, IR_TEMP0) : register_of(target);
		emit(lifter->out, IR_AND, IR_TEMP0, width, sum_offset(value, (int64_t)mask));
		return true;
	}
	if (tests_one_bit || low_register_of(target) == IR_NO_REGISTER || !operands_are_one_register(lifter))
		return false;
	emit(lifter->out, IR_COMPARE, IR_NO_REGISTER, lifter->width, sum_offset(register_of(target), 0));
	return true;
}

/* The target is written last where it is a register, and first where the source may be a part of its address. */
static void lift_exchange(struct lifter *lifter, bool adds)
{
	operand *target = lifter->target, *source = lifter->source;
	uint8_t old = read_operand(lifter, target, IR_TEMP0), new = read_operand(lifter, source, IR_TEMP1);
	emit(lifter->out, IR_SUM, IR_TEMP1, lifter->width, sum_indexed(new, adds ? old : IR_NO_REGISTER, 1));
	if (is_memory(target))
		write_operand(lifter, target, IR_TEMP1);
	write_operand(lifter, source, old);
	if (!is_memory(target))
		write_operand(lifter, target, IR_TEMP1);
}

/* Whether or not it succeeds, the accumulator ends with the old value. */
static bool lift_compare_exchange(struct lifter *lifter)
{
	if (!is_memory(lifter->target) || lifter->width < 4)
		return false;
	uint8_t old = read_operand(lifter, lifter->target, IR_TEMP0);
	emit(lifter->out, IR_COMPARE, IR_NO_REGISTER, lifter->width, sum_indexed(old, X86_RAX, 1));
	emit(lifter->out, IR_SELECT, IR_TEMP1, lifter->width, sum_indexed(old, register_of(lifter->source), 1));
	write_operand(lifter, lifter->target, IR_TEMP1);
	emit_copy(lifter->out, X86_RAX, old, lifter->width);
	return true;
}

static void lift_push(struct lifter *lifter)
{
	lifter->width = lifter->insn->operand_width / 8;
	struct ir_sum top = sum_offset(X86_RSP, -(int64_t)lifter->width);
	emit(lifter->out, IR_STORE, read_operand(lifter, lifter->target, IR_TEMP0), lifter->width, top);
	emit_advance(lifter->out, X86_RSP, top.constant);
}

static void lift_pop(struct lifter *lifter, uint8_t target)
{
	emit(lifter->out, IR_LOAD, target, lifter->insn->operand_width / 8, sum_offset(X86_RSP, 0));
	emit_advance(lifter->out, X86_RSP, lifter->insn->operand_width / 8);
}

static void lift_pop_operand(struct lifter *lifter)
{
	uint8_t target = register_of(lifter->target);
	bool is_direct = target != IR_NO_REGISTER && target != X86_RSP && !is_partial(lifter->target);
	lift_pop(lifter, is_direct ? target : IR_TEMP0);
	if (!is_direct)
		write_operand(lifter, lifter->target, IR_TEMP0);
}

/* movs, stos and lods walk upwards, as the ABI keeps the direction flag clear. */
static bool lift_string(struct lifter *lifter)
{
	if (!(lifter->target->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return false;
	struct lifted *out = lifter->out;
	bool repeats = x86_repeats(lifter->insn);
	write_operand(lifter, lifter->target, read_operand(lifter, lifter->source, IR_TEMP0));
	for (unsigned i = 0; i < out->insn.access_count; i++) {
		uint8_t pointer = out->accesses[i].address.base;
		if (repeats)
			emit(out, IR_SUM, pointer, WORD_WIDTH, sum_indexed(pointer, X86_RCX, (int32_t)lifter->width));
		else
			emit_advance(out, pointer, lifter->width);
	}
	if (repeats)
		emit(out, IR_SUM, X86_RCX, WORD_WIDTH, sum_constant(0));
	return true;
}

/* Zydis does not list the pointers that cmps, scas, ins and outs advance. */
static void lift_other_string(struct lifter *lifter)
{
	lift_unmodelled(lifter);
	for (unsigned i = 0; i < lifter->out->insn.access_count; i++)
		emit_clobber(lifter->out, lifter->out->accesses[i].address.base, WORD_WIDTH);
}

static void lift_transfer(struct lifter *lifter, bool is_call)
{
	struct insn *insn = &lifter->out->insn;
	uint8_t through = IR_NO_REGISTER;
	if (is_immediate(lifter->target)) {
		insn->flow = is_call ? FLOW_CALL : FLOW_JUMP;
		insn->target.value = lifter->next + lifter->target->imm.value.u;
	} else {
		insn->flow = is_call ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
		through = read_operand(lifter, lifter->target, IR_TEMP0);
	}
	if (insn->flow != FLOW_JUMP)
		emit(lifter->out, is_call ? IR_CALL : IR_JUMP, IR_NO_REGISTER, WORD_WIDTH, sum_offset(through, 0));
}

static bool lift_branch(struct lifter *lifter)
{
	const ZydisDecodedInstruction *decoded = lifter->insn;
	struct insn *insn = &lifter->out->insn;
	if (!decoded->operand_count_visible || !is_immediate(lifter->target))
		return false; /* xend */
	insn->flow = FLOW_BRANCH;
	insn->target.value = lifter->next + lifter->target->imm.value.u;
	/* The opcode of a jcc ends in its condition. */
	if (decoded->opcode >> 4 == (decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x7 : 0x8))
		insn->condition = decoded->opcode & 0xf;
	return false; /* loop and xbegin write a register. */
}

static bool lift_zeroing(struct lifter *lifter)
{
	if (!operands_are_one_register(lifter))
		return false;
	compute(lifter, IR_SUM, sum_constant(0));
	lifter->out->insn.flags_effect = FLAGS_ZERO;
	return true;
}

static bool lift_arithmetic(struct lifter *lifter)
{
	switch (lifter->insn->mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
		if (operands_are_one_register(lifter))
			lift_scale(lifter, lifter->target, 2, 0);
		else
			lift_add(lifter, 1);
		return true;
	case ZYDIS_MNEMONIC_SUB:
		if (!lift_zeroing(lifter))
			lift_add(lifter, -1);
		return true;
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		lift_with_constant(lifter, IR_SUM, lifter->insn->mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1);
		return true;
	case ZYDIS_MNEMONIC_NEG:
	case ZYDIS_MNEMONIC_NOT:
		lift_scale(lifter, lifter->target, -1, lifter->insn->mnemonic == ZYDIS_MNEMONIC_NOT ? -1 : 0);
		return true;
	case ZYDIS_MNEMONIC_IMUL:
		if (lifter->insn->operand_count_visible == 3)
			lift_scale(lifter, lifter->source, (int32_t)lifter->target[2].imm.value.s, 0);
		else if (lifter->insn->operand_count_visible == 2)
			compute(lifter, IR_MULTIPLY,
			        sum_indexed(register_of(lifter->target), read_operand(lifter, lifter->source, IR_TEMP0),
			                    1));
		return lifter->insn->operand_count_visible > 1;
	case ZYDIS_MNEMONIC_XOR:
		return lift_zeroing(lifter);
	case ZYDIS_MNEMONIC_AND:
		return lift_mask(lifter, IR_AND);
	case ZYDIS_MNEMONIC_OR:
		return lift_mask(lifter, IR_OR);
	case ZYDIS_MNEMONIC_SHL:
	case ZYDIS_MNEMONIC_SHR:
	case ZYDIS_MNEMONIC_SAR:
		return lift_shift(lifter);
	case ZYDIS_MNEMONIC_CMP:
		lift_compare(lifter);
		return true;
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_BT:
		return lift_test(lifter);
	default:
		return false;
	}
}

static bool lift_by_mnemonic(struct lifter *lifter)
{
	switch (lifter->insn->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_MOVNTI:
		lift_move(lifter, false);
		return true;
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_CDQE:
	case ZYDIS_MNEMONIC_CWDE:
		lift_move(lifter, true);
		return true;
	case ZYDIS_MNEMONIC_LEA:
		write_result(lifter, IR_SUM, lifter->insn->address_width == 32 ? 4 : lifter->width,
		             address_of(lifter, lifter->source), false);
		return true;
	case ZYDIS_MNEMONIC_XCHG:
	case ZYDIS_MNEMONIC_XADD:
		lift_exchange(lifter, lifter->insn->mnemonic == ZYDIS_MNEMONIC_XADD);
		return true;
	case ZYDIS_MNEMONIC_CMPXCHG:
		return lift_compare_exchange(lifter);
	case ZYDIS_MNEMONIC_LEAVE:
		emit_copy(lifter->out, X86_RSP, X86_RBP, WORD_WIDTH);
		lift_pop(lifter, X86_RBP);
		return true;
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_JMP:
		lift_transfer(lifter, lifter->insn->mnemonic == ZYDIS_MNEMONIC_CALL);
		return true;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_VMCALL:
	case ZYDIS_MNEMONIC_VMMCALL:
		emit_clobber(lifter->out, X86_RAX, WORD_WIDTH);
		return false;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		lifter->out->insn.flow = FLOW_STOP;
		return true;
	default:
		return lift_arithmetic(lifter);
	}
}

/* False where the instruction's effects are still to be added. */
static bool lift_modelled(struct lifter *lifter)
{
	switch (lifter->insn->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return lift_branch(lifter);
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_SYSRET:
		lifter->out->insn.flow = FLOW_RETURN;
		return true;
	case ZYDIS_CATEGORY_CMOV:
		compute(lifter, IR_SELECT,
		        sum_indexed(register_of(lifter->target), read_operand(lifter, lifter->source, IR_TEMP0), 1));
		return true;
	case ZYDIS_CATEGORY_PUSH:
		if (lifter->insn->mnemonic == ZYDIS_MNEMONIC_PUSH) {
			lift_push(lifter);
		} else {
			emit(lifter->out, IR_STORE, IR_NO_REGISTER, WORD_WIDTH, lifter->out->accesses[0].address);
			emit_advance(lifter->out, X86_RSP, lifter->out->accesses[0].address.constant);
		}
		return true;
	case ZYDIS_CATEGORY_POP:
		if (lifter->insn->mnemonic == ZYDIS_MNEMONIC_POP)
			lift_pop_operand(lifter);
		else
			lift_pop(lifter, IR_NO_REGISTER);
		return true;
	case ZYDIS_CATEGORY_STRINGOP:
		if (!lift_string(lifter))
			lift_other_string(lifter);
		return true;
	case ZYDIS_CATEGORY_IOSTRINGOP:
		lift_other_string(lifter);
		return true;
	default:
		return lift_by_mnemonic(lifter);
	}
}

static enum flags_effect effect_on_flags(const ZydisDecodedInstruction *insn)
{
	const ZydisAccessedFlagsMask cleared_by_logic = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_OF;
	const ZydisAccessedFlags *flags = insn->cpu_flags;
	if (insn->mnemonic == ZYDIS_MNEMONIC_CALL)
		return FLAGS_CHANGED;
	if (!flags || !(flags->modified | flags->set_0 | flags->set_1 | flags->undefined))
		return FLAGS_KEPT;
	return (flags->set_0 & cleared_by_logic) == cleared_by_logic ? FLAGS_LOGICAL : FLAGS_CHANGED;
}

static bool fuses_with_branch(const struct lifter *lifter)
{
	switch (lifter->insn->mnemonic) {
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
		return true;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		return !is_memory(lifter->target);
	default:
		return false;
	}
}

/* After sti, these sleep until an interrupt: none was waiting. */
static bool starts_with_sleep(struct span code)
{
	struct x86_decoded decoded;
	return x86_decode(code, &decoded) &&
	       (decoded.insn.mnemonic == ZYDIS_MNEMONIC_HLT || decoded.insn.mnemonic == ZYDIS_MNEMONIC_MWAIT);
}

bool x86_lift(struct span code, link_addr address, struct lifted *out)
{
	struct x86_decoded decoded;
	if (!x86_decode(code, &decoded)) {
		emit_start(out, address, 1);
		out->insn.flow = FLOW_STOP;
		return false;
	}
	const ZydisDecodedInstruction *insn = &decoded.insn;
	struct lifter lifter = {.insn = insn,
	                        .target = &decoded.operands[0],
	                        .source = &decoded.operands[1],
	                        .out = out,
	                        .width = insn->operand_count ? width_of(&decoded.operands[0]) : 0,
	                        .next = address.value + insn->length};
	emit_start(out, address, insn->length);
	out->insn.flags_effect = effect_on_flags(insn);
	out->insn.fuses = fuses_with_branch(&lifter);
	out->insn.is_filler = insn->mnemonic == ZYDIS_MNEMONIC_NOP || insn->mnemonic == ZYDIS_MNEMONIC_INT3;
	out->insn.is_system_call = insn->mnemonic == ZYDIS_MNEMONIC_SYSCALL;
	out->insn.enables_interrupts = insn->mnemonic == ZYDIS_MNEMONIC_POPFQ;
	out->insn.enables_interrupts_late =
		insn->mnemonic == ZYDIS_MNEMONIC_STI &&
		!starts_with_sleep((struct span){code.bytes + insn->length, code.size - insn->length});
	x86_find_accesses(&decoded, out);
	if (!lift_modelled(&lifter))
		lift_unmodelled(&lifter);
	return true;
}
