#include "report/html/html.h"

#include "base/memory_stream.h"
#include "report/event_summary.h"
#include "report/html/html_filters.h"
#include "report/html/html_pack.h"
#include "report/html/html_samples.h"
#include "report/html/html_types.h"
#include "report/unknown_causes.h"
#include "report/views/advice_view.h"
#include "report/views/heap_view.h"
#include "report/views/sharing_view.h"

static const char page[] = {
#include "page.inc"
	'\0'};
static const char data_marker[] = "<!--DATA-->";

static const double least_named_percent = 1;

static void add_causes(struct json_object *array, const struct slice *slice)
{
	AUTO_ARENA struct arena arena = {0};
	struct unknown_causes causes = unknown_causes_of(slice, least_named_percent, &arena);
	VEC_EACH (cause, &causes) {
		struct json_object *entry = json_add_object(array, NULL);
		json_add_number(entry, "percent", cause->percent);
		json_add_text(entry, "text", cause->text);
		json_add_text(entry, "cure", cause->cure);
	}
}

static void write_event(FILE *out, const struct html_request *request, const struct slice *slice,
                        struct source_texts *texts)
{
	AUTO_HOT_TYPES struct hot_types types = hot_types_build(slice, NULL, request->percent_limit);
	AUTO_JSON struct json_object *holder = json_record();
	struct json_object *object = event_add_json(json_add_array(holder, "events"), slice);
	json_add_text(object, "precision", event_precision_text(slice));
	json_add_unsigned(object, "type_count", types.list.count);
	add_causes(json_add_array(object, "causes"), slice);
	if (profile_has_heap(slice->profile)) {
		AUTO_HEAP_SUMMARY struct heap_summary heap = heap_summarise(slice);
		heap_add_json(json_add_object(object, "heap"), &heap,
		              &(struct heap_view){.percent_limit = least_named_percent, .callers = true});
	}
	json_write_line(out, object);
	html_write_types(out, &types);
	html_write_samples(out, &types, texts);
}

/* The busiest command and the recording's name. Its command line may hold secrets, so the page leaves that out. */
static void add_subject(struct json_object *document, const struct selected *selected)
{
	const struct profile *profile = selected->profile;
	struct histogram_options by_command = {sort_keys_of("comm")};
	const struct slice *slice = selected->tallies.count ? &selected->events.items[selected->tallies.items->event]
	                                                    : &(struct slice){selected, profile};
	AUTO_HISTOGRAM struct histogram commands = histogram_build(slice, &by_command);
	histogram_order(&commands, false, least_named_percent);
	AUTO_ARENA struct arena arena = {0};
	const char *subject = basename(profile->inputs.items[0].path);
	if (profile->inputs.count > 1)
		subject = arena_format(&arena, "%zu recordings", profile->inputs.count);
	if (commands.shown.count) {
		const struct histogram_row *busiest = histogram_row(&commands, commands.shown.items[0]);
		subject = arena_format(&arena, "%s%s, from %s", histogram_cell(&commands, busiest, 0)->label,
		                       commands.shown.count > 1 ? " and others" : "", subject);
	}
	json_add_text(document, "subject", subject);
}

/* A line for the whole, and then those of each event that has samples to show. */
static void write_data(FILE *out, const struct html_request *request)
{
	const struct profile *profile = request->selected->profile;
	AUTO_JSON struct json_object *document = json_document("page");
	add_subject(document, request->selected);
	profile_mark_json(document, profile);
	json_add_unsigned(document, "cache_line_size", profile->cache_line_size);
	json_add_unsigned(document, "log_thinning", profile->log_thinning);
	json_add_number(document, "percent_limit", request->percent_limit);
	html_add_filters(json_add_array(document, "filters"), request->selected);
	advice_add_json(json_add_object(document, "advice"), request->advice);
	json_add_unsigned(document, "system_types_left_out", request->advice->system_types_left_out);
	sharing_add_json(json_add_object(document, "sharing"), request->sharing, USUAL_SHARING_PERCENT);
	json_write_line(out, document);
	AUTO_SOURCE_TEXTS struct source_texts texts = {request->selected};
	VEC_EACH (slice, &request->selected->events)
		if (slice->tallies.count)
			write_event(out, request, slice, &texts);
}

void html_write(FILE *out, const struct html_request *request)
{
	struct memory_stream written;
	write_data(memory_stream_open(&written), request);
	AUTO_FREE char *data = memory_stream_close(&written);
	const char *marker = strstr(page, data_marker);
	fwrite(page, 1, (size_t)(marker - page), out);
	html_write_packed(out, data, written.size);
	fputs(marker + strlen(data_marker), out);
}
