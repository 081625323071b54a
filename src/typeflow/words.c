/* From a word inside a typed object to where it points. */
#include "typeflow/function.h"

#include "types/language.h"

/* Accesses that a type is tried on: an interpreter makes thousands through one pointer. */
enum { USE_LIMIT = 64 };

static bool is_dereferenced(const struct value_graph *graph, uint32_t node)
{
	return node != NODE_UNDEFINED && node_at(graph, node)->first_use != NO_INDEX;
}

/* Whether a variable that holds a loaded pointer says that it points to something else than the field does. */
static bool contradicts_variable(const struct solution *solution, uint32_t loaded, const struct type *field)
{
	if (loaded == NODE_UNDEFINED || loaded >= solution->node_count)
		return false;
	for (uint32_t i = solution->first_facts[loaded]; i; i = solution->facts.items[i - 1].next) {
		const struct view *declared = &solution->facts.items[i - 1].view;
		if (declared->evidence != EVIDENCE_VARIABLE || !view_is_record(declared) || declared->offset != 0)
			continue;
		if (field->kind != TYPE_POINTER)
			return true;
		struct view pointee = view_of_type(field->target, EVIDENCE_NONE);
		return view_is_record(&pointee) && !view_contains(&pointee, declared) &&
		       !view_contains(declared, &pointee);
	}
	return false;
}

static enum fit fit_of_use(const struct solution *solution, const struct view *view, const struct use *use,
                           unsigned depth);

static enum fit fit_of_uses(const struct solution *solution, const struct view *view, uint32_t node, unsigned depth)
{
	const struct value_graph *graph = solution->graph;
	enum fit worst = FIT_EXACT;
	unsigned count = 0;
	for (uint32_t i = node_at(graph, node)->first_use; i != NO_INDEX && worst && count++ < USE_LIMIT;
	     i = graph->uses.items[i].next) {
		enum fit fit = fit_of_use(solution, view, &graph->uses.items[i], depth);
		worst = fit < worst ? fit : worst;
	}
	return worst;
}

/* The accesses through a loaded pointer may be to a larger record than it declares, so they only weaken a fit. */
static enum fit fit_of_loaded(const struct solution *solution, const struct type *leaf, uint32_t loaded, unsigned depth)
{
	if (contradicts_variable(solution, loaded, leaf))
		return FIT_NONE;
	if (!is_dereferenced(solution->graph, loaded))
		return FIT_EXACT;
	if (leaf->kind != TYPE_POINTER)
		return FIT_NONE;
	struct view pointee = view_of_type(leaf->target, EVIDENCE_NONE);
	return depth || fit_of_uses(solution, &pointee, loaded, depth + 1) ? FIT_EXACT : FIT_LOOSE;
}

static enum fit fit_of_use(const struct solution *solution, const struct view *view, const struct use *use,
                           unsigned depth)
{
	const struct ir_access *access = &solution->graph->cfg->accesses.items[use->access];
	if (!view_is_record(view))
		return view->type->size == access->width ? fit_of_loaded(solution, view->type, use->loaded, depth)
		                                         : FIT_NONE;
	struct view moved = *view;
	moved.offset = wrapping_add(moved.offset, use->offset);
	struct placement placement = view_place(&moved, access);
	if (placement.fit == FIT_EXACT)
		return fit_of_loaded(solution, placement.leaf, use->loaded, depth);
	return placement_is_plausible(placement, access) && !is_dereferenced(solution->graph, use->loaded) ? FIT_LOOSE
	                                                                                                   : FIT_NONE;
}

enum fit use_fit(const struct solution *solution, const struct view *view, const struct use *use)
{
	return fit_of_use(solution, view, use, 0);
}

bool uses_fit_as_element(const struct solution *solution, const struct view *view, uint32_t node)
{
	const struct value_graph *graph = solution->graph;
	uint32_t first = node_at(graph, node)->first_use;
	/* Bytes that are added to a record's own address may lead to any field. */
	bool is_telling = first != NO_INDEX && wrapping_add(view->offset, graph->uses.items[first].offset) > 0;
	unsigned count = 0;
	for (uint32_t i = first; i != NO_INDEX && count++ < USE_LIMIT; i = graph->uses.items[i].next)
		is_telling |= graph->uses.items[i].offset != graph->uses.items[first].offset;
	return is_telling && fit_of_uses(solution, view, node, 0) == FIT_EXACT;
}

/* Some containers keep an untyped pointer, and name what it points to in their type arguments. */
static const struct type *library_element(const struct type *outermost, const struct field_path *path, bool *is_table)
{
	for (unsigned i = path->depth; i-- > 0;) {
		const struct type *record = i ? path->steps[i - 1].type : outermost;
		enum library_role role = library_role_of(record);
		if ((role != LIBRARY_ELEMENTS && role != LIBRARY_ELEMENTS_BEFORE) || !type_arguments(record).count)
			continue;
		*is_table = role == LIBRARY_ELEMENTS_BEFORE;
		return type_arguments(record).items[0];
	}
	return NULL;
}

struct word_search {
	const struct solution *solution;
	const struct type *type;
	uint64_t offset;
	uint32_t node;
	struct view candidates[2]; /* The first that fits, and any other. */
	unsigned count;
	bool wants_type;    /* Pointers to void and to functions are passed over. */
	enum fit least_fit; /* Of the accesses through the pointer; FIT_NONE does not look at them. */
};

static struct view pointee_of(const struct word_search *search, const struct field_path *path,
                              const struct type *pointer)
{
	bool is_table = false;
	const struct type *element = library_element(search->type, path, &is_table);
	struct view view = view_of_type(element ? element : pointer->target, EVIDENCE_NONE);
	view.in_array |= element != NULL;
	view.lies_before = is_table;
	const struct member *member = path->depth ? path->steps[path->depth - 1].member : NULL;
	const char *elements = language_of_type(search->type)->elements_member;
	view.in_array |= member && member->name && elements && !strcmp(member->name, elements);
	return view;
}

static void consider(void *context, const struct field_path *path)
{
	struct word_search *search = context;
	uint64_t start;
	const struct type *leaf = field_path_end(search->type, path, &start);
	if (leaf->kind != TYPE_POINTER || start != search->offset)
		return;
	struct view view = pointee_of(search, path, leaf);
	if ((search->wants_type && (!view_is_informative(&view) || view.type->kind == TYPE_FUNCTION)) ||
	    (search->least_fit && fit_of_uses(search->solution, &view, search->node, 0) < search->least_fit))
		return;
	if (search->count && view_contains(&search->candidates[0], &view))
		search->candidates[0] = view;
	else if (!search->count || !view_contains(&view, &search->candidates[0]))
		search->candidates[search->count++ > 0] = view;
}

void views_of_word(const struct solution *solution, const struct type *type, uint64_t offset, uint32_t node,
                   enum evidence evidence, struct views *views)
{
	struct word_search search = {.solution = solution, .type = type, .offset = offset, .node = node};
	views_clear(views);
	if (type->size < WORD && !type_is_record(type))
		return;
	field_each(type, offset, consider, &search);
	/* Each round asks more of a union's pointers. One that is only passed on may be any of them. */
	bool is_followed = is_dereferenced(solution->graph, node);
	for (enum fit fit = FIT_NONE; search.count > 1 && is_followed && fit <= FIT_EXACT;
	     fit = fit ? fit + 1 : FIT_LOOSE) {
		search.count = 0;
		search.wants_type = true;
		search.least_fit = fit;
		field_each(type, offset, consider, &search);
	}
	views->is_conflict = search.count > 1;
	if (search.count != 1)
		return;
	search.candidates[0].evidence = evidence;
	if (search.wants_type)
		search.candidates[0].trust = TRUST_LIKELY;
	views_add(views, &search.candidates[0]);
}

struct pointee_search {
	struct word_search word;
	struct view pointee;
	bool is_found;
};

static void look_for_pointee(void *context, const struct field_path *path)
{
	struct pointee_search *search = context;
	uint64_t start;
	const struct type *leaf = field_path_end(search->word.type, path, &start);
	if (leaf->kind != TYPE_POINTER || start != search->word.offset)
		return;
	struct view view = pointee_of(&search->word, path, leaf);
	search->is_found |= !view_is_informative(&view) || type_same(view.type, search->pointee.type) ||
	                    view_contains(&view, &search->pointee) || view_contains(&search->pointee, &view);
}

bool word_may_point_to(const struct type *type, uint64_t offset, const struct view *pointee)
{
	struct pointee_search search = {{.type = type, .offset = offset}, *pointee};
	field_each(type, offset, look_for_pointee, &search);
	return search.is_found;
}

void views_of_named_word(const struct solution *solution, const struct type *type, uint64_t offset, uint32_t node,
                         const char *const *names, struct views *views)
{
	struct word_search search = {solution, type, offset, node, .wants_type = true, .least_fit = FIT_LOOSE};
	struct field_path path;
	if (field_find(type, offset, &(struct field_hint){.names = names, .width = WORD, .is_pointer = true}, &path) &&
	    path.certain_depth == path.depth)
		consider(&search, &path);
	if (!search.count)
		return;
	search.candidates[0].evidence = EVIDENCE_LOADED;
	search.candidates[0].trust = TRUST_LIKELY;
	views_clear(views);
	views_add(views, search.candidates);
}
