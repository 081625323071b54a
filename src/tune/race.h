/* Inside tune/: times setups against one another. Each round runs all of them once, in a random order. */
#pragma once
#include "tune/lab.h"

/* A smaller gain is not worth a change, and the placement of code or of the environment alone can cause it. */
#define LEAST_GAIN 0.01

/* Fewer rounds show nothing of the noise. */
enum { LEAST_ROUNDS = 4 };

struct contender {
	struct trial trial;
	struct setup setup; /* Built. */
	bool is_in;
};

/* Sets each trial's outcome, dropping contenders as soon as they fall behind. `*winner` is NULL unless one probably
 * beats `holder`. It ends by `end_time` where LEAST_ROUNDS allow, and fails only if `holder` does. */
MUST_CHECK struct error *race(struct lab *lab, const struct setup *holder, struct contender *contenders, size_t count,
                              double end_time, struct contender **winner);
/* Times `tuning->chosen` against the original on fresh runs, and sets the verdict. */
MUST_CHECK struct error *confirm(struct lab *lab, struct tuning *tuning);
/* Marks the trial as failed or, where the lab must stop, as not tried. Frees the error. */
void trial_fail(struct lab *lab, struct trial *trial, struct error *error);
