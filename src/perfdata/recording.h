/* Reads perf.data: a file, a pipe or a --threads directory, compressed or not.
 *
 * Opening goes through the input once. It keeps the few records that describe processes, and notes where the
 * samples lie. The samples can then be read any number of times, in parallel or in order, and are never kept. */
#pragma once
#include "base/build_id.h"
#include "base/notices.h"
#include "base/vec.h"
#include "base/workers.h"
#include "perfdata/epoch.h"
#include "perfdata/heap.h"

/* A change to a thread or to an address space. */
struct change {
	struct moment moment;
	uint64_t time; /* As recorded, or 0. */
	enum { CHANGE_MAP, CHANGE_COMM, CHANGE_FORK, CHANGE_EXIT, CHANGE_KERNEL_SYMBOL } kind;
	uint32_t type; /* Of its record: PERF_RECORD_MMAP2, ... */
	uint16_t misc; /* Its record's: the mode, and flags such as PERF_RECORD_MISC_COMM_EXEC. */
	uint32_t pid, tid, cpu;
	uint32_t parent_pid, parent_tid;
	const char *name; /* The path, the command or the symbol. Untrusted text. */
	runtime_addr start;
	uint64_t size, offset;
	uint32_t protection, flags; /* As for mmap(). PERF_RECORD_MMAP tells only whether it is executable. */
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	const struct build_id *build_id; /* From the record itself, or NULL. */
};

/* From the recording's table of build ids. */
struct recorded_binary {
	const char *path;
	struct build_id build_id;
	bool is_kernel;
};

/* Strings are untrusted text, and NULL where the recording does not say. */
struct recording {
	const char *path; /* "standard input" for "-". */
	VEC(struct event) events;
	VEC(struct change) changes; /* By moment. */
	VEC(struct recorded_binary) binaries;
	enum arch arch;
	const char *arch_name; /* As uname -m gives it. Without one, `arch` is a guess: this machine's. */
	const char *host_name, *kernel_release, *recorder_version, *cpu_description;
	const char *labels; /* See base/labels.h. */
	VEC(const char *) command_line;
	uint32_t cpu_count, cache_line_size; /* Or 0. */
	uint64_t first_time, last_time;      /* Of samples; 0 without times. */
	uint64_t written_at;                 /* See file_changed_at(); 0 for a pipe. */
	uint64_t to_wall_clock;              /* Added to a time, it gives the nanoseconds since 1970; or 0. */
	uint64_t record_counts[RECORD_TYPE_COUNT];
	uint64_t unknown_records, unknown_features;
	uint64_t lost;                                  /* Samples that the kernel dropped, of all events. */
	struct attachment_piece *last_attachment_piece; /* See attachment.h. */
	struct recorded_heap heap;
	struct recording_source *source;
};

#define AUTO_RECORDING CLEANUP(recording_close_pointee)

/* "-" is standard input. A cut or damaged recording opens with a NOTICE_PARTIAL, and has every whole sample up to
 * the damage. */
MUST_CHECK struct error *recording_open(const char *path, const struct workers *workers, struct notices *notices,
                                        struct recording **recording);
void recording_close(struct recording *recording);

static inline void recording_close_pointee(struct recording **recording)
{
	recording_close(*recording);
}

/* Returns false to stop early. `worker` is below workers->count, and no two calls with the same one overlap. */
typedef bool sample_visitor(void *context, const struct sample *sample, unsigned worker);

/* Visits every sample, in parallel and in no particular order. `task` names the work for the progress line. */
void recording_read(const struct recording *recording, const struct workers *workers, const char *task,
                    sample_visitor *visit, void *context);
/* The same, but faster for a visitor that never stops, and asks only for a sample's event, task, mode, precision, `ip`,
 * period, weight, arrays and epoch. Samples that differ in nothing else but the period may come as one, with the sum of
 * their periods, and their epoch's first moment. */
void recording_read_folded(const struct recording *recording, struct change_order changes,
                           const struct workers *workers, const char *task, sample_visitor *visit, void *context);
/* Visits every sample by its moment, on the calling thread, as worker 0. */
void recording_read_in_order(const struct recording *recording, sample_visitor *visit, void *context);

/* As `perf report --stats` names it: "MMAP2". NULL for a type that is not known. */
const char *record_type_name(uint32_t type);
/* The number of samples of each event, in an array that the caller frees. */
uint64_t *recording_count_samples(const struct recording *recording, const struct workers *workers);
