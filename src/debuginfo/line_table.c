/* A unit's line table. libdw builds and sorts every row even to name one file, which takes longer on a large unit
 * than a whole report. Here the program runs once to leave checkpoints, and a lookup replays from the nearest. */
#include "base/sort.h"
#include "debuginfo/location.h"
#include "debuginfo/unit_index.h"

#include <inttypes.h>

enum { ROWS_PER_CHECKPOINT = 24, FORMAT_LIMIT = UINT8_MAX };

struct file_entry {
	const char *name;
	uint64_t folder;
	const char *path; /* Made on first use. */
};

typedef VEC(struct file_entry) entry_vec;

struct row {
	uint64_t address;
	uint32_t file, line, column, discriminator;
};

struct checkpoint {
	struct row row;
	size_t position; /* In the program, just after the row. */
};

/* The rows of one run of code. */
struct sequence {
	struct row first;
	size_t first_checkpoint, checkpoint_count;
};

typedef VEC(struct sequence) sequence_vec;

struct line_table {
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
	entry_vec folders, files;
	struct cursor program;
	struct unit_sources sources; /* Made on first use. */
	uint64_t address_shift;
	bool has_checkpoints;
	VEC(struct checkpoint) checkpoints;
};

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	VEC_FREE(&table->folders);
	VEC_FREE(&table->files);
	VEC_FREE(&table->checkpoints);
	free(table);
}

struct header_reader {
	struct cursor cursor;
	struct dwarf_file *file;
	uint8_t offset_size;
};

static const char *string_at(struct dwarf_file *file, enum debug_section section, uint64_t offset)
{
	struct cursor strings = dwarf_file_cursor(file, section, offset);
	return cursor_string(&strings);
}

/* A field of a version 5 entry, as text or as a number. */
static uint64_t read_field(struct header_reader *reader, uint64_t form, const char **text)
{
	struct cursor *cursor = &reader->cursor;
	switch (form) {
	case DW_FORM_string:
		*text = cursor_string(cursor);
		return 0;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		*text = string_at(reader->file, form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR,
		                  cursor_unsigned(cursor, reader->offset_size));
		return 0;
	case DW_FORM_udata:
		return cursor_uleb(cursor);
	case DW_FORM_data1:
		return cursor_u8(cursor);
	case DW_FORM_data2:
		return cursor_u16(cursor);
	case DW_FORM_data4:
		return cursor_u32(cursor);
	case DW_FORM_data8:
		return cursor_u64(cursor);
	case DW_FORM_data16:
	case DW_FORM_block:
		cursor_take(cursor, form == DW_FORM_block ? cursor_uleb(cursor) : 16);
		return 0;
	default:
		cursor_fail(cursor);
		return 0;
	}
}

static void read_described_entries(struct header_reader *reader, entry_vec *entries)
{
	struct cursor *cursor = &reader->cursor;
	struct {
		uint64_t content, form;
	} formats[FORMAT_LIMIT];
	uint8_t format_count = cursor_u8(cursor);
	for (unsigned i = 0; i < format_count; i++) {
		formats[i].content = cursor_uleb(cursor);
		formats[i].form = cursor_uleb(cursor);
	}
	for (uint64_t left = cursor_uleb(cursor); left && format_count && !cursor->failed; left--) {
		struct file_entry entry = {""};
		for (unsigned i = 0; i < format_count; i++) {
			const char *text = "";
			uint64_t number = read_field(reader, formats[i].form, &text);
			if (formats[i].content == DW_LNCT_path)
				entry.name = text;
			else if (formats[i].content == DW_LNCT_directory_index)
				entry.folder = number;
		}
		VEC_PUSH(entries, entry);
	}
}

/* Before version 5 both lists count from 1. */
static void read_plain_entries(struct cursor *cursor, struct line_table *table)
{
	VEC_PUSH(&table->folders, (struct file_entry){""});
	VEC_PUSH(&table->files, (struct file_entry){""});
	for (const char *name; (name = cursor_string(cursor))[0];)
		VEC_PUSH(&table->folders, (struct file_entry){name});
	for (const char *name; (name = cursor_string(cursor))[0];) {
		VEC_PUSH(&table->files, (struct file_entry){name, cursor_uleb(cursor)});
		cursor_uleb(cursor); /* Its time and size. */
		cursor_uleb(cursor);
	}
}

static bool read_header(struct dwarf_file *file, uint64_t offset, struct line_table *table)
{
	struct header_reader reader = {.file = file};
	struct cursor section = dwarf_file_cursor(file, DEBUG_LINE, offset), *header = &reader.cursor;
	struct cursor whole = take_length_prefixed(&section, &reader.offset_size);
	uint16_t version = cursor_u16(&whole);
	cursor_take(&whole, version >= 5 ? 2 : 0); /* The sizes of addresses and segments. */
	*header = cursor_slice(&whole, cursor_unsigned(&whole, reader.offset_size));
	table->instruction_size = cursor_u8(header);
	cursor_take(header, version >= 4 ? 2 : 1); /* Operations in an instruction, and is_stmt. */
	table->line_base = (int8_t)cursor_u8(header);
	table->line_range = cursor_u8(header);
	table->opcode_base = cursor_u8(header);
	table->operand_counts = cursor_take(header, (uint64_t)table->opcode_base - 1);
	if (version >= 5) {
		read_described_entries(&reader, &table->folders);
		read_described_entries(&reader, &table->files);
	} else {
		read_plain_entries(header, table);
	}
	if (header->failed || version < 2 || version > 5 || !table->line_range)
		return false;
	table->program = cursor_slice(&whole, cursor_left(&whole));
	return true;
}

static struct line_table *table_of(struct unit_state *unit)
{
	if (unit->lines)
		return unit->lines;
	Dwarf_Attribute attribute;
	uint64_t offset;
	unit->lines = memory_zeroed(1, sizeof(*unit->lines));
	unit->lines->program = cursor_over(NULL, 0);
	if (attribute_raw(unit, dwarf_attr(&unit->unit.die, DW_AT_stmt_list, &attribute), &offset) &&
	    !read_header(unit->file, offset, unit->lines)) {
		unit->lines->files.count = 0;
		notices_add(unit->unit.debuginfo->host.notices, NOTICE_WARNING,
		            "%s: the line table at 0x%" PRIx64 " is malformed, so its source lines are left out",
		            unit->file->elf->path, offset);
	}
	return unit->lines;
}

static const char *path_from(struct arena *arena, const char *folder, const char *name)
{
	return name[0] == '/' || !folder || !folder[0] ? name : arena_format(arena, "%s/%s", folder, name);
}

/* Folder 0 is the compiler's own, which the others may be relative to. */
static const char *root_of(struct unit_state *unit, const struct line_table *table)
{
	return table->folders.count && table->folders.items[0].name[0]
	               ? table->folders.items[0].name
	               : die_own_string(&unit->unit.die, DW_AT_comp_dir);
}

struct unit_sources unit_sources(struct unit_state *unit)
{
	struct line_table *table = table_of(unit);
	if (table->sources.folders || !table->folders.count)
		return table->sources;
	struct arena *arena = &unit->unit.debuginfo->arena;
	const char **folders = ARENA_NEW(arena, const char *, table->folders.count);
	const char *root = root_of(unit, table), *name = die_own_string(&unit->unit.die, DW_AT_name);
	for (size_t i = 0; i < table->folders.count; i++)
		folders[i] = path_from(arena, root, table->folders.items[i].name);
	return table->sources =
	               (struct unit_sources){name ? path_from(arena, root, name) : NULL, folders, table->folders.count};
}

const char *unit_file_name(struct unit_state *unit, uint64_t index)
{
	unit = unit->skeleton ? unit->skeleton : unit;
	struct line_table *table = table_of(unit);
	struct file_entry *file = index < table->files.count ? &table->files.items[index] : NULL;
	if (!file || file->path || !file->name[0])
		return file ? file->path : NULL;
	struct arena *arena = &unit->unit.debuginfo->arena;
	const char *folder =
		file->folder && file->folder < table->folders.count ? table->folders.items[file->folder].name : NULL;
	return file->path = path_from(arena, root_of(unit, table), path_from(arena, folder, file->name));
}

enum step { STEP_ROW, STEP_SEQUENCE_END, STEP_PROGRAM_END };

static const struct row first_row = {.file = 1, .line = 1};

/* Returns whether it ends the sequence. */
static bool run_extended_opcode(const struct line_table *table, struct cursor *program, struct row *row)
{
	struct cursor operands = cursor_slice(program, cursor_uleb(program));
	uint8_t opcode = cursor_u8(&operands);
	if (opcode == DW_LNE_set_address)
		row->address =
			shifted_address(cursor_unsigned(&operands, cursor_left(&operands)), table->address_shift);
	else if (opcode == DW_LNE_set_discriminator)
		row->discriminator = (uint32_t)cursor_uleb(&operands);
	return opcode == DW_LNE_end_sequence;
}

static void run_standard_opcode(const struct line_table *table, uint8_t opcode, struct cursor *program, struct row *row)
{
	switch (opcode) {
	case DW_LNS_advance_pc:
		row->address += cursor_uleb(program) * table->instruction_size;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_sleb(program);
		break;
	case DW_LNS_set_file:
		row->file = (uint32_t)cursor_uleb(program);
		break;
	case DW_LNS_set_column:
		row->column = (uint32_t)cursor_uleb(program);
		break;
	case DW_LNS_const_add_pc:
		row->address +=
			(uint64_t)((UINT8_MAX - table->opcode_base) / table->line_range) * table->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_u16(program);
		break;
	default:
		for (unsigned left = table->operand_counts[opcode - 1]; left; left--)
			cursor_uleb(program);
	}
}

static inline enum step next_row(const struct line_table *table, struct cursor *program, struct row *row)
{
	row->discriminator = 0;
	while (cursor_left(program)) {
		uint8_t opcode = cursor_u8(program);
		if (opcode >= table->opcode_base) {
			uint8_t advance = (uint8_t)(opcode - table->opcode_base);
			row->address += (uint64_t)(advance / table->line_range) * table->instruction_size;
			row->line += (uint32_t)(table->line_base + advance % table->line_range);
			return STEP_ROW;
		}
		if (opcode == DW_LNS_copy)
			return STEP_ROW;
		if (opcode)
			run_standard_opcode(table, opcode, program, row);
		else if (run_extended_opcode(table, program, row))
			return STEP_SEQUENCE_END;
	}
	return STEP_PROGRAM_END;
}

static enum step mark_sequence(struct line_table *table, struct cursor *program, struct link_range code,
                               sequence_vec *sequences)
{
	size_t known = table->checkpoints.count;
	struct row row = first_row;
	enum step step;
	for (unsigned until_next = 0; (step = next_row(table, program, &row)) == STEP_ROW; until_next--) {
		if (until_next)
			continue;
		VEC_PUSH(&table->checkpoints, (struct checkpoint){row, cursor_position(program)});
		until_next = ROWS_PER_CHECKPOINT;
	}
	if (table->checkpoints.count > known &&
	    !link_range_has(code, (link_addr){table->checkpoints.items[known].row.address}))
		table->checkpoints.count = known;
	/* One at the very end would hide the sequence that starts there. */
	while (table->checkpoints.count > known && VEC_LAST(&table->checkpoints)->row.address >= row.address)
		table->checkpoints.count--;
	if (table->checkpoints.count > known)
		VEC_PUSH(sequences, (struct sequence){table->checkpoints.items[known].row, known,
		                                      table->checkpoints.count - known});
	return step;
}

static int by_address(const void *left, const void *right)
{
	const struct checkpoint *a = left, *b = right;
	return a->row.address != b->row.address ? COMPARE(a->row.address, b->row.address)
	                                        : COMPARE(a->position, b->position);
}

static uint32_t declared_line_at(struct debuginfo *debuginfo, link_addr address)
{
	Dwarf_Die function;
	Dwarf_Attribute attribute;
	Dwarf_Word line;
	bool is_known = debuginfo_subprogram_at(debuginfo, address, &function) &&
	                dwarf_formudata(die_inherited(debuginfo, &function, DW_AT_decl_line, &attribute), &line) == 0;
	return is_known ? (uint32_t)line : 0;
}

/* Functions that the linker folded into one each keep their rows. Those of the function that gives the address its
 * name and types start soonest after its declaration. */
static const struct sequence *sequence_of_named_function(struct debuginfo *debuginfo, const struct sequence *first,
                                                         const struct sequence *end)
{
	uint32_t declared = declared_line_at(debuginfo, (link_addr){first->first.address});
	const struct sequence *best = first;
	for (const struct sequence *other = first + 1; other < end; other++)
		if (other->first.line - declared < best->first.line - declared)
			best = other;
	return best;
}

static void drop_folded_sequences(struct unit_state *unit, sequence_vec *sequences)
{
	struct line_table *table = unit->lines;
	VEC_SORT_BY(sequences, first.address);
	AUTO_VEC VEC(struct checkpoint) kept = {0};
	const struct sequence *last = sequences->items + sequences->count;
	for (const struct sequence *first = sequences->items, *end = first; first < last; first = end) {
		while (end < last && end->first.address == first->first.address)
			end++;
		const struct sequence *chosen =
			end - first > 1 ? sequence_of_named_function(unit->unit.debuginfo, first, end) : first;
		for (size_t i = 0; i < chosen->checkpoint_count; i++)
			VEC_PUSH(&kept, table->checkpoints.items[chosen->first_checkpoint + i]);
	}
	table->checkpoints.count = 0;
	VEC_EACH (checkpoint, &kept)
		VEC_PUSH(&table->checkpoints, *checkpoint);
}

static void mark_checkpoints(struct unit_state *unit)
{
	struct line_table *table = unit->lines;
	struct cursor program = table->program;
	AUTO_VEC sequence_vec sequences = {0};
	table->has_checkpoints = true;
	table->address_shift = unit->unit.debuginfo->host.address_shift;
	while (mark_sequence(table, &program, unit->unit.debuginfo->units->code, &sequences) != STEP_PROGRAM_END)
		continue;
	if (sequences.count > 1)
		drop_folded_sequences(unit, &sequences);
	VEC_SORT(&table->checkpoints, by_address);
}

struct source_line unit_line_at(struct unit_state *unit, link_addr address)
{
	struct line_table *table = table_of(unit);
	if (!table->has_checkpoints)
		mark_checkpoints(unit);
	const struct checkpoint *start = VEC_FLOOR(&table->checkpoints, row.address, address.value);
	if (!start)
		return (struct source_line){0};
	struct cursor program = table->program;
	cursor_seek(&program, start->position);
	for (struct row row = start->row, next = row;; row = next) {
		enum step step = next_row(table, &program, &next);
		if (step != STEP_PROGRAM_END && next.address > address.value)
			return (struct source_line){unit_file_name(unit, row.file), row.line, row.column,
			                            row.discriminator};
		if (step != STEP_ROW)
			return (struct source_line){0};
	}
}
