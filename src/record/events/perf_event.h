/* The perf_event_open system call, and what its refusals mean. */
#pragma once
#include "record/events/event_plan.h"

/* Every event has these, and nothing else before the address, so that all records start and end alike. */
#define SAMPLE_COMMON_FIELDS                                                                                           \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

struct sample_start {
	struct perf_event_header header;
	uint64_t id, ip;
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu;
};

#if defined(__x86_64__)
#define SAMPLED_USER_REGISTERS UINT64_C(0xff0fff) /* The kernel refuses ds, es, fs and gs. */
#elif defined(__aarch64__)
#define SAMPLED_USER_REGISTERS ((UINT64_C(1) << 33) - 1)
#else
#define SAMPLED_USER_REGISTERS 0
#endif

/* A descriptor that closes on exec, or -1 with errno. */
int perf_event_open(struct perf_event_attr *attr, pid_t task, int cpu, int group);
/* The same, for the tasks of a cgroup, whose folder is open as `cgroup`. */
int perf_event_open_cgroup(struct perf_event_attr *attr, int cgroup, int cpu, int group);
/* For an event_host: asks this machine's kernel. */
int perf_event_try_group(const struct event_host *host, const struct chosen_event *events, size_t count);
NEVER_NULL struct error *perf_event_refusal(const struct chosen_event *event, int errnum, bool whole_system);
