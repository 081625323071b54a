/* Programs and libraries such as libhugetlbfs copy their text onto anonymous huge pages at the same address. */
#include "process/history.h"

enum { HUGE_PAGE_SIZE = 2 << 20 };

static bool is_anonymous(const char *path)
{
	return strcmp(path, "//anon") == 0 || strncmp(path, "/anon_hugepage", strlen("/anon_hugepage")) == 0;
}

static bool may_be_remapped_text(const struct mapping *mapping)
{
	return mapping->is_executable && !mapping->is_kernel && is_anonymous(mapping->path) &&
	       (mapping->start.value | mapping->end.value) % HUGE_PAGE_SIZE == 0;
}

static const struct mapping *file_text_at(struct address_space space, uint64_t address)
{
	const struct mapping *found = address_space_find(space, (runtime_addr){address});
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
