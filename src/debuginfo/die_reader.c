#include "debuginfo/die_reader.h"

#include <sys/param.h>

enum { PREFETCH_DISTANCE = 1024, CACHE_LINE = 64 };

static int16_t size_of_form(struct die_format format, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_flag:
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return format.address_size;
	case DW_FORM_ref_addr:
		return format.reference_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return format.offset_size;
	default:
		return VARYING_SIZE;
	}
}

static enum key key_of(uint64_t name)
{
	switch (name) {
	case DW_AT_name:
		return KEY_NAME;
	case DW_AT_byte_size:
		return KEY_BYTE_SIZE;
	case DW_AT_decl_line:
		return KEY_LINE;
	case DW_AT_type:
		return KEY_TYPE;
	case DW_AT_location:
		return KEY_LOCATION;
	case DW_AT_sibling:
		return KEY_SIBLING;
	case DW_AT_specification:
		return KEY_SPECIFICATION;
	case DW_AT_abstract_origin:
		return KEY_ORIGIN;
	case DW_AT_declaration:
		return KEY_DECLARATION;
	case DW_AT_signature:
		return KEY_SIGNATURE;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		return KEY_LINKAGE_NAME;
	case DW_AT_const_value:
		return KEY_CONSTANT;
	case DW_AT_high_pc:
	case DW_AT_ranges:
		return KEY_CODE;
	case DW_AT_language:
		return KEY_LANGUAGE;
	case DW_AT_str_offsets_base:
		return KEY_STRING_OFFSETS;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		return KEY_SPLIT_NAME;
	default:
		return KEY_COUNT;
	}
}

static void add_attribute(struct abbreviation *entry, enum key key, int16_t size)
{
	entry->attribute_count++;
	if (key != KEY_COUNT)
		entry->keys[key] = entry->attribute_count;
	entry->size =
		(int16_t)(entry->size == VARYING_SIZE || size == VARYING_SIZE ? VARYING_SIZE : entry->size + size);
}

static bool read_abbreviation(struct abbreviations *table, struct cursor *bytes, struct abbreviation *entry)
{
	*entry = (struct abbreviation){cursor_uleb(bytes), (uint32_t)table->attributes.count};
	if (!entry->code)
		return false;
	entry->tag = (uint16_t)cursor_uleb(bytes);
	entry->has_children = cursor_u8(bytes);
	for (;;) {
		uint64_t name = cursor_uleb(bytes), form = cursor_uleb(bytes);
		if (!name && !form)
			return !bytes->failed;
		if (entry->attribute_count == DIE_ATTRIBUTE_LIMIT || form > UINT16_MAX)
			return false;
		struct attribute_layout attribute = {(uint16_t)form, size_of_form(table->format, form), entry->size,
		                                     form == DW_FORM_implicit_const ? cursor_sleb(bytes) : 0};
		VEC_PUSH(&table->attributes, attribute);
		add_attribute(entry, key_of(name), attribute.size);
	}
}

static int by_code(const void *left, const void *right)
{
	return COMPARE(((const struct abbreviation *)left)->code, ((const struct abbreviation *)right)->code);
}

void abbreviations_read(struct abbreviations *table, struct cursor bytes, struct die_format format)
{
	bool is_sorted = true;
	table->format = format;
	table->entries.count = table->attributes.count = 0;
	for (struct abbreviation entry; read_abbreviation(table, &bytes, &entry);) {
		is_sorted &= !table->entries.count || VEC_LAST(&table->entries)->code < entry.code;
		VEC_PUSH(&table->entries, entry);
	}
	if (!is_sorted)
		VEC_SORT(&table->entries, by_code);
}

void abbreviations_free(struct abbreviations *table)
{
	VEC_FREE(&table->entries);
	VEC_FREE(&table->attributes);
}

/* Compilers number them from 1 without gaps. */
static inline const struct abbreviation *find_abbreviation(const struct abbreviations *table, uint64_t code)
{
	if (code - 1 < table->entries.count && table->entries.items[code - 1].code == code)
		return &table->entries.items[code - 1];
	const struct abbreviation *found = VEC_FLOOR(&table->entries, code, code);
	return found && found->code == code ? found : NULL;
}

static uint64_t take_number(struct cursor *bytes, int16_t size)
{
	if (size <= (int16_t)sizeof(uint64_t))
		return cursor_unsigned(bytes, (size_t)size);
	cursor_take(bytes, (uint64_t)size);
	return 0;
}

static void take_varying(struct cursor *bytes, struct die_format format, struct raw_attribute *attribute)
{
	if (attribute->form == DW_FORM_indirect) {
		attribute->form = (uint16_t)cursor_uleb(bytes);
		if (size_of_form(format, attribute->form) != VARYING_SIZE) {
			attribute->number = take_number(bytes, size_of_form(format, attribute->form));
			return;
		}
	}
	uint64_t size;
	switch (attribute->form) {
	case DW_FORM_string:
		size = strnlen((const char *)bytes->at, cursor_left(bytes)) + 1;
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		size = cursor_uleb(bytes);
		break;
	case DW_FORM_block1:
	case DW_FORM_block2:
	case DW_FORM_block4:
		size = take_number(bytes, attribute->form == DW_FORM_block1   ? 1
		                          : attribute->form == DW_FORM_block2 ? 2
		                                                              : 4);
		break;
	case DW_FORM_sdata:
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		attribute->number = cursor_leb128(bytes, attribute->form == DW_FORM_sdata);
		return;
	default:
		size = UINT64_MAX;
	}
	attribute->bytes.bytes = cursor_take(bytes, size);
	attribute->bytes.size = attribute->bytes.bytes ? size : 0;
}

/* Moves past the first `count` attributes. */
static void skip_varying(const struct abbreviations *table, const struct abbreviation *entry, size_t count,
                         struct cursor *bytes)
{
	const struct attribute_layout *layout = &table->attributes.items[entry->first_attribute];
	for (; count; count--, layout++) {
		if (layout->size == VARYING_SIZE)
			take_varying(bytes, table->format, &(struct raw_attribute){layout->form});
		else
			cursor_take(bytes, (uint64_t)layout->size);
	}
}

static inline void skip_attributes(const struct abbreviations *table, const struct abbreviation *entry,
                                   struct cursor *bytes)
{
	if (entry->size == VARYING_SIZE)
		skip_varying(table, entry, entry->attribute_count, bytes);
	else
		cursor_take(bytes, (uint64_t)entry->size);
}

struct raw_attribute die_reader_decode(const struct die_reader *reader, const struct raw_die *die, size_t index)
{
	const struct abbreviations *table = reader->abbreviations;
	const struct attribute_layout *layout = &table->attributes.items[die->abbreviation->first_attribute + index];
	struct cursor bytes = {reader->unit.bytes, die->attributes, reader->unit.bytes + reader->unit.size};
	struct raw_attribute attribute = {layout->form, (uint64_t)layout->constant};
	if (layout->offset == VARYING_SIZE)
		skip_varying(table, die->abbreviation, index, &bytes);
	else
		cursor_take(&bytes, (uint64_t)layout->offset);
	if (layout->size == VARYING_SIZE)
		take_varying(&bytes, table->format, &attribute);
	else if (layout->size)
		attribute.number = take_number(&bytes, layout->size);
	return bytes.failed ? (struct raw_attribute){0} : attribute;
}

bool die_reader_at(const struct die_reader *reader, uint64_t offset, struct raw_die *die)
{
	struct cursor bytes = cursor_of(reader->unit);
	cursor_seek(&bytes, offset);
	die->start = bytes.at;
	die->abbreviation = find_abbreviation(reader->abbreviations, cursor_uleb(&bytes));
	die->attributes = bytes.at;
	return die->abbreviation != NULL;
}

bool die_reader_first_child(const struct die_reader *reader, const struct raw_die *die, struct raw_die *child)
{
	struct cursor bytes = {reader->unit.bytes, die->attributes, reader->unit.bytes + reader->unit.size};
	skip_attributes(reader->abbreviations, die->abbreviation, &bytes);
	return die->abbreviation->has_children && die_reader_at(reader, cursor_position(&bytes), child);
}

/* Jumps hide from the processor that the walk goes through memory in order. */
static inline void prefetch_ahead(const struct cursor *bytes, uint64_t target)
{
	uint64_t end = MIN(target + PREFETCH_DISTANCE, (uint64_t)(bytes->end - bytes->start));
	for (uint64_t at = MAX(cursor_position(bytes) + PREFETCH_DISTANCE, target); at < end; at += CACHE_LINE)
		__builtin_prefetch(bytes->start + at);
}

const char *die_reader_walk(const struct die_reader *reader, const uint8_t *root, raw_die_visitor *visit, void *context)
{
	const struct abbreviations *table = reader->abbreviations;
	struct cursor bytes = cursor_of(reader->unit);
	struct raw_die die;
	if (!die_reader_at(reader, (uintptr_t)root - (uintptr_t)reader->unit.bytes, &die))
		return "an entry has no abbreviation";
	bytes.at = die.attributes;
	skip_attributes(table, die.abbreviation, &bytes);
	/* Lists of children that are open, and how many of the innermost of them the visitor does not want. */
	unsigned open = die.abbreviation->has_children, unwanted = 0;
	while (open && cursor_left(&bytes)) {
		die.start = bytes.at;
		uint64_t code = cursor_uleb(&bytes);
		if (!code) {
			open--;
			unwanted -= unwanted > 0;
			continue;
		}
		die.attributes = bytes.at;
		die.abbreviation = find_abbreviation(table, code);
		if (!die.abbreviation || open > DIE_DEPTH_LIMIT)
			return die.abbreviation ? "it nests too deeply" : "an entry has no abbreviation";
		skip_attributes(table, die.abbreviation, &bytes);
		bool goes_below = !bytes.failed && !unwanted && visit(context, &die, open - 1);
		if (!die.abbreviation->has_children)
			continue;
		uint64_t sibling = goes_below ? 0 : die_reader_reference(reader, &die, KEY_SIBLING);
		if (sibling > cursor_position(&bytes)) {
			prefetch_ahead(&bytes, sibling);
			cursor_seek(&bytes, sibling);
		} else {
			open++;
			unwanted += !goes_below;
		}
	}
	return bytes.failed ? "an entry is cut, or has an unknown form" : NULL;
}
