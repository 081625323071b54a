/* From an address to source lines and inlined frames. */
#pragma once
#include "base/address.h"
#include "debuginfo/debuginfo.h"

#include <stddef.h>

struct source_line {
	const char *file;                     /* The full path; NULL where there is no line. */
	uint32_t line, column, discriminator; /* Line 0 is the compiler's word that no one line fits. */
};

struct source_frame {
	const char *name;         /* DW_AT_name, or NULL. */
	const char *linkage_name; /* Mangled, or NULL. */
	uint32_t declared_line;   /* The function's first line. */
	struct source_line at;    /* The address's own line in the innermost frame; else that of the inlined call. */
};

struct source_line debuginfo_line_at(struct debuginfo *debuginfo, link_addr address);
/* Fills in at most `limit` frames, innermost first and the real function last; returns how many.
 * Code with a line but no function, as assembly is, gives one frame without a name. */
size_t debuginfo_frames_at(struct debuginfo *debuginfo, link_addr address, struct source_frame *frames, size_t limit);
