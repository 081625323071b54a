#include "record/events/event_names.h"

#include "base/memory.h"

#include <stdint.h>
#include <string.h>

static const struct {
	uint32_t type, config;
	const char *name, *alias;
} named_events[] = {
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles", "cpu-cycles"},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "instructions"},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, "cache-references"},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "cache-misses"},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches", "branch-instructions"},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, "branch-misses"},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, "bus-cycles"},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend", "idle-cycles-frontend"},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stalled-cycles-backend", "idle-cycles-backend"},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, "task-clock"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, "page-faults", "faults"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches", "cs"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations", "migrations"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS, "alignment-faults"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS, "emulation-faults"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES, "cgroup-switches"},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, "dummy"},
};

/* By perf_hw_cache_id; and by perf_hw_cache_op_id, then perf_hw_cache_op_result_id. */
static const char *const caches[] = {"L1-dcache-", "L1-icache-", "LLC-", "dTLB-", "iTLB-", "branch-", "node-"};
static const char *const cache_outcomes[][2] = {
	{"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};

static bool cache_event_named(const char *name, struct perf_event_attr *attr)
{
	for (size_t cache = 0; cache < COUNT_OF(caches); cache++) {
		size_t length = strlen(caches[cache]);
		if (strncasecmp(name, caches[cache], length) != 0)
			continue;
		for (size_t outcome = 0; outcome < 2 * COUNT_OF(cache_outcomes); outcome++) {
			if (strcasecmp(name + length, cache_outcomes[outcome / 2][outcome % 2]) != 0)
				continue;
			attr->type = PERF_TYPE_HW_CACHE;
			attr->config = cache | outcome / 2 << 8 | outcome % 2 << 16;
			return true;
		}
	}
	return false;
}

bool generic_event_named(const char *name, struct perf_event_attr *attr)
{
	for (size_t index = 0; index < COUNT_OF(named_events); index++) {
		const char *alias = named_events[index].alias;
		if (strcasecmp(name, named_events[index].name) == 0 || (alias && strcasecmp(name, alias) == 0)) {
			attr->type = named_events[index].type;
			attr->config = named_events[index].config;
			return true;
		}
	}
	return cache_event_named(name, attr);
}
