/* Builds a machine by replaying a recording's changes. */
#include "base/sort.h"
#include "base/table.h"
#include "process/history.h"

#include <sys/mman.h>

#define KERNEL_NAME "[kernel.kallsyms]"

struct current_state {
	uint32_t id;
	struct task_state state;
};

struct binary_of_path {
	const char *path; /* The recording keeps one copy of each. */
	const struct build_id *build_id;
};

/* A file in a process and in those that were forked from it. */
struct loaded_file {
	const char *path;
	const struct build_id *build_id;
	uint64_t inode, origin;
};

struct code_of_file {
	struct loaded_file file;
	struct mapped_code code;
};

/* A loader maps a file's data before its code, so its image is known only later. */
struct unplaced_mapping {
	const struct change *change;
	size_t mapping, file;
};

struct replay {
	struct machine *machine;
	struct image_set *images;
	struct table processes, threads; /* Of struct current_state. */
	struct table binaries;
	struct table files; /* Of struct code_of_file. */
	VEC(struct unplaced_mapping) unplaced;
	const struct build_id *kernel_build_id;
	uint32_t version;
};

static void set_state(struct replay *replay, struct table *current, task_history *history, uint32_t id,
                      struct task_state state)
{
	state.key = task_key(id, replay->version);
	((struct current_state *)table_add(current, &id, NULL))->state = state;
	VEC_PUSH(history, state);
}

static void set_space(struct replay *replay, uint32_t pid, uint32_t space)
{
	set_state(replay, &replay->processes, &replay->machine->processes, pid, (struct task_state){.space = space});
}

static void set_comm(struct replay *replay, uint32_t tid, const char *comm)
{
	set_state(replay, &replay->threads, &replay->machine->threads, tid, (struct task_state){.comm = comm});
}

static uint32_t space_of(const struct replay *replay, uint32_t pid)
{
	const struct current_state *process = table_find(&replay->processes, &pid);
	return process ? process->state.space : EMPTY_SPACE;
}

static uint32_t add_space(struct replay *replay, uint32_t parent)
{
	struct machine *machine = replay->machine;
	struct space space = {.parent = parent, .parent_version = replay->version};
	space.origin = parent == EMPTY_SPACE ? (uint32_t)machine->spaces.count : machine->spaces.items[parent].origin;
	/* A parent that has mapped nothing itself would only lengthen every search. */
	if (parent != EMPTY_SPACE && !machine->spaces.items[parent].ranges.count) {
		space.parent = machine->spaces.items[parent].parent;
		space.parent_version = machine->spaces.items[parent].parent_version;
	}
	VEC_PUSH(&machine->spaces, space);
	return (uint32_t)machine->spaces.count - 1;
}

static bool is_kernel_proper(const struct change *change)
{
	return strncmp(change->name, KERNEL_NAME, strlen(KERNEL_NAME) - 1) == 0;
}

static void place(const struct replay *replay, const struct change *change, struct mapped_code code,
                  struct mapping *mapping)
{
	bool is_kernel = mapping->is_kernel;
	const struct binary_of_path *listed = table_find(&replay->binaries, &change->name);
	const struct build_id *id = change->build_id ? change->build_id : listed ? listed->build_id : NULL;
	if (!id && is_kernel && is_kernel_proper(change))
		id = replay->kernel_build_id;
	struct recorded_mapping recorded = {
		.path = change->name,
		.build_id = id ? *id : (struct build_id){0},
		.start = change->start,
		.length = change->size,
		.page_offset = change->offset,
		.pid = change->pid,
		.inode = change->inode,
		.recorded_at = replay->machine->recording->written_at,
		.is_kernel = is_kernel,
		.kernel_release = replay->machine->recording->kernel_release,
		.code = code,
	};
	struct placed_image placed = image_set_place(replay->images, &recorded);
	mapping->image = placed.image;
	mapping->offset = placed.offset;
}

static void place_later(struct replay *replay, const struct change *change, uint32_t space)
{
	const struct machine *machine = replay->machine;
	struct loaded_file key = {change->name, change->build_id, change->inode, machine->spaces.items[space].origin};
	struct code_of_file *file = table_add(&replay->files, &key, NULL);
	if (!file->code.length && (change->protection & PROT_EXEC))
		file->code = (struct mapped_code){change->start, change->size, change->offset};
	VEC_PUSH(&replay->unplaced,
	         (struct unplaced_mapping){change, machine->mappings.count, table_index(&replay->files, file)});
}

static void place_the_rest(const struct replay *replay)
{
	VEC_EACH (unplaced, &replay->unplaced) {
		const struct code_of_file *file = table_at(&replay->files, unplaced->file);
		place(replay, unplaced->change, file->code, &replay->machine->mappings.items[unplaced->mapping]);
	}
}

/* Old versions of perf start the kernel's mapping at 0, with the true start as its offset. Where kernel addresses are
 * hidden from the user, start, offset and sometimes the size are all 0. */
static void trim_kernel_mapping(struct mapping *mapping, const struct change *change)
{
	uint64_t start = change->offset;
	if (!change->start.value && !start) {
		start = (uint64_t)1 << 63;
		mapping->end.value = UINT64_MAX;
	}
	if (start <= mapping->start.value || start >= mapping->end.value)
		return;
	mapping->offset = mapping_file_offset(mapping, (runtime_addr){start});
	mapping->start.value = start;
}

static void replay_mapping(struct replay *replay, const struct change *change, bool is_kernel)
{
	struct machine *machine = replay->machine;
	struct mapping mapping = {change->start, .path = change->name,
	                          .is_executable = is_kernel || (change->protection & PROT_EXEC),
	                          .is_kernel = is_kernel};
	if (is_kernel)
		place(replay, change, (struct mapped_code){0}, &mapping);
	if (__builtin_add_overflow(change->start.value, change->size, &mapping.end.value))
		mapping.end.value = UINT64_MAX;
	if (is_kernel && is_kernel_proper(change))
		trim_kernel_mapping(&mapping, change);
	uint32_t space = is_kernel ? KERNEL_SPACE : space_of(replay, change->pid);
	if (space == EMPTY_SPACE)
		space = change->pid == NO_TASK ? KERNEL_SPACE : add_space(replay, EMPTY_SPACE);
	set_space(replay, is_kernel ? NO_TASK : change->pid, space);
	if (!is_kernel)
		place_later(replay, change, space);
	machine->mapping_of_version[replay->version] = (uint32_t)machine->mappings.count;
	VEC_PUSH(&machine->mappings, mapping);
	VEC_PUSH(&machine->spaces.items[space].ranges,
	         (struct laid_range){mapping.start.value, mapping.end.value, replay->version});
}

static void replay_fork(struct replay *replay, const struct change *change)
{
	const struct current_state *parent = table_find(&replay->threads, &change->parent_tid);
	if (parent || table_find(&replay->threads, &change->tid))
		set_comm(replay, change->tid, parent ? parent->state.comm : NULL);
	if (change->pid != change->tid || change->pid == change->parent_pid || change->pid == NO_TASK)
		return;
	/* With this flag perf describes a process that was running already, and lists its mappings next. */
	bool inherits = !(change->misc & PERF_RECORD_MISC_FORK_EXEC);
	set_space(replay, change->pid,
	          add_space(replay, inherits ? space_of(replay, change->parent_pid) : EMPTY_SPACE));
}

static void replay_change(struct replay *replay, const struct change *change)
{
	unsigned mode = change->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	switch (change->kind) {
	case CHANGE_MAP:
		replay_mapping(replay, change, mode == PERF_RECORD_MISC_KERNEL);
		break;
	case CHANGE_KERNEL_SYMBOL:
		if (!(change->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
			replay_mapping(replay, change, true);
		break;
	case CHANGE_COMM:
		set_comm(replay, change->tid, change->name);
		if ((change->misc & PERF_RECORD_MISC_COMM_EXEC) && change->pid != NO_TASK)
			set_space(replay, change->pid, EMPTY_SPACE);
		break;
	case CHANGE_FORK:
		replay_fork(replay, change);
		break;
	case CHANGE_EXIT:
		/* A thread is still sampled while the kernel tears it down, and a reused id starts with a fork. */
		break;
	}
}

static void index_binaries(struct replay *replay)
{
	VEC_EACH (binary, &replay->machine->recording->binaries) {
		struct binary_of_path *entry = table_add(&replay->binaries, &binary->path, NULL);
		entry->build_id = &binary->build_id;
		/* The kernel is listed under the path of its vmlinux where perf found one. */
		if (strcmp(binary->path, KERNEL_NAME) == 0 ||
		    (binary->is_kernel && !replay->kernel_build_id && strstr(binary->path, "vmlinux")))
			replay->kernel_build_id = &binary->build_id;
	}
}

static uint64_t key_of_state(const void *state)
{
	return ((const struct task_state *)state)->key;
}

static void index_history(struct machine *machine)
{
	VEC_SORT_BY_KEY(&machine->processes, key_of_state, NULL);
	VEC_SORT_BY_KEY(&machine->threads, key_of_state, NULL);
	VEC_EACH (space, &machine->spaces) {
		space->index = range_index_build(space->ranges.items, space->ranges.count);
		VEC_FREE(&space->ranges);
	}
}

struct machine *machine_new(const struct recording *recording, struct image_set *images)
{
	struct machine *machine = memory_zeroed(1, sizeof(*machine));
	struct replay replay = {machine,
	                        images,
	                        TABLE_OF(struct current_state, id),
	                        TABLE_OF(struct current_state, id),
	                        TABLE_OF(struct binary_of_path, path),
	                        TABLE_OF(struct code_of_file, file)};
	machine->recording = recording;
	machine->mapping_of_version = memory_zeroed(recording->changes.count + 1, sizeof(uint32_t));
	while (machine->spaces.count <= KERNEL_SPACE)
		add_space(&replay, EMPTY_SPACE);
	index_binaries(&replay);
	VEC_EACH (change, &recording->changes) {
		replay.version++;
		replay_change(&replay, change);
	}
	place_the_rest(&replay);
	VEC_FREE(&replay.unplaced);
	table_free(&replay.files);
	table_free(&replay.processes);
	table_free(&replay.threads);
	table_free(&replay.binaries);
	index_history(machine);
	machine_restore_remapped_text(machine);
	return machine;
}

void machine_free(struct machine *machine)
{
	if (!machine)
		return;
	VEC_EACH (space, &machine->spaces)
		range_index_free(&space->index);
	VEC_FREE(&machine->spaces);
	VEC_FREE(&machine->mappings);
	VEC_FREE(&machine->processes);
	VEC_FREE(&machine->threads);
	free(machine->mapping_of_version);
	free(machine);
}
