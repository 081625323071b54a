#include "query/heap_summary.h"

#include "query/member_use.h"

#include <sys/param.h>

enum level { LEVEL_TYPE, LEVEL_SITE, LEVEL_CALLERS, LEVEL_COUNT };

struct figured_row {
	const struct allocation *row;
	uint64_t type_identity;
	struct heap_figures figures;
};

bool profile_has_heap(const struct profile *profile)
{
	VEC_EACH (input, &profile->inputs)
		if (input->has_heap)
			return true;
	return false;
}

static int compare_missing_last(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

static int compare_at(enum level level, const struct figured_row *left, const struct figured_row *right)
{
	const struct allocation *a = left->row, *b = right->row;
	if (level == LEVEL_TYPE) {
		int order = compare_missing_last(a->type_name, b->type_name);
		return order ?: COMPARE(left->type_identity, right->type_identity) ?: COMPARE(a->shape, b->shape);
	}
	if (level == LEVEL_SITE) {
		int order = compare_missing_last(a->function, b->function);
		return order ?: compare_missing_last(a->line.file, b->line.file) ?: COMPARE(a->line.line, b->line.line);
	}
	return compare_missing_last(a->callers, b->callers);
}

/* A row with an owner comes first in its group, so that the group shows it. */
static int compare_rows(const void *left, const void *right)
{
	const struct figured_row *a = left, *b = right;
	return compare_at(LEVEL_TYPE, a, b) ?: compare_at(LEVEL_SITE, a, b) ?: compare_at(LEVEL_CALLERS, a, b) ?:
	       compare_missing_last(a->row->owner, b->row->owner) ?: COMPARE(a->row, b->row);
}

static uint64_t cost_of(const struct heap_figures *figures)
{
	return figures->time.period + figures->allocating.period + figures->freeing.period;
}

static int compare_costs(const void *left, const void *right)
{
	const struct heap_group *a = left, *b = right;
	int order = COMPARE(cost_of(&b->figures), cost_of(&a->figures));
	order = order ?: COMPARE(b->figures.peak_bytes, a->figures.peak_bytes);
	return order ?: COMPARE(b->figures.allocations, a->figures.allocations) ?: COMPARE(a->first, b->first);
}

static void figures_add(struct heap_figures *sum, const struct heap_figures *more)
{
	uint64_t smallest =
		sum->smallest && more->smallest ? MIN(sum->smallest, more->smallest) : sum->smallest | more->smallest;
	uint64_t largest = MAX(sum->largest, more->largest);
	/* Every other member is a count that adds up. */
	for (size_t at = 0; at < sizeof(*sum); at += sizeof(uint64_t))
		*(uint64_t *)((char *)sum + at) += *(const uint64_t *)((const char *)more + at);
	sum->smallest = smallest;
	sum->largest = largest;
}

static struct heap_group group_rows(struct arena *arena, const struct figured_row *rows, size_t count, enum level level)
{
	struct heap_group group = {count ? rows->row : NULL};
	AUTO_VEC VEC(struct heap_group) parts = {0};
	for (size_t start = 0, end = 0; end < count; end++) {
		figures_add(&group.figures, &rows[end].figures);
		if (level < LEVEL_COUNT && (end + 1 == count || compare_at(level, &rows[start], &rows[end + 1]) != 0)) {
			VEC_PUSH(&parts, group_rows(arena, rows + start, end + 1 - start, level + 1));
			start = end + 1;
		}
	}
	VEC_SORT(&parts, compare_costs);
	group.parts.count = parts.count;
	group.parts.items = parts.count ? arena_copy(arena, parts.items, parts.count, sizeof(*parts.items)) : NULL;
	return group;
}

static struct heap_figures figures_of(const struct allocation *row, bool has_allocator_time)
{
	struct heap_cost none = {0};
	return (struct heap_figures){
		.allocations = row->allocations,
		.bytes = row->bytes,
		.resizes = row->resizes,
		.never_freed = row->never_freed,
		.peak_objects = row->peak_objects,
		.peak_bytes = row->peak_bytes,
		.smallest = row->smallest,
		.largest = row->largest,
		.allocating = has_allocator_time ? row->allocating : none,
		.freeing = has_allocator_time ? row->freeing : none,
		.agreeing_samples = row->agreeing_samples,
		.disagreeing_samples = row->disagreeing_samples,
		.spare_bytes = row->peak_spare_bytes,
	};
}

/* For the rows of one type. */
static void add_losses(struct member_uses *uses, const struct type *type, struct figured_row *rows, size_t count)
{
	uint64_t samples = 0;
	for (size_t index = 0; index < count; index++)
		samples += rows[index].figures.time.samples;
	struct record_use use = type && type_is_record(type) ? record_use_of(uses, type) : (struct record_use){0};
	for (struct figured_row *at = rows; at < rows + count; at++) {
		const struct allocation *row = at->row;
		struct heap_figures *figures = &at->figures;
		uint64_t records = !type || !type->size         ? 0
		                   : row->shape == OBJECT_ARRAY ? row->peak_bytes / type->size
		                                                : row->peak_objects;
		figures->hole_bytes = records * use.hole_bytes;
		figures->unused_bytes = records * use.unused_bytes;
		figures->touched_bytes =
			samples ? row->peak_bytes - MIN(row->peak_bytes, records * use.untouched_line_bytes) : 0;
	}
}

static bool is_first_sampled_event(const struct slice *slice)
{
	VEC_EACH (other, &slice->selected->events)
		if (other->total.samples)
			return other == slice;
	return false;
}

static bool passes_type_filter(const struct slice *slice, const struct allocation *row)
{
	struct name_list names = selection_filter(&slice->selected->selection, dimension_named("type"));
	const struct type *type = profile_type(slice->profile, row->type);
	VEC_EACH (name, &names)
		if (row->type_name &&
		    (strcmp(*name, row->type_name) == 0 || (type && strcmp(*name, type_bare_name(type)) == 0)))
			return true;
	return !names.count;
}

struct heap_summary heap_summarise(const struct slice *slice)
{
	const struct profile *profile = slice->profile;
	struct heap_summary summary = {slice};
	/* The recorder charged the allocator's samples of the whole run. */
	summary.has_allocator_time =
		is_first_sampled_event(slice) && filter_is_empty(&slice->selected->selection.samples);
	for (size_t index = profile->inputs.count; index--;)
		if (profile->inputs.items[index].has_heap)
			memcpy(summary.cache_sizes, profile->inputs.items[index].cache_sizes,
			       sizeof(summary.cache_sizes));
	AUTO_FREE struct figured_row *rows = memory_zeroed(profile->allocations.count + 1, sizeof(*rows));
	VEC_EACH (row, &profile->allocations) {
		const struct type *type = profile_type(profile, row->type);
		rows[row - profile->allocations.items] =
			(struct figured_row){row, type && type_is_record(type) ? type_identity(type) : 0,
		                             figures_of(row, summary.has_allocator_time)};
	}
	VEC_EACH (lifetime, &profile->lifetimes)
		rows[lifetime->allocation].figures.lifetimes[lifetime->bits] += lifetime->objects;
	VEC_EACH (tally, &slice->tallies) {
		if (tally->allocation == NO_ID)
			continue;
		struct figured_row *hit = &rows[tally->allocation];
		counts_add(&summary.by_kind[hit->row->kind], tally->counts);
		counts_add(&hit->figures.time, tally->counts);
		hit->figures.inferred_samples += hit->row->is_inferred ? tally->counts.samples : 0;
	}
	size_t count = 0;
	for (const struct figured_row *at = rows; at < rows + profile->allocations.count; at++) {
		const struct heap_figures *figures = &at->figures;
		bool is_empty = !figures->allocations && !figures->time.samples && !figures->freeing.samples;
		if (at->row->kind != ALLOCATION_SITE ||
		    (is_empty && !figures->agreeing_samples && !figures->disagreeing_samples) ||
		    !passes_type_filter(slice, at->row))
			continue;
		summary.named_bytes += at->row->type_name || at->row->owner ? figures->peak_bytes : 0;
		rows[count++] = *at;
	}
	qsort(rows, count, sizeof(*rows), compare_rows);
	CLEANUP(member_uses_free) struct member_uses uses = member_uses_find(slice);
	for (size_t start = 0, end = 1; end <= count; end++) {
		/* Arrays of scalars, and objects without a type, have nothing in common beyond their site. */
		if (end == count || compare_at(LEVEL_TYPE, &rows[start], &rows[end]) != 0 ||
		    (!rows[start].type_identity && compare_at(LEVEL_SITE, &rows[start], &rows[end]) != 0)) {
			add_losses(&uses, profile_type(profile, rows[start].row->type), rows + start, end - start);
			start = end;
		}
	}
	summary.all = group_rows(&summary.arena, rows, count, LEVEL_TYPE);
	return summary;
}

void heap_summary_free(struct heap_summary *summary)
{
	arena_free(&summary->arena);
}

bool heap_typical_lifetime(const struct heap_figures *figures, uint64_t *nanoseconds)
{
	uint64_t objects = figures->never_freed, shorter = 0;
	for (unsigned bits = 0; bits < HEAP_LIFETIME_CLASSES; bits++)
		objects += figures->lifetimes[bits];
	for (unsigned bits = 0; objects && bits < HEAP_LIFETIME_CLASSES; bits++) {
		shorter += figures->lifetimes[bits];
		*nanoseconds = (UINT64_C(3) << bits) / 4;
		if (shorter >= objects - objects / 2)
			return true;
	}
	return false;
}

const char *allocation_type_label(const struct allocation *allocation, struct arena *arena)
{
	static const char *const suffixes[OBJECT_SHAPE_COUNT] = {"", "", "[]", " + data"};
	return allocation->type_name ? arena_format(arena, "%s%s", allocation->type_name, suffixes[allocation->shape])
	                             : "(no type)";
}

unsigned heap_cache_level(const struct heap_summary *summary, uint64_t bytes)
{
	for (unsigned level = 0; level < HEAP_CACHE_LEVELS; level++)
		if (summary->cache_sizes[level] && bytes <= summary->cache_sizes[level])
			return level + 1;
	return 0;
}
