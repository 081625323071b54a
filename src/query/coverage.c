#include "query/coverage.h"

#include "typeflow/typeflow.h"

struct share {
	struct coverage_counts counts;
	VEC(struct coverage_miss) misses;
};

struct survey {
	const struct coverage_options *options;
	struct coverage *coverage;
	struct symbol_list functions;
	struct share *shares; /* One for each worker. */
};

/* The offset of the field from step `from` on, with every array index set to 0. */
static uint64_t folded_offset(const struct attribution *answer, uint32_t from)
{
	uint64_t offset = 0;
	for (uint32_t i = from; i < answer->step_count; i++)
		offset += answer->steps[i].member ? answer->steps[i].member->offset : 0;
	return offset;
}

/* Types are compared by name, since the two answers may come from DWARF and from BTF. */
static bool lies_in(const struct attribution *inner, const struct attribution *outer)
{
	for (uint32_t i = 0; i <= outer->step_count; i++) {
		const struct type *record = i ? outer->steps[i - 1].type : outer->type;
		if (strcmp(type_bare_name(record), type_bare_name(inner->type)) != 0)
			continue;
		if (inner->kind == ATTRIBUTION_NO_FIELD || outer->kind == ATTRIBUTION_NO_FIELD ||
		    folded_offset(outer, i) == folded_offset(inner, 0) || (i == 0 && inner->offset == outer->offset))
			return true;
	}
	return false;
}

static enum check_verdict verdict_on(const struct attribution *known, const struct attribution *inferred)
{
	if (!inferred->type)
		return CHECK_MISSED;
	if (known->kind == ATTRIBUTION_SCALAR)
		return CHECK_RECOVERED;
	if (inferred->kind == ATTRIBUTION_SCALAR)
		return CHECK_VAGUER;
	if (!lies_in(known, inferred) && !lies_in(inferred, known))
		return CHECK_CONTRADICTED;
	return inferred->kind == ATTRIBUTION_NO_FIELD && known->kind == ATTRIBUTION_FIELD ? CHECK_VAGUER
	                                                                                  : CHECK_RECOVERED;
}

struct analysed {
	struct cfg *cfg;
	struct function_types *types;
};

static struct analysed analyse(struct typeflow *typeflow, struct image *image, link_addr entry)
{
	const struct symbol *function = image ? image_function_symbol(image, entry) : NULL;
	struct cfg *cfg = function ? cfg_build(image, function) : NULL;
	return (struct analysed){cfg, cfg ? typeflow_analyse(typeflow, cfg) : NULL};
}

static void release(struct analysed *analysed)
{
	function_types_free(analysed->types);
	if (analysed->cfg)
		cfg_free(analysed->cfg);
}

static void count_access(const struct survey *survey, struct share *share, const struct analysed *known,
                         const struct analysed *checked, uint32_t insn)
{
	struct coverage_miss miss = {known->cfg->insns.items[insn].address, known->cfg->symbol,
	                             function_types_at(known->types, insn)};
	if (miss.answer.is_spilled)
		miss.answer = attribution_without_type(ATTRIBUTION_SPILL);
	share->counts.kinds[miss.answer.kind]++;
	share->counts.reasons[miss.answer.reason]++;
	share->counts.evidence[miss.answer.evidence]++;
	if (miss.answer.type && survey->options->checked) {
		uint32_t same = checked->cfg ? cfg_insn_at(checked->cfg, miss.address) : NO_INDEX;
		struct attribution inferred = same == NO_INDEX ? attribution_unknown(REASON_NO_INSTRUCTION)
		                                               : function_types_at(checked->types, same);
		enum check_verdict verdict = verdict_on(&miss.answer, &inferred);
		share->counts.verdicts[verdict]++;
		if (verdict == CHECK_CONTRADICTED)
			miss.contradiction = inferred;
	}
	if (survey->options->lists_misses && (miss.answer.kind == ATTRIBUTION_UNKNOWN || miss.contradiction.type))
		VEC_PUSH(&share->misses, miss);
}

static void survey_function(void *context, size_t index, unsigned worker)
{
	const struct survey *survey = context;
	const struct coverage_options *options = survey->options;
	const struct symbol *function = &survey->functions.items[index];
	struct share *share = &survey->shares[worker];
	if (strchr(function->name, '@') || cfg_function_of(options->image, function) != function)
		return;
	CLEANUP(release)
	struct analysed known = analyse(survey->coverage->typeflow, options->image, function->range.start);
	CLEANUP(release)
	struct analysed checked = analyse(survey->coverage->checked_typeflow, options->checked, function->range.start);
	share->counts.functions++;
	share->counts.unreadable_functions += !known.cfg;
	for (uint32_t i = 0; known.cfg && i < known.cfg->insns.count; i++) {
		if (known.cfg->insns.items[i].access_count &&
		    !known.cfg->blocks.items[known.cfg->block_of_insn.items[i]].is_padding)
			count_access(survey, share, &known, &checked, i);
	}
}

static void add_counts(uint64_t *totals, const uint64_t *counts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		totals[i] += counts[i];
}

static void add_share(struct coverage *coverage, struct share *share)
{
	struct coverage_counts *totals = &coverage->counts;
	add_counts(totals->kinds, share->counts.kinds, ATTRIBUTION_KIND_COUNT);
	add_counts(totals->reasons, share->counts.reasons, REASON_COUNT);
	add_counts(totals->evidence, share->counts.evidence, EVIDENCE_COUNT);
	add_counts(totals->verdicts, share->counts.verdicts, CHECK_VERDICT_COUNT);
	totals->functions += share->counts.functions;
	totals->unreadable_functions += share->counts.unreadable_functions;
	VEC_EACH (miss, &share->misses)
		VEC_PUSH(&coverage->misses, *miss);
	VEC_FREE(&share->misses);
}

static int by_address(const void *left, const void *right)
{
	const struct coverage_miss *a = left, *b = right;
	return a->address.value != b->address.value ? COMPARE(a->address.value, b->address.value)
	                                            : COMPARE(a->function, b->function);
}

void coverage_measure(const struct coverage_options *options, const struct workers *workers, struct coverage *coverage)
{
	*coverage = (struct coverage){.typeflow = typeflow_new()};
	coverage->checked_typeflow =
		options->checked == options->image ? typeflow_new_without_variables() : typeflow_new();
	AUTO_FREE struct share *shares = memory_zeroed(workers->count, sizeof(*shares));
	struct survey survey = {options, coverage, image_function_symbols(options->image), shares};
	workers_run(workers, "analysing functions", survey.functions.count, survey_function, &survey);
	for (unsigned i = 0; i < workers->count; i++)
		add_share(coverage, &shares[i]);
	VEC_SORT(&coverage->misses, by_address);
}

void coverage_free(struct coverage *coverage)
{
	VEC_FREE(&coverage->misses);
	typeflow_free(coverage->typeflow);
	typeflow_free(coverage->checked_typeflow);
}

uint64_t coverage_typed(const struct coverage_counts *counts)
{
	return counts->kinds[ATTRIBUTION_FIELD] + counts->kinds[ATTRIBUTION_NO_FIELD] +
	       counts->kinds[ATTRIBUTION_SCALAR];
}

uint64_t coverage_accesses(const struct coverage_counts *counts)
{
	return coverage_typed(counts) + counts->kinds[ATTRIBUTION_UNKNOWN];
}
