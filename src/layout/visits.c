/* Finds the visits: for each sampled access, the other accesses that go through the same pointer on the same path. */
#include "base/hash.h"
#include "layout/usage.h"
#include "typeflow/typeflow.h"

#include <sys/param.h>

/* An access that hits the cache takes about this share of the time of one that misses. A block with fewer samples
 * than that, beside the sampled access, does not run on every visit. */
static const double cached_time_share = 0.01;
/* For a block without samples; and as a factor for another branch of the same loop, or for another loop. */
static const double unsampled_chance = 0.25, beside_chance = 0.5;
enum { UNROLLING_LIMIT = 8, VISITS_KEPT = 64 };

struct access {
	struct record_usage *record;
	uint64_t object;
	uint32_t insn;
	struct member_use use;
};

struct found_visit {
	struct record_usage *record;
	struct visit visit;
};

struct hot_function {
	struct function_key {
		struct image *image;
		const struct symbol *symbol;
	} key;
	VEC(uint32_t) sites;
	bool touches_record;
	VEC(struct found_visit) visits;
	struct arena arena;
};

struct search {
	const struct usage *usage;
	struct table functions;
};

struct analysis {
	const struct usage *usage;
	struct hot_function *function;
	const struct cfg *cfg;
	uint64_t *insn_samples;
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
		uint32_t order = cfg->blocks.items[cfg->block_of_insn.items[insn]].tree_order;
		if (order < cfg->blocks.count)
			analysis->samples_before[order + 1] += analysis->usage->site_samples[*site];
	}
	for (size_t i = 0; i < cfg->blocks.count; i++)
		analysis->samples_before[i + 1] += analysis->samples_before[i];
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

static void find_accesses(struct analysis *analysis)
{
	const struct profile *profile = analysis->usage->profile;
	struct function_types *types = typeflow_analyse(profile->typeflow, analysis->cfg);
	for (uint32_t insn = 0; insn < analysis->cfg->insns.count; insn++) {
		struct attribution attribution = function_types_at(types, insn);
		struct accessed_record records[FIELD_DEPTH_LIMIT];
		size_t count = accessed_records(&attribution, profile->cache_line_size, records);
		for (size_t i = 0; i < count; i++) {
			struct record_usage *record = usage_of(analysis->usage, records[i].type);
			uint64_t object = attribution.object ? hash_mix(attribution.object, records[i].start) : insn;
			if (record)
				add_access(analysis, (struct access){record, object, insn, records[i].use});
		}
	}
	function_types_free(types);
	VEC_SORT(&analysis->accesses, by_object);
}

/* That a visit which makes the sampled access also runs another block. */
static double chance_of(const struct analysis *analysis, uint32_t sampled_insn, uint32_t other)
{
	const struct cfg *cfg = analysis->cfg;
	uint32_t sampled = cfg->block_of_insn.items[sampled_insn];
	bool is_same_loop = cfg->blocks.items[sampled].loop == cfg->blocks.items[other].loop;
	if (cfg_dominates(cfg, other, sampled))
		return is_same_loop ? 1 : beside_chance;
	bool follows = cfg_dominates(cfg, sampled, other);
	if (!follows && !is_same_loop)
		return 0;
	uint64_t samples = samples_below(analysis, &cfg->blocks.items[other]);
	double expected = cached_time_share * (double)analysis->insn_samples[sampled_insn];
	double chance = MIN(((double)samples + 0.5) / expected, samples ? 1 : unsampled_chance);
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

static void add_visit(struct analysis *analysis, const struct access *first, const struct access *end,
                      const struct access *sampled)
{
	const struct cfg *cfg = analysis->cfg;
	AUTO_VEC VEC(struct member_use) uses = {0};
	for (const struct access *access = first; access < end; access++) {
		struct member_use use = access->use, *last = uses.count ? VEC_LAST(&uses) : NULL;
		use.chance = (float)chance_of(analysis, sampled->insn, cfg->block_of_insn.items[access->insn]);
		if (last && last->member == use.member && last->offset == use.offset) {
			last->chance = MAX(last->chance, use.chance);
			last->size = MAX(last->size, use.size);
		} else if (use.chance > 0) {
			VEC_PUSH(&uses, use);
		}
	}
	struct debuginfo *debuginfo = image_debuginfo(cfg->image);
	struct visit visit = {
		.uses = {arena_copy(&analysis->function->arena, uses.items, uses.count, sizeof(*uses.items)),
	                 uses.count},
		.samples = analysis->insn_samples[sampled->insn],
		.function = image_symbol_label(cfg->image, cfg->symbol),
		.line = debuginfo ? debuginfo_line_at(debuginfo, cfg->insns.items[sampled->insn].address)
	                          : (struct source_line){0},
		.walks_array = walks_array(cfg, sampled->insn, sampled->record->type->size),
	};
	VEC_PUSH(&analysis->function->visits, (struct found_visit){sampled->record, visit});
}

struct visited_insn {
	uint32_t insn;
};

static void add_visits(struct analysis *analysis)
{
	const struct access *all_end = analysis->accesses.items + analysis->accesses.count;
	for (const struct access *first = analysis->accesses.items, *end = first; first < all_end; first = end) {
		while (end < all_end && end->record == first->record && end->object == first->object)
			end++;
		AUTO_TABLE struct table visited = TABLE_OF(struct visited_insn, insn);
		for (const struct access *access = first; access < end; access++) {
			bool is_new = false;
			if (analysis->insn_samples[access->insn])
				table_add(&visited, &access->insn, &is_new);
			if (is_new)
				add_visit(analysis, first, end, access);
		}
	}
}

static void analyse_function(void *context, size_t index, __attribute__((unused)) unsigned worker)
{
	struct search *search = context;
	struct hot_function *function = table_at(&search->functions, index);
	struct cfg *cfg = function->touches_record ? cfg_build(function->key.image, function->key.symbol) : NULL;
	if (!cfg)
		return;
	struct analysis analysis = {search->usage, function, cfg,
	                            ARENA_NEW(&function->arena, uint64_t, cfg->insns.count),
	                            ARENA_NEW(&function->arena, uint64_t, cfg->blocks.count + 1)};
	count_samples(&analysis);
	find_accesses(&analysis);
	if (analysis.accesses.count)
		add_visits(&analysis);
	VEC_FREE(&analysis.accesses);
	cfg_free(cfg);
}

static void find_functions(struct search *search)
{
	const struct profile *profile = search->usage->profile;
	for (uint32_t i = 0; i < profile->sites.count; i++) {
		const struct site *site = &profile->sites.items[i];
		if (!site->symbol || !search->usage->site_samples[i])
			continue;
		struct function_key key = {site->image, cfg_function_of(site->image, site->symbol)};
		struct hot_function *function = table_add(&search->functions, &key, NULL);
		VEC_PUSH(&function->sites, i);
		struct accessed_record records[FIELD_DEPTH_LIMIT];
		for (size_t left = accessed_records(site->folded, profile->cache_line_size, records); left; left--)
			function->touches_record |= usage_of(search->usage, records[left - 1].type) != NULL;
	}
}

struct merged_visit {
	uint64_t key;
	size_t index;
	uint64_t most_samples;
};

static uint64_t key_of(const struct found_visit *found)
{
	uint64_t key = hash_mix(found->record->identity, found->visit.walks_array);
	VEC_EACH (use, &found->visit.uses)
		key = hash_mix(hash_mix(key, use->member), use->offset);
	return key;
}

/* Visits of one function that touch the same bytes are one. */
static void merge_visits(struct usage *usage, const struct hot_function *function)
{
	AUTO_TABLE struct table merged = TABLE_OF(struct merged_visit, key);
	VEC_EACH (found, &function->visits) {
		uint64_t key = key_of(found);
		bool added;
		struct merged_visit *entry = table_add(&merged, &key, &added);
		if (added) {
			entry->index = found->record->visits.count;
			VEC_PUSH(&found->record->visits, found->visit);
			VEC_LAST(&found->record->visits)->samples = 0;
			VEC_LAST(&found->record->visits)->uses.items =
				ARENA_NEW(usage->arena, struct member_use, found->visit.uses.count);
		}
		struct visit *visit = &found->record->visits.items[entry->index];
		struct member_use *uses = (struct member_use *)visit->uses.items;
		float weight = (float)found->visit.samples / (float)(visit->samples + found->visit.samples);
		for (size_t i = 0; i < MIN(visit->uses.count, found->visit.uses.count); i++) {
			float before = uses[i].chance;
			uses[i] = found->visit.uses.items[i];
			uses[i].chance = before + weight * (uses[i].chance - before);
		}
		visit->samples += found->visit.samples;
		if (found->visit.samples > entry->most_samples) {
			entry->most_samples = found->visit.samples;
			visit->line = found->visit.line;
		}
	}
}

static int by_samples(const void *left, const void *right)
{
	const struct visit *a = left, *b = right;
	return COMPARE(b->samples, a->samples) ?: strcmp(a->function, b->function) ?: COMPARE(a->line.line, b->line.line) ?: COMPARE(a->uses.count, b->uses.count);
}

void usage_find_visits(struct usage *usage, const struct workers *workers)
{
	struct search search = {usage, TABLE_OF(struct hot_function, key)};
	find_functions(&search);
	workers_run(workers, "Finding the fields that are used together", search.functions.count, analyse_function,
	            &search);
	for (size_t i = 0; i < search.functions.count; i++) {
		struct hot_function *function = table_at(&search.functions, i);
		merge_visits(usage, function);
		VEC_FREE(&function->sites);
		VEC_FREE(&function->visits);
		arena_free(&function->arena);
	}
	table_free(&search.functions);
	for (size_t i = 0; i < usage->records.count; i++) {
		struct record_usage *record = table_at(&usage->records, i);
		VEC_SORT(&record->visits, by_samples);
		record->visits.count = MIN(record->visits.count, VISITS_KEPT);
	}
}
