/* Which source file, and which compiler, some code came from. */
#pragma once
#include "base/address.h"
#include "debuginfo/debuginfo.h"

/* Either is NULL where DWARF does not say. */
struct unit_origin {
	const char *name; /* As the compiler was given it. */
	const char *producer;
};

struct unit_origin debuginfo_origin_at(struct debuginfo *debuginfo, link_addr address);
