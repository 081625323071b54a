/* Runs a location expression over terms in place of numbers, and keeps the pieces that end as one simple term. */
#include "debuginfo/location.h"

#include <dwarf.h>

enum { TERM_STACK_LIMIT = 16 };

/* A number is a term with an absolute base that is not known to be an address. */
struct term {
	uint64_t offset, addend;
	uint8_t base, reg;
	bool loads, is_number;
};

/* The state of the piece that is being read. */
struct machine {
	const struct location_context *context;
	struct cursor cursor;
	struct term stack[TERM_STACK_LIMIT];
	unsigned depth;
	bool is_value;
	bool is_lost; /* Something was not understood: the rest of the piece is only skipped. */
};

static void push(struct machine *machine, struct term term)
{
	if (machine->depth == TERM_STACK_LIMIT)
		machine->is_lost = true;
	else
		machine->stack[machine->depth++] = term;
}

static struct term pop(struct machine *machine)
{
	if (machine->depth)
		return machine->stack[--machine->depth];
	machine->is_lost = true;
	return (struct term){0};
}

static struct term number(uint64_t value)
{
	return (struct term){.offset = value, .base = LOCATION_ABSOLUTE, .is_number = true};
}

static struct term plus(struct term term, uint64_t value)
{
	*(term.loads ? &term.addend : &term.offset) += value;
	return term;
}

static void push_register(struct machine *machine, enum location_base base, uint64_t reg, int64_t offset)
{
	machine->is_lost |= reg >= machine->context->register_count;
	push(machine, (struct term){.offset = (uint64_t)offset, .base = base, .reg = (uint8_t)reg});
}

static void push_indexed(struct machine *machine, bool is_number)
{
	uint64_t value = 0;
	machine->is_lost |=
		!machine->context->indexed_address(machine->context->unit, cursor_uleb(&machine->cursor), &value);
	value -= is_number && value ? machine->context->address_shift : 0;
	push(machine, (struct term){.offset = value, .base = LOCATION_ABSOLUTE, .is_number = is_number});
}

static void push_frame_base(struct machine *machine)
{
	const struct location *frame = machine->context->frame_base;
	uint64_t offset = (uint64_t)cursor_sleb(&machine->cursor);
	if (frame)
		push(machine,
		     (struct term){.offset = (uint64_t)frame->offset + offset, .base = frame->base, .reg = frame->reg});
	else
		machine->is_lost = true;
}

static void push_entry_value(struct machine *machine)
{
	struct cursor inner = cursor_slice(&machine->cursor, cursor_uleb(&machine->cursor));
	uint8_t opcode = cursor_u8(&inner);
	uint64_t reg = opcode == DW_OP_regx ? cursor_uleb(&inner) : (uint64_t)opcode - DW_OP_reg0;
	machine->is_lost |= inner.failed || cursor_left(&inner);
	push_register(machine, LOCATION_ENTRY_REGISTER, reg, 0);
}

static bool run_constant(struct machine *machine, uint8_t opcode)
{
	struct cursor *cursor = &machine->cursor;
	if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
		push(machine, number(opcode - DW_OP_lit0));
	} else if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
		unsigned size = 1U << (opcode - DW_OP_const1u) / 2;
		uint64_t sign = (opcode - DW_OP_const1u) % 2 ? UINT64_C(1) << (8 * size - 1) : 0;
		push(machine, number((cursor_unsigned(cursor, size) ^ sign) - sign));
	} else if (opcode == DW_OP_constu || opcode == DW_OP_consts) {
		push(machine, number(cursor_leb128(cursor, opcode == DW_OP_consts)));
	} else if (opcode == DW_OP_addr) {
		push(machine,
		     (struct term){.offset = shifted_address(cursor_unsigned(cursor, machine->context->address_size),
		                                             machine->context->address_shift),
		                   .base = LOCATION_ABSOLUTE});
	} else if (opcode == DW_OP_addrx || opcode == DW_OP_GNU_addr_index) {
		push_indexed(machine, false);
	} else if (opcode == DW_OP_constx || opcode == DW_OP_GNU_const_index) {
		push_indexed(machine, true);
	} else {
		return false;
	}
	return true;
}

static bool run_register(struct machine *machine, uint8_t opcode)
{
	struct cursor *cursor = &machine->cursor;
	if ((opcode >= DW_OP_reg0 && opcode <= DW_OP_reg31) || opcode == DW_OP_regx) {
		push_register(machine, LOCATION_REGISTER,
		              opcode == DW_OP_regx ? cursor_uleb(cursor) : (uint64_t)opcode - DW_OP_reg0, 0);
		machine->is_value = true;
	} else if ((opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) || opcode == DW_OP_bregx) {
		uint64_t reg = opcode == DW_OP_bregx ? cursor_uleb(cursor) : (uint64_t)opcode - DW_OP_breg0;
		push_register(machine, LOCATION_REGISTER, reg, cursor_sleb(cursor));
	} else if (opcode == DW_OP_fbreg) {
		push_frame_base(machine);
	} else if (opcode == DW_OP_call_frame_cfa) {
		push(machine, (struct term){.base = LOCATION_CFA});
	} else if (opcode == DW_OP_entry_value || opcode == DW_OP_GNU_entry_value) {
		push_entry_value(machine);
	} else {
		return false;
	}
	return true;
}

static void run_binary(struct machine *machine, uint8_t opcode)
{
	struct term right = pop(machine), left = pop(machine);
	bool are_numbers = left.is_number && right.is_number;
	if (opcode == DW_OP_plus && (left.is_number || right.is_number))
		push(machine, right.is_number ? plus(left, right.offset) : plus(right, left.offset));
	else if (opcode == DW_OP_minus && right.is_number)
		push(machine, plus(left, -right.offset));
	else if (opcode == DW_OP_mul && are_numbers)
		push(machine, number(left.offset * right.offset));
	else if (opcode == DW_OP_shl && are_numbers && right.offset < 64)
		push(machine, number(left.offset << right.offset));
	else
		machine->is_lost = true;
}

static void run_unary(struct machine *machine, uint8_t opcode)
{
	struct term term = pop(machine);
	if (opcode == DW_OP_plus_uconst) {
		term = plus(term, cursor_uleb(&machine->cursor));
	} else if (opcode == DW_OP_neg) {
		machine->is_lost |= !term.is_number;
		term.offset = -term.offset;
	} else if (opcode == DW_OP_deref || opcode == DW_OP_deref_size) {
		uint8_t size = opcode == DW_OP_deref ? machine->context->address_size : cursor_u8(&machine->cursor);
		machine->is_lost |= term.loads || size != machine->context->address_size;
		term.loads = true;
		term.is_number = false;
	} else {
		machine->is_lost |= term.base != LOCATION_ABSOLUTE || term.loads;
		term.base = LOCATION_THREAD;
		term.is_number = false;
	}
	push(machine, term);
}

/* Later pieces may still be simple, so an operation that is not followed must be stepped over. */
static void skip_operands(struct machine *machine, uint8_t opcode)
{
	/* '1', '2' and '4' are bytes, 'o' a section offset, 'n' a LEB128 number, 'b' and 'c' blocks that start with
	 * their length as such a number or as a byte. */
	static const char operands[256][3] = {
		[DW_OP_pick] = "1",
		[DW_OP_xderef_size] = "1",
		[DW_OP_call2] = "2",
		[DW_OP_call4] = "4",
		[DW_OP_call_ref] = "o",
		[DW_OP_implicit_value] = "b",
		[DW_OP_implicit_pointer] = "on",
		[DW_OP_const_type] = "nc",
		[DW_OP_regval_type] = "nn",
		[DW_OP_deref_type] = "1n",
		[DW_OP_xderef_type] = "1n",
		[DW_OP_convert] = "n",
		[DW_OP_reinterpret] = "n",
		[DW_OP_skip] = "2",
		[DW_OP_bra] = "2",
		[DW_OP_GNU_implicit_pointer] = "on",
		[DW_OP_GNU_const_type] = "nc",
		[DW_OP_GNU_regval_type] = "nn",
		[DW_OP_GNU_deref_type] = "1n",
		[DW_OP_GNU_convert] = "n",
		[DW_OP_GNU_reinterpret] = "n",
		[DW_OP_GNU_parameter_ref] = "4",
		[DW_OP_GNU_variable_value] = "o",
	};
	const struct location_context *context = machine->context;
	struct cursor *cursor = &machine->cursor;
	if (!*operands[opcode] && (opcode < DW_OP_dup || opcode > DW_OP_push_object_address))
		cursor_fail(cursor);
	for (const char *operand = operands[opcode]; *operand; operand++) {
		if (*operand == 'n')
			cursor_uleb(cursor);
		else if (*operand == 'b' || *operand == 'c')
			cursor_take(cursor, *operand == 'b' ? cursor_uleb(cursor) : cursor_u8(cursor));
		else if (*operand == 'o')
			cursor_take(cursor, context->version < 3 ? context->address_size : context->offset_size);
		else
			cursor_take(cursor, (uint64_t)*operand - '0');
	}
	machine->is_lost = true;
}

static void run(struct machine *machine, uint8_t opcode)
{
	if (opcode == DW_OP_nop || opcode == DW_OP_GNU_uninit)
		return;
	machine->is_lost |= machine->is_value;
	if (run_register(machine, opcode) || run_constant(machine, opcode))
		return;
	switch (opcode) {
	case DW_OP_stack_value:
		machine->is_value = true;
		break;
	case DW_OP_plus:
	case DW_OP_minus:
	case DW_OP_mul:
	case DW_OP_shl:
		run_binary(machine, opcode);
		break;
	case DW_OP_plus_uconst:
	case DW_OP_neg:
	case DW_OP_deref:
	case DW_OP_deref_size:
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		run_unary(machine, opcode);
		break;
	default:
		skip_operands(machine, opcode);
	}
}

/* Gives the piece, if it is simple, and starts the next one. */
static bool finish_piece(struct machine *machine, struct location *piece)
{
	struct term term = pop(machine);
	bool is_simple = !machine->is_lost && !machine->cursor.failed && !(term.is_number && machine->is_value);
	*piece = (struct location){.offset = (int64_t)term.offset,
	                           .addend = (int64_t)term.addend,
	                           .base = term.base,
	                           .reg = term.reg,
	                           .loads = term.loads,
	                           .is_value = machine->is_value};
	/* The value of a load is what lies at its address. */
	if (piece->loads && piece->is_value && !piece->addend)
		piece->loads = piece->is_value = false;
	machine->depth = 0;
	machine->is_value = machine->is_lost = false;
	return is_simple;
}

size_t location_read_expression(const struct location_context *context, struct span expression,
                                struct location pieces[LOCATION_PIECE_LIMIT])
{
	struct machine machine;
	machine.context = context;
	machine.cursor = cursor_of(expression);
	machine.depth = 0;
	machine.is_value = machine.is_lost = false;
	size_t count = 0;
	uint64_t bits_before = 0;
	while (cursor_left(&machine.cursor) && count < LOCATION_PIECE_LIMIT) {
		uint8_t opcode = cursor_u8(&machine.cursor);
		if (opcode != DW_OP_piece && opcode != DW_OP_bit_piece) {
			run(&machine, opcode);
			continue;
		}
		uint64_t size = cursor_uleb(&machine.cursor), bits = opcode == DW_OP_piece ? 8 * size : size;
		if (size > UINT32_MAX || bits_before + bits > UINT32_MAX)
			return count;
		bool is_shifted = opcode == DW_OP_bit_piece && cursor_uleb(&machine.cursor);
		if (finish_piece(&machine, &pieces[count]) && bits && !is_shifted && (bits | bits_before) % 8 == 0) {
			pieces[count].piece_offset = (uint32_t)(bits_before / 8);
			pieces[count++].piece_size = (uint32_t)(bits / 8);
		}
		bits_before += bits;
	}
	return bits_before ? count : finish_piece(&machine, pieces);
}
