/* The memory that the preloaded library shares with the recorder: one System V segment, which costs the program no
 * descriptor, and which the kernel removes when its last user has gone.
 *
 * Each thread writes its own *stream* of events, in a chain of chunks from one pool. An object's end is logged before
 * the allocator gets it back, and its start after the allocator has handed it out. So the order of the times is a
 * possible order of the calls, however late a thread is in publishing an event. */
#pragma once
#include "base/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* It holds the segment's id, the recorder's own filter_count, and the segment's token: in hexadecimal, between colons.
 */
#define HEAP_CHANNEL_VARIABLE "HOTFIELD_HEAP"

enum {
	HEAP_CHUNK_WORDS = 511,
	HEAP_CHUNK_COUNT = 16384, /* 64 MB: 50 ms of a thread that does nothing but allocate. */
	/* Threads that sleep on a chunk each must leave some for the others. */
	HEAP_STREAM_COUNT = HEAP_CHUNK_COUNT / 2,
	/* Enough to get out of nested standard containers in a build without inlining. */
	HEAP_STACK_DEPTH = 24,
	HEAP_STACK_NUMBER_LIMIT = 1 << 15,
	HEAP_WAIT_MICROSECONDS = 500,
};

/* An event's first word is its time. The second has its kind in the top byte, over an address. */
enum heap_event {
	HEAP_FREE = 1,
	HEAP_RESIZE_START,
	HEAP_RESIZE_FAILED,
	HEAP_ATTACH, /* In place of the address: whether the program's own malloc hides the library's. */
	HEAP_DETACH,
	/* These have two more words: the size; and the spare bytes, shifted by 32, over the stack's number. */
	HEAP_ALLOCATE,
	HEAP_RESIZED, /* With address 0 where realloc freed the object. */
	HEAP_MAP,
	HEAP_MAP_FILE,
	HEAP_REMAPPED,
	HEAP_UNMAP,
	/* Gives a number its return addresses, which follow. In place of the address: the number, shifted by 8, over
	 * how many they are. */
	HEAP_STACK,
};

enum { HEAP_KIND_SHIFT = 56, HEAP_SHORT_EVENT_WORDS = 2, HEAP_LONG_EVENT_WORDS = 4 };
#define HEAP_ADDRESS_MASK ((UINT64_C(1) << HEAP_KIND_SHIFT) - 1)

/* While the allocator runs, a word on the stack holds one of these plus its own address. A sample's copy of the
 * stack thus shows whether it was taken in the allocator, even one without symbols. */
#define HEAP_MARK_ALLOCATING UINT64_C(0xa110c47e5eed0000)
#define HEAP_MARK_FREEING UINT64_C(0xf4eeb10c5eed0000)
#define HEAP_MARK_MEASURING UINT64_C(0x3ea5c4e55eed0000) /* The library asks it for an object's size. */

/* Chunks are numbered from 1, so that 0 is none. */
struct heap_chunk {
	_Atomic uint32_t used, next;
	uint64_t words[HEAP_CHUNK_WORDS];
};

struct heap_stream {
	uint32_t pid, tid;
	uint64_t opened_at;
	_Atomic uint32_t first_chunk; /* Set last. */
};

struct heap_channel {
	uint64_t token; /* Ids are reused, so a program that outlives the recorder may meet another's segment. */
	uint64_t size;
	/* Ids and times mean nothing to the recorder outside its own namespaces. */
	uint64_t pid_namespace, time_namespace;
	bool uses_cycle_counter; /* Else times are CLOCK_MONOTONIC's. */
	atomic_bool is_closed;
	pthread_mutex_t recorder_lives; /* Robust, and held by the recorder. */
	_Atomic uint64_t round;         /* Counts from 1 while the recorder works. */
	_Atomic uint64_t given_up_in;   /* A round that has been waited for in vain. */
	_Atomic uint64_t waits, dropped;
	_Atomic uint64_t first_drop, last_drop; /* Times. The recorder takes the first, and leaves 0. */
	_Alignas(64) _Atomic uint64_t taken_streams[HEAP_STREAM_COUNT / 64];
	_Atomic uint64_t taken_chunks[HEAP_CHUNK_COUNT / 64];
	struct heap_stream streams[HEAP_STREAM_COUNT];
	_Alignas(4096) struct heap_chunk chunks[HEAP_CHUNK_COUNT];
};

/* The sum of the mode and the number of filters, from the lines of /proc/self/status that start with "Seccomp". */
struct filter_count {
	uint64_t sum, number;
	int matched; /* Characters of the line; -1 in any other line. */
};

/* The text may come in pieces. */
static inline void filter_count_read(struct filter_count *count, const char *text, size_t size)
{
	static const char name[] = "Seccomp";
	for (const char *at = text; at < text + size; at++) {
		if (*at == '\n')
			*count = (struct filter_count){count->sum + count->number};
		else if (count->matched >= 0 && name[count->matched])
			count->matched = *at == name[count->matched] ? count->matched + 1 : -1;
		else if (count->matched > 0 && *at >= '0' && *at <= '9')
			count->number = count->number * 10 + (uint64_t)(*at - '0');
	}
}

/* Unless it `is_ordered`, the processor may read the counter before earlier loads have seen another thread's work. */
static inline uint64_t heap_event_time(bool uses_cycle_counter, bool is_ordered)
{
#if defined(__x86_64__)
	if (uses_cycle_counter) {
		if (is_ordered)
			__builtin_ia32_lfence();
		return __builtin_ia32_rdtsc();
	}
#else
	(void)uses_cycle_counter, (void)is_ordered;
#endif
	return clock_now(CLOCK_MONOTONIC);
}
