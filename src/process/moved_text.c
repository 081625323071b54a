/* Programs and libraries such as libhugetlbfs copy their text onto other memory at the same address. hotfield's
 * recorder sees that in the live process; these rules are for what it came too late for, and for perf's recordings. */
#include "process/history.h"

#include <sys/param.h>

enum { HUGE_PAGE_SIZE = 2 << 20, COPYING_STEP_LIMIT = 4, SEGMENT_LIMIT = 4 };

static bool is_whole_huge_pages(const struct mapping *mapping)
{
	return (mapping->start.value | mapping->end.value) % HUGE_PAGE_SIZE == 0;
}

static bool is_file_text(const struct mapping *mapping)
{
	return mapping && mapping->is_executable && !mapping->is_kernel && image_kind(mapping->image) == IMAGE_FILE &&
	       !is_plain_memory(mapping->path);
}

/* The copy is made in writable memory that only then becomes executable, so this looks beneath such memory. */
static struct found_mapping beneath_copy(struct address_space space, uint64_t address)
{
	struct found_mapping found = address_space_search(space, (runtime_addr){address});
	for (unsigned step = 0; step < COPYING_STEP_LIMIT && found.mapping && !found.mapping->is_executable &&
	                        is_plain_memory(found.mapping->path);
	     step++) {
		space.version = found.version - 1;
		found = address_space_search(space, (runtime_addr){address});
	}
	return found;
}

/* Whether `end` is where text that ends at `text_end` would be rounded up to, for some size of page. */
static bool ends_with_text(uint64_t end, uint64_t text_end)
{
	return end <= text_end || end - text_end < MIN(end & -end, HUGE_PAGE_SIZE);
}

/* On huge pages the copy may take in the read-only data before the text. */
static const struct mapping *covered_text(struct address_space before, const struct mapping *copy)
{
	struct found_mapping found = beneath_copy(before, copy->start.value);
	for (unsigned step = 0; step < SEGMENT_LIMIT && !is_file_text(found.mapping) && is_whole_huge_pages(copy) &&
	                        found.last < copy->start.value + HUGE_PAGE_SIZE - 1;
	     step++)
		found = beneath_copy(before, found.last + 1);
	const struct mapping *text = found.mapping;
	return is_file_text(text) && ends_with_text(copy->end.value, text->end.value) ? text : NULL;
}

/* Of a process that was running already, only what is left of the text on either side is known. */
static const struct mapping *neighbouring_text(const struct machine *machine, const struct change *change,
                                               uint32_t version, const struct mapping *copy)
{
	/* The recorder lists its mappings by address, so the right part comes next. */
	struct address_space space = machine_thread_in_version(machine, change->pid, change->tid, version + 1).space;
	const struct mapping *left = beneath_copy(space, copy->start.value - 1).mapping;
	const struct mapping *right = beneath_copy(space, copy->end.value).mapping;
	left = is_file_text(left) && left->end.value == copy->start.value ? left : NULL;
	right = is_file_text(right) && right->start.value == copy->end.value ? right : NULL;
	if (left && right && left->image == right->image &&
	    mapping_file_offset(left, right->start).value == right->offset.value)
		return left;
	if (!is_whole_huge_pages(copy))
		return NULL;
	if (left && left->end.value - left->start.value < HUGE_PAGE_SIZE)
		return left;
	return right && right->offset.value >= change->size ? right : NULL;
}

static bool is_named_by_jit(const struct mapping *copy)
{
	struct symbol_list symbols =
		image_kind(copy->image) == IMAGE_JIT ? image_function_symbols(copy->image) : (struct symbol_list){0};
	const struct symbol *last = VEC_FLOOR(&symbols, range.start.value, copy->end.value - 1);
	return last && last->range.end.value > copy->start.value;
}

static void restore_text(struct machine *machine, uint32_t version, struct notices *notices)
{
	const struct change *change = machine->changes.items[version - 1];
	struct mapping *copy = &machine->mappings.items[machine->mapping_of_version[version]];
	if (change->type == CHANGE_OF_REUSED_CODE || !copy->is_executable || copy->is_kernel ||
	    !is_plain_memory(copy->path))
		return;
	struct address_space before = machine_thread_in_version(machine, change->pid, change->tid, version - 1).space;
	const struct mapping *covered = covered_text(before, copy);
	const struct mapping *text =
		covered || change->time ? covered : neighbouring_text(machine, change, version, copy);
	if (!text || (change->build_id && !build_id_matches(change->build_id, image_recorded_build_id(text->image))))
		return;
	/* No record tells that a library was unloaded, and that its addresses were given to a JIT compiler. */
	const struct space *origin = &machine->spaces.items[machine->spaces.items[before.space].origin];
	bool is_certain = !covered || origin->program == text->path ||
	                  (is_whole_huge_pages(copy) && copy->start.value >= text->start.value);
	if (!is_certain && is_named_by_jit(copy))
		return;
	if (!is_certain)
		notices_add(
			notices, NOTICE_WARNING,
			"code on anonymous memory is taken for a copy of %s, whose place it has; that is wrong if the "
			"library had been unloaded, which hotfield record would see",
			text->path);
	copy->offset = mapping_file_offset(text, copy->start);
	copy->image = text->image;
	copy->path = text->path;
}

void machine_restore_moved_text(struct machine *machine, struct notices *notices)
{
	for (uint32_t version = 1; version <= machine->changes.count && machine->mappings.count; version++)
		if (machine->changes.items[version - 1]->kind == CHANGE_MAP)
			restore_text(machine, version, notices);
}
