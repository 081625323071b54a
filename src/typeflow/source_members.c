/* Which of a union's members an access is to, by the names in the source. */
#include "typeflow/source.h"

/* A line and the inlined calls around it: `end()` makes an iterator, whose constructor has the load. */
enum { FRAME_LIMIT = 4 };

static bool have_same_names(const struct mention *a, const struct mention *b)
{
	for (size_t i = 0; a->names[i] || b->names[i]; i++)
		if (!a->names[i] || !b->names[i] || strcmp(a->names[i], b->names[i]) != 0)
			return false;
	return true;
}

static bool can_read(const struct solution *solution)
{
	return solution->function->variables && solution->reads_source;
}

/* For the access of `insn`, from the line and the variables of `placed`. */
static const char *const *names_on_line(struct solution *solution, uint32_t insn, uint32_t placed,
                                        const struct type *record, uint64_t offset)
{
	const struct cfg *cfg = solution->graph->cfg;
	uint32_t index = cfg->insns.items[insn].first_access;
	struct question question = {solution, &cfg->accesses.items[index], solution->graph->addresses[index], placed};
	AUTO_VEC mention_vec mentions = {0};
	read_mentions(&question, false, &mentions);
	const struct mention *found = NULL;
	VEC_EACH (mention, &mentions) {
		struct view named = {.type = mention->record, .offset = mention->offset};
		if (mention->is_untouched || mention->is_aggregate || mention->is_guessed ||
		    (question.access->writes && !mention->is_written) || !width_agrees(mention, question.access) ||
		    !is_same_field(&(struct view){.type = record, .offset = (int64_t)offset}, &named))
			continue;
		/* One instruction may serve several members that the statement names. */
		if (found && !have_same_names(found, mention))
			return NULL;
		found = mention;
	}
	return found ? arena_copy(&solution->arena, (const void *)found->names, 1, sizeof(found->names)) : NULL;
}

const char *const *member_names_from_source(struct solution *solution, uint32_t insn, const struct type *record,
                                            uint64_t offset)
{
	return can_read(solution) ? names_on_line(solution, insn, insn, record, offset) : NULL;
}

/* The nearest instruction of that line, or NO_INDEX. */
static uint32_t neighbour_on_line(const struct solution *solution, uint32_t insn, struct source_line wanted)
{
	for (uint32_t step = 0; step <= 2 * NEIGHBOURHOOD; step++) {
		uint32_t other = step % 2 ? insn - (step + 1) / 2 : insn + step / 2;
		if (other >= solution->graph->cfg->insns.count)
			continue;
		struct source_line line = line_of(solution, other);
		if (line.line == wanted.line && line.file == wanted.file)
			return other;
	}
	return NO_INDEX;
}

const char *const *loaded_member_names_from_source(struct solution *solution, uint32_t load, const struct type *record,
                                                   uint64_t offset)
{
	const struct node *node = node_at(solution->graph, load);
	if (!can_read(solution) || node->first_use == NO_INDEX ||
	    !solution->graph->cfg->insns.items[node->insn].access_count)
		return NULL;
	struct source_frame frames[FRAME_LIMIT];
	size_t count = debuginfo_frames_at(solution->function->debuginfo, address_of(solution, node->insn), frames,
	                                   FRAME_LIMIT);
	const char *const *names = NULL;
	for (size_t i = 0; i < count && !names; i++) {
		uint32_t placed = neighbour_on_line(solution, node->insn, frames[i].at);
		names = placed == NO_INDEX ? NULL : names_on_line(solution, node->insn, placed, record, offset);
	}
	return names;
}
