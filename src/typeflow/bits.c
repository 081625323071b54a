/* Which bits of a word an access is for, from the shifts and masks around it: that tells bit-fields apart. */
#include "typeflow/function.h"

enum { LOOK_AROUND = 12 };

static uint64_t mask_of_width(unsigned bytes)
{
	return bytes >= sizeof(uint64_t) ? UINT64_MAX : (UINT64_C(1) << 8 * bytes) - 1;
}

/* The registers that hold the loaded word, and how far each has been shifted right. */
struct copies {
	int shift[IR_REGISTER_LIMIT];
	uint64_t shifted_to, kept;
};

static void follow(struct copies *copies, const struct ir_op *op)
{
	int shift = op->sum.base < IR_REGISTER_LIMIT && op->opcode != IR_LOAD ? copies->shift[op->sum.base] : -1;
	if (op->target >= IR_REGISTER_LIMIT || op->opcode == IR_STORE)
		return;
	copies->shift[op->target] = -1;
	if (shift < 0)
		return;
	if (op->opcode == IR_AND && !copies->kept) {
		copies->kept = (uint64_t)op->sum.constant << shift;
	} else if (op->opcode == IR_SHIFT_RIGHT && op->sum.constant >= 0 && op->sum.constant < 64 - shift) {
		copies->shift[op->target] = shift + (int)op->sum.constant;
		copies->shifted_to = UINT64_MAX << copies->shift[op->target];
	} else if (op->opcode == IR_SUM && op->sum.index == IR_NO_REGISTER && !op->sum.constant) {
		copies->shift[op->target] = shift;
	}
}

static bool accesses(const struct function *function, uint32_t insn, struct value address, bool writes)
{
	const struct insn *at = &function->cfg->insns.items[insn];
	const struct ir_access *access = &function->cfg->accesses.items[at->first_access];
	return at->access_count && (writes ? access->writes : access->reads) &&
	       value_equals(function->graph.addresses[at->first_access], address);
}

static uint64_t mask_of_load(const struct function *function, uint32_t load, struct value address, uint64_t all)
{
	const struct cfg *cfg = function->cfg;
	struct copies copies = {.shifted_to = 0};
	bool is_written_back = false;
	for (size_t i = 0; i < COUNT_OF(copies.shift); i++)
		copies.shift[i] = -1;
	for (uint32_t i = load; i < cfg->insns.count && i < load + LOOK_AROUND && !is_written_back; i++) {
		const struct insn *insn = &cfg->insns.items[i];
		if (cfg->block_of_insn.items[i] != cfg->block_of_insn.items[load])
			break;
		for (const struct ir_op *op = cfg->ops.items + insn->first_op;
		     op < cfg->ops.items + insn->first_op + insn->op_count; op++) {
			follow(&copies, op);
			if (i == load && op->opcode == IR_LOAD && op->target < IR_REGISTER_LIMIT)
				copies.shift[op->target] = 0;
		}
		is_written_back = accesses(function, i, address, true);
	}
	if (!copies.kept)
		return copies.shifted_to & all;
	/* Before a store, a mask keeps the other fields. */
	bool keeps_the_others = is_written_back && (copies.kept & ~copies.shifted_to);
	return (keeps_the_others ? ~copies.kept : copies.kept) & all;
}

uint64_t access_bit_mask(const struct function *function, uint32_t insn, uint32_t index)
{
	const struct cfg *cfg = function->cfg;
	const struct ir_access *access = &cfg->accesses.items[index];
	struct value address = function->graph.addresses[index];
	if (access->bit_mask || access->is_vector)
		return access->bit_mask;
	for (uint32_t back = 0; back < LOOK_AROUND && back <= insn; back++) {
		if (cfg->block_of_insn.items[insn - back] != cfg->block_of_insn.items[insn])
			break;
		if (accesses(function, insn - back, address, false))
			return mask_of_load(function, insn - back, address, mask_of_width(access->width));
	}
	return 0;
}
