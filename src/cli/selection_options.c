#include "cli/selection_options.h"

#include "base/compare_text.h"
#include "base/list_file.h"

#include <ctype.h>

const struct command_option label_filter_options[] = {
	{"label", 0, OPTION_TEXTS, 0, "KEY=VALUE",
         "Use only the recordings with this label; of several with one key, any will do"},
	{0},
};

const struct command_option sample_options[] = {
	{"time", 0, OPTION_TEXT, offsetof(struct sample_settings, time), "RANGES",
         "Use only the samples of these times: START,STOP in seconds, or shares such as 20%-45%"},
	{"cpu", 'C', OPTION_TEXT, offsetof(struct sample_settings, cpus), "LIST",
         "Use only the samples of these CPUs, such as 0,2-3"},
	{"pid", 0, OPTION_LIST, offsetof(struct sample_settings, pids), "IDS", "Show only these processes"},
	{"tid", 0, OPTION_LIST, offsetof(struct sample_settings, tids), "IDS", "Show only these threads"},
	{.kind = OPTION_GROUP, .offset = offsetof(struct sample_settings, labels), .group = label_filter_options},
	{0},
};

const struct command_option type_filter_options[] = {
	{"types", 0, OPTION_LIST, 0, "NAMES", "Show only the accesses to these types"},
	{"data-type", 0, OPTION_LIST, 0, "NAMES"},
	{0},
};

#define SETTING(member) offsetof(struct selection_settings, member)
const struct command_option selection_options[] = {
	{.kind = OPTION_GROUP, .offset = SETTING(samples), .group = sample_options},
	{"comms", 'c', OPTION_LIST, SETTING(comms), "NAMES",
         "Show only these commands; file://PATH reads one name a line"},
	{"dsos", 'd', OPTION_LIST, SETTING(dsos), "NAMES", "Show only these binaries, by name or path"},
	{"symbols", 'S', OPTION_LIST, SETTING(symbols), "NAMES", "Show only these functions"},
	{.kind = OPTION_GROUP, .offset = SETTING(types), .group = type_filter_options},
	{0},
};

/* `pidof` puts spaces between them, and `pgrep` newlines. */
static struct error *task_ids_from(struct invocation *invocation, const string_list *given, struct task_ids *list)
{
	AUTO_VEC VEC(uint32_t) ids = {0};
	VEC_EACH (item, given) {
		for (char *at = (char *)*item, *end; *(at += strspn(at, " \t\r\n")); at = end) {
			unsigned long id = strtoul(at, &end, 10);
			if (!isdigit((uint8_t)*at) || (*end && !isspace((uint8_t)*end)) || id > INT32_MAX)
				return error_cure(
					usage_error(invocation, "'%s' is not the number of a task", *item),
					"'hotfield report -s tid' lists the threads, and --comms takes names");
			VEC_PUSH(&ids, (uint32_t)id);
		}
	}
	*list = (struct task_ids){arena_copy(&invocation->arena, ids.items, ids.count, sizeof(*ids.items)), ids.count};
	return NULL;
}

/* An empty list, as from a shell's failed substitution, must not pass every sample. */
static struct error *read_tasks(struct invocation *invocation, const char *option, const string_list *given,
                                struct task_ids *list)
{
	TRY(error_prefix(task_ids_from(invocation, given, list), "--%s", option));
	return !list->count && given->capacity ? usage_error(invocation, "--%s: the list is empty", option) : NULL;
}

struct error *label_list_from(struct invocation *invocation, const string_list *given, struct label_list *list)
{
	size_t size = 0;
	VEC_EACH (label, given) {
		if (!label_is_valid(*label))
			return error_cure(usage_error(invocation, "--label: '%s' is not KEY=VALUE", *label),
			                  "a key has letters, digits and _-./, and a value is one line");
		size += strlen(*label) + 1;
	}
	*list = (struct label_list){given->items, given->count};
	return size > LABELS_SIZE_LIMIT
	               ? usage_error(invocation, "--label: together they are over %d bytes", LABELS_SIZE_LIMIT)
	               : NULL;
}

struct error *sample_filter_from(struct invocation *invocation, const struct sample_settings *settings,
                                 struct sample_filter *filter)
{
	struct error *error =
		settings->time ? time_ranges_parse(settings->time, &invocation->arena, &filter->times) : NULL;
	if (error) {
		invocation->exit_code = EXIT_USAGE;
		return error_prefix(error, "--time");
	}
	if (settings->cpus) {
		struct cpu_list *cpus = ARENA_NEW(&invocation->arena, struct cpu_list, 1);
		if (!cpu_list_parse(settings->cpus, cpus) || cpu_list_next(cpus, -1) < 0)
			return usage_error(invocation, "--cpu: '%s' is not a list of CPUs such as 0,2-3",
			                   settings->cpus);
		filter->cpus = cpus;
	}
	TRY(label_list_from(invocation, &settings->labels, &filter->labels));
	TRY(read_tasks(invocation, "pid", &settings->pids, &filter->pids));
	return read_tasks(invocation, "tid", &settings->tids, &filter->tids);
}

static struct error *read_names(struct arena *arena, const char *path, string_list *names)
{
	AUTO_VEC list_items items = {0};
	TRY(list_file_read(path, "name", arena, &items));
	VEC_EACH (item, &items)
		VEC_PUSH(names, item->text);
	return NULL;
}

struct error *name_list_from(struct invocation *invocation, const string_list *given, struct name_list *list)
{
	static const char scheme[] = "file://";
	AUTO_VEC string_list names = {0};
	VEC_EACH (name, given) {
		if (starts_with(*name, scheme))
			TRY(read_names(&invocation->arena, *name + strlen(scheme), &names));
		else
			VEC_PUSH(&names, *name);
	}
	*list = name_list_of(&invocation->arena, names.items, names.count);
	return NULL;
}

struct error *selection_from(struct invocation *invocation, const struct selection_settings *settings,
                             struct selection *selection)
{
	const struct {
		const char *dimension;
		const string_list *given;
	} filters[] = {{"comm", &settings->comms},
	               {"dso", &settings->dsos},
	               {"sym", &settings->symbols},
	               {"type", &settings->types}};
	for (size_t i = 0; i < COUNT_OF(filters); i++) {
		struct name_list names;
		TRY(name_list_from(invocation, filters[i].given, &names));
		selection_add_filter(selection, filters[i].dimension, names);
	}
	return sample_filter_from(invocation, &settings->samples, &selection->samples);
}

struct error *duration_from(struct invocation *invocation, const char *text, uint64_t *nanoseconds)
{
	static const struct {
		const char *name;
		double nanoseconds;
	} units[] = {{"", 1},     {"ns", 1},     {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
	             {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
	char *unit;
	double number = strtod(text, &unit);
	unit += strspn(unit, " ");
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		double length = number * units[i].nanoseconds;
		if (strcmp(unit, units[i].name) == 0 && length >= 1 && length < (double)INT64_MAX) {
			*nanoseconds = (uint64_t)(length + 0.5);
			return NULL;
		}
	}
	return usage_error(invocation, "'%s' is not a length of time such as 100ms or 2s", text);
}
