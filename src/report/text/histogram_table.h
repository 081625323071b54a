/* An ordered histogram as the table that `perf report --stdio` prints. */
#pragma once
#include "query/histogram.h"

#include <stdio.h>

enum { TABLE_WIDTH_LIMIT = 10000 };

struct table_style {
	const char *separator; /* -t; or NULL for aligned columns. */
	struct {
		size_t items[DIMENSION_LIMIT + 4];
		size_t count;
	} widths; /* -w: for the columns from the left; 0 leaves one as it is. */
	bool show_samples, show_period, colour;
	bool quiet; /* Rows only. */
	/* Writes what goes under a row that has every key, such as its call tree. It may be NULL. */
	void (*after_row)(void *context, FILE *out, uint32_t row);
	void *context;
};

/* "# dso: NAME" for each column that the table leaves out because the filter gives it one value. */
void table_write_fixed_columns(FILE *out, const struct histogram_options *options, const struct selection *selection);
void table_write(FILE *out, const struct histogram *histogram, const struct table_style *style);
