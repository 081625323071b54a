/* What a file that starts in the middle of a recording needs of the time before: the threads' names and the mappings
 * of each living process. It follows the kernel's records, since /proc tells nothing of a process that has just ended
 * or called exec. */
#pragma once
#include "record/existing.h"

struct journal;

NEVER_NULL struct journal *journal_new(void);
void journal_free(struct journal *journal);
/* Changes may come out of order. Those of time 0 describe a process as /proc shows it. */
void journal_add(struct journal *journal, const struct change *change);
/* Nothing older than `time` is still to come. */
void journal_settle(struct journal *journal, uint64_t time);
/* Records were dropped, so any process may have changed unseen. */
void journal_doubt(struct journal *journal);
/* Forgets the tasks that the call before found gone, whose exits it was not told of. */
void journal_sweep(struct journal *journal);

/* Gives a process as the settled changes left it, at time 0. False unless that is all there is to know of it. */
bool journal_restate(const struct journal *journal, uint32_t pid, struct change_sink sink);
/* Gives the other changes, with their times. The sink may add more. */
void journal_repeat_unsettled(const struct journal *journal, struct change_sink sink);
