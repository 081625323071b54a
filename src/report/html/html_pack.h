/* The page's data as it lies in the file: JSON Lines, deflated, in base64. page/data.js unpacks it. */
#pragma once
#include <stddef.h>
#include <stdio.h>

/* One line for a table whose entries consist of uint64_t: an array for each column, which packs better than rows do.
 * The first column holds the differences between neighbours. */
void html_write_columns(FILE *out, const void *rows, size_t count, size_t row_size);

/* No name can end the element that holds it, since base64 has no <. */
void html_write_packed(FILE *out, const char *text, size_t size);
