/* Follows the pointer of an access back to where it came from: through loads, stack temporaries and callees' results,
 * and then out through the calls that a sample was taken in. No answer depends on the order of the questions. */
#pragma once
#include "image/frames.h"
#include "typeflow/typeflow.h"

enum trace_goal {
	TRACE_DATA,   /* What the access touches, where its own function has no name for that. */
	TRACE_OWNER,  /* The member or variable, in the program's own code, that the pointer came from. */
	TRACE_FOLDED, /* What TRACE_DATA becomes where the code has a name, but may serve other types too. */
};

struct pending_calls {
	const struct pending_call *items; /* Innermost first. */
	size_t count;
};

struct image_list {
	struct image *const *items;
	size_t count;
};

/* Not thread-safe: keep one for each thread. Any of them can conclude what another started. */
struct tracer;
/* How far a pointer could be followed inside one function. It lives as long as the tracer that started it. */
struct trace;

struct tracer *tracer_new(struct typeflow *typeflow);
/* Imports and the targets of function pointers are looked for in these. The list is not copied. */
void tracer_use_images(struct tracer *tracer, struct image_list images);
void tracer_free(struct tracer *tracer);
/* Frees the analyses that it keeps for later questions. Its traces stay. */
void tracer_forget_functions(struct tracer *tracer);

/* One function's analysis, with what tracing learns of it. It borrows `types`. */
struct traced_function;
struct traced_function *traced_function_new(struct function_types *types);
void traced_function_free(struct traced_function *function);

/* For the first access of `insn`, whose answer so far is typed or unknown. NULL where there is nothing to ask. */
const struct trace *tracer_start(struct tracer *tracer, struct traced_function *function, uint32_t insn,
                                 const struct attribution *answer, enum trace_goal goal);
/* Whether it leads out of its function, so that the callers matter. */
bool trace_is_open(const struct trace *trace);
/* Whether the two are sure to have the same conclusion. Either may be NULL. */
bool traces_agree(const struct trace *a, const struct trace *b);

/* For TRACE_DATA: a better answer than `answer`, or that one. */
struct attribution tracer_conclude_data(struct tracer *tracer, const struct trace *trace, struct pending_calls calls,
                                        const struct attribution *answer);
/* The same for a recording that shows no callers. Where calls to folded code pass different types, it lists them. */
struct attribution tracer_conclude_for_any_caller(struct tracer *tracer, const struct trace *trace,
                                                  const struct attribution *answer);
/* "Db.by_id", "main::rows", "table", "Db.old|Db.new", or NULL. Equal names are one pointer, kept by the typeflow. */
const char *tracer_conclude_owner(struct tracer *tracer, const struct trace *trace, struct pending_calls calls);
