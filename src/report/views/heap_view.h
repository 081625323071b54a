/* `hotfield heap`, as text, JSON and CSV. */
#pragma once
#include "query/heap_diff.h"
#include "query/heap_summary.h"
#include "report/format.h"

#include <stdio.h>

/* For `percent_limit` in text. Data files are for other tools to sum, so they leave nothing out unless told to. */
#define USUAL_HEAP_PERCENT 0.5

struct heap_view {
	enum output_format format;
	/* Types and sites stay if they have this share of the time, of the peak or of the allocations. */
	double percent_limit;
	bool callers, colour;
};

void heap_write(FILE *out, const struct heap_summary *summary, const struct heap_view *view);
bool heap_group_is_shown(const struct heap_summary *summary, const struct heap_view *view,
                         const struct heap_group *group);

/* The part of `hotfield diff`. Each writes nothing for a diff without rows. */
struct json_object;
void heap_diff_write(FILE *out, const struct heap_diff *diff, double percent_limit);
void heap_diff_add_json(struct json_object *parent, const struct heap_diff *diff, double percent_limit);

/* data/heap_data.c */
void heap_add_json(struct json_object *parent, const struct heap_summary *summary, const struct heap_view *view);
void heap_write_csv(FILE *out, const struct heap_summary *summary, const struct heap_view *view);
