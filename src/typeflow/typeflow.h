/* The type analysis: which field each memory access of a function touches.
 * Thread-safe, and no answer depends on the order of the questions. */
#pragma once
#include "code/cfg.h"
#include "typeflow/attribution.h"

/* Owns the answers and what is learnt across functions. One serves any number of images; free it before them. */
struct typeflow;

struct typeflow *typeflow_new(void);
/* One that is told prototypes and globals, but no variable's location: it shows what inference alone finds. */
struct typeflow *typeflow_new_without_variables(void);
void typeflow_free(struct typeflow *typeflow);

/* One function's analysis. `cfg` must outlive it; the answers outlive both. Use it from one thread at a time. */
struct function_types;

struct function_types *typeflow_analyse(struct typeflow *typeflow, const struct cfg *cfg);
/* Its first third, which finds no types: enough for function_types_argument_at() alone. */
struct function_types *typeflow_follow_values(struct typeflow *typeflow, const struct cfg *cfg);
void function_types_free(struct function_types *types);

/* For the first access of instruction `insn` of the CFG, or ATTRIBUTION_NO_ACCESS. */
struct attribution function_types_at(struct function_types *types, uint32_t insn);

/* An attribution's `pointer`, or the one that it goes on as where paths meet: compilers copy the start of a loop's
 * body to its end, or into both arms of a branch; and a search looks at a node before it moves there. */
uint32_t function_types_lasting_pointer(struct function_types *types, uint32_t pointer);
/* Whether a loop takes the address of the first access from an array that it reads in order. */
bool function_types_is_foreseeable(struct function_types *types, uint32_t insn);

/* For each instruction, whether its first access may have one of these lasting pointers; the caller frees it. That is
 * far quicker than asking for each one's answer. */
bool *function_types_may_use(struct function_types *types, const uint32_t *pointers, size_t count);

/* An access at a constant offset from a pointer that a function is passed in a register. */
struct argument_access {
	struct ir_access access;
	int64_t offset;
	uint8_t argument; /* In convention->argument_registers. */
};

/* Whether the first access of `insn` is one. */
bool function_types_argument_at(struct function_types *types, uint32_t insn, struct argument_access *found);
/* What such an access of the function that `insn` calls touches, in this function's terms. */
struct attribution function_types_in_callee(struct function_types *types, uint32_t insn,
                                            const struct argument_access *made);

/* The variable, its scope and location, and each step of inference, or why there is no answer: lines of
 * untrusted text, each ended by a newline. The caller frees it. */
char *function_types_explain(struct function_types *types, uint32_t insn);

/* What one sample adds. `registers` holds only those that the instruction found as they were sampled. */
struct sampled_access {
	const struct registers *registers; /* Or NULL. */
	bool has_address, has_link_address;
	runtime_addr address;
	link_addr link_address; /* Where the address lies in the instruction's own image, .bss included. */
};

/* The exact offset in `attribution->type` for one sample, where `exact.kind` is not EXACT_NONE. Pure and quick. */
bool attribution_exact_offset(const struct attribution *attribution, const struct sampled_access *sample,
                              uint64_t *offset);
/* The same answer at that offset, with its indexes spelled out: "items[8]". */
struct attribution typeflow_at_offset(struct typeflow *typeflow, const struct attribution *attribution,
                                      uint64_t offset);
/* For an access without a type: the global of `image` that a sampled data address lies in, or the same answer. */
struct attribution typeflow_at_address(struct typeflow *typeflow, const struct attribution *attribution,
                                       struct image *image, link_addr code, link_addr data);
