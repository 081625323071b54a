#include "debuginfo/cfi/cfi_expression.h"

#include <dwarf.h>

/* A mistake in the expression fails its cursor, which also ends it. */
struct evaluation {
	struct cursor code;
	const struct cfi_frame_access *access;
	bool access_failed;
	unsigned depth;
	uint64_t stack[CFI_EXPRESSION_DEPTH_LIMIT];
};

static void push(struct evaluation *evaluation, uint64_t value)
{
	if (evaluation->depth == CFI_EXPRESSION_DEPTH_LIMIT)
		cursor_fail(&evaluation->code);
	else
		evaluation->stack[evaluation->depth++] = value;
}

static uint64_t peek(struct evaluation *evaluation, unsigned below_top)
{
	if (below_top < evaluation->depth)
		return evaluation->stack[evaluation->depth - 1 - below_top];
	cursor_fail(&evaluation->code);
	return 0;
}

static uint64_t pop(struct evaluation *evaluation)
{
	uint64_t value = peek(evaluation, 0);
	evaluation->depth -= evaluation->depth > 0;
	return value;
}

static void push_register(struct evaluation *evaluation, uint64_t reg)
{
	uint64_t offset = (uint64_t)cursor_sleb(&evaluation->code), value = 0;
	if (!evaluation->code.failed)
		evaluation->access_failed =
			!evaluation->access->read_register(evaluation->access->context, reg, &value);
	push(evaluation, value + offset);
}

static void dereference(struct evaluation *evaluation, size_t size)
{
	uint64_t address = pop(evaluation), value = 0;
	if (!size || size > sizeof(value))
		cursor_fail(&evaluation->code);
	if (!evaluation->code.failed)
		evaluation->access_failed =
			!evaluation->access->read_memory(evaluation->access->context, address, size, &value);
	push(evaluation, value);
}

/* DW_OP_const1u to DW_OP_const8s alternate in sign, and double in size. */
static void push_constant(struct evaluation *evaluation, uint8_t opcode)
{
	unsigned rank = opcode - DW_OP_const1u, size = 1U << (rank / 2);
	uint64_t value = cursor_unsigned(&evaluation->code, size), sign = (uint64_t)1 << (8 * size - 1);
	push(evaluation, rank % 2 ? (value ^ sign) - sign : value);
}

static void jump(struct evaluation *evaluation, bool is_taken)
{
	int16_t distance = (int16_t)cursor_u16(&evaluation->code);
	if (is_taken)
		cursor_seek(&evaluation->code, cursor_position(&evaluation->code) + (uint64_t)distance);
}

/* Moves the top of the stack below the `count` values under it. */
static void sink_top(struct evaluation *evaluation, unsigned count)
{
	uint64_t top = peek(evaluation, 0);
	peek(evaluation, count);
	if (evaluation->code.failed)
		return;
	uint64_t *lowest = &evaluation->stack[evaluation->depth - 1 - count];
	memmove(lowest + 1, lowest, count * sizeof(*lowest));
	*lowest = top;
}

static bool combine(uint8_t opcode, uint64_t left, uint64_t right, uint64_t *result)
{
	int64_t signed_left = (int64_t)left, signed_right = (int64_t)right;
	if ((opcode == DW_OP_div || opcode == DW_OP_mod) && !right)
		return false;
	switch (opcode) {
	/* clang-format off */
	case DW_OP_and: *result = left & right; break;
	case DW_OP_or: *result = left | right; break;
	case DW_OP_xor: *result = left ^ right; break;
	case DW_OP_plus: *result = left + right; break;
	case DW_OP_minus: *result = left - right; break;
	case DW_OP_mul: *result = left * right; break;
	case DW_OP_div: *result = signed_right == -1 ? 0 - left : (uint64_t)(signed_left / signed_right); break;
	case DW_OP_mod: *result = left % right; break;
	case DW_OP_shl: *result = right < 64 ? left << right : 0; break;
	case DW_OP_shr: *result = right < 64 ? left >> right : 0; break;
	case DW_OP_shra: *result = (uint64_t)(signed_left >> (right < 64 ? right : 63)); break;
	case DW_OP_eq: *result = left == right; break;
	case DW_OP_ne: *result = left != right; break;
	case DW_OP_lt: *result = signed_left < signed_right; break;
	case DW_OP_le: *result = signed_left <= signed_right; break;
	case DW_OP_gt: *result = signed_left > signed_right; break;
	case DW_OP_ge: *result = signed_left >= signed_right; break;
	default: return false;
		/* clang-format on */
	}
	return true;
}

static void run_arithmetic(struct evaluation *evaluation, uint8_t opcode)
{
	uint64_t top = pop(evaluation), result = 0;
	if (opcode == DW_OP_neg || opcode == DW_OP_abs)
		result = opcode == DW_OP_neg || (int64_t)top < 0 ? 0 - top : top;
	else if (opcode == DW_OP_not)
		result = ~top;
	else if (opcode == DW_OP_plus_uconst)
		result = top + cursor_uleb(&evaluation->code);
	else if (!combine(opcode, pop(evaluation), top, &result))
		cursor_fail(&evaluation->code);
	push(evaluation, result);
}

static void run_operation(struct evaluation *evaluation, uint8_t opcode)
{
	switch (opcode) {
	case DW_OP_nop:
		break;
	case DW_OP_lit0 ... DW_OP_lit31:
		push(evaluation, opcode - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_const8s:
		push_constant(evaluation, opcode);
		break;
	case DW_OP_constu:
	case DW_OP_consts:
		push(evaluation, cursor_leb128(&evaluation->code, opcode == DW_OP_consts));
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(evaluation, opcode - DW_OP_breg0);
		break;
	case DW_OP_bregx:
		push_register(evaluation, cursor_uleb(&evaluation->code));
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		dereference(evaluation, opcode == DW_OP_deref ? sizeof(uint64_t) : cursor_u8(&evaluation->code));
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(evaluation, peek(evaluation, opcode == DW_OP_over));
		break;
	case DW_OP_pick:
		push(evaluation, peek(evaluation, cursor_u8(&evaluation->code)));
		break;
	case DW_OP_drop:
		pop(evaluation);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink_top(evaluation, opcode == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		jump(evaluation, opcode == DW_OP_skip || pop(evaluation));
		break;
	default:
		run_arithmetic(evaluation, opcode);
	}
}

enum cfi_outcome cfi_evaluate(struct span expression, const struct cfi_frame_access *access, const uint64_t *cfa,
                              uint64_t *result)
{
	struct evaluation evaluation = {.code = cursor_of(expression), .access = access};
	if (cfa)
		push(&evaluation, *cfa);
	for (unsigned steps = 0; cursor_left(&evaluation.code); steps++) {
		if (steps == CFI_EXPRESSION_STEP_LIMIT)
			return CFI_INVALID_EXPRESSION;
		run_operation(&evaluation, cursor_u8(&evaluation.code));
		if (evaluation.access_failed)
			return CFI_ACCESS_FAILED;
	}
	*result = pop(&evaluation);
	return evaluation.code.failed ? CFI_INVALID_EXPRESSION : CFI_EVALUATED;
}
