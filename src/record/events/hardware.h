/* Which of its events each kind of CPU samples memory and taken branches with. The lists are in perf's syntax, for the
 * caller to free, and empty where there is no such event. */
#pragma once
#include "record/events/pmu.h"

enum cpu_vendor { VENDOR_OTHER, VENDOR_INTEL, VENDOR_AMD };

/* By its PMUs alone: a virtual machine that shows none is VENDOR_OTHER. */
enum cpu_vendor cpu_vendor_of(const struct pmus *pmus);

NEVER_NULL char *memory_event_list(const struct pmus *pmus, uint32_t load_latency);
NEVER_NULL char *taken_branch_event_list(const struct pmus *pmus);

/* Whether the CPU keeps branch records, for one event or another. */
bool has_branch_records(const struct pmus *pmus);
/* Zen 3's kind, which works only with its own event, at a fixed period, and unfiltered. */
bool has_brs(const struct pmus *pmus);
/* Whether AMD's IBS would sample the event. The core PMU hands it every precise one. */
bool is_sampled_by_ibs(const struct pmus *pmus, const struct perf_event_attr *attr);
