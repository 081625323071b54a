/* Text that people and the kernel write: lists of recordings, CPUs and events, kallsyms, and mangled names. */
#include "base/input_list.h"
#include "base/labels.h"
#include "elf/constraints.h"
#include "elf/demangle.h"
#include "fuzz.h"
#include "image/kallsyms.h"
#include "process/sample_filter.h"
#include "record/events/event_syntax.h"

static void parse_recordings(const char *text)
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_VEC path_list paths = {0};
	/* Folders are searched, so the names must not reach any beyond the fuzzer's own. */
	if (!strchr(text, '/') && !strstr(text, "..") && !strchr(text, '~'))
		succeeded(input_list_add(&paths, text, ";,", &arena));
	VEC_EACH (path, &paths)
		EXPECT((*path)[0]);
}

static void parse_cpus(const char *text)
{
	struct cpu_list list;
	for (int cpu = cpu_list_parse(text, &list) ? cpu_list_next(&list, -1) : -1; cpu >= 0;
	     cpu = cpu_list_next(&list, cpu))
		EXPECT(cpu < CPU_LIMIT);
}

static void parse_labels(const char *text, struct arena *arena)
{
	for (struct label label; labels_next(&text, &label);) {
		const char *line =
			arena_format(arena, "%.*s=%.*s", label.key_size, label.key, label.value_size, label.value);
		struct label_list one = {&line, 1};
		EXPECT(!label_is_valid(line) || labels_match(labels_joined(one, arena), one));
	}
}

static void parse_events(const char *text)
{
	static struct pmus pmus;
	if (!pmus.all.count)
		pmus_read("root/sys", &pmus);
	AUTO_VEC event_list events = {0};
	if (!succeeded(events_parse(text, &pmus, &events)))
		return;
	VEC_EACH (event, &events)
		EXPECT(event->leader <= (size_t)(event - events.items) && strlen(event->name) < EVENT_NAME_SIZE);
}

static void parse_kallsyms(const char *path)
{
	struct kallsyms *kallsyms;
	if (!succeeded(kallsyms_read(path, &kallsyms)))
		return;
	struct symbol_table *table = symbol_table_new();
	kallsyms_add_symbols(kallsyms, "", kallsyms_module_start(kallsyms, "[ext4]"), table);
	struct symbol_list functions = symbol_table_functions(table);
	VEC_EACH (function, &functions)
		EXPECT(symbol_table_function_at(table, function->range.start) == function &&
		       symbol_table_named(table, function->name));
	symbol_table_free(table);
	kallsyms_free(kallsyms);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = as_file((struct span){data, size});
	AUTO_FREE char *text = string_format("%.*s", (int)size, (const char *)data), *list = string_format("@%s", path);
	parse_recordings(list);
	if (!strchr(text, '@'))
		parse_recordings(text);
	parse_cpus(text);
	AUTO_ARENA struct arena arena = {0};
	succeeded(time_ranges_parse(text, &arena, &(struct time_ranges){0}));
	parse_labels(text, &arena);
	parse_events(text);
	parse_kallsyms(path);
	free(demangle(text));
	free(demangle_with_parameters(text));
	/* Only what libiberty refuses would reach it otherwise. */
	free(mangled_without_constraints(text, true));
	return 0;
}
