/* An image's call frame information: .eh_frame, or else .debug_frame from the binary or its debug file. The second
 * is looked for only when an address is missing from the first. Go code has its runtime's table. Thread-safe. */
#pragma once
#include "debuginfo/cfi/cfi.h"
#include "image/image.h"

/* A call that had not returned when a sample was taken. */
struct pending_call {
	struct image *image;
	link_addr address; /* Within the instruction. */
	/* The function below had no frame for the kernel's walk to find, so this is a call to one of its callers. */
	bool skips_frame;
};

enum cfi_answer image_cfi_row(struct image *image, link_addr address, struct cfi_row *row);
/* The CFA, before the instruction at `address` runs, as a register plus an offset. False where there is no rule, or
 * where it is an expression. */
bool image_cfa_at(struct image *image, link_addr address, unsigned *reg, int64_t *offset);
/* The function at `address`: its symbol or, in a stripped binary, one without a name that spans its entry in
 * .eh_frame. NULL where there is neither. */
const struct symbol *image_function_at(struct image *image, link_addr address);
/* See cfi_exception_table(). */
link_addr image_exception_table(struct image *image, link_addr start);
