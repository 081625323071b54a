#include "base/compare_text.h"
#include "base/output_file.h"
#include "base/own_files.h"
#include "cli/call_graph_options.h"
#include "cli/view_options.h"
#include "query/event_choice.h"
#include "query/narrowing.h"
#include "report/data/histogram_data.h"
#include "report/event_summary.h"
#include "report/html/html.h"
#include "report/text/histogram_table.h"
#include "report/views/recording_summary.h"
#include "report/views/stack_ends_view.h"
#include "tui/browser.h"
#include "tui/screen.h"

#include <inttypes.h>

enum percentage { PERCENTAGE_ABSOLUTE, PERCENTAGE_RELATIVE };

struct report_settings {
	struct view_settings view;
	struct call_graph_settings call_graph;
	string_list sort, fields, widths;
	const char *separator, *html_path, *time_quantum;
	enum percentage percentage;
	bool tui, hierarchy, memory_mode, stats, header, header_only;
};

static const char *const percentages[] = {"absolute", "relative", NULL};

#define SETTING(member) offsetof(struct report_settings, member)
static const struct command_option options[] = {
	{"sort", 's', OPTION_LIST, SETTING(sort), "KEYS",
         "What to group by (default comm,dso,sym; +KEYS adds to that); also label:KEY", dimension_names},
	{"fields", 'F', OPTION_LIST, SETTING(fields), "KEYS",
         "Keys to put before those of -s; sample and period add those columns"},
	{"hierarchy", 'H', OPTION_FLAG, SETTING(hierarchy), NULL,
         "Nest each key's rows under those of the key before it"},
	{"field-separator", 't', OPTION_TEXT, SETTING(separator), "SEP",
         "Put SEP between columns; in a name it becomes '.'"},
	{"column-widths", 'w', OPTION_LIST, SETTING(widths), "WIDTHS", "The width of each column, from the left"},
	{"percentage", 0, OPTION_CHOICE, SETTING(percentage), "KIND",
         "Whether shares are of all samples (absolute) or of those shown (relative)", percentages},
	{"time-quantum", 0, OPTION_TEXT, SETTING(time_quantum), "TIME", "The step of -s time (default: 100ms)"},
	{"mem-mode", 0, OPTION_FLAG, SETTING(memory_mode), NULL,
         "Group by mem,sym,dso,typeoff unless -s says otherwise"},
	{"tui", 0, OPTION_FLAG, SETTING(tui), NULL, "Explore the profile in the terminal; ? lists the keys"},
	{"html", 0, OPTION_PATH, SETTING(html_path), "FILE",
         "Write one self-contained page: types, a flame graph, advice and sharing"},
	{"stats", 0, OPTION_FLAG, SETTING(stats), NULL, "Only count the recording's records"},
	{"header", 0, OPTION_FLAG, SETTING(header), NULL, "Also say where and how the recording was made"},
	{"header-only", 0, OPTION_FLAG, SETTING(header_only), NULL, "Say only that"},
	{.kind = OPTION_GROUP, .offset = SETTING(call_graph), .group = call_graph_options_group},
	{.kind = OPTION_GROUP, .offset = SETTING(view), .group = view_options},
	{0},
};

struct report {
	const struct report_settings *settings;
	struct histogram_options histogram;
	struct table_style style;
	struct call_graph_style graph;
	const struct workers *workers;
	const struct selected *selected;
	FILE *out;
};

static struct error *add_named_key(struct invocation *invocation, struct report *report, const char *name)
{
	const struct dimension *dimension = dimension_named(name) ?: label_dimension(name, &invocation->arena);
	if (report->histogram.keys.count == DIMENSION_LIMIT)
		return usage_error(invocation, "there can be at most %d sort keys", DIMENSION_LIMIT);
	if (!dimension && starts_with(name, "label"))
		return usage_error(invocation, "'%s' names no label: write label:KEY", name);
	if (dimension) {
		sort_keys_add(&report->histogram.keys, dimension);
		return NULL;
	}
	/* perf also takes the columns of numbers as keys. */
	if (strcmp(name, "sample") == 0)
		report->style.show_samples = true;
	else if (strcmp(name, "period") == 0)
		report->style.show_period = true;
	else if (strcmp(name, "overhead") != 0)
		return unknown_word_error(invocation, "sort key", name, dimension_names);
	return NULL;
}

/* A list that starts with + follows the defaults. */
static struct error *add_named_keys(struct invocation *invocation, struct report *report, const string_list *names,
                                    const struct sort_keys *defaults)
{
	bool extends = names->count && names->items[0][0] == '+';
	for (size_t i = 0; extends && i < defaults->count; i++)
		TRY(add_named_key(invocation, report, defaults->items[i]->name));
	VEC_EACH (name, names)
		TRY(add_named_key(invocation, report, *name + (extends && name == names->items)));
	return NULL;
}

static struct error *choose_keys(struct invocation *invocation, struct report *report)
{
	bool memory_mode = report->settings->memory_mode || strcmp(invocation->spelled, "mem report") == 0;
	struct sort_keys *keys = &report->histogram.keys,
			 defaults = sort_keys_of(memory_mode ? "mem,sym,dso,typeoff" : "comm,dso,sym");
	/* -F +sample adds a column to whatever -s groups by. */
	const struct sort_keys *kept = report->settings->sort.count ? &(struct sort_keys){0} : &defaults;
	TRY(add_named_keys(invocation, report, &report->settings->fields, kept));
	TRY(add_named_keys(invocation, report, &report->settings->sort, &defaults));
	if (!keys->count)
		*keys = defaults;
	return NULL;
}

static struct error *choose_widths(struct invocation *invocation, struct report *report)
{
	struct table_style *style = &report->style;
	VEC_EACH (text, &report->settings->widths) {
		char *end;
		unsigned long width = strtoul(*text, &end, 10);
		if (*end || width > TABLE_WIDTH_LIMIT)
			return usage_error(invocation, "--column-widths: '%s' is not a width from 0 to %d", *text,
			                   TABLE_WIDTH_LIMIT);
		if (style->widths.count < COUNT_OF(style->widths.items))
			style->widths.items[style->widths.count++] = width;
	}
	return NULL;
}

static struct error *choose_call_graph(struct invocation *invocation, struct report *report)
{
	const struct report_settings *settings = report->settings;
	TRY(call_graph_style_from(invocation, &settings->call_graph, settings->view.percent_limit, &report->graph));
	report->graph.children &= sort_keys_rest_on(&report->histogram.keys, BASIS_CODE) && !settings->hierarchy;
	report->graph.separator = settings->separator;
	if (settings->view.format != FORMAT_TEXT)
		report->graph.shape = SHAPE_NONE;
	return NULL;
}

static struct error *write_saved_headers(struct invocation *invocation, const char *path)
{
	AUTO_LOADED struct loaded loaded = {0};
	TRY(load_samples(invocation, &(struct profile_settings){{&path, 1}}, &loaded));
	VEC_EACH (input, &loaded.profile->inputs)
		recording_write_header(invocation_output(invocation), loaded.profile, input);
	return NULL;
}

static struct error *describe_recordings(struct invocation *invocation, const struct report_settings *settings)
{
	enum output_format format = settings->header_only ? FORMAT_TEXT : settings->view.format;
	AUTO_JSON struct json_object *document = json_document("stats");
	struct json_object *inputs = json_add_array(document, "inputs");
	string_list paths;
	TRY(profile_inputs(invocation, &settings->view.profile, &paths));
	struct input_skips skips = {paths.count, invocation->notices};
	VEC_EACH (path, &paths) {
		if (settings->header_only && file_kind_of(*path) == FILE_SAVED_PROFILE) {
			TRY(input_skip(&skips, write_saved_headers(invocation, *path)));
			continue;
		}
		AUTO_RECORDING struct recording *recording = NULL;
		TRY(input_skip(&skips, recording_open(*path, &invocation->workers, invocation->notices, &recording)));
		if (!recording)
			continue;
		AUTO_FREE uint64_t *samples =
			settings->header_only ? NULL : recording_count_samples(recording, &invocation->workers);
		FILE *out = invocation_output(invocation);
		if (format == FORMAT_TEXT && (settings->header || settings->header_only || paths.count > 1))
			recording_write_own_header(out, recording);
		if (format == FORMAT_CSV && path == paths.items + skips.count)
			recording_write_stats_csv_header(out);
		if (format == FORMAT_JSON)
			recording_add_stats_json(inputs, recording, samples);
		else if (format == FORMAT_CSV)
			recording_write_stats_csv(out, recording, samples);
		else if (samples)
			recording_write_stats(out, recording, samples);
	}
	if (format == FORMAT_JSON)
		json_write(invocation_output(invocation), document);
	return NULL;
}

static void write_preamble(const struct report *report)
{
	uint64_t lost = 0;
	const struct profile *profile = report->selected->profile;
	VEC_EACH (input, &profile->inputs) {
		if (report->settings->header)
			recording_write_header(report->out, profile, input);
		lost += input->lost;
	}
	table_write_fixed_columns(report->out, &report->histogram, &report->selected->selection);
	fprintf(report->out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", lost);
}

static void write_event_text(const struct report *report, const struct histogram *histogram, struct call_graph *graph,
                             const struct stack_ends *ends)
{
	struct table_style style = report->style;
	style.after_row = report->graph.shape == SHAPE_NONE ? NULL : call_graph_write_row;
	style.context = graph;
	if (!style.quiet) {
		event_write_header(report->out, histogram->slice);
		stack_ends_write(report->out, ends);
		fputs("#\n", report->out);
	}
	table_write(report->out, histogram, &style);
	fputs("\n\n", report->out);
	evidence_write(report->out, histogram->slice, &report->settings->view.evidence);
}

static void write_event(const struct report *report, const struct slice *slice, struct json_object *events)
{
	const struct view_settings *view = &report->settings->view;
	AUTO_HISTOGRAM struct histogram histogram = histogram_build(slice, &report->histogram);
	bool has_stacks = report->selected->has_callers;
	AUTO_CALL_GRAPH struct call_graph graph =
		has_stacks ? call_graph_build(&histogram, &report->graph, report->workers) : (struct call_graph){0};
	struct stack_ends ends = stack_ends_of_rows(&histogram);
	histogram_order(&histogram, report->graph.children, view->percent_limit);
	if (view->format == FORMAT_TEXT) {
		write_event_text(report, &histogram, &graph, &ends);
	} else if (view->format == FORMAT_CSV) {
		histogram_write_csv(report->out, &histogram);
	} else {
		struct json_object *object = event_add_json(events, slice);
		if (has_stacks)
			stack_ends_add_json(object, &ends);
		histogram_add_json(object, &histogram);
		evidence_add_json(object, slice, &view->evidence);
	}
}

static void write_report(const struct report *report)
{
	enum output_format format = report->settings->view.format;
	AUTO_JSON struct json_object *document = profile_document("report", report->selected->profile);
	histogram_options_add_json(document, &report->histogram, &report->selected->selection);
	struct json_object *events = json_add_array(document, "events");
	if (format == FORMAT_TEXT && !report->style.quiet)
		write_preamble(report);
	if (format == FORMAT_CSV)
		histogram_write_csv_header(report->out, &report->histogram, report->graph.children);
	VEC_EACH (slice, &report->selected->events)
		if (slice->total.samples)
			write_event(report, slice, events);
	if (format == FORMAT_JSON)
		json_write(report->out, document);
}

static struct error *load_and_write(struct invocation *invocation, struct report report)
{
	struct profile_wants wants = sort_keys_wants(&report.histogram.keys);
	wants.stacks = report.graph.children || report.graph.shape != SHAPE_NONE;
	wants.stack_options = stack_options_from(&report.settings->call_graph.frames);
	wants.stack_options.lines = report.graph.key != CALL_KEY_FUNCTION;
	AUTO_LOADED struct loaded loaded = {{wants}};
	TRY(error_prefix(duration_from(invocation, report.settings->time_quantum, &loaded.selection.time_quantum),
	                 "--time-quantum"));
	TRY(view_load(invocation, &report.settings->view, &loaded));
	if (!loaded.selected->has_callers && report.graph.shape != SHAPE_NONE && report.settings->call_graph.call_graph)
		notices_add(invocation->notices, NOTICE_WARNING,
		            "the recording has no call stacks: record with -g or --call-graph dwarf");
	if (!loaded.selected->has_callers)
		report.graph = (struct call_graph_style){.shape = SHAPE_NONE};
	report.selected = loaded.selected;
	report.out = invocation_output(invocation);
	write_report(&report);
	return NULL;
}

static struct error *write_page(struct invocation *invocation, const struct report_settings *settings)
{
	const struct view_settings *view = &settings->view;
	if (view->format != FORMAT_TEXT || view_wants_evidence(view))
		return usage_error(invocation,
		                   "--html does not go with --format, --type-stat, --insn-stat or --explain");
	AUTO_OUTPUT struct output_file page = {0};
	TRY(open_output(invocation, settings->html_path, FILE_OTHER, &page));
	AUTO_LOADED struct loaded loaded = {{{.outlines = true,
	                                      .owners = true,
	                                      .all_typedefs = true,
	                                      .stacks = true,
	                                      .stack_options = stack_options_from(&settings->call_graph.frames)}}};
	TRY(view_load(invocation, view, &loaded));
	AUTO_FREE bool *events = memory_zeroed(loaded.profile->events.count, sizeof(*events));
	events_choose(loaded.selected, NULL, events);
	AUTO_SHARING struct sharing sharing = sharing_find(loaded.selected);
	struct advice_request request = {loaded.selected, &sharing, events, .percent_limit = USUAL_ADVICE_PERCENT};
	AUTO_ADVICE struct advice advice = advice_find(&request);
	html_write(page.stream, &(struct html_request){loaded.selected, &sharing, &advice, view->percent_limit});
	return output_commit(&page);
}

/* A zoom into time takes the place of --time, so a saved profile must lose the other samples, as a recording has. */
static struct error *keep_chosen_times(struct loaded *loaded)
{
	if (!selection_reads_times(&loaded->selection))
		return NULL;
	struct selection times = {wants_to_save(), .samples.times = loaded->selection.samples.times};
	AUTO_SELECTED struct selected *selected = select_samples(loaded->profile, &times);
	profile_keep_selected(loaded->profile, selected);
	loaded->selection.times_are_chosen = true;
	return profile_finish(loaded->profile);
}

static struct error *browse_profile(struct invocation *invocation, const struct report_settings *settings)
{
	TRY(screen_check());
	struct profile_settings inputs = settings->view.profile;
	AUTO_LOADED struct loaded loaded = {.selection.wants = wants_to_save(), .keeps_ingest = true};
	loaded.selection.wants.stack_options = stack_options_from(&settings->call_graph.frames);
	loaded.selection.wants.frames = loaded.selection.wants.sampled_places = false;
	loaded.selection.wants.stacks = true;
	TRY(profile_inputs(invocation, &settings->view.profile, &inputs.inputs));
	VEC_EACH (path, &inputs.inputs)
		loaded.keeps_ingest &= file_kind_of(*path) != FILE_SAVED_PROFILE;
	TRY(load_samples(invocation, &inputs, &loaded));
	TRY(keep_chosen_times(&loaded));
	struct browser_options browsed = {basename(inputs.inputs.items[0]), loaded.selection,
	                                  invocation_wants_colour(invocation), loaded.profile, loaded.ingest};
	browsed.selection.wants = (struct profile_wants){.stack_options = loaded.selection.wants.stack_options};
	return browse(&browsed);
}

/* Each of these views would leave out what the other options ask for. */
static struct error *refuse_conflicts(struct invocation *invocation, const struct report_settings *settings)
{
	static const char *const about_samples[] = {"html", "tui", "type-stat", "insn-stat", "explain", "time",  "cpu",
	                                            "pid",  "tid", "types",     "data-type", "type",    "label", NULL};
	static const char *const about_tables[] = {"sort", "fields", "hierarchy", "mem-mode", "header"};
	TRY(refuse_together(invocation, "stats", about_samples));
	TRY(refuse_together(invocation, "header-only", about_samples));
	TRY(refuse_together(
		invocation, "tui",
		(const char *const[]){"html", "stdio", "format", "type-stat", "insn-stat", "explain", NULL}));
	TRY(refuse_together(invocation, "header-only", (const char *const[]){"stats", NULL}));
	if (settings->header_only && settings->view.format != FORMAT_TEXT)
		return usage_error(invocation, "--header-only is text, and does not go with --format");
	for (size_t i = 0; (settings->html_path || settings->tui) && i < COUNT_OF(about_tables); i++)
		if (invocation_was_given(invocation, about_tables[i]))
			notices_add(invocation->notices, NOTICE_WARNING, "--%s has an effect only on tables",
			            about_tables[i]);
	return NULL;
}

static struct error *run_report(struct invocation *invocation, void *untyped_settings)
{
	struct report_settings *settings = untyped_settings;
	struct view_settings *view = &settings->view;
	TRY(view_prepare(invocation, view));
	TRY(refuse_conflicts(invocation, settings));
	if (settings->separator && !*settings->separator)
		return usage_error(invocation, "--field-separator: the separator is empty");
	struct report report = {
		.settings = settings,
		.workers = &invocation->workers,
		.histogram = {.hierarchy = settings->hierarchy,
	                      .relative = settings->percentage == PERCENTAGE_RELATIVE},
		.style = {.separator = settings->separator,
	                  .show_samples = view->show_samples,
	                  .show_period = view->show_period,
	                  .colour = invocation_wants_colour(invocation),
	                  .quiet = view->quiet},
	};
	TRY(choose_keys(invocation, &report));
	TRY(choose_widths(invocation, &report));
	TRY(choose_call_graph(invocation, &report));
	if (settings->stats || settings->header_only)
		return describe_recordings(invocation, settings);
	if (settings->tui)
		return browse_profile(invocation, settings);
	return settings->html_path ? write_page(invocation, settings) : load_and_write(invocation, report);
}

const struct command report_command = {
	.name = "report",
	.aliases = (const char *const[]){"mem report", NULL},
	.summary = "Show where a recording's samples fell: by function, field, line or thread",
	.description = "Groups the samples of a recording, made by hotfield or by perf, and shows each group's share. "
		       "Each event has a table of its own.",
	.examples = "# The hottest fields\n"
		    "hotfield report -s typeoff\n"
		    "# Each type, its fields, and the lines that use them\n"
		    "hotfield report -H -s type,typeoff,srcline --percent-limit 1\n"
		    "# The call paths that reach each field\n"
		    "hotfield report -s typeoff -g caller\n"
		    "# The second half of one thread's run, second by second\n"
		    "hotfield report --tid 4711 --time 50%-100% -s time,sym --time-quantum 1s\n"
		    "# Explore it by hand\n"
		    "hotfield report --tui\n"
		    "# A page to look at and pass on\n"
		    "hotfield report --html profile.html\n"
		    "# Save a baseline for 'hotfield diff'\n"
		    "hotfield report -s typeoff --format=json >before.json\n",
	.options = options,
	.defaults = &(const struct report_settings){.time_quantum = "100ms"},
	.settings_size = sizeof(struct report_settings),
	.run = run_report,
};
