/* Programs and libraries such as libhugetlbfs copy their text onto anonymous huge pages at the same address. */
#include "process/history.h"

enum { HUGE_PAGE_SIZE = 2 << 20, COPYING_STEP_LIMIT = 4 };

static bool is_anonymous(const char *path)
{
	return strcmp(path, "//anon") == 0 || strncmp(path, "/anon_hugepage", strlen("/anon_hugepage")) == 0;
}

static bool may_be_remapped_text(const struct mapping *mapping)
{
	return mapping->is_executable && !mapping->is_kernel && is_anonymous(mapping->path) &&
	       (mapping->start.value | mapping->end.value) % HUGE_PAGE_SIZE == 0;
}

/* The copy is made in writable memory that only then becomes executable, so this looks beneath such memory. */
static const struct mapping *mapping_beneath_copy(struct address_space space, uint64_t address)
{
	struct found_mapping found = address_space_search(space, (runtime_addr){address});
	for (unsigned step = 0; step < COPYING_STEP_LIMIT && found.mapping && !found.mapping->is_executable &&
	                        is_anonymous(found.mapping->path);
	     step++) {
		space.version = found.version - 1;
		found = address_space_search(space, (runtime_addr){address});
	}
	return found.mapping;
}

static const struct mapping *file_text_at(struct address_space space, uint64_t address)
{
	const struct mapping *found = mapping_beneath_copy(space, address);
	bool is_file_text =
		found && found->is_executable && !found->is_kernel && *found->path == '/' && !is_anonymous(found->path);
	return is_file_text ? found : NULL;
}

/* The text that it covers; or, where the process was running already, what is left of it on either side. */
static const struct mapping *original_text(const struct machine *machine, const struct change *change, uint32_t version)
{
	uint64_t start = change->start.value, end = start + change->size;
	struct address_space before = machine_thread_in_version(machine, change->pid, change->tid, version - 1).space;
	const struct mapping *covered = file_text_at(before, start);
	if (covered)
		return covered->end.value >= end ? covered : NULL;
	if (change->time)
		return NULL;
	const struct mapping *left = file_text_at(before, start - 1);
	if (left && left->end.value == start && left->end.value - left->start.value < HUGE_PAGE_SIZE)
		return left;
	/* The recorder lists a running process's mappings by address, so the right part comes next. */
	const struct mapping *right =
		file_text_at(machine_thread_in_version(machine, change->pid, change->tid, version + 1).space, end);
	return right && right->start.value == end && right->offset.value >= change->size ? right : NULL;
}

void machine_restore_remapped_text(struct machine *machine)
{
	for (uint32_t version = 1; version <= machine->recording->changes.count; version++) {
		const struct change *change = &machine->recording->changes.items[version - 1];
		if (change->kind != CHANGE_MAP || !machine->mappings.count)
			continue;
		struct mapping *mapping = &machine->mappings.items[machine->mapping_of_version[version]];
		const struct mapping *original =
			may_be_remapped_text(mapping) ? original_text(machine, change, version) : NULL;
		if (!original)
			continue;
		mapping->offset = mapping_file_offset(original, mapping->start);
		mapping->image = original->image;
		mapping->path = original->path;
	}
}
