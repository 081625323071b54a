/* Finding the entry for an address. */
#include "base/vec.h"
#include "debuginfo/cfi/cfi_entry.h"

#include <dwarf.h>

/* The one form of search table that linkers write: offsets from the header's start. */
struct header_entry {
	int32_t code, fde;
};

struct indexed_fde {
	uint64_t start, position;
};

struct cfi {
	struct cfi_section section;
	const uint8_t *header_table; /* Of struct header_entry, not aligned; or NULL, and `index` is used. */
	size_t header_count;
	VEC(struct indexed_fde) index;
};

struct header {
	link_addr eh_frame;
	const uint8_t *table;
	size_t count;
};

static bool read_header(struct span bytes, link_addr address, struct header *header)
{
	struct cursor cursor = cursor_of(bytes);
	uint8_t version = cursor_u8(&cursor);
	uint8_t pointer_encoding = cursor_u8(&cursor);
	uint8_t count_encoding = cursor_u8(&cursor);
	uint8_t table_encoding = cursor_u8(&cursor);
	*header = (struct header){.eh_frame = {cfi_read_pointer(&cursor, pointer_encoding, address)}};
	if (version != 1 || cursor.failed)
		return false;
	header->count = cfi_read_pointer(&cursor, count_encoding, address);
	if (header->count && table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		header->table = cursor_array(&cursor, header->count, sizeof(struct header_entry));
	return true;
}

bool cfi_header_target(struct span header, link_addr header_address, link_addr *eh_frame)
{
	struct header read;
	if (!read_header(header, header_address, &read))
		return false;
	*eh_frame = read.eh_frame;
	return true;
}

static int compare_fdes(const void *left, const void *right)
{
	const struct indexed_fde *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->position, b->position);
}

static void index_entries(struct cfi *cfi)
{
	struct cursor cursor = cursor_of(cfi->section.bytes);
	for (uint64_t position = 0; cfi_skip_entry(&cfi->section, &cursor); position = cursor_position(&cursor)) {
		struct cfi_fde fde;
		/* The entries of functions that the linker dropped are left at address 0, and may reach over real code.
		 */
		if (cfi_read_fde(&cfi->section, position, &fde) && fde.range.start.value &&
		    fde.range.start.value < fde.range.end.value)
			VEC_PUSH(&cfi->index, (struct indexed_fde){fde.range.start.value, position});
	}
	VEC_SORT(&cfi->index, compare_fdes);
}

struct cfi *cfi_open(const struct cfi_section *section)
{
	struct cfi *cfi = memory_zeroed(1, sizeof(*cfi));
	struct header header;
	cfi->section = *section;
	if (read_header(section->header, section->header_address, &header) && header.table) {
		cfi->header_table = header.table;
		cfi->header_count = header.count;
	} else {
		index_entries(cfi);
	}
	return cfi;
}

void cfi_close(struct cfi *cfi)
{
	if (cfi)
		VEC_FREE(&cfi->index);
	free(cfi);
}

static struct indexed_fde entry_at(const struct cfi *cfi, size_t index)
{
	if (!cfi->header_table)
		return cfi->index.items[index];
	struct header_entry entry;
	memcpy(&entry, cfi->header_table + index * sizeof(entry), sizeof(entry));
	uint64_t base = cfi->section.header_address.value;
	return (struct indexed_fde){base + (uint64_t)entry.code,
	                            base + (uint64_t)entry.fde - cfi->section.address.value};
}

static enum cfi_answer find_fde(const struct cfi *cfi, link_addr address, struct cfi_fde *fde)
{
	size_t low = 0, high = cfi->header_table ? cfi->header_count : cfi->index.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (entry_at(cfi, middle).start <= address.value)
			low = middle + 1;
		else
			high = middle;
	}
	/* An empty function's entry shares its address with the next function's, on either side of it. */
	enum { SAME_START_LIMIT = 16 };
	for (size_t tried = 0; tried < low && tried < SAME_START_LIMIT; tried++) {
		if (!cfi_read_fde(&cfi->section, entry_at(cfi, low - 1 - tried).position, fde))
			return CFI_MALFORMED;
		if (link_range_has(fde->range, address))
			return CFI_FOUND;
		if (fde->range.start.value != fde->range.end.value)
			break;
	}
	return CFI_NOT_COVERED;
}

static enum cfi_answer find_row(const struct cfi *cfi, link_addr address, struct cfi_workspace *workspace,
                                struct cfi_row *row)
{
	struct cfi_fde fde;
	enum cfi_answer answer = find_fde(cfi, address, &fde);
	if (answer != CFI_FOUND)
		return answer;
	return cfi_run_programs(&cfi->section, &fde, address, workspace, row) ? CFI_FOUND : CFI_MALFORMED;
}

enum cfi_answer cfi_row_at(const struct cfi *cfi, link_addr address, struct cfi_row *row)
{
	/* Not cleared: that would cost more than running most programs. */
	struct cfi_workspace workspace;
	return find_row(cfi, address, &workspace, row);
}

enum cfi_answer cfi_row_by_header(const struct cfi_section *section, link_addr address, struct cfi_workspace *workspace,
                                  struct cfi_row *row)
{
	struct header header;
	if (!read_header(section->header, section->header_address, &header) || !header.table)
		return CFI_NOT_COVERED;
	return find_row(&(struct cfi){*section, header.table, header.count}, address, workspace, row);
}

bool cfi_entry_range(const struct cfi *cfi, link_addr address, struct link_range *range)
{
	struct cfi_fde fde;
	if (find_fde(cfi, address, &fde) != CFI_FOUND)
		return false;
	*range = fde.range;
	return true;
}

link_addr cfi_exception_table(const struct cfi *cfi, link_addr start)
{
	struct cfi_fde fde;
	if (find_fde(cfi, start, &fde) != CFI_FOUND || fde.range.start.value != start.value)
		return (link_addr){0};
	return (link_addr){cfi_read_optional_pointer(&fde.augmentation_data, fde.cie.exception_table_encoding,
	                                             cfi->section.address)};
}
