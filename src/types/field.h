/* From a byte offset in a type to the field that lies there. */
#pragma once
#include "types/type.h"

/* What is known of an access; it chooses among a union's members and a byte's bit-fields. All may be zero. */
struct field_hint {
	uint64_t bit_mask;
	const struct type *pointee; /* What the value is known to point to. */
	const char *const *names;   /* Of members that the source selects on the way, up to a NULL. */
	uint32_t width;
	bool is_float, is_pointer, is_number;
};

/* Into a member, or into an array's element. */
struct field_step {
	const struct member *member; /* NULL for an element. */
	const struct type *type;     /* The member's or element's, resolved. */
	uint64_t offset;             /* Of its start, from the start of the outermost type. */
};

enum { FIELD_DEPTH_LIMIT = 24 };

struct field_path {
	struct field_step steps[FIELD_DEPTH_LIMIT];
	unsigned depth;
	/* The steps past this one go through a union whose member the hint did not settle. */
	unsigned certain_depth;
	uint64_t folded_offset; /* The offset with every array index set to 0. */
};

/* Descends from a resolved type to the scalar at `offset`. False in a hole or past the end, where the path holds
 * the steps so far. An array of at most one element that ends a struct runs on. */
bool field_find(const struct type *type, uint64_t offset, const struct field_hint *hint, struct field_path *path);

/* Whether a resolved type ends in an array that the program indexes past its declared end. */
bool type_runs_on(const struct type *type);

struct inner_arrays {
	const struct inner_array {
		uint64_t offset, element_size; /* Of the innermost dimension. */
	} * items;
	size_t count;
};

/* The arrays of more than bytes among a resolved record's members and theirs. None where it has too many members. */
struct inner_arrays type_inner_arrays(const struct type *record);

/* Calls `visit` for each scalar at `offset`: several where unions or bit-fields overlap there. */
void field_each(const struct type *type, uint64_t offset, void (*visit)(void *context, const struct field_path *),
                void *context);

/* The same, for those that suit the hint just as well as `found`, which field_find() gave. */
void field_each_rival(const struct type *type, uint64_t offset, const struct field_hint *hint,
                      const struct field_path *found, void (*visit)(void *context, const struct field_path *),
                      void *context);

/* The type at the end of a path from `outermost`, and the offset at which it starts. */
const struct type *field_path_end(const struct type *outermost, const struct field_path *path, uint64_t *start);

/* "expiry.deadline", "shards[].lru.next"; with `show_indexes`, "shards[2].lru.next". The caller frees it. */
char *field_path_text(const struct field_path *path, bool show_indexes);
