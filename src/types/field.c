#include "types/field.h"

#include "base/memory_stream.h"
#include "base/vec.h"
#include "types/language.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

/* Nested unions multiply the paths to one byte. */
enum { PATH_LIMIT = 256 };

struct search {
	struct field_path path;
	uint64_t offset;
	void (*visit)(void *context, const struct field_path *);
	void *context;
	struct field_path *deepest_miss; /* Or NULL. */
	unsigned paths_left;
};

bool type_runs_on(const struct type *type)
{
	for (unsigned depth = 0; depth < TYPE_DEPTH_LIMIT && type_is_record(type); depth++) {
		struct member_list members = type_members(type);
		if (!members.count)
			return false;
		type = type_resolve(members.items[members.count - 1].type);
	}
	return type->kind == TYPE_ARRAY && type->count <= 1;
}

static void descend(struct search *search, const struct type *type, uint64_t start, bool at_tail);

static void enter(struct search *search, struct field_step step, uint64_t skipped, bool at_tail)
{
	search->path.steps[search->path.depth++] = step;
	search->path.folded_offset -= skipped;
	descend(search, step.type, step.offset, at_tail);
	search->path.folded_offset += skipped;
	search->path.depth--;
}

static bool enter_element(struct search *search, const struct type *array, uint64_t start, bool at_tail)
{
	const struct type *element = type_resolve(array->target);
	if (!element->size)
		return false;
	uint64_t index = (search->offset - start) / element->size;
	if (index >= array->count && !(at_tail && array->count <= 1))
		return false;
	enter(search, (struct field_step){NULL, element, start + index * element->size}, index * element->size, false);
	return true;
}

/* The first member that may cover `offset`. Only a union's members and a Rust enum's overlap by more than a word. */
static size_t first_candidate(const struct type *record, struct member_list members, uint64_t offset)
{
	if (record->kind == TYPE_UNION || language_of_type(record)->has_variants || offset < sizeof(uint64_t))
		return 0;
	const struct member *before = VEC_FLOOR(&members, offset, offset - sizeof(uint64_t));
	while (before && before > members.items && before[-1].offset == before->offset)
		before--;
	return before ? (size_t)(before - members.items) : 0;
}

static bool enter_members(struct search *search, const struct type *record, uint64_t start, bool at_tail)
{
	struct member_list members = type_members(record);
	uint64_t offset = search->offset - start;
	bool entered = false;
	for (size_t i = first_candidate(record, members, offset);
	     i < members.count && members.items[i].offset <= offset; i++) {
		const struct member *member = &members.items[i];
		/* Resolving costs more than rejecting a member that ends before the next one starts. */
		if (!member->bit_size && member->type->size && offset - member->offset >= member->type->size &&
		    i + 1 < members.count && record->kind != TYPE_UNION)
			continue;
		const struct type *type = type_resolve(member->type);
		uint64_t size = member->bit_size ? (member->bit_offset + member->bit_size + 7u) / 8 : type->size;
		bool is_last = at_tail && (i + 1 == members.count || record->kind == TYPE_UNION);
		if (offset - member->offset >= size && !(is_last && type_runs_on(type)))
			continue;
		/* The discriminant comes after the variants, which may be more than there are paths. */
		if (member->is_variant && type->kind == TYPE_INTEGER && !search->paths_left)
			search->paths_left = 1;
		enter(search, (struct field_step){member, type, start + member->offset}, 0, is_last);
		entered = true;
	}
	return entered;
}

static void descend(struct search *search, const struct type *type, uint64_t start, bool at_tail)
{
	if (!search->paths_left)
		return;
	if (!type_is_record(type) && type->kind != TYPE_ARRAY) {
		search->paths_left--;
		if (search->offset - start < type->size || (search->path.depth && !type->size) ||
		    (search->path.depth && search->path.steps[search->path.depth - 1].member))
			search->visit(search->context, &search->path);
		return;
	}
	if (search->path.depth < FIELD_DEPTH_LIMIT &&
	    (type->kind == TYPE_ARRAY ? enter_element : enter_members)(search, type, start, at_tail))
		return;
	search->paths_left--;
	if (search->deepest_miss && search->path.depth > search->deepest_miss->depth)
		*search->deepest_miss = search->path;
}

static void search_fields(const struct type *type, uint64_t offset, void (*visit)(void *, const struct field_path *),
                          void *context, struct field_path *deepest_miss)
{
	struct search search;
	search.path.depth = search.path.certain_depth = 0;
	search.path.folded_offset = search.offset = offset;
	search.visit = visit;
	search.context = context;
	search.deepest_miss = deepest_miss;
	search.paths_left = PATH_LIMIT;
	descend(&search, type, 0, true);
}

void field_each(const struct type *type, uint64_t offset, void (*visit)(void *context, const struct field_path *),
                void *context)
{
	search_fields(type, offset, visit, context, NULL);
}

const struct type *field_path_end(const struct type *outermost, const struct field_path *path, uint64_t *start)
{
	*start = path->depth ? path->steps[path->depth - 1].offset : 0;
	return path->depth ? path->steps[path->depth - 1].type : outermost;
}

struct choice {
	const struct field_hint *hint;
	uint64_t offset;
	struct field_path *best;
	int best_score;
};

static int score_bit_field(const struct field_step *leaf, const struct choice *choice)
{
	int64_t first = 8 * (int64_t)(leaf->offset - choice->offset) + leaf->member->bit_offset;
	int64_t end = first + leaf->member->bit_size;
	uint64_t bits = (end >= 64 ? UINT64_MAX : (UINT64_C(1) << end) - 1) & UINT64_MAX << (first > 0 ? first : 0);
	uint64_t mask = choice->hint->bit_mask;
	if (!mask)
		return 3;
	return !(mask & bits) ? 0 : mask == bits ? 9 : mask & -mask & bits ? 8 : 5;
}

static int score_use(const struct type *leaf, const struct field_hint *hint)
{
	bool is_pointer = leaf->kind == TYPE_POINTER;
	int score = hint->is_float == (leaf->kind == TYPE_FLOAT) ? 2 : 0;
	if ((hint->is_pointer && is_pointer) || (hint->is_number && !is_pointer))
		score += 4;
	if (is_pointer && hint->pointee && type_same(type_resolve(leaf->target), hint->pointee))
		score += 4;
	return score;
}

/* Each name outweighs all that a value's use can say. */
static int score_names(const struct field_path *path, const char *const *names)
{
	int score = 0;
	for (unsigned i = 0; names && *names && i < path->depth; i++) {
		const struct member *member = path->steps[i].member;
		if (member && member->name && strcmp(member->name, *names) == 0) {
			score += 20;
			names++;
		}
	}
	return score;
}

static int score_path(const struct field_path *path, const struct choice *choice)
{
	if (!path->depth)
		return 0;
	const struct field_step *leaf = &path->steps[path->depth - 1];
	int named = score_names(path, choice->hint->names);
	if (leaf->member && leaf->member->bit_size)
		return named + score_bit_field(leaf, choice) + 2;
	int score = leaf->offset != choice->offset ? 0 : leaf->type->size == choice->hint->width ? 6 : 1;
	return named + score + score_use(leaf->type, choice->hint);
}

static void consider(void *context, const struct field_path *path)
{
	struct choice *choice = context;
	struct field_path *best = choice->best;
	int score = score_path(path, choice);
	if (score > choice->best_score) {
		choice->best_score = score;
		for (unsigned i = 0; i < path->depth; i++)
			best->steps[i] = path->steps[i];
		best->depth = best->certain_depth = path->depth;
		best->folded_offset = path->folded_offset;
	} else if (score == choice->best_score) {
		unsigned shared = 0;
		while (shared < best->certain_depth && shared < path->depth &&
		       best->steps[shared].member == path->steps[shared].member)
			shared++;
		best->certain_depth = shared;
	}
}

static void consider_bit_field(void *choice, const struct field_path *path)
{
	const struct member *member = path->depth ? path->steps[path->depth - 1].member : NULL;
	if (member && member->bit_size)
		consider(choice, path);
}

/* A word that holds several bit-fields may be loaded for one that starts in a later byte. */
static void consider_masked_byte(const struct type *type, struct choice *choice)
{
	uint64_t mask = choice->hint->bit_mask;
	const struct field_step *leaf = choice->best->depth ? &choice->best->steps[choice->best->depth - 1] : NULL;
	if (!mask || mask & 0xff || !leaf || !leaf->member)
		return;
	unsigned skipped = (unsigned)__builtin_ctzll(mask) / 8;
	if (!leaf->member->bit_size && leaf->offset + leaf->type->size > choice->offset + skipped)
		return;
	field_each(type, choice->offset + skipped, consider_bit_field, choice);
}

bool field_find(const struct type *type, uint64_t offset, const struct field_hint *hint, struct field_path *path)
{
	static const struct field_hint no_hint;
	struct field_path miss;
	miss.depth = 0;
	miss.folded_offset = offset;
	struct choice choice = {hint ? hint : &no_hint, offset, path, INT_MIN};
	search_fields(type, offset, consider, &choice, &miss);
	if (choice.best_score != INT_MIN) {
		consider_masked_byte(type, &choice);
		return true;
	}
	for (unsigned i = 0; i < miss.depth; i++)
		path->steps[i] = miss.steps[i];
	path->depth = path->certain_depth = miss.depth;
	path->folded_offset = miss.folded_offset;
	return false;
}

struct rivalry {
	struct choice choice;
	void (*visit)(void *context, const struct field_path *);
	void *context;
};

static void visit_rival(void *context, const struct field_path *path)
{
	const struct rivalry *rivalry = context;
	if (score_path(path, &rivalry->choice) == rivalry->choice.best_score)
		rivalry->visit(rivalry->context, path);
}

void field_each_rival(const struct type *type, uint64_t offset, const struct field_hint *hint,
                      const struct field_path *found, void (*visit)(void *context, const struct field_path *),
                      void *context)
{
	struct rivalry rivalry = {{hint, offset}, visit, context};
	rivalry.choice.best_score = score_path(found, &rivalry.choice);
	field_each(type, offset, visit_rival, &rivalry);
}

char *field_path_text(const struct field_path *path, bool show_indexes)
{
	struct memory_stream written;
	FILE *stream = memory_stream_open(&written);
	for (unsigned i = 0; i < path->depth; i++) {
		const struct field_step *step = &path->steps[i];
		if (step->member && step->member->name)
			fprintf(stream, "%s%s", ftell(stream) ? "." : "", step->member->name);
		else if (!step->member && show_indexes)
			fprintf(stream, "[%" PRIu64 "]", (step->offset - (i ? step[-1].offset : 0)) / step->type->size);
		else if (!step->member)
			fputs("[]", stream);
	}
	return memory_stream_close(&written);
}
