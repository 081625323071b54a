/* Chooses among the proposals for each record, and says why. */
#include "layout/proposals.h"

#include <inttypes.h>
#include <sys/param.h>

enum { MEMBER_LIMIT = 2048, WARNING_LIMIT = 8, LEAST_SAMPLES_FOR_FEW_OBJECTS = 100 };
/* A change must save this share of the lines; a split, which is more work, this share of what an order leaves. */
static const double least_saving = 0.1, least_split_saving = 0.4;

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
	if (type_traits(record->usage->type).has_virtual_base)
		return "the debug information does not say where its virtual bases lie";
	if (record->members.count > MEMBER_LIMIT)
		return "it has too many members to try other orders";
	return record->usage->visits.count ? NULL : "the code that uses it could not be followed";
}

struct false_sharing {
	uint64_t samples;
	bool between_objects;
};

static struct false_sharing false_sharing_of(const struct sharing *sharing, const struct type *type)
{
	struct false_sharing found = {0};
	VEC_EACH (finding, &sharing->findings) {
		const struct sharing_use *first = NULL;
		bool has_several = false;
		VEC_EACH (use, &finding->uses) {
			if (finding->kind != SHARING_FALSE || !use->type_name ||
			    strcmp(use->type_name, type_name(type)) != 0)
				continue;
			has_several |= first != NULL;
			found.between_objects |= first && strcmp(first->object, use->object) != 0;
			first = first ? first : use;
		}
		found.samples += has_several ? finding->samples : 0;
	}
	return found;
}

static bool writers_share_line(const struct movable_record *record)
{
	const struct member_threads *threads = record->usage->threads;
	for (size_t i = 0; i < record->members.count; i++)
		for (size_t j = 0; threads[i].writers && j < i; j++)
			if (threads[j].writers && !(threads[i].writers & threads[j].writers) &&
			    record->members.items[i].offset / record->line_size ==
			            record->members.items[j].offset / record->line_size)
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
	struct false_sharing seen = false_sharing_of(judging->sharing, record->usage->type);
	bool is_likely = !judging->sharing->can_address && writers_share_line(record);
	struct proposal apart;
	if ((seen.samples || is_likely) && propose_apart(record, judging->arena, &apart))
		choose(judging, ADVICE_PAD, apart,
		       seen.samples ? "Pad it: threads use different fields of one cache line, and take the line from "
		                      "one another."
		                    : "Pad it: different threads write fields of one cache line. The recording has no "
		                      "addresses to show that they write the same object.");
	else if (seen.between_objects && record->alignment < record->line_size)
		choose(judging, ADVICE_PAD, propose_aligned(record, judging->arena),
		       "Pad it: threads use neighbouring objects in one cache line, and take the line from one "
		       "another.");
	else
		return false;
	judging->advice->saved_samples =
		(double)(seen.samples ? MIN(seen.samples, record->usage->samples) : record->usage->samples);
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

static void choose_layout(struct judging *judging)
{
	const struct movable_record *record = judging->record;
	struct proposal order, split;
	if (propose_order(record, judging->arena, &order) && order.lines < (1 - least_saving) * judging->present.lines)
		choose(judging, ADVICE_REORDER, order,
		       "Reorder it: fields that are used together lie on different cache lines.");
	else
		leave(judging, "no order of its fields would touch notably fewer cache lines");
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
	else if (usage->addressed_samples >= LEAST_SAMPLES_FOR_FEW_OBJECTS && !usage->has_many_objects)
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
	advice->saved_samples = MAX(advice->saved_samples, 0);
}

static bool is_system_header(const char *path)
{
	static const char *const marks[] = {
		"/usr/include/", "/usr/local/include/", "/lib/gcc/", "/include/c++/", "/uapi/", "/rustc/"};
	for (size_t i = 0; path && i < COUNT_OF(marks); i++)
		if (strstr(path, marks[i]))
			return true;
	return false;
}

static bool needs_aligned_memory(const struct proposed_layout *layout)
{
	VEC_EACH (member, &layout->members)
		if (member->alignment)
			return true;
	return layout->alignment != 0;
}

static void add_warnings(struct judging *judging)
{
	const struct movable_record *record = judging->record;
	const struct type *type = record->usage->type;
	struct arena *arena = judging->arena;
	const char **warnings = ARENA_NEW(arena, const char *, WARNING_LIMIT);
	size_t count = 0;
	if (is_system_header(type_declared_at(type).file))
		warnings[count++] =
			"It is declared in a system header, so its layout is probably an ABI that other code shares.";
	if (record->may_start_with_base)
		warnings[count++] = arena_format(
			arena,
			"Its first member, a %s, may be used as a base, which makes its place an ABI; it stays first.",
			type_name(record->members.items->type));
	if (record->packing)
		warnings[count++] =
			"It is packed, which often means that its layout is an ABI: a file or network format.";
	if (type->language == LANGUAGE_RUST)
		warnings[count++] = "rustc chooses the order of fields itself unless the struct is #[repr(C)].";
	else if (type->language == LANGUAGE_CXX && type_traits(type).has_other_declarations)
		warnings[count++] =
			"Members are constructed in the order of their declarations: check the initialisers.";
	if (needs_aligned_memory(&judging->advice->layout))
		warnings[count++] = "Objects on the heap then need aligned memory, as from aligned_alloc().";
	if (type->language != LANGUAGE_RUST && !present_layout_is_explained(record))
		warnings[count++] = "It has gaps that its members do not explain, such as unnamed bit-fields; the new "
				    "declaration lacks them.";
	judging->advice->warnings.items = warnings;
	judging->advice->warnings.count = count;
}

static struct type_advice advise_on(const struct record_usage *usage, const struct sharing *sharing, struct advice *all)
{
	struct type_advice advice = {.type = usage->type, .samples = usage->samples};
	struct movable_record record = movable_record_of(usage, all->line_size, &all->arena);
	struct judging judging = {&record, sharing, &all->arena, &advice, propose_present(&record, &all->arena)};
	decide(&judging);
	measure_visits(&judging);
	if (advice.kind != ADVICE_LEAVE)
		add_warnings(&judging);
	VEC_FREE(&record.pieces);
	return advice;
}

static int by_gain(const void *left, const void *right)
{
	const struct type_advice *a = left, *b = right;
	return COMPARE(a->kind == ADVICE_LEAVE, b->kind == ADVICE_LEAVE) ?: COMPARE(b->saved_samples, a->saved_samples) ?:
	       COMPARE(b->samples, a->samples) ?: COMPARE(type_identity(a->type), type_identity(b->type));
}

struct advice advice_find(const struct advice_request *request)
{
	const struct profile *profile = request->profile;
	struct advice advice = {.line_size = profile->cache_line_size};
	uint32_t event = 0;
	for (uint32_t i = 0; i < profile->events.count; i++) {
		if (profile->events.items[i].total.samples > advice.samples) {
			event = i;
			advice.event = profile->events.items[i].name;
			advice.samples = profile->events.items[i].total.samples;
		}
	}
	if (!advice.samples)
		return advice;
	struct usage usage = usage_collect(request, event, &advice.arena);
	usage_find_visits(&usage, request->workers);
	for (size_t i = 0; i < usage.records.count; i++)
		VEC_PUSH(&advice.types, advise_on(table_at(&usage.records, i), request->sharing, &advice));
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
