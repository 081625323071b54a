/* Which bits of a word an access is for, from the shifts and masks around it: that tells bit-fields apart. */
#include "typeflow/function.h"

enum {
	LOOK_AROUND = 12, /* Instructions: schedulers put a few others between a load and its mask. */
	WORD_BITS = 8 * WORD,
};

static uint64_t mask_of_width(unsigned bytes)
{
	return bytes >= sizeof(uint64_t) ? UINT64_MAX : (UINT64_C(1) << 8 * bytes) - 1;
}

/* A register that holds some bits of the loaded word. */
struct copy {
	uint64_t bits; /* Which of them; 0 if it holds none. */
	int shift;     /* How far they have moved to the right. */
};

struct copies {
	struct copy in[IR_REGISTER_LIMIT];
	uint64_t shifted_to; /* What the latest shift or extension left. */
	uint64_t kept;       /* What the first mask left. */
};

/* From a register's bits to the loaded word's. */
static uint64_t unshifted(uint64_t mask, int shift)
{
	return shift >= WORD_BITS || shift <= -WORD_BITS ? 0 : shift >= 0 ? mask << shift : mask >> -shift;
}

static struct copy copy_in(const struct copies *copies, uint8_t reg)
{
	return reg < IR_REGISTER_LIMIT ? copies->in[reg] : (struct copy){0};
}

/* The operand of a copy, an extension or a left shift, which moves it by `*by` bits. */
static uint8_t moved_operand(const struct ir_sum *sum, int *by)
{
	bool is_shift = sum->base == IR_NO_REGISTER && sum->scale > 0 && !(sum->scale & (sum->scale - 1));
	*by = is_shift ? __builtin_ctz((unsigned)sum->scale) : 0;
	return sum->constant                  ? IR_NO_REGISTER
	       : is_shift                     ? sum->index
	       : sum->index == IR_NO_REGISTER ? sum->base
	                                      : IR_NO_REGISTER;
}

static struct copy result_of(const struct value_graph *graph, struct copies *copies, uint32_t index)
{
	const struct ir_op *op = &graph->cfg->ops.items[index];
	const struct node *node = node_at(graph, graph->op_nodes[2 * (size_t)index]);
	int by = 0;
	struct copy copy = copy_in(copies, op->opcode == IR_SUM ? moved_operand(&op->sum, &by) : op->sum.base);
	if (op->opcode == IR_AND && node->kind == KIND_AND) {
		copy = copy.bits ? copy : copy_in(copies, op->sum.index);
		copy.bits &= unshifted((uint64_t)node->constant, copy.shift);
		copies->kept = copies->kept ? copies->kept : copy.bits;
		return copy;
	}
	if (!copy.bits || (op->opcode != IR_SUM && op->opcode != IR_SHIFT_RIGHT))
		return (struct copy){0};
	uint64_t before = copy.bits;
	copy.shift -= by;
	copy.bits &= unshifted(mask_of_width(op->width), copy.shift);
	if (op->opcode == IR_SHIFT_RIGHT) {
		copy.shift += (int)(op->sum.constant & (WORD_BITS - 1));
		copy.bits &= unshifted(UINT64_MAX, copy.shift);
	}
	copies->shifted_to = copy.bits != before ? copy.bits : copies->shifted_to;
	return copy;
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
	uint64_t loaded = 0;
	bool is_written_back = false;
	for (uint32_t i = load; i < cfg->insns.count && i < load + LOOK_AROUND && !is_written_back; i++) {
		const struct insn *insn = &cfg->insns.items[i];
		if (cfg->block_of_insn.items[i] != cfg->block_of_insn.items[load])
			break;
		for (uint32_t index = insn->first_op; index < insn->first_op + insn->op_count; index++) {
			const struct ir_op *op = &cfg->ops.items[index];
			if (op->target >= IR_REGISTER_LIMIT || op->opcode == IR_STORE)
				continue;
			if (i == load && op->opcode == IR_LOAD)
				copies.in[op->target] = (struct copy){loaded = mask_of_width(op->width), 0};
			else
				copies.in[op->target] = result_of(&function->graph, &copies, index);
		}
		is_written_back = accesses(function, i, address, true);
	}
	/* Before a store, a mask or a narrower load keeps the other fields. */
	if (!copies.kept)
		return (is_written_back && !copies.shifted_to && loaded ? ~loaded : copies.shifted_to) & all;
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
