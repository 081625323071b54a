/* Finds the record that accesses outside a pointer's type must be in: container_of, a base that is the start of a
 * larger struct, or a `void *` that only one record fits. It answers only where exactly one record does. */
#include "typeflow/container_search.h"
#include "typeflow/hints.h"
#include "typeflow/stride.h"

#include <sys/param.h>

/* A record that fits only because a member of it does adds nothing. */
static void drop_outer(struct container_search *search)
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

static const struct view *hinted_candidate(const struct container_search *search, uint32_t insn)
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
static bool fits_by_named_fields(const struct container_search *search, const struct view *view)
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

static const struct view *sole_candidate(struct container_search *search, uint32_t insn, bool is_by_shape)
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

/* Of the many records that start with a common header, one will have a number that an access could be part of. */
static bool is_coincidence(const struct container_search *search, const struct view *view, uint32_t insn)
{
	for (size_t i = 0; i < search->use_count && search->headed_records >= COMMON_HEADER_USES; i++) {
		const struct use *use = search->uses[i];
		const struct ir_access *access = &search->solution->graph->cfg->accesses.items[use->access];
		if (use->insn == insn && use->offset > 0 && !access->is_vector && !access->bit_mask)
			return use_fit(search->solution, view, use) != FIT_EXACT;
	}
	return false;
}

static bool is_unlocated(const struct container_search *search, const struct view *view, uint32_t insn)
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
static bool is_confirmed(const struct container_search *search, const struct view *view, const struct view *member,
                         uint32_t insn, bool is_by_shape)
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
	struct container_search search = {.solution = solution, .known = known, .node = node};
	bool is_by_shape = container_search_run(&search, member, insn);
	if (!search.use_count)
		return (struct view){0};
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
