/* Reads the threads' streams of events as one, in the order of time. */
#pragma once
#include "record/heap/channel.h"
#include "record/heap/objects.h"

struct heap_process;

struct thread_stream {
	uint32_t number, pid, tid;
	uint64_t opened_at;
	uint32_t chunk, position, end; /* The words from `position` to `end` are published and not yet read. */
	uint32_t foreseen;             /* The replay has looked ahead up to here. */
	const uint64_t *words;
	uint64_t next_time; /* While it waits for its turn. */

	/* The replay's own. */
	struct heap_process *process;
	VEC(uint32_t) stacks; /* The ledger's number for each of the thread's. */
	bool is_resizing;
	struct live_object resized;
	struct heap_cost allocating; /* In the call that the next event will tell of. */
	uint64_t last_freed;
	uint32_t last_freed_stack;
};

struct streams {
	struct heap_channel *channel;
	VEC(struct thread_stream *) open;
	VEC(struct thread_stream *) waiting; /* Those with events, as a binary heap by `next_time`. */
	uint64_t known[HEAP_STREAM_COUNT / 64];
};

/* Looks for new streams and new events. Every event that was published before the call will be read in its turn. */
void streams_refresh(struct streams *streams);
/* The stream with the earliest event, if that is before `until`. Its turn lasts up to and including `last_time`. */
struct thread_stream *streams_take_turn(struct streams *streams, uint64_t until, uint64_t *last_time);
void streams_end_turn(struct streams *streams);
/* Whether there is an event at `position`, which may have moved to the next chunk. */
bool stream_has_more(struct streams *streams, struct thread_stream *stream);
/* For a thread that has ended. It changes `open`. */
void streams_close(struct streams *streams, size_t index);
void streams_free(struct streams *streams);
/* Whether a good part of the chunks is taken. */
bool streams_are_crowded(const struct streams *streams);
