/* Evaluates the DWARF expressions of call frame information against one frame's registers and memory. */
#pragma once
#include "base/cursor.h"

enum { CFI_EXPRESSION_DEPTH_LIMIT = 64, CFI_EXPRESSION_STEP_LIMIT = 1000 };

struct cfi_frame_access {
	bool (*read_register)(void *context, uint64_t reg, uint64_t *value);
	bool (*read_memory)(void *context, uint64_t address, size_t size, uint64_t *value);
	void *context;
};

enum cfi_outcome { CFI_EVALUATED, CFI_ACCESS_FAILED, CFI_INVALID_EXPRESSION };

/* A register's rule starts with `*cfa` on the stack; for the CFA's own rule it is NULL. */
enum cfi_outcome cfi_evaluate(struct span expression, const struct cfi_frame_access *access, const uint64_t *cfa,
                              uint64_t *result);
