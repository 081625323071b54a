/* What the library's entry points share. Each calls the function that the program would have called, with the same
 * arguments, and logs what came of it. */
#pragma once
#include "preload/log.h"

#define EXPORTED __attribute__((visibility("default")))

void wrapping_start(void);
/* operators.c */
void operators_start(void);

/* The first call may come before any constructor has run. */
static inline bool is_tracking(void)
{
	if (__builtin_expect(log_is_on(), 1))
		return true;
	wrapping_start();
	return log_is_on();
}

/* One call of the allocator. It must lie on the stack. */
struct allocator_call {
	volatile uint64_t mark;
	uint64_t earlier_allocations;
};

static inline void call_begin(struct allocator_call *call, uint64_t mark)
{
	call->earlier_allocations = this_thread.log ? this_thread.log->allocations : 0;
	call->mark = mark + (uintptr_t)&call->mark;
}

static inline size_t usable_size_of(void *object, struct allocator_call *call)
{
	if (!next.usable_size || this_thread.is_measuring)
		return 0;
#if defined(__x86_64__)
	/* glibc's function also reads the next chunk's header, which is often a cache miss. The word before an object
	 * has its chunk's size over three flags, and a chunk that was mapped cannot borrow a word from the next. */
	enum { CHUNK_FLAGS = 7, CHUNK_IS_MAPPED = 2 };
	if (!next.allocator) {
		size_t word = ((const size_t *)object)[-1];
		return (word & ~(size_t)CHUNK_FLAGS) - (word & CHUNK_IS_MAPPED ? 2 : 1) * sizeof(word);
	}
#endif
	call->mark = HEAP_MARK_MEASURING + (uintptr_t)&call->mark;
	this_thread.is_measuring = true;
	size_t usable = next.usable_size(object);
	this_thread.is_measuring = false;
	call->mark = 0;
	return usable;
}

static inline __attribute__((always_inline)) void call_end(struct allocator_call *call, enum heap_event kind,
                                                           void *object, size_t size, const struct caller *caller)
{
	call->mark = 0;
	/* One entry point may be built on another, which has then logged the object. */
	const struct thread_log *log = this_thread.log;
	if (log && log->allocations != call->earlier_allocations && log->last_allocated == (uintptr_t)object)
		return;
	size_t usable = object ? usable_size_of(object, call) : 0;
	log_object(kind, object, size, usable > size && usable - size <= UINT32_MAX ? (uint32_t)(usable - size) : 0,
	           caller);
}

/* The body of an entry point that returns a new object, or NULL. */
#define RETURN_ALLOCATED(allocation, size)                                                                             \
	do {                                                                                                           \
		struct allocator_call call;                                                                            \
		call_begin(&call, HEAP_MARK_ALLOCATING);                                                               \
		void *made = (allocation);                                                                             \
		if (made)                                                                                              \
			call_end(&call, HEAP_ALLOCATE, made, size, &THIS_CALLER());                                    \
		call.mark = 0;                                                                                         \
		return made;                                                                                           \
	} while (0)

#define LOG_AND_FREE(object, freeing)                                                                                  \
	do {                                                                                                           \
		volatile uint64_t mark;                                                                                \
		log_address(HEAP_FREE, object);                                                                        \
		mark = HEAP_MARK_FREEING + (uintptr_t)&mark;                                                           \
		freeing;                                                                                               \
		mark = 0;                                                                                              \
	} while (0)
