/* Writing to a string through a FILE. */
#pragma once
#include "base/memory.h"

#include <stdio.h>

/* It must not move while it is open. */
struct memory_stream {
	FILE *out;
	char *text;
	size_t size; /* Known once it is closed. */
};

NEVER_NULL FILE *memory_stream_open(struct memory_stream *stream);
/* What was written, with a NUL after it. The caller frees it. */
NEVER_NULL char *memory_stream_close(struct memory_stream *stream);
