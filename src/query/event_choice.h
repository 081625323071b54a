/* Which of a profile's events a command that adds them up should use. */
#pragma once
#include "query/selection.h"

/* Marks the event with this name, or without one the most sampled that is no helper; and in both cases the same event
 * on a hybrid CPU's other kinds of core, unless the name says which. `chosen` has a place for each event. False where
 * none has the name. */
bool events_choose(const struct selected *selected, const char *name, bool *chosen);
