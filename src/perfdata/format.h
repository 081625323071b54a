/* The perf.data file format: what the reader and the writer share beyond the kernel's <linux/perf_event.h>. */
#pragma once
#include "base/own_files.h"

#include <linux/perf_event.h>
#include <stdint.h>

struct file_section {
	uint64_t offset, size;
};

/* A pipe's header ends after `size`. A table of one section for each feature bit follows the data. */
struct file_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size; /* Of one entry of `attrs`: a perf_event_attr, then the section that holds its ids. */
	struct file_section attrs, data, event_types;
	uint64_t features[4];
};

enum { PIPE_HEADER_SIZE = 16, FEATURE_BIT_COUNT = 256 };

/* Those that perf adds to the kernel's, and the kernel's since Linux 6.1. */
enum record_type {
	RECORD_CALLCHAIN_DEFERRED = 22,
	RECORD_FIRST_USER_TYPE = 64,
	RECORD_HEADER_ATTR = 64,
	RECORD_HEADER_EVENT_TYPE,
	RECORD_HEADER_TRACING_DATA,
	RECORD_HEADER_BUILD_ID,
	RECORD_FINISHED_ROUND,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_AUXTRACE_ERROR,
	RECORD_THREAD_MAP,
	RECORD_CPU_MAP,
	RECORD_STAT_CONFIG,
	RECORD_STAT,
	RECORD_STAT_ROUND,
	RECORD_EVENT_UPDATE,
	RECORD_TIME_CONV,
	RECORD_HEADER_FEATURE,
	RECORD_COMPRESSED,
	RECORD_FINISHED_INIT,
	RECORD_COMPRESSED2,
	RECORD_BPF_METADATA,
	RECORD_SCHEDSTAT_CPU,
	RECORD_SCHEDSTAT_DOMAIN,
	RECORD_TYPE_COUNT,
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_CPU_DOMAIN_INFO,
	FEATURE_E_MACHINE,
	FEATURE_CACHE_LINE_SIZE,
	FEATURE_COUNT,
};

enum {
	MISC_BUILD_ID_SIZE = 1 << 15,    /* In a build id record: the byte after the 20 of the id is its size. */
	MISC_LOST_SAMPLES_BPF = 1 << 15, /* The samples were dropped on purpose, by a filter. */
	BRANCH_SAMPLE_COUNTERS = 1 << 19,
	EVENT_UPDATE_NAME = 2,
	COMPRESSION_ZSTD = 1,
};

/* In a call chain: the next word is the cookie of a RECORD_CALLCHAIN_DEFERRED. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
