#include "report/views/diff_view.h"

#include "query/histogram.h"
#include "report/data/csv.h"
#include "report/data/histogram_data.h"
#include "report/event_summary.h"
#include "report/text.h"
#include "report/views/heap_view.h"

#include <inttypes.h>
#include <math.h>

static bool is_shown(const struct event_diff *event, const struct cost_change *row, const struct diff_view *view)
{
	return counts_percent(row->old, event->total.old) >= view->percent_limit ||
	       counts_percent(row->new, event->total.new) >= view->percent_limit;
}

static const char *cost_text(struct arena *arena, const struct event_diff *event, double period, bool with_sign)
{
	const char *sign = with_sign && period > 0 ? "+" : "";
	return event->old->period_is_nanoseconds ? arena_format(arena, "%s%.1f ms", sign, period / 1e6)
	                                         : arena_format(arena, "%s%.0f", sign, period);
}

static const char *percent_text(struct arena *arena, const struct cost_change *change)
{
	return !change->old.samples   ? "new"
	       : !change->new.samples ? "gone"
	                              : arena_format(arena, "%+.1f%%", change_percent(change));
}

static enum colour colour_of_change(const struct cost_change *change)
{
	return change_is_noise(change) ? COLOUR_DIM : change->delta > 0 ? COLOUR_RED : COLOUR_GREEN;
}

/* The event's total, or one type's. */
static void write_total(FILE *out, const struct diff *diff, const struct event_diff *event,
                        const struct cost_change *total, bool colour, struct arena *arena)
{
	double old = (double)total->old.period, new = (double)total->new.period;
	bool is_time = event->old->period_is_nanoseconds;
	text_colour(out, colour, change_is_noise(total) ? COLOUR_BOLD : colour_of_change(total));
	text_put(out, total->label ? total->label : "Total");
	fprintf(out, ": %s -> %s, %+.1f%% (+-%.1f%%): ", cost_text(arena, event, old, false),
	        cost_text(arena, event, new, false), change_percent(total), percent_of(total->noise, old));
	if (change_is_noise(total))
		fprintf(out, "within %s", diff_noise_name(diff));
	else if (!old || !new)
		fputs(old ? "gone" : "new", out);
	else if (new < old)
		fprintf(out, "%.2f times as %s", old / new, is_time ? "fast" : "few");
	else
		fprintf(out, "%.2f times as %s", new / old, is_time ? "slow" : "many");
	text_colour(out, colour, COLOUR_PLAIN);
	fputc('\n', out);
}

static void write_row(FILE *out, const struct event_diff *event, const struct cost_change *row, bool colour,
                      struct arena *arena)
{
	fprintf(out, "%14s  %14s  ", cost_text(arena, event, (double)row->old.period, false),
	        cost_text(arena, event, (double)row->new.period, false));
	text_colour(out, colour, colour_of_change(row));
	fprintf(out, "%14s  %8s %c", cost_text(arena, event, row->delta, true), percent_text(arena, row),
	        change_is_noise(row) ? '~' : ' ');
	text_colour(out, colour, COLOUR_PLAIN);
	text_line(out, "  %s", row->label);
}

static void write_side(FILE *out, const char *title, const struct diff_side *side, uint64_t samples,
                       const struct profile_event *event, struct arena *arena)
{
	bool is_partial = false;
	VEC_EACH (run, &side->runs)
		is_partial |= (*run)->profile->is_partial;
	text_line(out, "# %s: %s, %" PRIu64 " samples of %s%s%s", title, side->path, samples, event->name,
	          side->runs.count > 1
	                  ? arena_format(arena, " in %zu runs; costs are a typical run's", side->runs.count)
	                  : "",
	          is_partial ? " (partial: some of its samples are missing)" : "");
}

static void write_event(FILE *out, const struct diff *diff, const struct event_diff *event,
                        const struct diff_view *view)
{
	AUTO_ARENA struct arena arena = {0};
	bool has_noise = false;
	write_side(out, "Old", &diff->old, event->total.old.samples, event->old, &arena);
	write_side(out, "New", &diff->new, event->total.new.samples, event->new, &arena);
	fputc('\n', out);
	write_total(out, diff, event, &event->total, view->colour, &arena);
	VEC_EACH (name, &view->types) {
		struct cost_change type = diff_of_type(diff, event, *name);
		write_total(out, diff, event, &type, view->colour, &arena);
	}
	fprintf(out, "\n#%13s  %14s  %14s  %8s    %s\n", "Old", "New", "Delta", "Change", diff->key->title);
	VEC_EACH (row, &event->rows) {
		if (!is_shown(event, row, view))
			continue;
		write_row(out, event, row, view->colour, &arena);
		has_noise |= change_is_noise(row);
	}
	if (has_noise)
		fprintf(out, "\n# ~ marks a change within %s.\n", diff_noise_name(diff));
}

static void write_layouts(FILE *out, const struct layout_check *check, bool colour)
{
	fprintf(out, "#%7s  %16s  %9s    %s\n", "Share", "Bytes", "Hot lines", "Struct (hot fields)");
	VEC_EACH (change, &check->changes) {
		if (!change->is_found)
			continue;
		text_colour(out, colour && layout_is_worse(change), COLOUR_RED);
		fprintf(out, "%7.1f%%  %6" PRIu64 " -> %-6" PRIu64 "  %3zu -> %-2zu %c", change->percent,
		        change->old.size, change->new.size, change->old.hot_lines, change->new.hot_lines,
		        layout_is_worse(change) ? '!' : ' ');
		text_colour(out, colour && layout_is_worse(change), COLOUR_PLAIN);
		text_line(out, "  %s (%s)", change->name, change->hot_fields ? change->hot_fields : "none");
	}
}

static void write_text(FILE *out, const struct diff *diff, const struct diff_view *view)
{
	VEC_EACH (event, &diff->events) {
		if (event != diff->events.items)
			fputc('\n', out);
		write_event(out, diff, event, view);
	}
	AUTO_HEAP_DIFF struct heap_diff heap = heap_diff_of(diff);
	heap_diff_write(out, &heap, view->percent_limit);
	if (view->layouts && diff->events.count)
		fputc('\n', out);
	if (view->layouts)
		write_layouts(out, view->layouts, view->colour);
}

static void add_change(struct json_object *entry, const struct cost_change *change)
{
	json_add_unsigned(entry, "old_samples", change->old.samples);
	json_add_unsigned(entry, "new_samples", change->new.samples);
	json_add_unsigned(entry, "old_period", change->old.period);
	json_add_unsigned(entry, "new_period", change->new.period);
	json_add_signed(entry, "delta", (int64_t)(change->new.period - change->old.period));
	json_add_number(entry, "change_percent", change_percent(change));
	json_add_number(entry, "noise", round(change->noise));
	json_add_bool(entry, "within_noise", change_is_noise(change));
}

static const char *unit_of(const struct event_diff *event)
{
	return event->old->period_is_nanoseconds ? "ns" : "events";
}

static void add_layouts(struct json_object *layouts, const struct layout_check *check)
{
	VEC_EACH (change, &check->changes) {
		struct json_object *entry = json_add_object(layouts, NULL);
		json_add_text(entry, "type", change->name);
		json_add_number(entry, "percent", change->percent);
		json_add_text(entry, "hot_fields", change->hot_fields);
		json_add_text(entry, "lost_fields", change->lost_fields);
		json_add_unsigned(entry, "old_size", change->old.size);
		json_add_if_known(entry, "new_size", change->is_found, change->new.size);
		json_add_unsigned(entry, "old_hot_lines", change->old.hot_lines);
		json_add_if_known(entry, "new_hot_lines", change->is_found, change->new.hot_lines);
		json_add_bool(entry, "is_worse", layout_is_worse(change));
	}
}

static void add_types(struct json_object *types, const struct diff *diff, const struct event_diff *event,
                      struct name_list names)
{
	VEC_EACH (name, &names) {
		struct cost_change change = diff_of_type(diff, event, *name);
		struct json_object *entry = json_add_object(types, NULL);
		json_add_text(entry, "type", *name);
		add_change(entry, &change);
	}
}

static void write_json(FILE *out, const struct diff *diff, const struct diff_view *view)
{
	AUTO_JSON struct json_object *document = json_document("diff");
	json_add_text(document, "old", diff->old.path);
	json_add_text(document, "new", diff->new.path);
	VEC_EACH (run, &diff->old.runs)
		profile_mark_json(document, (*run)->profile);
	VEC_EACH (run, &diff->new.runs)
		profile_mark_json(document, (*run)->profile);
	if (diff_has_spread(diff)) {
		json_add_unsigned(document, "old_runs", diff->old.runs.count);
		json_add_unsigned(document, "new_runs", diff->new.runs.count);
	}
	json_add_text(document, "sort", diff->key->name);
	struct json_object *events = json_add_array(document, "events");
	VEC_EACH (event, &diff->events) {
		struct json_object *entry = json_add_object(events, NULL);
		json_add_text(entry, "name", event->new->name);
		json_add_text(entry, "period_unit", unit_of(event));
		add_change(json_add_object(entry, "total"), &event->total);
		if (view->types.count)
			add_types(json_add_array(entry, "types"), diff, event, view->types);
		struct json_object *rows = json_add_array(entry, "rows");
		VEC_EACH (row, &event->rows) {
			if (!is_shown(event, row, view))
				continue;
			struct json_object *object = json_add_object(rows, NULL);
			dimension_add_json(object, diff->key, &row->place);
			add_change(object, row);
		}
	}
	AUTO_HEAP_DIFF struct heap_diff heap = heap_diff_of(diff);
	heap_diff_add_json(document, &heap, view->percent_limit);
	if (view->layouts)
		add_layouts(json_add_array(document, "layouts"), view->layouts);
	json_write(out, document);
}

static void write_csv_row(struct csv *csv, const struct dimension *key, const struct event_diff *event,
                          const struct cost_change *change, void (*write_cells)(struct csv *, struct json_object *))
{
	AUTO_JSON struct json_object *row = json_record();
	json_add_text(row, "event", event->new->name);
	json_add_text(row, "period_unit", unit_of(event));
	for (size_t i = 0; key->members[i]; i++)
		json_add_text(row, key->members[i], i ? NULL : "(total)");
	if (change->label)
		dimension_add_json(row, key, &change->place);
	add_change(row, change);
	write_cells(csv, row);
	csv_end_row(csv);
}

static void write_csv(FILE *out, const struct diff *diff, const struct diff_view *view)
{
	struct csv csv = {out};
	VEC_EACH (event, &diff->events) {
		if (event == diff->events.items)
			write_csv_row(&csv, diff->key, event, &event->total, csv_keys_of);
		write_csv_row(&csv, diff->key, event, &event->total, csv_values_of);
		VEC_EACH (row, &event->rows)
			if (is_shown(event, row, view))
				write_csv_row(&csv, diff->key, event, row, csv_values_of);
	}
}

void diff_write(FILE *out, const struct diff *diff, const struct diff_view *view)
{
	(view->format == FORMAT_JSON  ? write_json
	 : view->format == FORMAT_CSV ? write_csv
	                              : write_text)(out, diff, view);
}
