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
};

static inline void call_begin(struct allocator_call *call, uint64_t mark)
{
	this_thread.last_allocated = &this_thread; /* No object is there. */
	call->mark = mark + (uintptr_t)&call->mark;
}

/* wrapping.c */
size_t ask_for_usable_size(void *object);

static inline uint32_t spare_bytes_of(void *object, size_t size)
{
#if defined(__x86_64__)
	/* glibc's function also reads the next chunk's header, which is often a cache miss. The word before an object
	 * has its chunk's size over three flags, and a chunk that was mapped cannot borrow a word from the next. */
	enum { CHUNK_FLAGS = 7, CHUNK_IS_MAPPED = 2 };
	if (__builtin_expect(next.is_all_glibc, 1)) {
		size_t word = ((const size_t *)object)[-1];
		return (uint32_t)((word & ~(size_t)CHUNK_FLAGS) - (word & CHUNK_IS_MAPPED ? 2 : 1) * sizeof(word) -
		                  size);
	}
#endif
	size_t usable = ask_for_usable_size(object);
	return usable > size && usable - size <= UINT32_MAX ? (uint32_t)(usable - size) : 0;
}

/* Only for an entry point itself: the caller is that of the function into which this is inlined. */
static inline __attribute__((always_inline)) void call_end(struct allocator_call *call, enum heap_event kind,
                                                           void *object, size_t size)
{
	call->mark = 0;
	/* One entry point may be built on another, which has then logged the object. */
	if (this_thread.last_allocated == object)
		return;
	uint32_t spare = object ? spare_bytes_of(object, size) : 0;
	if (!log_object_quickly(kind, object, size, spare, THIS_CALLER()))
		log_event(kind, object, size, spare, &THIS_CALLER());
}

/* The body of an entry point that returns a new object, or NULL. */
#define RETURN_ALLOCATED(allocation, size)                                                                             \
	do {                                                                                                           \
		struct allocator_call call;                                                                            \
		call_begin(&call, HEAP_MARK_ALLOCATING);                                                               \
		void *made = (allocation);                                                                             \
		if (made)                                                                                              \
			call_end(&call, HEAP_ALLOCATE, made, size);                                                    \
		else                                                                                                   \
			call.mark = 0;                                                                                 \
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
