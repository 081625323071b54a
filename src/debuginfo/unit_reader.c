#include "debuginfo/unit_reader.h"

struct unit_reader unit_reader_of(const struct unit_state *state, const struct abbreviations *abbreviations)
{
	const struct unit *unit = &state->unit;
	const struct dwarf_file *shared = unit->debuginfo->units->shared;
	struct unit_reader reader = {{abbreviations, state->bytes},
	                             .sections = state->file->sections,
	                             .shared_strings = shared ? shared->sections[DEBUG_STR] : (struct span){0}};
	if (die_reader_at(&reader.dies, (uintptr_t)unit->die.addr - (uintptr_t)state->bytes.bytes, &reader.root))
		reader.string_offsets_base =
			die_reader_attribute(&reader.dies, &reader.root, KEY_STRING_OFFSETS).number;
	/* A split unit's offsets follow the one header that its section has. */
	if (unit->is_split && unit->version >= 5)
		reader.string_offsets_base = UINT64_C(2) * unit->offset_size;
	return reader;
}

static const char *string_in(struct span strings, uint64_t offset)
{
	return offset < strings.size ? (const char *)strings.bytes + offset : NULL;
}

const char *unit_reader_text(const struct unit_reader *reader, const struct raw_attribute *attribute)
{
	if (!attribute->form)
		return NULL;
	if (attribute->form == DW_FORM_strp || attribute->form == DW_FORM_line_strp)
		return string_in(reader->sections[attribute->form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR],
		                 attribute->number);
	if (attribute->form == DW_FORM_GNU_strp_alt || attribute->form == DW_FORM_strp_sup)
		return string_in(reader->shared_strings, attribute->number);
	if (attribute->form == DW_FORM_string)
		return (const char *)attribute->bytes.bytes;
	struct cursor offsets = cursor_of(reader->sections[DEBUG_STR_OFFSETS]);
	uint8_t size = reader->dies.abbreviations->format.offset_size;
	cursor_seek(&offsets, reader->string_offsets_base);
	cursor_array(&offsets, attribute->number, size);
	uint64_t offset = cursor_unsigned(&offsets, size);
	return offsets.failed ? NULL : string_in(reader->sections[DEBUG_STR], offset);
}
