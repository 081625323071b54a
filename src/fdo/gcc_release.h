/* Which gcc built the code, as each reads its own version of the profile and of discriminators. */
#pragma once
#include "fdo/execution.h"
#include "fdo/profile_formats.h"

/* The major version; 0 for code from another compiler, or without DWARF. */
unsigned gcc_release_at(struct debuginfo *debuginfo, link_addr address);
/* What the gcc that built most of the executed code reads. The binary must have debug information. */
enum gcov_version gcov_version_for(const struct execution *execution);
