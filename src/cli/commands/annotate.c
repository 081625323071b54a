#include "cli/view_options.h"
#include "report/event_summary.h"
#include "report/type_view.h"

struct annotate_settings {
	struct view_settings view;
	const char *data_type;
	bool skip_empty;
};

#define SETTING(member) offsetof(struct annotate_settings, member)
static const struct command_option options[] = {
	{"data-type", 0, OPTION_OPTIONAL, SETTING(data_type), "NAME",
         "Show each hot type, or this one, member by member"},
	{"skip-empty", 0, OPTION_FLAG, SETTING(skip_empty), NULL,
         "With --data-type, leave out the members without samples"},
	{"symbol", 's', OPTION_PATHS, SETTING(view.symbols), "SYMBOL", "Show only this function"},
	{.kind = OPTION_GROUP, .offset = SETTING(view), .group = view_options},
	{0},
};

struct annotation {
	const struct annotate_settings *settings;
	const struct profile *profile;
	FILE *out;
	bool colour;
};

static struct error *check_type_name(const struct profile *profile, const char *name)
{
	AUTO_VEC string_list known = {0};
	VEC_EACH (site, &profile->sites) {
		if (!attribution_is_typed(site->attribution))
			continue;
		if (type_name_matches(site->attribution->name, name))
			return NULL;
		VEC_PUSH(&known, site->attribution->name);
		if (type_is_record(site->attribution->type))
			VEC_PUSH(&known, type_bare_name(site->attribution->type));
	}
	VEC_PUSH(&known, NULL);
	const char *nearest = nearest_word(name, known.items);
	struct error *error = error_new("no sample touches a type named '%s'", name);
	return nearest ? error_cure(error, "did you mean '%s'?", nearest)
	               : error_cure(error, "'hotfield report -s type' lists the types that have samples");
}

static void show_types(const struct annotation *annotation, uint32_t event, struct json_object *object)
{
	const struct view_settings *view = &annotation->settings->view;
	AUTO_HOT_TYPES struct hot_types types = hot_types_build(annotation->profile, event, &view->evidence.filter);
	hot_types_select(&types, view->evidence.type_name, view->percent_limit);
	struct type_view_style style = {.skip_empty = annotation->settings->skip_empty, .colour = annotation->colour};
	if (view->show_samples || view->show_period)
		style.first_column = view->show_samples ? SHOW_SAMPLES : SHOW_PERIOD;
	if (view->format == FORMAT_TEXT)
		type_view_write(annotation->out, &types, &style);
	else if (view->format == FORMAT_CSV)
		type_view_write_csv(annotation->out, &types);
	else
		type_view_add_json(object, &types);
}

static void show_event(const struct annotation *annotation, uint32_t event, struct json_object *events)
{
	const struct view_settings *view = &annotation->settings->view;
	struct json_object *object = event_add_json(events, annotation->profile, event);
	if (view->format == FORMAT_TEXT && !view->quiet) {
		event_write_header(annotation->out, annotation->profile, event);
		fputc('\n', annotation->out);
	}
	if (view->format == FORMAT_TEXT)
		evidence_write(annotation->out, annotation->profile, event, &view->evidence);
	else
		evidence_add_json(object, annotation->profile, event, &view->evidence);
	show_types(annotation, event, object);
}

/* As in perf, an operand names a function; after a bare --data-type it names the type. */
static void take_operands(const struct invocation *invocation, struct annotate_settings *settings)
{
	VEC_EACH (operand, &invocation->operands) {
		if (settings->data_type && !*settings->data_type)
			settings->data_type = *operand;
		else
			VEC_PUSH(&settings->view.symbols, *operand);
	}
	if (settings->data_type && *settings->data_type)
		settings->view.evidence.type_name = settings->data_type;
}

static struct error *run_annotate(struct invocation *invocation, void *untyped_settings)
{
	struct annotate_settings *settings = untyped_settings;
	struct view_settings *view = &settings->view;
	take_operands(invocation, settings);
	TRY(view_prepare(invocation, view));
	AUTO_PROFILE struct profile *profile = NULL;
	TRY(view_load(invocation, view, (struct profile_wants){.types = true}, &profile));
	if (view->evidence.type_name)
		TRY(check_type_name(profile, view->evidence.type_name));

	struct annotation annotation = {settings, profile, invocation_output(invocation),
	                                invocation_wants_colour(invocation)};
	AUTO_JSON struct json_object *document = profile_document("annotate", profile);
	struct json_object *events = json_add_array(document, "events");
	if (view->format == FORMAT_CSV)
		type_view_write_csv_header(annotation.out);
	for (uint32_t event = 0; event < profile->events.count; event++)
		if (profile->events.items[event].total.samples)
			show_event(&annotation, event, events);
	if (view->format == FORMAT_JSON)
		json_write(annotation.out, document);
	return NULL;
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "Show hot structs member by member, or hot code instruction by instruction",
	.operands = "[SYMBOL]",
	.description = "With --data-type, shows each hot struct with the share, offset and size of every member, reads "
		       "against writes, holes and cache-line boundaries. Without it, shows the hot functions' "
		       "disassembly with source lines and shares.",
	.examples = "# Every struct with at least 1% of the samples\n"
		    "hotfield annotate --data-type --percent-limit 1\n"
		    "# One struct, and how each of its accesses got its type\n"
		    "hotfield annotate --data-type=conn --explain\n"
		    "# One function, with the field that each instruction touches\n"
		    "hotfield annotate -s tick --code-with-type\n"
		    "# How much has a type, and why the rest has none\n"
		    "hotfield annotate --data-type --type-stat --insn-stat\n",
	.options = options,
	.settings_size = sizeof(struct annotate_settings),
	.run = run_annotate,
};
