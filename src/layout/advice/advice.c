/* Chooses among the proposals for each record, and says why. */
#include "image/own_code.h"
#include "layout/advice/proposals.h"

#include <inttypes.h>
#include <sys/param.h>

enum { MEMBER_LIMIT = 2048, WARNING_LIMIT = 10, VISITS_SEARCHED = 4, LEAST_SAMPLES_FOR_FEW_OBJECTS = 100 };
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

/* Enough samples have an address, and they come back to the same few lines. */
static bool stays_in_cache(const struct record_usage *usage)
{
	uint64_t needed = MAX(LEAST_SAMPLES_FOR_FEW_OBJECTS, MAX(usage->samples / 4, 4 * usage->lines_of_all));
	return usage->sampled_lines <= FEW_LINES && usage->addressed_samples >= needed;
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

/* Only the files that declare the record and that use it most are known. */
static struct source_line find_offsetof(const struct type_advice *advice, struct source_files *files)
{
	for (size_t i = 0; i <= MIN(advice->visits.count, VISITS_SEARCHED); i++) {
		const char *file = i ? advice->visits.items[i - 1].line.file : type_declared_at(advice->type).file;
		uint32_t line = file ? source_line_with_offsetof(files, file, advice->type) : 0;
		if (line)
			return (struct source_line){file, line};
	}
	return (struct source_line){0};
}

static void add_warnings(struct judging *judging, struct source_files *files)
{
	const struct movable_record *record = judging->record;
	const struct type *type = record->usage->type;
	struct arena *arena = judging->arena;
	const char **warnings = ARENA_NEW(arena, const char *, WARNING_LIMIT);
	size_t count = 0;
	if (judging->advice->is_system_type)
		warnings[count++] =
			"It is declared in a system header, so its layout is probably an ABI that other code shares.";
	if (record->may_start_with_base)
		warnings[count++] = arena_format(
			arena,
			"Its first member, a %s, may be used as a base, which makes its place an ABI; it stays first.",
			type_name(record->members.items->type));
	if (record->source && record->source->macro_members)
		warnings[count++] = "A macro declares its first members, so other structs may share them as an ABI; "
				    "they stay first.";
	struct source_line offset_taken = find_offsetof(judging->advice, files);
	if (offset_taken.file)
		warnings[count++] = arena_format(arena,
		                                 "%s:%u takes offsetof() a member: code that clears or copies up to a "
		                                 "member relies on the order.",
		                                 basename(offset_taken.file), offset_taken.line);
	if (record->packing)
		warnings[count++] =
			"It is packed, which often means that its layout is an ABI: a file or network format.";
	if (type->language == LANGUAGE_RUST)
		warnings[count++] = "rustc chooses the order of fields itself unless the struct is #[repr(C)].";
	else if (type->language == LANGUAGE_CXX && type_traits(type).has_other_declarations)
		warnings[count++] =
			"Members are constructed in the order of their declarations: check the initialisers.";
	if (needs_aligned_memory(&judging->advice->layout))
		warnings[count++] =
			"Objects on the heap then need aligned memory, as from aligned_alloc() or C++17's new.";
	if (type->language != LANGUAGE_RUST && !present_layout_is_explained(record))
		warnings[count++] = "It has gaps that its members do not explain, such as unnamed bit-fields, so the "
				    "new offsets may differ from those shown.";
	judging->advice->warnings.items = warnings;
	judging->advice->warnings.count = count;
}

static struct type_advice advise_on(const struct record_usage *usage, const struct advice_request *request,
                                    struct source_files *files, struct advice *all)
{
	struct type_advice advice = {usage->type, struct_source_find(files, usage->type, &all->arena),
	                             is_system_header(type_declared_at(usage->type).file), .samples = usage->samples};
	struct movable_record record = movable_record_of(usage, advice.source, all->line_size, &all->arena);
	struct judging judging = {&record, request->sharing, &all->arena, &advice,
	                          propose_present(&record, &all->arena)};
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
	if (advice.kind != ADVICE_LEAVE)
		add_warnings(&judging, files);
	VEC_FREE(&record.pieces);
	return advice;
}

static int by_gain(const void *left, const void *right)
{
	const struct type_advice *a = left, *b = right;
	return COMPARE(a->kind == ADVICE_LEAVE, b->kind == ADVICE_LEAVE) ?: COMPARE(a->is_system_type, b->is_system_type) ?: COMPARE(b->saved_samples, a->saved_samples) ?:
	       COMPARE(b->samples, a->samples) ?: COMPARE(type_identity(a->type), type_identity(b->type));
}

struct advice advice_find(const struct advice_request *request)
{
	struct advice advice = {.line_size = request->selected->profile->cache_line_size,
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
	AUTO_SOURCE_FILES struct source_files files = {0};
	for (size_t i = 0; i < usage.records.count; i++) {
		const struct record_usage *record = table_at(&usage.records, i);
		struct type_advice one = advise_on(record, request, &files, &advice);
		/* The record that holds it speaks for these samples. */
		if (one.kind != ADVICE_LEAVE || record->nested_samples < record->samples || request->type_name)
			VEC_PUSH(&advice.types, one);
	}
	usage_free(&usage);
	VEC_SORT(&advice.types, by_gain);
	return advice;
}

void advice_free(struct advice *advice)
{
	VEC_FREE(&advice->types);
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
