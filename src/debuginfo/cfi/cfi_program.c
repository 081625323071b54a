/* The interpreter of DW_CFA instructions. */
#include "debuginfo/cfi/cfi_entry.h"

#include <dwarf.h>

enum { PRIMARY_OPCODE = 0xc0, PRIMARY_OPERAND = 0x3f };
enum { SET_RA_STATE = 0x2b, NEGATE_RA_STATE_WITH_PC = 0x2c }; /* DW_CFA_AARCH64_*, which dwarf.h lacks. */

struct machine {
	const struct cfi_section *section;
	const struct cfi_cie *cie;
	struct cursor program;
	uint64_t location;
	struct cfi_row *row;
	struct cfi_workspace *saved;
	unsigned remembered_count;
};

static uint8_t read_register(struct machine *machine)
{
	uint64_t reg = cursor_uleb(&machine->program);
	return reg < CFI_COLUMN_LIMIT ? (uint8_t)reg : CFI_COLUMN_LIMIT;
}

static int64_t read_factored(struct machine *machine, bool is_signed)
{
	return (int64_t)(cursor_leb128(&machine->program, is_signed) * (uint64_t)machine->cie->data_alignment);
}

static void read_expression(struct machine *machine, enum cfi_rule_kind kind, struct cfi_rule *rule)
{
	struct cursor expression = cursor_slice(&machine->program, cursor_uleb(&machine->program));
	rule->kind = kind;
	rule->expression = expression.at;
	rule->expression_size = (uint32_t)cursor_left(&expression);
}

static void set_rule(struct machine *machine, unsigned column, struct cfi_rule rule)
{
	if (column < CFI_COLUMN_LIMIT)
		machine->row->columns[column] = rule;
}

static void restore_rule(struct machine *machine, unsigned column)
{
	if (column < CFI_COLUMN_LIMIT)
		machine->row->columns[column] = machine->saved->initial.columns[column];
}

static bool run_register_instruction(struct machine *machine, uint8_t opcode)
{
	unsigned column = read_register(machine);
	struct cfi_rule rule = {CFI_SAME_VALUE};
	switch (opcode) {
	case DW_CFA_same_value:
		break;
	case DW_CFA_undefined:
		rule.kind = CFI_UNDEFINED;
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		rule.kind = CFI_AT_OFFSET;
		rule.offset = read_factored(machine, opcode == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		rule.kind = CFI_AT_OFFSET;
		rule.offset = (int64_t)(0 - (uint64_t)read_factored(machine, false));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		rule.kind = CFI_IS_OFFSET;
		rule.offset = read_factored(machine, opcode == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_register:
		rule.kind = CFI_IN_REGISTER;
		rule.reg = read_register(machine);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		read_expression(machine, opcode == DW_CFA_expression ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION, &rule);
		break;
	case DW_CFA_restore_extended:
		restore_rule(machine, column);
		return true;
	default:
		return false;
	}
	set_rule(machine, column, rule);
	return true;
}

/* An expression leaves the register and offset in place: hand-written code goes back to them by naming only one. */
static bool run_cfa_instruction(struct machine *machine, uint8_t opcode)
{
	struct cfi_rule *cfa = &machine->row->cfa;
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_register) {
		cfa->kind = CFI_IN_REGISTER;
		cfa->reg = read_register(machine);
	}
	switch (opcode) {
	case DW_CFA_def_cfa_register:
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_offset:
		cfa->offset = (int64_t)cursor_uleb(&machine->program);
		return true;
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = read_factored(machine, true);
		return true;
	case DW_CFA_def_cfa_expression:
		read_expression(machine, CFI_IS_EXPRESSION, cfa);
		return true;
	default:
		return run_register_instruction(machine, opcode);
	}
}

static void advance(struct machine *machine, uint64_t steps)
{
	machine->location += steps * machine->cie->code_alignment;
}

static bool run_extended_instruction(struct machine *machine, uint8_t opcode)
{
	switch (opcode) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_set_loc:
		machine->location =
			cfi_read_pointer(&machine->program, machine->cie->pointer_encoding, machine->section->address);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(machine, cursor_unsigned(&machine->program, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_remember_state:
		if (machine->remembered_count == CFI_STATE_LIMIT)
			return false;
		machine->saved->remembered[machine->remembered_count++] = *machine->row;
		return true;
	case DW_CFA_restore_state:
		if (!machine->remembered_count)
			return false;
		*machine->row = machine->saved->remembered[--machine->remembered_count];
		return true;
	/* Whether a return address is signed is not kept: stripping one that is not does no harm. */
	case DW_CFA_AARCH64_negate_ra_state:
	case NEGATE_RA_STATE_WITH_PC:
		return true;
	case SET_RA_STATE:
		cursor_uleb(&machine->program);
		cursor_sleb(&machine->program);
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(&machine->program);
		return true;
	default:
		return run_cfa_instruction(machine, opcode);
	}
}

static bool run_program(struct machine *machine, struct cursor program, link_addr address)
{
	machine->program = program;
	while (cursor_left(&machine->program) && machine->location <= address.value) {
		uint8_t opcode = cursor_u8(&machine->program), operand = opcode & PRIMARY_OPERAND;
		if ((opcode & PRIMARY_OPCODE) == DW_CFA_advance_loc)
			advance(machine, operand);
		else if ((opcode & PRIMARY_OPCODE) == DW_CFA_offset)
			set_rule(machine, operand,
			         (struct cfi_rule){CFI_AT_OFFSET, .offset = read_factored(machine, false)});
		else if ((opcode & PRIMARY_OPCODE) == DW_CFA_restore)
			restore_rule(machine, operand);
		else if (!run_extended_instruction(machine, opcode))
			return false;
	}
	return !machine->program.failed;
}

bool cfi_run_programs(const struct cfi_section *section, const struct cfi_fde *fde, link_addr address,
                      struct cfi_workspace *workspace, struct cfi_row *row)
{
	*row = (struct cfi_row){.return_column = (uint8_t)fde->cie.return_column,
	                        .is_signal_frame = fde->cie.is_signal_frame};
	struct machine machine = {section, &fde->cie, .location = fde->range.start.value, .row = row,
	                          .saved = workspace};
	workspace->initial = *row;
	if (!run_program(&machine, fde->cie.program, address))
		return false;
	workspace->initial = *row;
	return run_program(&machine, fde->program, address) && row->cfa.kind != CFI_SAME_VALUE;
}
