/* What the files of this folder share. Each group of calls is one file's job. */
#pragma once
#include "typeflow/tracing/tracer.h"
#include "typeflow/unions.h"

/* A standard hash table's value is three loads from the table, and a string in it one more. */
enum { TRAIL_LOAD_LIMIT = 4 };

/* An offset, plus an unknown multiple of `stride`. */
struct hop {
	int32_t offset;
	uint32_t stride;
};

/* The way from a pointer to the access: add hops[0], then for each load take the word there and add the next hop.
 * It has no padding, and its unused hops are zero, so that trails can be compared as bytes. */
struct trail {
	struct hop hops[TRAIL_LOAD_LIMIT + 1];
	const struct type *object; /* The record that the access is known to be in, or NULL. */
	const struct type *holder; /* The record whose member is the owner so far, or NULL. */
	uint16_t width;
	uint8_t goal;     /* enum trace_goal */
	uint8_t argument; /* Of a trail that leaves a function: the pointer's register, or TRAIL_RETURNED. */
	uint8_t loads;
	bool is_float;
	bool is_settled; /* It has an owner. Only a larger record around that, or a temporary's source, is better. */
	bool is_guess;   /* The value may be the number that was added to the pointer. */
};

/* The function has allocated the object and returns it: the caller may store it under a name. */
enum { TRAIL_RETURNED = IR_NO_REGISTER };

/* A later one of these takes the place of an earlier one. */
enum owner_rank {
	OWNER_NONE,
	OWNER_LINK,
	OWNER_POINTER,
	OWNER_GENERIC, /* A pointer in one of the program's own templates, which serves many containers. */
	OWNER_OBJECT,
	OWNER_MEMBER,
};

struct owner {
	const char *name;
	enum owner_rank rank;
};

/* Of two on one trail, `farther` being the one that is farther from the access. */
static inline struct owner better_owner(struct owner nearer, struct owner farther)
{
	return farther.rank >= nearer.rank ? farther : nearer;
}

/* Where one of a pointer's possible sources led. */
struct clue {
	enum { CLUE_LOST, CLUE_ALLOCATED, CLUE_NAMED, CLUE_OPEN } kind;
	struct trail trail;
	struct owner owner;             /* The best on the way here. */
	const struct attribution *data; /* For CLUE_NAMED. */
};

struct trace {
	struct image *image;
	const struct symbol *symbol; /* The function whose caller an open clue asks. */
	const struct clue *items;
	size_t count;
	enum trace_goal goal;
	const struct attribution *bare; /* What to say where no clue has a name: `p[]`, or a record alone; or NULL. */
};

struct traced_function {
	struct function_types *types;
	struct solution *local; /* NULL where the function is too large to analyse. */
	bool *is_dereferenced;  /* By node, once it is asked for. */
	uint32_t *variables;    /* By node, once it is asked for: an own variable that holds it, plus one. */
	uint8_t *own_scopes;
};

struct tracer {
	struct typeflow *typeflow;
	struct image_list images;
	struct arena arena;
	struct table functions, steps, entries;
	size_t kept_insns;
};

/* A function on the way, and the call that entered it. */
struct activation {
	struct traced_function *function;
	const struct activation *caller; /* NULL for the one that the trace is about. */
	const struct call *call;         /* In the caller. */
	const struct trail *result;      /* In a callee that is entered for its result: the trail from that. */
	unsigned depth;
};

struct search {
	struct tracer *tracer;
	VEC(struct clue) clues;
	const struct attribution *bare;
	int64_t length; /* The constant that the call passed third, where memcpy and its kin take a length; or 0. */
	VEC(uint32_t) links; /* The loads of the next element that it has passed. */
	unsigned steps;
	bool distrusts_types; /* They may be those of another function with the same code. */
};

/* tracer.c: NULL where the function cannot be analysed. It lasts until the tracer's present question is answered. */
struct traced_function *tracer_function(struct tracer *tracer, struct image *image, const struct symbol *symbol);

/* bases.c: the pointers that a value may be made from, by sums, masks and merges. */
enum { BASE_LIMIT = 8 };

struct bases {
	struct base {
		struct value value; /* Its node is an entry, a load, a result or an anchor. */
		bool is_guess;
	} items[BASE_LIMIT];
	size_t count;
	uint32_t stride;    /* The value is one of them plus a multiple of this. */
	bool is_incomplete; /* It may be made from something else too. */
};

void bases_of(struct traced_function *function, struct value value, uint32_t insn, struct bases *bases);

/* Whether it is loaded through itself, as the next element of a list is. */
bool base_is_next_step(struct traced_function *function, const struct bases *bases, const struct base *base);
/* Whether another is loaded through it, as a tree's root is through the header that also marks its end. */
bool base_is_sentinel(struct traced_function *function, const struct bases *bases, const struct base *base);
/* The node that a value is an offset from, before any merge. */
uint32_t carrier_of(const struct value_graph *graph, uint32_t node);

/* stores.c: the stores that a word of the frame may hold the value of, before `insn`. False unless that is all. */
enum { REACHING_LIMIT = 4 };

struct reaching_stores {
	struct meeting items[REACHING_LIMIT];
	size_t count;
};

bool stores_reaching(const struct solution *solution, struct value address, uint32_t insn,
                     struct reaching_stores *stores);
/* The same for any element of the array at `address`. */
bool stores_into_array(struct traced_function *function, struct value address, uint32_t insn,
                       struct reaching_stores *stores);
/* The first store of one of two values into an object, or NULL. */
const struct meeting *store_keeping(const struct solution *solution, uint32_t node, uint32_t other_node);

/* follow.c */
void search_from(struct search *search, const struct activation *in, struct value value, uint32_t insn,
                 const struct trail *trail);
/* From the object that a call returns to where it is stored. */
void search_from_result(struct search *search, const struct activation *in, const struct call *call,
                        const struct trail *trail);
void search_lose(struct search *search, const struct trail *trail);

/* entry.c: follows the trail from `callee`'s entry back to a call that leads there, through stubs, tail calls and
 * function pointers. */
void search_through_call(struct search *search, const struct activation *in, const struct call *call,
                         const struct trace *callee, bool skips_frame, const struct trail *trail);
/* The name that a call imports, or NULL. The caller frees it. */
char *import_called(const struct solution *solution, const struct call *call);

/* data.c: what `value` points to after the trail's first hop. `is_passed` says that the value is just as the
 * program handed it on; `load` made the trail's first load. */
struct target locate(struct traced_function *function, struct value value, uint32_t insn, const struct trail *trail);
enum naming { NAMING_NONE, NAMING_BARE, NAMING_DONE, NAMING_NO_POINTER };
enum naming name_data(const struct search *search, struct traced_function *function, struct value value, uint32_t insn,
                      const struct trail *trail, bool is_passed, struct accessor load, struct attribution *data);
/* Whether the word at `target`, which the trail loads before `hop`, is a number that was added to the real pointer. */
bool is_mere_number(const struct target *target, const struct trail *trail, unsigned hop);
/* What is true of an access that is one of the two. */
bool data_join(struct typeflow *typeflow, struct attribution *data, const struct attribution *other);

/* owner.c: the member or variable that a trail starts in. It notes the record that is there in the trail. */
struct owner owner_in(struct traced_function *function, const struct target *target, struct accessor load,
                      struct trail *trail);
/* Whether an object may only pass a pointer on, as an iterator does. */
bool may_be_temporary(const struct target *target);
struct owner owner_holding(struct traced_function *function, uint32_t node);

/* folded.c */
bool may_be_folded(const struct cfg *cfg, const struct attribution *answer);
/* Whether what a caller passed shows that `answer` is about another function's types. */
bool overrules(struct typeflow *typeflow, const struct attribution *passed, const struct attribution *answer);
