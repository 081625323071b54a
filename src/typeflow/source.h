/* What source.c and source_members.c share: a question to the source about one access. */
#pragma once
#include "debuginfo/lines.h"
#include "source/mentions.h"
#include "typeflow/function.h"

/* Instructions on either side, among which the rest of a statement's accesses lie. */
enum { NEIGHBOURHOOD = 24 };

struct question {
	struct solution *solution;
	const struct ir_access *access;
	struct value address;
	uint32_t insn;
	bool is_among_fields; /* Types give the record, and a step that is not a whole one. */
	struct source_line line;
};

static inline link_addr address_of(const struct solution *solution, uint32_t insn)
{
	return solution->graph->cfg->insns.items[insn].address;
}

static inline struct source_line line_of(const struct solution *solution, uint32_t insn)
{
	return debuginfo_line_at(solution->function->debuginfo, address_of(solution, insn));
}

static inline bool is_same_field(const struct view *a, const struct view *b)
{
	return a->type && b->type && (view_contains(a, b) || view_contains(b, a));
}

/* Of the statement at the question's instruction, whose line it notes. */
void read_mentions(struct question *question, bool with_accessors, mention_vec *mentions);
bool width_agrees(const struct mention *mention, const struct ir_access *access);
