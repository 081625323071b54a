/* What each process's JIT compiler said of its code, and when one function took the place of another. */
#pragma once
#include "base/table.h"
#include "perfdata/attachment.h"
#include "process/machine.h"

struct jit_process {
	uint32_t pid;
	struct jit_names names;
	struct span kept_dump;
	uint64_t clock_offset; /* CLOCK_MONOTONIC minus the recording's clock, or 0. */
	struct jit_dump dump;
	char *dump_from_file;
	bool is_dump_read;
};

/* The `type` of a CHANGE_MAP for code that replaces other code. Its offset is its link address. */
enum { CHANGE_OF_REUSED_CODE = UINT32_MAX };

typedef VEC(struct change) change_vec;

struct jit_history {
	struct table processes;
	change_vec reuses; /* By moment. */
};

/* The attachments must outlive it. */
struct jit_history jit_history_read(const struct recording *recording, struct attachments attachments,
                                    struct image_set *images);
void jit_history_free(struct jit_history *history);
/* Or NULL. */
const struct jit_names *jit_history_names(const struct jit_history *history, uint32_t pid);
