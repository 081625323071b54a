/* Which source file, and which compiler, some code came from. */
#pragma once
#include "base/address.h"
#include "debuginfo/debuginfo.h"
#include "types/type.h"

/* Either is NULL where DWARF does not say. */
struct unit_origin {
	const char *name; /* As the compiler was given it. */
	const char *producer;
};

struct unit_origin debuginfo_origin_at(struct debuginfo *debuginfo, link_addr address);

struct unit_sources {
	const char *main_file;      /* The full path, or NULL. */
	const char *const *folders; /* That its line table names, in full. */
	size_t folder_count;
	enum type_language language;
};

struct unit_sources debuginfo_sources_at(struct debuginfo *debuginfo, link_addr address);
