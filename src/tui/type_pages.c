/* From the hot types to one's layout, and from there to one field. */
#include "base/hash.h"
#include "base/memory_stream.h"
#include "query/heap_summary.h"
#include "query/hot_types.h"
#include "report/source_text.h"
#include "report/unknown_causes.h"
#include "report/views/type_view.h"
#include "tui/page.h"
#include "types/short_name.h"

#include <inttypes.h>
#include <sys/param.h>

enum { ROWS_OF_A_SECTION = 12, BYTES_WIDTH = 9 };

/* More would push the types off a small screen. */
enum { UNFOLDED_WARNINGS = 2 };

/* Less is left for `run` and `report` to explain. */
static const double least_cause_percent = 2;

static const char *shown_name(struct page *page, const struct attribution *attribution, size_t room)
{
	AUTO_FREE char *name = attribution->type ? short_data_name(attribution->name, attribution->type->language, room)
	                                         : string_copy(attribution->name);
	return attribution->scope ? arena_format(&page->arena, "%s in %s", name, attribution->scope)
	                          : arena_string(&page->arena, name);
}

static const struct tally *hottest_tally(const struct histogram *histogram, uint32_t row, const struct tally **of_row)
{
	if (!of_row[row]) {
		VEC_EACH (tally, &histogram->slice->tallies) {
			const struct tally **known =
				&of_row[histogram->row_of_tally[tally - histogram->slice->tallies.items]];
			*known =
				!*known || counts_compare_falling(tally->counts, (*known)->counts) < 0 ? tally : *known;
		}
	}
	return of_row[row];
}

/* A search finds a type by its members and typedefs too. */
static const char *other_names(struct page *page, const struct profile *profile, const struct attribution *attribution)
{
	struct memory_stream written;
	FILE *out = memory_stream_open(&written);
	fputs(attribution->name, out);
	struct member_list members =
		attribution_is_record(attribution) ? type_members(attribution->type) : (struct member_list){0};
	VEC_EACH (member, &members)
		fprintf(out, " %s", member->name ?: "");
	for (size_t i = 0; members.count && i < profile->typedefs.count; i++)
		if (profile->typedefs.items[i].record == type_bare_name(attribution->type))
			fprintf(out, " %s", profile->typedefs.items[i].name);
	AUTO_FREE char *text = memory_stream_close(&written);
	return arena_string(&page->arena, text);
}

static void add_causes(const struct page_request *request, struct page *page, const struct slice *slice)
{
	struct unknown_causes causes = unknown_causes_of(slice, least_cause_percent, &page->arena);
	VEC_EACH (cause, &causes) {
		page_add_wrapped(request, page, STYLE_DIM, "%18s%.0f%%: %s", "", cause->percent, cause->text);
		if (cause->cure)
			page_add_wrapped(request, page, STYLE_DIM, "%20s%s", "", cause->cure);
	}
}

static void add_type(const struct page_request *request, struct page *page, const struct place *place, double percent)
{
	const struct attribution *attribution = place_attribution(place);
	const char *name = shown_name(page, attribution, page_room(request, BYTES_WIDTH + 3));
	const char *size = attribution_is_record(attribution)
	                           ? arena_format(&page->arena, "%" PRIu64 " B", attribution->type->size)
	                           : "";
	struct page_row *row = page_add_share(page, percent, "%*s %c %s", BYTES_WIDTH, size,
	                                      phase_letter(&request->phases, attribution_type_key(attribution)), name);
	row->id = attribution_type_key(attribution);
	page->first_id = page->first_id ? page->first_id : row->id;
	row->opens = (struct subject){attribution_is_record(attribution) ? PAGE_LAYOUT : PAGE_FIELD, name, row->id};
	row->code = page_code_subject(place);
	row->binary = place_binary(place);
	row->style = attribution_is_typed(attribution) ? row->style : STYLE_DIM;
	row->matches = other_names(page, place->profile, attribution);
}

static void add_warnings(const struct page_request *request, struct page *page)
{
	const uint64_t id = hash_string("warnings");
	size_t count = 0;
	VEC_EACH (remark, &request->profile->remarks)
		count += remark->level != NOTICE_NOTE;
	bool is_open = count <= UNFOLDED_WARNINGS || page_is_toggled(request, id);
	if (count > UNFOLDED_WARNINGS) {
		struct page_row *row =
			page_add(page, STYLE_TITLE, "%c %zu warnings about the recording (Enter %s them)",
		                 is_open ? '-' : '+', count, is_open ? "folds" : "shows");
		row->id = id;
		row->expands = true;
	}
	VEC_EACH (remark, &request->profile->remarks) {
		if (remark->level == NOTICE_NOTE || !is_open)
			continue;
		size_t first = page->rows.count;
		page_add_wrapped(request, page, STYLE_TITLE, "Warning: %s", remark->text);
		page->rows.items[first].id = hash_string(remark->text);
	}
}

void page_of_types(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){0});
	AUTO_HISTOGRAM struct histogram histogram =
		histogram_build(&samples.slice, &(struct histogram_options){sort_keys_of("type")});
	histogram_order(&histogram, false, 0);
	AUTO_FREE const struct tally **hottest = memory_zeroed(histogram.rows.count, sizeof(*hottest));
	page->heading = "   Share               Size   Type";
	if (histogram.shown.count)
		add_warnings(request, page);
	for (int is_rest = 0; is_rest <= 1; is_rest++) {
		VEC_EACH (index, &histogram.shown) {
			struct place place =
				place_of_tally(samples.selected, hottest_tally(&histogram, *index, hottest));
			if (attribution_is_typed(place_attribution(&place)) == is_rest)
				continue;
			add_type(request, page, &place,
			         counts_percent(histogram_row(&histogram, *index)->self, histogram.total));
			if (place_attribution(&place)->kind == ATTRIBUTION_UNKNOWN)
				add_causes(request, page, &samples.slice);
		}
	}
}

static void keep_tallies(struct page_samples *samples, tally_copies kept)
{
	VEC_FREE(&samples->kept);
	samples->kept = kept;
	samples->slice.all = samples->slice.tallies = (struct tally_range){kept.items, kept.count};
}

static void narrow_to_type(struct page_samples *samples, uint64_t type)
{
	const struct slice *slice = &samples->slice;
	tally_copies kept = {0};
	bool is_of_type = false;
	VEC_EACH (tally, &slice->tallies) {
		if (tally == slice->tallies.items || tally->site != tally[-1].site)
			is_of_type = attribution_type_key(tally_attribution(slice->profile, tally)) == type;
		if (is_of_type)
			VEC_PUSH(&kept, *tally);
	}
	keep_tallies(samples, kept);
}

static uint32_t member_id(const struct layout_row *row)
{
	return (uint32_t)hash_mix(hash_mix(hash_string(row->path), row->offset), row->depth) | 1;
}

static const struct tally *hottest_of(struct tally_list tallies)
{
	const struct tally *hottest = NULL;
	VEC_EACH (tally, &tallies)
		hottest = !hottest || counts_compare_falling((*tally)->counts, hottest->counts) < 0 ? *tally : hottest;
	return hottest;
}

static void add_member(const struct page_request *request, struct page *page, const struct hot_types *types,
                       const struct layout_row *member)
{
	const struct hot_type *type = types->list.items;
	AUTO_FREE char *declaration = layout_row_text(member);
	AUTO_FREE char *direction = member->heat.total.samples ? heat_direction(&member->heat) : NULL;
	int indent = 2 * (int)member->depth;
	struct page_row *row =
		page_add_share(page, counts_percent(member->heat.total, type->heat.total),
	                       "%#6" PRIx64 " %5" PRIu64 " %*s%s%s%s", member->offset, member->size, indent, "",
	                       page_short_name(page, declaration, page_room(request, 14 + (size_t)indent)),
	                       direction ? "  // " : "", direction ?: "");
	row->id = member_id(member);
	row->style = member->kind == LAYOUT_MEMBER ? row->style : STYLE_DIM;
	if (!member->heat.total.samples)
		return;
	AUTO_FREE char *path = short_field_path(member->path, type->type->language);
	row->opens = (struct subject){PAGE_FIELD, *path ? arena_string(&page->arena, path) : "all members",
	                              request->subject->type, member_id(member)};
	if (member->own.count) {
		struct place place = place_of_tally(types->slice->selected, hottest_of(member->own));
		row->code = page_code_subject(&place);
		row->binary = place_binary(&place);
	}
}

void page_of_layout(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){0});
	narrow_to_type(&samples, request->subject->type);
	AUTO_HOT_TYPES struct hot_types types = hot_types_build(&samples.slice, NULL, 0);
	if (!types.list.count)
		return;
	const struct hot_type *type = types.list.items;
	uint64_t line_size = request->profile->cache_line_size, line = 0;
	page->heading = " Of type          Offset  Size Member";
	page_add(page, STYLE_TITLE, "%.2f%% of the samples; %" PRIu64 " bytes in %" PRIu64 " cache line%s%s",
	         counts_percent(type->heat.total, types.total), type->type->size, howmany(type->type->size, line_size),
	         type->type->size > line_size ? "s" : "",
	         type->declared_at.file ? arena_format(&page->arena, "; %s:%u", basename(type->declared_at.file),
	                                               type->declared_at.line)
	                                : "");
	/* `+` on any row hides the members without samples. */
	bool hides_cold = request->toggled->count % 2;
	struct sample_counts most = {0};
	VEC_EACH (member, &type->rows) {
		if (hides_cold && !member->heat.total.samples)
			continue;
		if (member->offset / line_size > line) {
			line = member->offset / line_size;
			page_add(page, STYLE_DIM, "%18s%#6" PRIx64 " ------ cache line %" PRIu64 " ------", "",
			         line * line_size, line);
		}
		add_member(request, page, &types, member);
		struct sample_counts own = heat_of(request->profile, member->own).total;
		if (counts_compare_falling(own, most) < 0) {
			most = own;
			page->first_id = member_id(member);
		}
	}
}

/* With the members inside it. */
static void narrow_to_member(struct page_samples *samples, uint32_t id)
{
	const struct slice *slice = &samples->slice;
	AUTO_HOT_TYPES struct hot_types types = hot_types_build(slice, NULL, 0);
	tally_copies kept = {0};
	const struct layout_row *found = NULL;
	for (size_t i = 0; types.list.count && i < types.list.items->rows.count; i++) {
		const struct layout_row *row = &types.list.items->rows.items[i];
		if (found && row->depth <= found->depth)
			break;
		found = !found && row->kind == LAYOUT_MEMBER && member_id(row) == id ? row : found;
		for (size_t n = 0; found && n < row->own.count; n++)
			VEC_PUSH(&kept, *row->own.items[n]);
	}
	keep_tallies(samples, kept);
}

static void add_lines(const struct page_request *request, struct page *page, const struct slice *slice)
{
	AUTO_HISTOGRAM struct histogram histogram =
		histogram_build(slice, &(struct histogram_options){sort_keys_of("srcline,sym"), .relative = true});
	AUTO_SOURCE_TEXTS struct source_texts texts = {slice->selected};
	AUTO_FREE const struct tally **hottest = memory_zeroed(histogram.rows.count, sizeof(*hottest));
	histogram_order(&histogram, false, 0);
	page_add(page, STYLE_TITLE, "Source lines");
	for (size_t i = 0; i < MIN(histogram.shown.count, ROWS_OF_A_SECTION); i++) {
		const struct histogram_row *group = histogram_row(&histogram, histogram.shown.items[i]);
		struct place place =
			place_of_tally(slice->selected, hottest_tally(&histogram, histogram.shown.items[i], hottest));
		const char *where = histogram_cell(&histogram, group, 0)->label,
			   *function = place_function_name(&place) ?: "?";
		struct page_row *row =
			page_add_share(page, counts_percent(group->self, histogram.total), "%s in %s", where,
		                       page_short_name(page, function, page_room(request, strlen(where) + 4)));
		row->id = hash_mix(hash_string(where), hash_string(function));
		row->opens = row->code = page_code_subject(&place);
		row->binary = place_binary(&place);
		const char *code = source_text_trimmed(&texts, place.line);
		if (code)
			page_add(page, STYLE_SOURCE, "%20s%s", "", code);
	}
}

static struct subject code_reached_from(const struct slice *slice, struct tally_list tallies, struct source_line line)
{
	AUTO_VEC VEC(const struct tally *) reached = {0};
	VEC_EACH (tally, &tallies) {
		struct source_line own = slice->profile->sites.items[(*tally)->site].own_frame.at;
		if (own.file == line.file && own.line == line.line)
			VEC_PUSH(&reached, *tally);
	}
	if (!reached.count)
		return (struct subject){PAGE_NONE};
	struct place place =
		place_of_tally(slice->selected, hottest_of((struct tally_list){reached.items, reached.count}));
	return page_code_subject(&place);
}

/* Where the accesses are a library's, as in memcmp or a container: the lines that led there. */
static void add_own_lines(const struct page_request *request, struct page *page, const struct slice *slice,
                          struct sample_counts whole)
{
	AUTO_VEC VEC(const struct tally *) elsewhere = {0};
	VEC_EACH (tally, &slice->tallies) {
		struct source_line own = slice->profile->sites.items[tally->site].own_frame.at,
				   line = place_of_tally(slice->selected, tally).line;
		if (own.file && (own.file != line.file || own.line != line.line))
			VEC_PUSH(&elsewhere, tally);
	}
	AUTO_VEC hot_line_list lines =
		hot_own_lines(slice->selected, (struct tally_list){elsewhere.items, elsewhere.count});
	AUTO_SOURCE_TEXTS struct source_texts texts = {slice->selected};
	if (lines.count)
		page_add(page, STYLE_TITLE, "Reached from your own lines");
	for (size_t i = 0; i < MIN(lines.count, ROWS_OF_A_SECTION); i++) {
		const struct hot_line *hot = &lines.items[i];
		const char *where =
			arena_format(&page->arena, "%s:%u", basename(hot->line.file ?: "?"), hot->line.line);
		const char *function =
			page_short_name(page, hot->function ?: "?", page_room(request, strlen(where) + 4));
		struct page_row *row =
			page_add_share(page, counts_percent(hot->heat.total, whole), "%s in %s", where, function);
		row->id = hash_string(where);
		row->opens = row->code =
			code_reached_from(slice, (struct tally_list){elsewhere.items, elsewhere.count}, hot->line);
		const char *code = source_text_trimmed(&texts, hot->line);
		if (code)
			page_add(page, STYLE_SOURCE, "%20s%s", "", code);
	}
}

/* Enter on one of its rows zooms into that value. */
static void add_section(const struct page_request *request, struct page *page, const struct slice *slice,
                        const char *key, const char *title)
{
	AUTO_HISTOGRAM struct histogram histogram =
		histogram_build(slice, &(struct histogram_options){sort_keys_of(key), .relative = true});
	histogram_order(&histogram, false, 0);
	page_add(page, STYLE_TITLE, "%s", title);
	for (size_t i = 0; i < MIN(histogram.shown.count, ROWS_OF_A_SECTION); i++) {
		const struct histogram_row *group = histogram_row(&histogram, histogram.shown.items[i]);
		const char *label = arena_string(&page->arena, histogram_cell(&histogram, group, 0)->label);
		AUTO_FREE char *name = short_data_name(label, LANGUAGE_CXX, page_room(request, 0));
		struct page_row *row = page_add_share(page, counts_percent(group->self, histogram.total), "%s", name);
		row->id = hash_mix(hash_string(key), hash_string(label));
		row->zooms = (struct zoom){.dimension = dimension_named(key), .value = label};
	}
}

void page_of_field(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){.stacks = true});
	struct slice *slice = &samples.slice;
	narrow_to_type(&samples, request->subject->type);
	if (request->subject->member)
		narrow_to_member(&samples, request->subject->member);
	struct sample_counts own = {0};
	VEC_EACH (tally, &slice->tallies)
		counts_add(&own, tally->counts);
	if (!own.samples)
		return;
	page->heading = arena_format(&page->arena, "%.2f%% of the samples (%" PRIu64 "); the shares below are of that",
	                             counts_percent(own, slice->total), own.samples);
	add_lines(request, page, slice);
	add_own_lines(request, page, slice, own);
	add_section(request, page, slice, "owner", "Owners");
	if (profile_has_heap(request->profile))
		add_section(request, page, slice, "alloc", "Allocation sites");
	page_add(page, STYLE_TITLE, "Callers");
	page_add_callers(request, page, slice, own);
}
