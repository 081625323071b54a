#include "record/jit_files.h"

#include "base/clock.h"
#include "base/input_file.h"
#include "base/mapping_name.h"
#include "elf/jit_dump.h"
#include "record/system_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { JIT_FILE_LIMIT = 1 << 30, START_TIME_FIELD = 22 };
/* Often enough to open a map before its container's files are removed, and too seldom to cost anything. */
enum { LOOK_INTERVAL = 100000000 };
/* Start times and file times are both rounded down to a tick, and some file systems keep whole seconds. */
enum { START_TIME_SLACK = NANOSECONDS_PER_SECOND };

struct jit_process {
	uint32_t pid;
	bool is_open, is_sampled;
	unsigned long inner_pid; /* As the process knows it. */
	uid_t owner;
	uint64_t start_ticks;  /* 0 where it was never seen alive. */
	int folder, map, dump; /* Or -1. */
};

void jit_files_init(struct jit_files *files)
{
	*files = (struct jit_files){TABLE_OF(struct jit_process, pid), clock_now(CLOCK_REALTIME)};
}

static void close_process(struct jit_process *process)
{
	if (!process->is_open)
		return;
	close_descriptor(&process->folder);
	close_descriptor(&process->map);
	close_descriptor(&process->dump);
	process->is_open = false;
}

void jit_files_free(struct jit_files *files)
{
	for (size_t i = 0; i < files->processes.count; i++)
		close_process(table_at(&files->processes, i));
	table_free(&files->processes);
}

/* Since the boot; 0 for a process that has gone. */
static uint64_t start_ticks_of(uint32_t pid)
{
	AUTO_FREE char *fields = system_file_text("/proc/%u/stat", pid);
	return stat_field(fields, START_TIME_FIELD);
}

/* The process may change its root or its user at any time. */
static void look_at_process(struct jit_process *process)
{
	AUTO_FREE char *status = system_file_text("/proc/%u/status", process->pid);
	AUTO_FREE char *path = string_format("/proc/%u/root/tmp", process->pid);
	for (char *pids = (char *)status_field(status, "NSpid"); isdigit((unsigned char)*pids); pids += *pids == '\t')
		process->inner_pid = strtoul(pids, &pids, 10);
	const char *users = strchr(status_field(status, "Uid"), '\t');
	if (users)
		process->owner = (uid_t)strtoul(users, NULL, 10);
	int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return;
	close_descriptor(&process->folder);
	process->folder = folder;
}

static uint64_t start_of(const struct jit_files *files, const struct jit_process *process)
{
	uint64_t since_boot = process->start_ticks * (NANOSECONDS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
	return since_boot ? clock_now(CLOCK_REALTIME) - (clock_now(CLOCK_BOOTTIME) - since_boot) : files->started_at;
}

/* Anyone may have put a link there, and an earlier process with that pid may have left its map. */
static void open_map(const struct jit_files *files, struct jit_process *process)
{
	AUTO_FREE char *name = string_format("%sperf-%lu.map", process->folder < 0 ? "/tmp/" : "", process->inner_pid);
	AUTO_CLOSE int place =
		openat(process->folder < 0 ? AT_FDCWD : process->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (place < 0 || fstat(place, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (status.st_uid != process->owner && status.st_uid != 0) ||
	    nanoseconds_of(status.st_mtim) + START_TIME_SLACK < start_of(files, process))
		return;
	AUTO_FREE char *path = string_format("/proc/self/fd/%d", place);
	close_descriptor(&process->map);
	error_free(input_open(path, &process->map));
}

static void open_dump(struct jit_process *process, const struct change *marker)
{
	AUTO_ARENA struct arena arena = {0};
	const char *places[] = {
		arena_format(&arena, "/proc/%u/root%s", marker->pid, marker->name),
		marker->name,
		arena_format(&arena, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, marker->pid, marker->start.value,
	                     marker->start.value + marker->size),
	};
	for (size_t i = 0; i < COUNT_OF(places) && process->dump < 0; i++) {
		struct stat status;
		if (stat(places[i], &status) == 0 && status.st_ino == marker->inode)
			error_free(input_open(places[i], &process->dump));
	}
}

void jit_files_note_mapping(struct jit_files *files, const struct change *mapping)
{
	bool is_dump = is_jit_dump_path(mapping->name);
	if (!is_dump && !((mapping->protection & PROT_EXEC) && is_plain_memory(mapping->name)))
		return;
	struct jit_process *process = table_add(&files->processes, &mapping->pid, NULL);
	if (!process->is_open) {
		*process = (struct jit_process){mapping->pid, true,      process->is_sampled,
		                                mapping->pid, geteuid(), start_ticks_of(mapping->pid),
		                                -1,           -1,        -1};
		look_at_process(process);
		open_map(files, process);
	}
	if (is_dump)
		open_dump(process, mapping);
}

void jit_files_note_sampled(struct jit_files *files, uint32_t pid)
{
	struct jit_process *process = files->processes.count ? table_find(&files->processes, &pid) : NULL;
	if (process)
		process->is_sampled = true;
}

static void attach(const struct jit_output *output, const struct jit_process *process, enum attachment_kind kind)
{
	bool is_map = kind == ATTACHMENT_PERF_MAP;
	int descriptor = is_map ? process->map : process->dump;
	if (descriptor < 0)
		return;
	AUTO_FREE char *name = string_format("the %s of process %u", is_map ? "perf map" : "jitdump", process->pid);
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	notices_add_error(output->notices, NOTICE_WARNING,
	                  input_read_to_end(descriptor, name, JIT_FILE_LIMIT, &bytes, &size));
	struct attachment attachment = {kind, process->pid, output->clock_offset, {(const uint8_t *)bytes, size}};
	if (is_map || has_jit_dump_magic(attachment.contents))
		attachment_write(output->writer, output->source, &attachment);
}

void jit_files_collect(struct jit_files *files, const struct jit_output *output, bool is_last)
{
	if (!is_last && clock_now(CLOCK_MONOTONIC) < files->next_look)
		return;
	for (size_t i = 0; i < files->processes.count; i++) {
		struct jit_process *process = table_at(&files->processes, i);
		if (!process->is_open)
			continue;
		bool is_alive = process->start_ticks && start_ticks_of(process->pid) == process->start_ticks;
		bool is_over = is_last || !is_alive;
		if (is_alive && process->is_sampled && process->map < 0)
			look_at_process(process);
		/* A JVM writes a new file each time that it is asked for its map. */
		if (process->is_sampled && (is_over || process->map < 0))
			open_map(files, process);
		if (is_over && process->is_sampled) {
			attach(output, process, ATTACHMENT_PERF_MAP);
			attach(output, process, ATTACHMENT_JIT_DUMP);
		}
		if (is_over)
			close_process(process);
	}
	files->next_look = clock_now(CLOCK_MONOTONIC) + LOOK_INTERVAL;
}
