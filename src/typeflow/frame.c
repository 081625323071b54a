#include "typeflow/frame.h"

#include "typeflow/function.h"

bool insns_in_range(const struct cfg *cfg, struct link_range range, uint32_t *first, uint32_t *last)
{
	const struct insn *from = VEC_FLOOR(&cfg->insns, address, range.start.value);
	if (range.start.value == range.end.value) {
		if (!from || from->address.value != range.start.value)
			return false;
		*first = *last = (uint32_t)(from - cfg->insns.items);
		/* At a join, such a point may belong to the end of just one of the paths. */
		const struct block *block = &cfg->blocks.items[cfg->block_of_insn.items[*first]];
		return block->first_insn != *first || block->predecessor_count == 0;
	}
	const struct insn *to = VEC_FLOOR(&cfg->insns, address, range.end.value - 1);
	*first = from ? (uint32_t)(from - cfg->insns.items) + (from->address.value < range.start.value) : 0;
	*last = to ? (uint32_t)(to - cfg->insns.items) : 0;
	return to && range.start.value < range.end.value && *first <= *last;
}

/* Objects are listed under each stretch of the frame that they cover, so that a look-up passes few. */
enum { STRETCH_SIZE = 32, SMALL_OBJECT_LIMIT = 32 * STRETCH_SIZE };
/* The stretch that stands for the whole frame, and lists its larger objects. */
static const uint64_t EVERYWHERE = UINT64_MAX;

/* Its objects, in the order in which they were added. */
struct stretch {
	struct stretch_key {
		uint64_t node, number;
	} key;
	uint32_t first, last;
};

static void list_in_stretch(struct frame *frame, struct stretch_key key, uint32_t object)
{
	bool added;
	struct stretch *stretch = table_add(&frame->stretches, &key, &added);
	uint32_t link = (uint32_t)frame->links.count;
	VEC_PUSH(&frame->links, (struct frame_link){object, NO_INDEX});
	*(added ? &stretch->first : &frame->links.items[stretch->last].next) = link;
	stretch->last = link;
}

static void list_newest(struct frame *frame, const struct frame_key *key)
{
	uint32_t object = (uint32_t)frame->objects.count - 1;
	uint64_t lead = (uint64_t)key->offset % STRETCH_SIZE, start = (uint64_t)key->offset - lead;
	if (!frame->stretches.entry_size)
		frame->stretches = TABLE_OF(struct stretch, key);
	if (key->size > SMALL_OBJECT_LIMIT)
		list_in_stretch(frame, (struct stretch_key){key->node, EVERYWHERE}, object);
	else
		for (uint64_t done = 0; done < lead + key->size; done += STRETCH_SIZE)
			list_in_stretch(frame, (struct stretch_key){key->node, (start + done) / STRETCH_SIZE}, object);
}

static uint32_t first_link(const struct frame *frame, struct stretch_key key)
{
	const struct stretch *stretch = table_find(&frame->stretches, &key);
	return stretch ? stretch->first : NO_INDEX;
}

bool frame_add(struct frame *frame, const struct frame_key *key, uint32_t location, uint32_t first, uint32_t last)
{
	if (!frame->objects.entry_size)
		frame->objects = TABLE_OF(struct frame_object, key);
	bool added;
	struct frame_object *object = table_add(&frame->objects, key, &added);
	if (added) {
		object->location = location;
		object->first_span = NO_INDEX;
		list_newest(frame, key);
	}
	VEC_PUSH(&frame->spans, (struct frame_span){first, last, object->first_span});
	object->first_span = (uint32_t)frame->spans.count - 1;
	return added;
}

/* Compilers reuse frame space, and move an object's accesses out of its scope. Lower is nearer. */
enum nearness { HERE, BEFORE_OR_AFTER, SOMEWHERE, NOWHERE };

static enum nearness nearness_of(const struct frame *frame, const struct frame_object *object, const struct cfg *cfg,
                                 uint32_t insn)
{
	bool is_spilled = object->key.evidence == FRAME_SPILLED;
	enum nearness nearness = is_spilled ? NOWHERE : SOMEWHERE;
	const struct insn *at = &cfg->insns.items[insn];
	bool only_reads = at->access_count && !cfg->accesses.items[at->first_access].writes;
	for (uint32_t i = object->first_span; i != NO_INDEX; i = frame->spans.items[i].next) {
		const struct frame_span *span = &frame->spans.items[i];
		/* A variable's range starts after the store that puts it there. */
		if (span->first <= insn + !only_reads && insn <= span->last)
			return HERE;
		if (nearness == SOMEWHERE &&
		    (insn_dominates(cfg, span->first, insn) || insn_dominates(cfg, insn, span->first)))
			nearness = BEFORE_OR_AFTER;
	}
	return nearness;
}

static bool object_contains(const struct frame_key *outer, const struct frame_key *inner)
{
	struct view a = view_of_type(outer->type, EVIDENCE_NONE), b = view_of_type(inner->type, EVIDENCE_NONE);
	a.offset = wrapping_add(wrapping_subtract(inner->offset, outer->offset), outer->piece_offset);
	b.offset = inner->piece_offset;
	/* Any variable's address may be passed as a pointer to bytes. */
	return view_contains(&a, &b) || (inner->evidence == FRAME_POINTED_TO && inner->size == 1);
}

struct choice {
	const struct frame_object *best;
	enum nearness nearness;
	bool is_disputed;
};

static void consider(struct choice *choice, const struct frame_object *object, enum nearness nearness)
{
	const struct frame_object *best = choice->best;
	/* A variable in its own scope is not a member of one that had the space at another time. */
	bool is_object_own = object->key.evidence == FRAME_DECLARED && nearness == HERE && choice->nearness != HERE;
	bool is_best_own = best && best->key.evidence == FRAME_DECLARED && choice->nearness == HERE && nearness != HERE;
	if (is_best_own)
		return;
	if (best && !is_object_own && object_contains(&best->key, &object->key)) {
		bool is_same = type_same(best->key.type, object->key.type) && best->key.size == object->key.size;
		if (is_same && (nearness != choice->nearness ? nearness < choice->nearness
		                                             : object->key.evidence < best->key.evidence))
			choice->best = object;
		choice->is_disputed &= nearness >= choice->nearness;
		choice->nearness = nearness < choice->nearness ? nearness : choice->nearness;
	} else if (best && object_contains(&object->key, &best->key) && nearness <= BEFORE_OR_AFTER) {
		choice->best = object;
		choice->is_disputed &= nearness >= choice->nearness;
		choice->nearness = nearness < choice->nearness ? nearness : choice->nearness;
	} else if (nearness < choice->nearness) {
		*choice = (struct choice){object, nearness, false};
	} else if (best && nearness == choice->nearness) {
		/* Of two that are both here, a cast or a move has made one of the other: take the declared, newer one.
		 */
		if (nearness == HERE && object->key.evidence <= best->key.evidence)
			choice->best = object;
		choice->is_disputed |= nearness != HERE;
	}
}

const struct frame_object *frame_find(const struct frame *frame, const struct cfg *cfg, struct value address,
                                      uint32_t insn)
{
	struct choice choice = {NULL, NOWHERE, false};
	uint32_t small = first_link(frame, (struct stretch_key){address.node, (uint64_t)address.offset / STRETCH_SIZE});
	uint32_t large = first_link(frame, (struct stretch_key){address.node, EVERYWHERE});
	while (small != NO_INDEX || large != NO_INDEX) {
		uint32_t *older = small < large ? &small : &large;
		const struct frame_object *object = table_at(&frame->objects, frame->links.items[*older].object);
		*older = frame->links.items[*older].next;
		if ((uint64_t)wrapping_subtract(address.offset, object->key.offset) >= object->key.size)
			continue;
		enum nearness nearness = nearness_of(frame, object, cfg, insn);
		if (nearness != NOWHERE)
			consider(&choice, object, nearness);
	}
	return choice.is_disputed ? NULL : choice.best;
}

static int by_value(const void *a, const void *b)
{
	return value_compare(*(const struct value *)a, *(const struct value *)b);
}

size_t frame_sort(struct value *addresses, size_t count)
{
	size_t kept = 0;
	if (count)
		qsort(addresses, count, sizeof(*addresses), by_value);
	for (size_t i = 0; i < count; i++) {
		if (!kept || !value_equals(addresses[kept - 1], addresses[i]))
			addresses[kept++] = addresses[i];
	}
	return kept;
}

bool frame_has(const struct value *sorted, size_t count, struct value address)
{
	return count && bsearch(&address, sorted, count, sizeof(*sorted), by_value);
}

void frame_copy(struct frame *copy, const struct frame *frame)
{
	*copy = (struct frame){.objects = table_copy(&frame->objects), .stretches = table_copy(&frame->stretches)};
	VEC_EACH (link, &frame->links)
		VEC_PUSH(&copy->links, *link);
	VEC_EACH (span, &frame->spans)
		VEC_PUSH(&copy->spans, *span);
}

void frame_free(struct frame *frame)
{
	table_free(&frame->objects);
	table_free(&frame->stretches);
	VEC_FREE(&frame->links);
	VEC_FREE(&frame->spans);
	VEC_FREE(&frame->escapes);
	VEC_FREE(&frame->canaries);
	VEC_FREE(&frame->self_links);
}
