/* Calling conventions: where arguments and results go, and what a call may change. An instruction set may have several.
 */
#pragma once
#include "image/image.h"

enum {
	ARGUMENT_REGISTER_LIMIT = 8, /* The most of any convention. */
	RESULT_REGISTER_COUNT = 2,   /* Results are followed this far: a pointer and a length, or a pair. */
};

struct convention {
	uint8_t argument_registers[ARGUMENT_REGISTER_LIMIT], argument_count; /* For integers and pointers. */
	uint8_t result_registers[RESULT_REGISTER_COUNT];
	uint8_t result_address_register; /* Where the address of a result in memory is passed. */
	uint8_t largest_register_result; /* In bytes: a larger record is surely returned in memory. */
	uint32_t clobbers;               /* Bit n: a call may change register n. */
};

/* The one that `function` follows, and calls with. The image's architecture must be one that isa_for() knows. */
NEVER_NULL const struct convention *convention_of(struct image *image, const struct symbol *function);
