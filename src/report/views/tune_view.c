#include "report/views/tune_view.h"

#include "report/data/json.h"
#include "report/text.h"

#include <math.h>

static char *measure_name(const struct tune_request *request)
{
	if (request->process_name)
		return string_format("CPU time in %s", request->process_name);
	return string_copy(request->measure == MEASURE_WALL ? "wall time" : "CPU time");
}

static bool any_was_timed(const struct tuning *tuning)
{
	VEC_EACH (trial, &tuning->trials)
		if (trial->change.pairs)
			return true;
	return false;
}

static bool any_is_unclear(const struct tuning *tuning)
{
	VEC_EACH (trial, &tuning->trials)
		if (trial->outcome == TRIAL_UNCLEAR)
			return true;
	return false;
}

static void write_verdict(FILE *out, const struct tuning *tuning)
{
	AUTO_FREE char *measure = measure_name(tuning->request);
	struct paired_change change = tuning->change;
	bool needs_time = tuning->lacked_pairs && change.estimate < 0;
	if (tuning->verdict == VERDICT_FASTER)
		text_line(out,
		          "Faster: %.1f%% less %s (95%% interval %.1f%% to %.1f%%), confirmed on %zu fresh pairs of "
		          "runs.",
		          -100 * change.estimate, measure, -100 * change.high, -100 * change.low, change.pairs);
	else if (tuning->verdict == VERDICT_UNCONFIRMED)
		fprintf(out, "Not confirmed: what was kept looked better, but %s before fresh runs could show it.\n",
		        tuning->interruption ? "tune was interrupted" : "the budget ran out");
	else if (tuning->verdict == VERDICT_REFUTED && change.pairs)
		text_line(out,
		          "Nothing %s: on %zu fresh pairs of runs, what was kept changed %s by %+.1f%% (95%% interval "
		          "%+.1f%% to %+.1f%%).%s",
		          needs_time ? "is proven" : "helped", change.pairs, measure, 100 * change.estimate,
		          100 * change.low, 100 * change.high,
		          needs_time ? " Raise --budget, or shorten the workload." : "");
	else
		fprintf(out, "Nothing %s%s.\n", any_was_timed(tuning) ? "helped" : "was timed",
		        tuning->interruption     ? " before tune was interrupted"
		        : any_is_unclear(tuning) ? " within this budget; a larger one may settle what is unclear"
		                                 : "");
	if (tuning->verdict != VERDICT_FASTER)
		return;
	fprintf(out, "  Time:         %.3f s -> %.3f s\n", tuning->seconds_before,
	        tuning->seconds_before * (1 + change.estimate));
	fprintf(out, "  Peak memory:  %.1f MiB -> %.1f MiB (%+.1f%%)\n", tuning->bytes_before / (1 << 20),
	        tuning->bytes_after / (1 << 20), percent_of(tuning->bytes_after, tuning->bytes_before) - 100);
}

static const char *outcome_of(const struct tuning *tuning, const struct trial *trial)
{
	return trial->outcome == TRIAL_KEPT && tuning->verdict == VERDICT_REFUTED ? "unproven"
	                                                                          : trial_outcome_names[trial->outcome];
}

static void write_trial(FILE *out, const struct tuning *tuning, const struct trial *trial)
{
	struct paired_change change = trial->change;
	fprintf(out, "  %-9s  ", outcome_of(tuning, trial));
	if (trial->detail)
		fprintf(out, "%35s", "");
	else
		fprintf(out, "%+6.1f%%  %+6.1f%% to %+6.1f%%  %5zu ", 100 * change.estimate, 100 * change.low,
		        100 * change.high, change.pairs);
	text_printf(out, " %s", trial->name);
	if (trial->most_gain > 0)
		fprintf(out, " (predicted: at best %+.1f%%)", -100 * trial->most_gain);
	fputc('\n', out);
	if (trial->detail)
		text_lines(out, "                 ", trial->detail);
}

static void write_command(FILE *out, char *const *words)
{
	for (; *words; words++) {
		AUTO_FREE char *word = shell_quoted(*words);
		text_printf(out, " %s", word);
	}
}

static void write_steps(FILE *out, const struct tuning *tuning)
{
	const struct tune_request *request = tuning->request;
	const struct setup *chosen = &tuning->chosen;
	AUTO_FREE char *folder = shell_quoted(request->out);
	if (chosen->edits.count || chosen->build.count || chosen->run.count)
		fputs("\nTo apply it:\n", out);
	if (chosen->edits.count)
		text_line(out, "  patch -p1 <%s/changes.patch", folder);
	if (tuning->before_build)
		text_line(out, "  (. %s/build.env; %s)", folder, tuning->before_build);
	if (chosen->build.count)
		text_line(out, "  (. %s/build.env; %s)    # from a clean state", folder, request->build);
	else if (chosen->edits.count)
		text_line(out, "  %s", request->build);
	if (chosen->run.count) {
		text_printf(out, "  (. %s/run.env;", folder);
		write_command(out, request->workload);
		fputs(")\n", out);
	}
}

void tuning_write_text(FILE *out, const struct tuning *tuning)
{
	write_verdict(out, tuning);
	fputc('\n', out);
	VEC_EACH (finding, &tuning->findings)
		text_line(out, "%s", *finding);
	fprintf(out, "Each remedy, on top of those that were kept before it (%.0f s in all):\n", tuning->seconds_spent);
	fputs("  Outcome     Change        95% interval  Pairs  Remedy\n", out);
	VEC_EACH (trial, &tuning->trials)
		write_trial(out, tuning, trial);
	write_steps(out, tuning);
}

static void add_change(struct json_object *entry, struct paired_change change)
{
	json_add_unsigned(entry, "pairs", change.pairs);
	json_add_number(entry, "change_percent", change.pairs ? 100 * change.estimate : NAN);
	json_add_number(entry, "low_percent", change.pairs ? 100 * change.low : NAN);
	json_add_number(entry, "high_percent", change.pairs ? 100 * change.high : NAN);
}

void tuning_write_json(FILE *out, const struct tuning *tuning)
{
	static const char *const verdicts[] = {"nothing", "nothing", "unconfirmed", "faster"};
	AUTO_JSON struct json_object *document = json_document("tune");
	json_add_text(document, "verdict", verdicts[tuning->verdict]);
	json_add_text(document, "measure", tuning->request->measure == MEASURE_WALL ? "wall" : "cpu");
	json_add_text(document, "process", tuning->request->process_name);
	add_change(document, tuning->change);
	json_add_number(document, "seconds_before", tuning->change.pairs ? tuning->seconds_before : NAN);
	json_add_if_known(document, "peak_bytes_before", tuning->change.pairs, (uint64_t)tuning->bytes_before);
	json_add_if_known(document, "peak_bytes_after", tuning->change.pairs, (uint64_t)tuning->bytes_after);
	json_add_bool(document, "interrupted", tuning->interruption);
	json_add_number(document, "seconds_spent", tuning->seconds_spent);
	struct json_object *trials = json_add_array(document, "trials");
	VEC_EACH (trial, &tuning->trials) {
		struct json_object *entry = json_add_object(trials, NULL);
		json_add_text(entry, "remedy", trial->name);
		json_add_text(entry, "outcome", outcome_of(tuning, trial));
		json_add_text(entry, "detail", trial->detail);
		json_add_number(entry, "predicted_percent", trial->most_gain > 0 ? -100 * trial->most_gain : NAN);
		add_change(entry, trial->change);
	}
	json_write(out, document);
}
