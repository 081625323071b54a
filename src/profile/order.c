#include "profile/order.h"

#include "base/compare_text.h"
#include "base/hash.h"
#include "base/sort.h"
#include "profile/tables.h"

#include <sys/param.h>

/* For each table and row: NO_ID if it is dropped, else anything until the table is sorted, and then its new id. */
struct renumbering {
	struct profile *profile;
	uint32_t *new_ids[PROFILE_TABLE_COUNT];
};

struct sorted_row {
	uint64_t prefix; /* It never contradicts compare_rows(). */
	char *row;
	const struct table_shape *shape;
	uint32_t id;
	uint32_t level; /* Above that of each row of the same table that it refers to. */
};

typedef VEC(struct sorted_row) row_list;

static bool holds_ids(const struct column *column)
{
	return column->kind == COLUMN_ID || column->kind == COLUMN_LIST;
}

static void mark_named_rows(struct renumbering *renumbering, enum profile_table table)
{
	const struct table_shape *shape = &table_shapes[table];
	AUTO_VEC VEC(const struct column *) naming = {0};
	EACH_COLUMN (column, shape)
		if (holds_ids(column) && table_shapes[column->target].life == LIVES_IF_NAMED)
			VEC_PUSH(&naming, column);
	for (size_t index = naming.count ? table_rows(renumbering->profile, table)->count : 0; index--;) {
		if (renumbering->new_ids[table][index] == NO_ID)
			continue;
		VEC_EACH (column, &naming) {
			struct id_list ids = column_ids(*column, table_row(renumbering->profile, table, index));
			VEC_EACH (id, &ids)
				if (*id != NO_ID)
					renumbering->new_ids[(*column)->target][*id] = 0;
		}
	}
}

static void mark_living_rows(struct renumbering *renumbering)
{
	for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++) {
		size_t count = table_rows(renumbering->profile, table)->count;
		renumbering->new_ids[table] = memory_zeroed(count, sizeof(uint32_t));
		if (table_shapes[table].life != LIVES_ALWAYS)
			memset(renumbering->new_ids[table], 0xff, count * sizeof(uint32_t));
	}
	for (enum profile_table table = PROFILE_TABLE_COUNT; table--;)
		mark_named_rows(renumbering, table);
}

static bool lives(const struct renumbering *renumbering, enum profile_table table, size_t index)
{
	const struct column *first = table_shapes[table].columns;
	if (table_shapes[table].life != LIVES_WITH_FIRST_ID)
		return renumbering->new_ids[table][index] != NO_ID;
	return renumbering
	               ->new_ids[first->target][column_number(first, table_row(renumbering->profile, table, index))] !=
	       NO_ID;
}

static int compare_lists(struct id_list a, struct id_list b)
{
	for (size_t i = 0; i < MIN(a.count, b.count); i++)
		if (a.items[i] != b.items[i])
			return COMPARE(a.items[i], b.items[i]);
	return COMPARE(a.count, b.count);
}

static int compare_columns(const struct table_shape *shape, size_t first, size_t end, const char *a, const char *b)
{
	int order = 0;
	for (const struct column *column = &shape->columns[first]; !order && column < &shape->columns[end]; column++) {
		if (column->kind == COLUMN_TEXT)
			order = compare_texts(*column_text(column, a), *column_text(column, b));
		else if (column->kind == COLUMN_LIST)
			order = compare_lists(column_ids(column, a), column_ids(column, b));
		else if (!(column->flags & COLUMN_SUMMED))
			order = COMPARE(column_number(column, a), column_number(column, b));
	}
	return order;
}

static int compare_rows(const void *left, const void *right)
{
	const struct sorted_row *a = left, *b = right;
	return compare_columns(a->shape, 0, a->shape->column_count, a->row, b->row);
}

static int compare_by_rest(const void *left, const void *right)
{
	const struct sorted_row *a = left, *b = right;
	return compare_columns(a->shape, a->shape->key_count, a->shape->column_count, a->row, b->row)
	               ?: compare_rows(a, b);
}

/* Stacks share long runs of frames, which are slow to compare, so a list is ordered by its hash first. */
static uint64_t prefix_of(const struct table_shape *shape, const char *row)
{
	enum { SECOND_BITS = 40, LAST_FIRST = (1 << (64 - SECOND_BITS)) - 1 };
	const struct column *first = shape->columns, *second = first + 1;
	if (first->kind == COLUMN_TEXT)
		return 0;
	if (first->kind == COLUMN_LIST)
		return hash_bytes(column_ids(first, row).items, column_ids(first, row).count * sizeof(uint32_t));
	uint64_t number = column_number(first, row);
	if (first->size == sizeof(number) || second->kind == COLUMN_TEXT || second->kind == COLUMN_LIST)
		return number;
	if (number >= LAST_FIRST)
		return UINT64_MAX;
	return number << SECOND_BITS | MIN(column_number(second, row), (UINT64_C(1) << SECOND_BITS) - 1);
}

static uint64_t prefix_key(const void *sorted)
{
	return ((const struct sorted_row *)sorted)->prefix;
}

static uint64_t level_key(const void *sorted)
{
	return ((const struct sorted_row *)sorted)->level;
}

static void renumber_ids(const struct renumbering *renumbering, struct sorted_row *rows, size_t count)
{
	EACH_COLUMN (column, rows->shape) {
		const uint32_t *new_ids = renumbering->new_ids[column->target];
		for (size_t i = 0; holds_ids(column) && i < count; i++) {
			struct id_list ids = column_ids(column, rows[i].row);
			VEC_EACH (id, &ids)
				*(uint32_t *)id = *id == NO_ID ? NO_ID : new_ids[*id];
		}
	}
}

static void add_sums(const struct table_shape *shape, char *kept, const char *merged)
{
	EACH_COLUMN (column, shape)
		if (column->flags & COLUMN_SUMMED)
			column_set_number(column, kept, column_number(column, kept) + column_number(column, merged));
}

static bool repeats(const struct sorted_row *kept, const struct sorted_row *next)
{
	const struct table_shape *shape = kept->shape;
	return !shape->keeps_repeats && kept->prefix == next->prefix &&
	       !compare_columns(shape, 0, shape->key_count ? shape->key_count : shape->column_count, kept->row,
	                        next->row);
}

/* Sorts the rows of one level, and adds the distinct ones to the first `kept_count` of all. Returns their new count. */
static size_t merge_level(struct renumbering *renumbering, row_list *all, size_t first, size_t end, size_t kept_count)
{
	struct sorted_row *rows = all->items + first;
	uint32_t *new_ids = renumbering->new_ids[rows->shape - table_shapes];
	renumber_ids(renumbering, rows, end - first);
	for (size_t i = 0; i < end - first; i++)
		rows[i].prefix = prefix_of(rows->shape, rows[i].row);
	sort_by_key(rows, end - first, sizeof(*rows), prefix_key, compare_rows);
	for (size_t i = 0; i < end - first; i++) {
		struct sorted_row next = rows[i];
		if (i && repeats(&all->items[kept_count - 1], &next))
			add_sums(next.shape, all->items[kept_count - 1].row, next.row);
		else
			all->items[kept_count++] = next;
		new_ids[next.id] = (uint32_t)kept_count - 1;
	}
	return kept_count;
}

static row_list living_rows(struct renumbering *renumbering, enum profile_table table)
{
	const struct table_shape *shape = &table_shapes[table];
	size_t count = table_rows(renumbering->profile, table)->count;
	AUTO_VEC VEC(const struct column *) inward = {0};
	EACH_COLUMN (column, shape)
		if (holds_ids(column) && column->target == table)
			VEC_PUSH(&inward, column);
	AUTO_FREE uint32_t *levels = memory_zeroed(inward.count ? count : 0, sizeof(*levels));
	row_list rows = {0};
	VEC_RESERVE(&rows, count);
	for (uint32_t index = 0; index < count; index++) {
		char *row = table_row(renumbering->profile, table, index);
		VEC_EACH (column, &inward) {
			struct id_list ids = column_ids(*column, row);
			VEC_EACH (id, &ids)
				levels[index] = MAX(levels[index], *id == NO_ID ? 0 : levels[*id] + 1);
		}
		if (lives(renumbering, table, index))
			VEC_PUSH(&rows, (struct sorted_row){0, row, shape, index, inward.count ? levels[index] : 0});
	}
	if (inward.count)
		VEC_SORT_BY_KEY(&rows, level_key, NULL);
	return rows;
}

static void order_by_rest(struct renumbering *renumbering, enum profile_table table, row_list *rows)
{
	uint32_t *new_ids = renumbering->new_ids[table];
	AUTO_FREE uint32_t *moved_to = memory_zeroed(rows->count, sizeof(*moved_to));
	VEC_SORT(rows, compare_by_rest);
	VEC_EACH (row, rows)
		moved_to[new_ids[row->id]] = (uint32_t)(row - rows->items);
	for (size_t i = 0; i < table_rows(renumbering->profile, table)->count; i++)
		new_ids[i] = new_ids[i] == NO_ID ? NO_ID : moved_to[new_ids[i]];
}

static void order_table(struct renumbering *renumbering, enum profile_table table)
{
	const struct table_shape *shape = &table_shapes[table];
	AUTO_VEC row_list sorted = living_rows(renumbering, table);
	size_t kept_count = 0;
	for (size_t first = 0, end = 0; first < sorted.count; first = end) {
		while (end < sorted.count && sorted.items[end].level == sorted.items[first].level)
			end++;
		kept_count = merge_level(renumbering, &sorted, first, end, kept_count);
	}
	sorted.count = kept_count;
	if (shape->is_ordered_by_rest)
		order_by_rest(renumbering, table, &sorted);
	struct any_rows *rows = table_rows(renumbering->profile, table);
	char *ordered = memory_resize(NULL, sorted.count, shape->row_size);
	for (size_t i = 0; i < sorted.count; i++)
		memcpy(ordered + i * shape->row_size, sorted.items[i].row, shape->row_size);
	free(rows->items);
	*rows = (struct any_rows){ordered, sorted.count, sorted.count};
}

void profile_order(struct profile *profile)
{
	struct renumbering renumbering = {profile};
	mark_living_rows(&renumbering);
	for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++)
		order_table(&renumbering, table);
	for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++)
		free(renumbering.new_ids[table]);
}
