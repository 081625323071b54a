#include "query/dimensions.h"

#include "base/clock.h"
#include "base/compare_text.h"
#include "base/hash.h"
#include "elf/symbol_suffix.h"
#include "perfdata/data_source.h"
#include "query/overloads.h"
#include "query/type_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#define VALUE(name) static struct dimension_value name##_value(const struct place *place)
#define TEXT(name)                                                                                                     \
	static const char *name##_text(const struct place *place, __attribute__((unused)) struct arena *arena)
#define DESCRIBE(name)                                                                                                 \
	static void name##_describe(const struct place *place, __attribute__((unused)) struct arena *arena,            \
	                            struct fact *facts)

static struct fact text_fact(const char *text)
{
	return (struct fact){FACT_TEXT, .text = text};
}

static struct fact number_fact(bool is_known, uint64_t number)
{
	return (struct fact){is_known ? FACT_NUMBER : FACT_NULL, number};
}

static bool is_listed(struct name_list list, const char *name)
{
	return name && bsearch(&name, list.items, list.count, sizeof(*list.items), by_text);
}

/* Threads, CPUs and time. A profile keeps one copy of each text, so its address stands for it. */

VALUE(comm)
{
	return (struct dimension_value){{(uintptr_t)place_thread(place)->comm}};
}

TEXT(comm)
{
	return place_thread(place)->comm;
}

DESCRIBE(comm)
{
	facts[0] = text_fact(place_thread(place)->comm);
}

VALUE(thread)
{
	return (struct dimension_value){{(uintptr_t)place_thread(place)->comm, place_thread(place)->tid}};
}

TEXT(thread)
{
	return arena_format(arena, "%7d:%s", (int32_t)place_thread(place)->tid, place_thread(place)->comm);
}

DESCRIBE(thread)
{
	const struct profile_thread *thread = place_thread(place);
	facts[0] = number_fact(thread->pid != NO_TASK, thread->pid);
	facts[1] = number_fact(thread->tid != NO_TASK, thread->tid);
	facts[2] = text_fact(thread->comm);
}

VALUE(host)
{
	return (struct dimension_value){{(uintptr_t)place_thread(place)->host}};
}

TEXT(host)
{
	return place_thread(place)->host ?: "[unknown]";
}

DESCRIBE(host)
{
	facts[0] = text_fact(place_thread(place)->host);
}

VALUE(cpu)
{
	return (struct dimension_value){{place->tally->cpu}};
}

TEXT(cpu)
{
	return arena_format(arena, "%.3d", (int32_t)place->tally->cpu);
}

DESCRIBE(cpu)
{
	facts[0] = number_fact(place->tally->cpu != NO_CPU, place->tally->cpu);
}

VALUE(time)
{
	return (struct dimension_value){{place->tally->time}};
}

TEXT(time)
{
	uint64_t time = place->tally->time;
	bool is_fine = time % 1000;
	return arena_format(arena, "%" PRIu64 ".%0*" PRIu64, time / NANOSECONDS_PER_SECOND, is_fine ? 9 : 6,
	                    time % NANOSECONDS_PER_SECOND / (is_fine ? 1 : 1000));
}

DESCRIBE(time)
{
	facts[0] = number_fact(true, place->tally->time);
}

VALUE(memory)
{
	return (struct dimension_value){{hash_string(data_source_level(place->tally->data_source).text)}};
}

TEXT(memory)
{
	return arena_string(arena, data_source_level(place->tally->data_source).text);
}

DESCRIBE(memory)
{
	facts[0] = text_fact(memory_text(place, arena));
}

/* Samples that touch no data keep their own rows, as they do by type. */
TEXT(owner)
{
	const struct attribution *attribution = place_attribution(place);
	const char *owner = place->profile->sites.items[place->tally->site].owner;
	return owner ? owner : attribution_is_typed(attribution) ? "(unknown)" : attribution->name;
}

VALUE(owner)
{
	return (struct dimension_value){{hash_string(owner_text(place, NULL))}};
}

DESCRIBE(owner)
{
	facts[0] = text_fact(owner_text(place, arena));
}

/* Code. */

VALUE(binary)
{
	return (struct dimension_value){{place->location->binary}};
}

TEXT(binary)
{
	return place_binary_name(place);
}

DESCRIBE(binary)
{
	facts[0] = text_fact(place_binary_name(place));
}

static bool binary_is_listed(const struct place *place, struct name_list names)
{
	VEC_EACH (known, &place->profile->binary_paths)
		if (known->binary == place->location->binary &&
		    (is_listed(names, known->path) || is_listed(names, basename(known->path))))
			return true;
	return is_listed(names, place_binary_name(place)) ||
	       (place_binary(place) && is_listed(names, place_binary(place)->path));
}

static const char *build_id_of(const struct place *place)
{
	return place_binary(place) ? place_binary(place)->build_id : NULL;
}

VALUE(build_id)
{
	return (struct dimension_value){{(uintptr_t)build_id_of(place)}};
}

static const char *build_id_label(const struct place *place, __attribute__((unused)) struct arena *arena)
{
	return build_id_of(place) ?: "[none]";
}

DESCRIBE(build_id)
{
	facts[0] = text_fact(build_id_of(place));
}

VALUE(address)
{
	const struct code_location *location = place->location;
	return (struct dimension_value){{location->binary, location->address.value, (uintptr_t)place->inlined_name}};
}

VALUE(symbol)
{
	if (place->inlined_name)
		return (struct dimension_value){{place->location->binary, 0, (uintptr_t)place->inlined_name}};
	if (!place_function(place))
		return address_value(place);
	return (struct dimension_value){{place->location->binary, place->location->function, 1}};
}

static const char *shown_name(const struct place *place, struct arena *arena)
{
	return place_function(place) && !place->inlined_name
	               ? function_shown_name(place->profile, place_function(place), arena)
	               : place->inlined_name;
}

static const char *code_text(const struct place *place, bool with_offset, struct arena *arena)
{
	const char *name = shown_name(place, arena), *inlined = place->inlined_name ? " (inlined)" : "";
	char level = place->location->is_kernel ? 'k' : '.';
	if (!name)
		return arena_format(arena, "[%c] 0x%016" PRIx64, level, place->location->address.value);
	return with_offset ? arena_format(arena, "[%c] %s+0x%" PRIx64 "%s", level, name, place_offset(place), inlined)
	                   : arena_format(arena, "[%c] %s%s", level, name, inlined);
}

TEXT(symbol)
{
	return code_text(place, false, arena);
}

TEXT(address)
{
	return code_text(place, true, arena);
}

/* With what the address adds to the symbol. */
DESCRIBE(symbol)
{
	facts[0] = text_fact(place_function_name(place));
	facts[1] = text_fact(place_binary_name(place));
	facts[2] = (struct fact){FACT_FLAG, place->inlined_name != NULL};
	facts[3] = number_fact(place_function(place), place_offset(place));
	facts[4] = (struct fact){FACT_ADDRESS, place->location->address.value};
}

static bool symbol_is_listed(const struct place *place, struct name_list names)
{
	AUTO_ARENA struct arena scratch = {0};
	return is_listed(names, place_function_name(place)) || is_listed(names, shown_name(place, &scratch)) ||
	       (place_function(place) && !place->inlined_name && is_listed(names, place_function(place)->name));
}

VALUE(file)
{
	return (struct dimension_value){{(uintptr_t)place->line.file}};
}

TEXT(file)
{
	return place->line.file ? basename(place->line.file) : "[unknown]";
}

VALUE(line)
{
	return place->line.file ? (struct dimension_value){{(uintptr_t)place->line.file, place->line.line, 1}}
	                        : address_value(place);
}

TEXT(line)
{
	const char *name = place_function_name(place);
	if (place->line.file)
		return arena_format(arena, "%s:%u", basename(place->line.file), place->line.line);
	return name ? arena_format(arena, "%s+%" PRIu64, name, place_offset(place))
	            : arena_format(arena, "%s[%" PRIx64 "]", place_binary_name(place), place->location->address.value);
}

DESCRIBE(line)
{
	facts[0] = text_fact(place->line.file);
	facts[1] = number_fact(place->line.file, place->line.line);
}

/* Data. */

VALUE(type)
{
	return (struct dimension_value){{attribution_type_key(place_attribution(place))}};
}

TEXT(type)
{
	return place_attribution(place)->name;
}

static const char *with_layout(const struct place *place, const char *text, struct arena *arena)
{
	uint32_t number =
		place->profile->answers.items[place->profile->sites.items[place->tally->site].answer].layout_number;
	return number ? arena_format(arena, "%s [layout %u]", text, number) : text;
}

TEXT(laid_out_type)
{
	return with_layout(place, type_text(place, arena), arena);
}

static bool has_offset(const struct attribution *attribution)
{
	return attribution->kind == ATTRIBUTION_FIELD || attribution->kind == ATTRIBUTION_SCALAR;
}

/* With what the field adds to the type. */
DESCRIBE(type)
{
	const struct attribution *attribution = place_attribution(place);
	bool is_record = attribution_is_record(attribution);
	facts[0] = text_fact(attribution->name);
	facts[1] = is_record ? (struct fact){FACT_ADDRESS, type_identity(attribution->type)} : (struct fact){FACT_NULL};
	facts[2] = text_fact(is_record ? "record" : attribution_kind_key(attribution->kind));
	facts[3] = number_fact(has_offset(attribution), attribution->offset);
	facts[4] = text_fact(attribution->field);
}

static bool type_is_listed(const struct place *place, struct name_list names)
{
	VEC_EACH (name, &names)
		if (attribution_has_name(place_attribution(place), *name))
			return true;
	return false;
}

VALUE(field)
{
	const struct attribution *attribution = place_attribution(place);
	if (attribution->kind == ATTRIBUTION_NO_FIELD)
		return (struct dimension_value){
			{attribution_type_key(attribution), UINT64_MAX, (uintptr_t)attribution->field}};
	return (struct dimension_value){
		{attribution_type_key(attribution), attribution->offset, (uintptr_t)attribution->field}};
}

TEXT(field)
{
	return with_layout(place, attribution_field_label(place_attribution(place), arena), arena);
}

static uint64_t cache_line_of(const struct place *place)
{
	const struct attribution *attribution = place_attribution(place);
	return attribution->kind == ATTRIBUTION_NO_FIELD ? UINT64_MAX
	                                                 : attribution->offset / place->profile->cache_line_size;
}

VALUE(cache_line)
{
	return (struct dimension_value){{attribution_type_key(place_attribution(place)), cache_line_of(place)}};
}

TEXT(cache_line)
{
	const char *type = laid_out_type_text(place, arena);
	return cache_line_of(place) == UINT64_MAX
	               ? arena_format(arena, "%s: cache-line ?", type)
	               : arena_format(arena, "%s: cache-line %" PRIu64, type, cache_line_of(place));
}

DESCRIBE(cache_line)
{
	type_describe(place, arena, facts);
	facts[3] = number_fact(has_offset(place_attribution(place)), cache_line_of(place));
}

static const struct allocation *allocation_of(const struct place *place)
{
	return place->tally->allocation == NO_ID ? NULL : &place->profile->allocations.items[place->tally->allocation];
}

VALUE(alloc)
{
	const struct allocation *row = allocation_of(place);
	if (!row)
		return (struct dimension_value){{0, 0, UINT64_MAX}};
	return (struct dimension_value){
		{(uintptr_t)row->function, (uintptr_t)row->line.file, (uint64_t)row->kind << 32 | row->line.line}};
}

TEXT(alloc)
{
	return allocation_label(allocation_of(place), arena);
}

DESCRIBE(alloc)
{
	const struct allocation *row = allocation_of(place);
	facts[0] = text_fact(alloc_text(place, arena));
	facts[1] = text_fact(row ? allocation_kind_key(row->kind) : NULL);
	facts[2] = text_fact(row ? row->function : NULL);
	facts[3] = text_fact(row ? row->line.file : NULL);
	facts[4] = number_fact(row && row->line.file, row ? row->line.line : 0);
}

/* What a rebuild leaves alone: no address, offset, array index or suffix of a clone. */

static const char *lasting_field(const struct place *place, struct arena *arena)
{
	const char *field = place_attribution(place)->field;
	if (!field || !*field)
		return NULL;
	char *plain = arena_string(arena, field), *end = plain;
	for (; *field; field++)
		if (!isdigit((unsigned char)*field) || end == plain || end[-1] != '[')
			*end++ = *field;
	*end = '\0';
	return plain;
}

TEXT(lasting_field)
{
	const char *field = lasting_field(place, arena);
	return field ? arena_format(arena, "%s (%s)", type_text(place, arena), field) : type_text(place, arena);
}

DESCRIBE(lasting_field)
{
	facts[0] = text_fact(type_text(place, arena));
	facts[1] = text_fact(lasting_field(place, arena));
}

TEXT(lasting_symbol)
{
	const char *name = shown_name(place, arena) ?: "[unknown]";
	return arena_format(arena, "%.*s", (int)length_before_shown_suffixes(name), name);
}

DESCRIBE(lasting_symbol)
{
	facts[0] = text_fact(lasting_symbol_text(place, arena));
}

/* Any edit above a site changes its line. */
TEXT(lasting_alloc)
{
	const struct allocation *row = allocation_of(place);
	return row && row->function ? row->function : alloc_text(place, arena);
}

DESCRIBE(lasting_alloc)
{
	facts[0] = text_fact(lasting_alloc_text(place, arena));
}

#define FUNCTIONS(name) .value = name##_value, .text = name##_text

static const struct dimension dimensions[] = {
	{"comm", NULL, "Command", BASIS_THREAD, .wants = {.commands = true}, FUNCTIONS(comm), {"comm"}, comm_describe},
	{"pid",
         NULL,
         "    Pid:Command",
         BASIS_THREAD,
         .wants = {.threads = true},
         FUNCTIONS(thread),
         {"pid", "tid", "comm"},
         thread_describe},
	{"tid",
         NULL,
         "    Tid:Command",
         BASIS_THREAD,
         .wants = {.threads = true},
         FUNCTIONS(thread),
         {"pid", "tid", "comm"},
         thread_describe},
	{"host", NULL, "Host", BASIS_THREAD, .wants = {.hosts = true}, FUNCTIONS(host), {"host"}, host_describe},
	{"cpu", NULL, "CPU", BASIS_TALLY, .wants = {.cpus = true}, FUNCTIONS(cpu), {"cpu"}, cpu_describe},
	{"time",
         NULL,
         "Time",
         BASIS_TALLY,
         .is_sequence = true,
         .wants = {.quanta = true},
         FUNCTIONS(time),
         {"time_ns"},
         time_describe},
	{"dso", NULL, "Shared Object", BASIS_CODE, FUNCTIONS(binary), {"dso"}, binary_describe, binary_is_listed},
	{"buildid",
         NULL,
         "Build ID",
         BASIS_CODE,
         .value = build_id_value,
         build_id_label,
         {"build_id"},
         build_id_describe},
	{"sym",
         "symbol",
         "Symbol",
         BASIS_CODE,
         FUNCTIONS(symbol),
         {"symbol", "dso", "inlined"},
         symbol_describe,
         symbol_is_listed},
	{"symoff",
         NULL,
         "Symbol Offset",
         BASIS_CODE,
         .parts_functions = true,
         .wants = {.instructions = true},
         FUNCTIONS(address),
         {"symbol", "dso", "inlined", "symbol_offset", "address"},
         symbol_describe},
	{"srcline",
         NULL,
         "Source:Line",
         BASIS_CODE,
         .parts_functions = true,
         .wants = {.instructions = true, .lines = true},
         FUNCTIONS(line),
         {"file", "line"},
         line_describe},
	{"srcfile",
         NULL,
         "Source File",
         BASIS_CODE,
         .parts_functions = true,
         .wants = {.instructions = true, .lines = true},
         FUNCTIONS(file),
         {"file"},
         line_describe},
	{"type",
         NULL,
         "Data Type",
         BASIS_SITE,
         .is_never_cut = true,
         .wants = {.types = true},
         .value = type_value,
         laid_out_type_text,
         {"type", "type_id", "kind"},
         type_describe,
         type_is_listed},
	{"typeoff",
         NULL,
         "Data Type Offset",
         BASIS_SITE,
         .is_never_cut = true,
         .wants = {.types = true},
         FUNCTIONS(field),
         {"type", "type_id", "kind", "offset", "field"},
         type_describe},
	{"typecln",
         NULL,
         "Data Type Cacheline",
         BASIS_SITE,
         .is_never_cut = true,
         .wants = {.types = true},
         FUNCTIONS(cache_line),
         {"type", "type_id", "kind", "cache_line"},
         cache_line_describe},
	{"alloc",
         NULL,
         "Allocation Site",
         BASIS_TALLY,
         .wants = {.types = true},
         FUNCTIONS(alloc),
         {"alloc", "alloc_kind", "alloc_function", "alloc_file", "alloc_line"},
         alloc_describe},
	{"mem",
         NULL,
         "Memory access",
         BASIS_TALLY,
         .wants = {.data_sources = true},
         FUNCTIONS(memory),
         {"mem"},
         memory_describe},
	{"owner",
         NULL,
         "Owner",
         BASIS_SITE,
         .is_never_cut = true,
         .wants = {.owners = true},
         FUNCTIONS(owner),
         {"owner"},
         owner_describe},
};

/* Each has the value of the dimension that it stands for. `diff` joins the rows that have one text. */
static const struct dimension lasting_dimensions[] = {
	{"typeoff",
         NULL,
         "Data Type (field)",
         BASIS_SITE,
         .wants = {.types = true},
         field_value,
         lasting_field_text,
         {"type", "field"},
         lasting_field_describe},
	{"type",
         NULL,
         "Data Type",
         BASIS_SITE,
         .wants = {.types = true},
         FUNCTIONS(type),
         {"type"},
         lasting_field_describe},
	{"sym",
         NULL,
         "Symbol",
         BASIS_CODE,
         .value = symbol_value,
         lasting_symbol_text,
         {"symbol"},
         lasting_symbol_describe},
	{"dso", NULL, "Shared Object", BASIS_CODE, FUNCTIONS(binary), {"dso"}, binary_describe},
	{"alloc",
         NULL,
         "Allocation Site",
         BASIS_TALLY,
         .wants = {.types = true},
         .value = alloc_value,
         lasting_alloc_text,
         {"alloc"},
         lasting_alloc_describe},
};

_Static_assert(COUNT_OF(dimensions) <= DIMENSION_LIMIT, "-s must be able to name them all");

const char *dimension_names[COUNT_OF(dimensions) + 1];

/* Tables of options point at the list. */
__attribute__((constructor)) static void list_names(void)
{
	for (size_t i = 0; i < COUNT_OF(dimensions); i++)
		dimension_names[i] = dimensions[i].name;
}

static const struct dimension *find(const struct dimension *table, size_t count, const char *name)
{
	for (const struct dimension *row = table; row < table + count; row++)
		if (strcasecmp(row->name, name) == 0 || (row->alias && strcasecmp(row->alias, name) == 0))
			return row;
	return NULL;
}

const struct dimension *dimension_named(const char *name)
{
	return find(dimensions, COUNT_OF(dimensions), name);
}

const struct dimension *lasting_dimension(const char *name)
{
	return find(lasting_dimensions, COUNT_OF(lasting_dimensions), name);
}

struct name_list name_list_of(struct arena *arena, const char *const *names, size_t count)
{
	if (!count)
		return (struct name_list){0};
	const char **sorted = arena_copy(arena, names, count, sizeof(*names));
	qsort(sorted, count, sizeof(*sorted), by_text);
	return (struct name_list){sorted, count};
}

bool place_is_listed(const struct dimension *dimension, const struct place *place, struct name_list names)
{
	AUTO_ARENA struct arena arena = {0};
	return dimension->is_listed ? dimension->is_listed(place, names)
	                            : is_listed(names, dimension_text_at(dimension, place, &arena));
}
