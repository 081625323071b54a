#include "typeflow/attribution.h"

static const struct {
	const char *key, *name;
} kinds[ATTRIBUTION_KIND_COUNT] = {
	[ATTRIBUTION_UNKNOWN] = {"unknown", "(unknown)"},
	[ATTRIBUTION_FIELD] = {"field"},
	[ATTRIBUTION_NO_FIELD] = {"no_field"},
	[ATTRIBUTION_SCALAR] = {"scalar"},
	[ATTRIBUTION_NO_ACCESS] = {"no_access", "(no memory access)"},
	[ATTRIBUTION_STACK_OPERATION] = {"stack_operation", "(stack operation)"},
	[ATTRIBUTION_STACK_CANARY] = {"stack_canary", "(stack canary)"},
	[ATTRIBUTION_SPILL] = {"spill", "(spill slot)"},
	[ATTRIBUTION_GOT] = {"got", "(global offset table)"},
	[ATTRIBUTION_CONSTANT_POOL] = {"constant_pool", "(constant pool)"},
	[ATTRIBUTION_SYSTEM_CALL] = {"system_call", "(system call)"},
};

static const struct {
	const char *key, *text, *cure;
} reasons[REASON_COUNT] = {
	[REASON_NONE] = {"none", "none"},
	[REASON_NO_BINARY] = {"no_binary", "the binary's code is not at hand",
                              "name the folder that holds it with --symfs, or a kernel with --vmlinux"},
	[REASON_NO_SYMBOL] = {"no_symbol", "no function symbol covers the address",
                              "keep the symbol table, or install the debug file"},
	[REASON_UNSUPPORTED_ARCH] = {"unsupported_arch", "types are supported on x86-64 and arm64 alone"},
	[REASON_NO_INSTRUCTION] = {"no_instruction", "no instruction starts at the address"},
	[REASON_AMBIGUOUS_SKID] = {"ambiguous_skid", "several instructions may have run last",
                                   "record with hotfield, which samples the flags, or with a precise event"},
	[REASON_INTERRUPTS_OFF] = {"interrupts_off", "interrupts were off, so the time belongs to earlier code",
                                   "use a hardware event, whose interrupt cannot be held off"},
	[REASON_NO_DEBUG_INFO] = {"no_debug_info", "the binary has no debug information",
                                  "build with -g, or install the debug file"},
	[REASON_NO_FUNCTION_INFO] = {"no_function_info", "the debug information leaves out this function",
                                     "build its file with -g, not -g1 (in Cargo, debug = true), and keep any .dwo "
                                     "file; assembly code has no types"},
	[REASON_NO_VARIABLE] = {"no_variable", "no variable describes the pointer or the stack object"},
	[REASON_NO_GLOBAL] = {"no_global", "the debug information has no variable at this address"},
	[REASON_VOID_POINTER] = {"void_pointer", "the pointer is void *, and no use gives it a type",
                                 "keep the source where it was built, or assign the pointer to a typed variable"},
	[REASON_INCOMPLETE_TYPE] = {"incomplete_type", "the struct is declared, but has no one definition here",
                                    "build with clang's -fstandalone-debug or gcc's -femit-class-debug-always"},
	[REASON_UNTYPED_LOAD] = {"untyped_load", "the pointer was loaded from memory that is not a known pointer"},
	[REASON_UNTYPED_CALL] = {"untyped_call", "the pointer came from a call with no known return type"},
	[REASON_COMPUTED_POINTER] = {"computed_pointer", "the pointer was computed from numbers"},
	[REASON_CONFLICT] = {"conflict", "the evidence gives the pointer different types"},
	[REASON_OUT_OF_BOUNDS] = {"out_of_bounds", "the access lies outside the pointer's type"},
	[REASON_TOO_LARGE] = {"too_large", "the function is too large to analyse"},
};

static const char *const evidence_keys[EVIDENCE_COUNT] = {
	[EVIDENCE_NONE] = "none",
	[EVIDENCE_VARIABLE] = "variable",
	[EVIDENCE_STACK_VARIABLE] = "stack_variable",
	[EVIDENCE_GLOBAL] = "global",
	[EVIDENCE_PARAMETER] = "parameter",
	[EVIDENCE_LOADED] = "loaded",
	[EVIDENCE_RETURNED] = "returned",
	[EVIDENCE_LATER_USE] = "later_use",
	[EVIDENCE_CALLER] = "caller",
	[EVIDENCE_CONTAINER] = "container",
	[EVIDENCE_ADDRESS] = "address",
	[EVIDENCE_HEAP_OBJECT] = "heap_object",
	[EVIDENCE_SOURCE] = "source",
};

struct attribution attribution_without_type(enum attribution_kind kind)
{
	return (struct attribution){.kind = kind, .name = kinds[kind].name};
}

struct attribution attribution_unknown(enum unknown_reason reason)
{
	struct attribution attribution = attribution_without_type(ATTRIBUTION_UNKNOWN);
	attribution.reason = reason;
	return attribution;
}

const char *unknown_reason_key(enum unknown_reason reason)
{
	return reasons[reason].key;
}

const char *unknown_reason_text(enum unknown_reason reason)
{
	return reasons[reason].text;
}

const char *unknown_reason_cure(enum unknown_reason reason)
{
	return reasons[reason].cure;
}

const char *attribution_kind_key(enum attribution_kind kind)
{
	return kinds[kind].key;
}

const char *evidence_key(enum evidence evidence)
{
	return evidence_keys[evidence];
}
