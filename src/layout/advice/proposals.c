#include "layout/advice/proposals.h"

#include <sys/param.h>

enum { SEARCHED_PIECE_LIMIT = 48, SEARCH_PASS_LIMIT = 3, SEARCH_WORK_LIMIT = 2000000 };
/* Differences below this are rounding. Each byte of the hot part costs a little, so that it stays compact; and so
 * does each byte before the hottest pieces, since accesses that no visit shows, such as a caller's to the vtable
 * pointer, are mostly at the start. */
static const double least_difference = 1e-9, cost_of_byte = 1e-5, cost_of_byte_before = 2e-3;

static struct layout_model model_of(const struct placing *placing, uint64_t size)
{
	const struct movable_record *record = placing->record;
	struct layout_model model = {placing->places, {size}, record->line_size};
	model_starts(&model, record->usage, placing->alignment,
	             size == record->usage->type->size && placing->alignment == record->alignment);
	return model;
}

static struct proposal proposal_of(const struct placing *placing, uint64_t size, struct arena *arena)
{
	struct proposal proposal = {placing_export(placing, size, arena), .model = model_of(placing, size)};
	proposal.model.places =
		arena_copy(arena, placing->places, placing->record->members.count, sizeof(*placing->places));
	proposal.lines = record_lines(&proposal.model, placing->record->usage);
	return proposal;
}

static void keep_present_places(struct placing *placing)
{
	for (uint32_t i = 0; i < placing->record->pieces.count; i++)
		VEC_PUSH(&placing->order, i);
	placing->end_bit = 8 * (placing->record->usage->type->size - placing->record->virtual_bases_size);
}

struct proposal propose_present(const struct movable_record *record, struct arena *arena)
{
	AUTO_PLACING struct placing placing = placing_new(record);
	keep_present_places(&placing);
	return proposal_of(&placing, record->usage->type->size, arena);
}

struct proposal propose_aligned(const struct movable_record *record, struct arena *arena)
{
	AUTO_PLACING struct placing placing = placing_new(record);
	keep_present_places(&placing);
	placing.alignment = MAX(placing.alignment, record->line_size);
	struct proposal proposal = proposal_of(&placing, placing_size(&placing), arena);
	proposal.layout.alignment = record->line_size;
	return proposal;
}

bool present_layout_is_explained(const struct movable_record *record)
{
	AUTO_PLACING struct placing placing = placing_new(record);
	for (uint32_t i = 0; i < record->pieces.count; i++)
		placing_add(&placing, i);
	for (size_t i = 0; i < record->members.count; i++)
		if (placing.places[i].offset != record->members.items[i].offset)
			return false;
	return placing_size(&placing) == record->usage->type->size;
}

static int by_heat(const void *left, const void *right, void *pieces)
{
	uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	const struct piece *a = (const struct piece *)pieces + i, *b = (const struct piece *)pieces + j;
	int order = COMPARE(b->heat / (double)MAX(b->size, 16), a->heat / (double)MAX(a->size, 16));
	return order ?: COMPARE(b->alignment, a->alignment) ?: COMPARE(i, j);
}

static int by_alignment(const void *left, const void *right, void *pieces)
{
	uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	return COMPARE(((const struct piece *)pieces)[j].alignment, ((const struct piece *)pieces)[i].alignment)
	               ?: COMPARE(i, j);
}

static int by_writes(const void *left, const void *right, void *pieces)
{
	uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	return COMPARE(((const struct piece *)pieces)[j].is_written, ((const struct piece *)pieces)[i].is_written)
	               ?: COMPARE(i, j);
}

static void sort_pieces(const struct movable_record *record, piece_order *order,
                        int (*compare)(const void *, const void *, void *))
{
	if (order->count)
		qsort_r(order->items, order->count, sizeof(*order->items), compare, record->pieces.items);
}

static piece_order used_pieces(const struct movable_record *record, double above_heat)
{
	piece_order order = {0};
	for (uint32_t i = 0; i < record->pieces.count; i++)
		if (!piece_is_last(record, i) && record->pieces.items[i].heat > above_heat)
			VEC_PUSH(&order, i);
	return order;
}

static piece_order pieces_other_than(const struct movable_record *record, const piece_order *some)
{
	AUTO_FREE bool *is_taken = memory_zeroed(record->pieces.count, sizeof(*is_taken));
	VEC_EACH (piece, some)
		is_taken[*piece] = true;
	piece_order order = {0};
	for (uint32_t i = 0; i < record->pieces.count; i++)
		if (!piece_is_last(record, i) && !is_taken[i])
			VEC_PUSH(&order, i);
	return order;
}

static bool pieces_conflict(const struct movable_record *record, uint32_t one, uint32_t other)
{
	const struct piece *a = &record->pieces.items[one], *b = &record->pieces.items[other];
	for (uint32_t i = a->first; i < a->first + a->count; i++)
		for (uint32_t j = b->first; j < b->first + b->count; j++)
			if (members_conflict(record->usage, i, j))
				return true;
	return false;
}

static void move_piece(piece_order *order, size_t from, size_t to)
{
	uint32_t piece = order->items[from];
	for (; from != to; from = from < to ? from + 1 : from - 1)
		order->items[from] = order->items[from < to ? from + 1 : from - 1];
	order->items[to] = piece;
}

static double cost_of(struct placing *placing, const struct layout_model *model, const piece_order *order)
{
	placing_restart(placing);
	double heat = least_difference, weighted_offsets = 0;
	VEC_EACH (index, order) {
		const struct piece *piece = &placing->record->pieces.items[*index];
		placing_add(placing, *index);
		heat += piece->heat;
		weighted_offsets += piece->heat * (double)placing->places[piece->first].offset;
	}
	bool grows = placing->end_bit > 8 * placing->record->usage->type->size;
	return record_lines(model, placing->record->usage) + grows + cost_of_byte * (double)placing->end_bit / 8 +
	       cost_of_byte_before * weighted_offsets / heat;
}

/* Starts from the densest heat first, and moves one piece at a time while that helps. */
static void improve_order(const struct movable_record *record, piece_order *order)
{
	sort_pieces(record, order, by_heat);
	AUTO_PLACING struct placing placing = placing_new(record);
	struct layout_model model = model_of(&placing, record->usage->type->size);
	size_t count = MIN(order->count, SEARCHED_PIECE_LIMIT), work = 0, uses = order->count;
	VEC_EACH (visit, &record->usage->visits)
		uses += visit->uses.count;
	double best = cost_of(&placing, &model, order), before = best + 1;
	for (unsigned pass = 0; pass < SEARCH_PASS_LIMIT && best < before; pass++) {
		before = best;
		for (size_t move = 0; move < count * count && work < SEARCH_WORK_LIMIT; move++, work += uses) {
			move_piece(order, move / count, move % count);
			double cost = cost_of(&placing, &model, order);
			if (cost < best - least_difference)
				best = cost;
			else
				move_piece(order, move % count, move / count);
		}
	}
}

static int by_rising_alignment(const void *left, const void *right, void *pieces)
{
	uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	return COMPARE(((const struct piece *)pieces)[i].alignment, ((const struct piece *)pieces)[j].alignment)
	               ?: COMPARE(i, j);
}

/* Each gives up more of the order to save space. Hot pieces by falling alignment, then the others by rising
 * alignment, leave no more than one gap. */
enum tightness { AS_FOUND, UNUSED_FALLING, UNUSED_RISING, ALL_FALLING, ALL_TIGHT };

static void place_around(struct placing *placing, const piece_order *used, bool used_first, enum tightness tightness)
{
	AUTO_VEC piece_order unused = pieces_other_than(placing->record, used);
	if (tightness != AS_FOUND)
		sort_pieces(placing->record, &unused,
		            tightness == UNUSED_RISING || tightness == ALL_TIGHT ? by_rising_alignment : by_alignment);
	placing_restart(placing);
	if (!used_first)
		placing_add_filling(placing, &unused, &unused);
	placing_add_filling(placing, used, &unused);
	placing_add_filling(placing, &unused, &unused);
	placing_finish(placing);
}

/* Whether members that were on different lines, and that different threads use, would come to share one. */
static bool joins_threads(const struct placing *placing)
{
	const struct movable_record *record = placing->record;
	for (size_t i = 0; i < record->members.count; i++) {
		for (size_t j = 0; j < i; j++) {
			uint64_t now = MAX(placing->places[i].offset, placing->places[j].offset) -
			               MIN(placing->places[i].offset, placing->places[j].offset);
			bool was_apart = record->members.items[i].offset / record->line_size !=
			                 record->members.items[j].offset / record->line_size;
			if (was_apart && now < record->line_size && members_conflict(record->usage, i, j))
				return true;
		}
	}
	return false;
}

/* A size of whole lines keeps an array's elements aligned, which is worth more than a few bytes. */
static uint64_t size_to_keep(const struct placing *placing)
{
	const struct movable_record *record = placing->record;
	uint64_t size = placing_size(placing), whole_lines = rounded_up(size, record->line_size);
	bool had_whole_lines = record->usage->type->size % record->line_size == 0 && !record->ends_open &&
	                       record->usage->type->language != LANGUAGE_RUST;
	return had_whole_lines && record->line_size % MAX(size, 1) != 0 ? whole_lines : size;
}

bool propose_order(const struct movable_record *record, struct arena *arena, struct proposal *proposal)
{
	AUTO_VEC piece_order used = used_pieces(record, 0), hot = used_pieces(record, record->least_hot_heat);
	AUTO_PLACING struct placing placing = placing_new(record);
	improve_order(record, &used);
	sort_pieces(record, &hot, by_alignment);
	bool found = false, would_join_threads = false;
	uint64_t least_growth = 0, old_size = record->usage->type->size;
	for (enum tightness tightness = AS_FOUND; tightness <= ALL_TIGHT; tightness++) {
		/* The used pieces last lie beside an open array. */
		for (unsigned used_last = 0; used_last <= record->ends_open; used_last++) {
			place_around(&placing, tightness >= ALL_FALLING ? &hot : &used, !used_last, tightness);
			uint64_t growth = MAX(placing_size(&placing), old_size) - old_size;
			bool joins = joins_threads(&placing);
			would_join_threads |= joins;
			if (joins || (found && growth > least_growth))
				continue;
			struct proposal tried =
				proposal_of(&placing, growth ? placing_size(&placing) : size_to_keep(&placing), arena);
			if (!found || growth < least_growth || tried.lines < proposal->lines - least_difference)
				*proposal = tried;
			least_growth = growth;
			found = true;
		}
	}
	return found || (would_join_threads && propose_apart(record, arena, proposal));
}

struct proposed_layout layout_without_holes(const struct movable_record *record, struct arena *arena)
{
	AUTO_PLACING struct placing placing = placing_new(record);
	place_around(&placing, &(piece_order){0}, true, UNUSED_FALLING);
	return placing_export(&placing, placing_size(&placing), arena);
}

static bool conflicts_with_any(const struct movable_record *record, uint32_t piece, const piece_order *group)
{
	VEC_EACH (other, group)
		if (pieces_conflict(record, piece, *other))
			return true;
	return false;
}

static bool conflicts_with_fixed(const struct movable_record *record, const piece_order *group)
{
	VEC_EACH (index, group)
		for (uint32_t i = 0; i < record->first_movable * record->pieces.items[*index].count; i++)
			if (members_conflict(record->usage, i % record->first_movable,
			                     record->pieces.items[*index].first + i / record->first_movable))
				return true;
	return false;
}

bool propose_apart(const struct movable_record *record, struct arena *arena, struct proposal *proposal)
{
	AUTO_VEC piece_order waiting = used_pieces(record, 0), unused = pieces_other_than(record, &waiting),
			     group = {0};
	AUTO_PLACING struct placing placing = placing_new(record);
	/* What is written starts the groups, so that what is only read can join its readers. */
	sort_pieces(record, &waiting, by_writes);
	unsigned groups = 0;
	for (; waiting.count; groups++) {
		size_t left = 0;
		group.count = 0;
		for (size_t i = 0; i < waiting.count; i++) {
			if (conflicts_with_any(record, waiting.items[i], &group))
				waiting.items[left++] = waiting.items[i];
			else
				VEC_PUSH(&group, waiting.items[i]);
		}
		waiting.count = left;
		sort_pieces(record, &group, by_alignment);
		/* The members that keep their place are a group before the first. */
		groups += !groups && conflicts_with_fixed(record, &group);
		placing.starts_line[group.items[0]] = groups > 0;
		placing_add_filling(&placing, &group, groups ? &(piece_order){0} : &unused);
	}
	placing_add_filling(&placing, &unused, &unused);
	placing_finish(&placing);
	if (groups > 1)
		*proposal = proposal_of(&placing, placing_size(&placing), arena);
	return groups > 1;
}

static void place_part(struct placing *placing, bool is_hot)
{
	const struct movable_record *record = placing->record;
	AUTO_VEC piece_order order = {0};
	placing->alignment = 1;
	for (uint32_t i = 0; is_hot && i < record->first_movable; i++)
		placing->alignment = MAX(placing->alignment, record->member_alignments[i]);
	for (uint32_t i = 0; i < record->pieces.count; i++) {
		if (piece_is_hot(record, i) == is_hot) {
			VEC_PUSH(&order, i);
			placing->alignment = MAX(placing->alignment, record->pieces.items[i].alignment);
		}
	}
	if (is_hot)
		sort_pieces(record, &order, by_alignment);
	placing_add_filling(placing, &order, &order);
}

bool propose_split(const struct movable_record *record, struct arena *arena, struct proposal *proposal)
{
	AUTO_PLACING struct placing placing = placing_new(record);
	placing.is_split = true;
	place_part(&placing, true);
	if (record->ends_open || record->virtual_bases_size || !placing.order.count ||
	    placing.order.count == record->pieces.count)
		return false;
	*proposal = proposal_of(&placing, placing_size(&placing), arena);
	placing_restart(&placing);
	placing.end_bit = 0;
	placing.part = 1;
	place_part(&placing, false);
	proposal->cold_part = placing_export(&placing, placing_size(&placing), arena);
	proposal->model.sizes[1] = proposal->cold_part.size;
	proposal->model.places = arena_copy(arena, placing.places, record->members.count, sizeof(*placing.places));
	proposal->lines = record_lines(&proposal->model, record->usage);
	return true;
}
