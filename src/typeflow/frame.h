/* The objects in a function's stack frame, and which of its words can be followed as registers are. */
#pragma once
#include "debuginfo/variables.h"
#include "typeflow/values/values.h"

/* Where the x86-64 ABI keeps the stack protector's value, from the thread pointer. */
enum { X86_CANARY_OFFSET = 0x28 };

enum frame_evidence {
	FRAME_DECLARED,
	FRAME_SPILLED,    /* A location list keeps a variable here for a while. */
	FRAME_POINTED_TO, /* A typed pointer holds its address. */
};

struct frame_object {
	struct frame_key {
		int64_t offset;
		uint64_t size;
		const struct type *type; /* Resolved. */
		const char *name;
		uint32_t node;
		uint16_t piece_offset; /* Where in `type` the bytes here start. */
		uint16_t evidence;     /* enum frame_evidence */
	} key;
	uint32_t location; /* Or NO_INDEX. */
	uint32_t first_span;
};

/* Instructions at which an object is known to be there. */
struct frame_span {
	uint32_t first, last, next;
};

/* An object in a list of those that share a stretch of the frame. */
struct frame_link {
	uint32_t object, next;
};

struct frame {
	struct table objects;
	struct table stretches; /* A C++ function has thousands of objects. */
	VEC(struct frame_link) links;
	VEC(struct frame_span) spans;
	VEC(struct value) escapes; /* Addresses that leave the function or are indexed, in order. */
	VEC(struct value) canaries;
	VEC(struct value) self_links; /* Words that are given the address of the object that they lie in. */
};

/* Solves the function's values with every frame word that nothing else can change as a slot. */
bool frame_solve(struct frame *frame, struct value_graph *graph, const struct cfg *cfg,
                 const struct function_variables *variables);
/* Whether other functions can reach a word. */
bool frame_word_may_change(const struct frame *frame, struct value word);
void frame_copy(struct frame *copy, const struct frame *frame);
void frame_free(struct frame *frame);

/* True if the object is new. */
bool frame_add(struct frame *frame, const struct frame_key *key, uint32_t location, uint32_t first, uint32_t last);
/* The object that instruction `insn` finds at `address`, or NULL. */
const struct frame_object *frame_find(const struct frame *frame, const struct cfg *cfg, struct value address,
                                      uint32_t insn);
/* For a variable that a location puts at `address`. */
struct frame_key frame_key_of(const struct function_variables *variables, const struct location *location,
                              struct value address);

/* Sorts, drops repeats, and returns how many are left. */
size_t frame_sort(struct value *addresses, size_t count);
bool frame_has(const struct value *sorted, size_t count, struct value address);
/* The instructions of a range, which may be empty of bytes and still name one; false if there are none. */
bool insns_in_range(const struct cfg *cfg, struct link_range range, uint32_t *first, uint32_t *last);
