/* Call frame information, from the bytes of .eh_frame or .debug_frame alone: for an address, the rules that give the
 * caller's registers. Malformed bytes cost the answers that depend on them. An open table is never written to, so
 * threads may share it. */
#pragma once
#include "base/address.h"
#include "base/cursor.h"

enum {
	CFI_COLUMN_LIMIT = 33,     /* Rules for higher, vector, registers are dropped. */
	CFI_STATE_LIMIT = 16,      /* Nested DW_CFA_remember_state; compilers use one. */
	CFI_ENTRY_LIMIT = 1 << 20, /* Bytes in one FDE. */
};

struct cfi_section {
	struct span bytes; /* With a header, they may run on past the section's end. */
	link_addr address;
	bool is_debug_frame;
	struct span header; /* .eh_frame_hdr, or empty. */
	link_addr header_address;
};

enum cfi_rule_kind {
	CFI_SAME_VALUE, /* Also where there is no rule. */
	CFI_UNDEFINED,
	CFI_AT_OFFSET,     /* Saved at CFA + offset. */
	CFI_IS_OFFSET,     /* Is CFA + offset. */
	CFI_IN_REGISTER,   /* Is reg + offset. */
	CFI_AT_EXPRESSION, /* Saved at the address that the expression gives. */
	CFI_IS_EXPRESSION,
};

struct cfi_rule {
	uint8_t kind; /* enum cfi_rule_kind */
	uint8_t reg;  /* CFI_COLUMN_LIMIT for any higher one. */
	uint32_t expression_size;
	int64_t offset;
	const uint8_t *expression;
};

struct cfi_row {
	struct cfi_rule cfa; /* CFI_IN_REGISTER or CFI_IS_EXPRESSION. */
	struct cfi_rule columns[CFI_COLUMN_LIMIT];
	uint8_t return_column;
	bool is_signal_frame;
};

enum cfi_answer { CFI_FOUND, CFI_NOT_COVERED, CFI_MALFORMED };

/* What an entry's programs need while they run. */
struct cfi_workspace {
	struct cfi_row initial, remembered[CFI_STATE_LIMIT];
};

struct cfi;

/* Where .eh_frame starts, according to its header. */
bool cfi_header_target(struct span header, link_addr header_address, link_addr *eh_frame);
/* Searches through the header's table where that is usable, and else indexes the entries. The bytes must outlive it. */
struct cfi *cfi_open(const struct cfi_section *section);
void cfi_close(struct cfi *cfi);

enum cfi_answer cfi_row_at(const struct cfi *cfi, link_addr address, struct cfi_row *row);
/* The code that the entry for `address` covers. */
bool cfi_entry_range(const struct cfi *cfi, link_addr address, struct link_range *range);
/* The same through the header's table alone. It allocates nothing, and needs little stack. */
enum cfi_answer cfi_row_by_header(const struct cfi_section *section, link_addr address, struct cfi_workspace *workspace,
                                  struct cfi_row *row);
/* Where the C++ exception table lies, for the entry that starts at `start`; 0 where it has none. */
link_addr cfi_exception_table(const struct cfi *cfi, link_addr start);

/* Exception tables use the same DW_EH_PE encodings. */
uint64_t cfi_read_number(struct cursor *cursor, uint8_t encoding);
/* 0 for a pointer that is left out or null. `base` is the address of the cursor's start. */
uint64_t cfi_read_optional_pointer(struct cursor *cursor, uint8_t encoding, link_addr base);
