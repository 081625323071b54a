#include "export/script.h"

#include "cli/call_graph_options.h"
#include "cli/profile_options.h"
#include "ingest/freeze/freeze.h"
#include "query/type_names.h"
#include "report/views/recording_summary.h"

#define BIT(field) (1U << (field))
#define DEFAULT_FIELDS                                                                                                 \
	(BIT(FIELD_COMM) | BIT(FIELD_TID) | BIT(FIELD_CPU) | BIT(FIELD_TIME) | BIT(FIELD_PERIOD) | BIT(FIELD_EVENT) |  \
	 BIT(FIELD_IP) | BIT(FIELD_SYM) | BIT(FIELD_SYMOFF) | BIT(FIELD_DSO))

struct settings {
	struct profile_settings profile;
	struct frame_settings frames;
	string_list fields, types;
	struct sample_settings samples;
	bool header;
	struct script_options script;
};

static const struct command_option options[] = {
	{"fields", 'F', OPTION_LIST, offsetof(struct settings, fields), "FIELDS",
         "what to print: comm, pid, tid, cpu, time, event, period, ip, sym, symoff, dso, srcline, addr, brstack, type; "
         "+FIELD and -FIELD change the default",
         script_field_names},
	{"hide-call-graph", 'G', OPTION_FLAG, offsetof(struct settings, script.hide_call_graph), NULL,
         "print only the sampled address, one line for each sample"},
	{"show-mmap-events", 0, OPTION_FLAG, offsetof(struct settings, script.show_mappings), NULL,
         "print the mappings among the samples"},
	{"header", 0, OPTION_FLAG, offsetof(struct settings, header), NULL,
         "first say where and how the recording was made"},
	{"ns", 0, OPTION_FLAG, offsetof(struct settings, script.nanoseconds), NULL, "print times in nanoseconds"},
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, frames), .group = frame_options_group},
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, profile), .group = profile_input_group},
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, profile), .group = profile_analysis_group},
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, samples), .group = sample_options},
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, types), .group = type_filter_options},
	{0},
};

/* `*asked` gets the fields that were named to be shown. */
static struct error *choose_fields(struct invocation *invocation, const string_list *words, uint32_t *fields,
                                   uint32_t *asked)
{
	uint32_t base = DEFAULT_FIELDS, removed = 0;
	VEC_EACH (word, words) {
		char sign = **word;
		const char *name = *word + (sign == '+' || sign == '-');
		/* FlameGraph's instructions ask for it. It is empty for all but tracepoints, whose data is not decoded.
		 */
		if (strcmp(name, "trace") == 0)
			continue;
		unsigned field = 0;
		while (script_field_names[field] && strcmp(script_field_names[field], name) != 0)
			field++;
		if (!script_field_names[field])
			return unknown_word_error(invocation, "field", name, script_field_names);
		*(sign == '-' ? &removed : asked) |= BIT(field);
		if (name == *word)
			base = 0;
	}
	*fields = (base | *asked) & ~removed;
	return NULL;
}

static void mention_missing_fields(struct invocation *invocation, const struct ingest *ingest, uint32_t asked)
{
	VEC_EACH (event, &ingest->events)
		for (unsigned field = 0; event->samples && field < SCRIPT_FIELD_COUNT; field++)
			if (script_shows(asked & ~script_fields_of(event->sample_type), field))
				notices_add(invocation->notices, NOTICE_WARNING,
				            "the samples of '%s' have no '%s' field, so it is left out",
				            event->row.name, script_field_names[field]);
}

/* The names then point into `profile`. */
static struct error *follow_typedefs(struct invocation *invocation, struct ingest *ingest, struct name_list types,
                                     struct profile *profile)
{
	const char **names = ARENA_NEW(&invocation->arena, const char *, types.count + 1);
	ingest->wants.typedefs = memcpy(names, types.items, types.count * sizeof(*names));
	ingest->wants.layouts = true;
	ingest_freeze(ingest, profile);
	TRY(profile_finish(profile));
	profile_repeat_remarks(profile, invocation->notices);
	VEC_EACH (name, &types)
		*(const char **)name = profile_type_name(profile, *name);
	return NULL;
}

static struct error *run(struct invocation *invocation, void *given)
{
	struct settings *settings = given;
	struct script_options *script = &settings->script;
	uint32_t asked = 0;
	TRY(choose_fields(invocation, &settings->fields, &script->fields, &asked));
	script->stack_options = stack_options_from(&settings->frames);

	struct sample_filter filter = {0};
	TRY(sample_filter_from(invocation, &settings->samples, &filter));
	TRY(name_list_from(invocation, &settings->types, &script->types));

	struct profile_wants wants = {.types = script_shows(script->fields, FIELD_TYPE) ||
	                                       script_shows(script->fields, FIELD_ADDR) || script->types.count};
	struct ingest_options asked_of_ingest = ingest_options_from(invocation, &settings->profile, wants, filter);
	AUTO_INGEST struct ingest *ingest = ingest_new(&asked_of_ingest);
	string_list inputs;
	TRY(profile_inputs(invocation, &settings->profile, &inputs));
	struct input_skips skips = {inputs.count, invocation->notices};
	VEC_EACH (path, &inputs)
		TRY(ingest_open(ingest, *path, 0, &skips));
	if (!ingest->inputs.count && filter.labels.count)
		return no_labelled_input_error();
	TRY(ingest_count(ingest));
	mention_missing_fields(invocation, ingest, asked);
	for (size_t i = 0; settings->header && i < ingest->inputs.count; i++)
		recording_write_header(invocation_output(invocation), ingest->described,
		                       &ingest->described->inputs.items[i]);
	AUTO_PROFILE struct profile *described = profile_new();
	if (script->types.count)
		TRY(follow_typedefs(invocation, ingest, script->types, described));
	struct stack_ends ends = script_write(invocation_output(invocation), ingest, script);
	stack_ends_notify(invocation->notices, &ends);
	return NULL;
}

const struct command script_command = {
	.name = "script",
	.summary = "Print every sample and its stack, as perf script does",
	.description = "Prints the samples in time order, in the format that FlameGraph's scripts, speedscope and the "
		       "Firefox Profiler read.",
	.examples = "# A flame graph:\n"
		    "hotfield script | stackcollapse-perf.pl | flamegraph.pl >flame.svg\n"
		    "# For the Firefox Profiler or speedscope:\n"
		    "hotfield script -F +pid >profile.perf\n"
		    "# The field that each sample accessed:\n"
		    "hotfield script -G -F time,ip,sym,type",
	.options = options,
	.settings_size = sizeof(struct settings),
	.run = run,
};
