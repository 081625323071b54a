#include "perfdata/heap_records.h"
#include "perfdata/source.h"

#include <sys/param.h>

enum { COUNTS_FIXED_SIZE = offsetof(struct heap_counts, lifetimes), STATE_MASK = 0xff };

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;
		a = b;
		b = rest;
	}
	return a;
}

void heap_counts_note_size(struct heap_counts *counts, uint64_t size)
{
	if (!size)
		return;
	counts->smallest = counts->smallest ? MIN(counts->smallest, size) : size;
	counts->largest = MAX(counts->largest, size);
	if (counts->size_divisor != 1)
		counts->size_divisor = common_divisor(size, counts->size_divisor);
}

static void cost_add(struct heap_cost *sum, struct heap_cost more)
{
	sum->samples += more.samples;
	sum->period += more.period;
}

void heap_counts_add(struct heap_counts *sum, const struct heap_counts *more)
{
	sum->allocations += more->allocations;
	sum->bytes += more->bytes;
	sum->resizes += more->resizes;
	sum->mappings += more->mappings;
	sum->never_freed += more->never_freed;
	sum->peak_objects += more->peak_objects;
	sum->peak_bytes += more->peak_bytes;
	sum->peak_spare_bytes += more->peak_spare_bytes;
	heap_counts_note_size(sum, more->smallest);
	heap_counts_note_size(sum, more->largest);
	sum->size_divisor = common_divisor(sum->size_divisor, more->size_divisor);
	cost_add(&sum->allocating, more->allocating);
	cost_add(&sum->freeing, more->freeing);
	for (size_t bits = 0; bits < HEAP_LIFETIME_CLASSES; bits++)
		sum->lifetimes[bits] += more->lifetimes[bits];
}

enum heap_sample_state sample_heap_state(const struct sample *sample)
{
	struct cursor raw = cursor_of(sample->raw);
	uint32_t state = cursor_u32(&raw) - HEAP_SAMPLE_TAG;
	return state <= HEAP_SAMPLE_MEASURING ? state : HEAP_SAMPLE_UNSEEN;
}

bool sample_heap_object(const struct sample *sample, runtime_addr address, struct heap_object *object)
{
	struct cursor raw = cursor_of(sample->raw);
	if ((cursor_u32(&raw) & ~(uint32_t)STATE_MASK) != HEAP_SAMPLE_TAG)
		return false;
	while (cursor_left(&raw)) {
		uint64_t start = cursor_u64(&raw), rest = cursor_u64(&raw);
		*object = (struct heap_object){{start}, rest >> HEAP_STACK_BITS, rest % (1 << HEAP_STACK_BITS)};
		if (address.value - start < object->size)
			return true;
	}
	return false;
}

void decode_sample(const struct event *event, const struct perf_event_header *header, struct sample *sample)
{
	struct record record = {
		header->type, header->misc, {(const uint8_t *)(header + 1), header->size - sizeof(*header)}};
	struct counter_values counters;
	sample_parse(event, &record, sample, &counters);
}

void put_heap_objects(byte_buffer *buffer, enum heap_sample_state state, const struct heap_object *objects,
                      size_t count)
{
	put_u32(buffer, (uint32_t)(sizeof(uint32_t) + count * 2 * sizeof(uint64_t)));
	put_u32(buffer, HEAP_SAMPLE_TAG + state);
	for (const struct heap_object *object = objects; object < objects + count; object++) {
		put_u64(buffer, object->start.value);
		put_u64(buffer, object->size << HEAP_STACK_BITS | object->stack);
	}
}

static void start_update(byte_buffer *buffer, uint64_t event_id, enum heap_update kind)
{
	encode_start(buffer, RECORD_EVENT_UPDATE, 0);
	put_u64(buffer, kind);
	put_u64(buffer, event_id);
}

const struct perf_event_header *encode_heap_start(byte_buffer *buffer, uint64_t event_id,
                                                  const struct recorded_heap *heap)
{
	start_update(buffer, event_id, HEAP_UPDATE_START);
	put_bytes(buffer, heap->cache_sizes, sizeof(heap->cache_sizes));
	return encode_end(buffer);
}

const struct perf_event_header *encode_heap_stack(byte_buffer *buffer, uint64_t event_id, uint32_t number,
                                                  const struct heap_stack *stack)
{
	start_update(buffer, event_id, HEAP_UPDATE_STACK);
	put_u32(buffer, number);
	put_u32(buffer, stack->pid);
	put_u64(buffer, stack->time);
	put_bytes(buffer, stack->frames, stack->depth * sizeof(*stack->frames));
	return encode_end(buffer);
}

const struct perf_event_header *encode_heap_counts(byte_buffer *buffer, uint64_t event_id, uint32_t number,
                                                   const struct heap_counts *counts)
{
	uint32_t first = 0, end = HEAP_LIFETIME_CLASSES;
	while (end && !counts->lifetimes[end - 1])
		end--;
	while (first < end && !counts->lifetimes[first])
		first++;
	start_update(buffer, event_id, HEAP_UPDATE_COUNTS);
	put_u32(buffer, number);
	put_u32(buffer, first);
	put_bytes(buffer, counts, COUNTS_FIXED_SIZE);
	put_bytes(buffer, counts->lifetimes + first, (end - first) * sizeof(*counts->lifetimes));
	return encode_end(buffer);
}

const struct perf_event_header *encode_heap_end(byte_buffer *buffer, uint64_t event_id,
                                                const struct recorded_heap *heap)
{
	start_update(buffer, event_id, HEAP_UPDATE_END);
	put_u64(buffer, heap->dropped_calls);
	put_u64(buffer, heap->unseen_programs);
	return encode_end(buffer);
}

/* Stacks are numbered as they come, so a number cannot make the list longer than the file allows. */
static bool read_stack(struct recording *recording, struct cursor *body)
{
	uint32_t number = cursor_u32(body);
	struct heap_stack stack = {.pid = cursor_u32(body)};
	stack.time = cursor_u64(body);
	stack.depth = (uint32_t)(cursor_left(body) / sizeof(uint64_t));
	if (body->failed || number != recording->heap.stacks.count || number >= HEAP_STACK_LIMIT ||
	    stack.depth > HEAP_DEPTH_LIMIT)
		return false;
	struct interner *chains = &recording->source->chains;
	stack.frames = interned_bytes(chains, intern_bytes(chains, body->at, stack.depth * sizeof(uint64_t)), NULL);
	struct heap_stack *earlier = recording->heap.stacks.items;
	/* The array doubles at each power of two. */
	if (!(number & (number - 1)))
		recording->heap.stacks.items = ARENA_NEW(&recording->source->arena, struct heap_stack, 2 * number + 1);
	if (number && recording->heap.stacks.items != earlier)
		memcpy(recording->heap.stacks.items, earlier, number * sizeof(stack));
	recording->heap.stacks.items[recording->heap.stacks.count++] = stack;
	return true;
}

static bool read_counts(struct recorded_heap *heap, struct cursor *body)
{
	uint32_t number = cursor_u32(body), first = cursor_u32(body);
	const void *fixed = cursor_take(body, COUNTS_FIXED_SIZE);
	if (!fixed || number >= heap->stacks.count ||
	    first + cursor_left(body) / sizeof(uint64_t) > HEAP_LIFETIME_CLASSES)
		return false;
	struct heap_counts *counts = memcpy(&heap->stacks.items[number].counts, fixed, COUNTS_FIXED_SIZE);
	while (cursor_left(body) >= sizeof(uint64_t))
		counts->lifetimes[first++] = cursor_u64(body);
	return true;
}

bool heap_read_update(struct recording *recording, uint64_t kind, struct cursor *body)
{
	struct recorded_heap *heap = &recording->heap;
	switch (kind) {
	case HEAP_UPDATE_START:
		heap->is_present = true;
		for (size_t level = 0; level < HEAP_CACHE_LEVELS; level++)
			heap->cache_sizes[level] = cursor_u64(body);
		break;
	case HEAP_UPDATE_STACK:
		return read_stack(recording, body);
	case HEAP_UPDATE_COUNTS:
		return read_counts(heap, body);
	case HEAP_UPDATE_END:
		heap->is_whole = true;
		heap->dropped_calls = cursor_u64(body);
		heap->unseen_programs = cursor_u64(body);
		break;
	default:
		break;
	}
	return !body->failed;
}
