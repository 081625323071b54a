/* The heap's two parsers: the events that a program leaves in shared memory, and their records in a recording. */
#include "fuzz.h"
#include "perfdata/heap_records.h"
#include "perfdata/source.h"
#include "record/heap/replay.h"

enum { PID = 1 };

static void check_stack(void *context, uint32_t number, const struct heap_stack *stack)
{
	EXPECT(number == (*(uint32_t *)context)++ && stack->depth <= HEAP_STACK_DEPTH);
	read_bytes((struct span){(const uint8_t *)stack->frames, stack->depth * sizeof(*stack->frames)});
}

static void ignore_process(void *context, const struct heap_process *process)
{
	(void)context, (void)process;
}

/* Each part is the chunk of one thread. */
static void replay_parts(struct cursor input)
{
	static struct heap_channel channel;
	struct replay replay;
	uint32_t stack_count = 0;
	replay_init(&replay, &channel);
	replay.new_stack = check_stack;
	replay.hidden_malloc = ignore_process;
	replay.context = &stack_count;
	replay.tick_length = 1;
	struct heap_process *process = replay_start_process(&replay, PID, NULL);
	for (uint32_t number = 0; number < 4 && cursor_left(&input); number++) {
		struct span part = take_part(&input);
		struct heap_chunk *chunk = memset(&channel.chunks[number], 0, sizeof(*chunk));
		memcpy(chunk->words, part.bytes, MIN(part.size, sizeof(chunk->words)));
		chunk->used = (uint32_t)(part.size / sizeof(*chunk->words));
		channel.streams[number] = (struct heap_stream){PID, number, 0, number + 1};
		channel.taken_streams[0] |= 1U << number;
	}
	streams_refresh(&replay.streams);
	replay_until(&replay, UINT64_MAX);
	replay_start_process(&replay, PID + 1, process);
	replay_end_process(&replay, process, UINT64_MAX);
	EXPECT(!replay.ledger.live_bytes && !replay.streams.open.count);
	replay_free(&replay);
}

static void read_parts(struct cursor input)
{
	struct recording_source source = {0};
	struct recording recording = {.source = &source};
	while (cursor_left(&input)) {
		uint64_t kind = HEAP_UPDATE_START + cursor_u8(&input) % 4;
		struct sample sample = {.raw = take_part(&input)};
		struct cursor body = cursor_of(sample.raw);
		struct heap_object object;
		heap_read_update(&recording, kind, &body);
		EXPECT(sample_heap_state(&sample) <= HEAP_SAMPLE_MEASURING);
		if (sample_heap_object(&sample, (runtime_addr){4096}, &object))
			EXPECT(4096 - object.start.value < object.size);
	}
	struct heap_counts sum = {0};
	VEC_EACH (stack, &recording.heap.stacks) {
		read_bytes((struct span){(const uint8_t *)stack->frames, stack->depth * sizeof(*stack->frames)});
		heap_counts_add(&sum, &stack->counts);
	}
	interner_free(&source.chains);
	arena_free(&source.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	replay_parts(cursor_over(data, size));
	read_parts(cursor_over(data, size));
	return 0;
}
