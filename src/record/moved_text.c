#include "record/moved_text.h"

#include "base/mapping_name.h"
#include "elf/elf_file.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Between a copy and its file's data lie at most the rest of the text, more copies, and gaps. */
enum { NEIGHBOUR_DISTANCE_LIMIT = 6 };

/* Once the main thread has exited, only the others still have the mappings. */
void read_mapped_ranges(pid_t pid, char **listing, range_vec *ranges)
{
	AUTO_VEC pid_list threads = {0};
	char *text = NULL;
	list_tasks(pid, &threads);
	for (size_t i = 0; i < threads.count && !(text && *text); i++) {
		free(text);
		text = system_file_text("/proc/%d/task/%d/maps", pid, threads.items[i]);
	}
	struct mapped_range range;
	for (char *rest = text; next_mapped_range(&rest, &range);)
		VEC_PUSH(ranges, range);
	*listing = text;
}

/* A file's text may be mapped a second time elsewhere, as V8 does with its builtins; its data is not. */
static const struct mapped_range *nearest_file_data(const range_vec *ranges, size_t index, int direction)
{
	for (int distance = 1; distance <= NEIGHBOUR_DISTANCE_LIMIT; distance++) {
		size_t at = index + (size_t)(direction * distance);
		const struct mapped_range *range = at < ranges->count ? &ranges->items[at] : NULL;
		if (range && range->name[0] == '/' && !is_plain_memory(range->name) && !range->is_shared &&
		    range->protection && !(range->protection & PROT_EXEC))
			return range;
	}
	return NULL;
}

/* hugetlbfs and tmpfs may be mounted anywhere, and a program unlinks the file that it makes there. */
bool may_hold_moved_text(const char *name)
{
	return is_plain_memory(name) || path_was_deleted(name);
}

static struct elf_file *open_mapped(uint32_t pid, const struct mapped_range *range)
{
	AUTO_FREE char *by_path = string_format("/proc/%u/root%s", pid, range->name);
	AUTO_FREE char *by_range =
		string_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, range->start, range->end);
	struct elf_file *file = NULL;
	error_free(elf_file_open(by_path, &file));
	if (!file)
		error_free(elf_file_open(by_range, &file));
	return file;
}

/* Narrows `piece` to the text, for a file that is loaded `bias` above its link addresses. */
static bool narrow_to_text(const struct elf_file *file, uint64_t bias, struct change *piece)
{
	uint64_t page = (uint64_t)getpagesize();
	VEC_EACH (segment, &file->segments) {
		uint64_t address = bias + segment->address.value;
		uint64_t start = MAX(address - address % page, piece->start.value);
		uint64_t end = MIN(roundup(address + segment->file_size, page), piece->start.value + piece->size);
		if (segment->type != PT_LOAD || !(segment->flags & PF_X) || start >= end)
			continue;
		piece->start.value = start;
		piece->size = end - start;
		piece->offset = segment->offset.value + (start - address);
		return true;
	}
	return false;
}

static bool find_text(const struct mapped_range *data, struct change *piece)
{
	/* A library that has been deleted is no copy of itself. */
	bool is_other = data && strcmp(data->name, piece->name) != 0;
	AUTO_ELF struct elf_file *file = is_other ? open_mapped(piece->pid, data) : NULL;
	if (!file)
		return false;
	/* Several segments may share the page of the file that `data` starts with. */
	VEC_EACH (segment, &file->segments) {
		uint64_t slack = segment->offset.value % (uint64_t)getpagesize();
		uint64_t into = data->offset - (segment->offset.value - slack);
		uint64_t bias = data->start - into - (segment->address.value - slack);
		if (segment->type != PT_LOAD || (segment->flags & PF_X) || into >= slack + segment->file_size ||
		    (file->type == ET_EXEC && bias) || !narrow_to_text(file, bias, piece))
			continue;
		piece->name = data->name;
		piece->major = data->major;
		piece->minor = data->minor;
		piece->inode = data->inode;
		piece->inode_generation = 0;
		piece->build_id = NULL;
		return true;
	}
	return false;
}

static void describe_part(struct change mapping, uint64_t start, uint64_t end, struct change_sink sink)
{
	mapping.offset += start - mapping.start.value;
	mapping.start.value = start;
	mapping.size = end - start;
	if (mapping.size)
		sink.take(sink.context, &mapping);
}

bool describe_moved_text(const range_vec *ranges, size_t index, const struct change *mapping, struct change_sink sink)
{
	struct change text = *mapping;
	if (!find_text(nearest_file_data(ranges, index, -1), &text) &&
	    !find_text(nearest_file_data(ranges, index, 1), &text))
		return false;
	describe_part(*mapping, mapping->start.value, text.start.value, sink);
	describe_part(*mapping, text.start.value + text.size, mapping->start.value + mapping->size, sink);
	sink.take(sink.context, &text);
	return true;
}
