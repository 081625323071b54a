#include "base/output_file.h"
#include "profile/saved.h"
#include "query/event_choice.h"
#include "tui/state.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

/* The tabs, the timeline, the way to the page and its heading stand above the rows; the keys below. */
enum { ROWS_ABOVE = 4, ROWS_BELOW = 1, ROWS_OF_CONTEXT = 2 };

/* A page that comes within the first needs no sign of work. The second is how often work behind the screen is asked. */
enum { PATIENCE_MILLISECONDS = 15, POLL_MILLISECONDS = 50 };

static const char *const tab_names[] = {
	[PAGE_TYPES] = "Types",   [PAGE_FUNCTIONS] = "Functions", [PAGE_CALLS] = "Calls",   [PAGE_HEAP] = "Heap",
	[PAGE_ADVICE] = "Advice", [PAGE_SHARING] = "Sharing",     [PAGE_TIMELINE] = "Time",
};

size_t browser_body_height(void)
{
	return MAX(screen_height(), ROWS_ABOVE + ROWS_BELOW + 1) - ROWS_ABOVE - ROWS_BELOW;
}

void browser_say(struct browser *browser, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	free(browser->message);
	browser->message = string_vformat(format, arguments);
	va_end(arguments);
}

static struct page_request request_of(const struct browser *browser)
{
	const struct stop *here = browser_here(browser);
	return (struct page_request){browser->profile, browser->ingest, &browser->options->selection,
	                             browser->zoom,    browser->event,  &here->subject,
	                             &here->toggled,   screen_width(),  browser->options->live,
	                             browser->phases,  here->sought};
}

void browser_find_rows(struct browser *browser)
{
	struct stop *here = browser_here(browser);
	uint64_t wanted = here->chosen_id ? here->chosen_id : browser->page.first_id;
	size_t first = SIZE_MAX, chosen = SIZE_MAX;
	browser->found.count = 0;
	VEC_EACH (row, &browser->page.rows) {
		if (!strcasestr(row->text, here->search) && !(row->matches && strcasestr(row->matches, here->search)))
			continue;
		first = row->id ? MIN(first, browser->found.count) : first;
		chosen = row->id && row->id == wanted ? MIN(chosen, browser->found.count) : chosen;
		VEC_PUSH(&browser->found, row);
	}
	here->cursor = chosen != SIZE_MAX ? chosen : first != SIZE_MAX ? first : 0;
}

static void show_page(struct browser *browser, struct page page)
{
	page_free(&browser->page);
	browser->page = page;
	browser_find_rows(browser);
}

/* Returns whether the page has just come. */
static bool follow_analysis(struct browser *browser)
{
	struct page page;
	unsigned patience = 0;
	if (browser->analysis != ANALYSIS_STARTED && background_take(&browser->background, 0, &page))
		page_free(&page);
	if (browser->analysis == ANALYSIS_WANTED && !browser->background.is_busy &&
	    browser->live_state != LIVE_PAUSING) {
		struct page_request request = request_of(browser);
		background_start(&browser->background, &request);
		browser->analysis = ANALYSIS_STARTED;
		patience = PATIENCE_MILLISECONDS;
	}
	if (browser->analysis != ANALYSIS_STARTED || !background_take(&browser->background, patience, &page))
		return false;
	browser->analysis = ANALYSIS_NONE;
	show_page(browser, page);
	return true;
}

static void count_samples(struct browser *browser, const struct page_request *request)
{
	browser->samples = 0;
	VEC_EACH (tally, &browser->profile->tallies)
		browser->samples += tally->event == browser->event ? tally->counts.samples : 0;
	browser->selected_samples = browser->samples;
	if (browser->samples && (zoom_is_set(&browser->zoom) || selection_is_filtered(request->selection))) {
		AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){0});
		browser->selected_samples = samples.slice.total.samples;
	}
}

static void rebuild(struct browser *browser)
{
	struct page_request request = request_of(browser);
	if (browser->needs_strip && browser->profile) {
		free(browser->phases.strip);
		request.phases = browser->phases =
			browser->profile->log.count ? phases_find(&request) : (struct phases){0};
		count_samples(browser, &request);
	}
	if (browser->needs_page) {
		struct page page = {0};
		browser->analysis = page_is_analysed(request.subject->kind) ? ANALYSIS_WANTED : ANALYSIS_NONE;
		if (browser->analysis == ANALYSIS_WANTED)
			page_add(&page, STYLE_PLAIN, "Analysing...");
		else
			page = page_build(&request);
		show_page(browser, page);
	}
	browser->needs_page = browser->needs_strip = false;
}

static const char *tabs_text(const struct browser *browser, struct arena *arena)
{
	const char *text = "";
	for (enum page_kind kind = PAGE_TYPES; kind <= PAGE_TIMELINE; kind++) {
		bool is_open = kind == browser->path.items->subject.kind;
		text = arena_format(arena, "%s%c%d %s%c", text, is_open ? '[' : ' ', kind - PAGE_TYPES + 1,
		                    tab_names[kind], is_open ? ']' : ' ');
	}
	return arena_format(arena, "%s  %s", text, browser->options->title);
}

static const char *zoom_text(const struct zoom *zoom, struct arena *arena)
{
	const char *text = "";
	if (zoom->has_thread)
		text = arena_format(arena, "[thread %s %d] ", zoom->thread_name, (int32_t)zoom->tid);
	if (zoom->binary_path)
		text = arena_format(arena, "%s[binary %s] ", text, basename(zoom->binary_path));
	if (zoom->has_time)
		text = arena_format(arena, "%s[time %.0f%%-%.0f%%] ", text, 100 * zoom->time.from, 100 * zoom->time.to);
	return zoom->dimension ? arena_format(arena, "%s[%s %s] ", text, zoom->dimension->name, zoom->value) : text;
}

static const char *whereabouts_text(const struct browser *browser, struct arena *arena)
{
	const char *text = tab_names[browser->path.items->subject.kind], *zoom = zoom_text(&browser->zoom, arena);
	for (size_t i = 1; i < browser->path.count; i++)
		text = arena_format(arena, "%s > %s", text, browser->path.items[i].subject.title);
	/* The end of the way matters most. */
	size_t room = MAX(screen_width(), strlen(zoom) + screen_width() / 2) - strlen(zoom);
	for (const char *next; strlen(text) > room && (next = strstr(text + 1, " > "));)
		text = next;
	return arena_format(arena, "%s%s", zoom, text);
}

static const char *status_text(const struct browser *browser, struct arena *arena)
{
	const struct profile *profile = browser->profile;
	const struct live *live = browser->options->live;
	const char *search = browser_here(browser)->search;
	if (browser->typing != TYPING_NOTHING)
		return browser->typing == TYPING_SEARCH ? arena_format(arena, "/%s_", search)
		                                        : arena_format(arena, "Save as: %s_", browser->path_to_save);
	if (browser->message)
		return browser->message;
	if (*search)
		return arena_format(arena, "%zu %s '%s'; Escape shows all", browser->found.count,
		                    browser->found.count == 1 ? "row has" : "rows have", search);
	const char *state = !live                                    ? profile->is_partial ? "PARTIAL " : ""
	                    : browser->live_state == LIVE_PAUSING    ? "Pausing... "
	                    : browser->live_state == LIVE_PAUSED     ? "PAUSED (p) "
	                    : live_has_ended(browser->options->live) ? "ENDED "
	                                                             : "LIVE ";
	const char *part = browser->selected_samples == browser->samples
	                           ? ""
	                           : arena_format(arena, "%" PRIu64 " of ", browser->selected_samples);
	const char *event = profile && profile->events.count ? profile->events.items[browser->event].name : "";
	const char *hint = live ? "p pause" : profile->events.count > 1 ? "Tab event" : "/ search";
	return arena_format(arena, "%s%s%" PRIu64 " %s | Enter opens, Esc back, %s, ? keys, q quit", state, part,
	                    browser->samples, event, hint);
}

static void draw(const struct browser *browser)
{
	AUTO_ARENA struct arena arena = {0};
	struct stop *here = browser_here(browser);
	size_t height = browser_body_height(), context = MIN(ROWS_OF_CONTEXT, (height - 1) / 2);
	here->top = MIN(here->top, here->cursor - MIN(here->cursor, context));
	here->top = MAX(here->top + height, here->cursor + context + 1) - height;
	here->top = MIN(here->top, MAX(browser->found.count, height) - height);
	screen_put_row(0, tabs_text(browser, &arena), 0, STYLE_BAR, false);
	screen_put_row(1, browser->phases.strip ?: "", 0, STYLE_DIM, false);
	screen_put_row(2, whereabouts_text(browser, &arena), 0, STYLE_TITLE, false);
	screen_put_row(3, browser->page.heading ?: "", here->scrolled, STYLE_DIM, false);
	for (size_t i = 0, at = here->top; i < height; i++, at++) {
		const struct page_row *row =
			at < browser->found.count ? browser->found.items[at] : &(struct page_row){""};
		screen_put_row((unsigned)(ROWS_ABOVE + i), row->text, here->scrolled, row->style,
		               at == here->cursor && browser->found.count > 0 && row->id);
	}
	screen_put_row(screen_height() - 1, status_text(browser, &arena), 0, STYLE_BAR, false);
	screen_show();
}

/* It stays on the event of the same name; at first it takes the most sampled. */
static void show_profile(struct browser *browser, const struct profile *profile, const struct ingest *ingest,
                         const char *event_name)
{
	AUTO_FREE bool *chosen = memory_zeroed(profile->events.count + 1, sizeof(*chosen));
	browser->profile = profile;
	browser->ingest = ingest;
	browser->event = 0;
	if (profile->events.count > 1) {
		AUTO_SELECTED struct selected *all = select_samples(profile, &(struct selection){0});
		events_choose(all, event_name, chosen);
	}
	for (uint32_t i = (uint32_t)profile->events.count; i--;)
		browser->event = chosen[i] ? i : browser->event;
	browser->needs_page = browser->needs_strip = true;
}

static struct error *write_profile(const struct profile *profile, const char *path)
{
	AUTO_OUTPUT struct output_file output = {0};
	if (!*path || strcmp(path, "-") == 0 || access(path, F_OK) == 0)
		return error_new("'%s' exists, or is no name for a file", path);
	TRY(output_open(path, &output));
	TRY(profile_write(profile, output.stream));
	return output_commit(&output);
}

void browser_save(struct browser *browser)
{
	struct error *error = write_profile(browser->profile, browser->path_to_save);
	if (error)
		browser_say(browser, "Not saved: %s", error->message);
	else
		browser_say(browser, "Saved %s; p goes on", browser->path_to_save);
	error_free(error);
	browser->saves_once_paused = false;
}

/* Returns whether there is something new to draw. */
static bool follow_live(struct browser *browser)
{
	const struct profile *old = browser->profile;
	const char *event = old && old->tallies.count
	                            ? intern_string(&browser->names, old->events.items[browser->event].name)
	                            : NULL;
	struct live_view view;
	if (browser->background.is_busy || !live_take(browser->options->live, &view))
		return false;
	show_profile(browser, view.profile, view.ingest, event);
	if (view.ingest && browser->live_state == LIVE_PAUSING)
		browser->live_state = LIVE_PAUSED;
	if (view.ingest && browser->saves_once_paused)
		browser_save(browser);
	return true;
}

static void run(struct browser *browser)
{
	struct live *live = browser->options->live;
	for (bool has_changed = true; !browser->has_quit && !(live && live_has_failed(live));) {
		has_changed |= live && follow_live(browser);
		rebuild(browser);
		has_changed |= follow_analysis(browser);
		if (has_changed)
			draw(browser);
		int key = screen_read_key(live || browser->background.is_busy ? POLL_MILLISECONDS : -1);
		has_changed = key != KEYS_NONE;
		if (!has_changed)
			continue;
		free(browser->message);
		browser->message = NULL;
		browser_take_key(browser, key);
	}
}

struct error *browse(const struct browser_options *options)
{
	struct browser browser = {options, .path_to_save = "top.hf"};
	TRY(screen_open(options->colour));
	browser_open(&browser, (struct subject){PAGE_TYPES});
	if (options->profile)
		show_profile(&browser, options->profile, options->ingest, NULL);
	run(&browser);
	screen_close();
	background_free(&browser.background);
	while (browser.path.count)
		browser_leave_page(&browser);
	VEC_FREE(&browser.path);
	VEC_FREE(&browser.found);
	page_free(&browser.page);
	interner_free(&browser.names);
	free(browser.phases.strip);
	free(browser.message);
	return NULL;
}
