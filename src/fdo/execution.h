/* How often each instruction of the observed functions ran. */
#pragma once
#include "fdo/matcher.h"
#include "isa/ir.h"

/* On an architecture without a decoder each byte stands for an instruction. */
struct counted_instruction {
	link_addr address;
	uint64_t count;
	uint8_t length;
	uint8_t flow; /* enum insn_flow */
};

/* One symbol's code: a function, or a fragment of one. */
struct counted_function {
	const struct symbol *symbol;
	struct {
		struct counted_instruction *items;
		size_t count;
	} instructions;
};

struct execution {
	struct image *binary;
	/* Without branches a count is a number of samples, and 0 does not mean that the code is cold. */
	bool has_branches;
	VEC(struct counted_function) functions;       /* By address. */
	VEC(struct counted_instruction) instructions; /* By address. */
	address_pairs ranges;                         /* Those that the code allows. */
	const address_pairs *branches;
	uint64_t impossible_ranges;
};

#define AUTO_EXECUTION CLEANUP(execution_free)

/* The observations must outlive it. */
struct execution execution_from(struct image *binary, const struct observations *observations);
void execution_free(struct execution *execution);

/* The one that covers the address, or NULL. */
const struct counted_instruction *execution_instruction_at(const struct execution *execution, link_addr address);
/* The function that the branch calls or tail-calls, or NULL. */
const struct symbol *execution_callee(const struct execution *execution, const struct address_pair *branch);

/* Compilers' thresholds are tuned to totals that count bytes. */
static inline uint64_t instruction_weight(const struct counted_instruction *instruction)
{
	return instruction->count * instruction->length;
}

/* The sum of instruction_weight(). */
double function_weight(const struct counted_function *function);
