/* The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's runtime. */
#include "elf/go_table.h"

#include "base/memory.h"

enum { WORD = sizeof(uint64_t), HEADER_SIZE = 9 * WORD };
enum { FLAG_TOP_FRAME = 1, INLINING_INDEXES = 2, INLINING_TREE = 3 };
/* In words of moduledata. */
enum { MODULE_NAMES = 1, MODULE_TEXT = 22 };
/* Bytes into a function's entry. */
enum {
	AT_NAME = 4,
	AT_SIZES = 16,
	AT_FILES = 20,
	AT_LINES = 24,
	AT_TABLE_COUNT = 28,
	AT_UNIT = 32,
	AT_FIRST_LINE = 36
};
/* Go inlines a few levels deep; this ends the cycles of a damaged tree. */
enum { INLINING_LIMIT = 256 };

static const struct format {
	uint32_t magic;
	bool has_first_lines;
	uint8_t module_function_data; /* In words of moduledata. */
	uint8_t entry_size, call_size, call_name_at;
} formats[] = {
	{0xfffffff0, false, 38, 40, 20, 12}, /* Go 1.18 */
	{0xfffffff1, true, 40, 44, 16, 4},   /* Go 1.20 */
};

struct go_table {
	const struct format *format;
	struct span names, unit_files, file_names, values, entries, function_data;
	link_addr text;
	size_t function_count;
	uint8_t instruction_unit;
};

static struct cursor cursor_at(struct span span, uint64_t position)
{
	struct cursor cursor = cursor_of(span);
	cursor_seek(&cursor, position);
	return cursor;
}

static struct span span_from(struct span span, uint64_t position)
{
	struct cursor cursor = cursor_at(span, position);
	return (struct span){cursor.at, cursor_left(&cursor)};
}

static uint64_t number_at(struct span span, uint64_t position, size_t size)
{
	struct cursor cursor = cursor_at(span, position);
	return cursor_unsigned(&cursor, size);
}

static uint32_t u32_at(struct span span, uint64_t position)
{
	return (uint32_t)number_at(span, position, sizeof(uint32_t));
}

static const char *string_at(struct span span, uint64_t position)
{
	struct cursor cursor = cursor_at(span, position);
	return cursor_string(&cursor);
}

static uint64_t pointer_at(struct elf_file *file, link_addr start, uint64_t word)
{
	link_addr address = {start.value + word * WORD};
	const struct elf_relocation *relocation = file->type == ET_DYN ? elf_relocation_at(file, address) : NULL;
	return relocation ? (uint64_t)relocation->addend : number_at(elf_bytes_at(file, address), 0, WORD);
}

static const struct format *format_of(struct span header)
{
	for (size_t i = 0; header.size >= HEADER_SIZE && i < COUNT_OF(formats); i++) {
		if (u32_at(header, 0) == formats[i].magic && !number_at(header, 4, 2) && header.bytes[7] == WORD)
			return &formats[i];
	}
	return NULL;
}

/* The table has no section of its own in every kind of link, but the module's description starts with its address. */
static struct go_table *open_through_module(struct elf_file *file, link_addr module)
{
	link_addr address = {pointer_at(file, module, 0)};
	struct span header = address.value ? elf_bytes_at(file, address) : (struct span){0};
	struct go_table table = {format_of(header)};
	if (!table.format ||
	    pointer_at(file, module, MODULE_NAMES) != address.value + number_at(header, 4UL * WORD, WORD))
		return NULL;
	struct span *parts[] = {&table.names, &table.unit_files, &table.file_names, &table.values, &table.entries};
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		*parts[i] = span_from(header, number_at(header, (4 + i) * WORD, WORD));
	table.instruction_unit = header.bytes[6];
	table.function_count = number_at(header, WORD, WORD);
	table.text.value = pointer_at(file, module, MODULE_TEXT);
	table.function_data =
		elf_bytes_at(file, (link_addr){pointer_at(file, module, table.format->module_function_data)});
	if (table.function_count >= table.entries.size / WORD || !table.instruction_unit)
		return NULL;
	return memcpy(memory_zeroed(1, sizeof(table)), &table, sizeof(table));
}

struct go_table *go_table_open(struct elf_file *file)
{
	const struct elf_section *section = elf_section_named(file, ".go.module");
	section = section ? section : elf_section_named(file, ".noptrdata");
	if (!section || !file->is_64_bit || file->is_big_endian)
		return NULL;
	size_t size = elf_bytes_at(file, section->address).size;
	struct go_table *table = NULL;
	for (uint64_t at = 0; !table && at < section->size && at < size; at += WORD)
		table = open_through_module(file, (link_addr){section->address.value + at});
	return table;
}

size_t go_function_count(const struct go_table *table)
{
	return table->function_count;
}

/* The entries start with an index: for each function, where its code and its entry are; then where the code ends. */
static link_addr function_start(const struct go_table *table, size_t index)
{
	return (link_addr){table->text.value + u32_at(table->entries, index * WORD)};
}

bool go_function_number(const struct go_table *table, size_t index, struct go_function *function)
{
	struct span entry = span_from(table->entries, u32_at(table->entries, index * WORD + sizeof(uint32_t)));
	if (entry.size < table->format->entry_size)
		return false;
	uint8_t flags = entry.bytes[table->format->entry_size - 3];
	*function = (struct go_function){{function_start(table, index), function_start(table, index + 1)},
	                                 string_at(table->names, u32_at(entry, AT_NAME)),
	                                 table->format->has_first_lines ? u32_at(entry, AT_FIRST_LINE) : 0,
	                                 flags & FLAG_TOP_FRAME,
	                                 entry};
	return *function->name && function->range.start.value < function->range.end.value;
}

bool go_function_at(const struct go_table *table, link_addr address, struct go_function *function)
{
	size_t low = 0, high = table->function_count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (function_start(table, middle).value <= address.value)
			low = middle + 1;
		else
			high = middle;
	}
	return low && go_function_number(table, low - 1, function) && link_range_has(function->range, address);
}

/* A list of steps: a change of the value in zigzag form, and how much code it then holds for. -1 where none does. */
static int32_t value_at(const struct go_table *table, const struct go_function *function, uint32_t list,
                        link_addr address)
{
	struct cursor steps = cursor_at(table->values, list);
	uint32_t value = UINT32_MAX;
	for (uint64_t end = function->range.start.value; list;) {
		uint32_t change = (uint32_t)cursor_uleb(&steps);
		if (steps.failed || (!change && end != function->range.start.value))
			break;
		value += (change >> 1) ^ -(change & 1);
		end += (uint64_t)(uint32_t)cursor_uleb(&steps) * table->instruction_unit;
		if (address.value < end)
			return (int32_t)value;
	}
	return -1;
}

int32_t go_frame_size_at(const struct go_table *table, const struct go_function *function, link_addr address)
{
	return value_at(table, function, u32_at(function->entry, AT_SIZES), address);
}

static struct go_frame frame_at(const struct go_table *table, const struct go_function *function, link_addr address)
{
	struct go_frame frame = {function->name, .first_line = function->first_line};
	int32_t file = value_at(table, function, u32_at(function->entry, AT_FILES), address);
	int32_t line = value_at(table, function, u32_at(function->entry, AT_LINES), address);
	if (file < 0 || line < 0)
		return frame;
	uint64_t place = ((uint64_t)u32_at(function->entry, AT_UNIT) + (uint32_t)file) * sizeof(uint32_t);
	const char *name = string_at(table->file_names, u32_at(table->unit_files, place));
	frame.file = *name ? name : NULL;
	frame.line = (uint32_t)line;
	return frame;
}

/* The innermost call that was inlined at the address; empty where there is none. */
static struct span inlined_call_at(const struct go_table *table, const struct go_function *function, link_addr address)
{
	const struct format *format = table->format;
	uint64_t list_count = u32_at(function->entry, AT_TABLE_COUNT);
	if (list_count <= INLINING_INDEXES || function->entry.bytes[format->entry_size - 1] <= INLINING_TREE)
		return (struct span){0};
	struct span lists = span_from(function->entry, format->entry_size);
	int32_t index = value_at(table, function, u32_at(lists, INLINING_INDEXES * sizeof(uint32_t)), address);
	uint64_t tree = u32_at(lists, (list_count + INLINING_TREE) * sizeof(uint32_t));
	return index < 0 ? (struct span){0}
	                 : span_from(table->function_data, tree + (uint64_t)index * format->call_size);
}

size_t go_frames_at(const struct go_table *table, link_addr address, struct go_frame *frames, size_t limit)
{
	const struct format *format = table->format;
	struct go_function function;
	size_t count = 0;
	if (!limit || !go_function_at(table, address, &function))
		return 0;
	for (unsigned depth = 0;; depth++) {
		/* Past the limit the last place is written again, so that it ends up with the real function. */
		count += count < limit;
		struct go_frame *frame = &frames[count - 1];
		*frame = frame_at(table, &function, address);
		struct span call = span_from(inlined_call_at(table, &function, address), format->call_name_at);
		const char *name = string_at(table->names, u32_at(call, 0));
		address.value = function.range.start.value + u32_at(call, sizeof(uint32_t));
		if (!call.size || !*name || !link_range_has(function.range, address) || depth == INLINING_LIMIT)
			return count;
		frame->name = name;
		frame->first_line = format->has_first_lines ? u32_at(call, 2 * sizeof(uint32_t)) : 0;
	}
}
