/* Writes a thread's events to the recorder. Nothing here allocates, locks, changes errno or can be cancelled, and no
 * state is held while the allocator runs, so it may throw or jump away.
 *
 * A seccomp filter can be set without the library's knowledge, so after the start it keeps to the system calls that an
 * allocator or the thread library makes anyway. */
#pragma once
#include "preload/next.h"
#include "preload/stacks.h"

struct thread_log {
	struct heap_chunk *chunk;
	uint32_t used;
	uint32_t unloads;      /* What `log_state.unloads` was when the stacks were last right. */
	volatile bool is_busy; /* A signal handler may call in, and another thread may want to unmap the rest. */
	struct stack_cache stacks;
};

struct this_thread {
	struct thread_log *log;
	const void *last_allocated;
	pid_t pid, tid;             /* As they were when the thread got its stream. */
	volatile bool is_measuring; /* tcmalloc may allocate to say how large an object is. */
	volatile bool is_opening;
};

struct log_state {
	atomic_bool is_on;
	bool uses_cycle_counter;
	atomic_bool must_ask_for_ids; /* A child may be in another namespace, or unknown to the C library. */
	_Atomic uint32_t unloads;
	/* In a page that fork() wipes, so that a child starts streams of its own, however it was made. */
	_Atomic pid_t *pid;
};

#pragma GCC visibility push(hidden)
extern struct log_state log_state;
extern __thread struct this_thread this_thread;

/* Turns the log on, if the environment names a recorder that is still there. */
void log_attach(void);
/* Turns it off for good, in this process and its children, and unmaps its memory. */
void log_detach(void);
void log_unlock_memory(void);

/* Any event, in any state of the log. `caller` may be NULL. */
void log_event(enum heap_event kind, const void *address, size_t size, uint32_t spare, const struct caller *caller);
#pragma GCC visibility pop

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

static inline void log_set_busy(struct thread_log *log, bool is_busy)
{
	atomic_signal_fence(memory_order_seq_cst);
	log->is_busy = is_busy;
	atomic_signal_fence(memory_order_seq_cst);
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

static inline void log_put_object(struct thread_log *log, uint64_t time, enum heap_event kind, const void *address,
                                  size_t size, uint32_t spare, uint32_t stack_number)
{
	uint64_t *rest = log_put(log, time, kind, (uintptr_t)address, HEAP_LONG_EVENT_WORDS);
	rest[0] = size;
	rest[1] = (uint64_t)spare << 32 | stack_number;
	this_thread.last_allocated = address;
}

static inline void log_end(struct thread_log *log)
{
	atomic_store_explicit(&log->chunk->used, log->used, memory_order_release);
	log_set_busy(log, false);
}

/* NULL where it takes log_event(). */
static inline struct thread_log *log_begin_quickly(void)
{
	struct thread_log *log = this_thread.log;
	if (__builtin_expect(!log_has_stream() || log->is_busy, 0))
		return NULL;
	log_set_busy(log, true);
	if (__builtin_expect(log_is_on() && log->used <= HEAP_CHUNK_WORDS - LOG_ROOM, 1))
		return log;
	log_set_busy(log, false);
	return NULL;
}

static inline __attribute__((always_inline)) void log_address(enum heap_event kind, const void *address)
{
	struct thread_log *log = log_begin_quickly();
	if (!log) {
		log_event(kind, address, 0, 0, NULL);
		return;
	}
	log_put(log, log_time(), kind, (uintptr_t)address, HEAP_SHORT_EVENT_WORDS);
	log_end(log);
}

static inline bool log_has_stale_stacks(const struct thread_log *log)
{
	return log->unloads != atomic_load_explicit(&log_state.unloads, memory_order_relaxed);
}

/* False where it takes log_event(). */
static inline __attribute__((always_inline)) bool log_object_quickly(enum heap_event kind, const void *address,
                                                                     size_t size, uint32_t spare, struct caller caller)
{
	struct thread_log *log = log_begin_quickly();
	if (!log)
		return false;
	const struct known_stack *stack = NULL;
	if (__builtin_expect(!log_has_stale_stacks(log), 1) && !(stack = stack_cache_guess(&log->stacks, &caller)))
		stack = stack_cache_find(&log->stacks, &(struct caller){caller.return_address, caller.stack_pointer,
		                                                        caller.frame_pointer});
	if (__builtin_expect(!stack, 0)) {
		log_set_busy(log, false);
		return false;
	}
	log_put_object(log, log_time(), kind, address, size, spare, stack->number);
	log_end(log);
	return true;
}
