/* From counted instructions to counts by source line, through DWARF's line table and inlined calls. */
#pragma once
#include "fdo/execution.h"
#include "fdo/source_profile.h"

/* How the compiler that reads the profile takes a discriminator. */
enum discriminator_kind {
	DISCRIMINATOR_ENCODED,        /* clang: a base, and how many times the code was duplicated. */
	DISCRIMINATOR_FLOW_SENSITIVE, /* clang with -enable-fs-discriminator: all of it. */
	DISCRIMINATOR_GCC,            /* None before gcc 13, then all of it, and from gcc 16 its base. */
};

/* Returns the weight of the instructions that have lines. The binary must have debug information. */
double count_lines(const struct execution *execution, enum discriminator_kind kind, struct source_profile *profile,
                   struct notices *notices);
