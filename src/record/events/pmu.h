/* The machine's performance monitoring units, as sysfs describes them in bus/event_source/devices. */
#pragma once
#include "base/error.h"
#include "base/vec.h"
#include "record/events/cpu_list.h"

#include <linux/perf_event.h>

struct pmu {
	char *name, *folder;
	uint32_t type;
	bool is_core;
	struct cpu_list cpus; /* The online CPUs that have it. */
};

struct pmus {
	VEC(struct pmu) all; /* By name. */
	size_t core_count;   /* Above 1 on a hybrid CPU. */
	struct cpu_list online;
};

#define AUTO_PMUS CLEANUP(pmus_free)

/* `sysfs` is where that file system is mounted. */
void pmus_read(const char *sysfs, struct pmus *pmus);
void pmus_free(struct pmus *pmus);
const struct pmu *pmus_find(const struct pmus *pmus, const char *name);

/* Whether FOLDER/NAME exists, where FOLDER is "events", "format" or "caps". */
bool pmu_has(const struct pmu *pmu, const char *folder, const char *name);
/* What that file says, for the caller to free; or NULL. */
char *pmu_text(const struct pmu *pmu, const char *folder, const char *name);
/* Stores a value in the bits of config, config1 or config2 that the term names. `pmu` may be NULL. */
MUST_CHECK struct error *pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
                                      struct perf_event_attr *attr);
