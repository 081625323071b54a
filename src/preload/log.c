#include "preload/log.h"

#include "preload/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Half a second without a round: a recorder on a busy machine gets its turn sooner, and a stopped one never. */
enum { PATIENCE = 1000 };

struct log_state log_state;
__thread struct this_thread this_thread;
static struct heap_channel *channel;
/* A thread that gets the stream of one that has ended gets its memory too. */
static struct thread_log *logs[HEAP_STREAM_COUNT];

/* Threads in log_event(), which may have no log to be busy in. */
static _Atomic uint32_t *visitors;

/* As the thread library maps a stack, which also keeps huge pages away. */
static void *map_memory(size_t size)
{
	long address = next.syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
	                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	return address == -1 ? NULL : (void *)address;
}

static bool map_process_page(void)
{
	struct {
		/* A load stalls behind a store to the same place in any page, and a chunk's count is at the start. */
		char unused[64];
		_Atomic pid_t pid;
		_Alignas(64) _Atomic uint32_t visitors;
	} *page = map_memory(sizeof(*page));
	if (!page)
		return false;
	if (next.syscall(SYS_madvise, page, sizeof(*page), MADV_WIPEONFORK) != 0) {
		next.syscall(SYS_munmap, page, sizeof(*page));
		return false;
	}
	log_state.pid = &page->pid;
	visitors = &page->visitors;
	return true;
}

static bool is_other_namespace(const char *path, uint64_t recorders)
{
	struct stat status;
	return next.syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 && status.st_ino != recorders;
}

static bool shares_namespaces(void)
{
	return !is_other_namespace("/proc/self/ns/pid", channel->pid_namespace) &&
	       !is_other_namespace("/proc/self/ns/time", channel->time_namespace);
}

/* Shells have a getenv() of their own, which is not ready yet. */
static char *channel_name(void)
{
	static const char prefix[] = HEAP_CHANNEL_VARIABLE "=";
	for (char **variable = environ; *variable; variable++)
		if (strncmp(*variable, prefix, strlen(prefix)) == 0)
			return *variable + strlen(prefix);
	return NULL;
}

/* Under `ulimit -v`, the channel must not take room that the program would miss. */
static bool has_address_space(void)
{
	enum { NEGLIGIBLE_PART = 64 };
	struct rlimit limit;
	return getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur / NEGLIGIBLE_PART >= sizeof(*channel);
}

void log_attach(void)
{
	char *text = channel_name();
	int id = text ? (int)strtoul(text, &text, 16) : 0;
	uint64_t recorders_depth = text && *text == ':' ? strtoull(text + 1, &text, 16) : 0;
	if (!text || *text != ':' || sandbox_depth() > recorders_depth || !has_address_space() ||
	    (channel = shmat(id, NULL, 0)) == (void *)-1)
		return;
	if (channel->token != strtoull(text + 1, NULL, 16) || channel->size != sizeof(*channel) || channel->is_closed ||
	    !shares_namespaces() || !map_process_page()) {
		shmdt(channel);
		return;
	}
	next.syscall(SYS_madvise, channel, sizeof(*channel), MADV_DONTDUMP);
	*log_state.pid = getpid();
	log_state.uses_cycle_counter = channel->uses_cycle_counter;
	stacks_start();
	log_state.is_on = true;
}

static void sleep_briefly(void)
{
	next.syscall(SYS_futex, &(uint32_t){0}, FUTEX_WAIT_PRIVATE, 0,
	             &(struct timespec){0, HEAP_WAIT_MICROSECONDS * 1000L});
}

/* An event that begins from now on finds the log off. One that was interrupted for good keeps the memory. */
static bool wait_for_events_to_end(void)
{
	for (unsigned waits = 0; waits < PATIENCE; waits++) {
		/* Long enough for another processor's flag to be seen, which it stores without a fence. */
		if (!__libc_single_threaded)
			sleep_briefly();
		bool is_busy = *visitors != 0;
		for (size_t number = 0; number < HEAP_STREAM_COUNT; number++)
			is_busy |= logs[number] && logs[number]->is_busy;
		if (!is_busy)
			return true;
	}
	return false;
}

static void unmap_memory(void)
{
	shmdt(channel);
	/* A thread may still look at the flag in its log's first page. */
	size_t page_size = (size_t)getpagesize();
	for (size_t number = 0; number < HEAP_STREAM_COUNT; number++)
		if (logs[number])
			next.syscall(SYS_munmap, (char *)logs[number] + page_size, sizeof(**logs) - page_size);
}

void log_detach(void)
{
	int errnum = errno;
	log_address(HEAP_DETACH, NULL);
	if (atomic_exchange(&log_state.is_on, false) && wait_for_events_to_end())
		unmap_memory();
	errno = errnum;
}

void log_unlock_memory(void)
{
	next.syscall(SYS_munlock, channel, sizeof(*channel));
}

/* The lowest that is free, plus 1, so that the same few pages are used over and over; or 0. */
static uint32_t take(_Atomic uint64_t *taken, uint32_t count)
{
	for (uint32_t word = 0; word < count / 64; word++) {
		for (uint64_t bits = atomic_load_explicit(&taken[word], memory_order_relaxed); ~bits;) {
			uint64_t lowest = ~bits & (bits + 1);
			bits = atomic_fetch_or(&taken[word], lowest);
			if (!(bits & lowest))
				return word * 64 + (uint32_t)__builtin_ctzll(lowest) + 1;
		}
	}
	return 0;
}

/* The kernel clears the owner of a robust mutex when that dies. */
static bool recorder_is_gone(void)
{
	if (!(__atomic_load_n(&channel->recorder_lives.__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK))
		channel->is_closed = true;
	return channel->is_closed;
}

/* Only with threads does an allocator ever sleep. */
static void wait_briefly(void)
{
	if (!__libc_single_threaded) {
		sleep_briefly();
		return;
	}
	for (uint64_t start = clock_now(CLOCK_MONOTONIC);
	     clock_now(CLOCK_MONOTONIC) - start < HEAP_WAIT_MICROSECONDS * UINT64_C(1000);)
		continue;
}

/* Waits for a recorder that is working, so that the counts stay exact, but only once for one that is not. */
static uint32_t take_chunk(void)
{
	uint64_t round = 0;
	for (unsigned waits = 0; log_is_on() && channel->given_up_in != channel->round; waits++) {
		uint32_t number = take(channel->taken_chunks, HEAP_CHUNK_COUNT);
		if (number || recorder_is_gone())
			return number;
		if (round != channel->round) {
			round = channel->round;
			waits = 0;
		} else if (waits >= PATIENCE) {
			channel->given_up_in = round;
		}
		channel->waits++;
		wait_briefly();
	}
	recorder_is_gone();
	return 0;
}

static bool append_chunk(struct thread_log *log, _Atomic uint32_t *link)
{
	uint32_t number = take_chunk();
	if (!number)
		return false;
	log->chunk = &channel->chunks[number - 1];
	log->used = 0;
	atomic_store_explicit(&log->chunk->used, 0, memory_order_relaxed);
	atomic_store_explicit(&log->chunk->next, 0, memory_order_relaxed);
	atomic_store_explicit(link, number, memory_order_release);
	return true;
}

/* The C library keeps it, and a thread's clock is named after it. */
static pid_t remembered_tid(void)
{
	clockid_t clock = 0;
	pthread_getcpuclockid(pthread_self(), &clock);
	return ~(clock >> 3);
}

/* fork() renews the id that the C library keeps. Only the child of a bare clone() has to ask the kernel. */
static void enter_child(void)
{
	pid_t tid = remembered_tid();
	bool is_renewed = !log_state.must_ask_for_ids && this_thread.tid && this_thread.tid != tid;
	pid_t pid = is_renewed ? tid : getpid();
	this_thread.tid = is_renewed ? tid : (pid_t)next.syscall(SYS_gettid);
	this_thread.log = NULL;
	log_state.must_ask_for_ids = !is_renewed;
	/* The threads that were busy have stayed behind. */
	for (size_t number = 0; number < HEAP_STREAM_COUNT; number++)
		if (logs[number] && logs[number]->is_busy)
			logs[number]->is_busy = false;
	/* Ids in another namespace mean nothing to the recorder. Its first process sees no parent. */
	if (pid == 1 || (!is_renewed && getppid() == 0))
		log_state.is_on = false;
	*log_state.pid = pid;
}

static bool open_stream(void)
{
	uint32_t number = take(channel->taken_streams, HEAP_STREAM_COUNT);
	if (!number--)
		return false;
	struct heap_stream *stream = &channel->streams[number];
	struct thread_log *log = logs[number] ?: map_memory(sizeof(*log));
	logs[number] = log;
	/* A thread that had its stream in another process is the one that made this one. */
	if (!this_thread.tid)
		this_thread.tid = remembered_tid();
	else if (this_thread.pid && this_thread.pid != *log_state.pid)
		this_thread.tid = *log_state.pid;
	*stream = (struct heap_stream){(uint32_t)*log_state.pid, (uint32_t)this_thread.tid, log_time()};
	if (!log || !append_chunk(log, &stream->first_chunk)) {
		channel->taken_streams[number / 64] &= ~(UINT64_C(1) << number % 64);
		return false;
	}
	stack_cache_forget_stacks(&log->stacks);
	log->is_busy = false; /* Its last thread may have ended in a signal handler. */
	this_thread.log = log;
	this_thread.pid = *log_state.pid;
	return true;
}

static void drop_event(void)
{
	uint64_t now = log_time(), none = 0;
	channel->dropped++;
	channel->last_drop = now;
	atomic_compare_exchange_strong(&channel->first_drop, &none, now);
}

static bool find_stream(void)
{
	this_thread.is_opening = true;
	if (!*log_state.pid)
		enter_child();
	bool has_stream = log_is_on() && (log_has_stream() || open_stream());
	this_thread.is_opening = false;
	return has_stream;
}

static uint32_t number_stack(struct thread_log *log, const struct caller *caller, uint64_t time)
{
	struct stack_cache *stacks = &log->stacks;
	uint32_t unloads = log_state.unloads;
	if (log->unloads != unloads)
		stack_cache_forget_code(stacks);
	log->unloads = unloads;
	const struct known_stack *known = stack_cache_find(stacks, caller);
	if (known)
		return known->number;
	uint32_t number = stack_cache_add(stacks, caller)->number;
	memcpy(log_put(log, time, HEAP_STACK, number << 8 | stacks->depth, HEAP_SHORT_EVENT_WORDS + stacks->depth),
	       stacks->frames, stacks->depth * sizeof(*stacks->frames));
	return number;
}

/* Gives this thread a stream and room for an event; or counts the event as dropped, and returns NULL. */
static struct thread_log *begin_event(void)
{
	if (this_thread.is_opening || (log_has_stream() && this_thread.log->is_busy)) {
		channel->dropped++;
		return NULL;
	}
	if (channel->is_closed)
		log_state.is_on = false;
	if (find_stream()) {
		struct thread_log *log = this_thread.log;
		log_set_busy(log, true);
		if (log->used <= HEAP_CHUNK_WORDS - LOG_ROOM || append_chunk(log, &log->chunk->next))
			return log;
		log_set_busy(log, false);
	}
	if (log_is_on())
		drop_event();
	return NULL;
}

void log_event(enum heap_event kind, const void *address, size_t size, uint32_t spare, const struct caller *caller)
{
	int errnum = errno;
	++*visitors;
	struct thread_log *log = log_is_on() ? begin_event() : NULL;
	if (log) {
		uint64_t time = log_time();
		if (kind < HEAP_ALLOCATE)
			log_put(log, time, kind, (uintptr_t)address, HEAP_SHORT_EVENT_WORDS);
		else
			log_put_object(log, time, kind, address, size, spare,
			               caller ? number_stack(log, caller, time) : 0);
		log_end(log);
	}
	--*visitors;
	errno = errnum;
}
