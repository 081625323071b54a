/* Builds a machine by replaying a recording's changes. */
#include "base/sort.h"
#include "base/table.h"
#include "process/history.h"
#include "process/placing.h"

#include <stdatomic.h>
#include <sys/mman.h>

struct current_state {
	uint32_t id;
	struct task_state state;
};

struct replay {
	struct machine *machine;
	struct table processes, threads; /* Of struct current_state. */
	struct placer placer;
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
	if (parent != EMPTY_SPACE && !machine->spaces.items[parent].layers[LAYER_MAPPINGS].ranges.count) {
		space.parent = machine->spaces.items[parent].parent;
		space.parent_version = machine->spaces.items[parent].parent_version;
	}
	VEC_PUSH(&machine->spaces, space);
	return (uint32_t)machine->spaces.count - 1;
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
		place_kernel_mapping(&replay->placer, change, &mapping);
	if (__builtin_add_overflow(change->start.value, change->size, &mapping.end.value))
		mapping.end.value = UINT64_MAX;
	if (is_kernel && is_kernel_proper(change))
		trim_kernel_mapping(&mapping, change);
	uint32_t space = is_kernel ? KERNEL_SPACE : space_of(replay, change->pid);
	if (space == EMPTY_SPACE)
		space = change->pid == NO_TASK ? KERNEL_SPACE : add_space(replay, EMPTY_SPACE);
	set_space(replay, is_kernel ? NO_TASK : change->pid, space);
	struct space *owner = &machine->spaces.items[space];
	if (!is_kernel)
		place_later(&replay->placer, change, machine->mappings.count, owner->origin);
	if (!owner->program && change->name[0] == '/' && !is_plain_memory(change->name))
		owner->program = change->name;
	machine->mapping_of_version[replay->version] = (uint32_t)machine->mappings.count;
	VEC_PUSH(&machine->mappings, mapping);
	VEC_PUSH(&owner->layers[change->type == CHANGE_OF_REUSED_CODE ? LAYER_REUSED_CODE : LAYER_MAPPINGS].ranges,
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

static void merge_changes(struct machine *machine)
{
	const struct change *reuse = machine->reuses.items;
	size_t reuses_left = machine->reuses.count;
	VEC_RESERVE(&machine->changes, machine->recording->changes.count + reuses_left);
	VEC_EACH (change, &machine->recording->changes) {
		for (; reuses_left && moment_before(reuse->moment, change->moment); reuses_left--)
			VEC_PUSH(&machine->changes, reuse++);
		VEC_PUSH(&machine->changes, change);
	}
	for (; reuses_left; reuses_left--)
		VEC_PUSH(&machine->changes, reuse++);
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
		for (struct layer *layer = space->layers; layer < space->layers + LAYER_COUNT; layer++) {
			layer->index = range_index_build(layer->ranges.items, layer->ranges.count);
			VEC_FREE(&layer->ranges);
		}
	}
}

struct machine *machine_new(const struct recording *recording, struct image_set *images)
{
	static atomic_uint_fast64_t last_serial;
	struct machine *machine = memory_zeroed(1, sizeof(*machine));
	struct replay replay = {machine, TABLE_OF(struct current_state, id), TABLE_OF(struct current_state, id)};
	placer_init(&replay.placer, recording, images);
	machine->recording = recording;
	machine->serial = ++last_serial;
	machine->reuses = replay.placer.jits.reuses;
	replay.placer.jits.reuses = (change_vec){0};
	merge_changes(machine);
	machine->mapping_of_version = memory_zeroed(machine->changes.count + 1, sizeof(uint32_t));
	while (machine->spaces.count <= KERNEL_SPACE)
		add_space(&replay, EMPTY_SPACE);
	VEC_EACH (change, &machine->changes) {
		replay.version++;
		replay_change(&replay, *change);
	}
	placer_finish(&replay.placer, machine->mappings.items);
	placer_free(&replay.placer);
	table_free(&replay.processes);
	table_free(&replay.threads);
	index_history(machine);
	machine_restore_moved_text(machine, image_set_notices(images));
	return machine;
}

void machine_free(struct machine *machine)
{
	if (!machine)
		return;
	VEC_EACH (space, &machine->spaces)
		for (unsigned layer = 0; layer < LAYER_COUNT; layer++)
			range_index_free(&space->layers[layer].index);
	VEC_FREE(&machine->changes);
	VEC_FREE(&machine->reuses);
	VEC_FREE(&machine->spaces);
	VEC_FREE(&machine->mappings);
	VEC_FREE(&machine->processes);
	VEC_FREE(&machine->threads);
	free(machine->mapping_of_version);
	free(machine);
}
