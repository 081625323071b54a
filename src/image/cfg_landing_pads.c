/* Where a call lands when its callee throws: from .eh_frame to the call-site table in .gcc_except_table. */
#include "image/cfg_builder.h"

#include <dwarf.h>

/* A cursor that knows the address of its bytes. */
struct reader {
	struct cursor cursor;
	uint64_t start;
};

struct exception_table {
	uint64_t code_start, address;
};

typedef VEC(struct exception_table) exception_tables;

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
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
		return cursor_u64(cursor);
	}
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
	if (encoding == DW_EH_PE_omit)
		return 0;
	uint64_t here = reader->start + cursor_position(&reader->cursor);
	uint64_t value = read_number(&reader->cursor, encoding);
	return value && (encoding & 0x70) == DW_EH_PE_pcrel ? here + value : value;
}

struct encodings {
	uint8_t code, table;
};

/* Of the common entry at `position` in .eh_frame. */
static struct encodings read_encodings(struct reader reader, uint64_t position)
{
	enum { COMMON_ENTRY_LIMIT = 64 }; /* Every function's entry leads here, so a damaged one must not cost much. */
	struct encodings encodings = {DW_EH_PE_absptr, DW_EH_PE_omit};
	struct cursor *cursor = &reader.cursor;
	cursor_seek(cursor, position + 2 * sizeof(uint32_t) + 1); /* Past the length, the id and the version. */
	if (cursor_left(cursor) > COMMON_ENTRY_LIMIT)
		cursor->end = cursor->at + COMMON_ENTRY_LIMIT;
	const char *augmentation = cursor_string(cursor);
	if (augmentation[0] != 'z' || !strchr(augmentation, 'L'))
		return encodings;
	/* The alignments of code and of data, the return register, and the length of what follows. */
	for (int i = 0; i < 4; i++)
		cursor_uleb(cursor);
	for (const char *letter = augmentation + 1; *letter; letter++) {
		if (*letter == 'P')
			read_pointer(&reader, cursor_u8(cursor));
		else if (*letter == 'L')
			encodings.table = cursor_u8(cursor);
		else if (*letter == 'R')
			encodings.code = cursor_u8(cursor);
	}
	return encodings;
}

static int compare_code_starts(const void *a, const void *b)
{
	return COMPARE(((const struct exception_table *)a)->code_start,
	               ((const struct exception_table *)b)->code_start);
}

static void *tables_make(struct image *image)
{
	exception_tables *tables = memory_zeroed(1, sizeof(*tables));
	struct elf_file *binary = image_binary(image);
	const struct elf_section *section = elf_section_named(binary, ".eh_frame");
	if (!section || !elf_section_named(binary, ".gcc_except_table"))
		return tables;
	struct reader reader = {cursor_of(elf_section_bytes(binary, ".eh_frame")), section->address.value};
	struct cursor *cursor = &reader.cursor;
	for (uint32_t length; (length = cursor_u32(cursor));) {
		uint64_t position = cursor_position(cursor);
		uint32_t back_to_common = cursor_u32(cursor);
		struct encodings encodings = read_encodings(reader, position - back_to_common);
		if (back_to_common && encodings.table != DW_EH_PE_omit) {
			struct exception_table table = {.code_start = read_pointer(&reader, encodings.code)};
			read_number(cursor, encodings.code); /* The lengths of the code and of what follows. */
			cursor_uleb(cursor);
			table.address = read_pointer(&reader, encodings.table);
			if (table.address)
				VEC_PUSH(tables, table);
		}
		cursor_seek(cursor, position + length);
	}
	VEC_SORT(tables, compare_code_starts);
	return tables;
}

static void tables_release(void *state)
{
	VEC_FREE((exception_tables *)state);
	free(state);
}

static const struct image_attachment tables_kind = {tables_make, tables_release};

static void link_calls(struct cfg_builder *builder, uint64_t start, uint64_t end, uint32_t pad)
{
	const struct cfg *cfg = builder->cfg;
	for (uint32_t i = cfg_insn_from(cfg, start); i < cfg->insns.count && cfg->insns.items[i].address.value < end;
	     i++) {
		if (cfg->insns.items[i].flow == FLOW_CALL || cfg->insns.items[i].flow == FLOW_INDIRECT_CALL) {
			cfg_link(builder, i, pad);
			builder->nodes.items[pad].is_handler = true;
		}
	}
}

static void link_call_sites(struct cfg_builder *builder, const struct exception_table *table, struct link_range part)
{
	struct reader reader = {cursor_of(image_bytes(builder->cfg->image, (link_addr){table->address})),
	                        table->address};
	struct cursor *cursor = &reader.cursor;
	uint64_t pads_start = read_pointer(&reader, cursor_u8(cursor));
	if (cursor_u8(cursor) != DW_EH_PE_omit)
		cursor_uleb(cursor); /* Where the caught types are. */
	uint8_t encoding = cursor_u8(cursor);
	struct cursor sites = cursor_slice(cursor, cursor_uleb(cursor));
	for (uint64_t previous_end = 0; cursor_left(&sites);) {
		uint64_t start = read_number(&sites, encoding), end = start + read_number(&sites, encoding);
		uint64_t pad_offset = read_number(&sites, encoding);
		cursor_uleb(&sites); /* The action. */
		/* Sites rise. In a function that clang has split, those of the next part follow from 0 again. */
		if (sites.failed || start < previous_end || end < start || end > part.end.value - part.start.value)
			return;
		previous_end = end;
		uint32_t pad = cfg_insn_at(builder->cfg,
		                           (link_addr){(pads_start ? pads_start : part.start.value) + pad_offset});
		if (pad_offset && pad != NO_INDEX)
			link_calls(builder, part.start.value + start, part.start.value + end, pad);
	}
}

void cfg_link_landing_pads(struct cfg_builder *builder)
{
	const exception_tables *tables = image_attached(builder->cfg->image, &tables_kind);
	VEC_EACH (part, &builder->parts) {
		const struct exception_table *table = VEC_FLOOR(tables, code_start, part->start.value);
		if (table && table->code_start == part->start.value)
			link_call_sites(builder, table, *part);
	}
}
