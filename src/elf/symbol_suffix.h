/* What compilers append to a function's name, as in "f.isra.0.cold" and "f.llvm.123". */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum suffix_kind {
	SUFFIX_UNIQUE = 1,  /* Tells static functions apart, alike in every build. The compiler knows it as the name. */
	SUFFIX_RENAMED = 2, /* The same function under another name. */
	SUFFIX_CLONE = 4,   /* A copy or an outlined part, with other parameters than the source says. */
	SUFFIX_FRAGMENT = 8, /* A piece that was split off, so that reaching it is no call. */
	SUFFIX_ANY = SUFFIX_UNIQUE | SUFFIX_RENAMED | SUFFIX_CLONE | SUFFIX_FRAGMENT,
};

/* The length of what comes before the first suffix of these kinds; without one, of the whole name. */
size_t length_before_suffixes(const char *name, unsigned kinds);
/* `length`, less the suffix of these kinds that the first `length` bytes of the name end with, if they do. */
size_t length_without_last_suffix(const char *name, size_t length, unsigned kinds);
/* Without the last suffixes that leave the function's parameters as they are. */
size_t length_before_renaming(const char *name);
/* Of a demangled name, without any suffix, however the demangler shows it. */
size_t length_before_shown_suffixes(const char *name);

bool has_suffix(const char *name, unsigned kinds);
