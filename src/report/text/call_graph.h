/* The call trees under the rows of a report, in the shapes of `perf report --stdio -g`. */
#pragma once
#include "query/call_tree.h"

#include <stdio.h>

enum call_graph_shape { SHAPE_GRAPH, SHAPE_FRACTAL, SHAPE_FLAT, SHAPE_FOLDED, SHAPE_NONE };
enum call_graph_value { VALUE_PERCENT, VALUE_PERIOD, VALUE_COUNT };

struct call_graph_style {
	enum call_graph_shape shape;
	enum call_graph_value value;
	enum call_key key;
	bool children, caller_first;
	double threshold;      /* In percent. */
	uint32_t print_limit;  /* Of the branches at each level; 0 for none. */
	const char *separator; /* Between folded frames; NULL for ";". */
};

struct call_graph {
	struct call_graph_style style;

	struct call_forest forest;
};

#define AUTO_CALL_GRAPH CLEANUP(call_graph_free)

/* With `style->children` it adds the callers' rows to the histogram, which must not be ordered yet. */
struct call_graph call_graph_build(struct histogram *histogram, const struct call_graph_style *style,
                                   const struct workers *workers);
void call_graph_free(struct call_graph *graph);
/* It fits table_style.after_row. */
void call_graph_write_row(void *graph, FILE *out, uint32_t row);
