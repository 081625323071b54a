#include "typeflow/unions.h"

/* The value that an instruction loads or stores whole, if it is followed. */
static struct value value_moved(const struct value_graph *graph, uint32_t index)
{
	const struct insn *insn = &graph->cfg->insns.items[index];
	for (uint32_t op = insn->first_op; op < insn->first_op + insn->op_count; op++) {
		const struct ir_op *at = &graph->cfg->ops.items[op];
		if (at->opcode == IR_LOAD)
			return (struct value){0, graph->op_nodes[2 * (size_t)op]};
		if (at->opcode == IR_STORE && at->target < GENERAL_REGISTER_LIMIT) {
			struct value state[PLACE_LIMIT];
			values_state_before((struct value_graph *)graph, index, state);
			return state[at->target];
		}
	}
	return (struct value){0};
}

static void hint_from_value(const struct solution *solution, uint32_t insn, struct field_hint *hint)
{
	struct value value = value_moved(solution->graph, insn);
	const struct node *node = node_at(solution->graph, value.node);
	struct views views;
	if (value.node == NODE_UNDEFINED)
		return;
	views_of(solution, value, insn, &views);
	/* What a load yields may have its type from this very union, which proves nothing. */
	const struct cfg *cfg = solution->graph->cfg;
	bool is_load = cfg->accesses.items[cfg->insns.items[insn].first_access].reads;
	if (is_load && node->first_use == NO_INDEX && views.count == 1 && views.items->evidence == EVIDENCE_LOADED)
		views.count = 0;
	hint->is_pointer = views.count || node->first_use != NO_INDEX;
	hint->is_number = node->width < sizeof(uint64_t) || (value.node == NODE_ZERO && value.offset);
	VEC_EACH (view, &views) {
		struct view known = {.type = hint->pointee};
		/* An inlined method's `this` may be the first member of what the pointer is to. */
		if (view->type && view->offset == 0 && !view_contains(&known, view) &&
		    (!hint->pointee || view->evidence == EVIDENCE_VARIABLE || view_contains(view, &known)))
			hint->pointee = view->type;
	}
}

struct accessor accessor_of_holder(struct solution *solution, const struct view *view)
{
	const struct node *node = view->holder && !view->indirections && view->source < solution->node_count
	                                  ? node_at(solution->graph, view->source)
	                                  : NULL;
	return node && node->kind == KIND_LOAD ? (struct accessor){solution, node->insn} : (struct accessor){0};
}

bool find_accessed_field(struct accessor accessor, const struct type *record, uint64_t offset, struct field_hint *hint,
                         struct field_path *path)
{
	bool is_found = field_find(record, offset, hint, path);
	if (!is_found || path->certain_depth == path->depth || !accessor.solution ||
	    !accessor.solution->graph->cfg->insns.items[accessor.insn].access_count)
		return is_found;
	struct field_hint of_value = *hint;
	if (hint->width == WORD)
		hint_from_value(accessor.solution, accessor.insn, &of_value);
	of_value.is_pointer |= hint->is_pointer;
	*hint = of_value;
	field_find(record, offset, hint, path);
	if (path->certain_depth < path->depth)
		hint->names = member_names_from_source(accessor.solution, accessor.insn, record, path->folded_offset);
	return !hint->names || field_find(record, offset, hint, path);
}

bool cut_at_open_union(struct field_path *path)
{
	if (path->certain_depth == path->depth)
		return true;
	const struct member *last = path->certain_depth ? path->steps[path->certain_depth - 1].member : NULL;
	const struct member *open = path->steps[path->certain_depth].member;
	if (!path->certain_depth || (last && !last->name) || (open && open->bit_size))
		return false;
	path->depth = path->certain_depth;
	return true;
}

struct alternatives {
	char *text;
	unsigned count;
	bool with_indexes;
};

static void add_alternative(void *context, const struct field_path *path)
{
	struct alternatives *all = context;
	if (all->count++ > ALTERNATIVE_LIMIT)
		return;
	AUTO_FREE char *before = all->text;
	AUTO_FREE char *one = field_path_text(path, all->with_indexes);
	all->text = string_format("%s%s%s", before ? before : "", before ? "|" : "",
	                          all->count > ALTERNATIVE_LIMIT ? "..." : one);
}

char *certain_field_text(const struct type *record, uint64_t offset, const struct field_hint *hint,
                         struct field_path *path, bool with_indexes)
{
	struct alternatives alternatives = {.with_indexes = with_indexes};
	if (!cut_at_open_union(path))
		field_each_rival(record, offset, hint, path, add_alternative, &alternatives);
	return alternatives.text ? alternatives.text : field_path_text(path, with_indexes);
}
