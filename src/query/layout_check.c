#include "query/layout_check.h"

#include "base/hash.h"
#include "query/event_choice.h"

#include <sys/param.h>

/* In percent. Below these, a second baseline of a few thousand samples would often choose otherwise. */
enum { HOT_STRUCT_SHARE = 1, HOT_FIELD_SHARE = 2 };
/* Malformed types can have more ways through their anonymous members than could ever be tried. */
enum { MEMBER_SEARCH_LIMIT = 1 << 16 };

struct hot_field {
	uint64_t key;
	const struct attribution *attribution;
	struct sample_counts counts;
};

struct hot_struct {
	uint64_t identity;
	const struct attribution *attribution;
	struct sample_counts counts;
	struct table fields, users;
	const char *binary;
};

static const char *step_name(const struct attribution *attribution, uint32_t step)
{
	return attribution->steps[step].member ? attribution->steps[step].member->name : NULL;
}

static void count_tally(struct table *structs, struct place place)
{
	const struct attribution *attribution = place_attribution(&place);
	struct sample_counts counts = place.tally->counts;
	bool is_new;
	struct hot_struct *hot = table_add(structs, &(uint64_t){type_identity(attribution->type)}, &is_new);
	if (is_new)
		*hot = (struct hot_struct){hot->identity,
		                           attribution,
		                           .fields = TABLE_OF(struct hot_field, key),
		                           {sizeof(char *), sizeof(char *)}};
	/* A library's routine has the type from its caller, who is the one to declare it. */
	if (!hot->binary || attribution->evidence != EVIDENCE_CALLER)
		hot->binary = place_binary_name(&place);
	if (place_function(&place))
		table_add(&hot->users, (const void *)&place_function(&place)->name, NULL);
	counts_add(&hot->counts, counts);
	uint64_t key = 0;
	for (uint32_t i = 0; attribution->kind == ATTRIBUTION_FIELD && i < attribution->step_count; i++)
		key = step_name(attribution, i) ? hash_mix(key, hash_string(step_name(attribution, i))) : key;
	struct hot_field *field = key ? table_add(&hot->fields, &key, NULL) : NULL;
	if (field) {
		field->attribution = attribution;
		counts_add(&field->counts, counts);
	}
}

static void count_run(struct table *structs, const struct selected *run, struct sample_counts *total)
{
	AUTO_FREE bool *chosen = memory_zeroed(run->events.count, sizeof(*chosen));
	events_choose(run, NULL, chosen);
	VEC_EACH (slice, &run->events) {
		for (size_t i = 0; chosen[slice - run->events.items] && i < slice->tallies.count; i++) {
			const struct tally *tally = &slice->tallies.items[i];
			const struct attribution *attribution = tally_attribution(run->profile, tally);
			counts_add(total, tally->counts);
			if (attribution->kind == ATTRIBUTION_FIELD || attribution->kind == ATTRIBUTION_NO_FIELD)
				count_tally(structs, place_of_tally(run, tally));
		}
	}
}

/* The first element stands for an array. */
static const struct type *without_arrays(const struct type *type)
{
	type = type_resolve(type);
	for (unsigned depth = 0; type->kind == TYPE_ARRAY && depth < TYPE_DEPTH_LIMIT; depth++)
		type = type_resolve(type->target);
	return type;
}

/* Also in bases and anonymous members. It adds the member's offset to `*offset`. */
static const struct member *find_member(const struct type *record, const char *name, uint64_t *offset, unsigned depth,
                                        unsigned *budget)
{
	if (!type_is_record(record) || depth > FIELD_DEPTH_LIMIT)
		return NULL;
	const struct member_list lists[] = {type_members(record),
	                                    depth ? (struct member_list){0} : type_virtual_bases(record)};
	VEC_EACH (member, &lists[0]) {
		if (member->name && strcmp(member->name, name) == 0) {
			*offset += member->offset;
			return member;
		}
	}
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		VEC_EACH (member, &lists[i]) {
			if (member->name || !*budget)
				continue;
			--*budget;
			const struct member *found =
				find_member(without_arrays(member->type), name, offset, depth + 1, budget);
			*offset += found ? member->offset : 0;
			if (found)
				return found;
		}
	}
	return NULL;
}

/* Adds the lines of the field's first and last byte. False where the record has no such field. */
static bool add_lines(struct table *lines, const struct type *record, const struct attribution *field,
                      uint32_t line_size)
{
	uint64_t offset = 0, size = 0;
	unsigned budget = MEMBER_SEARCH_LIMIT;
	for (uint32_t i = 0; i < field->step_count; i++) {
		if (!step_name(field, i))
			continue;
		const struct member *member = find_member(record, step_name(field, i), &offset, 0, &budget);
		if (!member)
			return false;
		record = without_arrays(member->type);
		size = member->bit_size ? (member->bit_offset + member->bit_size + 7U) / 8 : record->size;
	}
	table_add(lines, &(uint64_t){offset / line_size}, NULL);
	table_add(lines, &(uint64_t){(offset + MAX(size, 1) - 1) / line_size}, NULL);
	return true;
}

static const char *with_field(struct arena *arena, const char *list, const struct attribution *field)
{
	const char *joint = list ? ", " : "";
	for (uint32_t i = 0; i < field->step_count; i++) {
		if (!step_name(field, i))
			continue;
		list = arena_format(arena, "%s%s%s", list ? list : "", joint, step_name(field, i));
		joint = ".";
	}
	return list;
}

static struct layout_change compare_struct(struct layout_check *check, const struct hot_struct *hot, double percent)
{
	uint32_t line_size = check->baseline->runs.items[0]->profile->cache_line_size;
	const struct type *old = hot->attribution->type,
			  *new = check->find(check->context, old,
	                                     (struct name_list){hot->users.entries, hot->users.count});
	struct layout_change change = {hot->attribution->name, hot->binary, percent, new != NULL, {old->size},
	                               {new ? new->size : 0}};
	AUTO_TABLE struct table old_lines = {sizeof(uint64_t), sizeof(uint64_t)}, new_lines = old_lines;
	for (size_t i = 0; i < hot->fields.count; i++) {
		const struct hot_field *field = table_at(&hot->fields, i);
		if (counts_percent(field->counts, hot->counts) < HOT_FIELD_SHARE ||
		    !add_lines(&old_lines, old, field->attribution, line_size))
			continue;
		change.hot_fields = with_field(&check->texts, change.hot_fields, field->attribution);
		if (new && !add_lines(&new_lines, new, field->attribution, line_size))
			change.lost_fields = with_field(&check->texts, change.lost_fields, field->attribution);
	}
	change.old.hot_lines = old_lines.count;
	change.new.hot_lines = new_lines.count;
	return change;
}

static int hottest_first(const void *left, const void *right)
{
	const struct layout_change *a = left, *b = right;
	return COMPARE(b->percent, a->percent) ?: strcmp(a->name, b->name) ?: COMPARE(a->old.size, b->old.size);
}

void layout_check_run(struct layout_check *check)
{
	AUTO_TABLE struct table structs = TABLE_OF(struct hot_struct, identity);
	struct sample_counts total = {0};
	VEC_EACH (run, &check->baseline->runs)
		count_run(&structs, *run, &total);
	for (size_t i = 0; i < structs.count; i++) {
		struct hot_struct *hot = table_at(&structs, i);
		double percent = counts_percent(hot->counts, total);
		if (percent >= HOT_STRUCT_SHARE)
			VEC_PUSH(&check->changes, compare_struct(check, hot, percent));
		table_free(&hot->fields);
		table_free(&hot->users);
	}
	VEC_SORT(&check->changes, hottest_first);
}

void layout_check_free(struct layout_check *check)
{
	VEC_FREE(&check->changes);
	arena_free(&check->texts);
}

static bool is_from_same_file(const struct type *a, const struct type *b)
{
	return strcmp(basename(type_declared_at(a).file ?: ""), basename(type_declared_at(b).file ?: "")) == 0;
}

/* Two source files may each have a struct of one name. Among those from the old one's file, the largest counts. */
static bool is_better_match(const struct type *type, const struct type *best, const struct type *old)
{
	return !best || (COMPARE(is_from_same_file(type, old), is_from_same_file(best, old))
	                         ?: COMPARE(type->size, best->size)) > 0;
}

const struct type *record_in_runs(const void *side, const struct type *old,
                                  __attribute__((unused)) struct name_list users)
{
	const struct type *best = NULL;
	VEC_EACH (run, &((const struct diff_side *)side)->runs) {
		const struct profile *profile = (*run)->profile;
		for (uint32_t id = 0; id < profile->type_rows.count; id++) {
			const struct type *type = profile_type(profile, id);
			if (type && type_is_record(type) && type_members(type).count &&
			    strcmp(type_bare_name(type), type_bare_name(old)) == 0 && is_better_match(type, best, old))
				best = type;
		}
	}
	return best;
}
