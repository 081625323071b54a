#include "query/heap_diff.h"

#include <math.h>

static bool has_allocations(const struct diff_side *side)
{
	VEC_EACH (run, &side->runs)
		if (!(*run)->profile->allocations.count)
			return false;
	return side->runs.count > 0;
}

static void add_side(struct heap_diff *diff, const struct diff_side *side, bool is_new)
{
	double runs = (double)side->runs.count;
	VEC_EACH (run, &side->runs) {
		VEC_EACH (row, &(*run)->profile->allocations) {
			if (row->kind != ALLOCATION_SITE || !(row->allocations || row->peak_objects))
				continue;
			struct heap_change change = {row->function ?: "[unknown]"};
			*(is_new ? &change.new : &change.old) =
				(struct heap_amounts){(double)row->peak_objects / runs, (double)row->peak_bytes / runs,
			                              (double)row->allocations / runs, (double)row->bytes / runs};
			VEC_PUSH(&diff->rows, change);
		}
	}
}

static struct heap_amounts sum_of(struct heap_amounts a, struct heap_amounts b)
{
	return (struct heap_amounts){a.peak_objects + b.peak_objects, a.peak_bytes + b.peak_bytes,
	                             a.allocations + b.allocations, a.bytes + b.bytes};
}

static void add_change(struct heap_change *sum, const struct heap_change *more)
{
	sum->old = sum_of(sum->old, more->old);
	sum->new = sum_of(sum->new, more->new);
}

static int compare_functions(const void *left, const void *right)
{
	return strcmp(((const struct heap_change *)left)->function, ((const struct heap_change *)right)->function);
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct heap_change *a = left, *b = right;
	int order = COMPARE(fabs(b->new.peak_bytes - b->old.peak_bytes), fabs(a->new.peak_bytes - a->old.peak_bytes));
	order = order ?: COMPARE(fabs(b->new.bytes - b->old.bytes), fabs(a->new.bytes - a->old.bytes));
	return order ?: compare_functions(a, b);
}

struct heap_diff heap_diff_of(const struct diff *sides)
{
	struct heap_diff diff = {0};
	if (!has_allocations(&sides->old) || !has_allocations(&sides->new))
		return diff;
	add_side(&diff, &sides->old, false);
	add_side(&diff, &sides->new, true);
	VEC_SORT(&diff.rows, compare_functions);
	size_t kept = 0;
	VEC_EACH (row, &diff.rows) {
		add_change(&diff.total, row);
		if (kept && compare_functions(&diff.rows.items[kept - 1], row) == 0)
			add_change(&diff.rows.items[kept - 1], row);
		else
			diff.rows.items[kept++] = *row;
	}
	diff.rows.count = kept;
	VEC_SORT(&diff.rows, compare_largest_first);
	return diff;
}

void heap_diff_free(struct heap_diff *diff)
{
	VEC_FREE(&diff->rows);
}
