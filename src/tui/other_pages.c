/* The pages that choose a time or a thread, and those that show a command's own text. */
#include "base/hash.h"
#include "query/timeline.h"
#include "query/type_names.h"
#include "report/advice_view.h"
#include "report/heap_view.h"
#include "report/sharing_view.h"
#include "tui/page.h"

#include <inttypes.h>
#include <sys/param.h>

enum { TIMELINE_STEPS = 20 };

/* As `advise`, `sharing` and `heap` have them. */
static const double least_advised_percent = 1, least_sharing_percent = 0.1, least_heap_percent = 0.5;

struct captured {
	FILE *out;
	char *text;
	size_t size;
};

static FILE *capture(struct captured *captured)
{
	captured->out = open_memstream(&captured->text, &captured->size);
	if (!captured->out)
		memory_exhausted();
	return captured->out;
}

/* Long lines of prose are wrapped; a table's stay whole, to be scrolled. */
static void add_wrapped(struct page *page, const char *line, unsigned width)
{
	int indent = (int)strspn(line, " ");
	bool is_prose = !strstr(line + indent, "  ");
	const char *rest = line + indent;
	do {
		size_t room = MAX(width, (unsigned)indent + width / 2) - (size_t)indent, length = strlen(rest);
		const char *space = is_prose && length > room ? memrchr(rest, ' ', room + 1) : NULL;
		length = space && space > rest ? (size_t)(space - rest) : length;
		struct page_row *row = page_add(page, *line == '#' ? STYLE_DIM : STYLE_PLAIN, "%*s%.*s", indent, "",
		                                (int)length, rest);
		row->id = page->rows.count;
		rest += length + strspn(rest + length, " ");
	} while (*rest);
}

static void add_captured(const struct page_request *request, struct page *page, struct captured *captured)
{
	if (fclose(captured->out) != 0)
		memory_exhausted();
	for (char *rest = captured->text; rest && *rest;) {
		const char *line = strsep(&rest, "\n"), *spaced = "";
		for (const char *tab; (tab = strchr(line, '\t')); line = tab + 1)
			spaced = arena_format(&page->arena, "%s%.*s    ", spaced, (int)(tab - line), line);
		add_wrapped(page, arena_format(&page->arena, "%s%s", spaced, line), request->width);
	}
	free(captured->text);
}

void page_of_heap(const struct page_request *request, struct page *page)
{
	if (!profile_has_heap(request->profile)) {
		page_add(page, STYLE_PLAIN, "No heap objects were followed: use 'hotfield record --heap'.");
		return;
	}
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){.outlines = true});
	AUTO_HEAP_SUMMARY struct heap_summary summary = heap_summarise(&samples.slice);
	struct captured captured;
	heap_write(capture(&captured), &summary, &(struct heap_view){FORMAT_TEXT, least_heap_percent});
	add_captured(request, page, &captured);
}

void page_of_advice(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){.outlines = true});
	AUTO_FREE bool *events = memory_zeroed(request->profile->events.count, sizeof(*events));
	events[request->event] = true;
	AUTO_SHARING struct sharing sharing = sharing_find(samples.selected);
	AUTO_ADVICE struct advice advice = advice_find(
		&(struct advice_request){samples.selected, &sharing, events, .percent_limit = least_advised_percent});
	struct captured captured;
	advice_write(capture(&captured), &advice, FORMAT_TEXT, false);
	add_captured(request, page, &captured);
}

void page_of_sharing(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples =
		page_samples(request, (struct profile_wants){.addresses = true});
	AUTO_SHARING struct sharing sharing = sharing_find(samples.selected);
	struct captured captured;
	if (!sharing.can_address)
		page_add(page, STYLE_TITLE,
		         "The recording has neither data addresses nor registers, so little can be seen.");
	sharing_write(capture(&captured), &sharing, &(struct sharing_view){FORMAT_TEXT, least_sharing_percent});
	add_captured(request, page, &captured);
}

static struct page_samples samples_of_all_time(const struct page_request *request)
{
	struct page_request timeless = *request;
	timeless.selection.samples.times.count = 0;
	return page_samples(&timeless, (struct profile_wants){0});
}

void page_of_timeline(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples = samples_of_all_time(request);
	AUTO_TIMELINE struct timeline timeline = timeline_build(&samples.slice, TIMELINE_STEPS);
	page->heading = "     From  Samples            Hottest type, and function (Space marks, Enter zooms)";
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

char *timeline_strip(const struct page_request *request, const struct zoom *zoom)
{
	enum { LETTER_COUNT = 26 };
	size_t width = MAX(request->width, 1);
	AUTO_PAGE_SAMPLES struct page_samples samples = samples_of_all_time(request);
	AUTO_TIMELINE struct timeline timeline = timeline_build(&samples.slice, width);
	AUTO_TABLE struct table types = {sizeof(uint64_t), sizeof(uint64_t)};
	char *strip = memory_zeroed(width + 1, 1);
	for (size_t i = 0; i < width; i++) {
		const struct timeline_step *step = &timeline.steps.items[i];
		double middle = ((double)i + 0.5) / (double)width;
		bool is_chosen = !zoom->has_time || (zoom->time.from <= middle && middle <= zoom->time.to);
		uint64_t type =
			step->top_type ? attribution_type_key(tally_attribution(request->profile, step->top_type)) : 0;
		size_t letter = type ? table_index(&types, table_add(&types, &type, NULL)) % LETTER_COUNT : 0;
		strip[i] = (char)(!is_chosen ? '-' : type ? 'A' + letter : step->samples ? '.' : ' ');
	}
	return strip;
}

void page_of_threads(const struct page_request *request, struct page *page)
{
	struct page_request of_all = *request;
	of_all.selection.samples.tids.count = 0;
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(&of_all, (struct profile_wants){.threads = true});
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

void page_of_help(const struct page_request *request, struct page *page)
{
	static const char *const keys[][2] = {
		{"Up Down j k", "Move; also PageUp, PageDown, Home and End"},
		{"Enter, Right", "Open: a type's layout, a field's lines and owners, a line's code"},
		{"Escape, Left", "End the search; else go back; else zoom out"},
		{"1 to 7", "Types, functions, calls, heap, advice, sharing, timeline"},
		{"a", "Annotate the row's hottest code"},
		{"+, Space", "Expand or fold calls; in a layout, hide the cold members"},
		{"/", "Search the rows; a type is found by its members and typedefs too"},
		{"d", "Zoom into the row's binary, or out again"},
		{"t", "Choose a thread to zoom into, or zoom out again"},
		{"T", "Choose a stretch of time to zoom into, or zoom out again"},
		{"Tab", "The next event"},
		{"< >", "Scroll sideways"},
		{"p", "In top: pause, or go on"},
		{"w", "In top: save the profile"},
		{"? h", "This page"},
		{"q", "Quit"},
		{"", ""},
		{"Second line", "Time, from left to right. Each letter is one hottest type"},
	};
	(void)request;
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		page_add(page, STYLE_PLAIN, " %-13s %s", keys[i][0], keys[i][1])->id = i + 1;
}
