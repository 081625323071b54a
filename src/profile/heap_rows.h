/* Where the data of samples was allocated, and how much was allocated there. Only `record --heap` tells. */
#pragma once
#include "debuginfo/lines.h"
#include "perfdata/heap.h"

enum allocation_kind {
	ALLOCATION_SITE,
	ALLOCATION_STACK,
	ALLOCATION_GLOBAL,
	ALLOCATION_FILE,
	ALLOCATION_UNTRACKED,  /* The address is known, and lay in no object. */
	ALLOCATION_NO_ADDRESS, /* The instruction overwrote it, or which one ran is not known. */
	ALLOCATION_NO_ACCESS,
	ALLOCATION_ALLOCATOR,
	ALLOCATION_TRACKING, /* The preloaded library's own time. */
	ALLOCATION_KERNEL,
	ALLOCATION_KIND_COUNT,
};

enum object_shape {
	OBJECT_UNKNOWN,
	OBJECT_SINGLE,
	OBJECT_ARRAY,
	OBJECT_HEADED, /* The type, and then more bytes. */
	OBJECT_SHAPE_COUNT,
};

/* What gave a site its type. */
enum type_basis {
	TYPED_NOT,
	TYPED_BY_CONTAINER,
	TYPED_BY_RESULT,
	TYPED_BY_CONSTRUCTOR,
	TYPED_BY_ACCESSES,
	TYPE_BASIS_COUNT
};

/* The objects of one type that one site made for one chain of callers; or a label for other data. */
struct allocation {
	enum allocation_kind kind;
	const char *function; /* NULL for a label. */
	struct source_line line;
	const char *type_name; /* Of an element; or NULL. */
	uint32_t type;         /* NO_ID for the characters of a string too. */
	uint64_t type_offset;  /* Past a wrapper's header. */
	enum object_shape shape;
	enum type_basis basis;
	const char *owner;   /* The field that gets the pointer, or NULL. */
	const char *callers; /* "f (a.c:1)", a line for each, the nearest first; or NULL. */
	bool is_inferred;    /* Its samples had lost their address, and it has no counts. */
	uint64_t smallest, largest;
	uint64_t allocations, bytes, resizes, never_freed;
	uint64_t peak_objects, peak_bytes, peak_spare_bytes;
	struct heap_cost allocating, freeing;
	/* Samples in which the code's own type for the access lay in the site's type, and did not. */
	uint64_t agreeing_samples, disagreeing_samples;
};

struct lifetime_count {
	uint32_t allocation;
	uint32_t bits; /* Of the nanoseconds. */
	uint64_t objects;
};

/* Stable words for data files. */
const char *allocation_kind_key(unsigned kind);
const char *object_shape_key(unsigned shape);
const char *type_basis_key(unsigned basis);

struct arena;
/* "make_session (server.c:120)", or a label such as "(stack)". `allocation` may be NULL. */
const char *allocation_label(const struct allocation *allocation, struct arena *arena);
const char *code_label(const char *function, struct source_line line, struct arena *arena);
