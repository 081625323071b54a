/* The names by which a cluster file can tell the compiler which mapped function it means. */
#pragma once
#include "base/notices.h"
#include "fdo/block_map.h"
#include "image/image.h"

struct function_name {
	VEC(const char *) aliases; /* None where the function cannot be named. */
	const char *module;        /* Its source file, or NULL. */
};

struct function_names {
	struct function_name *items; /* For each function of the map. */
	size_t count;
};

#define AUTO_FUNCTION_NAMES CLEANUP(function_names_free)

/* Names the functions that `wanted` marks. Those that share a name with another, within a module if modules are
 * named, are left out with a warning; so, silently, is code outside .text, which the linker script places. */
struct function_names name_functions(struct image *binary, const struct block_map *map, const bool *wanted,
                                     bool names_modules, struct notices *notices);
void function_names_free(struct function_names *names);
