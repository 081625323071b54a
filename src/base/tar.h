/* Writes a tar archive in GNU's format, which has room for long names. It is the same for the same entries. Errors
 * show in the stream. */
#pragma once
#include "base/cursor.h"

#include <stdio.h>

void tar_add_file(FILE *out, const char *name, unsigned mode, struct span contents);
void tar_add_link(FILE *out, const char *name, const char *target);
void tar_end(FILE *out);
