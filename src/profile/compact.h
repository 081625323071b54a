/* A compact profile grows with the code that ran, and not with the recordings: its counts are whole, but it has no
 * hosts, process or thread ids, CPUs, times or data addresses. */
#pragma once
#include "profile/profile.h"

/* With more recordings, a saved profile is compact unless the user says otherwise. Up to here their detail is some
 * tens of megabytes, and single processes are still worth telling apart. */
enum { DETAILED_RECORDING_LIMIT = 100 };

enum compaction { COMPACT_NEVER, COMPACT_IF_MANY, COMPACT_ALWAYS };

/* It depends only on what has been merged, and holds for all that this is merged into. */
bool profile_should_compact(const struct profile *profile, enum compaction compaction);
/* Finish the profile afterwards. */
void profile_compact(struct profile *profile);
