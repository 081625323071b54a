#include "tui/page.h"

#include "report/text.h"
#include "types/short_name.h"

#include <sys/param.h>

enum { BAR_WIDTH = 8, SHARE_WIDTH = 9 + BAR_WIDTH + 1, LEAST_ROOM = 24 };

bool page_is_analysed(enum page_kind kind)
{
	return kind == PAGE_CODE || kind == PAGE_HEAP || kind == PAGE_ADVICE || kind == PAGE_SHARING;
}

static const char *why_empty(const struct page_request *request)
{
	bool has_samples = request->profile && request->profile->tallies.count;
	bool is_whole_tab = request->subject->kind <= PAGE_TIMELINE && !zoom_is_set(&request->zoom);
	if (selection_is_filtered(request->selection) && (is_whole_tab || !has_samples))
		return "No sample passes the filters on the command line.";
	if (has_samples)
		return is_whole_tab ? "This event has no samples to show here."
		                    : "No samples here. Escape goes back, or zooms out.";
	return request->is_live && !request->ingest ? "Waiting for samples, or reading their debug information..."
	                                            : "There are no samples.";
}

struct page page_build(const struct page_request *request)
{
	static void (*const builders[PAGE_KIND_COUNT])(const struct page_request *, struct page *) = {
		[PAGE_TYPES] = page_of_types,       [PAGE_FUNCTIONS] = page_of_functions,
		[PAGE_CALLS] = page_of_calls,       [PAGE_HEAP] = page_of_heap,
		[PAGE_ADVICE] = page_of_advice,     [PAGE_SHARING] = page_of_sharing,
		[PAGE_TIMELINE] = page_of_timeline, [PAGE_THREADS] = page_of_threads,
		[PAGE_LAYOUT] = page_of_layout,     [PAGE_FIELD] = page_of_field,
		[PAGE_CODE] = page_of_code,         [PAGE_HELP] = page_of_help,
	};
	struct page page = {0};
	if (request->subject->kind == PAGE_HELP || (request->profile && request->profile->tallies.count))
		builders[request->subject->kind](request, &page);
	if (!page.rows.count)
		page_add(&page, STYLE_PLAIN, "%s", why_empty(request));
	return page;
}

void page_free(struct page *page)
{
	VEC_FREE(&page->rows);
	arena_free(&page->arena);
	*page = (struct page){0};
}

static struct page_samples select_zoomed(const struct page_request *request, struct profile_wants wants,
                                         enum page_kind chooser)
{
	const struct zoom *zoom = &request->zoom;
	struct selection selection = *request->selection;
	selection.wants = wants_joined(selection.wants, wants);
	selection.wants.types = true;
	if (zoom->has_thread && chooser != PAGE_THREADS)
		selection.samples.tids = (struct task_ids){&zoom->tid, 1};
	if (zoom->has_time && chooser != PAGE_TIMELINE) {
		selection.samples.times = (struct time_ranges){&zoom->time, 1};
		selection.times_are_chosen = false;
	}
	selection_add_filter(&selection, "dso", (struct name_list){&zoom->binary_path, zoom->binary_path != NULL});
	if (zoom->dimension)
		selection_add_filter(&selection, zoom->dimension->name, (struct name_list){&zoom->value, 1});
	struct selected *selected = select_samples(request->profile, &selection);
	struct slice slice = selected->events.items[request->event];
	slice.all = slice.tallies;
	slice.total = (struct sample_counts){0};
	VEC_EACH (tally, &slice.tallies)
		counts_add(&slice.total, tally->counts);
	return (struct page_samples){selected, slice};
}

struct page_samples page_samples(const struct page_request *request, struct profile_wants wants)
{
	return select_zoomed(request, wants, PAGE_NONE);
}

struct page_samples page_samples_to_choose(const struct page_request *request, enum page_kind chooser)
{
	return select_zoomed(request, (struct profile_wants){.threads = chooser == PAGE_THREADS}, chooser);
}

void page_samples_free(struct page_samples *samples)
{
	selected_free(samples->selected);
	VEC_FREE(&samples->kept);
}

static const char *formatted(struct page *page, const char *format, va_list arguments)
{
	AUTO_FREE char *text = string_vformat(format, arguments);
	return arena_string(&page->arena, text);
}

struct page_row *page_add(struct page *page, enum style style, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	VEC_PUSH(&page->rows, (struct page_row){formatted(page, format, arguments), style});
	va_end(arguments);
	return VEC_LAST(&page->rows);
}

struct page_row *page_add_wrapped(const struct page_request *request, struct page *page, enum style style,
                                  const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	const char *rest = formatted(page, format, arguments);
	va_end(arguments);
	size_t first = page->rows.count, indent = strspn(rest, " ");
	size_t room = MAX(request->width, indent + request->width / 2) - indent;
	rest += indent;
	do {
		size_t length = strlen(rest);
		const char *space = length > room ? memrchr(rest, ' ', room + 1) : NULL;
		length = space ? (size_t)(space - rest) : length;
		page_add(page, style, "%*s%.*s", (int)indent, "", (int)length, rest);
		rest += length + strspn(rest + length, " ");
	} while (*rest);
	return &page->rows.items[first];
}

const char *page_bar(struct page *page, double share, unsigned width)
{
	const char *full = screen_has_unicode() ? "█" : "#";
	char *bar = ARENA_NEW(&page->arena, char, strlen(full) * width + 1), *end = bar;
	for (unsigned i = 0; i < width; i++)
		end = stpcpy(end, share * width >= i + 0.5 ? full : " ");
	return bar;
}

struct page_row *page_add_share(struct page *page, double percent, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	const char *text = formatted(page, format, arguments);
	va_end(arguments);
	enum colour colour = colour_of_percent(percent);
	enum style style = colour == COLOUR_RED ? STYLE_HOT : colour == COLOUR_GREEN ? STYLE_WARM : STYLE_PLAIN;
	if (percent <= 0)
		return page_add(page, STYLE_PLAIN, "%*s%s", SHARE_WIDTH, "", text);
	return page_add(page, style, "%7.2f%% %s %s", percent, page_bar(page, percent / 100, BAR_WIDTH), text);
}

size_t page_room(const struct page_request *request, size_t used)
{
	return MAX(request->width, SHARE_WIDTH + used + LEAST_ROOM) - SHARE_WIDTH - used;
}

const char *page_short_name(struct page *page, const char *name, size_t room)
{
	AUTO_FREE char *shortened = short_name(name, room);
	return arena_string(&page->arena, shortened);
}

struct subject page_code_subject(const struct place *place)
{
	const struct profile *profile = place->profile;
	const struct function *function =
		profile_function(profile, profile_whole_function(profile, place->location->function));
	if (!function)
		return (struct subject){PAGE_NONE};
	return (struct subject){PAGE_CODE, function->label, .binary = profile_binary(profile, function->binary)->key,
	                        .function = function->start.value, .address = place->location->address.value};
}

bool page_is_toggled(const struct page_request *request, uint64_t id)
{
	return table_find(request->toggled, &id);
}
