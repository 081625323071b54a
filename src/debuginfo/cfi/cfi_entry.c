#include "debuginfo/cfi/cfi_entry.h"

#include <dwarf.h>

enum { ENCODING_FORMAT = 0x0f, ENCODING_BASE = 0x70, CIE_LIMIT = 4096 };

struct entry {
	struct cursor body; /* After the id. Its positions count from the section's start. */
	bool is_cie;
	uint64_t cie_position;
};

uint64_t cfi_read_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_u32(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding, link_addr base)
{
	uint64_t place = base.value + cursor_position(cursor);
	uint64_t number = cfi_read_number(cursor, encoding);
	switch (encoding & ENCODING_BASE) {
	case DW_EH_PE_absptr:
		return number;
	case DW_EH_PE_pcrel:
		return place + number;
	case DW_EH_PE_datarel:
		return base.value + number;
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_read_optional_pointer(struct cursor *cursor, uint8_t encoding, link_addr base)
{
	if (encoding == DW_EH_PE_omit)
		return 0;
	struct cursor ahead = *cursor;
	uint64_t pointer = cfi_read_pointer(cursor, encoding, base);
	return cfi_read_number(&ahead, encoding) ? pointer : 0;
}

/* Like cursor_slice(), but keeps the origin that relative pointers count from. */
static struct cursor take_part(struct cursor *cursor, uint64_t size)
{
	struct cursor part = *cursor;
	if (cursor_take(cursor, size))
		part.end = cursor->at;
	else
		cursor_fail(&part);
	return part;
}

static uint64_t read_length(struct cursor *cursor, bool *is_64_bit)
{
	uint64_t length = cursor_u32(cursor);
	*is_64_bit = length == UINT32_MAX;
	return *is_64_bit ? cursor_u64(cursor) : length;
}

bool cfi_skip_entry(const struct cfi_section *section, struct cursor *cursor)
{
	bool is_64_bit;
	uint64_t length = read_length(cursor, &is_64_bit);
	/* A zero length ends .eh_frame only where its size is not known: linkers leave some in its middle. */
	bool is_last = !length && section->header.size;
	return cursor_take(cursor, length) && !cursor->failed && !is_last;
}

static bool read_entry(const struct cfi_section *section, uint64_t position, struct entry *entry)
{
	struct cursor cursor = cursor_of(section->bytes);
	bool is_64_bit;
	cursor_seek(&cursor, position);
	uint64_t length = read_length(&cursor, &is_64_bit);
	entry->body = take_part(&cursor, length);
	if (section->is_debug_frame) {
		entry->cie_position = cursor_unsigned(&entry->body, is_64_bit ? 8 : 4);
		entry->is_cie = entry->cie_position == (is_64_bit ? UINT64_MAX : UINT32_MAX);
	} else {
		uint64_t id_position = cursor_position(&entry->body);
		uint32_t distance = cursor_u32(&entry->body);
		entry->cie_position = id_position - distance;
		entry->is_cie = distance == 0;
	}
	return !entry->body.failed && length <= CFI_ENTRY_LIMIT;
}

static bool read_augmentation(const char *letters, struct cursor data, struct cfi_cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cie->exception_table_encoding = cursor_u8(&data);
		else if (*letters == 'P')
			cfi_read_number(&data, cursor_u8(&data));
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's second key and tagged stacks have no data. */
			break;
	}
	return !data.failed;
}

static bool read_cie(const struct cfi_section *section, uint64_t position, struct cfi_cie *cie)
{
	struct entry entry;
	if (!read_entry(section, position, &entry) || !entry.is_cie || cursor_left(&entry.body) > CIE_LIMIT)
		return false;
	struct cursor *body = &entry.body;
	uint8_t version = cursor_u8(body);
	if (version != 1 && version != 3 && version != 4)
		return false;
	const char *letters = cursor_string(body);
	/* The size of an address, and that of a segment selector, which is 0. */
	if (version == 4 && cursor_u16(body) != sizeof(uint64_t))
		return false;
	*cie = (struct cfi_cie){.exception_table_encoding = DW_EH_PE_omit, .has_augmentation_data = letters[0] == 'z'};
	cie->code_alignment = cursor_uleb(body);
	cie->data_alignment = cursor_sleb(body);
	cie->return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	if (cie->has_augmentation_data) {
		if (!read_augmentation(letters + 1, take_part(body, cursor_uleb(body)), cie))
			return false;
	} else if (letters[0]) {
		cie->is_signal_frame = true;
		if (strcmp(letters, "S") != 0)
			return false;
	}
	cie->program = *body;
	return !body->failed && cie->return_column < CFI_COLUMN_LIMIT;
}

bool cfi_read_fde(const struct cfi_section *section, uint64_t position, struct cfi_fde *fde)
{
	struct entry entry;
	if (!read_entry(section, position, &entry) || entry.is_cie || !read_cie(section, entry.cie_position, &fde->cie))
		return false;
	uint64_t start = cfi_read_pointer(&entry.body, fde->cie.pointer_encoding, section->address);
	uint64_t size = cfi_read_number(&entry.body, fde->cie.pointer_encoding);
	fde->augmentation_data = take_part(&entry.body, fde->cie.has_augmentation_data ? cursor_uleb(&entry.body) : 0);
	fde->range = (struct link_range){{start}, {start + size}};
	fde->program = entry.body;
	return !entry.body.failed;
}
