#include "query/selection.h"

#include "base/sort.h"

#include <sys/param.h>

void selection_add_filter(struct selection *selection, const char *dimension, struct name_list names)
{
	if (names.count)
		selection->filters.items[selection->filters.count++] =
			(struct name_filter){dimension_named(dimension), names};
}

struct name_list selection_filter(const struct selection *selection, const struct dimension *dimension)
{
	for (size_t i = 0; i < selection->filters.count; i++)
		if (selection->filters.items[i].dimension == dimension)
			return selection->filters.items[i].names;
	return (struct name_list){0};
}

bool selection_is_filtered(const struct selection *selection)
{
	return selection->filters.count || selection->samples.labels.count || !filter_is_empty(&selection->samples);
}

struct profile_wants selection_wants(const struct selection *selection)
{
	struct profile_wants wants = selection->wants;
	for (size_t i = 0; i < selection->filters.count; i++)
		wants = wants_joined(wants, selection->filters.items[i].dimension->wants);
	wants.layouts |= selection_filter(selection, dimension_named("type")).count > 0;
	wants.threads |= selection->samples.pids.count || selection->samples.tids.count;
	wants.labels |= selection->samples.labels.count > 0;
	wants.cpus |= selection->samples.cpus != NULL;
	return wants_implied(wants);
}

struct place place_of_frame(const struct selected *selected, const struct tally *tally, uint32_t frame)
{
	const struct stack_frame *found = &selected->stacks.frames.items[frame];
	const struct stack_function *function = &selected->stacks.functions.items[found->function];
	return (struct place){selected->profile, tally, found->location, function->is_inlined ? function->name : NULL,
	                      found->line};
}

static bool is_listed(const struct selection *selection, const struct name_filter *filter, const struct place *place)
{
	if (place_is_listed(filter->dimension, place, filter->names))
		return true;
	if (!selection->parts_follow_functions || filter->dimension->basis != BASIS_CODE)
		return false;
	struct code_location whole = *place->location;
	struct place in_whole = *place;
	whole.function = profile_whole_function(place->profile, whole.function);
	in_whole.location = &whole;
	return place_is_listed(filter->dimension, &in_whole, filter->names);
}

/* `bases` has a bit for each basis whose filters count. */
static bool passes_filters(const struct selection *selection, const struct place *place, unsigned bases)
{
	for (size_t i = 0; i < selection->filters.count; i++) {
		const struct name_filter *filter = &selection->filters.items[i];
		if (bases >> filter->dimension->basis & 1 && !is_listed(selection, filter, place))
			return false;
	}
	const struct sample_filter *samples = &selection->samples;
	return !(bases >> BASIS_THREAD & 1) || !(samples->pids.count || samples->tids.count) ||
	       filter_takes_task(samples, place_thread(place)->pid, place_thread(place)->tid);
}

bool place_passes(const struct selected *selected, const struct place *place)
{
	return passes_filters(&selected->selection, place, ~0U);
}

enum verdict { UNDECIDED, PASSES, FAILS };

static bool passes_once(const struct selected *selected, const struct tally *tally, uint8_t *verdict, unsigned bases)
{
	if (*verdict == UNDECIDED) {
		struct place place = place_of_tally(selected, tally);
		*verdict = passes_filters(&selected->selection, &place, bases) ? PASSES : FAILS;
	}
	return *verdict == PASSES;
}

/* Whether it is among the samples that shares are of, apart from its time. */
static bool is_in_total(const struct selected *selected, const struct tally *tally)
{
	const struct sample_filter *samples = &selected->selection.samples;
	return filter_takes_cpu(samples, tally->cpu) &&
	       (!samples->labels.count ||
	        labels_match(selected->profile->threads.items[tally->thread].labels, samples->labels));
}

static void apply_filters(struct selected *selected)
{
	const struct profile *profile = selected->profile;
	selected->passes = memory_resize(NULL, profile->tallies.count, sizeof(bool));
	if (!selection_is_filtered(&selected->selection)) {
		memset(selected->passes, true, profile->tallies.count);
		return;
	}
	AUTO_FREE uint8_t *of_site = memory_zeroed(profile->sites.count, 1);
	AUTO_FREE uint8_t *of_thread = memory_zeroed(profile->threads.count, 1);
	VEC_EACH (tally, &profile->tallies)
		selected->passes[tally - profile->tallies.items] =
			is_in_total(selected, tally) &&
			(tally->thread == NO_ID ||
		         passes_once(selected, tally, &of_thread[tally->thread], 1 << BASIS_THREAD)) &&
			passes_once(selected, tally, &of_site[tally->site], 1 << BASIS_CODE | 1 << BASIS_SITE) &&
			passes_once(selected, tally, &(uint8_t){UNDECIDED}, 1 << BASIS_TALLY);
}

/* The chosen spans of each input, and the part of the log that holds them all. */
struct window {
	VEC(struct time_span) spans;
	size_t per_input;
	const struct logged_sample *items;
	size_t count;
};

static struct window window_of(const struct selected *selected)
{
	const struct profile *profile = selected->profile;
	const struct time_ranges *ranges = &selected->selection.samples.times;
	struct window window = {.items = profile->log.items, .count = profile->log.count};
	if (!selection_reads_times(&selected->selection))
		return window;
	struct time_span all = {UINT64_MAX, 0};
	window.per_input = ranges->count;
	VEC_EACH (input, &profile->inputs) {
		VEC_EACH (range, ranges) {
			struct time_span span =
				time_range_in(range, (struct time_span){input->first_time, input->last_time});
			VEC_PUSH(&window.spans, span);
			all = (struct time_span){MIN(all.first, span.first), MAX(all.last, span.last)};
		}
	}
	const struct logged_sample *before = all.first ? VEC_FLOOR(&profile->log, time, all.first - 1) : NULL;
	const struct logged_sample *last = VEC_FLOOR(&profile->log, time, all.last);
	window.items = before ? before + 1 : window.items;
	window.count = last && last >= window.items ? (size_t)(last - window.items) + 1 : 0;
	return window;
}

static bool window_has(const struct window *window, const struct logged_sample *sample)
{
	for (size_t i = 0; i < window->per_input; i++) {
		struct time_span span = window->spans.items[sample->input * window->per_input + i];
		if (span.first <= sample->time && sample->time <= span.last)
			return true;
	}
	return !window->per_input;
}

logged_list selected_log(const struct selected *selected)
{
	AUTO_VEC struct window window = window_of(selected);
	logged_list list = {0};
	VEC_EACH (sample, &window)
		if (selected->passes[sample->tally] && window_has(&window, sample))
			VEC_PUSH(&list, sample);
	return list;
}

/* A tally's samples in the chosen times, or in one quantum of those. */
struct timed_part {
	uint64_t tally, time;
	struct sample_counts counts;
};

typedef VEC(struct timed_part) timed_parts;

/* By tally and time. The log is in the order of time, so only a tally's latest part can grow. */
static timed_parts count_log(const struct selected *selected)
{
	const struct profile *profile = selected->profile;
	const struct selection *selection = &selected->selection;
	uint64_t quantum = selection->wants.quanta ? selection->time_quantum : 0, start = 0;
	AUTO_VEC struct window window = window_of(selected);
	AUTO_FREE uint32_t *latest = memory_zeroed(profile->tallies.count, sizeof(*latest));
	timed_parts parts = {0};
	size_t first_of_quantum = 0;
	VEC_EACH (sample, &window) {
		if (!window_has(&window, sample))
			continue;
		if (quantum && sample->time - start >= quantum) {
			start = sample->time - sample->time % quantum;
			first_of_quantum = parts.count;
		}
		uint32_t *number = &latest[sample->tally];
		if (*number <= first_of_quantum) {
			VEC_PUSH(&parts, (struct timed_part){sample->tally, start});
			*number = (uint32_t)parts.count;
		}
		counts_add(&parts.items[*number - 1].counts, logged_counts(profile, sample));
	}
	VEC_SORT_BY(&parts, tally);
	return parts;
}

struct tally_source {
	const timed_parts *parts; /* NULL for the profile's own tallies. */
	size_t count;
};

static uint32_t origin_of(struct tally_source source, size_t index)
{
	return source.parts ? (uint32_t)source.parts->items[index].tally : (uint32_t)index;
}

/* Those from `first` to `end` that pass, or else the others that belong to the total. */
static void take_tallies(struct selected *selected, struct slice *slice, struct tally_source source, size_t first,
                         size_t end, bool passing)
{
	const struct profile *profile = selected->profile;
	for (size_t i = first; i < end; i++) {
		uint32_t origin = origin_of(source, i);
		const struct tally *whole = &profile->tallies.items[origin];
		if (selected->passes[origin] != passing || (!passing && !is_in_total(selected, whole)))
			continue;
		selected->origins[selected->tallies.count] = origin;
		struct tally *tally = &selected->tallies.items[selected->tallies.count++];
		*tally = *whole;
		if (source.parts) {
			tally->time = source.parts->items[i].time;
			tally->counts = source.parts->items[i].counts;
		}
		counts_add(&slice->total, tally->counts);
		slice->precise_samples += profile->sites.items[tally->site].is_precise ? tally->counts.samples : 0;
	}
}

static void make_slices(struct selected *selected, struct tally_source source)
{
	const struct profile *profile = selected->profile;
	VEC_RESERVE(&selected->tallies, source.count);
	selected->origins = memory_resize(NULL, source.count, sizeof(*selected->origins));
	for (size_t first = 0, end = 0; selected->events.count < profile->events.count; first = end) {
		const struct profile_event *event = &profile->events.items[selected->events.count];
		while (end < source.count &&
		       profile->tallies.items[origin_of(source, end)].event == selected->events.count)
			end++;
		struct slice slice = {selected, profile, event, event->unlisted};
		size_t start = selected->tallies.count;
		take_tallies(selected, &slice, source, first, end, true);
		slice.tallies = (struct tally_range){selected->tallies.items + start, selected->tallies.count - start};
		if (slice.tallies.count < end - first)
			take_tallies(selected, &slice, source, first, end, false);
		slice.all = (struct tally_range){slice.tallies.items, selected->tallies.count - start};
		VEC_PUSH(&selected->events, slice);
	}
}

struct selected *select_samples(const struct profile *profile, const struct selection *selection)
{
	struct selected *selected = memory_zeroed(1, sizeof(*selected));
	*selected = (struct selected){profile, *selection};
	selected->selection.wants = selection_wants(selection);
	const struct profile_wants *wants = &selected->selection.wants;
	apply_filters(selected);
	bool reads_log = wants->quanta || selection_reads_times(selection);
	AUTO_VEC timed_parts parts = reads_log ? count_log(selected) : (timed_parts){0};
	selected->is_estimated = reads_log && profile->log_thinning;
	make_slices(selected, reads_log ? (struct tally_source){&parts, parts.count}
	                                : (struct tally_source){NULL, profile->tallies.count});
	selected->has_callers = wants->stacks && profile->has_stacks;
	if (selected->has_callers || wants->frames)
		stacks_spell_out(selected);
	else
		VEC_EACH (tally, &selected->tallies)
			tally->stack = NO_ID;
	return selected;
}

void selected_free(struct selected *selected)
{
	if (!selected)
		return;
	stacks_free(&selected->stacks);
	VEC_FREE(&selected->events);
	VEC_FREE(&selected->tallies);
	free(selected->origins);
	free(selected->passes);
	free(selected);
}
