/* Calling conventions: where arguments and results go, and what a call may change. An instruction set may have several.
 */
#pragma once
#include "image/image.h"

enum {
	ARGUMENT_REGISTER_LIMIT = 9, /* The most of any convention, but for the last 7 of Go on arm64. */
	RESULT_REGISTER_COUNT = 2,   /* Results are followed this far: a pointer and a length, or a pair. */
};

struct convention {
	uint8_t argument_registers[ARGUMENT_REGISTER_LIMIT], argument_count; /* For integers and pointers. */
	uint8_t result_registers[RESULT_REGISTER_COUNT];
	uint8_t result_address_register; /* Where the address of a result in memory is passed. */
	uint8_t largest_register_result; /* In bytes: a larger record is surely returned in memory. */
	uint8_t goroutine_register;      /* Holds the address of the running goroutine; 0 where none does. */
	uint32_t clobbers;               /* Bit n: a call may change register n. */
	/* Each integer or pointer in a record takes a register, and a parameter that does not fit goes on the stack. */
	bool splits_records;
	bool has_clones; /* The compiler makes copies such as f.isra.0, with other parameters than their prototype. */
	/* Whether a function of the same binary may leave registers alone that `clobbers` has. */
	bool (*may_keep_registers)(const char *callee);
};

/* The one that `function` follows, and calls with. The image's architecture must be one that isa_for() knows. */
NEVER_NULL const struct convention *convention_of(struct image *image, const struct symbol *function);
