/* Plans the search within the budget. Each remedy is tried on top of those that were kept before it. */
#include "base/clock.h"
#include "tune/search.h"

#include <math.h>
#include <unistd.h>

const char *const remedy_names[] = {"allocator", "huge-pages", "layout", "profile", "lto", "propeller", NULL};
const char *const trial_outcome_names[] = {"not tried", "failed", "no gain", "unclear", "outdone", "kept"};

/* Confirming gets the time for this many runs, within these shares of the budget: the machine may be busier by then. */
static const double confirming_runs = 40, least_confirming_share = 0.15, most_confirming_share = 0.3;
/* Allocators gain most for their cost, so they get the runs to tell six apart. */
static const double allocator_runs = 56;
static const double least_confirming_runs = 2 * LEAST_ROUNDS + 1;
/* The fewest rounds show only large gains. */
static const double comfortable_factor = 3;
/* For writing the results and removing the scratch folder. */
static const double closing_share = 0.01;
/* A layout that may gain this much is tried first; any other after the remedies that usually gain more. */
static const double promising_gain = 0.1;

struct step {
	enum remedy_kind kind;
	struct trial trial; /* With a `detail` where it cannot be tried. */
	const struct advised_layout *layout;
	unsigned builds;
	double weight; /* In sharing out the time that the builds leave. */
};

typedef VEC(struct step) step_list;

void search_note(struct search *search, struct trial trial)
{
	VEC_PUSH(&search->tuning->trials, trial);
	if (trial.detail)
		lab_say(search->lab, "  %s: %s: %.*s", trial.name, trial_outcome_names[trial.outcome],
		        (int)strcspn(trial.detail, "\n"), trial.detail);
	else
		lab_say(search->lab, "  %s: %+.1f%% in %zu pairs, %s", trial.name, 100 * trial.change.estimate,
		        trial.change.pairs, trial_outcome_names[trial.outcome]);
}

void search_note_failure(struct search *search, struct trial trial, struct error *error)
{
	trial_fail(search->lab, &trial, error);
	search_note(search, trial);
}

struct error *search_race(struct search *search, struct contender *contenders, size_t count, double end_time)
{
	if (!count)
		return NULL;
	const char *names = contenders->trial.name;
	for (size_t i = 1; i < count; i++)
		names = arena_format(search->lab->arena, "%s; %s", names, contenders[i].trial.name);
	lab_say(search->lab, "Timing: %s", names);
	struct contender *winner;
	TRY(race(search->lab, search->best, contenders, count, end_time, &winner));
	if (winner) {
		lab_discard(search->lab, search->best, &winner->setup);
		search->tuning->chosen = winner->setup;
		search->best = &search->tuning->chosen;
	}
	for (size_t i = 0; i < count; i++) {
		search_note(search, contenders[i].trial);
		lab_discard(search->lab, &contenders[i].setup, search->best);
	}
	return NULL;
}

static void plan_layouts(const struct search *search, bool promising, step_list *steps)
{
	VEC_EACH (layout, &search->layouts)
		if ((layout->trial.most_gain >= promising_gain) == promising)
			VEC_PUSH(steps, (struct step){REMEDY_LAYOUT, layout->trial, layout, 1, 1});
}

/* Why no flags can be tried, or NULL. */
static const char *profile_problem(const struct search *search)
{
	if (!search->lab->request->build)
		return "it needs --build";
	if (!search->binary)
		return search->has_profile ? "the time is spent outside this folder's binaries" : "there is no profile";
	return search->facts.compiler == COMPILER_UNKNOWN ? "the binary is not from gcc, clang or rustc" : NULL;
}

/* Propeller names blocks by their numbers, so no change to the code may follow it. */
static step_list plan(const struct search *search)
{
	const bool *skips = search->lab->request->skips;
	const char *problem = profile_problem(search);
	bool has_one_build = search->facts.compiler == COMPILER_GCC && search->facts.has_debug_information;
	step_list steps = {0};
	plan_layouts(search, true, &steps);
	if (!skips[REMEDY_ALLOCATOR] || !skips[REMEDY_HUGE_PAGES])
		VEC_PUSH(&steps, (struct step){REMEDY_ALLOCATOR, {"allocators and huge pages"}, .weight = 3});
	if (!skips[REMEDY_LAYOUT] && (!search->binary || !search->lab->request->build))
		VEC_PUSH(&steps, (struct step){REMEDY_LAYOUT, {"layouts", .detail = problem}});

	if (!skips[REMEDY_PROFILE])
		VEC_PUSH(&steps, (struct step){REMEDY_PROFILE,
		                               {SAMPLE_PROFILE_NAME, .detail = problem},
		                               .builds = has_one_build ? 1 : 2,
		                               .weight = 2});
	if (!skips[REMEDY_LTO])
		VEC_PUSH(&steps, (struct step){REMEDY_LTO, {LTO_NAME, .detail = problem}, .builds = 1, .weight = 2});
	plan_layouts(search, false, &steps);
	if (!skips[REMEDY_PROPELLER] && !problem && search->facts.compiler == COMPILER_CLANG)
		VEC_PUSH(&steps, (struct step){REMEDY_PROPELLER, {PROPELLER_NAME}, .builds = 2, .weight = 2});
	return steps;
}

static double least_seconds(const struct lab *lab, const struct step *step)
{
	unsigned recordings = step->kind == REMEDY_PROFILE || step->kind == REMEDY_PROPELLER;
	return step->builds * lab->build_seconds + (2 * LEAST_ROUNDS + recordings) * lab->run_seconds;
}

/* The time left goes to as many of the steps as it can hold, the earlier first. */
static double seconds_for(const struct lab *lab, const struct step *step, const struct step *end)
{
	double spare = lab->deadline - seconds_now(), weights = 0;
	for (const struct step *each = step; each < end; each++) {
		if (each == step || (!each->trial.detail && least_seconds(lab, each) <= spare)) {
			spare -= least_seconds(lab, each);
			weights += each->weight;
		}
	}
	return least_seconds(lab, step) + spare * step->weight / weights;
}

/* Only the sample profile, which follows them, is worth more than those runs, if the fewest would leave it room. */
static double end_of_allocators(const struct lab *lab, const struct step *next, const struct step *end)
{
	double wanted = allocator_runs * lab->run_seconds, room = lab->deadline - seconds_now();
	if (next < end && next->kind == REMEDY_PROFILE && !next->trial.detail &&
	    room - least_seconds(lab, next) >= wanted / 2)
		wanted = fmin(wanted, room - least_seconds(lab, next));
	return seconds_now() + wanted;
}

static struct error *take_step(struct search *search, struct step *step, const struct step *end)
{
	struct lab *lab = search->lab;
	if (!step->trial.detail && children_interrupted(&lab->children))
		step->trial.detail = "interrupted";
	if (!step->trial.detail && seconds_now() + least_seconds(lab, step) > lab->deadline)
		step->trial.detail = "the budget is too short";
	if (!step->trial.detail && step->kind >= REMEDY_PROFILE)
		step->trial.detail = search->flags_problem;
	if (step->trial.detail) {
		search_note(search, step->trial);
		return NULL;
	}
	double end_time = seconds_now() + seconds_for(lab, step, end);
	if (step->kind == REMEDY_ALLOCATOR)
		return try_memory(search, fmax(end_time, end_of_allocators(lab, step + 1, end)));
	if (step->kind == REMEDY_LAYOUT)
		return try_layout(search, step->layout, end_time);
	if (step->kind == REMEDY_LTO)
		return try_lto(search, end_time);
	return step->kind == REMEDY_PROFILE ? try_sample_profile(search, end_time) : try_propeller(search, end_time);
}

static void warn_of_short_budget(const struct lab *lab, const step_list *steps)
{
	double needed = seconds_now() - lab->started_at + least_confirming_runs * lab->run_seconds;
	VEC_EACH (step, steps)
		needed += step->trial.detail ? 0 : least_seconds(lab, step);
	if (needed > lab->request->budget_seconds)
		notices_add(
			lab->request->notices, NOTICE_WARNING,
			"a run takes %.1f s and a build %.0f s, so the budget cannot hold every remedy: shorten the "
			"workload, or give --budget %.0f",
			lab->run_seconds, lab->build_seconds, ceil(comfortable_factor * needed));
}

static struct error *search_remedies(struct search *search)
{
	struct lab *lab = search->lab;
	double end = lab->deadline;
	search_profile(search);
	AUTO_VEC step_list steps = plan(search);
	warn_of_short_budget(lab, &steps);
	VEC_EACH (step, &steps) {
		double budget = lab->request->budget_seconds;
		double confirming = fmin(fmax(confirming_runs * lab->run_seconds, least_confirming_share * budget),
		                         most_confirming_share * budget);
		lab->deadline = end - fmax(confirming, least_confirming_runs * lab->run_seconds);
		TRY(take_step(search, step, steps.items + steps.count));
	}
	lab->deadline = end;
	return search->best == &lab->original ? NULL : confirm(lab, search->tuning);
}

static struct error *tune_in(struct lab *lab, struct tuning *tuning)
{
	TRY(lab_open(lab));
	TRY(lab_learn_original(lab));
	struct search search = {lab, tuning, &lab->original};
	struct error *error = search_remedies(&search);
	VEC_FREE(&search.layouts);
	TRY(error);
	if (tuning->verdict == VERDICT_REFUTED)
		tuning->chosen = (struct setup){0};
	return results_write(lab, tuning);
}

struct error *tune(const struct tune_request *request, struct tuning *tuning)
{
	*tuning = (struct tuning){request};
	bool has_made_out;
	TRY(results_prepare(tuning, &has_made_out));
	struct lab lab = {request, &tuning->arena, .started_at = seconds_now()};
	lab.deadline = lab.started_at + (1 - closing_share) * request->budget_seconds;
	struct error *error = tune_in(&lab, tuning);
	lab_close(&lab);
	if (error && has_made_out)
		rmdir(tuning->out);
	tuning->interruption = lab.children.interruption;
	tuning->seconds_spent = seconds_now() - lab.started_at;
	return error;
}

void tuning_free(struct tuning *tuning)
{
	VEC_FREE(&tuning->findings);
	VEC_FREE(&tuning->trials);
	arena_free(&tuning->arena);
}
