#include "report/views/heap_view.h"

#include "report/data/json.h"
#include "report/text.h"
#include "types/short_name.h"

#include <inttypes.h>
#include <math.h>

/* What is left of a wide terminal's line after the figures. */
enum { NAME_ROOM = 80 };

struct short_text {
	char text[24];
};

/* Three digits and a unit. */
static struct short_text scaled(uint64_t number, double step, const char *const *units)
{
	struct short_text result;
	double value = (double)number;
	size_t unit = 0;
	for (; value >= 999.5 && units[unit + 1]; unit++)
		value /= step;
	snprintf(result.text, sizeof(result.text), "%.*f%s",
	         !unit || value >= 99.95 ? 0
	         : value >= 9.995        ? 1
	                                 : 2,
	         value, units[unit]);
	return result;
}

static struct short_text bytes_text(uint64_t bytes)
{
	return scaled(bytes, 1024, (const char *const[]){" B", " KB", " MB", " GB", " TB", NULL});
}

static struct short_text count_text(uint64_t count)
{
	return scaled(count, 1000, (const char *const[]){"", "k", "M", "G", "T", NULL});
}

static struct short_text lifetime_text(const struct heap_figures *figures)
{
	uint64_t nanoseconds;
	if (heap_typical_lifetime(figures, &nanoseconds))
		return scaled(nanoseconds, 1000, (const char *const[]){" ns", " us", " ms", " s", NULL});
	return figures->never_freed ? (struct short_text){"to exit"} : (struct short_text){"-"};
}

static struct short_text loss_text(uint64_t bytes)
{
	return bytes ? bytes_text(bytes) : (struct short_text){"-"};
}

static double share(const struct heap_summary *summary, uint64_t period)
{
	return percent_of((double)period, (double)summary->slice->total.period);
}

bool heap_group_is_shown(const struct heap_summary *summary, const struct heap_view *view,
                         const struct heap_group *group)
{
	const struct heap_figures *part = &group->figures, *all = &summary->all.figures;
	if (!part->allocations && !part->time.samples && !part->freeing.samples)
		return false;
	return share(summary, part->time.period + part->allocating.period + part->freeing.period) >=
	               view->percent_limit ||
	       percent_of((double)part->peak_bytes, (double)all->peak_bytes) >= view->percent_limit ||
	       percent_of((double)part->allocations, (double)all->allocations) >= view->percent_limit;
}

static void write_figures(FILE *out, const struct heap_summary *summary, const struct heap_view *view,
                          const struct heap_figures *figures)
{
	text_colour(out, view->colour, colour_of_percent(share(summary, figures->time.period)));
	fprintf(out, "%6.2f%%", share(summary, figures->time.period));
	text_colour(out, view->colour, COLOUR_PLAIN);
	if (summary->has_allocator_time)
		fprintf(out, " %5.2f%% %5.2f%%", share(summary, figures->allocating.period),
		        share(summary, figures->freeing.period));
	else
		fprintf(out, " %6s %6s", "-", "-");
	fprintf(out, " %7s %8s %6s %8s %8s %8s %8s  ", count_text(figures->peak_objects).text,
	        bytes_text(figures->peak_bytes).text, count_text(figures->allocations).text,
	        lifetime_text(figures).text, loss_text(figures->hole_bytes).text, loss_text(figures->spare_bytes).text,
	        loss_text(figures->unused_bytes).text);
}

static void write_chains(FILE *out, const struct heap_summary *summary, const struct heap_view *view,
                         const struct heap_group *site)
{
	enum { FIGURES_WIDTH = 74 };
	VEC_EACH (chain, &site->parts) {
		if (!heap_group_is_shown(summary, view, chain))
			continue;
		AUTO_FREE char *lines = string_copy(chain->first->callers ?: "(no callers known)");
		write_figures(out, summary, view, &chain->figures);
		for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
			text_repeat(out, ' ', line == lines ? 0 : FIGURES_WIDTH + 5);
			text_line(out, "    %s%s", line == lines ? "from " : "", line);
		}
	}
}

static void write_site(FILE *out, const struct heap_summary *summary, const struct heap_view *view,
                       const struct heap_group *site)
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_FREE char *function = short_name(site->first->function ?: "[unknown]", NAME_ROOM);
	AUTO_FREE char *owner = site->first->owner ? short_name(site->first->owner, NAME_ROOM) : NULL;
	write_figures(out, summary, view, &site->figures);
	text_line(out, "  %s%s%s", code_label(function, site->first->line, &arena), owner ? ", kept in " : "",
	          owner ?: "");
	if (view->callers)
		write_chains(out, summary, view, site);
}

static void write_cache_fit(FILE *out, const struct heap_summary *summary, uint64_t bytes)
{
	unsigned level = heap_cache_level(summary, bytes), smaller = level ? level - 1 : HEAP_CACHE_LEVELS;
	while (smaller && !summary->cache_sizes[smaller - 1])
		smaller--;
	fprintf(out, "%s touched", bytes_text(bytes).text);
	if (smaller)
		fprintf(out, ", %.1f times L%u", (double)bytes / (double)summary->cache_sizes[smaller - 1], smaller);
	if (level)
		fprintf(out, ", fits L%u", level);
}

static void write_type(FILE *out, const struct heap_summary *summary, const struct heap_view *view,
                       const struct heap_group *group)
{
	AUTO_ARENA struct arena arena = {0};
	const struct type *type = profile_type(summary->slice->profile, group->first->type);
	AUTO_FREE char *name = short_name(allocation_type_label(group->first, &arena), NAME_ROOM);
	fputc('\n', out);
	write_figures(out, summary, view, &group->figures);
	text_colour(out, view->colour, COLOUR_BOLD);
	text_put(out, name);
	text_colour(out, view->colour, COLOUR_PLAIN);
	if (type && type_is_record(type))
		fprintf(out, ", %" PRIu64 " bytes", type->size);
	if (group->figures.touched_bytes) {
		fputs(": ", out);
		write_cache_fit(out, summary, group->figures.touched_bytes);
	}
	fputc('\n', out);
	VEC_EACH (site, &group->parts)
		if (heap_group_is_shown(summary, view, site))
			write_site(out, summary, view, site);
}

static void write_overview(FILE *out, const struct heap_summary *summary)
{
	const struct heap_figures *all = &summary->all.figures;
	text_line(out, "# %" PRIu64 " samples of %s; %" PRIu64 " allocations of %s in all",
	          summary->slice->total.samples, summary->slice->event->name, all->allocations,
	          bytes_text(all->bytes).text);
	fprintf(out, "# Peak: %s in %" PRIu64 " objects, %.1f%% of it with a type or an owner; ",
	        bytes_text(all->peak_bytes).text, all->peak_objects,
	        percent_of((double)summary->named_bytes, (double)all->peak_bytes));
	write_cache_fit(out, summary, all->touched_bytes);
	fputs("\n# Caches of the recorded machine:", out);
	for (unsigned level = 0; level < HEAP_CACHE_LEVELS && summary->cache_sizes[level]; level++)
		fprintf(out, "%s L%u %s", level ? "," : "", level + 1, bytes_text(summary->cache_sizes[level]).text);
	fprintf(out, "%s\n# Time: %.1f%% in heap objects", summary->cache_sizes[0] ? "" : " not known",
	        share(summary, summary->by_kind[ALLOCATION_SITE].period));
	for (enum allocation_kind kind = ALLOCATION_SITE + 1; kind < ALLOCATION_KIND_COUNT; kind++)
		if (summary->by_kind[kind].samples)
			fprintf(out, ", %.1f%% %s", share(summary, summary->by_kind[kind].period),
			        allocation_label(&(struct allocation){kind}, NULL));
	fputc('\n', out);
	if (all->inferred_samples)
		fprintf(out, "# Of the objects' samples, %.1f%% had lost their address, and their site is inferred\n",
		        percent_of((double)all->inferred_samples, (double)all->time.samples));
	if (all->agreeing_samples + all->disagreeing_samples)
		fprintf(out,
		        "# The site's type and the code's disagree in %" PRIu64 " of %" PRIu64
		        " samples that have both\n",
		        all->disagreeing_samples, all->agreeing_samples + all->disagreeing_samples);
}

void heap_write(FILE *out, const struct heap_summary *summary, const struct heap_view *view)
{
	if (view->format == FORMAT_CSV) {
		heap_write_csv(out, summary, view);
		return;
	}
	if (view->format == FORMAT_JSON) {
		AUTO_JSON struct json_object *document = json_document("heap");
		heap_add_json(document, summary, view);
		json_write(out, document);
		return;
	}
	write_overview(out, summary);
	fprintf(out, "#\n# %-19s %16s %15s %26s\n", "Share of time", "At the peak", "Whole run", "Lost at the peak");
	fprintf(out, "#%6s %6s %6s %7s %8s %6s %8s %8s %8s %8s  %s\n", "Access", "Alloc", "Free", "Objects", "Bytes",
	        "Allocs", "Lifetime", "Holes", "Classes", "Unused", "Type, and its sites");
	VEC_EACH (type, &summary->all.parts)
		if (heap_group_is_shown(summary, view, type))
			write_type(out, summary, view, type);
}

static bool has_share(const struct heap_amounts *part, const struct heap_amounts *all, double percent_limit)
{
	return percent_of(part->peak_bytes, all->peak_bytes) >= percent_limit ||
	       percent_of(part->allocations, all->allocations) >= percent_limit;
}

static bool change_is_shown(const struct heap_diff *diff, const struct heap_change *row, double percent_limit)
{
	return has_share(&row->old, &diff->total.old, percent_limit) ||
	       has_share(&row->new, &diff->total.new, percent_limit);
}

static void write_pair(FILE *out, struct short_text (*text_of)(uint64_t), double old, double new)
{
	fprintf(out, " %8s -> %-8s", text_of((uint64_t)round(old)).text, text_of((uint64_t)round(new)).text);
}

static void write_change(FILE *out, const struct heap_change *change)
{
	AUTO_FREE char *name = short_name(change->function ?: "Total", NAME_ROOM);
	write_pair(out, bytes_text, change->old.peak_bytes, change->new.peak_bytes);
	write_pair(out, count_text, change->old.peak_objects, change->new.peak_objects);
	write_pair(out, count_text, change->old.allocations, change->new.allocations);
	text_line(out, "  %s", name);
}

void heap_diff_write(FILE *out, const struct heap_diff *diff, double percent_limit)
{
	if (!diff->rows.count)
		return;
	fprintf(out, "\n# %-20s %-20s %-20s %s\n", "Bytes at the peak", "Objects at the peak", "   Allocations",
	        "Made in");
	write_change(out, &diff->total);
	VEC_EACH (row, &diff->rows)
		if (change_is_shown(diff, row, percent_limit))
			write_change(out, row);
}

static void add_amounts(struct json_object *object, const struct heap_amounts *amounts)
{
	json_add_unsigned(object, "peak_objects", (uint64_t)round(amounts->peak_objects));
	json_add_unsigned(object, "peak_bytes", (uint64_t)round(amounts->peak_bytes));
	json_add_unsigned(object, "allocations", (uint64_t)round(amounts->allocations));
	json_add_unsigned(object, "allocated_bytes", (uint64_t)round(amounts->bytes));
}

static void add_change(struct json_object *object, const struct heap_change *change)
{
	if (change->function)
		json_add_text(object, "function", change->function);
	add_amounts(json_add_object(object, "old"), &change->old);
	add_amounts(json_add_object(object, "new"), &change->new);
}

void heap_diff_add_json(struct json_object *parent, const struct heap_diff *diff, double percent_limit)
{
	if (!diff->rows.count)
		return;
	struct json_object *heap = json_add_object(parent, "heap");
	add_change(json_add_object(heap, "total"), &diff->total);
	struct json_object *rows = json_add_array(heap, "rows");
	VEC_EACH (row, &diff->rows)
		if (change_is_shown(diff, row, percent_limit))
			add_change(json_add_object(rows, NULL), row);
}
