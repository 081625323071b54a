/* Which bytes of a record are padding, and which belong to members that no sampled function uses. */
#pragma once
#include "base/table.h"
#include "query/selection.h"

struct member_uses {
	struct table records; /* By identity. */
	uint32_t line_size;
};

/* The last two are 0 for a record with too few samples to say. */
struct record_use {
	uint64_t hole_bytes, unused_bytes;
	uint64_t untouched_line_bytes; /* In whole cache lines, counted from the record's start. */
};

struct member_uses member_uses_find(const struct slice *slice);
void member_uses_free(struct member_uses *uses);
struct record_use record_use_of(struct member_uses *uses, const struct type *record);
