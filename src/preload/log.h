/* Writes a thread's events to the recorder. Nothing here allocates, locks, changes errno or can be cancelled, and no
 * state is held while the allocator runs, so it may throw or jump away. */
#pragma once
#include "preload/next.h"
#include "preload/stacks.h"

struct thread_log {
	struct heap_chunk *chunk;
	uint32_t used;
	uint32_t unloads; /* What `log_state.unloads` was when the stacks were last right. */
	uint64_t allocations, last_allocated;
	struct stack_cache stacks;
};

struct this_thread {
	struct thread_log *log;
	pid_t pid;                  /* Of the process in which the thread got its stream. */
	volatile bool is_measuring; /* tcmalloc may allocate to say how large an object is. */
	volatile bool is_logging;   /* A signal handler may call in. */
};

struct log_state {
	atomic_bool is_on;
	bool uses_cycle_counter;
	_Atomic uint32_t unloads;
	/* In a page that fork() wipes, so that a child starts streams of its own, however it was made. */
	_Atomic pid_t *pid;
};

extern struct log_state log_state;
extern __thread struct this_thread this_thread;

/* Turns the log on, if the environment names a recorder that is still there. */
void log_attach(void);
/* Turns it off for good, in this process and its children. */
void log_detach(void);
/* Gives this thread a stream and room for an event; or counts the event as dropped, and returns NULL. */
struct thread_log *log_make_room(void);
uint32_t log_new_stack(struct thread_log *log, struct caller caller, uint64_t time);
void log_count_nested_event(void);

/* An allocation may be preceded by its stack. */
enum { LOG_ROOM = HEAP_SHORT_EVENT_WORDS + HEAP_STACK_DEPTH + HEAP_LONG_EVENT_WORDS };

static inline bool log_is_on(void)
{
	return atomic_load_explicit(&log_state.is_on, memory_order_relaxed);
}

static inline bool log_has_stream(void)
{
	return this_thread.log && this_thread.pid == atomic_load_explicit(log_state.pid, memory_order_relaxed);
}

static inline struct thread_log *log_begin(void)
{
	if (__builtin_expect(this_thread.is_logging, 0)) {
		log_count_nested_event();
		return NULL;
	}
	this_thread.is_logging = true;
	atomic_signal_fence(memory_order_seq_cst);
	struct thread_log *log = this_thread.log;
	if (__builtin_expect(!log_has_stream() || log->used > HEAP_CHUNK_WORDS - LOG_ROOM, 0) &&
	    !(log = log_make_room()))
		this_thread.is_logging = false;
	return log;
}

static inline uint64_t log_time(void)
{
	return heap_event_time(log_state.uses_cycle_counter, !__libc_single_threaded);
}

static inline uint64_t *log_put(struct thread_log *log, uint64_t time, enum heap_event kind, uint64_t address,
                                uint32_t word_count)
{
	uint64_t *words = log->chunk->words + log->used;
	log->used += word_count;
	words[0] = time;
	words[1] = (uint64_t)kind << HEAP_KIND_SHIFT | (address & HEAP_ADDRESS_MASK);
	return words + HEAP_SHORT_EVENT_WORDS;
}

static inline void log_end(struct thread_log *log)
{
	atomic_store_explicit(&log->chunk->used, log->used, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
	this_thread.is_logging = false;
}

static inline __attribute__((always_inline)) void log_address(enum heap_event kind, const void *address)
{
	struct thread_log *log = log_begin();
	if (!log)
		return;
	log_put(log, log_time(), kind, (uintptr_t)address, HEAP_SHORT_EVENT_WORDS);
	log_end(log);
}

/* `caller` may be NULL. */
static inline __attribute__((always_inline)) void log_object(enum heap_event kind, const void *address, size_t size,
                                                             uint32_t spare, const struct caller *caller)
{
	struct thread_log *log = log_begin();
	if (!log)
		return;
	uint64_t time = log_time();
	uint32_t number = 0;
	if (caller) {
		bool is_stale = log->unloads != atomic_load_explicit(&log_state.unloads, memory_order_relaxed);
		struct stack_search search;
		const struct known_stack *stack = is_stale ? NULL : stack_cache_find(&log->stacks, caller, &search);
		number = stack ? stack->number : log_new_stack(log, *caller, time);
	}
	uint64_t *rest = log_put(log, time, kind, (uintptr_t)address, HEAP_LONG_EVENT_WORDS);
	rest[0] = size;
	rest[1] = (uint64_t)spare << 32 | number;
	log->allocations++;
	log->last_allocated = (uintptr_t)address;
	log_end(log);
}
