/* Whether a file has its code where a process mapped it from. A build id does not tell: patchelf and the like keep the
 * id, and move the code within the file. */
#pragma once
#include "image/image_set.h"

struct code_fit {
	/* From worst to best. */
	enum {
		FIT_NONE,
		FIT_MOVED_BY_SIZE,    /* Its code segment is as long as the mapping, but elsewhere in the file. */
		FIT_MOVED_BY_ADDRESS, /* The same, and its fixed addresses prove it. */
		FIT_SAME,
	} kind;
	uint64_t shift; /* From a recorded offset to one in this file, modulo 2^64. */
};

const struct mapped_code *image_mapped_code(const struct image *image);
struct code_fit code_fit_of(const struct elf_file *file, const struct mapped_code *code);
