/* One function under analysis, as the files of this folder share it. Each group of calls is one file's job. */
#pragma once
#include "base/arena.h"
#include "debuginfo/variables.h"
#include "typeflow/frame.h"
#include "typeflow/values/values.h"
#include "typeflow/view.h"

#include <stdio.h>

struct function_types;
struct typeflow;

/* What does not depend on types. */
struct function {
	struct typeflow *typeflow;
	const struct cfg *cfg;
	struct debuginfo *debuginfo;          /* Or NULL. */
	struct function_variables *variables; /* Or NULL. */
	const struct prototype *prototype;    /* Or NULL. */
	int64_t this_adjustment;              /* In a thunk: how far `this` is past the prototype's. */
	struct value_graph graph;
	struct frame frame;
	bool is_solved;
};

/* A view of a node that comes from outside the flow of values: a variable, a prototype, a later use. */
struct fact {
	struct view view;
	uint32_t first_binding, binding_count, next;
	bool holds_everywhere;
	bool is_implied; /* It is about a member of a record that another fact names everywhere. */
};

/* Instructions at which a fact is known to hold. */
struct binding {
	uint32_t first, last, next;
};

/* The views that flow into a load, a call's result or a merge. */
struct derived {
	struct view *items;
	uint8_t count, capacity;
	bool is_known, is_conflict;
	/* By the solution's clock: when the node's views last changed, and when these were worked out. */
	uint32_t changed_at, derived_at;
};

enum depth {
	DEPTH_LOCAL, /* The function's own code and variables, and prototypes. */
	DEPTH_WIDE,  /* Also its callers' and callees' code, and the structs around a known member. */
};

/* The types of a function's values. */
struct solution {
	struct function *function;
	struct value_graph *graph;
	enum depth depth;
	bool reads_source; /* Not while a local solution is found, since most of its accesses are never asked about. */
	struct arena arena;
	VEC(struct fact) facts;
	VEC(struct binding) bindings;
	size_t node_count;
	uint32_t clock, looked_back_at;
	bool *unexplained;       /* For each node, in a wide solution: an access through it fits none of its views. */
	uint32_t *first_facts;   /* For each node: its first fact's index plus one. */
	struct derived *derived; /* For each node. */
	struct frame frame;      /* The function's, and the objects that uses reveal. */
	struct table containers, readings;
	VEC(struct meeting) frame_stores; /* By address. */
};

/* typeflow.c: NULL where the function is too large to analyse. */
struct solution *function_types_solution(struct function_types *types, enum depth depth);

/* function.c */
void function_open(struct function *function, struct typeflow *typeflow, const struct cfg *cfg);
void function_close(struct function *function);
void solution_find(struct solution *solution, struct function *function);
void solution_widen(struct solution *wide, const struct solution *local);
void solution_free(struct solution *solution);

static inline link_addr function_entry(const struct function *function)
{
	return function->cfg->symbol->range.start;
}

static inline void solution_touch(struct solution *solution, uint32_t node)
{
	solution->derived[node].changed_at = ++solution->clock;
}

/* facts.c: `view` describes `value` from instruction `first` to `last`. True if that is news. */
bool fact_add(struct solution *solution, struct value value, struct view view, uint32_t first, uint32_t last);
void facts_gather(const struct solution *solution, uint32_t node, uint32_t insn, struct views *views);
void facts_drop_implied(struct solution *solution);
bool insn_dominates(const struct cfg *cfg, uint32_t insn, uint32_t other);

/* gather.c: every view of `value` as instruction `insn` finds it. */
void views_of(const struct solution *solution, struct value value, uint32_t insn, struct views *views);
/* Whether a pointer to a scalar is a parameter, or lies past the end of a record. */
bool scalar_may_be_field(const struct solution *solution, struct value value, uint32_t insn);

/* words.c: where the word at `offset` in an object of `type` points. Among a union's pointers, the accesses
 * through `node` choose. */
void views_of_word(const struct solution *solution, const struct type *type, uint64_t offset, uint32_t node,
                   enum evidence evidence, struct views *views);
/* The same for the union's pointer that these member names select. It leaves `views` alone where they select none. */
void views_of_named_word(const struct solution *solution, const struct type *type, uint64_t offset, uint32_t node,
                         const char *const *names, struct views *views);
/* Whether any pointer that is declared at that word can be the view without a cast. */
bool word_may_point_to(const struct type *type, uint64_t offset, const struct view *pointee);
/* How well an access agrees with the field that the view puts it in, and with what its result is used for. */
enum fit use_fit(const struct solution *solution, const struct view *view, const struct use *use);

/* Whether the accesses through `node` are not just to its start, and each fits one of the view's exactly. */
bool uses_fit_as_element(const struct solution *solution, const struct view *view, uint32_t node);

/* objects.c: turns a view of an address into one of the object there, or says what else is there. */
bool view_find_object(const struct solution *solution, struct view *view, uint32_t insn, struct attribution *miss);
void views_of_loaded_word(const struct solution *solution, link_addr address, struct views *views);

/* target.c: what an access lands in. */
struct target {
	struct view view; /* Its `type` is NULL where there is no answer; `miss` then says why. */
	struct placement placement;
	struct attribution miss;
	enum space space;    /* That the object was looked for in. */
	struct view address; /* Where, unless that is SPACE_TYPED. */
	bool is_pending, is_disputed;
};
struct target target_of(struct solution *solution, struct value address, uint32_t insn, const struct ir_access *access);

/* The same by the views of the address alone, and whether that is weak enough to ask the source. */
struct target target_by_types(const struct solution *solution, struct value address, uint32_t insn,
                              const struct ir_access *access);
bool target_is_doubtful(const struct target *target, unsigned width);

/* source.c: where the source says that `address` points, if that is the address of the instruction's own access. */
bool view_from_source(struct solution *solution, struct value address, uint32_t insn, struct view *view);

/* source_members.c: the members that it selects on the way to `offset` in `record`, which the instruction accesses; or
 * NULL. */
const char *const *member_names_from_source(struct solution *solution, uint32_t insn, const struct type *record,
                                            uint64_t offset);
/* The same for a load, which may have the line of an inlined callee: the call's line then has the names. */
const char *const *loaded_member_names_from_source(struct solution *solution, uint32_t load, const struct type *record,
                                                   uint64_t offset);

/* seeds.c */
void seed_variables(struct solution *solution);
void seed_parameters(struct solution *solution);

/* forward.c, backward.c: the second says whether it found anything. */
void flow_forward(struct solution *solution);
bool flow_backward(struct solution *solution);

/* containers.c: the record around one of the views, or the one that a `void *` must be, that fits the accesses. */
bool container_of_views(struct solution *solution, const struct views *views, struct value address, uint32_t insn,
                        struct view *container);

/* bits.c: the bits of its operand that an access is for; 0 for all. */
uint64_t access_bit_mask(const struct function *function, uint32_t insn, uint32_t access);

/* exact.c */
struct exact_rule exact_rule_for(struct solution *solution, const struct target *target, uint32_t insn,
                                 const struct ir_access *access);

/* answer.c, explain.c */
struct attribution solution_answer(struct solution *solution, uint32_t insn);
/* For an access that is not the instruction's own; it names fields alone. */
struct attribution solution_answer_for(struct solution *solution, struct value address, uint32_t insn,
                                       const struct ir_access *access);
void solution_explain(struct solution *solution, uint32_t insn, FILE *out);
