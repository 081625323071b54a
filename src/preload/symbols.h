/* Finds the functions that the library stands in front of. It reads the loader's tables itself, because dlsym()
 * allocates, takes locks and changes what dlerror() returns, and this runs inside the program's first malloc. */
#pragma once
#include <link.h>
#include <stdbool.h>

struct definition {
	void *function; /* Or NULL. */
	const struct link_map *object;
};

bool is_in_glibc(void);
/* 2.35 or later. Else the library only passes calls on. */
bool is_in_recent_glibc(void);
/* What the program would call without the library. */
struct definition definition_after_library(const char *name);
/* Whether an object that the loader searches before the library, such as the program itself, defines it. */
bool is_defined_before_library(const char *name);
/* Makes the loader pass over the library's own definition from now on. */
void withdraw_definition(const char *name);
