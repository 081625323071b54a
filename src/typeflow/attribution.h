/* The answer for one memory access: a type and a field with the evidence, or the reason that there is none. */
#pragma once
#include "base/address.h"
#include "types/field.h"

enum attribution_kind {
	ATTRIBUTION_UNKNOWN,
	ATTRIBUTION_FIELD,    /* `type` is a record; `offset` and `field` say where in it. */
	ATTRIBUTION_NO_FIELD, /* `type` is a record, and the offset is not known: "struct node +? (no field)". */
	ATTRIBUTION_SCALAR,   /* Data outside any record, named by its source: "MemPage.aCellIdx[]", "counts[]". */
	ATTRIBUTION_NO_ACCESS,
	ATTRIBUTION_STACK_OPERATION,
	ATTRIBUTION_STACK_CANARY,
	ATTRIBUTION_SPILL, /* A stack slot of no variable: a saved register, a temporary or an outgoing argument. */
	ATTRIBUTION_GOT,
	ATTRIBUTION_CONSTANT_POOL, /* Literals and jump tables. */
	ATTRIBUTION_SYSTEM_CALL,   /* The kernel's time, in an event that does not sample the kernel. */
	ATTRIBUTION_KIND_COUNT,
};

enum unknown_reason {
	REASON_NONE,
	REASON_NO_BINARY,
	REASON_NO_SYMBOL,
	REASON_UNSUPPORTED_ARCH,
	REASON_NO_INSTRUCTION, /* The address is not where an instruction starts. */
	REASON_AMBIGUOUS_SKID, /* Several instructions may have run last. */
	REASON_INTERRUPTS_OFF,
	REASON_NO_DEBUG_INFO,
	REASON_NO_FUNCTION_INFO,
	REASON_NO_VARIABLE,
	REASON_NO_GLOBAL,
	REASON_VOID_POINTER,
	REASON_INCOMPLETE_TYPE,
	REASON_UNTYPED_LOAD,
	REASON_UNTYPED_CALL,
	REASON_COMPUTED_POINTER,
	REASON_CONFLICT,
	REASON_OUT_OF_BOUNDS,
	REASON_TOO_LARGE,
	REASON_COUNT,
};

enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_VARIABLE, /* A location list puts a typed variable in the register. */
	EVIDENCE_STACK_VARIABLE,
	EVIDENCE_GLOBAL,
	EVIDENCE_PARAMETER, /* The function's own prototype. */
	EVIDENCE_LOADED,    /* Loaded from a typed field. */
	EVIDENCE_RETURNED,
	EVIDENCE_LATER_USE, /* Stored, compared or passed on as a typed pointer. */
	EVIDENCE_CALLER,
	EVIDENCE_CONTAINER,   /* The one struct around a known member that fits every access. */
	EVIDENCE_ADDRESS,     /* The sampled data address lies in a global. */
	EVIDENCE_SOURCE,      /* The source at the instruction's line names a member at that offset. */
	EVIDENCE_HEAP_OBJECT, /* The address lies in a heap object, whose site gives the type. */
	EVIDENCE_COUNT,
};

/* How a sample's registers give the exact offset of an access whose array index varies. */
struct exact_rule {
	int64_t constant;
	int32_t scale;
	enum { EXACT_NONE, EXACT_FROM_INDEX, EXACT_FROM_ADDRESS, EXACT_FROM_POINTER } kind;
	uint8_t reg;
	bool narrow_index;
	bool wraps; /* The object is one of an array. */
	bool is_global;
	link_addr global; /* Where the object starts, if it is one. */
};

/* Strings and paths live as long as the `struct typeflow` that gave the answer. */
struct attribution {
	enum attribution_kind kind;
	enum unknown_reason reason;
	enum evidence evidence;
	/* The type column, for every kind: "struct node", "MemPage.aCellIdx[]", "(stack operation)", "(unknown)". */
	const char *name;
	const struct type *type; /* Resolved: the outermost record known, or the scalar, maybe void; else NULL. */
	uint64_t offset;         /* An array index that is not known counts as 0. */
	const char *field;       /* "lru.next", "items[]"; for ATTRIBUTION_NO_FIELD, "left|right" or NULL; else NULL. */
	const struct field_step *steps; /* From `type` to the field, with unions and bit-fields chosen. */
	uint32_t step_count;
	const char *variable; /* The variable or global that holds or points to the object, or NULL. */
	const char *scope;    /* Where a scalar is named by a local variable alone: its function. Else NULL. */
	/* Accesses of one function with the same `pointer` and the same non-zero `object` touch one object. */
	uint32_t pointer, object;
	uint16_t width;
	bool reads, writes, is_atomic;
	bool is_indexed; /* The offset has an array index that varies. */
	bool is_spilled; /* A variable that lives in registers is in a spill slot for a while. */
	struct exact_rule exact;
};

struct attribution attribution_unknown(enum unknown_reason reason);
struct attribution attribution_without_type(enum attribution_kind kind);

/* A stable word for data files, such as "void_pointer"; a phrase for people; and what to do about it, or NULL. */
const char *unknown_reason_key(enum unknown_reason reason);
const char *unknown_reason_text(enum unknown_reason reason);
const char *unknown_reason_cure(enum unknown_reason reason);
const char *attribution_kind_key(enum attribution_kind kind);
const char *evidence_key(enum evidence evidence);

static inline bool attribution_is_typed(const struct attribution *attribution)
{
	return attribution->type != NULL;
}
