/* Chooses among the proposals for each record, and says why. */
#include "image/own_code.h"
#include "layout/advice/proposals.h"
#include "layout/source/foreign_source.h"
#include "layout/source/patch.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/param.h>

/* Bounds the time that trying orders takes; only generated records are wider. */
enum { MEMBER_LIMIT = 2048 };
/* A change must save this share of the lines; a split, which is more work, this share of what an order leaves. */
static const double least_saving = 0.1, least_split_saving = 0.4;
/* Sharing counts from this share of a record's samples; aligning is mentioned from this saving. */
static const double least_shared = 0.05, least_aligning_saving = 0.2;

struct judging {
	const struct movable_record *record;
	const struct sharing *sharing;
	struct arena *arena;
	struct type_advice *advice;
	struct proposal present, chosen;
};

const char *advice_kind_key(enum advice_kind kind)
{
	static const char *const keys[] = {"leave", "reorder", "split", "pad"};
	return keys[kind];
}

/* Why no order can be proposed, or NULL. */
static const char *reason_to_stay(const struct movable_record *record)
{
	if (record->usage->type->kind == TYPE_UNION)
		return "a union's members all start at its first byte";
	VEC_EACH (member, &record->members)
		if (member->is_variant)
			return "the compiler lays out an enum's variants";
	if (record->usage->type->language == LANGUAGE_RUST && record->members.count && record->members.items->name &&
	    fnmatch("__+([0-9])", record->members.items->name, FNM_EXTMATCH) == 0)
		return "a tuple's fields are known by their order";
	if (record->members.count > MEMBER_LIMIT)
		return "it has too many members to try other orders";
	return record->usage->visits.count ? NULL : "the code that uses it could not be followed";
}

static bool is_shared(const struct record_usage *usage, enum sharing_kind kind)
{
	return usage->shared_samples[kind] >= least_shared * (double)usage->samples;
}

static bool writers_share_line(const struct movable_record *record)
{
	for (size_t i = 0; i < record->members.count; i++)
		for (size_t j = 0; j < i; j++)
			if (record->members.items[i].offset / record->line_size ==
			            record->members.items[j].offset / record->line_size &&
			    members_have_other_writers(record->usage, i, j))
				return true;
	return false;
}

static void choose(struct judging *judging, enum advice_kind kind, struct proposal proposal, const char *summary)
{
	judging->chosen = proposal;
	judging->advice->kind = kind;
	judging->advice->summary = summary;
	if (kind != ADVICE_SPLIT)
		judging->advice->layout = proposal.layout;
}

static bool choose_padding(struct judging *judging)
{
	const struct movable_record *record = judging->record;
	const struct record_usage *usage = record->usage;
	bool is_seen = is_shared(usage, SHARING_FALSE);
	bool is_likely = !judging->sharing->can_address && writers_share_line(record);
	struct proposal apart;
	if (((is_seen && usage->seen_conflicts.count) || is_likely) && propose_apart(record, judging->arena, &apart))
		choose(judging, ADVICE_PAD, apart,
		       is_seen ? "Pad it: threads use different fields of one cache line, and take the line from "
		                 "one another."
		               : "Pad it: different threads write fields of one cache line. The recording has no "
		                 "addresses to show that they write the same object.");
	else if (is_seen && usage->shares_with_neighbours && !judging->advice->is_system_type &&
	         record->alignment < record->line_size)
		choose(judging, ADVICE_PAD, propose_aligned(record, judging->arena),
		       "Pad it: threads use neighbouring objects in one cache line, and take the line from one "
		       "another.");
	else
		return false;
	judging->advice->saved_samples =
		is_seen ? MIN(usage->shared_samples[SHARING_FALSE], (double)usage->samples) : (double)usage->samples;
	return true;
}

static void leave(struct judging *judging, const char *reason)
{
	choose(judging, ADVICE_LEAVE, judging->present, arena_format(judging->arena, "Leave it: %s.", reason));
}

static bool walks_arrays(const struct record_usage *usage)
{
	VEC_EACH (visit, &usage->visits)
		if (visit->walks_array)
			return true;
	return false;
}

static void mention_aligning(struct judging *judging)
{
	struct layout_model aligned = judging->chosen.model;
	model_starts(&aligned, judging->record->usage, aligned.line_size, false);
	double lines = record_lines(&aligned, judging->record->usage);
	if (lines <= (1 - least_aligning_saving) * judging->chosen.lines && !walks_arrays(judging->record->usage) &&
	    !judging->record->usage->nested_samples)
		judging->advice->summary = arena_format(
			judging->arena, "%s With each object aligned to %u bytes, a visit would touch %.2f.",
			judging->advice->summary, aligned.line_size, lines);
}

static void choose_layout(struct judging *judging)
{
	const struct movable_record *record = judging->record;
	struct proposal order, split;
	if (propose_order(record, judging->arena, &order) && order.lines < (1 - least_saving) * judging->present.lines)
		choose(judging, ADVICE_REORDER, order,
		       "Reorder it: fields that are used together lie on different cache lines.");
	else
		leave(judging, "no order of its fields would touch notably fewer cache lines");
	mention_aligning(judging);
	if (walks_arrays(record->usage) && propose_split(record, judging->arena, &split) &&
	    split.lines < (1 - least_split_saving) * judging->chosen.lines) {
		choose(judging, ADVICE_SPLIT, split,
		       arena_format(judging->arena,
		                    "Split it: loops walk arrays of it, and use %" PRIu64 " of each %" PRIu64
		                    " bytes. Keep the rest in a second array with the same indexes.",
		                    split.layout.size, record->usage->type->size));
		judging->advice->hot_part = split.layout;
		judging->advice->cold_part = split.cold_part;
	}
}

static void decide(struct judging *judging)
{
	const struct record_usage *usage = judging->record->usage;
	const char *reason = reason_to_stay(judging->record);
	judging->advice->layout = judging->present.layout;
	if (reason)
		leave(judging, reason);
	else if (choose_padding(judging))
		return;
	else if (stays_in_cache(usage) && (is_shared(usage, SHARING_TRUE) || is_shared(usage, SHARING_FALSE)))
		leave(judging,
		      "threads contend for it, but no order of its fields would end that; see 'hotfield sharing'");
	else if (stays_in_cache(usage))
		leave(judging, "the samples show only a few objects, which stay in the cache");
	else
		choose_layout(judging);
}

static void measure_visits(struct judging *judging)
{
	struct type_advice *advice = judging->advice;
	const struct record_usage *usage = judging->record->usage;
	struct visit *visits = arena_copy(judging->arena, usage->visits.items, usage->visits.count, sizeof(*visits));
	advice->visits.items = visits;
	advice->visits.count = usage->visits.count;
	advice->lines_before = judging->present.lines;
	advice->lines_after = judging->chosen.lines;
	for (struct visit *visit = visits; visit < visits + usage->visits.count; visit++) {
		visit->lines_before = visit_lines(&judging->present.model, visit);
		visit->lines_after = visit_lines(&judging->chosen.model, visit);
		if (advice->kind != ADVICE_PAD && visit->lines_before > 0)
			advice->saved_samples +=
				(double)visit->samples * (1 - visit->lines_after / visit->lines_before);
	}
	advice->saved_samples = MIN(MAX(advice->saved_samples, 0), (double)usage->samples);
}

static bool needs_aligned_memory(const struct proposed_layout *layout)
{
	VEC_EACH (member, &layout->members)
		if (member->alignment)
			return true;
	return layout->alignment != 0;
}

static void add_warnings(struct type_advice *advice, const struct movable_record *record, struct arena *arena)
{
	const struct type *type = advice->type;
	if (advice->is_system_type)
		advice_warn(
			advice, true, arena,
			"It is declared in a system header, so its layout is probably an ABI that other code shares.");
	if (record->may_start_with_base)
		advice_warn(
			advice, false, arena,
			"Its first member, a %s, may be used as a base, which makes its place an ABI; it stays first.",
			type_name(record->members.items->type));
	if (record->source && record->source->macro_members)
		advice_warn(advice, false, arena,
		            "A macro declares its first members, so other structs may share them as an ABI; they stay "
		            "first.");
	if (record->packing)
		advice_warn(advice, true, arena,
		            "It is packed, which often means that its layout is an ABI: a file or network format.");
	if (type->language == LANGUAGE_RUST)
		advice_warn(advice, false, arena,
		            "rustc chooses the order of fields itself unless the struct is #[repr(C)].");
	else if (type->language == LANGUAGE_CXX && type_traits(type).has_other_declarations && !record->source)
		advice_warn(advice, true, arena,
		            "Members are constructed in the order of their declarations: check the initialisers.");
	if (type->language == LANGUAGE_RUST && needs_aligned_memory(&advice->layout) && !advice->layout.alignment)
		advice_warn(advice, true, arena, "Code that builds one must also give the padding a value.");
	else if (!is_foreign(type) && needs_aligned_memory(&advice->layout))
		advice_warn(advice, true, arena,
		            "Objects on the heap then need aligned memory, as from aligned_alloc() or C++17's new.");
	if (type->language != LANGUAGE_RUST && !present_layout_is_explained(record))
		advice_warn(advice, true, arena,
		            "It has gaps that its members do not explain, such as unnamed bit-fields, so the new "
		            "offsets may differ from those shown.");
}

/* Chooses among the layouts that keep what `uses` needs. */
static struct type_advice judge(const struct record_usage *usage, const struct advice_request *request,
                                struct movable_record *record, const struct order_uses *uses, struct advice *all)
{
	/* C has anonymous structs of the program's own; in Rust a type without a name is the language's. */
	bool is_anonymous = !is_foreign(usage->type) && !is_system_header(type_declared_at(usage->type).file) &&
	                    !type_tag(usage->type);
	struct type_advice advice = {usage->type, record->source,
	                             usage->runtime_samples == usage->samples ||
	                                     (!is_anonymous && is_library_record(usage->type)),
	                             .samples = usage->samples};
	VEC_FREE(&record->pieces);
	*record = movable_record_of(usage, advice.source, uses, all->line_size, &all->arena);
	struct judging judging = {record, request->sharing, &all->arena, &advice, propose_present(record, &all->arena)};
	decide(&judging);
	measure_visits(&judging);
	if (advice.kind != ADVICE_LEAVE && !request->type_name &&
	    100 * advice.saved_samples < request->percent_limit * (double)all->samples) {
		leave(&judging,
		      arena_format(&all->arena,
		                   "a better layout would save under %g%% of the samples; --data-type shows it",
		                   request->percent_limit));
		advice.saved_samples = 0;
		advice.hot_part = advice.cold_part = (struct proposed_layout){0};
		measure_visits(&judging);
	}
	return advice;
}

/* Rust and Go do not say where a struct is declared, so it is looked for around the code that uses it. */
static const struct struct_source *source_of(const struct record_usage *usage, struct advice *all)
{
	if (is_foreign(usage->type) && is_library_record(usage->type))
		return NULL;
	for (size_t i = 0; is_foreign(usage->type) && i < usage->visits.count; i++)
		if (usage->visits.items[i].line.file && !is_system_header(usage->visits.items[i].line.file))
			program_files_add_project(&all->files, usage->visits.items[i].line.file);
	return struct_source_find(&all->files, usage->type, &all->arena);
}

static void advise_on(const struct usage *usage, const struct record_usage *used, const struct advice_request *request,
                      struct advice *all)
{
	AUTO_ORDER_USES struct order_uses uses = {0};
	struct movable_record record = {.source = source_of(used, all)};
	struct type_advice advice = judge(used, request, &record, &uses, all);
	/* Searching the sources takes time, so it waits until a change seems worth it. */
	if (advice.kind != ADVICE_LEAVE && !advice.is_system_type) {
		VEC_EACH (visit, &used->visits)
			if (visit->line.file && !is_system_header(visit->line.file))
				program_files_add_project(&all->files, visit->line.file);
		uses = order_uses_find(&all->files, used->type, advice.source, &all->arena);
		advice = judge(used, request, &record, &uses, all);
	}
	if (advice.kind != ADVICE_LEAVE) {
		add_warnings(&advice, &record, &all->arena);
		advice_make_patch(&advice, &uses, &all->arena);
	}
	if (!advice.is_system_type && !stays_in_cache(used))
		find_chains(usage, used, all);
	if (!advice.is_system_type && !stays_in_cache(used) && advice.kind == ADVICE_LEAVE && !reason_to_stay(&record))
		find_smaller_class(usage, &record, all);
	VEC_FREE(&record.pieces);
	/* The record that holds it speaks for these samples. */
	if (advice.kind == ADVICE_LEAVE && used->nested_samples == used->samples && !request->type_name)
		return;
	if (advice.is_system_type && !request->type_name && !request->lists_system_types)
		all->system_types_left_out++;
	else
		VEC_PUSH(&all->types, advice);
}

static int by_saving(const void *left, const void *right)
{
	const struct opportunity *a = left, *b = right;
	int order = COMPARE(b->saved_samples, a->saved_samples) ?: COMPARE(a->kind, b->kind);
	return order ?: strcmp(a->subject, b->subject) ?: COMPARE(a->line.line, b->line.line);
}

static int by_gain(const void *left, const void *right)
{
	const struct type_advice *a = left, *b = right;
	int order = COMPARE(a->kind == ADVICE_LEAVE, b->kind == ADVICE_LEAVE);
	order = order ?: COMPARE(a->is_system_type, b->is_system_type) ?: COMPARE(b->saved_samples, a->saved_samples);
	return order ?: COMPARE(b->samples, a->samples) ?: COMPARE(type_identity(a->type), type_identity(b->type));
}

struct advice advice_find(const struct advice_request *request)
{
	struct advice advice = {.line_size = request->selected->profile->cache_line_size,
	                        .percent_limit = request->percent_limit,
	                        .profile = request->selected->profile};
	VEC_EACH (slice, &request->selected->events) {
		if (!request->events[slice - request->selected->events.items] || !slice->total.samples)
			continue;
		const char *name = slice->event->name;
		advice.event = advice.event ? arena_format(&advice.arena, "%s + %s", advice.event, name) : name;
		advice.samples += slice->total.samples;
	}
	if (!advice.samples)
		return advice;
	struct usage usage = usage_collect(request, advice.samples, &advice.arena);
	usage_find_visits(&usage);
	for (size_t i = 0; i < usage.records.count; i++)
		advise_on(&usage, table_at(&usage.records, i), request, &advice);
	find_prefetches(&usage, &advice);
	find_pools(request, &advice);
	VEC_SORT(&advice.opportunities, by_saving);
	usage_free(&usage);
	VEC_SORT(&advice.types, by_gain);
	return advice;
}

void advice_free(struct advice *advice)
{
	VEC_FREE(&advice->types);
	VEC_FREE(&advice->opportunities);
	program_files_free(&advice->files);
	arena_free(&advice->arena);
}

bool advice_changes_declaration(const struct type_advice *advice)
{
	const struct member *present = type_members(advice->type).items;
	VEC_EACH (placed, &advice->layout.members)
		if (placed->member != present++ || placed->alignment)
			return true;
	return advice->layout.alignment != 0;
}
