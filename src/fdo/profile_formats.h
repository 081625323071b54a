/* The files that clang's -fprofile-sample-use and gcc's -fauto-profile read. Each writer takes a finished profile,
 * never seeks, and leaves write errors in the stream. */
#pragma once
#include "fdo/source_profile.h"

#include <stdio.h>

void write_llvm_text(const struct source_profile *profile, FILE *stream);
/* It has no place for pseudo-probe checksums, the flow-sensitive flag or a symbol list. */
void write_llvm_binary(const struct source_profile *profile, FILE *stream);
void write_llvm_extbinary(const struct source_profile *profile, FILE *stream);

enum gcov_version {
	GCOV_AS_BUILT, /* Whichever the binary's compiler reads. Not for write_gcov(). */
	GCOV_WORD_STRINGS = 1,
	GCOV_BYTE_STRINGS = 2,    /* From gcc 12. */
	GCOV_WITH_SUMMARY = 3,    /* From gcc 16. Adds a summary and file names. */
	GCOV_GOOGLE = 0x3430372a, /* Laid out as version 1. */
};

/* Lines and discriminators must fit in 16 bits. */
void write_gcov(const struct source_profile *profile, enum gcov_version version, FILE *stream);
