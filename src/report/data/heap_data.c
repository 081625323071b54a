#include "report/data/csv.h"
#include "report/data/json.h"
#include "report/text.h"
#include "report/views/heap_view.h"

static void add_figures(struct json_object *row, const struct heap_summary *summary, const struct heap_figures *figures)
{
	double total = (double)summary->slice->total.period;
	uint64_t lifetime = 0;
	bool has_lifetime = heap_typical_lifetime(figures, &lifetime);
	json_add_number(row, "percent", percent_of((double)figures->time.period, total));
	json_add_unsigned(row, "samples", figures->time.samples);
	json_add_unsigned(row, "inferred_samples", figures->inferred_samples);
	json_add_number(row, "allocating_percent",
	                summary->has_allocator_time ? percent_of((double)figures->allocating.period, total)
	                                            : __builtin_nan(""));
	json_add_number(row, "freeing_percent",
	                summary->has_allocator_time ? percent_of((double)figures->freeing.period, total)
	                                            : __builtin_nan(""));
	json_add_unsigned(row, "peak_objects", figures->peak_objects);
	json_add_unsigned(row, "peak_bytes", figures->peak_bytes);
	json_add_unsigned(row, "allocations", figures->allocations);
	json_add_unsigned(row, "allocated_bytes", figures->bytes);
	json_add_unsigned(row, "resizes", figures->resizes);
	json_add_unsigned(row, "never_freed", figures->never_freed);
	json_add_unsigned(row, "smallest", figures->smallest);
	json_add_unsigned(row, "largest", figures->largest);
	json_add_if_known(row, "lifetime_ns", has_lifetime, lifetime);
	json_add_unsigned(row, "hole_bytes", figures->hole_bytes);
	json_add_unsigned(row, "size_class_bytes", figures->spare_bytes);
	json_add_unsigned(row, "unused_bytes", figures->unused_bytes);
	json_add_unsigned(row, "touched_bytes", figures->touched_bytes);
	json_add_unsigned(row, "agreeing_samples", figures->agreeing_samples);
	json_add_unsigned(row, "disagreeing_samples", figures->disagreeing_samples);
}

static void add_type(struct json_object *row, const struct heap_summary *summary, const struct allocation *allocation)
{
	const struct type *type = profile_type(summary->slice->profile, allocation->type);
	json_add_text(row, "type", allocation->type_name);
	json_add_if_known(row, "type_size", type, type ? type->size : 0);
	json_add_text(row, "shape", object_shape_key(allocation->shape));
}

static void add_site(struct json_object *row, const struct allocation *allocation)
{
	AUTO_ARENA struct arena arena = {0};
	json_add_text(row, "site", allocation_label(allocation, &arena));
	json_add_text(row, "function", allocation->function);
	json_add_text(row, "file", allocation->line.file);
	json_add_if_known(row, "line", allocation->line.file, allocation->line.line);
	json_add_text(row, "owner", allocation->owner);
	json_add_text(row, "type_evidence", type_basis_key(allocation->basis));
}

static void add_chains(struct json_object *row, const struct heap_summary *summary, const struct heap_view *view,
                       const struct heap_group *site)
{
	struct json_object *chains = json_add_array(row, "chains");
	VEC_EACH (chain, &site->parts) {
		if (!heap_group_is_shown(summary, view, chain))
			continue;
		struct json_object *entry = json_add_object(chains, NULL), *callers = json_add_array(entry, "callers");
		AUTO_FREE char *lines = chain->first->callers ? string_copy(chain->first->callers) : NULL;
		for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
			json_add_text(callers, NULL, line);
		add_figures(entry, summary, &chain->figures);
	}
}

void heap_add_json(struct json_object *parent, const struct heap_summary *summary, const struct heap_view *view)
{
	json_add_text(parent, "event", summary->slice->event->name);
	json_add_unsigned(parent, "samples", summary->slice->total.samples);
	json_add_bool(parent, "partial", summary->slice->profile->is_partial);
	struct json_object *kinds = json_add_object(parent, "samples_by_kind");
	for (unsigned kind = 0; kind < ALLOCATION_KIND_COUNT; kind++)
		json_add_unsigned(kinds, allocation_kind_key(kind), summary->by_kind[kind].samples);
	struct json_object *caches = json_add_array(parent, "cache_sizes");
	for (unsigned level = 0; level < HEAP_CACHE_LEVELS && summary->cache_sizes[level]; level++)
		json_add_unsigned(caches, NULL, summary->cache_sizes[level]);
	struct json_object *total = json_add_object(parent, "total");
	add_figures(total, summary, &summary->all.figures);
	json_add_unsigned(total, "named_peak_bytes", summary->named_bytes);
	struct json_object *types = json_add_array(parent, "types");
	VEC_EACH (type, &summary->all.parts) {
		if (!heap_group_is_shown(summary, view, type))
			continue;
		struct json_object *type_row = json_add_object(types, NULL);
		add_type(type_row, summary, type->first);
		add_figures(type_row, summary, &type->figures);
		struct json_object *sites = json_add_array(type_row, "sites");
		VEC_EACH (site, &type->parts) {
			if (!heap_group_is_shown(summary, view, site))
				continue;
			struct json_object *site_row = json_add_object(sites, NULL);
			add_site(site_row, site->first);
			add_figures(site_row, summary, &site->figures);
			if (view->callers)
				add_chains(site_row, summary, view, site);
		}
	}
}

static void write_csv_row(struct csv *csv, const struct heap_summary *summary, const struct heap_view *view,
                          const struct heap_group *group, void (*write)(struct csv *, struct json_object *))
{
	AUTO_JSON struct json_object *row = json_record();
	add_type(row, summary, group->first);
	add_site(row, group->first);
	add_figures(row, summary, &group->figures);
	AUTO_FREE char *callers = string_copy(group->first->callers ?: "");
	for (char *end = callers; (end = strchr(end, '\n'));)
		*end = ';';
	if (view->callers)
		json_add_text(row, "callers", callers);
	write(csv, row);
	csv_end_row(csv);
}

void heap_write_csv(FILE *out, const struct heap_summary *summary, const struct heap_view *view)
{
	struct csv csv = {out};
	write_csv_row(&csv, summary, view, &(struct heap_group){&(struct allocation){.type = NO_ID}}, csv_keys_of);
	VEC_EACH (type, &summary->all.parts) {
		VEC_EACH (site, &type->parts) {
			for (size_t index = 0; index < (view->callers ? site->parts.count : 1); index++) {
				const struct heap_group *group = view->callers ? &site->parts.items[index] : site;
				if (heap_group_is_shown(summary, view, group))
					write_csv_row(&csv, summary, view, group, csv_values_of);
			}
		}
	}
}
