/* Finds a function's visits: for each sampled access, the others that go through the same pointer on the same path,
 * with those that the functions which it calls make through that pointer. */
#include "base/hash.h"
#include "code/callers.h"
#include "image/own_code.h"
#include "layout/advice/visits.h"

#include <sys/param.h>

/* An access that hits the cache takes about this share of the time of one that misses. A block with fewer samples
 * than that, beside the sampled access, does not run on every visit. */
static const double cached_time_share = 0.01;
/* For a block without samples; and as a factor for another branch of the same loop, or for another loop. */
static const double unsampled_chance = 0.25, beside_chance = 0.5;
enum { UNROLLING_LIMIT = 8 };

struct access {
	struct record_usage *record;
	uint64_t object;
	uint32_t insn;
	struct member_use use;
	/* Where `insn` is a call: the function that makes the access, and its samples through the argument. */
	const struct visiting_function *callee;
	uint64_t callee_samples;
	uint8_t argument; /* The callee's, or else this function's own; or NO_ARGUMENT. */
};

struct analysis {
	const struct usage *usage;
	struct visiting_function *function;
	struct cfg *cfg;
	struct function_types *types;
	uint64_t *insn_samples;
	struct thread_samples **insn_threads;
	uint64_t *samples_before; /* By tree order: of the blocks before it. */
	VEC(struct access) accesses;
};

static void count_samples(struct analysis *analysis)
{
	const struct cfg *cfg = analysis->cfg;
	VEC_EACH (site, &analysis->function->sites) {
		uint32_t insn = cfg_insn_at(cfg, analysis->usage->profile->sites.items[*site].charged);
		if (insn == NO_INDEX)
			continue;
		analysis->insn_samples[insn] += analysis->usage->site_samples[*site];
		struct thread_samples **threads = &analysis->insn_threads[insn];
		if (analysis->usage->site_threads[*site]) {
			*threads =
				*threads ? *threads : ARENA_NEW(&analysis->function->arena, struct thread_samples, 1);
			thread_samples_add(*threads, analysis->usage->site_threads[*site], 1);
		}
		uint32_t order = cfg->blocks.items[cfg->block_of_insn.items[insn]].tree_order;
		if (order < cfg->blocks.count)
			analysis->samples_before[order + 1] += analysis->usage->site_samples[*site];
	}
	for (size_t i = 0; i < cfg->blocks.count; i++)
		analysis->samples_before[i + 1] += analysis->samples_before[i];
}

static void analysis_start(struct analysis *analysis)
{
	const struct cfg *cfg = analysis->cfg;
	analysis->types = typeflow_analyse(analysis->usage->profile->typeflow, cfg);
	analysis->insn_samples = memory_zeroed(cfg->insns.count, sizeof(*analysis->insn_samples));
	analysis->insn_threads = memory_zeroed(cfg->insns.count, sizeof(*analysis->insn_threads));
	analysis->samples_before = memory_zeroed(cfg->blocks.count + 1, sizeof(*analysis->samples_before));
	count_samples(analysis);
}

static void analysis_free(struct analysis *analysis)
{
	function_types_free(analysis->types);
	if (analysis->cfg)
		cfg_free(analysis->cfg);
	free(analysis->insn_samples);
	free(analysis->insn_threads);
	free(analysis->samples_before);
	VEC_FREE(&analysis->accesses);
}

/* The samples that show that a block ran: its own, and those of the blocks that only it leads to. */
static uint64_t samples_below(const struct analysis *analysis, const struct block *block)
{
	size_t count = analysis->cfg->blocks.count;
	return analysis->samples_before[MIN((size_t)block->tree_order + block->tree_size, count)] -
	       analysis->samples_before[MIN(block->tree_order, count)];
}

/* A wide access, such as a vector copy, goes on into the next members. */
static void add_access(struct analysis *analysis, struct access access)
{
	struct member_list members = type_members(access.record->type);
	uint64_t end = members.items[access.use.member].offset + access.use.offset + access.use.size;
	for (const struct member *member = &members.items[access.use.member];; access.use.member++) {
		uint64_t size = member_bytes(member), wanted = end - member->offset - access.use.offset;
		bool goes_on = size && !member->bit_size && access.record->type->kind == TYPE_STRUCT &&
		               access.use.member + 1 < members.count && member[1].offset < end &&
		               member[1].offset >= member->offset + size;
		/* A vector load of three floats takes four bytes more, and drops them. */
		goes_on = goes_on && (access.use.write_chance > 0 || member[1].type->kind != TYPE_ARRAY ||
		                      member[1].offset + member_bytes(member + 1) <= end);
		access.use.size = (uint32_t)(goes_on && access.use.offset < size ? size - access.use.offset : wanted);
		VEC_PUSH(&analysis->accesses, access);
		if (!goes_on)
			return;
		member++;
		access.use.offset = 0;
	}
}

static int by_object(const void *left, const void *right)
{
	const struct access *a = left, *b = right;
	return COMPARE(a->record->identity, b->record->identity) ?: COMPARE(a->object, b->object) ?: COMPARE(a->use.member, b->use.member) ?:
	       COMPARE(a->use.offset, b->use.offset) ?: COMPARE(a->insn, b->insn);
}

/* `like` has all but the record and the member. */
static void add_accesses(struct analysis *analysis, const struct attribution *attribution, struct access like)
{
	struct accessed_record records[FIELD_DEPTH_LIMIT];
	size_t count = accessed_records(attribution, analysis->usage->profile->cache_line_size, records);
	for (size_t i = 0; i < count; i++) {
		struct access access = like;
		access.record = usage_of(analysis->usage, records[i].type);
		access.object =
			attribution->object
				? hash_mix(hash_mix(attribution->object, records[i].start),
		                           function_types_lasting_pointer(analysis->types, attribution->pointer))
				: like.insn;
		access.use = records[i].use;
		access.use.chance = like.use.chance;
		if (access.record)
			add_access(analysis, access);
	}
}

/* NULL unless it has samples through an argument. */
static const struct visiting_function *callee_of(const struct table *functions, const struct cfg *cfg,
                                                 const struct insn *insn)
{
	bool is_direct = insn->flow == FLOW_CALL || (insn->is_tail_call && insn->flow != FLOW_INDIRECT_JUMP);
	const struct symbol *symbol = is_direct ? image_function_symbol(cfg->image, insn->target) : NULL;
	const struct visiting_function *callee =
		symbol ? table_find(functions,
	                            &(struct function_key){cfg->image, image_called_function(cfg->image, symbol)})
		       : NULL;
	return callee && callee->argument_uses.count && callee->key.symbol != cfg->symbol ? callee : NULL;
}

static void find_accesses(struct analysis *analysis, const struct table *functions)
{
	for (uint32_t insn = 0; insn < analysis->cfg->insns.count; insn++) {
		struct attribution attribution = function_types_at(analysis->types, insn);
		struct argument_access own;
		uint8_t argument = function_types_argument_at(analysis->types, insn, &own) ? own.argument : NO_ARGUMENT;
		add_accesses(analysis, &attribution,
		             (struct access){.insn = insn, .use.chance = 1, .argument = argument});
		const struct visiting_function *callee =
			callee_of(functions, analysis->cfg, &analysis->cfg->insns.items[insn]);
		for (size_t i = 0; callee && i < callee->argument_uses.count; i++) {
			const struct argument_use *use = &callee->argument_uses.items[i];
			attribution = function_types_in_callee(analysis->types, insn, &use->access);
			add_accesses(analysis, &attribution,
			             (struct access){.insn = insn,
			                             .use.chance = use->chance,
			                             .callee = callee,
			                             .callee_samples = use->samples,
			                             .argument = use->access.argument});
		}
	}
	VEC_SORT(&analysis->accesses, by_object);
}

/* That a visit which runs one instruction, at a cost of `cost` samples, also runs another. */
static double chance_of(const struct analysis *analysis, uint32_t sampled_insn, uint64_t cost, uint32_t other_insn,
                        uint64_t other_callee_samples)
{
	const struct cfg *cfg = analysis->cfg;
	uint32_t sampled = cfg->block_of_insn.items[sampled_insn], other = cfg->block_of_insn.items[other_insn];
	bool is_same_loop = cfg->blocks.items[sampled].loop == cfg->blocks.items[other].loop;
	if (cfg_dominates(cfg, other, sampled))
		return is_same_loop ? 1 : beside_chance;
	bool follows = cfg_dominates(cfg, sampled, other);
	if (!follows && !is_same_loop)
		return 0;
	uint64_t samples =
		samples_below(analysis, &cfg->blocks.items[other]) + (is_same_loop ? other_callee_samples : 0);
	double chance =
		MIN(((double)samples + 0.5) / (cached_time_share * (double)cost), samples ? 1 : unsampled_chance);
	return follows && is_same_loop ? chance : chance * beside_chance;
}

/* Whether the loop advances a register of the access by a few whole objects. */
static bool walks_array(const struct cfg *cfg, uint32_t insn, uint64_t size)
{
	const struct ir_sum *address = &cfg->accesses.items[cfg->insns.items[insn].first_access].address;
	uint32_t loop = cfg->blocks.items[cfg->block_of_insn.items[insn]].loop;
	bool advances = false;
	VEC_EACH (block, &cfg->blocks) {
		if (loop == NO_INDEX || block->loop != loop || !block->insn_count)
			continue;
		const struct insn *first = &cfg->insns.items[block->first_insn], *last = first + block->insn_count - 1;
		for (uint32_t i = first->first_op; i < last->first_op + last->op_count; i++) {
			const struct ir_op *op = &cfg->ops.items[i];
			if (op->opcode == IR_STORE || op->opcode == IR_COMPARE || op->target == IR_NO_REGISTER ||
			    (op->target != address->base && op->target != address->index))
				continue;
			if (op->opcode != IR_SUM || op->sum.base != op->target || op->sum.index != IR_NO_REGISTER)
				return false;
			uint64_t step = (uint64_t)op->sum.constant *
			                (uint64_t)(op->target == address->base ? 1 : address->scale);
			step = MIN(step, -step);
			advances |= size && step && step % size == 0 && step / size <= UNROLLING_LIMIT;
		}
	}
	return advances;
}

/* A call that is cheap itself has few samples, so those of its loop count too. */
static uint64_t samples_around(const struct analysis *analysis, uint32_t insn)
{
	const struct block *blocks = analysis->cfg->blocks.items,
			   *block = &blocks[analysis->cfg->block_of_insn.items[insn]];
	return samples_below(analysis, block) +
	       (block->loop == NO_INDEX ? 0 : samples_below(analysis, &blocks[block->loop]));
}

static bool starts_with_vtable_pointer(const struct type *type)
{
	for (unsigned depth = 0; depth < TYPE_DEPTH_LIMIT && type_is_record(type); depth++) {
		struct member_list members = type_members(type);
		if (!members.count || !members.items->is_base)
			return members.count && members.items->is_vtable_pointer;
		type = type_resolve(members.items->type);
	}
	return false;
}

static void add_visit(struct analysis *analysis, const struct access *first, const struct access *end,
                      const struct access *sampled)
{
	const struct cfg *cfg = analysis->cfg;
	uint64_t cost = sampled->callee ? sampled->callee_samples : analysis->insn_samples[sampled->insn];
	AUTO_VEC VEC(struct member_use) uses = {0};
	bool walks = !sampled->callee && walks_array(cfg, sampled->insn, sampled->record->type->size);
	/* Unless a direct call takes the visit over, its caller has just read the vtable pointer. */
	if (!sampled->callee && sampled->argument == 0 && starts_with_vtable_pointer(sampled->record->type))
		VEC_PUSH(&uses, (struct member_use){.size = sizeof(uint64_t), .chance = 1});
	for (const struct access *access = first; access < end; access++) {
		struct member_use use = access->use, *last = uses.count ? VEC_LAST(&uses) : NULL;
		use.chance *= (float)chance_of(analysis, sampled->insn, cost, access->insn, access->callee_samples);
		use.write_chance *= use.chance;
		if (last && last->member == use.member && last->offset == use.offset) {
			last->chance = MAX(last->chance, use.chance);
			last->write_chance = MAX(last->write_chance, use.write_chance);
			last->size = MAX(last->size, use.size);
		} else if (use.chance > 0) {
			VEC_PUSH(&uses, use);
		}
	}
	struct visit visit = {
		.uses = {arena_copy(&analysis->function->arena, uses.items, uses.count, sizeof(*uses.items)),
	                 uses.count},
		.samples = sampled->callee ? samples_around(analysis, sampled->insn) : cost,
		.function = image_symbol_label(cfg->image, cfg->symbol),
		.line = own_source_line(cfg->image, cfg->insns.items[sampled->insn].address),
		.walks_array = walks,
	};
	const struct visiting_function *taker = sampled->callee ? sampled->callee : analysis->function;
	struct handed_object handed = {sampled->argument == NO_ARGUMENT ? NULL : taker, sampled->record,
	                               sampled->argument};
	VEC_PUSH(&analysis->function->visits,
	         (struct found_visit){sampled->record, visit,
	                              sampled->callee ? NULL : analysis->insn_threads[sampled->insn], handed,
	                              sampled->callee != NULL});
}

static void add_visits(struct analysis *analysis)
{
	const struct access *all_end = analysis->accesses.items + analysis->accesses.count;
	for (const struct access *first = analysis->accesses.items, *end = first; first < all_end; first = end) {
		while (end < all_end && end->record == first->record && end->object == first->object)
			end++;
		AUTO_TABLE struct table visited = {sizeof(first->insn), sizeof(first->insn)};
		for (const struct access *access = first; access < end; access++) {
			bool is_new = false;
			if (access->callee || analysis->insn_samples[access->insn])
				table_add(&visited, &access->insn, &is_new);
			if (is_new)
				add_visit(analysis, first, end, access);
		}
	}
}

void function_find_visits(const struct usage *usage, const struct table *functions, struct visiting_function *function)
{
	CLEANUP(analysis_free)
	struct analysis analysis = {usage, function, cfg_build(function->key.image, function->key.symbol)};
	bool is_of_interest = function->touches_record;
	for (size_t i = 0; analysis.cfg && !is_of_interest && i < analysis.cfg->insns.count; i++)
		is_of_interest = callee_of(functions, analysis.cfg, &analysis.cfg->insns.items[i]);
	if (!analysis.cfg || !is_of_interest)
		return;
	analysis_start(&analysis);
	find_accesses(&analysis, functions);
	if (analysis.accesses.count)
		add_visits(&analysis);
}

struct own_argument_use {
	struct argument_access access;
	uint32_t insn;
};

void function_find_argument_uses(const struct usage *usage, struct visiting_function *function)
{
	CLEANUP(analysis_free)
	struct analysis analysis = {usage, function,
	                            function->touches_record ? cfg_build(function->key.image, function->key.symbol)
	                                                     : NULL};
	if (!analysis.cfg)
		return;
	analysis_start(&analysis);
	AUTO_VEC VEC(struct own_argument_use) all = {0}, sampled = {0};
	for (struct own_argument_use own = {0}; own.insn < analysis.cfg->insns.count; own.insn++) {
		if (!function_types_argument_at(analysis.types, own.insn, &own.access))
			continue;
		VEC_PUSH(&all, own);
		if (analysis.insn_samples[own.insn])
			VEC_PUSH(&sampled, own);
	}
	VEC_EACH (own, &all) {
		struct argument_use use = {own->access};
		double sum = 0;
		VEC_EACH (other, &sampled) {
			uint64_t cost =
				other->access.argument == own->access.argument ? analysis.insn_samples[other->insn] : 0;
			sum += cost ? (double)cost * chance_of(&analysis, other->insn, cost, own->insn, 0) : 0;
			use.samples += cost;
		}
		use.chance = use.samples ? (float)(sum / (double)use.samples) : 0;
		if (use.chance > 0)
			VEC_PUSH(&function->argument_uses, use);
	}
}
