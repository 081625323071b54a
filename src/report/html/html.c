#include "report/html/html.h"

#include "query/flame_tree.h"
#include "report/advice_view.h"
#include "report/event_summary.h"
#include "report/heap_view.h"
#include "report/html/html_types.h"
#include "report/sharing_view.h"
#include "report/unknown_causes.h"

static const char page[] = {
#include "page.inc"
	'\0'};
static const char data_marker[] = "<!--DATA-->";

/* Narrower frames stay in their callers' width, but cannot be zoomed to. */
static const double least_frame_percent = 0.002, least_named_percent = 1, least_sharing_percent = 0.1;

static void add_flame(struct json_object *object, const struct slice *slice)
{
	AUTO_FLAME_TREE struct flame_tree tree = flame_tree_build(slice);
	struct sample_counts total = slice->total;
	struct json_object *names = json_add_array(object, "names"), *nodes = json_add_array(object, "nodes");
	AUTO_FREE uint32_t *written_as = memory_zeroed(tree.nodes.count, sizeof(*written_as));
	for (uint32_t name = 0; name < interner_count(&tree.names); name++)
		json_add_text(names, NULL, interned_bytes(&tree.names, name, NULL));
	for (uint32_t index = 0; index < tree.nodes.count; index++) {
		const struct flame_node *node = table_at(&tree.nodes, index);
		if (index && counts_percent(node->counts, total) < least_frame_percent)
			continue;
		written_as[index] = (uint32_t)json_object_array_length(nodes);
		struct json_object *array = json_add_array(nodes, NULL);
		json_add_unsigned(array, NULL, index ? written_as[node->key.parent] : 0);
		json_add_unsigned(array, NULL, node->key.name);
		json_add_unsigned(array, NULL, node->key.kind);
		json_add_unsigned(array, NULL, html_cost(node->counts, total));
		json_add_unsigned(array, NULL, node->counts.samples);
	}
}

static void add_overview(struct json_object *object, const struct hot_types *types)
{
	json_add_text(object, "precision", event_precision_text(types->slice));
	json_add_unsigned(object, "cost", html_cost(types->total, types->total));
	struct json_object *shares = json_add_array(object, "shares"), *array = json_add_array(object, "causes");
	for (enum sample_class each = 0; each < SAMPLE_CLASS_COUNT; each++)
		json_add_number(shares, NULL, counts_percent(types->by_class[each], types->total));
	AUTO_ARENA struct arena arena = {0};
	struct unknown_causes causes = unknown_causes_of(types->slice, least_named_percent, &arena);
	VEC_EACH (cause, &causes) {
		struct json_object *entry = json_add_object(array, NULL);
		json_add_number(entry, "percent", cause->percent);
		json_add_text(entry, "text", cause->text);
		json_add_text(entry, "cure", cause->cure);
	}
}

/* Writes the event's types as an element of their own, and adds the rest to `events`. */
static void write_event(FILE *out, struct json_object *events, const struct html_request *request,
                        const struct slice *slice)
{
	AUTO_HOT_TYPES struct hot_types types = hot_types_build(slice, NULL, request->percent_limit);
	fprintf(out, "<script type=\"application/jsonl\" id=\"types-%zu\">\n", json_object_array_length(events));
	html_write_types(out, &types);
	fputs("</script>\n", out);

	struct json_object *object = event_add_json(events, slice), *index = json_add_array(object, "types");
	VEC_EACH (type, &types.list) {
		struct json_object *entry = json_add_array(index, NULL);
		json_add_text(entry, NULL, type->name);
		json_add_unsigned(entry, NULL, html_cost(type->heat.total, types.total));
	}
	add_overview(object, &types);
	add_flame(json_add_object(object, "flame"), slice);
	if (!profile_has_heap(slice->profile))
		return;
	AUTO_HEAP_SUMMARY struct heap_summary heap = heap_summarise(slice);
	heap_add_json(json_add_object(object, "heap"), &heap,
	              &(struct heap_view){.percent_limit = least_named_percent});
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

void html_write(FILE *out, const struct html_request *request)
{
	const struct profile *profile = request->selected->profile;
	const char *marker = strstr(page, data_marker);
	fwrite(page, 1, (size_t)(marker - page), out);

	AUTO_JSON struct json_object *document = json_document("page");
	add_subject(document, request->selected);
	profile_mark_json(document, profile);
	json_add_unsigned(document, "cache_line_size", profile->cache_line_size);
	advice_add_json(json_add_object(document, "advice"), request->advice);
	sharing_add_json(json_add_object(document, "sharing"), request->sharing, least_sharing_percent);
	struct json_object *events = json_add_array(document, "events");
	VEC_EACH (slice, &request->selected->events)
		if (slice->total.samples)
			write_event(out, events, request, slice);
	fputs("<script type=\"application/json\" id=\"profile\">\n", out);
	json_write_for_html(out, document);
	fprintf(out, "</script>%s", marker + strlen(data_marker));
}
