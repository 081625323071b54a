#include "report/text/coverage_text.h"

#include "report/text.h"

#include <inttypes.h>

static void write_count(FILE *out, uint64_t count, uint64_t total, const char *what)
{
	text_line(out, "%10" PRIu64 " %6.1f%%  %s", count, percent_of((double)count, (double)total), what);
}

static void write_answer(FILE *out, const struct attribution *answer)
{
	if (answer->kind == ATTRIBUTION_FIELD)
		text_printf(out, "%s +%#" PRIx64 " (%s)", answer->name, answer->offset, answer->field);
	else
		text_printf(out, "%s +? (no field)", answer->name);
	text_printf(out, " [%s]", evidence_key(answer->evidence));
}

static void write_misses(FILE *out, const struct coverage_options *options, const struct coverage *coverage)
{
	VEC_EACH (miss, &coverage->misses) {
		text_printf(out, "%#" PRIx64 "  %s  ", miss->address.value,
		            image_symbol_label(options->image, miss->function));
		if (miss->contradiction.type) {
			write_answer(out, &miss->answer);
			fputs(" contradicted by ", out);
			write_answer(out, &miss->contradiction);
		} else {
			fputs(unknown_reason_key(miss->answer.reason), out);
		}
		fputc('\n', out);
	}
	if (coverage->misses.count)
		fputc('\n', out);
}

static void write_check(FILE *out, const struct coverage_options *options, const struct coverage_counts *counts)
{
	static const char *const verdicts[] = {[CHECK_RECOVERED] = "recovered",
	                                       [CHECK_VAGUER] = "typed, but not as this field",
	                                       [CHECK_MISSED] = "not typed",
	                                       [CHECK_CONTRADICTED] = "contradicted"};
	fprintf(out, "\nOf the typed accesses, %s:\n",
	        options->checked == options->image ? "with every variable's location hidden" : "with BTF alone");
	for (size_t i = 0; i < CHECK_VERDICT_COUNT; i++)
		write_count(out, counts->verdicts[i], coverage_typed(counts), verdicts[i]);
}

void coverage_write(FILE *out, const struct coverage_options *options, const struct coverage *coverage)
{
	static const enum attribution_kind apart[] = {ATTRIBUTION_STACK_OPERATION, ATTRIBUTION_STACK_CANARY,
	                                              ATTRIBUTION_SPILL, ATTRIBUTION_GOT, ATTRIBUTION_CONSTANT_POOL};
	const struct coverage_counts *counts = &coverage->counts;
	uint64_t total = coverage_accesses(counts);
	write_misses(out, options, coverage);
	text_line(out, "%s: %" PRIu64 " functions", image_path(options->image), counts->functions);
	if (counts->unreadable_functions)
		fprintf(out, "%" PRIu64 " of them have no code that can be read\n", counts->unreadable_functions);

	fputs("\nTyped:\n", out);
	write_count(out, counts->kinds[ATTRIBUTION_FIELD], total, "a field of a struct");
	write_count(out, counts->kinds[ATTRIBUTION_NO_FIELD], total, "a struct, but not the field");
	write_count(out, counts->kinds[ATTRIBUTION_SCALAR], total, "a scalar or an array outside any struct");
	fputs("\nBy evidence:\n", out);
	for (size_t i = EVIDENCE_NONE + 1; i < EVIDENCE_COUNT; i++) {
		if (counts->evidence[i])
			write_count(out, counts->evidence[i], total, evidence_key(i));
	}
	fputs("\nUnknown, because:\n", out);
	for (size_t i = REASON_NONE + 1; i < REASON_COUNT; i++) {
		if (counts->reasons[i])
			write_count(out, counts->reasons[i], total, unknown_reason_text(i));
	}
	fputs("\nNot counted:\n", out);
	for (size_t i = 0; i < COUNT_OF(apart); i++)
		fprintf(out, "%10" PRIu64 " %8s%s\n", counts->kinds[apart[i]], "",
		        attribution_without_type(apart[i]).name);
	if (options->checked)
		write_check(out, options, counts);
	fprintf(out, "\ntyped %.1f%% of %" PRIu64 " accesses\n",
	        percent_of((double)coverage_typed(counts), (double)total), total);
}
