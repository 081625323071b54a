/* The tracked objects, and which of them have pointed to which. */
#pragma once
#include <stdint.h>
#include <stdio.h>

/* An array of objects. Its start and type tell it from all others that have been tracked. */
struct span {
	uint64_t start, end, object_size;
	const char *type, *owner;
};

/* NULL where nothing is tracked. Valid until the next change. */
const struct span *span_at(uint64_t address);

/* Notes the pointers to tracked objects that lie at a tracked address, and just after it. */
void note_pointers_at(uint64_t address);
void write_pointers(FILE *out);
