/* Evidence from other functions. Each is analysed once, by itself, so that no answer depends on who asked first. */
#pragma once
#include "typeflow/function.h"

/* Keeps what a solution of DEPTH_LOCAL shows, which spares a second analysis when another function asks. */
const struct summary *summary_keep(const struct solution *solution);

/* Notes the nodes that are worth asking other functions about. */
void find_unexplained(struct solution *solution);
/* Adds facts for the parameters that every caller passes the same kind of object in. */
void seed_from_callers(struct solution *solution);
/* Adds what the callee's code shows that it takes in `reg`, where the caller knows little of `value`. */
void summary_add_parameter(const struct solution *solution, const struct call *call, uint8_t reg, struct value value,
                           struct views *views);
/* Adds what the callee's code shows that it returns. */
void summary_add_result(const struct solution *solution, const struct call *call, struct views *views);
