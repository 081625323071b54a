/* The files in which JIT compilers name their code, kept in the recording. They are opened while the process lives,
 * since its container's /tmp goes with it, and read when it or the recording ends. */
#pragma once
#include "base/table.h"
#include "perfdata/attachment.h"

struct jit_files {
	struct table processes;
	uint64_t started_at, next_look; /* By the wall clock, and by the monotonic one. */
};

struct jit_output {
	struct writer *writer;
	struct record_source source;
	struct notices *notices;
	uint64_t clock_offset; /* CLOCK_MONOTONIC minus the recording's clock. */
};

void jit_files_init(struct jit_files *files);
void jit_files_free(struct jit_files *files);
void jit_files_note_mapping(struct jit_files *files, const struct change *mapping);
void jit_files_note_sampled(struct jit_files *files, uint32_t pid);
/* Writes those of the processes that have ended, or with `is_last` of all. It may be called often. */
void jit_files_collect(struct jit_files *files, const struct jit_output *output, bool is_last);
