#include "typeflow/container_search.h"

#include "typeflow/hints.h"
#include "typeflow/stride.h"
#include "types/language.h"

enum {
	NESTING_LIMIT = 5, /* Records around a member: a standard container's node is up to four around its link. */
	SHAPE_FIELDS = 3,  /* Most records fit one or two accesses. */
	ELEMENT_SIZE_LIMIT = 128, /* Code steps to a neighbour, as in `top[-1]`, in arrays of small values. */
	NEIGHBOUR_LIMIT = 16,     /* In elements: an unrolled loop reaches no further. */
};

/* Accesses in other branches may follow other casts. */
static void gather_uses(struct container_search *search, uint32_t node, uint32_t insn)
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

static bool spans_uses(const struct container_search *search, const struct view *view)
{
	return wrapping_add(view->offset, search->lowest) >= 0 &&
	       ((uint64_t)wrapping_add(view->offset, search->highest) < view->type->size || type_runs_on(view->type));
}

/* Adds the view to the candidates if it fits every use. */
static bool try_view(struct container_search *search, const struct view *view)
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
static void try_around(struct container_search *search, const struct view *member, unsigned nesting, bool is_misfit)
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
static bool has_neighbours(const struct container_search *search, const struct view *member)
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
static bool try_neighbours(struct container_search *search, const struct view *member)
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
static bool may_be_in_array(const struct container_search *search, const struct view *member, uint32_t insn)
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

static void try_records_around(struct container_search *search, const struct view *member, uint32_t insn)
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

static size_t distinct_offsets(const struct container_search *search)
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

static void try_every_record(struct container_search *search, const struct view *pointer)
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
static void try_accessor(struct container_search *search, const struct view *pointer)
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
static void try_same_field(struct container_search *search, const struct view *pointer)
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
static void try_unlocated(struct container_search *search, const struct view *pointer, uint32_t insn)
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

static bool search_untyped(struct container_search *search, const struct view *pointer, uint32_t insn)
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

bool container_search_run(struct container_search *search, const struct view *member, uint32_t insn)
{
	const struct function *function = search->solution->function;
	gather_uses(search, search->node, insn);
	if (!search->use_count)
		return false;
	if (!view_is_record(member))
		return search_untyped(search, member, insn);
	search->embeddings = embeddings_among(function->typeflow, records_near(function));
	search->member_offset = member->offset;
	try_records_around(search, member, insn);
	return false;
}
