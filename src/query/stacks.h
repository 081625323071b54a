/* The call stacks of selected samples, frame by frame, as the view wants them: with or without inlined frames, cut at
 * its depth, and starting where it shows the samples. */
#pragma once
#include "profile/profile.h"

/* What a call tree or a flame graph has one node for. Inlined copies of a function are one, apart from its real body.
 */
struct stack_function {
	const char *name;                /* Demangled, without "(inlined)"; the address where there is no symbol. */
	const struct binary *binary;     /* NULL where nothing was mapped. */
	const struct function *function; /* NULL for an inlined function too. */
	bool is_inlined, is_kernel;
};

/* One place in a function. An address in inlined code gives a frame for each level. */
struct stack_frame {
	uint32_t function; /* In stacks->functions. */
	const struct code_location *location;
	struct source_line line; /* Filled in only where lines were wanted, or by looking for inlines. */
	uint32_t first_line;     /* Of the function, or 0. */
};

struct stack {
	const uint32_t *frames; /* In stacks->frames: the sampled function first, the thread's start last. */
	uint32_t depth;         /* At least 1. */
	enum stack_end end;
};

struct stacks {
	VEC(struct stack) list;
	VEC(struct stack_frame) frames; /* Those of one location follow each other, the real function's last. */
	VEC(struct stack_function) functions;
	struct arena arena;
};

struct selected;
/* Makes selected->stacks, and gives each of its tallies one of them. */
void stacks_spell_out(struct selected *selected);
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
