/* The pages that choose a time or a thread, and the row of phases above every page. */
#include "base/hash.h"
#include "query/timeline.h"
#include "query/type_names.h"
#include "tui/page.h"

#include <inttypes.h>
#include <sys/param.h>

enum { TIMELINE_STEPS = 20 };

void page_of_timeline(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples_to_choose(request, PAGE_TIMELINE);
	AUTO_TIMELINE struct timeline timeline = timeline_build(&samples.slice, TIMELINE_STEPS);
	page->heading = "     From  Samples            Hottest type; function  (Space marks, Enter zooms)";
	for (size_t i = 0; timeline.most_samples && i < TIMELINE_STEPS; i++) {
		const struct timeline_step *step = &timeline.steps.items[i];
		const char *type = "", *function = "";
		size_t room = page_room(request, 14) / 2;
		if (step->top_type)
			type = page_short_name(page, tally_attribution(request->profile, step->top_type)->name, room);
		if (step->top_function) {
			struct place place = place_of_tally(samples.selected, step->top_function);
			function =
				page_short_name(page, place_function_name(&place) ?: place_binary_name(&place), room);
		}
		struct page_row *row = page_add(
			page, STYLE_PLAIN, "%c%7.2fs %8" PRIu64 " %s %s%s%s",
			page_is_toggled(request, i + 1) ? '*' : ' ', timeline.seconds * (double)i / TIMELINE_STEPS,
			step->samples, page_bar(page, (double)step->samples / (double)timeline.most_samples, 10), type,
			*type ? "; " : "", function);
		size_t first = i, last = i;
		for (size_t marked = 0; marked < TIMELINE_STEPS; marked++) {
			first = page_is_toggled(request, marked + 1) ? MIN(first, marked) : first;
			last = page_is_toggled(request, marked + 1) ? MAX(last, marked) : last;
		}
		row->id = i + 1;
		row->expands = true;
		row->zooms = (struct zoom){.has_time = true, .time = timeline_range(first, last, TIMELINE_STEPS)};
	}
}

struct phase_type {
	uint64_t type;
	size_t steps;
};

static int longest_first(const void *left, const void *right)
{
	const struct phase_type *a = left, *b = right;
	return COMPARE(b->steps, a->steps) ?: COMPARE(a->type, b->type);
}

static uint64_t type_of_step(const struct profile *profile, const struct timeline_step *step)
{
	return step->top_type ? attribution_type_key(tally_attribution(profile, step->top_type)) : 0;
}

char phase_letter(const struct phases *phases, uint64_t type)
{
	for (size_t i = 0; type && i < PHASE_LETTERS; i++)
		if (phases->types[i] == type)
			return (char)('A' + i);
	return ' ';
}

struct phases phases_find(const struct page_request *request)
{
	const struct zoom *zoom = &request->zoom;
	size_t width = MAX(request->width, 1);
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples_to_choose(request, PAGE_TIMELINE);
	AUTO_TIMELINE struct timeline timeline = timeline_build(&samples.slice, width);
	AUTO_TABLE struct table types = TABLE_OF(struct phase_type, type);
	struct phases phases = {memory_zeroed(width + 1, 1)};
	VEC_EACH (step, &timeline.steps)
		if (step->top_type)
			((struct phase_type *)table_add(&types, &(uint64_t){type_of_step(request->profile, step)},
			                                NULL))
				->steps++;
	if (types.count)
		qsort(types.entries, types.count, types.entry_size, longest_first);
	for (size_t i = 0; i < MIN(types.count, PHASE_LETTERS); i++)
		phases.types[i] = ((const struct phase_type *)table_at(&types, i))->type;
	for (size_t i = 0; i < width; i++) {
		const struct timeline_step *step = &timeline.steps.items[i];
		double middle = ((double)i + 0.5) / (double)width;
		bool is_chosen = !zoom->has_time || (zoom->time.from <= middle && middle <= zoom->time.to);
		char letter = phase_letter(&phases, type_of_step(request->profile, step));
		phases.strip[i] = (char)(!is_chosen ? '-' : step->samples && letter == ' ' ? '.' : letter);
	}
	return phases;
}

void page_of_threads(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples_to_choose(request, PAGE_THREADS);
	AUTO_HISTOGRAM struct histogram histogram =
		histogram_build(&samples.slice, &(struct histogram_options){sort_keys_of("tid")});
	histogram_order(&histogram, false, 0);
	page->heading = "   Share              Pid     Tid Name (Enter zooms)";
	VEC_EACH (index, &histogram.shown) {
		const struct histogram_row *group = histogram_row(&histogram, *index);
		const struct profile_thread *thread = place_thread(&histogram_cell(&histogram, group, 0)->place);
		struct page_row *row = page_add_share(page, counts_percent(group->self, histogram.total), "%7d %7d %s",
		                                      (int32_t)thread->pid, (int32_t)thread->tid, thread->comm);
		row->id = hash_mix(hash_string(thread->comm), thread->tid);
		row->zooms = (struct zoom){.has_thread = true, .tid = thread->tid, .thread_name = thread->comm};
	}
}
