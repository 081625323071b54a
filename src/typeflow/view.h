/* A view is one piece of knowledge about where a value points. A value may have several at once: a `struct link *`
 * is also 0x28 bytes into a `struct entry`, and a `void *` variable never erases either. */
#pragma once
#include "isa/ir.h"
#include "typeflow/attribution.h"

enum space {
	SPACE_TYPED,
	/* In these the offset is an address, and the object is looked up once every displacement has been added. */
	SPACE_FRAME,
	SPACE_IMAGE,
	SPACE_THREAD, /* From the thread pointer. */
	SPACE_THREAD_BLOCK,
	SPACE_PER_CPU,
};

/* How surely a view holds at the instruction that it was gathered for. */
enum trust {
	TRUST_LIVE,      /* A variable holds the value right here. */
	TRUST_SURE,      /* It was established on every path to here. */
	TRUST_LIKELY,    /* It is established later, or on some of the paths to here. */
	TRUST_ELSEWHERE, /* It is established in another branch. */
};

struct view {
	const struct type *type;   /* Resolved, and never an array; NULL unless the space is SPACE_TYPED. */
	int64_t offset;            /* The value points this far into it, plus a multiple of `stride`. */
	int64_t first_offset;      /* In the other spaces: the address before indexing, which tells objects apart. */
	const char *name;          /* Of the variable, the global or the function that gave the evidence. */
	const struct type *holder; /* The record that the pointer was loaded from, or NULL. */
	uint32_t holder_offset;
	uint32_t stride;
	uint32_t open_step; /* The largest step of an index whose first value is not known, or 0. */
	uint32_t source;    /* The node that the evidence is about; in SPACE_FRAME, the frame's. */
	uint32_t base;      /* The node that points to this very object. */
	uint32_t insn;      /* Where the evidence is. */
	uint32_t location;  /* The variable's, in the function's locations; or NO_INDEX. */
	uint8_t space, evidence, trust;
	uint8_t indirections; /* Loads of plain pointers since `holder` or `name`. */
	bool in_array : 1;    /* More of its type lie around it. */
	bool is_object : 1;   /* `name` is the object itself, not a pointer to it. */
	bool is_spilled : 1;
	bool is_stepped : 1;  /* Its stride is a step that it was seen to take, not just a divisor of its steps. */
	bool lies_before : 1; /* The objects end where it points, as those of a Rust hash table do. */
};

/* Views are gathered on the stack for every question. A value with more is cast differently in many branches. */
enum { VIEW_LIMIT = 8 };

struct views {
	struct view items[VIEW_LIMIT];
	size_t count;
	bool is_pending;  /* It depends on a node that a loop has not reached yet. */
	bool is_conflict; /* Paths with different types meet in it. */
};

static inline void views_clear(struct views *views)
{
	views->count = 0;
	views->is_pending = views->is_conflict = false;
}

static inline bool view_is_record(const struct view *view)
{
	return view->type && type_is_record(view->type) && !view->type->is_declaration;
}

/* Whether it says more than that the value is a pointer. */
static inline bool view_is_informative(const struct view *view)
{
	return !view->type || (view->type->kind != TYPE_VOID && !view->type->is_declaration);
}

/* Whether its stride moves it from one whole object to another. */
static inline bool view_steps_by_objects(const struct view *view)
{
	return view->type && view->type->size && view->stride % view->type->size == 0;
}

/* A pointer to the start of `type`, which need not be resolved. */
struct view view_of_type(const struct type *type, enum evidence evidence);
bool view_same_place(const struct view *a, const struct view *b);
/* Of two that say the same it keeps the more trusted; when full it drops the weakest. */
void views_add(struct views *views, const struct view *view);
bool views_have_record(const struct views *views, enum trust at_least);

/* Whether `inner` is a member, at any depth, of `outer`, or the same object. */
bool view_contains(const struct view *outer, const struct view *inner);
/* What holds for a value that is either of two typed views. */
bool view_join(const struct view *a, const struct view *b, struct view *joined);

enum fit {
	FIT_NONE,
	FIT_NO_FIELD, /* The record is known, but the offset varies across its fields. */
	FIT_LOOSE,    /* Inside a field, or across several. */
	FIT_EXACT,
};

struct placement {
	uint64_t offset;
	const struct type *leaf; /* The scalar there, resolved. */
	enum fit fit;
	bool is_indexed;
	bool is_beyond; /* The address starts past the declared end, and yet is taken to be in an array. */
};

/* Where in its record an access through a view lands. */
struct placement view_place(const struct view *view, const struct ir_access *access);
/* The first field that starts in the `width` bytes from a hole at `offset`. */
bool field_find_next(const struct type *record, uint64_t offset, unsigned width, struct field_path *path);
/* Whether compilers make such an access: they narrow loads of numbers, and merge neighbouring fields. */
bool placement_is_plausible(struct placement placement, const struct ir_access *access);
