/* Questions to a machine. */
#include "process/history.h"

#include <sys/param.h>

uint64_t machine_serial(const struct machine *machine)
{
	return machine->serial;
}

struct change_order machine_changes(const struct machine *machine)
{
	return (struct change_order){machine->changes.items, machine->changes.count};
}

static const struct task_state *state_at(const task_history *history, uint32_t id, uint32_t version)
{
	const struct task_state *state = VEC_FLOOR(history, key, task_key(id, version));
	return state && state->key >> 32 == id ? state : NULL;
}

/* As in perf, a thread's first name also holds for the time before it. */
static const char *comm_at(const task_history *threads, uint32_t tid, uint32_t version)
{
	const struct task_state *state = VEC_FLOOR(threads, key, task_key(tid, version));
	if (state && state->key >> 32 == tid)
		return state->comm;
	size_t next = state ? (size_t)(state - threads->items) + 1 : 0;
	if (next < threads->count && threads->items[next].key >> 32 == tid)
		return threads->items[next].comm;
	return tid == 0 ? "swapper" : NULL;
}

struct thread machine_thread_in_version(const struct machine *machine, uint32_t pid, uint32_t tid, uint32_t version)
{
	const struct task_state *process = state_at(&machine->processes, pid, version);
	const struct task_state *kernel = state_at(&machine->processes, NO_TASK, version);
	/* Other processes' changes leave the value alone, so that caches keyed by it stay warm. */
	uint32_t changed = MAX(process ? (uint32_t)process->key : 0, kernel ? (uint32_t)kernel->key : 0);
	struct address_space space = {machine, process ? process->space : EMPTY_SPACE, changed};
	return (struct thread){pid, tid, comm_at(&machine->threads, tid, version), space};
}

struct thread machine_thread_at(const struct machine *machine, uint32_t pid, uint32_t tid, struct moment moment)
{
	return machine_thread_in_version(machine, pid, tid, epoch_at(machine_changes(machine), moment).version);
}

static bool search_with_ancestors(struct address_space at, unsigned layer, runtime_addr address,
                                  struct found_mapping *found)
{
	while (at.space != EMPTY_SPACE) {
		const struct space *space = &at.machine->spaces.items[at.space];
		uint32_t version = range_index_find(&space->layers[layer].index, address.value, at.version,
		                                    &found->first, &found->last);
		if (version) {
			found->version = version;
			found->mapping = &at.machine->mappings.items[at.machine->mapping_of_version[version]];
			return true;
		}
		at.space = space->parent;
		at.version = MIN(at.version, space->parent_version);
	}
	return false;
}

struct found_mapping address_space_search(struct address_space space, runtime_addr address)
{
	struct found_mapping found = {NULL, 0, UINT64_MAX};
	if (!search_with_ancestors(space, LAYER_MAPPINGS, address, &found))
		search_with_ancestors((struct address_space){space.machine, KERNEL_SPACE, space.version},
		                      LAYER_MAPPINGS, address, &found);
	else if (space.machine->reuses.count && image_kind(found.mapping->image) == IMAGE_JIT)
		search_with_ancestors(space, LAYER_REUSED_CODE, address, &found);
	return found;
}

struct mapping_list machine_mappings(const struct machine *machine)
{
	return (struct mapping_list){machine->mappings.items, machine->mappings.count};
}

bool *machine_mark_mappings(const struct machine *machine, const uint32_t *spaces, size_t count)
{
	AUTO_FREE bool *is_chosen = memory_zeroed(machine->spaces.count, sizeof(*is_chosen));
	for (size_t i = 0; i < count; i++)
		for (uint32_t at = spaces[i]; at > KERNEL_SPACE && !is_chosen[at];
		     at = machine->spaces.items[at].parent)
			is_chosen[at] = true;
	bool *marks = memory_zeroed(machine->mappings.count + 1, sizeof(*marks));
	for (uint32_t version = 1; version <= machine->changes.count; version++) {
		const struct change *change = machine->changes.items[version - 1];
		const struct task_state *process = state_at(&machine->processes, change->pid, version);
		if (change->kind == CHANGE_MAP && process && is_chosen[process->space])
			marks[machine->mapping_of_version[version]] = true;
	}
	return marks;
}

bool mapping_link_address(const struct mapping *mapping, runtime_addr address, link_addr *link)
{
	return image_code_address(mapping->image, mapping_file_offset(mapping, address), link);
}
