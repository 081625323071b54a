#include "query/member_use.h"

#include <sys/param.h>

enum {
	/* With fewer, a member that has a tenth of the accesses may well have no sample. */
	FEWEST_SAMPLES = 30,
	/* It bounds the work for a damaged or generated type. */
	MEMBER_VISIT_LIMIT = 1 << 16,
};

struct accessed_range {
	uint64_t start, end;
};

struct accessed_record {
	uint64_t identity;
	uint64_t samples;
	VEC(struct accessed_range) ranges;
};

static void note_answer(struct member_uses *uses, const struct attribution *answer, uint64_t samples)
{
	if (!answer || !answer->type || !type_is_record(answer->type))
		return;
	uint64_t identity = type_identity(answer->type);
	struct accessed_record *record = table_add(&uses->records, &identity, NULL);
	struct accessed_range range = {answer->offset, answer->offset + MAX(answer->width, 1)};
	if (answer->kind != ATTRIBUTION_FIELD)
		range = (struct accessed_range){0, UINT64_MAX};
	record->samples += samples;
	VEC_EACH (known, &record->ranges)
		if (known->start <= range.start && range.end <= known->end)
			return;
	VEC_PUSH(&record->ranges, range);
}

struct member_uses member_uses_find(const struct slice *slice)
{
	const struct profile *profile = slice->profile;
	struct member_uses uses = {TABLE_OF(struct accessed_record, identity), profile->cache_line_size};
	VEC_EACH (tally, &slice->all)
		note_answer(&uses, profile_answer(profile, profile->sites.items[tally->site].folded),
		            tally->counts.samples);
	VEC_EACH (access, &profile->accesses)
		note_answer(&uses, profile_answer(profile, access->answer), 0);
	return uses;
}

void member_uses_free(struct member_uses *uses)
{
	for (size_t index = 0; index < uses->records.count; index++)
		VEC_FREE(&((struct accessed_record *)table_at(&uses->records, index))->ranges);
	table_free(&uses->records);
}

static const struct accessed_record *accesses_to(const struct member_uses *uses, const struct type *type)
{
	uint64_t identity = type_is_record(type) ? type_identity(type) : 0;
	return identity ? table_find(&uses->records, &identity) : NULL;
}

/* Members that overlap, as a union's do, count for the largest. */
static uint64_t data_bits(const struct type *type, unsigned depth, unsigned *visits)
{
	if (depth == TYPE_DEPTH_LIMIT || ++*visits > MEMBER_VISIT_LIMIT ||
	    (type->kind != TYPE_ARRAY && !type_is_record(type)) || type->is_declaration)
		return type->size * 8;
	if (type->kind == TYPE_ARRAY)
		return type->count * data_bits(type_resolve(type->target), depth + 1, visits);
	uint64_t sum = 0, largest = 0;
	struct member_list members = type_members(type),
			   bases = depth ? (struct member_list){0} : type_virtual_bases(type);
	VEC_EACH (member, &members) {
		uint64_t bits = member->bit_size ?: data_bits(type_resolve(member->type), depth + 1, visits);
		*(type->kind == TYPE_UNION || member->is_variant ? &largest : &sum) =
			type->kind == TYPE_UNION || member->is_variant ? MAX(largest, bits) : sum + bits;
	}
	VEC_EACH (base, &bases)
		sum += type_resolve(base->type)->size * 8;
	return depth && type_traits(type).has_virtual_base ? type->size * 8 : MIN(sum + largest, type->size * 8);
}

/* Code that is handed a member alone names it by the member's type, so any access to that type may be one. */
static bool may_be_used(const struct member_uses *uses, const struct type *type, unsigned depth, unsigned *visits)
{
	if (depth == TYPE_DEPTH_LIMIT || ++*visits > MEMBER_VISIT_LIMIT || accesses_to(uses, type))
		return true;
	if (type->kind == TYPE_ARRAY)
		return may_be_used(uses, type_resolve(type->target), depth + 1, visits);
	struct member_list members = type_is_record(type) ? type_members(type) : (struct member_list){0};
	VEC_EACH (member, &members)
		if (may_be_used(uses, type_resolve(member->type), depth + 1, visits))
			return true;
	return false;
}

static bool is_accessed(const struct accessed_record *accessed, uint64_t start, uint64_t end)
{
	VEC_EACH (range, &accessed->ranges)
		if (range->start < end && start < range->end)
			return true;
	return false;
}

struct record_use record_use_of(struct member_uses *uses, const struct type *record)
{
	unsigned visits = 0;
	struct record_use use = {record->size - (data_bits(record, 0, &visits) + 7) / 8};
	const struct accessed_record *accessed = accesses_to(uses, record);
	if (!accessed || accessed->samples < FEWEST_SAMPLES || record->kind == TYPE_UNION)
		return use;
	uint64_t unused_bits = 0, touched_until = 0;
	struct member_list members = type_members(record);
	VEC_EACH (member, &members) {
		const struct type *type = type_resolve(member->type);
		uint64_t end = member->offset +
		               (member->bit_size ? (member->bit_offset + member->bit_size + 7U) / 8 : type->size);
		if (!member->is_variant && !is_accessed(accessed, member->offset, end) &&
		    !may_be_used(uses, type, 1, &visits)) {
			unused_bits += member->bit_size ?: data_bits(type, 1, &visits);
			continue;
		}
		uint64_t line_start = member->offset - member->offset % uses->line_size;
		use.untouched_line_bytes += line_start > touched_until ? line_start - touched_until : 0;
		touched_until = MAX(touched_until, roundup(end, uses->line_size));
	}
	use.untouched_line_bytes += record->size > touched_until ? record->size - touched_until : 0;
	use.unused_bytes = unused_bits / 8;
	return use;
}
