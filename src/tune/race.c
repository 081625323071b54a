#include "tune/race.h"

#include "base/clock.h"

#include <math.h>
#include <sys/random.h>

enum {
	ROUNDS_TO_WIN = 6,
	ROUNDS_TO_PART_WINNERS = 12, /* Those that are still level then are as good as one another. */
	ROUND_LIMIT = 30,
	LEAST_CONFIRMING_PAIRS = 16,
	PAIR_LIMIT = 60,
};
/* Choosing may be bold, since the fresh runs catch a lucky choice; but what is dropped is lost. */
static const double keeping_confidence = 0.6, dropping_confidence = 0.8, reported_confidence = 0.95;
/* A gain of this many standard errors is confirmed 97 times in 100. */
static const double errors_to_confirm = 4;

struct lane {
	const struct setup *setup;
	struct contender *contender; /* NULL for the holder. */
	double seconds[PAIR_LIMIT], bytes[PAIR_LIMIT];
};

/* The holder has the first lane. */
struct track {
	struct lab *lab;
	struct lane *lanes;
	size_t count, rounds;
};

void trial_fail(struct lab *lab, struct trial *trial, struct error *error)
{
	trial->outcome = lab_must_stop(lab) ? TRIAL_NOT_TRIED : TRIAL_FAILED;
	trial->detail = arena_format(lab->arena, "%s%s%s", error->message, error->cure ? "\n" : "",
	                             error->cure ? error->cure : "");
	error_free(error);
}

static bool is_running(const struct lane *lane)
{
	return !lane->contender || lane->contender->is_in;
}

static size_t running_count(const struct track *track)
{
	size_t count = 0;
	for (size_t i = 0; i < track->count; i++)
		count += is_running(&track->lanes[i]);
	return count;
}

static void shuffle(size_t *order, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t random = 0;
		__attribute__((unused)) ssize_t size = getrandom(&random, sizeof(random), 0);
		order[i] = order[random % (i + 1)];
		order[random % (i + 1)] = i;
	}
}

/* A round that is cut short does not count. */
static struct error *run_round(struct track *track)
{
	AUTO_FREE size_t *order = memory_zeroed(track->count, sizeof(*order));
	shuffle(order, track->count);
	for (size_t i = 0; i < track->count; i++) {
		struct lane *lane = &track->lanes[order[i]];
		if (!is_running(lane))
			continue;
		struct measurement taken = {0};
		struct error *error = lab_measure(track->lab, lane->setup, lane->contender && !track->rounds, &taken);
		if (error && lab_must_stop(track->lab)) {
			error_free(error);
			return NULL;
		}
		if (error && !lane->contender)
			return error;
		if (error) {
			trial_fail(track->lab, &lane->contender->trial, error);
			lane->contender->is_in = false;
		}
		lane->seconds[track->rounds] = taken.seconds;
		lane->bytes[track->rounds] = taken.bytes;
	}
	track->rounds++;
	return NULL;
}

static struct paired_change change_from(const struct track *track, const struct lane *old, const struct lane *new,
                                        double confidence)
{
	return paired_change_of(old->seconds, new->seconds, track->rounds, confidence);
}

static bool gains(struct paired_change change)
{
	return change.high < 0 && change.estimate <= -LEAST_GAIN;
}

/* NULL once none is in. */
static struct lane *leader_of(const struct track *track)
{
	struct lane *leader = NULL;
	for (struct lane *lane = track->lanes + 1; lane < track->lanes + track->count; lane++)
		if (is_running(lane) && (!leader || change_from(track, leader, lane, reported_confidence).estimate < 0))
			leader = lane;
	return leader;
}

static void drop_laggards(const struct track *track)
{
	const struct lane *leader = leader_of(track);
	for (struct lane *lane = track->lanes + 1; lane < track->lanes + track->count; lane++) {
		if (!is_running(lane))
			continue;
		struct trial *trial = &lane->contender->trial;
		trial->change = change_from(track, track->lanes, lane, reported_confidence);
		trial->outcome = gains(change_from(track, track->lanes, lane, keeping_confidence)) ? TRIAL_OUTDONE
		                                                                                   : TRIAL_NO_GAIN;
		lane->contender->is_in =
			change_from(track, track->lanes, lane, dropping_confidence).low < -LEAST_GAIN &&
			change_from(track, leader, lane, dropping_confidence).low <= 0;
	}
}

static bool is_decided(const struct track *track)
{
	const struct lane *leader = leader_of(track);
	size_t needed = running_count(track) == 2 ? ROUNDS_TO_WIN : ROUNDS_TO_PART_WINNERS;
	return !leader || (track->rounds >= needed && gains(leader->contender->trial.change));
}

static void show_round(const struct track *track, const char *task, size_t total)
{
	const struct progress *progress = &track->lab->request->progress;
	if (progress->show)
		progress->show(progress->context, task, track->rounds + !total, total);
}

struct error *race(struct lab *lab, const struct setup *holder, struct contender *contenders, size_t count,
                   double end_time, struct contender **winner)
{
	AUTO_FREE struct lane *lanes = memory_zeroed(count + 1, sizeof(*lanes));
	struct track track = {lab, lanes, count + 1};
	lanes->setup = holder;
	for (size_t i = 0; i < count; i++) {
		lanes[i + 1].setup = &contenders[i].setup;
		lanes[i + 1].contender = &contenders[i];
		contenders[i].is_in = true;
	}
	while (track.rounds < ROUND_LIMIT && !is_decided(&track) && !lab_must_stop(lab)) {
		double round_seconds = (double)running_count(&track) * lab->run_seconds;
		if (track.rounds >= LEAST_ROUNDS && seconds_now() + round_seconds > end_time)
			break;
		show_round(&track, "Round", 0);
		TRY(run_round(&track));
		if (track.rounds >= LEAST_ROUNDS || (track.rounds >= 2 && lab_must_stop(lab)))
			drop_laggards(&track);
	}
	struct lane *leader = leader_of(&track);
	*winner = leader && leader->contender->trial.outcome == TRIAL_OUTDONE ? leader->contender : NULL;
	for (struct contender *each = contenders; each < contenders + count; each++) {
		if (each->trial.outcome == TRIAL_NOT_TRIED)
			each->trial.detail = lab->children.interruption ? "interrupted" : "the budget ran out";
		else if (each->trial.outcome == TRIAL_OUTDONE && (!*winner || each == *winner))
			each->trial.outcome = *winner ? TRIAL_KEPT : TRIAL_NO_GAIN;
		if (each->trial.outcome == TRIAL_NO_GAIN && each->is_in && !*winner && track.rounds < ROUND_LIMIT)
			each->trial.outcome = TRIAL_UNCLEAR;
	}
	return NULL;
}

/* The number follows the noise, and never the fresh runs' gain: stopping once that looks good would favour luck. */
static size_t pairs_to_confirm(const struct tuning *tuning, double spread)
{
	double gain = 0;
	VEC_EACH (trial, &tuning->trials) {
		if (trial->outcome == TRIAL_KEPT) {
			gain -= log1p(trial->change.estimate);
			spread = fmax(spread, trial->change.spread);
		}
	}
	/* What was chosen for looking good probably gains less than it seemed to. */
	double needed = pow(errors_to_confirm * spread / (gain / 2), 2);
	return (size_t)fmin(fmax(needed, LEAST_CONFIRMING_PAIRS), PAIR_LIMIT);
}

struct error *confirm(struct lab *lab, struct tuning *tuning)
{
	struct contender chosen = {{"all that were kept, together"}, tuning->chosen, true};
	struct lane lanes[] = {{&lab->original}, {&chosen.setup, &chosen}};
	struct track track = {lab, lanes, COUNT_OF(lanes)};
	size_t pairs = pairs_to_confirm(tuning, 0);
	if (!lab_must_stop(lab))
		lab_say(lab, "Confirming on fresh pairs of runs");
	while (track.rounds < pairs && chosen.is_in && !lab_must_stop(lab) &&
	       seconds_now() + 2 * lab->run_seconds < lab->deadline) {
		show_round(&track, "Confirming", pairs);
		TRY(run_round(&track));
		if (track.rounds == LEAST_CONFIRMING_PAIRS && chosen.is_in)
			pairs = pairs_to_confirm(tuning,
			                         change_from(&track, &lanes[0], &lanes[1], reported_confidence).spread);
	}
	tuning->lacked_pairs = track.rounds < pairs;
	if (!chosen.is_in)
		VEC_PUSH(&tuning->trials, chosen.trial);
	tuning->verdict = chosen.is_in ? VERDICT_UNCONFIRMED : VERDICT_REFUTED;
	if (!chosen.is_in || track.rounds < LEAST_ROUNDS)
		return NULL;
	tuning->change = change_from(&track, &lanes[0], &lanes[1], reported_confidence);
	tuning->seconds_before = geometric_mean(lanes[0].seconds, track.rounds);
	tuning->bytes_before = geometric_mean(lanes[0].bytes, track.rounds);
	tuning->bytes_after = geometric_mean(lanes[1].bytes, track.rounds);
	if (gains(tuning->change))
		tuning->verdict = VERDICT_FASTER;
	else if (!lab->children.interruption)
		tuning->verdict = VERDICT_REFUTED;
	return NULL;
}
