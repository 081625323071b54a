#include "report/views/evidence.h"

#include "query/type_names.h"
#include "query/type_stats.h"
#include "report/event_summary.h"
#include "report/text.h"

#include <inttypes.h>

static const char rule[] = "-----------------------------------------------------------\n";

static void write_totals(FILE *out, uint64_t good, uint64_t bad)
{
	double total = (double)(good + bad);
	fprintf(out, "total %" PRIu64 ", ok %" PRIu64 " (%.1f%%), bad %" PRIu64 " (%.1f%%)\n", good + bad, good,
	        percent_of((double)good, total), bad, percent_of((double)bad, total));
}

static uint64_t outcome_count(const struct outcome_stat *outcome, bool by_samples)
{
	return by_samples ? outcome->count.samples : outcome->count.addresses;
}

static void write_outcomes(FILE *out, const struct type_stats *stats, bool by_samples)
{
	uint64_t good = 0, bad = 0;
	VEC_EACH (outcome, &stats->outcomes)
		*(outcome->is_good ? &good : &bad) += outcome_count(outcome, by_samples);
	fprintf(out, "Annotate data type stats%s:\n", by_samples ? " by samples" : "");
	write_totals(out, good, bad);
	fputs(rule, out);
	VEC_EACH (outcome, &stats->outcomes)
		fprintf(out, "%10" PRIu64 " : %-18s %-3s  %s\n", outcome_count(outcome, by_samples), outcome->key,
		        outcome->is_good ? "ok" : "bad", outcome->text);
	fputc('\n', out);
}

static void write_instructions(FILE *out, const struct type_stats *stats)
{
	uint64_t good = 0, bad = 0;
	VEC_EACH (instruction, &stats->instructions) {
		good += instruction->good.addresses;
		bad += instruction->bad.addresses;
	}
	fputs("Annotate Instruction stats\n", out);
	write_totals(out, good, bad);
	fprintf(out, "\n  %-20s: %5s %5s  %12s %12s\n%s", "Name/opcode", "Good", "Bad", "Good samples", "Bad samples",
	        rule);
	VEC_EACH (instruction, &stats->instructions)
		fprintf(out, "  %-20s: %5" PRIu64 " %5" PRIu64 "  %12" PRIu64 " %12" PRIu64 "\n", instruction->mnemonic,
		        instruction->good.addresses, instruction->bad.addresses, instruction->good.samples,
		        instruction->bad.samples);
	fputc('\n', out);
}

static void add_outcomes_json(struct json_object *array, const struct type_stats *stats)
{
	VEC_EACH (outcome, &stats->outcomes) {
		struct json_object *object = json_add_object(array, NULL);
		json_add_text(object, "outcome", outcome->key);
		json_add_bool(object, "ok", outcome->is_good);
		json_add_unsigned(object, "addresses", outcome->count.addresses);
		json_add_unsigned(object, "samples", outcome->count.samples);
	}
}

static void add_instructions_json(struct json_object *array, const struct type_stats *stats)
{
	VEC_EACH (instruction, &stats->instructions) {
		struct json_object *object = json_add_object(array, NULL);
		json_add_text(object, "mnemonic", instruction->mnemonic);
		json_add_unsigned(object, "good_addresses", instruction->good.addresses);
		json_add_unsigned(object, "bad_addresses", instruction->bad.addresses);
		json_add_unsigned(object, "good_samples", instruction->good.samples);
		json_add_unsigned(object, "bad_samples", instruction->bad.samples);
	}
}

/* One sampled instruction with one answer. */
struct explained {
	struct place place;
	const char *location, *instruction, *answer, *steps;
	struct sample_counts counts, whole;
};

static void write_explained(void *out, const struct explained *access)
{
	struct source_line line = access->place.line;
	text_printf(out, "%7.2f%%  %s in %s", counts_percent(access->counts, access->whole), access->location,
	            place_binary_name(&access->place));
	if (line.file)
		text_printf(out, " (%s:%u)", basename(line.file), line.line);
	fputc('\n', out);
	text_lines(out, "          ", access->instruction);
	text_line(out, "          data-type: %s", access->answer);
	text_lines(out, "            ", access->steps);
	fputc('\n', out);
}

static void add_explained_json(void *array, const struct explained *access)
{
	struct json_object *object = json_add_object(array, NULL);
	counts_add_json(object, access->counts, access->whole);
	json_add_text(object, "dso", place_binary_name(&access->place));
	json_add_text(object, "symbol", place_function_name(&access->place));
	json_add_address(object, "address", access->place.location->address.value);
	json_add_text(object, "instruction", access->instruction);
	json_add_text(object, "answer", access->answer);
	json_add_text(object, "explanation", access->steps);
}

static void explain_each(const struct slice *slice, const struct evidence_request *request,
                         void (*take)(void *context, const struct explained *), void *context)
{
	struct histogram_options options = {sort_keys_of("symoff,typeoff")};
	AUTO_HISTOGRAM struct histogram histogram = histogram_build(slice, &options);
	histogram_order(&histogram, false, request->percent_limit);
	AUTO_FREE size_t *tally_of_row = memory_zeroed(histogram.rows.count, sizeof(*tally_of_row));
	for (size_t i = 0; i < slice->tallies.count; i++)
		tally_of_row[histogram.row_of_tally[i]] = i;
	VEC_EACH (index, &histogram.shown) {
		const struct histogram_row *row = histogram_row(&histogram, *index);
		const struct tally *tally = &slice->tallies.items[tally_of_row[*index]];
		const struct site *site = &slice->profile->sites.items[tally->site];
		const struct attribution *attribution = profile_answer(slice->profile, site->answer);
		if (attribution->kind == ATTRIBUTION_NO_ACCESS ||
		    (request->type_name && !attribution_has_name(attribution, request->type_name)))
			continue;
		const char *reason =
			attribution->kind == ATTRIBUTION_UNKNOWN ? unknown_reason_text(attribution->reason) : "";
		take(context, &(struct explained){
				      place_of_tally(slice->selected, tally), histogram_cell(&histogram, row, 0)->label,
				      site->instruction, histogram_cell(&histogram, row, 1)->label,
				      site->explanation ? site->explanation : reason, row->self, histogram.total});
	}
}

static struct type_stats stats_if_asked(const struct slice *slice, const struct evidence_request *request)
{
	bool asked = request->type_stat || request->instruction_stat;
	return asked ? type_stats_build(slice) : (struct type_stats){0};
}

void evidence_write(FILE *out, const struct slice *slice, const struct evidence_request *request)
{
	AUTO_TYPE_STATS struct type_stats stats = stats_if_asked(slice, request);
	if (request->type_stat) {
		write_outcomes(out, &stats, false);
		write_outcomes(out, &stats, true);
	}
	if (request->instruction_stat)
		write_instructions(out, &stats);
	if (request->explain) {
		fputs("Evidence for each sampled access:\n", out);
		explain_each(slice, request, write_explained, out);
	}
}

void evidence_add_json(struct json_object *object, const struct slice *slice, const struct evidence_request *request)
{
	AUTO_TYPE_STATS struct type_stats stats = stats_if_asked(slice, request);
	if (request->type_stat)
		add_outcomes_json(json_add_array(object, "type_stats"), &stats);
	if (request->instruction_stat)
		add_instructions_json(json_add_array(object, "instruction_stats"), &stats);
	if (request->explain)
		explain_each(slice, request, add_explained_json, json_add_array(object, "explanations"));
}
