/* The System V rules for laying out a struct, which x86-64 and arm64 share. */
#include "layout/advice/placing.h"

#include "layout/source/foreign_source.h"

#include <sys/param.h>

/* A member is hot from this share of the hottest one's heat. */
static const double hot_share = 0.1;

static void find_fixed_members(struct movable_record *record)
{
	const struct member *members = record->members.items;
	for (uint32_t i = 0; i < record->members.count; i++)
		if (members[i].is_base || members[i].is_vtable_pointer)
			record->first_movable = i + 1;
	/* C code casts between a struct and its first member. */
	record->may_start_with_base = record->usage->type->language == LANGUAGE_C && record->members.count > 1 &&
	                              type_resolve(members->type)->kind == TYPE_STRUCT;
	record->first_movable = MAX(record->first_movable + record->may_start_with_base,
	                            record->source ? record->source->macro_members : 0);
	for (uint32_t i = 0; i < record->first_movable; i++)
		record->movable_start = MAX(record->movable_start, members[i].offset + member_bytes(&members[i]));
	/* Members may lie in a base's tail padding, or on an empty base. */
	if (record->first_movable < record->members.count)
		record->movable_start = MIN(record->movable_start, members[record->first_movable].offset);
	record->ends_open = record->first_movable < record->members.count && !is_foreign(record->usage->type) &&
	                    type_runs_on(type_resolve(members[record->members.count - 1].type));
}

static double heat_of(const struct movable_record *record, uint32_t first_member, uint32_t count)
{
	double heat = 0;
	VEC_EACH (visit, &record->usage->visits) {
		double chance = 0;
		VEC_EACH (use, &visit->uses)
			if (use->member - first_member < count && !use->is_scattered)
				chance = MAX(chance, use->chance);
		heat += chance * (double)visit->samples;
	}
	return heat;
}

static void cut_into_pieces(struct movable_record *record)
{
	for (uint32_t i = record->first_movable; i < record->members.count; i++) {
		const struct member *member = &record->members.items[i];
		if (!record->pieces.count || !member->bit_size || !member[-1].bit_size)
			VEC_PUSH(&record->pieces, (struct piece){.first = i});
		struct piece *piece = VEC_LAST(&record->pieces);
		piece->count++;
		piece->is_written |= record->usage->threads[i] && record->usage->threads[i]->writes.total > 0;
		piece->size = member->offset + member_bytes(member) - record->members.items[piece->first].offset;
		piece->alignment = MAX(piece->alignment, record->member_alignments[i]);
	}
	VEC_EACH (piece, &record->pieces)
		piece->heat = heat_of(record, piece->first, piece->count);
	for (uint32_t i = 0; i < record->members.count; i++)
		record->least_hot_heat = MAX(record->least_hot_heat, hot_share * heat_of(record, i, 1));
}

/* NULL for a member that keeps its place. */
static struct piece *piece_of(const struct movable_record *record, uint32_t member)
{
	VEC_EACH (piece, &record->pieces)
		if (member - piece->first < piece->count)
			return piece;
	return NULL;
}

static void link_needs(struct movable_record *record, const struct order_uses *uses, struct arena *arena)
{
	VEC_EACH (need, &uses->needs) {
		struct piece *piece = piece_of(record, need->member), *needed = piece_of(record, need->needed);
		if (!piece || !needed || needed == piece)
			continue;
		struct piece_need link = {(uint32_t)(needed - record->pieces.items), piece->needs};
		piece->needs = arena_copy(arena, &link, 1, sizeof(link));
	}
}

static uint64_t size_of_virtual_bases(const struct movable_record *record)
{
	const struct type *type = record->usage->type;
	uint64_t end = 0;
	VEC_EACH (member, &record->members)
		end = MAX(end, member->offset + member_bytes(member));
	return type_traits(type).has_virtual_base ? type->size - MIN(rounded_up(end, record->alignment), type->size)
	                                          : 0;
}

struct movable_record movable_record_of(const struct record_usage *usage, const struct struct_source *source,
                                        const struct order_uses *uses, uint32_t line_size, struct arena *arena)
{
	struct movable_record record = {usage,     type_members(usage->type),   source,
	                                line_size, type_alignment(usage->type), type_packing(usage->type)};
	/* Offsets show packing only where it made a difference. */
	if (source && source->is_packed) {
		record.packing = 1;
		record.alignment = MAX(type_traits(usage->type).alignment, 1);
	}
	record.virtual_bases_size = size_of_virtual_bases(&record);
	record.member_alignments = ARENA_NEW(arena, uint64_t, record.members.count);
	for (size_t i = 0; i < record.members.count; i++) {
		uint64_t natural = type_alignment(record.members.items[i].type);
		natural = record.packing ? MIN(natural, record.packing) : natural;
		record.member_alignments[i] = MAX(natural, record.members.items[i].alignment);
	}
	find_fixed_members(&record);
	cut_into_pieces(&record);
	link_needs(&record, uses, arena);
	return record;
}

struct placing placing_new(const struct movable_record *record)
{
	struct placing placing = {
		.record = record,
		.places = memory_zeroed(record->members.count, sizeof(*placing.places)),
		.bit_offsets = memory_zeroed(record->members.count, sizeof(*placing.bit_offsets)),
		.starts_line = memory_zeroed(record->pieces.count, sizeof(*placing.starts_line)),
		.is_placed = memory_zeroed(record->pieces.count, sizeof(*placing.is_placed)),
	};
	for (size_t i = 0; i < record->members.count; i++) {
		placing.places[i].offset = record->members.items[i].offset;
		placing.bit_offsets[i] = record->members.items[i].bit_offset;
	}
	placing_restart(&placing);
	return placing;
}

void placing_free(struct placing *placing)
{
	VEC_FREE(&placing->order);
	free(placing->places);
	free(placing->bit_offsets);
	free(placing->starts_line);
	free(placing->is_placed);
}

void placing_restart(struct placing *placing)
{
	VEC_EACH (piece, &placing->order)
		placing->is_placed[*piece] = false;
	placing->order.count = 0;
	placing->end_bit = 8 * placing->record->movable_start;
	placing->alignment = placing->record->alignment;
}

static uint64_t start_bit(const struct movable_record *record, uint32_t index, uint64_t end_bit)
{
	const struct member *member = &record->members.items[index];
	uint64_t unit = 8 * record->member_alignments[index];
	bool follows_at_once =
		member->bit_size && (record->packing || end_bit % unit + member->bit_size <= 8 * member->type->size);
	return follows_at_once ? end_bit : rounded_up(end_bit, unit);
}

static uint64_t bit_after(const struct movable_record *record, uint32_t index, uint64_t start)
{
	const struct member *member = &record->members.items[index];
	return start + (member->bit_size ? member->bit_size : 8 * member_bytes(member));
}

void placing_add(struct placing *placing, uint32_t index)
{
	const struct movable_record *record = placing->record;
	const struct piece *piece = &record->pieces.items[index];
	if (placing->is_placed[index])
		return;
	placing->is_placed[index] = true;
	for (const struct piece_need *need = piece->needs; need && !placing->is_split; need = need->next)
		placing_add(placing, need->piece);
	if (placing->starts_line[index]) {
		placing->end_bit = rounded_up(placing->end_bit, 8 * (uint64_t)record->line_size);
		placing->alignment = MAX(placing->alignment, record->line_size);
	}
	for (uint32_t i = piece->first; i < piece->first + piece->count; i++) {
		uint64_t start = start_bit(record, i, placing->end_bit);
		placing->places[i] = (struct member_place){start / 8, placing->part};
		placing->bit_offsets[i] = start % 8;
		placing->end_bit = bit_after(record, i, start);
	}
	VEC_PUSH(&placing->order, index);
}

static bool fits_before(const struct placing *placing, uint32_t index, uint64_t limit_bit)
{
	const struct piece *piece = &placing->record->pieces.items[index];
	uint64_t bit = placing->end_bit;
	for (uint32_t i = piece->first; i < piece->first + piece->count; i++)
		bit = bit_after(placing->record, i, start_bit(placing->record, i, bit));
	return piece->size && !piece->needs && bit <= limit_bit;
}

static uint32_t take_piece(piece_order *order, size_t position)
{
	uint32_t piece = order->items[position];
	memmove(&order->items[position], &order->items[position + 1], (--order->count - position) * sizeof(piece));
	return piece;
}

void placing_add_filling(struct placing *placing, const piece_order *order, piece_order *fillers)
{
	for (size_t next = 0; next < order->count;) {
		uint32_t piece = order == fillers ? take_piece(fillers, 0) : order->items[next++];
		uint64_t start =
			start_bit(placing->record, placing->record->pieces.items[piece].first, placing->end_bit);
		for (size_t i = 0; i < fillers->count && placing->end_bit < start;) {
			if (fits_before(placing, fillers->items[i], start))
				placing_add(placing, take_piece(fillers, i));
			else
				i++;
		}
		placing_add(placing, piece);
	}
}

void placing_finish(struct placing *placing)
{
	if (placing->record->ends_open)
		placing_add(placing, (uint32_t)placing->record->pieces.count - 1);
}

uint64_t placing_size(const struct placing *placing)
{
	return rounded_up((placing->end_bit + 7) / 8 + placing->record->virtual_bases_size, placing->alignment);
}

static struct placed_member placed_member_of(const struct placing *placing, uint32_t index)
{
	const struct member *member = &placing->record->members.items[index];
	uint8_t bit_offset = placing->bit_offsets[index];
	uint64_t size = member->bit_size ? (bit_offset + member->bit_size + 7U) / 8 : member_bytes(member);
	return (struct placed_member){member, placing->places[index].offset, size, bit_offset};
}

bool piece_is_hot(const struct movable_record *record, uint32_t piece)
{
	return record->pieces.items[piece].heat > record->least_hot_heat;
}

struct proposed_layout placing_export(const struct placing *placing, uint64_t size, struct arena *arena)
{
	const struct movable_record *record = placing->record;
	struct placed_member *members = ARENA_NEW(arena, struct placed_member, record->members.count + 1);
	size_t count = 0;
	for (uint32_t i = 0; placing->part == 0 && i < record->first_movable; i++, count++) {
		members[count] = placed_member_of(placing, i);
		members[count].is_hot = heat_of(record, i, 1) > record->least_hot_heat;
	}
	VEC_EACH (index, &placing->order) {
		const struct piece *piece = &record->pieces.items[*index];
		for (uint32_t i = 0; i < piece->count; i++, count++) {
			members[count] = placed_member_of(placing, piece->first + i);
			members[count].is_hot = piece_is_hot(record, *index);
			members[count].alignment = i == 0 && placing->starts_line[*index] ? record->line_size : 0;
		}
	}
	uint64_t end = (placing->end_bit + 7) / 8;
	if (size > placing_size(placing))
		members[count++] =
			(struct placed_member){.offset = end, .size = size - record->virtual_bases_size - end};
	return (struct proposed_layout){{members, count}, size};
}
