/* Finds a function's visits in its outline: for each sampled access, the others that go through the same pointer on the
 * same path, with those that the functions which it calls make through that pointer. */
#include "base/hash.h"
#include "base/sort.h"
#include "layout/advice/visits.h"

#include <sys/param.h>

/* An access that hits the cache takes about this share of the time of one that misses. A block with fewer samples
 * than that, beside the sampled access, does not run on every visit. */
static const double cached_time_share = 0.01;
/* For a block without samples; and as a factor for another branch of the same loop, or for another loop. */
static const double unsampled_chance = 0.25, beside_chance = 0.5;
/* The objects that one turn of an unrolled loop may step over. */
enum { UNROLLING_LIMIT = 8 };

/* The samples of one instruction. */
struct sampled_insn {
	uint64_t address, samples;
	struct thread_samples *threads; /* Or NULL. */
	struct source_line line;
};

struct access {
	struct record_usage *record;
	uint64_t object;
	const struct outlined_access *outlined;
	struct member_use use;
	/* Where it is a call: the function that makes the access, and its samples through the argument. */
	const struct visited_function *callee;
	uint64_t callee_samples;
};

struct analysis {
	const struct usage *usage;
	struct visited_function *function;
	struct {
		const struct outlined_access *items;
		size_t count;
	} outline;
	struct table insns; /* Of struct sampled_insn. */
	VEC(struct ordered_samples {
		uint64_t tree_order;
		uint64_t samples; /* Of the blocks up to this one. */
	})
	running_totals;
	VEC(struct access) accesses;
};

/* The first of the rows that is of this function or a later one. Blocks and accesses start with their function. */
static size_t first_row_from(const void *rows, size_t count, size_t size, uint32_t function)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (*(const uint32_t *)((const char *)rows + middle * size) < function)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

#define ROWS_OF(table, function)                                                                                       \
	({                                                                                                             \
		size_t first = first_row_from((table)->items, (table)->count, VEC_ITEM_SIZE(table), function);         \
		size_t end = first_row_from((table)->items, (table)->count, VEC_ITEM_SIZE(table), (function) + 1);     \
		(struct row_range){first, end - first};                                                                \
	})

struct row_range {
	size_t first, count;
};

static void count_site(struct analysis *analysis, uint32_t id, const struct outlined_block *block)
{
	const struct usage *usage = analysis->usage;
	const struct site *site = &usage->profile->sites.items[id];
	struct sampled_insn *insn =
		table_add(&analysis->insns, &usage->profile->locations.items[site->charged].address.value, NULL);
	insn->samples += usage->site_samples[id];
	insn->line = site->own_line.file ? site->own_line : insn->line;
	if (usage->site_threads[id]) {
		insn->threads =
			insn->threads ? insn->threads : ARENA_NEW(&analysis->function->arena, struct thread_samples, 1);
		thread_samples_add(insn->threads, usage->site_threads[id], 1);
	}
	if (block->tree_order != NO_ID)
		VEC_PUSH(&analysis->running_totals,
		         (struct ordered_samples){block->tree_order, usage->site_samples[id]});
}

static struct analysis analysis_of(const struct usage *usage, struct visited_function *function)
{
	const struct profile *profile = usage->profile;
	struct row_range accesses = ROWS_OF(&profile->accesses, function->id),
			 own = ROWS_OF(&profile->blocks, function->id);
	struct analysis analysis = {usage,
	                            function,
	                            {profile->accesses.items + accesses.first, accesses.count},
	                            TABLE_OF(struct sampled_insn, address)};
	struct {
		const struct outlined_block *items;
		size_t count;
	} blocks = {profile->blocks.items + own.first, own.count};
	for (size_t i = 0; accesses.count && i < function->sites.count; i++) {
		uint32_t site = function->sites.items[i];
		link_addr address = profile->locations.items[profile->sites.items[site].charged].address;
		const struct outlined_block *block = VEC_FLOOR(&blocks, start, address.value);
		if (block && address.value < block->end.value)
			count_site(&analysis, site, block);
	}
	VEC_SORT_BY(&analysis.running_totals, tree_order);
	for (size_t i = 1; i < analysis.running_totals.count; i++)
		analysis.running_totals.items[i].samples += analysis.running_totals.items[i - 1].samples;
	return analysis;
}

static void analysis_free(struct analysis *analysis)
{
	table_free(&analysis->insns);
	VEC_FREE(&analysis->running_totals);
	VEC_FREE(&analysis->accesses);
}

static const struct sampled_insn *insn_of(const struct analysis *analysis, const struct outlined_access *access)
{
	static const struct sampled_insn without_samples;
	return table_find(&analysis->insns, &access->address.value) ?: &without_samples;
}

static const struct outlined_block *block_of(const struct analysis *analysis, const struct outlined_access *access)
{
	return &analysis->usage->profile->blocks.items[access->block];
}

static uint64_t samples_before(const struct analysis *analysis, uint64_t tree_order)
{
	const struct ordered_samples *last =
		tree_order ? VEC_FLOOR(&analysis->running_totals, tree_order, tree_order - 1) : NULL;
	return last ? last->samples : 0;
}

/* The samples that show that a block ran: its own, and those of the blocks that only it leads to. */
static uint64_t samples_below(const struct analysis *analysis, uint64_t tree_order, uint64_t tree_size)
{
	return samples_before(analysis, tree_order + tree_size) - samples_before(analysis, tree_order);
}

static bool dominates(const struct outlined_block *block, const struct outlined_block *other)
{
	return block == other || other->tree_order - block->tree_order < block->tree_size;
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
	int order = COMPARE(a->record->identity, b->record->identity) ?: COMPARE(a->object, b->object);
	order = order ?: COMPARE(a->use.member, b->use.member) ?: COMPARE(a->use.offset, b->use.offset);
	return order ?: COMPARE(a->outlined, b->outlined);
}

/* `like` has all but the record and the member. */
static void add_accesses(struct analysis *analysis, struct access like)
{
	const struct profile *profile = analysis->usage->profile;
	const struct outlined_access *outlined = like.outlined;
	struct accessed_record records[FIELD_DEPTH_LIMIT];
	size_t count = accessed_records(profile_answer(profile, outlined->answer), profile->cache_line_size, records);
	for (size_t i = 0; i < count; i++) {
		struct access access = like;
		access.record = usage_of(analysis->usage, records[i].type);
		access.object = outlined->object
		                        ? hash_mix(hash_mix(outlined->object, records[i].start), outlined->pointer)
		                        : outlined->address.value;
		access.use = records[i].use;
		access.use.chance = like.use.chance;
		if (access.record)
			add_access(analysis, access);
	}
}

static void find_accesses(struct analysis *analysis, const struct table *functions)
{
	VEC_EACH (outlined, &analysis->outline) {
		if (outlined->answer == NO_ID)
			continue;
		const struct visited_function *callee = table_find(functions, &outlined->callee);
		const struct argument_use *use =
			callee ? VEC_FLOOR(&callee->argument_uses, address, outlined->callee_address.value) : NULL;
		if (outlined->callee == NO_ID)
			add_accesses(analysis, (struct access){.outlined = outlined, .use.chance = 1});
		else if (use && use->address.value == outlined->callee_address.value)
			add_accesses(analysis, (struct access){.outlined = outlined,
			                                       .use.chance = use->chance,
			                                       .callee = callee,
			                                       .callee_samples = use->samples});
	}
	VEC_SORT(&analysis->accesses, by_object);
}

/* That a visit which makes one access, at a cost of `cost` samples, also makes another. */
static double chance_of(const struct analysis *analysis, const struct outlined_access *sampled_access, uint64_t cost,
                        const struct outlined_access *other_access, uint64_t other_callee_samples)
{
	const struct outlined_block *sampled = block_of(analysis, sampled_access),
				    *other = block_of(analysis, other_access);
	bool is_same_loop = sampled->loop == other->loop;
	if (dominates(other, sampled))
		return is_same_loop ? 1 : beside_chance;
	bool follows = dominates(sampled, other);
	if (!follows && !is_same_loop)
		return 0;
	uint64_t samples = samples_below(analysis, other->tree_order, other->tree_size) +
	                   (is_same_loop ? other_callee_samples : 0);
	double chance =
		MIN(((double)samples + 0.5) / (cached_time_share * (double)cost), samples ? 1 : unsampled_chance);
	return follows && is_same_loop ? chance : chance * beside_chance;
}

static bool is_few_objects(uint64_t step, uint64_t size)
{
	return size && step && step % size == 0 && step / size <= UNROLLING_LIMIT;
}

/* Whether the loop advances a register of the access by a few whole objects. */
static bool walks_array(const struct outlined_access *access, uint64_t size)
{
	return is_few_objects(access->least_step, size) || is_few_objects(access->greatest_step, size);
}

/* A call that is cheap itself has few samples, so those of its loop count too. */
static uint64_t samples_around(const struct analysis *analysis, const struct outlined_access *call)
{
	const struct outlined_block *block = block_of(analysis, call);
	return samples_below(analysis, block->tree_order, block->tree_size) +
	       samples_below(analysis, block->loop_order, block->loop_size);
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
	const struct sampled_insn *insn = insn_of(analysis, sampled->outlined);
	uint64_t cost = sampled->callee ? sampled->callee_samples : insn->samples;
	AUTO_VEC VEC(struct member_use) uses = {0};
	bool walks = !sampled->callee && walks_array(sampled->outlined, sampled->record->type->size);
	/* Unless a direct call takes the visit over, its caller has just read the vtable pointer. */
	if (!sampled->callee && sampled->outlined->argument == 0 && starts_with_vtable_pointer(sampled->record->type))
		VEC_PUSH(&uses, (struct member_use){.size = sizeof(uint64_t), .chance = 1});
	for (const struct access *access = first; access < end; access++) {
		struct member_use use = access->use, *last = uses.count ? VEC_LAST(&uses) : NULL;
		use.chance *=
			(float)chance_of(analysis, sampled->outlined, cost, access->outlined, access->callee_samples);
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
		.samples = sampled->callee ? samples_around(analysis, sampled->outlined) : cost,
		.function = profile_function(analysis->usage->profile, analysis->function->id)->label,
		.line = sampled->callee ? sampled->outlined->call_line : insn->line,
		.walks_array = walks,
	};
	const struct visited_function *taker = sampled->callee ? sampled->callee : analysis->function;
	struct handed_object handed = {sampled->outlined->argument == NO_ARGUMENT ? NULL : taker, sampled->record,
	                               sampled->outlined->argument};
	VEC_PUSH(&analysis->function->visits,
	         (struct found_visit){sampled->record, visit, sampled->callee ? NULL : insn->threads, handed,
	                              sampled->callee != NULL});
}

static void add_visits(struct analysis *analysis)
{
	const struct access *all_end = analysis->accesses.items + analysis->accesses.count;
	for (const struct access *first = analysis->accesses.items, *end = first; first < all_end; first = end) {
		while (end < all_end && end->record == first->record && end->object == first->object)
			end++;
		AUTO_TABLE struct table visited = {sizeof(link_addr), sizeof(link_addr)};
		for (const struct access *access = first; access < end; access++) {
			bool is_new = false;
			if (access->callee || insn_of(analysis, access->outlined)->samples)
				table_add(&visited, &access->outlined->address, &is_new);
			if (is_new)
				add_visit(analysis, first, end, access);
		}
	}
}

void function_find_visits(const struct usage *usage, const struct table *functions, struct visited_function *function)
{
	CLEANUP(analysis_free) struct analysis analysis = analysis_of(usage, function);
	find_accesses(&analysis, functions);
	bool is_of_interest = function->touches_record;
	VEC_EACH (access, &analysis.accesses)
		is_of_interest |= access->callee != NULL;
	if (is_of_interest && analysis.accesses.count)
		add_visits(&analysis);
}

static bool is_through_own_argument(const struct outlined_access *access)
{
	return access->callee == NO_ID && access->argument != NO_ARGUMENT;
}

void function_find_argument_uses(const struct usage *usage, struct visited_function *function)
{
	if (!function->touches_record)
		return;
	CLEANUP(analysis_free) struct analysis analysis = analysis_of(usage, function);
	AUTO_VEC VEC(const struct outlined_access *) sampled = {0};
	VEC_EACH (own, &analysis.outline)
		if (is_through_own_argument(own) && insn_of(&analysis, own)->samples)
			VEC_PUSH(&sampled, own);
	VEC_EACH (own, &analysis.outline) {
		struct argument_use use = {own->address};
		double sum = 0;
		for (size_t i = 0; is_through_own_argument(own) && i < sampled.count; i++) {
			const struct outlined_access *other = sampled.items[i];
			uint64_t cost = other->argument == own->argument ? insn_of(&analysis, other)->samples : 0;
			sum += cost ? (double)cost * chance_of(&analysis, other, cost, own, 0) : 0;
			use.samples += cost;
		}
		use.chance = use.samples ? (float)(sum / (double)use.samples) : 0;
		if (use.chance > 0)
			VEC_PUSH(&function->argument_uses, use);
	}
}
