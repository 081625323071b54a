/* The entries of a CFI section, for the files that implement cfi.h. */
#pragma once
#include "debuginfo/cfi/cfi.h"

struct cfi_cie {
	uint64_t code_alignment, return_column;
	int64_t data_alignment;
	uint8_t pointer_encoding, exception_table_encoding;
	bool has_augmentation_data, is_signal_frame;
	struct cursor program;
};

struct cfi_fde {
	struct cfi_cie cie;
	struct link_range range;
	struct cursor augmentation_data, program;
};

/* Reads a pointer in a DW_EH_PE encoding. `base` is the address of the cursor's start. */
uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding, link_addr base);
/* Moves a cursor over the section past one entry. False at the section's end. */
bool cfi_skip_entry(const struct cfi_section *section, struct cursor *cursor);
/* False for a CIE too. */
bool cfi_read_fde(const struct cfi_section *section, uint64_t position, struct cfi_fde *fde);
/* Runs the entry's programs up to `address`. */
bool cfi_run_programs(const struct cfi_section *section, const struct cfi_fde *fde, link_addr address,
                      struct cfi_workspace *workspace, struct cfi_row *row);
