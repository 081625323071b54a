#include "export/script.h"

#include "cli/call_graph_options.h"
#include "cli/profile_options.h"
#include "report/recording_summary.h"

#define BIT(field) (1U << (field))
#define DEFAULT_FIELDS                                                                                                 \
	(BIT(FIELD_COMM) | BIT(FIELD_TID) | BIT(FIELD_CPU) | BIT(FIELD_TIME) | BIT(FIELD_PERIOD) | BIT(FIELD_EVENT) |  \
	 BIT(FIELD_IP) | BIT(FIELD_SYM) | BIT(FIELD_SYMOFF) | BIT(FIELD_DSO))

struct settings {
	struct profile_settings profile;
	struct frame_settings frames;
	string_list fields;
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
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, profile), .group = profile_options_group},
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

static void mention_missing_fields(struct invocation *invocation, const struct profile *profile, uint32_t asked)
{
	VEC_EACH (event, &profile->events)
		for (unsigned field = 0; event->total.samples && field < SCRIPT_FIELD_COUNT; field++)
			if (script_shows(asked & ~script_fields_of(event->recorded), field))
				notices_add(invocation->notices, NOTICE_WARNING,
				            "the samples of '%s' have no '%s' field, so it is left out", event->name,
				            script_field_names[field]);
}

static struct error *run(struct invocation *invocation, void *given)
{
	struct settings *settings = given;
	struct script_options *script = &settings->script;
	uint32_t asked = 0;
	TRY(choose_fields(invocation, &settings->fields, &script->fields, &asked));
	script->stack_options = stack_options_from(&settings->frames);

	struct profile_wants wants = {.types = script_shows(script->fields, FIELD_TYPE) ||
	                                       script_shows(script->fields, FIELD_ADDR)};
	AUTO_PROFILE struct profile *profile = NULL;
	TRY(load_profile(invocation, &settings->profile, wants, &profile));
	mention_missing_fields(invocation, profile, asked);
	VEC_EACH (input, &profile->inputs)
		if (settings->header)
			recording_write_header(invocation_output(invocation), input->recording);
	struct stack_ends ends = script_write(invocation_output(invocation), profile, script);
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
