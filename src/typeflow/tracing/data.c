/* Names the data at the end of a trail by the types that a function has for its start. */
#include "typeflow/answer.h"
#include "typeflow/stride.h"
#include "typeflow/tracing/trail.h"
#include "types/source.h"

static struct ir_access access_after(const struct trail *trail, unsigned hop)
{
	if (hop < trail->loads)
		return (struct ir_access){.width = WORD, .reads = true};
	return (struct ir_access){
		.width = trail->width, .reads = true, .is_float = trail->is_float, .is_vector = trail->width > WORD};
}

static bool is_field(const struct target *target)
{
	return view_is_record(&target->view) && target->placement.fit >= FIT_LOOSE;
}

/* Evidence that is not sure counts only for an access that suits the field, and here there is none to go by. */
static struct target probe(struct solution *solution, struct value value, uint32_t insn)
{
	struct target target = target_of(solution, value, insn, &(struct ir_access){.width = 1, .reads = true});
	if (view_is_record(&target.view))
		return target;
	struct target word = target_of(solution, value, insn, &(struct ir_access){.width = WORD, .reads = true});
	return view_is_record(&word.view) || !target.view.type ? word : target;
}

/* An unknown number of bytes may lead to any field. */
static void take_hop(struct target *target, struct hop hop, const struct ir_access *access)
{
	if (!view_is_record(&target->view)) {
		target->view.in_array |= hop.stride != 0;
		return;
	}
	bool was_indexed = target->placement.is_indexed;
	target->view.offset = wrapping_add((int64_t)target->placement.offset, hop.offset);
	target->view.stride = hop.stride;
	target->placement = hop.stride == 1 || target->placement.fit == FIT_NO_FIELD
	                            ? (struct placement){target->placement.offset, .fit = FIT_NO_FIELD}
	                            : view_place(&target->view, access);
	target->placement.is_indexed |= was_indexed;
}

static struct target locate_in(struct solution *solution, struct value value, uint32_t insn, const struct trail *trail)
{
	struct ir_access access = access_after(trail, 0);
	if (!trail->hops->stride)
		return target_of(solution, value_plus(value, trail->hops->offset), insn, &access);
	struct target target = probe(solution, value, insn);
	take_hop(&target, *trail->hops, &access);
	return target;
}

/* A wider look costs more, and its guesses are no better than a caller's word. It is for the holder of a pointer. */
struct target locate(struct traced_function *function, struct value value, uint32_t insn, const struct trail *trail)
{
	struct target target = locate_in(function->local, value, insn, trail);
	if (target.view.type || !trail->loads || node_is_anchor(function->local->graph, value.node))
		return target;
	return locate_in(function_types_solution(function->types, DEPTH_WIDE), value, insn, trail);
}

/* What a callee does at an unknown distance from a pointer into an array, it does in that array: unless the pointer is
 * also that of a record which starts with the array, and the call has the record's length. */
static bool stays_in_array(const struct search *search, const struct target *target)
{
	struct field_path path;
	if (!field_find(target->view.type, target->placement.offset, NULL, &path))
		return false;
	for (unsigned i = 1; i < path.depth; i++) {
		const struct field_step *array = &path.steps[i - 1];
		if (!path.steps[i].member && !type_is_record(path.steps[i].type))
			return array->type->count <= 1 || (uint64_t)search->length <= array->type->size;
	}
	return false;
}

struct pointer_search {
	const struct type *type;
	uint64_t offset;
	bool is_found;
};

static void note_pointer(void *context, const struct field_path *path)
{
	struct pointer_search *search = context;
	uint64_t start;
	search->is_found |= field_path_end(search->type, path, &start)->kind == TYPE_POINTER && start == search->offset;
}

static bool holds_pointer(const struct target *target)
{
	struct pointer_search search = {target->view.type, target->placement.offset};
	if (!view_is_record(&target->view))
		return target->view.type->kind == TYPE_POINTER || target->view.type->kind == TYPE_VOID;
	field_each(search.type, search.offset, note_pointer, &search);
	return search.is_found;
}

/* A number that the address is made from is its pointer only if nothing else was added. */
bool is_mere_number(const struct target *target, const struct trail *trail, unsigned hop)
{
	return is_field(target) && (trail->hops[hop].stride || trail->is_guess) && !holds_pointer(target);
}

static void forget_type(struct target *target)
{
	target->view.type = type_void();
	target->placement = (struct placement){0};
}

/* Moves `target` from a word to what that points to. */
static void load_word(const struct solution *solution, struct target *target)
{
	const struct view from = target->view;
	bool is_member = view_is_record(&from);
	struct views views;
	views_of_word(solution, from.type, is_member ? target->placement.offset : 0, NODE_UNDEFINED, EVIDENCE_LOADED,
	              &views);
	struct view view = views.count && view_is_informative(views.items) ? *views.items
	                                                                   : view_of_type(type_void(), EVIDENCE_LOADED);
	view.holder = is_member ? from.type : from.holder;
	view.holder_offset = is_member ? (uint32_t)target->placement.offset : from.holder_offset;
	view.name = is_member ? NULL : from.name;
	view.indirections = is_member ? 0 : (uint8_t)(from.indirections + (!from.is_object || from.in_array));
	*target = (struct target){view, {.fit = FIT_EXACT}};
}

static enum naming name_target(struct typeflow *typeflow, const struct target *target, const struct trail *trail,
                               struct accessor load, struct attribution *data)
{
	const struct view *view = &target->view;
	*data = (struct attribution){.is_indexed = target->placement.is_indexed};
	answer_name_loaded(typeflow, data, view, load);
	if (is_field(target) &&
	    answer_name_field(typeflow, data, target->placement.offset,
	                      &(struct field_hint){.width = trail->width, .is_float = trail->is_float},
	                      !data->is_indexed))
		return NAMING_DONE;
	return (view->is_object && !view->is_spilled) || (view->holder && !view_is_record(view)) ? NAMING_DONE
	                                                                                         : NAMING_BARE;
}

/* A callee that reaches past the header it was passed has cast it, and maybe not as its caller does in a branch. */
static bool is_cast_elsewhere(const struct solution *solution, const struct target *target, struct value value,
                              uint32_t insn)
{
	struct views views;
	if (!view_is_record(&target->view) || target->view.trust <= TRUST_SURE ||
	    !values_call_at(solution->graph, insn))
		return false;
	views_of(solution, value, insn, &views);
	return views_have_record(&views, TRUST_SURE);
}

enum naming name_data(const struct search *search, struct traced_function *function, struct value value, uint32_t insn,
                      const struct trail *trail, bool is_passed, struct accessor load, struct attribution *data)
{
	struct target target = locate(function, value, insn, trail);
	if (target.miss.kind == ATTRIBUTION_CONSTANT_POOL && !target.view.type && !trail->loads) {
		*data = target.miss;
		return NAMING_DONE;
	}
	if (!target.view.type ||
	    (trail->goal == TRACE_FOLDED && (!is_field(&target) || target.view.trust > TRUST_SURE)))
		return NAMING_NONE;
	if (is_cast_elsewhere(function->local, &target, value, insn))
		return NAMING_NONE;
	if (is_passed && !trail->loads && trail->hops->stride && view_is_record(&target.view) && !is_field(&target)) {
		struct target start = probe(function->local, value, insn);
		start.placement.is_indexed = true;
		if (is_field(&start) && stays_in_array(search, &start))
			target = start;
	}
	if (!view_is_record(&target.view))
		load = accessor_of_holder(function->local, &target.view);
	else if (trail->loads > 1)
		load = (struct accessor){0};
	for (unsigned hop = 1; hop <= trail->loads; hop++) {
		if (view_is_record(&target.view) && !is_field(&target))
			return NAMING_NONE;
		if (is_mere_number(&target, trail, hop))
			return NAMING_NO_POINTER;
		/* Bytes or bytecode may have pointers in them. */
		if (!view_is_record(&target.view) && !holds_pointer(&target) &&
		    (trail->is_guess || target.view.type->size >= WORD))
			return NAMING_NONE;
		struct ir_access access = access_after(trail, hop);
		load_word(function->local, &target);
		take_hop(&target, trail->hops[hop], &access);
		if (view_is_record(&target.view) && !is_field(&target))
			forget_type(&target);
	}
	return name_target(search->tracer->typeflow, &target, trail, load, data);
}

/* The offset of the access in the `level`th record around it, from the outermost; NULL past the last step,
 * which is a record where a union was left open. */
static const struct type *record_around(const struct attribution *data, uint32_t level, uint64_t *offset)
{
	*offset = data->offset - (level && level <= data->step_count ? data->steps[level - 1].offset : 0);
	return !level ? data->type : level <= data->step_count ? data->steps[level - 1].type : NULL;
}

bool data_join(struct typeflow *typeflow, struct attribution *data, const struct attribution *other)
{
	if (data->kind != other->kind)
		return false;
	if (data->kind != ATTRIBUTION_FIELD)
		return strcmp(data->name, other->name) == 0 && data->scope == other->scope;
	uint64_t offset, other_offset;
	const struct type *record, *other_record;
	for (uint32_t level = 0; (record = record_around(data, level, &offset)); level++) {
		for (uint32_t i = 0; (other_record = record_around(other, i, &other_offset)); i++) {
			if (!type_is_record(record) || !type_same(record, other_record) || offset != other_offset)
				continue;
			if (!level)
				return true;
			struct view view = view_of_type(record, EVIDENCE_CALLER);
			answer_name_object(typeflow, data, &view);
			return answer_name_field(typeflow, data, offset, &(struct field_hint){0}, !data->is_indexed);
		}
	}
	return false;
}
