/* The pages that show a command's own text, and the keys. */
#include "base/memory_stream.h"
#include "report/views/advice_view.h"
#include "report/views/heap_view.h"
#include "report/views/sharing_view.h"
#include "tui/page.h"

/* Long lines of prose are wrapped; a table's stay whole, to be scrolled. */
static void add_line(const struct page_request *request, struct page *page, const char *line)
{
	size_t first = page->rows.count;
	enum style style = *line == '#' ? STYLE_DIM : STYLE_PLAIN;
	if (strstr(line + strspn(line, " "), "  "))
		page_add(page, style, "%s", line);
	else
		page_add_wrapped(request, page, style, "%s", line);
	for (size_t i = first; i < page->rows.count; i++)
		page->rows.items[i].id = i + 1;
}

static void add_captured(const struct page_request *request, struct page *page, struct memory_stream *captured)
{
	AUTO_FREE char *text = memory_stream_close(captured);
	for (char *rest = text; rest && *rest;) {
		const char *line = strsep(&rest, "\n"), *spaced = "";
		for (const char *tab; (tab = strchr(line, '\t')); line = tab + 1)
			spaced = arena_format(&page->arena, "%s%.*s    ", spaced, (int)(tab - line), line);
		add_line(request, page, arena_format(&page->arena, "%s%s", spaced, line));
	}
}

void page_of_heap(const struct page_request *request, struct page *page)
{
	if (!profile_has_heap(request->profile)) {
		page_add(page, STYLE_PLAIN, "No heap objects were followed: use 'hotfield record --heap'.");
		return;
	}
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){.outlines = true});
	AUTO_HEAP_SUMMARY struct heap_summary summary = heap_summarise(&samples.slice);
	struct memory_stream captured;
	heap_write(memory_stream_open(&captured), &summary, &(struct heap_view){FORMAT_TEXT, USUAL_HEAP_PERCENT});
	add_captured(request, page, &captured);
}

void page_of_advice(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){.outlines = true});
	AUTO_FREE bool *events = memory_zeroed(request->profile->events.count, sizeof(*events));
	events[request->event] = true;
	AUTO_SHARING struct sharing sharing = sharing_find(samples.selected);
	AUTO_ADVICE struct advice advice = advice_find(
		&(struct advice_request){samples.selected, &sharing, events, .percent_limit = USUAL_ADVICE_PERCENT});
	struct memory_stream captured;
	advice_write(memory_stream_open(&captured), &advice, FORMAT_TEXT, false);
	add_captured(request, page, &captured);
}

void page_of_sharing(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples =
		page_samples(request, (struct profile_wants){.addresses = true});
	AUTO_SHARING struct sharing sharing = sharing_find(samples.selected);
	struct memory_stream captured;
	if (!sharing.can_address)
		page_add(page, STYLE_TITLE,
		         "The recording has neither data addresses nor registers, so little can be seen.");
	sharing_write(memory_stream_open(&captured), &sharing,
	              &(struct sharing_view){FORMAT_TEXT, USUAL_SHARING_PERCENT});
	add_captured(request, page, &captured);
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
		{"Second line", "Time, left to right. A letter is the hottest type, as under 1"},
		{"reads, writes", "An instruction that changes memory in place counts as both"},
	};
	(void)request;
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		page_add(page, STYLE_PLAIN, " %-13s %s", keys[i][0], keys[i][1])->id = i + 1;
}
