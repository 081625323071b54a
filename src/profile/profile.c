#include "profile/layout_numbers.h"
#include "profile/order.h"
#include "profile/stored_types.h"
#include "profile/tables.h"

#include <sys/param.h>

enum { USUAL_CACHE_LINE_SIZE = 64 };

struct profile *profile_new(void)
{
	return memory_zeroed(1, sizeof(struct profile));
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++)
		free(table_rows(profile, table)->items);
	stored_types_free(profile->types);
	interner_free(&profile->texts);
	arena_free(&profile->lists);
	free(profile);
}

uint32_t profile_add(struct profile *profile, enum profile_table table, const void *given)
{
	const struct table_shape *shape = &table_shapes[table];
	struct any_rows *rows = table_rows(profile, table);
	rows->items = vec_reserve(rows->items, rows->count + 1, &rows->capacity, shape->row_size);
	char *row = memcpy(table_row(profile, table, rows->count), given, shape->row_size);
	EACH_COLUMN (column, shape) {
		if (column->kind == COLUMN_TEXT && *column_text(column, row))
			*column_text(column, row) = intern_string(&profile->texts, *column_text(column, row));
		if (column->kind != COLUMN_LIST)
			continue;
		struct id_list *list = (struct id_list *)(row + column->offset);
		list->items =
			list->count ? arena_copy(&profile->lists, list->items, list->count, sizeof(uint32_t)) : NULL;
	}
	return (uint32_t)rows->count++;
}

void profile_drop_empty_tallies(struct profile *profile)
{
	AUTO_FREE uint32_t *new_id = memory_zeroed(profile->tallies.count, sizeof(*new_id));
	size_t kept = 0;
	for (size_t i = 0; i < profile->tallies.count; i++) {
		new_id[i] = (uint32_t)kept;
		if (profile->tallies.items[i].counts.samples)
			profile->tallies.items[kept++] = profile->tallies.items[i];
	}
	profile->tallies.count = kept;
	VEC_EACH (sample, &profile->log)
		sample->tally = new_id[sample->tally];
}

/* The least thinning that fits depends on the samples alone, and never falls as more are merged in. */
static void thin_log(struct profile *profile)
{
	size_t with_lot[UINT8_MAX + 1] = {0}, count = profile->log.count, kept = 0;
	uint8_t thinning = 0;
	VEC_EACH (input, &profile->inputs)
		profile->log_thinning = MAX(profile->log_thinning, input->log_thinning);
	VEC_EACH (sample, &profile->log)
		with_lot[sample->lot]++;
	for (; thinning < profile->log_thinning || (count > LOG_LIMIT && thinning < 63); thinning++)
		count -= with_lot[thinning];
	profile->log_thinning = thinning;
	VEC_EACH (input, &profile->inputs)
		input->log_thinning = thinning;
	if (count == profile->log.count)
		return;
	VEC_EACH (sample, &profile->log)
		if (sample->lot >= thinning)
			profile->log.items[kept++] = *sample;
	profile->log.count = kept;
}

static struct error *sum_up_inputs(struct profile *profile)
{
	enum { LEAST_LINE_SIZE = 16, GREATEST_LINE_SIZE = 1024 };
	profile->cache_line_size = USUAL_CACHE_LINE_SIZE;
	VEC_EACH (input, &profile->inputs) {
		uint32_t size = input->cache_line_size;
		if (size && (!powerof2(size) || size < LEAST_LINE_SIZE || size > GREATEST_LINE_SIZE))
			return error_new("a cache line cannot have %u bytes", size);
		profile->cache_line_size = size ? size : profile->cache_line_size;
		profile->has_stacks |= input->has_stacks;
		profile->keeps_skid |= input->keeps_skid;
	}
	VEC_EACH (remark, &profile->remarks)
		profile->is_partial |= remark->level == NOTICE_PARTIAL;
	return NULL;
}

struct error *profile_finish(struct profile *profile)
{
	thin_log(profile);
	profile_order(profile);
	TRY(sum_up_inputs(profile));
	TRY(stored_types_make(profile));
	profile_number_layouts(profile);
	return NULL;
}

static void keep_remark(void *profile, const struct notice *notice)
{
	profile_add(profile, TABLE_REMARKS, &(struct remark){(uint8_t)notice->level, notice->text});
}

void profile_keep_notices(struct profile *profile, struct notices *notices)
{
	notices_drain(notices, keep_remark, profile);
}

void profile_repeat_remarks(const struct profile *profile, struct notices *notices)
{
	VEC_EACH (remark, &profile->remarks)
		notices_add(notices, remark->level, "%s", remark->text);
}
