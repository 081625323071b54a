/* What a C declaration's source has around its braces, of which debug information says nothing. */
#pragma once
#include "base/arena.h"
#include "types/type.h"

struct declaration_source {
	const char *before; /* "typedef ", "static " or "". */
	const char *after;  /* Between the closing brace and the semicolon: " conn_t", or "". */
	uint32_t last_line;
};

/* False where the source is missing, or does not declare the record at that line any more. */
bool declaration_source_read(const struct type *record, struct arena *arena, struct declaration_source *source);
