#pragma once
#include "debuginfo/debuginfo.h"

struct found_companion {
	struct companion wanted;
	const char *path;
	const struct found_companion *next;
};

/* Looks for every file that the DWARF refers to. The list, which may be NULL, lives as long as the handle. */
const struct found_companion *debuginfo_find_companions(struct debuginfo *debuginfo);
