/* How a machine is stored, for the files of this folder.
 *
 * Time is counted in versions: version n is the state after the first n changes. Nothing is ever
 * removed or copied: a later mapping covers an earlier one, and a forked child refers to its parent's past. */
#pragma once
#include "process/jit_history.h"
#include "process/range_index.h"

enum { EMPTY_SPACE, KERNEL_SPACE };

/* A JIT compiler changes the protection of its memory at will, so its functions lie in a layer of their own. */
enum { LAYER_MAPPINGS, LAYER_REUSED_CODE, LAYER_COUNT };

struct layer {
	VEC(struct laid_range) ranges; /* Their turns are versions. Only until the index is built. */
	struct range_index index;
};

/* One process's mappings, from a fork or an exec to the next exec. */
struct space {
	struct layer layers[LAYER_COUNT];
	const char *program; /* The path of the first file that it mapped. */
	uint32_t parent, parent_version;
	uint32_t origin; /* The space that it was forked from, through any number of forks; or itself. */
};

/* What a process or a thread had from one version on. */
struct task_state {
	uint64_t key; /* The id above the version. */
	union {
		uint32_t space;
		const char *comm;
	};
};

typedef VEC(struct task_state) task_history;

struct machine {
	const struct recording *recording;
	uint64_t serial;
	VEC(const struct change *) changes; /* The recording's, and those in `reuses`, by moment. */
	change_vec reuses;
	VEC(struct space) spaces;
	VEC(struct mapping) mappings;
	uint32_t *mapping_of_version;    /* The one that the version's last change made. */
	task_history processes, threads; /* Sorted. The kernel is the process NO_TASK. */
};

/* An answer, and the addresses that it holds for. */
struct found_mapping {
	const struct mapping *mapping;
	uint64_t first, last;
	uint32_t version; /* That made the mapping. */
};

struct change_order machine_changes(const struct machine *machine);
struct thread machine_thread_in_version(const struct machine *machine, uint32_t pid, uint32_t tid, uint32_t version);
struct found_mapping address_space_search(struct address_space space, runtime_addr address);

/* A program that moves its text, as onto huge pages, leaves anonymous memory where the file was mapped. Gives such
 * mappings their file again. */
void machine_restore_moved_text(struct machine *machine, struct notices *notices);

static inline uint64_t task_key(uint32_t id, uint32_t version)
{
	return (uint64_t)id << 32 | version;
}
