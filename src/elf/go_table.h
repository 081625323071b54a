/* The table that Go's runtime reads for its own stack traces, the "pclntab", in the form of Go 1.18 and later. No
 * stripping removes it. An open table is never written to, so threads may share it. */
#pragma once
#include "elf/elf_file.h"

struct go_table;

struct go_function {
	struct link_range range;
	const char *name;    /* Untrusted text, as are all names here. */
	uint32_t first_line; /* 0 before Go 1.20. */
	bool starts_stack;   /* Nothing calls it, as with runtime.goexit. */
	struct span entry;   /* Its part of the table. */
};

struct go_frame {
	const char *name, *file; /* The file is NULL where it is not known. */
	uint32_t line, first_line;
};

/* NULL where the file has no such table. It must outlive the table, which the caller frees. */
struct go_table *go_table_open(struct elf_file *file);

size_t go_function_count(const struct go_table *table);
/* Both are false where the entry is damaged. */
bool go_function_number(const struct go_table *table, size_t index, struct go_function *function);
bool go_function_at(const struct go_table *table, link_addr address, struct go_function *function);

/* How far the stack pointer lies below where it was at the function's entry; negative where that is not known. */
int32_t go_frame_size_at(const struct go_table *table, const struct go_function *function, link_addr address);
/* Fills in at most `limit` frames, the innermost inlined one first and the real function last; returns how many. */
size_t go_frames_at(const struct go_table *table, link_addr address, struct go_frame *frames, size_t limit);
