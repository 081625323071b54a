#include "preload/log.h"

#include "preload/sandbox.h"

#include <errno.h>
#include <fcntl.h>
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

/* Gives up the memory if the kernel does not take advice that `is_needed`. */
static void *map_memory(size_t size, int advice, bool is_needed)
{
	long address = next.syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
	                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (address == -1)
		return NULL;
	if (next.syscall(SYS_madvise, address, size, advice) == 0 || !is_needed)
		return (void *)address;
	next.syscall(SYS_munmap, address, size);
	return NULL;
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
	    !shares_namespaces() || !(log_state.pid = map_memory(sizeof(pid_t), MADV_WIPEONFORK, true))) {
		shmdt(channel);
		return;
	}
	next.syscall(SYS_madvise, channel, sizeof(*channel), MADV_DONTDUMP);
	*log_state.pid = getpid();
	log_state.uses_cycle_counter = channel->uses_cycle_counter;
	log_state.is_on = true;
}

void log_detach(void)
{
	log_address(HEAP_DETACH, NULL);
	log_state.is_on = false;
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

static bool recorder_is_gone(void)
{
	if (channel->is_closed)
		return true;
	int refusal = pthread_mutex_trylock(&channel->recorder_lives);
	if (refusal == EBUSY)
		return false;
	channel->is_closed = true;
	if (!refusal || refusal == EOWNERDEAD)
		pthread_mutex_unlock(&channel->recorder_lives);
	return true;
}

/* Waits for a recorder that is working, so that the counts stay exact, but only once for one that is not. */
static uint32_t take_chunk(void)
{
	uint64_t round = 0;
	for (unsigned waits = 0; channel->given_up_in != channel->round; waits++) {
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
		next.syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0,
		             &(struct timespec){0, HEAP_WAIT_MICROSECONDS * 1000L}, NULL);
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

static bool open_stream(void)
{
	uint32_t number = take(channel->taken_streams, HEAP_STREAM_COUNT);
	if (!number--)
		return false;
	struct heap_stream *stream = &channel->streams[number];
	struct thread_log *log = logs[number] ?: map_memory(sizeof(*log), MADV_NOHUGEPAGE, false);
	logs[number] = log;
	*stream = (struct heap_stream){(uint32_t)*log_state.pid, (uint32_t)gettid(), log_time()};
	if (!log || !append_chunk(log, &stream->first_chunk)) {
		channel->taken_streams[number / 64] &= ~(UINT64_C(1) << number % 64);
		return false;
	}
	stack_cache_forget_stacks(&log->stacks);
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

static struct thread_log *make_room(void)
{
	if (!*log_state.pid) {
		/* The first process of a new namespace sees no parent. */
		log_state.is_on = getppid() != 0;
		*log_state.pid = getpid();
	}
	if (channel->is_closed)
		log_state.is_on = false;
	struct thread_log *log = this_thread.log;
	bool has_stream = log_has_stream();
	/* A child of vfork() must not give its parent's thread a stream that ends with the child. */
	if (!log_is_on() || (!has_stream && *log_state.pid != getpid()))
		return NULL;
	if (has_stream ? append_chunk(log, &log->chunk->next) : open_stream())
		return this_thread.log;
	drop_event();
	return NULL;
}

struct thread_log *log_make_room(void)
{
	int errnum = errno;
	struct thread_log *log = make_room();
	errno = errnum;
	return log;
}

uint32_t log_new_stack(struct thread_log *log, struct caller caller, uint64_t time)
{
	struct stack_cache *stacks = &log->stacks;
	uint32_t unloads = log_state.unloads;
	if (log->unloads != unloads)
		stack_cache_forget_code(stacks);
	log->unloads = unloads;
	uint32_t number = stack_cache_add(stacks, &caller)->number;
	memcpy(log_put(log, time, HEAP_STACK, number << 8 | stacks->depth, HEAP_SHORT_EVENT_WORDS + stacks->depth),
	       stacks->frames, stacks->depth * sizeof(*stacks->frames));
	return number;
}

void log_count_nested_event(void)
{
	channel->dropped++;
}
