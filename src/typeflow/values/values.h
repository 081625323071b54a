/* What each register and stack slot holds at each instruction, in static single assignment form and without types.
 *
 * A value is a node plus a constant. Copies, spills and constant offsets make no new node, so whatever is learnt
 * about a pointer anywhere in the function holds for every use of it, earlier or later. */
#pragma once
#include "base/table.h"
#include "code/cfg.h"

enum { WORD = 8 };

struct value {
	int64_t offset;
	uint32_t node;
	uint32_t zero; /* In place of padding, so that states can be compared as bytes. */
};

/* The nodes that every function has. */
enum {
	NODE_UNDEFINED,
	NODE_ZERO,  /* The offset is a plain number. */
	NODE_IMAGE, /* The offset is a link-time address. */
	NODE_CFA,
	NODE_THREAD,
	NODE_PER_CPU,
	NODE_CURRENT_TASK,
	NODE_ANY_INDEX, /* Stands for an index that is not tracked. */
	FIXED_NODE_COUNT,
};

enum node_kind {
	KIND_FIXED,
	KIND_STACK,  /* The stack pointer after alloca or realignment. */
	KIND_ENTRY,  /* Register `reg` at the function's entry. */
	KIND_MERGE,  /* One of its inputs: where paths meet, or a conditional move. */
	KIND_LOAD,   /* The word at `operand`. */
	KIND_RESULT, /* What a call left in `reg`, which held `operand` before. */
	KIND_SUM,    /* operand + index * constant */
	KIND_AND,    /* operand & constant */
	KIND_OR,
	KIND_SHIFT,  /* operand >> constant */
	KIND_NUMBER, /* `operand` cut to fewer than 8 bytes. */
	KIND_OPAQUE,
};

/* Every value of a node is `residue` plus a multiple of `stride`. */
struct congruence {
	int64_t residue;
	uint32_t stride;
	bool is_counter; /* It is made from constants alone, and `residue` is its first value. */
};

struct node {
	struct value operand;
	int64_t constant;
	struct congruence congruence;
	uint32_t index;
	uint32_t block, insn;              /* Where it is made; a block's own merges have no instruction. */
	uint32_t first_input, input_count; /* In graph->inputs. */
	uint32_t first_use;                /* In graph->uses, or NO_INDEX. */
	uint32_t place;                    /* The register or slot of an entry, a result or a block's merge. */
	uint8_t kind;                      /* enum node_kind */
	uint8_t width;
	bool keeps_registers; /* Of a result: the call does not clobber. */
	bool is_needed;       /* An access, a store, a call or a comparison depends on it. */
};

struct merge_input {
	struct value value;
	uint32_t insn; /* Where it is handed over. */
};

/* An access at a constant offset from a node. */
struct use {
	int64_t offset;
	uint32_t insn, access;
	uint32_t loaded; /* The node that it loads, or NODE_UNDEFINED. */
	uint32_t next;
};

struct call {
	struct value target; /* Of an indirect one. */
	struct value arguments[ARGUMENT_REGISTER_LIMIT];
	struct value in_return_register, result_address;
	uint32_t insn;
};

/* A store of `value` at `other`, a comparison of the two, or a return of `value`. */
struct meeting {
	struct value value, other;
	uint32_t insn;
	enum { MEETING_STORE, MEETING_COMPARE, MEETING_RETURN } kind;
};

struct value_graph {
	const struct cfg *cfg;
	VEC(struct node) nodes;
	VEC(struct value) slots; /* The frame words that are followed as registers are, in order. */

	/* What values_link() notes. */
	VEC(uint32_t) order; /* The needed nodes, each after those that it is made from, but for loops. */
	VEC(struct merge_input) inputs;
	VEC(struct use) uses;
	VEC(struct call) calls; /* Tail calls too, by rising instruction. */
	VEC(struct meeting) meetings;
	struct value *addresses; /* For each access of the CFG. */

	/* The solver's own. */
	struct table sums;
	uint32_t *op_nodes;
	/* A row is a state without the places that are empty between instructions. Each block has one for its exit.
	 * Only a join has one for its entry, and merge nodes: any other block starts as its one predecessor ends. */
	size_t row_size;
	uint32_t join_count, *join_of_block, *merge_nodes;
	struct value *exit_rows, *entry_rows; /* One allocation. */
	bool has_fixed_addresses;
};

/* A state is an array of values: the IR's registers, then the slots. Each block keeps one, so only the words that are
 * loaded most are slots. */
enum { SLOT_LIMIT = 192, PLACE_LIMIT = IR_REGISTER_LIMIT + SLOT_LIMIT };

/* Starts over, with these slots. False where the function is too large or does not settle. */
bool values_solve(struct value_graph *graph, const struct cfg *cfg, const struct value *slots, size_t slot_count);
/* Notes who uses what, after values_solve(). */
void values_link(struct value_graph *graph);
void values_free(struct value_graph *graph);

/* Calls `visit` with the state before each instruction, by rising address. */
void values_walk(struct value_graph *graph, void (*visit)(void *context, uint32_t insn, const struct value *state),
                 void *context);
void values_state_before(struct value_graph *graph, uint32_t insn, struct value *state);
/* What a place holds at the end of a block. */
struct value values_at_exit(const struct value_graph *graph, uint32_t block, uint32_t place);
void values_step(struct value_graph *graph, uint32_t insn, uint32_t op, struct value *state);
struct value values_sum(struct value_graph *graph, const struct ir_sum *sum, uint32_t insn, const struct value *state);
/* The place of the slot at this frame address, or NO_INDEX. */
uint32_t values_slot_place(const struct value_graph *graph, struct value address);
uint32_t values_add_node(struct value_graph *graph, enum node_kind kind, uint32_t block, uint32_t insn);
/* The call that instruction `insn` makes, or NULL. */
const struct call *values_call_at(const struct value_graph *graph, uint32_t insn);

static inline void values_end_insn(struct value *state)
{
	state[IR_TEMP0] = state[IR_TEMP1] = (struct value){0, NODE_UNDEFINED};
}

static inline struct node *node_at(const struct value_graph *graph, uint32_t node)
{
	return &graph->nodes.items[node];
}

static inline bool node_is_frame(const struct value_graph *graph, uint32_t node)
{
	return node == NODE_CFA || node_at(graph, node)->kind == KIND_STACK;
}

/* Whether the node is a base that many objects share, so that only an offset from it names one. */
static inline bool node_is_anchor(const struct value_graph *graph, uint32_t node)
{
	return node < NODE_ANY_INDEX || node_at(graph, node)->kind == KIND_STACK;
}

/* Offsets wrap as the machine's arithmetic does. */
static inline int64_t wrapping_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_subtract(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t wrapping_multiply(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a * (uint64_t)b);
}

static inline struct value value_plus(struct value value, int64_t offset)
{
	return (struct value){wrapping_add(value.offset, offset), value.node};
}

static inline bool value_equals(struct value a, struct value b)
{
	return a.node == b.node && a.offset == b.offset;
}

static inline int value_compare(struct value a, struct value b)
{
	return a.node != b.node ? COMPARE(a.node, b.node) : COMPARE(a.offset, b.offset);
}
