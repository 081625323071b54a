/* The layouts of hot types, for the page. */
#pragma once
#include "query/hot_types.h"

#include <stdio.h>

/* One line of JSON for each type. */
void html_write_types(FILE *out, const struct hot_types *types);

/* For each of the slice's tallies, its row among those of all the types, counted from 1; or 0. The caller frees it. */
uint32_t *html_rows_of_tallies(const struct hot_types *types);
