#include "code/skid.h"

/* How many instructions back from a candidate the flags are checked. */
enum { LOOK_BACK_LIMIT = 32 };

struct search {
	const struct cfg *cfg;
	const uint64_t *flags;
	struct skid skid;

	bool may_be_elsewhere, has_too_many;
	bool is_presumed; /* Others may have run last, so the registers may be theirs. */
};

static bool is_call(const struct insn *insn)
{
	return insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL;
}

static bool allows_edge(const struct search *search, uint32_t from, uint32_t to)
{
	const struct insn *branch = &search->cfg->insns.items[from];
	bool is_taken = branch->target.value == search->cfg->insns.items[to].address.value;
	if (branch->flow != FLOW_BRANCH || branch->condition == CONDITION_OTHER || (is_taken && to == from + 1))
		return true;
	return isa_condition_holds(search->cfg->isa, branch->condition, *search->flags) == is_taken;
}

static bool allows_effect(const struct search *search, enum flags_effect effect)
{
	const struct isa *isa = search->cfg->isa;
	if (effect == FLAGS_CHANGED)
		return true;
	bool is_logical = !(*search->flags & (isa->flags.carry | isa->flags.overflow));
	return is_logical &&
	       (effect == FLAGS_LOGICAL || (*search->flags & (isa->flags.zero | isa->flags.sign)) == isa->flags.zero);
}

static uint32_t last_insn(const struct block *block)
{
	return block->insn_count ? block->first_insn + block->insn_count - 1 : NO_INDEX;
}

/* The one instruction that can run before this one, or NO_INDEX. */
static uint32_t only_predecessor(const struct cfg *cfg, uint32_t insn)
{
	uint32_t index = cfg->block_of_insn.items[insn];
	const struct block *block = &cfg->blocks.items[index];
	if (insn != block->first_insn)
		return insn - 1;
	if (!index || block->predecessor_count != 1 || block->is_handler)
		return NO_INDEX;
	return last_insn(&cfg->blocks.items[cfg->edges.items[block->first_predecessor]]);
}

/* The flags must suit every branch since they were last set, and the instruction that set them. */
static bool flags_allow(const struct search *search, uint32_t from, uint32_t to)
{
	for (int steps = 0; search->flags && from != NO_INDEX && steps < LOOK_BACK_LIMIT; steps++) {
		enum flags_effect effect = search->cfg->insns.items[from].flags_effect;
		if (!allows_edge(search, from, to))
			return false;
		if (effect != FLAGS_KEPT)
			return allows_effect(search, effect);
		to = from;
		from = only_predecessor(search->cfg, from);
	}
	return true;
}

static bool accesses_data(const struct cfg *cfg, uint32_t index)
{
	const struct insn *insn = &cfg->insns.items[index];
	return insn->access_count && cfg->accesses.items[insn->first_access].role != ACCESS_STACK;
}

static void add_candidate(struct search *search, uint32_t index)
{
	const struct cfg *cfg = search->cfg;
	const struct insn *insn = &cfg->insns.items[index];
	if (insn->flow == FLOW_BRANCH && insn->condition != CONDITION_OTHER && index &&
	    only_predecessor(cfg, index) == index - 1 && insn[-1].fuses)
		index--;
	/* Any number of an interpreter's jumps through a register give one answer. */
	if (search->skid.count == SKID_CANDIDATE_LIMIT)
		search->has_too_many |=
			cfg->insns.items[index].access_count ||
			cfg->insns.items[search->skid.candidates[SKID_CANDIDATE_LIMIT - 1]].access_count;
	else
		search->skid.candidates[search->skid.count++] = index;
}

/* The kernel's fix-ups for faults hardly ever run. */
static bool is_fault(const struct cfg *cfg, uint32_t from, uint32_t to)
{
	return cfg->insns.items[from].flow == FLOW_NEXT && cfg->insns.items[from].access_count && to != from + 1;
}

static void consider(struct search *search, uint32_t from, uint32_t to)
{
	if (from == NO_INDEX)
		search->has_too_many = true;
	else if (is_call(&search->cfg->insns.items[from]))
		search->may_be_elsewhere = true;
	else if (!is_fault(search->cfg, from, to) && flags_allow(search, from, to))
		add_candidate(search, from);
}

static void consider_block(struct search *search, const struct block *block, uint32_t to)
{
	const struct cfg *cfg = search->cfg;
	if (block->insn_count) {
		consider(search, last_insn(block), to);
		return;
	}
	for (uint32_t i = 0; i < block->predecessor_count && !search->has_too_many; i++)
		consider(search, last_insn(&cfg->blocks.items[cfg->edges.items[block->first_predecessor + i]]), to);
}

/* At the head of a loop, the ways in from outside run once for many turns. Where they access no memory they hold
 * next to no time, and must not hide the stall at the loop's end. */
static void drop_quick_entries(struct search *search, uint32_t head)
{
	const struct cfg *cfg = search->cfg;
	struct skid inside = {0};
	for (uint32_t i = 0; i < search->skid.count; i++) {
		uint32_t candidate = search->skid.candidates[i];
		if (cfg_dominates(cfg, head, cfg->block_of_insn.items[candidate]))
			inside.candidates[inside.count++] = candidate;
		else if (cfg->insns.items[candidate].access_count)
			return;
	}
	if (inside.count) {
		search->skid = inside;
		search->may_be_elsewhere = false;
	}
}

/* A search leaves for the next element when a field differs, or else after further tests of registers. The load
 * runs at least as often as those, and is what stalls. */
static void drop_later_tests(struct search *search)
{
	const struct cfg *cfg = search->cfg;
	uint32_t load = NO_INDEX;
	for (uint32_t i = 0; i < search->skid.count; i++)
		load = accesses_data(cfg, search->skid.candidates[i]) ? search->skid.candidates[i] : load;
	if (load == NO_INDEX || !cfg->insns.items[load].fuses)
		return;
	for (uint32_t i = 0; i < search->skid.count; i++) {
		uint32_t other = search->skid.candidates[i];
		const struct insn *insn = &cfg->insns.items[other];
		bool is_test = !insn->access_count && other + 1 < cfg->insns.count && insn->fuses &&
		               insn[1].flow == FLOW_BRANCH;
		if (other != load &&
		    !(is_test && cfg_dominates(cfg, cfg->block_of_insn.items[load], cfg->block_of_insn.items[other])))
			return;
	}
	search->is_presumed = search->skid.count > 1;
	search->skid = (struct skid){.count = 1, .candidates = {load}};
}

/* Where no way in touches data, it matters little whether one of them was a return or a pop. */
static void drop_stack_operations(struct search *search)
{
	struct skid plain = {0};
	for (uint32_t i = 0; i < search->skid.count; i++) {
		uint32_t candidate = search->skid.candidates[i];
		if (accesses_data(search->cfg, candidate))
			return;
		if (!search->cfg->insns.items[candidate].access_count)
			plain.candidates[plain.count++] = candidate;
	}
	search->is_presumed |=
		search->skid.count && (search->may_be_elsewhere || (plain.count && plain.count < search->skid.count));
	search->may_be_elsewhere &= !search->skid.count;
	if (plain.count)
		search->skid = plain;
}

static void consider_predecessors(struct search *search, uint32_t insn)
{
	const struct cfg *cfg = search->cfg;
	uint32_t index = cfg->block_of_insn.items[insn];
	const struct block *block = &cfg->blocks.items[index];
	if (insn != block->first_insn) {
		consider(search, insn - 1, insn);
		return;
	}
	search->may_be_elsewhere = index == 0 || block->is_handler;
	for (uint32_t i = 0; i < block->predecessor_count && !search->has_too_many; i++)
		consider_block(search, &cfg->blocks.items[cfg->edges.items[block->first_predecessor + i]], insn);
	if (block->loop == index)
		drop_quick_entries(search, index);
	drop_later_tests(search);
	drop_stack_operations(search);
}

/* A string instruction is interrupted between its steps, and an instruction that faults is tried again. */
static bool is_under_way(const struct search *search, const struct insn *insn)
{
	if (!insn->access_count)
		return false;
	return search->cfg->accesses.items[insn->first_access].repeats ||
	       (search->flags && (*search->flags & search->cfg->isa->flags.resume));
}

bool skid_ends_interrupts_off(const struct cfg *cfg, link_addr sampled)
{
	/* No instruction that enables interrupts jumps, so it lies just before. */
	uint32_t index = cfg_insn_at(cfg, sampled);
	if (index == NO_INDEX || !index)
		return false;
	const struct insn *last = &cfg->insns.items[index - 1];
	bool falls_through = last->flow == FLOW_NEXT || last->flow == FLOW_BRANCH;
	return last->enables_interrupts || (index > 1 && falls_through && last[-1].enables_interrupts_late);
}

struct skid skid_undo(const struct cfg *cfg, link_addr sampled, const uint64_t *flags)
{
	uint32_t insn = cfg_insn_at(cfg, sampled);
	if (insn == NO_INDEX)
		return (struct skid){.kind = SKID_NO_INSTRUCTION};
	struct search search = {.cfg = cfg, .flags = flags};
	if (is_under_way(&search, &cfg->insns.items[insn]))
		return (struct skid){
			.kind = SKID_FOUND, .count = 1, .candidates = {insn}, .intact_registers = UINT32_MAX};
	consider_predecessors(&search, insn);
	if (search.has_too_many || (search.may_be_elsewhere && search.skid.count))
		return (struct skid){.kind = SKID_UNKNOWN};
	if (!search.skid.count)
		return (struct skid){.kind = search.may_be_elsewhere ? SKID_ELSEWHERE : SKID_UNKNOWN};
	search.skid.kind = search.skid.count == 1 && !search.is_presumed ? SKID_FOUND : SKID_AMBIGUOUS;
	const struct insn *last = &cfg->insns.items[search.skid.candidates[0]];
	if (search.skid.kind == SKID_FOUND)
		search.skid.intact_registers = ~isa_written_registers(&cfg->ops.items[last->first_op], last->op_count,
		                                                      cfg->convention->clobbers);
	return search.skid;
}

static uint32_t written_by(const struct cfg *cfg, uint32_t index)
{
	const struct insn *insn = &cfg->insns.items[index];
	return isa_written_registers(&cfg->ops.items[insn->first_op], insn->op_count, cfg->convention->clobbers);
}

static bool is_plain_copy(const struct ir_op *op)
{
	return op->opcode == IR_SUM && op->width == sizeof(uint64_t) && !op->sum.constant && !op->sum.space &&
	       op->sum.index == IR_NO_REGISTER && op->sum.base < GENERAL_REGISTER_LIMIT &&
	       op->target < GENERAL_REGISTER_LIMIT;
}

bool skid_find_copy(const struct cfg *cfg, uint32_t insn, uint8_t original, uint8_t *copy)
{
	uint32_t first = cfg->blocks.items[cfg->block_of_insn.items[insn]].first_insn, changed = written_by(cfg, insn);
	for (uint32_t index = insn; index-- > first;) {
		const struct insn *earlier = &cfg->insns.items[index];
		const struct ir_op *op = earlier->op_count == 1 ? &cfg->ops.items[earlier->first_op] : NULL;
		if (op && is_plain_copy(op) && (op->target == original || op->sum.base == original)) {
			*copy = op->target == original ? op->sum.base : op->target;
			if (!(changed >> *copy & 1))
				return true;
		}
		if (written_by(cfg, index) >> original & 1)
			break;
		changed |= written_by(cfg, index);
	}
	return false;
}
