#include "record/heap/streams.h"

#include <sys/param.h>

enum { CACHE_LINE_BYTES = 64 };

static void give_back(_Atomic uint64_t *taken, uint32_t index)
{
	atomic_fetch_and(&taken[index / 64], ~(UINT64_C(1) << index % 64));
}

static void enter_chunk(struct streams *streams, struct thread_stream *stream, uint32_t number)
{
	stream->chunk = (number - 1) % HEAP_CHUNK_COUNT;
	stream->words = streams->channel->chunks[stream->chunk].words;
	stream->position = stream->end = stream->foreseen = 0;
	/* The next chunk is in another processor's cache, and on a page that no prefetcher would go to. */
	uint32_t next = atomic_load_explicit(&streams->channel->chunks[stream->chunk].next, memory_order_relaxed);
	const char *bytes = (const char *)&streams->channel->chunks[(next - 1) % HEAP_CHUNK_COUNT];
	for (size_t offset = 0; next && offset < sizeof(struct heap_chunk); offset += CACHE_LINE_BYTES)
		__builtin_prefetch(bytes + offset);
}

bool stream_has_more(struct streams *streams, struct thread_stream *stream)
{
	/* A sound chain has no empty chunk before its last; a damaged one may be a loop of them. */
	for (int visited = 0; stream->position + HEAP_SHORT_EVENT_WORDS > stream->end; visited++) {
		const struct heap_chunk *chunk = &streams->channel->chunks[stream->chunk];
		uint32_t next = atomic_load_explicit(&chunk->next, memory_order_acquire);
		uint32_t used = atomic_load_explicit(&chunk->used, memory_order_acquire);
		stream->end = MIN(used, HEAP_CHUNK_WORDS);
		if (stream->position + HEAP_SHORT_EVENT_WORDS <= stream->end)
			break;
		if (!next || visited == 2)
			return false;
		give_back(streams->channel->taken_chunks, stream->chunk);
		enter_chunk(streams, stream, next);
	}
	return true;
}

static void open_if_ready(struct streams *streams, uint32_t number)
{
	const struct heap_stream *shared = &streams->channel->streams[number];
	uint32_t first = atomic_load_explicit(&shared->first_chunk, memory_order_acquire);
	if (!first)
		return;
	struct thread_stream *stream = memory_zeroed(1, sizeof(*stream));
	*stream = (struct thread_stream){number, shared->pid, shared->tid, shared->opened_at};
	enter_chunk(streams, stream, first);
	streams->known[number / 64] |= UINT64_C(1) << number % 64;
	VEC_PUSH(&streams->open, stream);
}

static void sift_down(struct streams *streams, size_t index)
{
	struct thread_stream **items = streams->waiting.items, *moving = items[index];
	for (size_t child; (child = 2 * index + 1) < streams->waiting.count; index = child) {
		child += child + 1 < streams->waiting.count && items[child + 1]->next_time < items[child]->next_time;
		if (moving->next_time <= items[child]->next_time)
			break;
		items[index] = items[child];
	}
	items[index] = moving;
}

static void order_waiting(struct streams *streams)
{
	for (size_t index = streams->waiting.count / 2; index--;)
		sift_down(streams, index);
}

void streams_refresh(struct streams *streams)
{
	for (uint32_t word = 0; word < COUNT_OF(streams->known); word++)
		for (uint64_t fresh = streams->channel->taken_streams[word] & ~streams->known[word]; fresh;
		     fresh &= fresh - 1)
			open_if_ready(streams, word * 64 + (uint32_t)__builtin_ctzll(fresh));
	streams->waiting.count = 0;
	VEC_EACH (stream, &streams->open) {
		if (!stream_has_more(streams, *stream))
			continue;
		(*stream)->next_time = (*stream)->words[(*stream)->position];
		VEC_PUSH(&streams->waiting, *stream);
	}
	order_waiting(streams);
}

struct thread_stream *streams_take_turn(struct streams *streams, uint64_t until, uint64_t *last_time)
{
	struct thread_stream **items = streams->waiting.items;
	if (!streams->waiting.count || items[0]->next_time >= until)
		return NULL;
	*last_time = until - 1;
	for (size_t child = 1; child < MIN(streams->waiting.count, 3); child++)
		*last_time = MIN(*last_time, items[child]->next_time);
	return items[0];
}

void streams_end_turn(struct streams *streams)
{
	struct thread_stream *stream = streams->waiting.items[0];
	if (stream_has_more(streams, stream))
		stream->next_time = stream->words[stream->position];
	else
		streams->waiting.items[0] = streams->waiting.items[--streams->waiting.count];
	sift_down(streams, 0);
}

static void stream_free(struct thread_stream *stream)
{
	VEC_FREE(&stream->stacks);
	free(stream);
}

void streams_close(struct streams *streams, size_t index)
{
	struct thread_stream *stream = streams->open.items[index];
	streams->open.items[index] = streams->open.items[--streams->open.count];
	for (size_t place = 0; place < streams->waiting.count; place++) {
		if (streams->waiting.items[place] == stream) {
			streams->waiting.items[place] = streams->waiting.items[--streams->waiting.count];
			order_waiting(streams);
		}
	}
	for (uint32_t left = HEAP_CHUNK_COUNT; left && stream_has_more(streams, stream); left--)
		stream->position = stream->end;
	give_back(streams->channel->taken_chunks, stream->chunk);
	streams->channel->streams[stream->number].first_chunk = 0;
	streams->known[stream->number / 64] &= ~(UINT64_C(1) << stream->number % 64);
	give_back(streams->channel->taken_streams, stream->number);
	stream_free(stream);
}

void streams_free(struct streams *streams)
{
	VEC_EACH (stream, &streams->open)
		stream_free(*stream);
	VEC_FREE(&streams->open);
	VEC_FREE(&streams->waiting);
}

bool streams_are_crowded(const struct streams *streams)
{
	size_t taken = 0;
	for (size_t word = 0; word < COUNT_OF(streams->channel->taken_chunks); word++)
		taken += (size_t)__builtin_popcountll(streams->channel->taken_chunks[word]);
	return taken > streams->open.count + HEAP_CHUNK_COUNT / 8;
}
