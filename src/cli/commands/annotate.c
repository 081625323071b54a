#include "cli/view_options.h"
#include "report/event_summary.h"
#include "report/views/code_view.h"

struct annotate_settings {
	struct view_settings view;
	const char *data_type;
	bool code_with_type, skip_empty;
};

#define SETTING(member) offsetof(struct annotate_settings, member)
static const struct command_option options[] = {
	{"data-type", 0, OPTION_OPTIONAL, SETTING(data_type), "NAME",
         "Show each hot type, or this one, member by member"},
	{"code-with-type", 0, OPTION_FLAG, SETTING(code_with_type), NULL,
         "In the disassembly, end each access with its type and field"},
	{"skip-empty", 0, OPTION_FLAG, SETTING(skip_empty), NULL,
         "Leave out the members, or the instructions, without samples"},
	{"symbol", 's', OPTION_PATHS, SETTING(view.profile.selection.symbols), "SYMBOL", "Show only this function"},
	/* The disassembly always has its source lines. */
	{"source", 0, OPTION_IGNORED},
	{"print-line", 'l', OPTION_IGNORED},
	{.kind = OPTION_GROUP, .offset = SETTING(view), .group = view_options},
	{0},
};

struct annotation {
	const struct annotate_settings *settings;
	const struct loaded *loaded;
	FILE *out;
	struct type_view_style style;
	enum listing_detail detail;
};

static struct error *no_samples_error(const char *what, const char *name, string_list *known, const char *sort_key)
{
	VEC_PUSH(known, NULL);
	const char *nearest = nearest_word(name, known->items);
	struct error *error = error_new("no %s named '%s' has samples", what, name);
	return nearest ? error_cure(error, "did you mean '%s'?", nearest)
	               : error_cure(error, "'hotfield report -s %s' lists those that have", sort_key);
}

static struct error *check_type_name(const struct profile *profile, const char *name)
{
	AUTO_VEC string_list known = {0};
	VEC_EACH (site, &profile->sites) {
		const struct attribution *attribution = profile_answer(profile, site->answer);
		if (attribution_type_named(attribution, name))
			return NULL;
		if (attribution_is_typed(attribution))
			VEC_PUSH(&known, attribution->name);
		if (attribution_is_record(attribution))
			VEC_PUSH(&known, type_bare_name(attribution->type));
	}
	return no_samples_error("type", name, &known, "type");
}

static struct error *check_symbols(const struct selected *selected, struct name_list symbols)
{
	AUTO_VEC string_list known = {0};
	VEC_EACH (tally, &selected->tallies) {
		struct place place = place_of_tally(selected, tally);
		if (place_is_listed(dimension_named("sym"), &place, symbols))
			return NULL;
		if (place_function(&place))
			VEC_PUSH(&known, place_function_name(&place));
	}
	return no_samples_error("function", symbols.items[0], &known, "sym");
}

static void show_types(const struct annotation *annotation, const struct slice *slice, struct json_object *object)
{
	const struct view_settings *view = &annotation->settings->view;
	AUTO_HOT_TYPES struct hot_types types = hot_types_build(slice, view->evidence.type_name, view->percent_limit);
	if (view->format == FORMAT_TEXT)
		type_view_write(annotation->out, &types, &annotation->style);
	else if (view->format == FORMAT_CSV)
		type_view_write_csv(annotation->out, &types);
	else
		type_view_add_json(object, &types);
}

static void show_code(const struct annotation *annotation, const struct slice *slice, struct json_object *object)
{
	const struct view_settings *view = &annotation->settings->view;
	AUTO_HOT_CODE struct hot_code code = hot_code_build(slice, view->percent_limit);
	struct code_view code_view = {&code, annotation->loaded->ingest, annotation->detail};
	if (view->format == FORMAT_TEXT)
		code_view_write(annotation->out, &code_view, &annotation->style);
	else if (view->format == FORMAT_CSV)
		code_view_write_csv(annotation->out, &code_view);
	else
		code_view_add_json(object, &code_view);
}

static void show_event(const struct annotation *annotation, const struct slice *slice, struct json_object *events)
{
	const struct view_settings *view = &annotation->settings->view;
	struct json_object *object = event_add_json(events, slice);
	if (view->format == FORMAT_TEXT && !view->quiet) {
		event_write_header(annotation->out, slice);
		fputc('\n', annotation->out);
	}
	if (view->format == FORMAT_TEXT)
		evidence_write(annotation->out, slice, &view->evidence);
	else
		evidence_add_json(object, slice, &view->evidence);
	if (annotation->settings->data_type)
		show_types(annotation, slice, object);
	else
		show_code(annotation, slice, object);
}

static void write_annotation(const struct annotation *annotation)
{
	enum output_format format = annotation->settings->view.format;
	AUTO_JSON struct json_object *document = profile_document("annotate", annotation->loaded->profile);
	struct json_object *events = json_add_array(document, "events");
	if (format == FORMAT_CSV && annotation->settings->data_type)
		type_view_write_csv_header(annotation->out);
	else if (format == FORMAT_CSV)
		code_view_write_csv_header(annotation->out, annotation->detail);
	VEC_EACH (slice, &annotation->loaded->selected->events)
		if (slice->total.samples)
			show_event(annotation, slice, events);
	if (format == FORMAT_JSON)
		json_write(annotation->out, document);
}

/* As in perf, an operand names a function; after a bare --data-type it names the type. */
static void take_operands(const struct invocation *invocation, struct annotate_settings *settings)
{
	VEC_EACH (operand, &invocation->operands) {
		if (settings->data_type && !*settings->data_type)
			settings->data_type = *operand;
		else
			VEC_PUSH(&settings->view.profile.selection.symbols, *operand);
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
	if (settings->data_type && settings->code_with_type)
		return usage_error(invocation, "--data-type and --code-with-type are two views: choose one");
	struct annotation annotation = {settings,
	                                .detail = settings->code_with_type ? LISTING_WITH_TYPES : LISTING_PLAIN};
	/* The disassembly explains each access in its place. */
	if (!settings->data_type && view->evidence.explain) {
		annotation.detail = LISTING_WITH_EXPLANATIONS;
		view->evidence.explain = false;
	}

	bool shows_code = !settings->data_type;
	AUTO_LOADED struct loaded loaded = {
		{{.instructions = true, .layouts = !shows_code, .types = annotation.detail != LISTING_PLAIN},
	         .parts_follow_functions = shows_code},
		view->evidence.type_name,
		.keeps_ingest = shows_code};
	TRY(view_load(invocation, view, &loaded));
	struct name_list symbols = selection_filter(&loaded.selection, dimension_named("sym"));
	if (symbols.count)
		TRY(check_symbols(loaded.selected, symbols));
	view->evidence.type_name = loaded.type_name;
	if (loaded.type_name)
		TRY(check_type_name(loaded.profile, loaded.type_name));

	annotation.loaded = &loaded;
	annotation.out = invocation_output(invocation);
	annotation.style = (struct type_view_style){.skip_empty = settings->skip_empty,
	                                            .colour = invocation_wants_colour(invocation)};
	if (view->show_samples || view->show_period)
		annotation.style.first_column = view->show_samples ? SHOW_SAMPLES : SHOW_PERIOD;
	write_annotation(&annotation);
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
