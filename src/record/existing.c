#include "record/existing.h"

#include "base/input_file.h"
#include "elf/elf_file.h"
#include "record/moved_text.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { NOTES_LIMIT = 1 << 16, KERNEL_IMAGE_LIMIT = 512 << 20, LINES_BEFORE_TEXT_LIMIT = 10000 };

static void describe_threads(pid_t pid, struct change_sink sink)
{
	AUTO_VEC pid_list threads = {0};
	list_tasks(pid, &threads);
	VEC_EACH (tid, &threads) {
		AUTO_FREE char *name = system_file_text("/proc/%d/task/%d/comm", pid, *tid);
		struct change change = {.kind = CHANGE_COMM, .pid = (uint32_t)pid, .tid = (uint32_t)*tid, .name = name};
		if (name)
			sink.take(sink.context, &change);
	}
}

void describe_process(pid_t pid, bool with_data, struct change_sink sink)
{
	describe_threads(pid, sink);
	AUTO_VEC range_vec ranges = {0};
	AUTO_FREE char *listing = NULL;
	read_mapped_ranges(pid, &listing, &ranges);
	for (size_t index = 0; index < ranges.count; index++) {
		struct mapped_range range = ranges.items[index];
		bool is_code = range.protection & PROT_EXEC;
		struct change change = {
			.kind = CHANGE_MAP,
			.misc = PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA),
			.pid = (uint32_t)pid,
			.tid = (uint32_t)pid,
			.name = *range.name ? range.name : "//anon",
			.start = {range.start},
			.size = range.end - range.start,
			.offset = range.offset,
			.protection = range.protection,
			.flags = range.is_shared ? MAP_SHARED : MAP_PRIVATE,
			.major = range.major,
			.minor = range.minor,
			.inode = range.inode,
		};
		if (is_code && may_hold_moved_text(change.name) && describe_moved_text(&ranges, index, &change, sink))
			continue;
		if ((is_code || (with_data && range.protection)) && strlen(range.name) < PATH_MAX)
			sink.take(sink.context, &change);
	}
}

static struct build_id notes_build_id(const char *path)
{
	AUTO_FREE char *notes = NULL;
	size_t size = 0;
	error_free(input_read(path, NOTES_LIMIT, &notes, &size));
	return elf_notes_build_id((struct span){(const uint8_t *)notes, size}, 4, false);
}

/* Its size is 0 where it cannot be read. */
static struct build_id running_kernel_build_id(void)
{
	return notes_build_id("/sys/kernel/notes");
}

/* Reads no further than it must: the whole file takes the kernel a tenth of a second. */
static uint64_t kernel_text_start(const char **symbol)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	uint64_t address = 0;
	char line[1024];
	for (int count = 0; symbols && count < LINES_BEFORE_TEXT_LIMIT && fgets(line, sizeof(line), symbols); count++) {
		bool is_text = strstr(line, " _text\n");
		if (is_text || (!address && strstr(line, " _stext\n"))) {
			address = strtoull(line, NULL, 16);
			*symbol = is_text ? "_text" : "_stext";
		}
		if (is_text)
			break;
	}
	if (symbols)
		fclose(symbols);
	return address;
}

static void describe_kernel_code(struct change change, struct build_id id, struct change_sink sink)
{
	change.kind = CHANGE_MAP;
	change.misc = PERF_RECORD_MISC_KERNEL;
	change.pid = NO_TASK;
	change.protection = PROT_READ | PROT_EXEC;
	change.build_id = id.size ? &id : NULL;
	sink.take(sink.context, &change);
}

struct module {
	uint64_t start, size;
	const char *name;
};

static int compare_modules(const void *left, const void *right)
{
	return COMPARE(((const struct module *)left)->start, ((const struct module *)right)->start);
}

/* A line of /proc/modules: "NAME SIZE USES USERS STATE ADDRESS". */
static struct module parse_module(char *line)
{
	const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
	return address ? (struct module){strtoull(address, NULL, 16), strtoull(line, NULL, 10), name}
	               : (struct module){0};
}

bool describe_kernel(struct change_sink sink)
{
	const char *symbol = NULL;
	uint64_t start = kernel_text_start(&symbol), size = MIN(KERNEL_IMAGE_LIMIT, UINT64_MAX - start);
	if (!start)
		return false;
	AUTO_FREE char *listing = system_file_text("/proc/modules");
	AUTO_VEC VEC(struct module) modules = {0};
	for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
		struct module module = parse_module(line);
		if (module.start)
			VEC_PUSH(&modules, module);
		if (module.start > start)
			size = MIN(size, module.start - start);
	}
	AUTO_FREE char *name = string_format("[kernel.kallsyms]%s", symbol);
	describe_kernel_code((struct change){.name = name, .start = {start}, .size = size, .offset = start},
	                     running_kernel_build_id(), sink);
	VEC_SORT(&modules, compare_modules);
	VEC_EACH (module, &modules) {
		/* The size includes data that lies elsewhere, so it may reach into the next module's code. */
		size = module == VEC_LAST(&modules) ? module->size : MIN(module->size, module[1].start - module->start);
		AUTO_FREE char *bracketed = string_format("[%s]", module->name);
		AUTO_FREE char *notes = string_format("/sys/module/%s/notes/.note.gnu.build-id", module->name);
		describe_kernel_code((struct change){.name = bracketed, .start = {module->start}, .size = size},
		                     notes_build_id(notes), sink);
	}
	return true;
}
