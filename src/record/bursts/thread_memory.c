#include "record/bursts/thread_memory.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "record/bursts/pace.h"
#include "record/events/perf_event.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	/* About a thousand mappings. Past them the kernel still refuses what may not be read. */
	MAPS_TEXT_LIMIT = 64 << 10,
	/* Reading the mappings again then takes half a percent of the time. */
	MAPS_LIFE_PER_COST = 200,
	/* Code can be patched with no change to the mappings, so it is read again in each period of 2^30 ns. */
	CONSTANT_LIFE_SHIFT = 30,
	/* In /proc/PID/stat. */
	STAT_STATE = 3,
	STAT_CODE_START = 26,
	STAT_STACK_START = 28,
	STAT_CPU = 39,
	STAT_TEXT_LIMIT = 1024,
	PAGE_IS_PRESENT_BIT = 63,
	AUXILIARY_ENTRIES_LIMIT = 64,
	ANY_USE = PROT_READ | PROT_WRITE | PROT_EXEC,
};

static int open_in_proc(pid_t tid, const char *name)
{
	AUTO_FREE char *path = string_format("/proc/%d/%s", tid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static size_t read_start_of(pid_t tid, const char *name, void *bytes, size_t limit)
{
	AUTO_CLOSE int file = open_in_proc(tid, name);
	size_t size = 0;
	for (ssize_t part; file >= 0 && size < limit && (part = read(file, (char *)bytes + size, limit - size)) > 0;)
		size += (size_t)part;
	return size;
}

static bool is_constant(const struct mapped_range *range)
{
	return !(range->protection & PROT_WRITE) && !range->is_shared &&
	       (strcmp(range->name, "[vdso]") == 0 ||
	        (range->name[0] == '/' && strncmp(range->name, "/dev/", 5) != 0 && !strstr(range->name, "(deleted)")));
}

static ino_t time_namespace(pid_t tid)
{
	AUTO_FREE char *path = string_format("/proc/%d/ns/time", tid);
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

static uint64_t find_vdso(pid_t tid)
{
	Elf64_auxv_t entries[AUXILIARY_ENTRIES_LIMIT];
	size_t count = read_start_of(tid, "auxv", entries, sizeof(entries)) / sizeof(*entries);
	for (size_t index = 0; index < count; index++)
		if (entries[index].a_type == AT_SYSINFO_EHDR && time_namespace(tid) == time_namespace(getpid()))
			return entries[index].a_un.a_val;
	return 0;
}

static void read_ranges(struct thread_memory *memory)
{
	uint64_t began = clock_now(CLOCK_THREAD_CPUTIME_ID);
	AUTO_FREE char *text = memory_resize(NULL, MAPS_TEXT_LIMIT, 1);
	char *last_line_end = memrchr(text, '\n', read_start_of(memory->tid, "maps", text, MAPS_TEXT_LIMIT));
	*(last_line_end ? last_line_end : text) = '\0';
	memory->ranges.count = 0;
	struct mapped_range range;
	memory->constant_hash = hash_mix(memory->program, clock_now(CLOCK_MONOTONIC) >> CONSTANT_LIFE_SHIFT);
	for (char *rest = text; next_mapped_range(&rest, &range);) {
		VEC_PUSH(&memory->ranges,
		         (struct known_range){range.start, range.end, range.protection, is_constant(&range)});
		if (is_constant(&range))
			memory->constant_hash =
				hash_mix(hash_mix(memory->constant_hash, range.start), range.inode + range.offset);
	}
	memory->vdso = find_vdso(memory->tid);
	memory->ranges_expire =
		clock_now(CLOCK_MONOTONIC) + (clock_now(CLOCK_THREAD_CPUTIME_ID) - began) * MAPS_LIFE_PER_COST;
}

/* Returns a hash of where the process's program and stack were loaded. */
static uint64_t read_stat(struct thread_memory *memory)
{
	AUTO_FREE char *name = string_format("task/%d/stat", memory->tid);
	char text[STAT_TEXT_LIMIT] = "";
	read_start_of(memory->tid, name, text, sizeof(text) - 1);
	char *rest = strrchr(text, ')');
	bool is_ready = rest && strncmp(rest, ") R", 3) == 0;
	uint64_t program = (uint64_t)memory->pid;
	memory->waiting_cpu = -1;
	for (int number = STAT_STATE - 1; rest && number <= STAT_CPU; number++) {
		const char *field = strsep(&rest, " ");
		if (number >= STAT_CODE_START && number <= STAT_STACK_START)
			program = hash_mix(program, hash_string(field));
		if (number == STAT_CPU && is_ready)
			memory->waiting_cpu = (int)strtol(field, NULL, 10);
	}
	return program;
}

int thread_memory_open(struct thread_memory *memory, pid_t pid, pid_t tid)
{
	struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
	                                .size = sizeof(clock),
	                                .config = PERF_COUNT_SW_TASK_CLOCK,
	                                .exclude_kernel = 1,
	                                .exclude_hv = 1};
	memory->pid = pid;
	memory->tid = tid;
	memory->has_run = false;
	memory->running_time = perf_event_open(&clock, tid, -1, -1);
	memory->page_table = memory->running_time < 0 ? -1 : open_in_proc(tid, "pagemap");
	if (memory->page_table < 0)
		return errno;
	uint64_t earlier_program = memory->program;
	memory->program = read_stat(memory);
	if (memory->program != earlier_program || clock_now(CLOCK_MONOTONIC) > memory->ranges_expire)
		read_ranges(memory);
	return 0;
}

void thread_memory_close(struct thread_memory *memory)
{
	close_descriptor(&memory->running_time);
	close_descriptor(&memory->page_table);
}

void thread_memory_free(struct thread_memory *memory)
{
	VEC_FREE(&memory->ranges);
}

int thread_memory_read(const struct thread_memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct iovec copy = {bytes, size}, original = {(void *)address, size};
	ssize_t copied = process_vm_readv(memory->tid, &copy, 1, &original, 1, 0);
	return copied < 0 ? errno : (size_t)copied < size ? EFAULT : 0;
}

static uint64_t clock_data_size; /* It ends where the vdso starts. */

static void measure_clock_data(void)
{
	AUTO_FREE char *text = system_file_text("/proc/self/maps");
	struct mapped_range range;
	for (char *rest = text; !clock_data_size && next_mapped_range(&rest, &range);)
		if (strcmp(range.name, "[vvar]") == 0 && range.start < getauxval(AT_SYSINFO_EHDR))
			clock_data_size = getauxval(AT_SYSINFO_EHDR) - range.start;
}

/* No other process can read the vdso's data, but the recorder has the same pages. Some of them raise SIGBUS, so the
 * kernel is left to touch them. */
static bool read_clock_data(const struct thread_memory *memory, uint64_t address, uint8_t *bytes)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, measure_clock_data);
	if (address >= memory->vdso || memory->vdso - address > clock_data_size)
		return false;
	struct iovec own = {(void *)(getauxval(AT_SYSINFO_EHDR) - (memory->vdso - address)), THREAD_PAGE_SIZE};
	return syscall(SYS_process_vm_writev, getpid(), &own, 1L, &(struct iovec){bytes, THREAD_PAGE_SIZE}, 1L, 0L) ==
	       THREAD_PAGE_SIZE;
}

/* Reading an absent page would show in mincore(), or wake the program's userfaultfd handler. That holds for what was
 * a read-only file too: it may be on tmpfs, or have been unmapped since the ranges were read. */
static bool is_present(const struct thread_memory *memory, uint64_t address)
{
	uint64_t entry;
	return pread(memory->page_table, &entry, sizeof(entry), (off_t)(address / THREAD_PAGE_SIZE * sizeof(entry))) ==
	               sizeof(entry) &&
	       entry >> PAGE_IS_PRESENT_BIT;
}

static bool has_run(struct thread_memory *memory)
{
	uint64_t time;
	memory->has_run = memory->has_run || read(memory->running_time, &time, sizeof(time)) != sizeof(time) || time;
	return memory->has_run;
}

static const struct known_range *range_at(const struct thread_memory *memory, uint64_t address)
{
	const struct known_range *range = VEC_FLOOR(&memory->ranges, start, address);
	return range && address < range->end ? range : NULL;
}

uint64_t thread_memory_page_version(const struct thread_memory *memory, uint64_t address)
{
	const struct known_range *range = range_at(memory, address);
	return range && range->is_constant ? hash_mix(memory->constant_hash, range->protection) | 1 : 0;
}

uint32_t thread_memory_read_page(struct thread_memory *memory, uint64_t address, uint8_t *bytes)
{
	const struct known_range *range = range_at(memory, address);
	if (read_clock_data(memory, address, bytes))
		return PROT_READ;
	if (!is_present(memory, address) || thread_memory_read(memory, address, bytes, THREAD_PAGE_SIZE) ||
	    (!(range && range->is_constant) && has_run(memory)))
		return 0;
	return range ? range->protection : ANY_USE;
}

/* The block that FS points at starts with its own address. glibc repeats that in the third word, and musl has the
 * thread's id in the seventh. Looks at the pages from `last` downwards. */
static uint64_t find_thread_block(struct thread_memory *memory, uint64_t last, unsigned page_count)
{
	enum { WORDS = THREAD_PAGE_SIZE / sizeof(uint64_t), GLIBC_SELF = 2, MUSL_TID = 6 };
	uint64_t words[WORDS + MUSL_TID] = {0};
	for (uint64_t page = last & -(uint64_t)THREAD_PAGE_SIZE; page_count--; page -= THREAD_PAGE_SIZE) {
		memcpy(&words[WORDS], words, MUSL_TID * sizeof(uint64_t));
		if (!thread_memory_read_page(memory, page, (uint8_t *)words))
			continue;
		for (size_t index = WORDS; index--;) {
			uint64_t address = page + index * sizeof(uint64_t);
			if (address <= last && words[index] == address &&
			    (words[index + GLIBC_SELF] == address || (pid_t)words[index + MUSL_TID] == memory->tid))
				return address;
		}
	}
	return 0;
}

uint64_t thread_memory_find_pointer(struct thread_memory *memory, uint64_t stack_pointer)
{
	/* glibc tells the kernel of a list inside that block. */
	uint64_t list = 0, size;
	if (syscall(SYS_get_robust_list, memory->tid, &list, &size) == 0 && list)
		return find_thread_block(memory, list, 2);
	/* musl has it above the stack of each thread but the first. */
	const struct known_range *stack = range_at(memory, stack_pointer);
	return stack && memory->tid != memory->pid ? find_thread_block(memory, stack->end - 1, 2) : 0;
}
