/* From a word inside a typed object to where it points. */
#include "typeflow/function.h"

enum { WORD = 8, USE_LIMIT = 64 };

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

bool use_fits(const struct solution *solution, const struct view *view, const struct use *use)
{
	const struct ir_access *access = &solution->graph->cfg->accesses.items[use->access];
	const struct type *leaf = view->type;
	if (view_is_record(view)) {
		struct view moved = *view;
		moved.offset = wrapping_add(moved.offset, use->offset);
		struct placement placement = view_place(&moved, access);
		if (placement.fit != FIT_EXACT)
			return placement.fit == FIT_LOOSE && (access->is_vector || access->bit_mask || access->writes);
		leaf = placement.leaf;
	} else if (leaf->size != access->width) {
		return false;
	}
	return (leaf->kind == TYPE_POINTER || !is_dereferenced(solution->graph, use->loaded)) &&
	       !contradicts_variable(solution, use->loaded, leaf);
}

static bool fits_every_use(const struct solution *solution, const struct view *view, uint32_t node)
{
	const struct value_graph *graph = solution->graph;
	unsigned count = 0;
	for (uint32_t i = node_at(graph, node)->first_use; i != NO_INDEX && count++ < USE_LIMIT;
	     i = graph->uses.items[i].next) {
		if (!use_fits(solution, view, &graph->uses.items[i]))
			return false;
	}
	return true;
}

/* Rust's containers keep an untyped pointer, and name what it points to in their type arguments. */
static const struct type *rust_element(const struct type *outermost, const struct field_path *path, bool *is_table)
{
	for (unsigned i = path->depth; i-- > 0;) {
		const struct type *record = i ? path->steps[i - 1].type : outermost;
		if (record->language != LANGUAGE_RUST || !type_is_record(record) || !type_arguments(record).count)
			continue;
		const char *name = type_bare_name(record);
		*is_table = strncmp(name, "hashbrown::raw::RawTable<", strlen("hashbrown::raw::RawTable<")) == 0;
		if (*is_table || strncmp(name, "alloc::raw_vec::RawVec<", strlen("alloc::raw_vec::RawVec<")) == 0)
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
	bool checks_uses;
};

static struct view pointee_of(const struct word_search *search, const struct field_path *path,
                              const struct type *pointer)
{
	bool is_table = false;
	const struct type *element = rust_element(search->type, path, &is_table);
	struct view view = view_of_type(element ? element : pointer->target, EVIDENCE_NONE);
	view.in_array |= element != NULL;
	view.lies_before = is_table;
	const struct member *member = path->depth ? path->steps[path->depth - 1].member : NULL;
	view.in_array |=
		member && member->name && search->type->language == LANGUAGE_RUST && !strcmp(member->name, "data_ptr");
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
	if (search->checks_uses &&
	    (!view_is_informative(&view) || !fits_every_use(search->solution, &view, search->node)))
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
	if (search.count > 1 && is_dereferenced(solution->graph, node)) {
		search.count = 0;
		search.checks_uses = true;
		field_each(type, offset, consider, &search);
	}
	views->is_conflict = search.count > 1;
	if (search.count != 1)
		return;
	search.candidates[0].evidence = evidence;
	if (search.checks_uses)
		search.candidates[0].trust = TRUST_LIKELY;
	views_add(views, &search.candidates[0]);
}
