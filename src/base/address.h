/* Three ways to name one byte of a program. They are distinct types because taking one for another is the usual
 * cause of wrong symbols and lost stacks: a mapping turns the first into the second, program headers give the third. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* In a running process, or the running kernel. */
typedef struct {
	uint64_t value;
} runtime_addr;

/* From the start of the binary's file. */
typedef struct {
	uint64_t value;
} file_offset;

/* As the linker assigned it: what symbols, DWARF and CFI hold. */
typedef struct {
	uint64_t value;
} link_addr;

struct link_range {
	link_addr start, end;
};

static inline bool link_range_has(struct link_range range, link_addr address)
{
	return range.start.value <= address.value && address.value < range.end.value;
}
