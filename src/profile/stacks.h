/* The distinct call stacks of a profile, with names. Every index is the same for any number of threads. */
#pragma once
#include "base/intern.h"
#include "base/vec.h"
#include "debuginfo/lines.h"
#include "image/image.h"
#include "unwind/stack_end.h"

enum { NO_STACK = UINT32_MAX };

/* What a call tree or a flame graph has one node for. Inlined copies of a function are one, apart from its real body.
 */
struct stack_function {
	const char *name;    /* Demangled, without "(inlined)"; the address where there is no symbol. Untrusted. */
	struct image *image; /* NULL where nothing was mapped. */
	const struct symbol *symbol; /* NULL for an inlined function too. */
	bool is_inlined, is_kernel;
};

/* One place in a function. An address in inlined code gives a frame for each level. */
struct stack_frame {
	uint32_t function;           /* In stacks->functions. */
	const struct symbol *symbol; /* Around the address, so the host of an inlined function; or NULL. */
	link_addr address;           /* The sampled instruction; in a caller, the last byte of the call. */
	struct source_line line; /* Filled in only where stack_options.lines asked for it, or by looking for inlines. */
	bool is_linked;          /* As for a site. */
};

struct stack {
	const uint32_t *frames; /* In stacks->frames: the sampled function first, the thread's start last. */
	uint32_t depth;         /* At least 1. */
	enum stack_end end;
};

struct stack_options {
	bool inlines, lines;
	uint32_t max_depth; /* In real frames; 0 for no limit. */
};

struct stacks {
	VEC(struct stack) list;
	VEC(struct stack_frame) frames;
	VEC(struct stack_function) functions;
	uint64_t copy_size; /* The largest copy of a stack that was cut, in bytes. */
	struct interner names, frame_lists;
};

void stacks_free(struct stacks *stacks);

/* `level` counts from the sampled function, 0, outwards. */
static inline const struct stack_frame *stack_frame_at(const struct stacks *stacks, const struct stack *stack,
                                                       uint32_t level)
{
	return &stacks->frames.items[stack->frames[level]];
}

static inline const struct stack_function *stack_function_at(const struct stacks *stacks, const struct stack *stack,
                                                             uint32_t level)
{
	return &stacks->functions.items[stack_frame_at(stacks, stack, level)->function];
}

/* The level of the real function that was sampled: those below it are inlined into it. */
static inline uint32_t stack_sampled_level(const struct stacks *stacks, const struct stack *stack)
{
	uint32_t level = 0;
	while (stack_function_at(stacks, stack, level)->is_inlined)
		level++;
	return level;
}
