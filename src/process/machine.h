/* The recorded machine over time: which command each thread ran, and what was mapped where, at any moment.
 * It is built once from a recording's changes, and is then read-only, so any thread may ask about any moment. */
#pragma once
#include "image/image_set.h"
#include "perfdata/recording.h"

struct machine;

struct mapping {
	runtime_addr start, end;
	file_offset offset; /* Of `start`. */
	struct image *image;
	const char *path; /* As recorded. */
	bool is_executable, is_kernel;
};

/* What one process, and the kernel, had mapped at one moment. A plain value: equal values have equal mappings, so it
 * serves as a cache key within one machine. */
struct address_space {
	const struct machine *machine;
	uint32_t space, version;
};

struct thread {
	uint32_t pid, tid;
	const char *comm; /* NULL where it is not known; perf then shows ":TID". Lives as long as the recording. */
	struct address_space space;
};

/* The recording and the images must outlive it. */
struct machine *machine_new(const struct recording *recording, struct image_set *images);
void machine_free(struct machine *machine);
/* Never 0, and unlike its address never that of an earlier machine. */
uint64_t machine_serial(const struct machine *machine);

/* A thread that the recording never describes has its process's mappings, and no name. */
struct thread machine_thread_at(const struct machine *machine, uint32_t pid, uint32_t tid, struct moment moment);

struct mapping_list {
	const struct mapping *items;
	size_t count;
};
/* Of every process and the kernel, in the order of time. */
struct mapping_list machine_mappings(const struct machine *machine);
/* For each of those, whether one of these spaces made it or may have inherited it. The caller frees the array. */
bool *machine_mark_mappings(const struct machine *machine, const uint32_t *spaces, size_t count);

static inline file_offset mapping_file_offset(const struct mapping *mapping, runtime_addr address)
{
	return (file_offset){address.value - mapping->start.value + mapping->offset.value};
}

/* For code. False where the binary was not found, or has no segment there. It opens the binary on first use. */
bool mapping_link_address(const struct mapping *mapping, runtime_addr address, link_addr *link);
