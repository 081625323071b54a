#include "report/html/html_filters.h"

#include "base/clock.h"

#include <inttypes.h>

/* A file of names can have thousands. */
enum { VALUES_SHOWN = 12 };

struct option_text {
	struct arena arena;
	const char *values;
	size_t count;
};

static void add_value(struct option_text *text, const char *separator, const char *value)
{
	if (text->count <= VALUES_SHOWN)
		text->values = arena_format(&text->arena, "%s%s%s", text->count ? text->values : "",
		                            text->count ? separator : "", text->count < VALUES_SHOWN ? value : "...");
	text->count++;
}

/* Takes the values that were added; without any, the option was not given. */
static void add_option(struct json_object *array, const struct profile *profile, const char *option,
                       struct option_text *text, struct selection alone)
{
	if (!text->count)
		return;
	AUTO_SELECTED struct selected *selected = select_samples(profile, &alone);
	size_t passing = 0;
	VEC_EACH (slice, &selected->events)
		passing += slice->tallies.count;
	/* Times and CPUs are chosen while a recording is read. If that left no tally, the others never saw one. */
	bool is_tried = profile->tallies.count || alone.samples.times.count || alone.samples.cpus;
	struct json_object *object = json_add_object(array, NULL);
	json_add_text(object, "option", arena_format(&text->arena, "--%s %s", option, text->values));
	json_add_bool(object, "leaves_nothing", is_tried && !passing);
	text->count = 0;
}

static void add_ids(struct option_text *text, struct task_ids ids)
{
	VEC_EACH (id, &ids)
		add_value(text, ",", arena_format(&text->arena, "%" PRIu32, *id));
}

static const char *range_text(struct arena *arena, const struct time_range *range)
{
	if (range->is_share)
		return arena_format(arena, "%g%%-%g%%", 100 * range->from, 100 * range->to);
	return arena_format(
		arena, "%.15g,%s", seconds_of(range->span.first),
		range->span.last == UINT64_MAX ? "" : arena_format(arena, "%.15g", seconds_of(range->span.last)));
}

void html_add_filters(struct json_object *array, const struct selected *selected)
{
	static const char *const options[][2] = {
		{"comm", "comms"}, {"dso", "dsos"}, {"sym", "symbols"}, {"type", "types"}};
	const struct selection *selection = &selected->selection;
	const struct sample_filter *samples = &selection->samples;
	const struct profile *profile = selected->profile;
	struct option_text text = {0};
	for (size_t i = 0; i < COUNT_OF(options); i++) {
		struct name_list names = selection_filter(selection, dimension_named(options[i][0]));
		struct selection alone = {.wants = {.types = true}};
		selection_add_filter(&alone, options[i][0], names);
		VEC_EACH (name, &names)
			add_value(&text, ",", *name);
		add_option(array, profile, options[i][1], &text, alone);
	}
	add_ids(&text, samples->pids);
	add_option(array, profile, "pid", &text, (struct selection){.samples = {.pids = samples->pids}});
	add_ids(&text, samples->tids);
	add_option(array, profile, "tid", &text, (struct selection){.samples = {.tids = samples->tids}});
	for (int cpu = -1; samples->cpus && (cpu = cpu_list_next(samples->cpus, cpu)) >= 0;)
		add_value(&text, ",", arena_format(&text.arena, "%d", cpu));
	add_option(array, profile, "cpu", &text, (struct selection){.samples = {.cpus = samples->cpus}});
	VEC_EACH (range, &samples->times)
		add_value(&text, " ", range_text(&text.arena, range));
	add_option(array, profile, "time", &text,
	           (struct selection){.samples = {samples->times}, .times_are_chosen = selection->times_are_chosen});
	VEC_EACH (label, &samples->labels)
		add_value(&text, " --label ", *label);
	add_option(array, profile, "label", &text, (struct selection){.samples = {.labels = samples->labels}});
	arena_free(&text.arena);
}
