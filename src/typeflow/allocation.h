/* What a function does with the memory that one of its calls returns: the types that it takes it for, the field that
 * it keeps it in, and whether it only hands it on, as xmalloc does. Strings live as long as the typeflow. */
#pragma once
#include "typeflow/typeflow.h"

enum { ALLOCATION_GUESS_LIMIT = 12 };

struct type_guess {
	const struct type *type; /* Resolved, and with a size. */
	int64_t offset;          /* Where it starts, from the call's result. */
	/* From the strongest: the type argument of a container's allocator; a variable, parameter or field that gets
	 * the pointer; a constructor that was inlined after the call. */
	enum guess_source { GUESS_FROM_ALLOCATOR, GUESS_FROM_USE, GUESS_FROM_CONSTRUCTOR } source;
};

struct allocation_use {
	struct {
		struct type_guess items[ALLOCATION_GUESS_LIMIT];
		size_t count;
	} guesses;
	const char *owner; /* "table.buckets", a global's name, or NULL. */
	bool is_returned;
	int64_t returned_offset; /* Past a header of the function's own; -1 where that varies. */
	/* Bit n: the nth function around the call, from the innermost inlined one, makes untyped memory for its caller.
	 */
	uint64_t wrappers;
};

/* `insn` is the call. */
struct allocation_use function_types_allocation(struct function_types *types, uint32_t insn);
/* For code without debug information. */
bool is_named_as_allocator(const char *function);

/* The answer for an access at `offset` in an object of `type`, or the same answer where no field lies there. */
struct attribution typeflow_in_object(struct typeflow *typeflow, const struct attribution *attribution,
                                      const struct type *type, uint64_t offset);
/* Whether an `inner` starts `offset` bytes into an `outer`, at any depth. Both are resolved. */
bool record_holds(const struct type *outer, uint64_t offset, const struct type *inner);
