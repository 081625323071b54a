#include "typeflow/view.h"

#include "typeflow/stride.h"
#include "typeflow/values/values.h"

#include <sys/param.h>

struct view view_of_type(const struct type *type, enum evidence evidence)
{
	struct view view = {
		.type = type_resolve(type), .evidence = evidence, .trust = TRUST_SURE, .location = NO_INDEX};
	for (unsigned depth = 0; view.type->kind == TYPE_ARRAY && depth < TYPE_DEPTH_LIMIT; depth++) {
		view.type = type_resolve(view.type->target);
		view.in_array = true;
	}
	return view;
}

bool view_same_place(const struct view *a, const struct view *b)
{
	return a->offset == b->offset && a->stride == b->stride && a->space == b->space &&
	       type_same(a->type, b->type) && (a->space != SPACE_FRAME || a->source == b->source);
}

static void absorb(struct view *kept, const struct view *other)
{
	struct view better = other->trust < kept->trust ? *other : *kept;
	const struct view *lesser = other->trust < kept->trust ? kept : other;
	better.in_array |= lesser->in_array;
	if (!better.holder && lesser->holder) {
		better.holder = lesser->holder;
		better.holder_offset = lesser->holder_offset;
		better.indirections = lesser->indirections;
	}
	if (!better.name && !lesser->is_object && !lesser->indirections)
		better.name = lesser->name;
	*kept = better;
}

/* Of two that are as trusted, the smaller is mostly a member of the larger. */
static bool is_weaker(const struct view *a, const struct view *b)
{
	return a->trust != b->trust ? a->trust > b->trust : a->type && b->type && a->type->size < b->type->size;
}

void views_add(struct views *views, const struct view *view)
{
	struct view *weakest = NULL;
	VEC_EACH (known, views) {
		if (view_same_place(known, view)) {
			absorb(known, view);
			return;
		}
		if (!weakest || !is_weaker(weakest, known))
			weakest = known;
	}
	if (views->count < VIEW_LIMIT)
		views->items[views->count++] = *view;
	else if (weakest && is_weaker(weakest, view))
		*weakest = *view;
}

bool views_have_record(const struct views *views, enum trust at_least)
{
	VEC_EACH (view, views) {
		if (view_is_record(view) && view->trust <= at_least)
			return true;
	}
	return false;
}

struct containment {
	const struct view *inner;
	uint64_t start;
	bool found, has_scalar;
};

static void look_for_inner(void *context, const struct field_path *path)
{
	struct containment *search = context;
	search->has_scalar = true;
	for (unsigned i = 0; i < path->depth; i++)
		search->found |=
			path->steps[i].offset == search->start && type_same(path->steps[i].type, search->inner->type);
}

bool view_contains(const struct view *outer, const struct view *inner)
{
	if (!outer->type || !inner->type)
		return false;
	int64_t start = wrapping_subtract(outer->offset, inner->offset);
	if (outer->in_array || (outer->stride && view_steps_by_objects(outer)))
		start = offset_modulo(start, outer->type->size);
	if (type_same(outer->type, inner->type))
		return start == 0;
	if (start < 0 || !view_is_record(outer))
		return false;
	struct containment search = {inner, (uint64_t)start, false};
	field_each(outer->type, (uint64_t)start, look_for_inner, &search);
	/* std::map starts with an empty comparator, and has its first scalar a word further in. */
	if (!search.has_scalar && inner->type->size > sizeof(uint64_t))
		field_each(outer->type, (uint64_t)start + sizeof(uint64_t), look_for_inner, &search);
	return search.found;
}

static struct view join_same_type(const struct view *a, const struct view *b)
{
	struct view joined = *a;
	joined.stride = stride_with(stride_with(a->stride, b->stride), wrapping_subtract(a->offset, b->offset));
	joined.is_stepped |= b->is_stepped || joined.stride != stride_with(a->stride, b->stride);
	joined.in_array |= b->in_array;
	if (!type_same(a->holder, b->holder) || a->holder_offset != b->holder_offset)
		joined.holder = a->source == b->source ? a->holder : NULL;
	return joined;
}

static void forget_origin(struct view *view)
{
	view->holder = NULL;
	view->name = NULL;
	view->indirections = 0;
	view->is_object = false;
}

/* The outermost member of `a`, around where it points, that `b` points into at the same place. */
static bool join_in_member(const struct view *a, const struct view *b, struct view *joined)
{
	struct field_path path;
	int64_t offset = a->stride && view_steps_by_objects(a) ? offset_modulo(a->offset, a->type->size) : a->offset;
	if (!view_is_record(a) || offset < 0)
		return false;
	field_find(a->type, (uint64_t)offset, NULL, &path);
	for (unsigned i = 0; i < path.depth; i++) {
		struct view inner = *a;
		inner.type = path.steps[i].type;
		inner.offset = offset - (int64_t)path.steps[i].offset;
		inner.in_array = !path.steps[i].member;
		inner.stride = 0;
		inner.is_object = false;
		if (inner.type->kind != TYPE_ARRAY && view_contains(b, &inner)) {
			*joined = inner;
			if (!view_is_record(joined))
				forget_origin(joined);
			return true;
		}
	}
	return false;
}

static bool join_places(const struct view *a, const struct view *b, struct view *joined)
{
	if (type_same(a->type, b->type)) {
		*joined = join_same_type(a, b);
		/* Two different members say more by their own type than "somewhere in the record" does. */
		struct view member;
		if (a->source != b->source && !view_steps_by_objects(joined) && join_in_member(a, b, &member) &&
		    view_is_record(&member))
			*joined = member;
		return true;
	}
	if (view_contains(a, b) || view_contains(b, a)) {
		*joined = view_contains(a, b) ? *b : *a;
		/* A `T **` into a table or into a node is not known by either. */
		if (!view_is_record(joined))
			forget_origin(joined);
		return true;
	}
	return join_in_member(a, b, joined);
}

bool view_join(const struct view *a, const struct view *b, struct view *joined)
{
	if (!a->type || !b->type || !join_places(a, b, joined))
		return false;
	joined->trust = MAX(a->trust, b->trust);
	return true;
}

static enum fit fit_of(const struct field_path *path, uint64_t offset, const struct ir_access *access)
{
	const struct field_step *leaf = &path->steps[path->depth - 1];
	if (leaf->member && leaf->member->bit_size)
		return access->is_vector ? FIT_LOOSE : FIT_EXACT;
	bool same_kind = !access->is_float || access->is_vector || leaf->type->kind == TYPE_FLOAT;
	return leaf->offset == offset && leaf->type->size == access->width && same_kind ? FIT_EXACT : FIT_LOOSE;
}

bool field_find_next(const struct type *record, uint64_t offset, unsigned width, struct field_path *path)
{
	for (unsigned skipped = 1; skipped < MIN(width, sizeof(uint64_t)); skipped++) {
		if (field_find(record, offset + skipped, NULL, path) && path->depth)
			return true;
	}
	return false;
}

static struct placement place_at(const struct type *record, int64_t offset, const struct ir_access *access,
                                 struct field_path *path)
{
	struct field_hint hint = {.width = access->width, .is_float = access->is_float};
	if (offset < 0)
		return (struct placement){0};
	if (!field_find(record, (uint64_t)offset, &hint, path) || !path->depth) {
		/* A store that clears several fields at once may start in the padding before them. */
		bool covers_field =
			access->writes && (uint64_t)offset < record->size &&
			field_find_next(record, (uint64_t)offset, access->repeats ? WORD : access->width, path);
		return covers_field ? (struct placement){(uint64_t)offset, path->steps[path->depth - 1].type, FIT_LOOSE}
		                    : (struct placement){0};
	}
	struct placement placement = {.offset = (uint64_t)offset,
	                              .leaf = path->steps[path->depth - 1].type,
	                              .fit = fit_of(path, (uint64_t)offset, access),
	                              .is_beyond = (uint64_t)offset >= record->size};
	/* A last array of one word may be just that. Only accesses of whole elements show that it runs on. */
	const struct type *array = path->depth > 1 ? path->steps[path->depth - 2].type : record;
	bool is_one_word = array->kind == TYPE_ARRAY && array->count == 1 && access->width < placement.leaf->size;
	return placement.is_beyond && is_one_word ? (struct placement){0} : placement;
}

struct array_match {
	int quality;    /* 2 where the stride steps through an array on the path; 1 where it divides a step between
	                   scalars. */
	uint64_t depth; /* How far into the outermost such array the path leads, in bytes. */
};

static struct array_match array_match(const struct field_path *path, const struct view *view)
{
	struct array_match match = {0};
	for (unsigned i = 0; i < path->depth; i++) {
		const struct field_step *step = &path->steps[i];
		uint64_t size = step->type->size;
		uint64_t count = i ? step[-1].type->count : 0;
		if (step->member || !size || (count > 1 && view->stride / size >= count))
			continue;
		int quality = view->stride % size == 0 ? 2 : size % view->stride == 0 && !type_is_record(step->type);
		if (quality && !match.quality)
			match.depth = path->steps[path->depth - 1].offset - (i ? step[-1].offset : 0);
		match.quality = MAX(match.quality, quality);
	}
	return match;
}

/* Compilers fold the constant part of an index into the displacement, so `items[i - 1]` starts before its array,
 * maybe at the end of another. */
static struct placement place_in_array(const struct view *view, const struct ir_access *access)
{
	static const int nudges[] = {0, 1, 2, -1};
	int64_t step = MAX(view->stride, access->is_vector ? 1 : access->width);
	step = MAX(step, view->open_step);
	struct placement best = {0};
	int best_score = 0;
	uint64_t best_depth = 0;
	struct field_path path;
	/* An unknown number of bytes may be whole records, so a field that fits here beats a poor match in an array. */
	bool fits_here = view->open_step == 1 && place_at(view->type, view->offset, access, &path).fit == FIT_EXACT;
	for (size_t i = 0; i < COUNT_OF(nudges); i++) {
		struct placement placement =
			place_at(view->type, wrapping_add(view->offset, nudges[i] * step), access, &path);
		struct array_match match = placement.fit ? array_match(&path, view) : (struct array_match){0};
		int score = match.quality ? match.quality + (placement.fit == FIT_EXACT) : 0;
		if (fits_here && nudges[i] && (match.quality < 2 || placement.fit != FIT_EXACT))
			continue;
		bool is_nearer_a_start = view->open_step && nudges[i] > 0 && match.depth < (uint64_t)step &&
		                         best_depth >= (uint64_t)((nudges[i] + 2) * step);
		if (score > best_score || (score && score == best_score && is_nearer_a_start)) {
			best = placement;
			best_score = score;
			best_depth = match.depth;
		}
	}
	best.is_indexed = true;
	best.is_beyond |= view->offset >= 0 && (uint64_t)view->offset >= view->type->size;
	return best;
}

/* With `table[c - 'a']` the displacement is far from its array, which its element's size may still single out. */
static struct placement place_in_only_array(const struct view *view, const struct ir_access *access)
{
	struct field_path path;
	if (view->stride <= 1 ||
	    (view->stride == access->width && place_at(view->type, view->offset, access, &path).fit == FIT_EXACT &&
	     place_at(view->type, wrapping_add(view->offset, view->stride), access, &path).fit == FIT_EXACT))
		return (struct placement){0}; /* The index may choose among fields. */
	struct inner_arrays arrays = type_inner_arrays(view->type);
	struct placement found = {0};
	VEC_EACH (array, &arrays) {
		if (array->element_size != view->stride)
			continue;
		int64_t start = (int64_t)array->offset;
		int64_t inside = offset_modulo(wrapping_subtract(view->offset, start), view->stride);
		struct placement placement = place_at(view->type, wrapping_add(start, inside), access, &path);
		if (placement.fit != FIT_EXACT)
			continue;
		if (found.fit)
			return (struct placement){0};
		found = placement;
		found.is_indexed = true;
	}
	return found;
}

struct placement view_place(const struct view *view, const struct ir_access *access)
{
	struct field_path path;
	const struct type *record = view->type;
	if (view->lies_before && (view->offset >= 0 || !view_steps_by_objects(view)))
		return (struct placement){0};
	bool is_inside = view->offset >= 0 && (uint64_t)view->offset < record->size;
	if (!view->stride) {
		struct placement placement = place_at(record, view->offset, access, &path);
		if (placement.fit || is_inside || !view->in_array)
			return placement;
	}
	bool steps_by_objects = view_steps_by_objects(view);
	if (!steps_by_objects || (type_runs_on(record) && !view->in_array)) {
		struct placement placement = place_in_array(view, access);
		if (placement.fit)
			return placement;
	}
	/* That a pointer is passed on as a record says nothing of what lies beside that. */
	if (!is_inside && !view->in_array && view->evidence == EVIDENCE_LATER_USE)
		return (struct placement){0};
	struct view wrapped = *view;
	wrapped.offset = offset_modulo(view->offset, record->size);
	if (steps_by_objects)
		return place_at(record, wrapped.offset, access, &path);
	if (!is_inside && view->in_array) {
		struct placement placement = place_in_array(&wrapped, access);
		if (placement.fit)
			return placement;
	}
	struct placement far = view->in_array ? (struct placement){0} : place_in_only_array(view, access);
	if (far.fit)
		return far;
	return (struct placement){.fit = is_inside || view->in_array ? FIT_NO_FIELD : FIT_NONE, .is_indexed = true};
}

bool placement_is_plausible(struct placement placement, const struct ir_access *access)
{
	if (placement.fit != FIT_LOOSE)
		return placement.fit == FIT_EXACT;
	if (access->is_vector)
		return true;
	bool is_number = placement.leaf->kind == TYPE_INTEGER || placement.leaf->kind == TYPE_ENUM;
	return is_number && (!access->is_float || access->may_move_integers);
}
