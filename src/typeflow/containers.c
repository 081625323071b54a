/* Finds the record that accesses outside a pointer's type must be in: container_of, a base that is the start of a
 * larger struct, or a `void *` that only one record fits. It answers only where exactly one record does. */
#include "typeflow/function.h"

#include "typeflow/hints.h"
#include "typeflow/shared.h"
#include "typeflow/stride.h"
#include "types/language.h"

#include <sys/param.h>

enum {
	USE_LIMIT = 24,        /* Accesses that a candidate is tried on; more rule out no further records. */
	NESTING_LIMIT = 5,     /* Records around a member: a standard container's node is up to four around its link. */
	CANDIDATE_LIMIT = 256, /* Where so many fit, nothing will single one out. */
	TRIAL_LIMIT = 8192,    /* The kernel has thousands of records around a `list_head`; this bounds the time. */
	SHAPE_FIELDS = 3,      /* Most records fit one or two accesses. */
	COMMON_HEADER_USES = 4,   /* A member that starts so many records is a base class written in C. */
	ELEMENT_SIZE_LIMIT = 128, /* Code steps to a neighbour, as in `top[-1]`, in arrays of small values. */
	NEIGHBOUR_LIMIT = 16,     /* In elements: an unrolled loop reaches no further. */
	UNLOCATED_LIMIT = 16,     /* With more pointers optimised out, several fit anyway. */
};

struct embedding {
	uint64_t member; /* Its type's identity. */
	uint32_t record, offset;
	bool is_base;
};

/* The records of one unit that have records as members, by the member's type. */
struct embeddings {
	const struct type *const *records;
	const struct embedding *items;
	size_t count;
};

static int by_member(const void *left, const void *right)
{
	const struct embedding *a = left, *b = right;
	if (a->member != b->member)
		return COMPARE(a->member, b->member);
	return a->record != b->record ? COMPARE(a->record, b->record) : COMPARE(a->offset, b->offset);
}

static bool find_known(struct typeflow *typeflow, struct type_list records, struct embeddings *found)
{
	HOLD_LOCK(&typeflow->lock);
	const struct embeddings *known = table_find(&typeflow->embeddings, &records.items);
	if (known)
		*found = *known;
	return known != NULL;
}

static struct embeddings embeddings_among(struct typeflow *typeflow, struct type_list records)
{
	struct embeddings found;
	if (find_known(typeflow, records, &found))
		return found;
	AUTO_VEC VEC(struct embedding) all = {0};
	for (uint32_t i = 0; i < records.count; i++) {
		struct member_list members = type_members(records.items[i]);
		VEC_EACH (member, &members) {
			const struct type *type = type_resolve(member->type);
			if (type_is_record(type) && member->offset <= UINT32_MAX && !member->is_variant)
				VEC_PUSH(&all, (struct embedding){type_identity(type), i, (uint32_t)member->offset,
				                                  member->is_base});
		}
	}
	VEC_SORT(&all, by_member);
	HOLD_LOCK(&typeflow->lock);
	if (!typeflow->embeddings.entry_size)
		typeflow->embeddings = TABLE_OF(struct embeddings, records);
	struct embeddings *kept = table_add(&typeflow->embeddings, &records.items, NULL);
	if (!kept->items)
		*kept = (struct embeddings){records.items,
		                            arena_copy(&typeflow->arena, all.items, all.count, sizeof(*all.items)),
		                            all.count};
	return *kept;
}

enum kinship {
	KINSHIP_DISTANT,
	KINSHIP_DIRECT,  /* The member is the record's own, or starts one of its own. */
	KINSHIP_DERIVED, /* It is a base class. */
};

struct candidate {
	struct view view;
	bool is_exact;
	enum kinship kinship;
};

struct search {
	const struct solution *solution;
	const struct views *known; /* Of the node itself. */
	struct embeddings embeddings;
	const struct use *uses[USE_LIMIT];
	size_t use_count;
	int64_t member_offset;
	int64_t lowest, highest; /* Of the uses' offsets. */
	VEC(struct candidate) fitting;
	unsigned trials;
	unsigned headed_records, derived_records; /* That start with the member; and those that have it as a base. */
	uint32_t node;
};

/* Accesses in other branches may follow other casts. */
static void gather_uses(struct search *search, uint32_t node, uint32_t insn)
{
	const struct value_graph *graph = search->solution->graph;
	search->lowest = INT64_MAX;
	search->highest = INT64_MIN;
	for (uint32_t i = node_at(graph, node)->first_use; i != NO_INDEX; i = graph->uses.items[i].next) {
		const struct use *use = &graph->uses.items[i];
		bool is_related =
			insn_dominates(graph->cfg, use->insn, insn) || insn_dominates(graph->cfg, insn, use->insn);
		if (!is_related || (search->use_count >= USE_LIMIT - 1 && use->insn != insn) ||
		    search->use_count == USE_LIMIT)
			continue;
		search->uses[search->use_count++] = use;
		search->lowest = use->offset < search->lowest ? use->offset : search->lowest;
		search->highest = use->offset > search->highest ? use->offset : search->highest;
	}
}

static bool spans_uses(const struct search *search, const struct view *view)
{
	return wrapping_add(view->offset, search->lowest) >= 0 &&
	       ((uint64_t)wrapping_add(view->offset, search->highest) < view->type->size || type_runs_on(view->type));
}

/* Adds the view to the candidates if it fits every use. */
static bool try_view(struct search *search, const struct view *view)
{
	struct candidate candidate = {*view, true};
	for (size_t i = 0; i < search->use_count; i++) {
		enum fit fit = use_fit(search->solution, view, search->uses[i]);
		if (!fit)
			return false;
		candidate.is_exact &= fit == FIT_EXACT ||
		                      search->solution->graph->cfg->accesses.items[search->uses[i]->access].is_vector;
	}
	VEC_EACH (known, search->known) {
		if (view_is_record(known) && known->trust <= TRUST_SURE && !known->stride && known->type->size > 1 &&
		    !view_contains(view, known))
			return false;
	}
	VEC_PUSH(&search->fitting, candidate);
	return true;
}

/* Where `member` spans the accesses and does not fit them, only a union around it can bring another field there. */
static void try_around(struct search *search, const struct view *member, unsigned nesting, bool is_misfit)
{
	uint64_t identity = type_identity(member->type);
	const struct embedding *last = VEC_FLOOR(&search->embeddings, member, identity);
	for (size_t i = last ? (size_t)(last - search->embeddings.items) + 1 : 0; i--;) {
		const struct embedding *embedding = &search->embeddings.items[i];
		if (embedding->member != identity || search->fitting.count >= CANDIDATE_LIMIT ||
		    search->trials++ >= TRIAL_LIMIT)
			return;
		struct view outer = *member;
		outer.type = search->embeddings.records[embedding->record];
		outer.offset = wrapping_add(outer.offset, embedding->offset);
		bool is_hopeless =
			is_misfit && outer.type->kind != TYPE_UNION && !language_of_type(outer.type)->has_variants;
		bool spans = spans_uses(search, &outer);
		bool is_direct = wrapping_subtract(outer.offset, search->member_offset) == embedding->offset;
		search->headed_records += nesting == 1 && !embedding->offset;
		search->derived_records += nesting == 1 && embedding->is_base;
		if (!is_hopeless && spans && try_view(search, &outer))
			VEC_LAST(&search->fitting)->kinship = !is_direct           ? KINSHIP_DISTANT
			                                      : embedding->is_base ? KINSHIP_DERIVED
			                                                           : KINSHIP_DIRECT;
		else if (nesting < NESTING_LIMIT)
			try_around(search, &outer, nesting + 1,
			           spans && (uint64_t)wrapping_add(outer.offset, search->highest) < outer.type->size);
	}
}

static bool is_element_away(struct value value, uint32_t node, const struct type *element)
{
	return value.node == node && value.offset && offset_modulo(value.offset, element->size) == 0;
}

/* A record with two ways to one type, such as a stack's base and top, has an array of it. */
static bool bounds_array(const struct type *holder, const struct type *element, unsigned depth, unsigned *count)
{
	struct member_list members =
		depth < NESTING_LIMIT && type_is_record(holder) ? type_members(holder) : (struct member_list){0};
	VEC_EACH (member, &members) {
		const struct type *type = type_resolve(member->type);
		if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY)
			*count += type_same(type_resolve(type->target), element);
		if (*count > 1 || (!member->name && bounds_array(type, element, depth + 1, count)))
			return true;
	}
	return false;
}

/* A header before an array, or a payload after a record, fits a neighbour as well. So something must show that
 * there are neighbours: the pointer is stepped, or it is one end of an array. */
static bool has_neighbours(const struct search *search, const struct view *member)
{
	const struct value_graph *graph = search->solution->graph;
	struct field_path path;
	if (member->holder && field_find(member->holder, member->holder_offset, NULL, &path) &&
	    bounds_array(path.depth > 1 ? path.steps[path.depth - 2].type : member->holder, member->type, 0,
	                 &(unsigned){0}))
		return true;
	VEC_EACH (input, &graph->inputs) {
		if (is_element_away(input->value, search->node, member->type))
			return true;
	}
	VEC_EACH (meeting, &graph->meetings) {
		if (meeting->kind != MEETING_RETURN && is_element_away(meeting->value, search->node, member->type) &&
		    member->holder)
			return true;
	}
	/* No header is as long as two elements and has their shape. */
	return search->lowest < -(int64_t)member->type->size || search->highest >= 2 * (int64_t)member->type->size;
}

/* The access may also be to a neighbour in an array of the member's own type. */
static bool try_neighbours(struct search *search, const struct view *member)
{
	struct view element = *member;
	int64_t reach = NEIGHBOUR_LIMIT * (int64_t)(member->type->size & UINT32_MAX);
	element.in_array = true;
	if (offset_modulo(member->offset, member->type->size) != 0 || search->lowest <= -reach ||
	    search->highest >= reach || member->stride || !try_view(search, &element))
		return false;
	bool is_exact = VEC_LAST(&search->fitting)->is_exact;
	search->fitting.count -= !is_exact;
	return is_exact;
}

/* Links, locks and the like live inside other records, and never in arrays. */
static bool points_to_its_like(const struct type *record)
{
	struct member_list members = type_members(record);
	VEC_EACH (member, &members) {
		const struct type *type = type_resolve(member->type);
		if (type->kind == TYPE_POINTER && type_same(type_resolve(type->target), record))
			return true;
	}
	return false;
}

/* `top[-1]` and `end[-1]` must not be taken for a record that happens to hold one such value. */
static bool may_be_in_array(const struct search *search, const struct view *member, uint32_t insn)
{
	if (member->type->size > ELEMENT_SIZE_LIMIT || points_to_its_like(member->type) ||
	    (search->lowest >= 0 && search->headed_records >= COMMON_HEADER_USES))
		return false;
	VEC_EACH (candidate, &search->fitting) {
		if (candidate->kinship == KINSHIP_DERIVED && search->lowest >= 0)
			return false;
		if (hint_is_named(search->solution->function, insn, candidate->view.type))
			return false;
	}
	return true;
}

static void try_records_around(struct search *search, const struct view *member, uint32_t insn)
{
	try_around(search, member, 1, false);
	size_t containers = search->fitting.count;
	if ((containers && !may_be_in_array(search, member, insn)) || !try_neighbours(search, member))
		return;
	if (!containers) {
		search->fitting.count = has_neighbours(search, member);
		return;
	}
	/* Where a field points to the elements, that settles it. Else the two dispute the access. */
	search->fitting.items[0] = *VEC_LAST(&search->fitting);
	search->fitting.count = member->holder != NULL;
}

static size_t distinct_offsets(const struct search *search)
{
	size_t distinct = 0;
	for (size_t i = 0; i < search->use_count; i++) {
		bool is_new = true;
		for (size_t j = 0; j < i; j++)
			is_new &= search->uses[j]->offset != search->uses[i]->offset;
		distinct += is_new;
	}
	return distinct;
}

static struct type_list records_near(const struct function *function)
{
	return debuginfo_records_near(function->debuginfo, function_entry(function));
}

static void try_every_record(struct search *search, const struct view *pointer)
{
	if (pointer->offset != 0 || distinct_offsets(search) < SHAPE_FIELDS)
		return;
	struct type_list records = records_near(search->solution->function);
	for (size_t i = 0; i < records.count && search->fitting.count < CANDIDATE_LIMIT; i++) {
		struct view view = *pointer;
		view.type = records.items[i];
		if (view_is_record(&view) && search->lowest >= 0 && (uint64_t)search->highest < view.type->size)
			try_view(search, &view);
	}
}

/* An accessor such as `EXT4_SB(sb)` loads a `void *` and returns it typed, with no variable to show for it. */
static void try_accessor(struct search *search, const struct view *pointer)
{
	const struct solution *solution = search->solution;
	if (pointer->source >= solution->node_count || node_at(solution->graph, pointer->source)->kind != KIND_LOAD)
		return;
	struct view view = *pointer;
	view.type = hint_returned(solution->function, node_at(solution->graph, pointer->source)->insn);
	if (view_is_record(&view))
		try_view(search, &view);
}

/* A `void *` field mostly holds what the function takes it for where it loads it into a variable. */
static void try_same_field(struct search *search, const struct view *pointer)
{
	const struct solution *solution = search->solution;
	VEC_EACH (fact, &solution->facts) {
		const struct derived *loaded = &solution->derived[fact->view.source];
		if (!pointer->holder || !view_is_record(&fact->view) || fact->view.offset != 0 || !loaded->count ||
		    loaded->items->holder_offset != pointer->holder_offset ||
		    !type_same(loaded->items->holder, pointer->holder) || search->fitting.count >= CANDIDATE_LIMIT)
			continue;
		struct view view = *pointer;
		view.type = fact->view.type;
		try_view(search, &view);
	}
}

/* A variable that was optimised out of the function at hand may be the very pointer. */
static void try_unlocated(struct search *search, const struct view *pointer, uint32_t insn)
{
	const struct type *records[UNLOCATED_LIMIT];
	const struct solution *solution = search->solution;
	bool is_argument =
		pointer->source < solution->node_count && node_at(solution->graph, pointer->source)->kind == KIND_ENTRY;
	size_t count = hint_unlocated(solution->function, insn, is_argument, records, COUNT_OF(records));
	for (size_t i = 0; i < count; i++) {
		struct view view = *pointer;
		view.type = records[i];
		if (view_is_record(&view) && try_view(search, &view) && !VEC_LAST(&search->fitting)->is_exact)
			search->fitting.count--;
	}
}

/* A record that fits only because a member of it does adds nothing. */
static void drop_outer(struct search *search)
{
	for (size_t i = 0; i < search->fitting.count && search->fitting.count < CANDIDATE_LIMIT; i++) {
		for (size_t j = 0; j < search->fitting.count; j++) {
			if (i != j && view_contains(&search->fitting.items[i].view, &search->fitting.items[j].view)) {
				search->fitting.items[i--] = search->fitting.items[--search->fitting.count];
				break;
			}
		}
	}
}

static const struct view *hinted_candidate(const struct search *search, uint32_t insn)
{
	if (!search->fitting.count)
		return NULL;
	AUTO_TABLE struct table mentions = hint_mentions(search->solution->function, insn);
	const struct view *best = NULL;
	unsigned best_score = 0, ties = 0;
	enum kinship closest = KINSHIP_DISTANT;
	VEC_EACH (candidate, &search->fitting)
		closest = MAX(closest, candidate->kinship);
	VEC_EACH (candidate, &search->fitting) {
		/* A record that only holds a list's or a tree's head is mostly in scope too. */
		if (candidate->kinship < closest)
			continue;
		unsigned score = hint_score(search->solution->function, &mentions, search->known, candidate->view.type);
		ties = score > best_score ? 0 : ties + (score == best_score);
		if (score > best_score) {
			best = &candidate->view;
			best_score = score;
		}
	}
	return ties ? NULL : best;
}

/* A `void *` may be raw bytes, which an array fits as well as anything: so only named fields count for it. */
static bool fits_by_named_fields(const struct search *search, const struct view *view)
{
	for (size_t i = 0; i < search->use_count; i++) {
		struct field_path path;
		field_find(view->type, (uint64_t)search->uses[i]->offset, NULL, &path);
		for (unsigned step = 0; step < path.depth; step++) {
			if (!path.steps[step].member)
				return false;
		}
	}
	return true;
}

static const struct view *sole_candidate(struct search *search, uint32_t insn, bool is_by_shape)
{
	if (search->fitting.count >= CANDIDATE_LIMIT)
		return NULL;
	drop_outer(search);
	if (search->fitting.count == 1)
		return !is_by_shape || fits_by_named_fields(search, &search->fitting.items->view)
		               ? &search->fitting.items->view
		               : NULL;
	const struct view *hinted = hinted_candidate(search, insn), *exact = NULL;
	if (hinted || is_by_shape)
		return hinted;
	VEC_EACH (candidate, &search->fitting) {
		if (candidate->is_exact && exact)
			return NULL;
		exact = candidate->is_exact ? &candidate->view : exact;
	}
	return exact;
}

/* The outermost of the most trusted records; else a `void *`, or a pointer of which nothing is known. */
static struct view member_among(const struct views *views, uint32_t node)
{
	const struct view *best = NULL;
	VEC_EACH (view, views) {
		if (view->trust > TRUST_LIKELY || !view->type || (view_is_informative(view) && !view_is_record(view)))
			continue;
		bool is_better = best && view_is_record(view) &&
		                 (!view_is_record(best) || view_contains(view, best) ||
		                  (!view_contains(best, view) && (best->trust > TRUST_SURE || best->offset != 0) &&
		                   view->trust <= TRUST_SURE));
		if (!best || is_better)
			best = view;
	}
	return best ? *best : (struct view){.source = node, .base = node, .location = NO_INDEX};
}

static bool search_untyped(struct search *search, const struct view *pointer, uint32_t insn)
{
	if (pointer->stride || (!pointer->type && search->known->count))
		return false;
	try_accessor(search, pointer);
	if (!search->fitting.count)
		try_same_field(search, pointer);
	if (!search->fitting.count && (pointer->type || distinct_offsets(search) > 1))
		try_unlocated(search, pointer, insn);
	if (search->fitting.count || !pointer->type)
		return false;
	try_every_record(search, pointer);
	return true;
}

/* Of the many records that start with a common header, one will have a number that an access could be part of. */
static bool is_coincidence(const struct search *search, const struct view *view, uint32_t insn)
{
	for (size_t i = 0; i < search->use_count && search->headed_records >= COMMON_HEADER_USES; i++) {
		const struct use *use = search->uses[i];
		const struct ir_access *access = &search->solution->graph->cfg->accesses.items[use->access];
		if (use->insn == insn && use->offset > 0 && !access->is_vector && !access->bit_mask)
			return use_fit(search->solution, view, use) != FIT_EXACT;
	}
	return false;
}

static bool is_unlocated(const struct search *search, const struct view *view, uint32_t insn)
{
	const struct type *records[UNLOCATED_LIMIT];
	size_t count = hint_unlocated(search->solution->function, insn, false, records, COUNT_OF(records));
	for (size_t i = 0; i < count; i++) {
		if (type_same(records[i], view->type))
			return true;
	}
	return type_same(hint_returned(search->solution->function, insn), view->type);
}

/* Any of the records with a common header may be behind a pointer to it, and anything behind a `void *`. That one
 * of those that the unit defines fits is not enough: the source must have a pointer to it that is nowhere else, or a
 * second field must single it out, or a pointer in it must lead to what fits too. */
static bool is_confirmed(const struct search *search, const struct view *view, const struct view *member, uint32_t insn,
                         bool is_by_shape)
{
	bool has_common_header =
		search->headed_records >= COMMON_HEADER_USES && !search->derived_records && search->lowest >= 0;
	if ((!is_by_shape && !has_common_header) || view->in_array || is_unlocated(search, view, insn))
		return true;
	const struct use *beyond = NULL;
	bool has_second = false;
	for (size_t i = 0; i < search->use_count; i++) {
		const struct use *use = search->uses[i];
		if (!is_by_shape && (uint64_t)wrapping_add(member->offset, use->offset) < member->type->size)
			continue;
		has_second |= !is_by_shape && beyond && beyond->offset != use->offset;
		has_second |= use->loaded && node_at(search->solution->graph, use->loaded)->first_use != NO_INDEX &&
		              use_fit(search->solution, view, use) == FIT_EXACT;
		beyond = use;
	}
	return (has_second && search->fitting.count == 1) ||
	       (is_by_shape && hint_is_named(search->solution->function, insn, view->type));
}

static struct view find_container(const struct solution *solution, const struct views *known, const struct view *member,
                                  uint32_t node, uint32_t insn)
{
	const struct function *function = solution->function;
	struct search search = {.solution = solution, .known = known, .node = node};
	bool is_by_shape = false;
	gather_uses(&search, node, insn);
	if (!search.use_count)
		return (struct view){0};
	if (view_is_record(member)) {
		search.embeddings = embeddings_among(function->typeflow, records_near(function));
		search.member_offset = member->offset;
		try_records_around(&search, member, insn);
	} else {
		is_by_shape = search_untyped(&search, member, insn);
	}
	const struct view *sole = search.trials < TRIAL_LIMIT ? sole_candidate(&search, insn, is_by_shape) : NULL;
	struct view found =
		sole && !is_coincidence(&search, sole, insn) && is_confirmed(&search, sole, member, insn, is_by_shape)
			? *sole
			: (struct view){0};
	VEC_FREE(&search.fitting);
	return found;
}

struct known_container {
	struct container_key {
		const struct type *member;
		int64_t offset;
		uint32_t node, insn;
	} key;
	struct view view;
};

bool container_of_views(struct solution *solution, const struct views *views, struct value address, uint32_t insn,
                        struct view *container)
{
	struct views at_node = *views;
	VEC_EACH (view, &at_node)
		view->offset = wrapping_subtract(view->offset, address.offset);
	struct view member = member_among(&at_node, address.node);
	enum node_kind kind = node_at(solution->graph, address.node)->kind;
	bool is_pointer = member.type ||
	                  (!views->is_conflict && (kind == KIND_LOAD || kind == KIND_RESULT || kind == KIND_ENTRY));
	if (!is_pointer || member.is_object || member.stride == 1 || !solution->function->debuginfo ||
	    address.node < FIXED_NODE_COUNT)
		return false;
	if (!solution->containers.entry_size)
		solution->containers = TABLE_OF(struct known_container, key);
	bool added;
	struct known_container *known = table_add(
		&solution->containers, &(struct container_key){member.type, member.offset, address.node, insn}, &added);
	if (added)
		known->view = find_container(solution, &at_node, &member, address.node, insn);
	*container = known->view;
	container->offset = wrapping_add(container->offset, address.offset);
	container->evidence = EVIDENCE_CONTAINER;
	container->trust = TRUST_LIKELY;
	return container->type != NULL;
}
