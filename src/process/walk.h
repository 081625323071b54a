/* Walks a recording's samples, each with its thread and the mapping of its address. */
#pragma once
#include "process/machine.h"

struct located_sample {
	const struct sample *sample;
	const struct recording *recording;
	struct thread thread;
	const struct mapping *mapping; /* Of sample->ip, or NULL. */
	unsigned worker;               /* Index per-worker state by it: no two calls with the same one overlap. */
	struct mapping_cache *cache;
};

/* Returns false to stop early. */
typedef bool located_visitor(void *context, const struct located_sample *located);

/* In parallel and in no particular order. `task` names the work for the progress line, and may be NULL. */
void machine_walk(const struct machine *machine, const struct workers *workers, const char *task,
                  located_visitor *visit, void *context);
/* The same, on the terms of recording_read_folded(). */
void machine_walk_folded(const struct machine *machine, const struct workers *workers, const char *task,
                         located_visitor *visit, void *context);
/* In time order, on the calling thread. To show recording->changes among the samples, merge them in by moment. */
void machine_walk_in_order(const struct machine *machine, located_visitor *visit, void *context);

/* The mapping at `address` in the sample's process, or else the kernel's; or NULL. Later mappings may cover part of
 * one, so an address inside it is not always its own. It goes through the worker's cache: for frames and branches. */
const struct mapping *located_find(const struct located_sample *located, runtime_addr address);
