#include "record/heap/join.h"

#include "perfdata/heap_records.h"
#include "record/events/perf_event.h"

#if defined(__aarch64__)
static const enum arch host_arch = ARCH_ARM64;
enum { STACK_POINTER = ARM64_SP };
#else
static const enum arch host_arch = ARCH_X86_64;
enum { STACK_POINTER = X86_RSP };
#endif

/* Each register, and the data address, may point to the end of one object and the start of another. */
enum { OBJECT_LIMIT = 2 * (GENERAL_REGISTER_LIMIT + 1), LOWEST_ADDRESS = 4096 };

struct found_objects {
	struct heap_object items[OBJECT_LIMIT];
	size_t count;
};

/* Returns where the object starts, or the address itself where there is none. */
static uint64_t note_object_at(const struct heap_process *process, uint64_t address, struct found_objects *found)
{
	struct live_object object;
	VEC_EACH (known, found)
		if (address - known->start.value < known->size)
			return known->start.value;
	if (!objects_find(&process->objects, address, &object))
		return address;
	found->items[found->count++] =
		(struct heap_object){{object.start}, object.size, object.is_file ? HEAP_STACK_OF_FILES : object.stack};
	return object.start;
}

/* A loop that has stepped its pointer already reaches back from the end of its array. */
static void note_pointer(const struct heap_process *process, uint64_t pointer, struct found_objects *found)
{
	if (pointer > LOWEST_ADDRESS && pointer <= HEAP_ADDRESS_MASK &&
	    note_object_at(process, pointer, found) == pointer)
		note_object_at(process, pointer - 1, found);
}

static enum heap_sample_state state_by_stack(struct span stack, uint64_t stack_pointer)
{
	struct cursor words = cursor_of(stack);
	for (uint64_t address = stack_pointer; cursor_left(&words); address += sizeof(uint64_t)) {
		uint64_t mark = cursor_u64(&words) - address;
		if (mark == HEAP_MARK_MEASURING)
			return HEAP_SAMPLE_MEASURING;
		if (mark == HEAP_MARK_ALLOCATING || mark == HEAP_MARK_FREEING)
			return mark == HEAP_MARK_ALLOCATING ? HEAP_SAMPLE_ALLOCATING : HEAP_SAMPLE_FREEING;
	}
	return HEAP_SAMPLE_JOINED;
}

static enum heap_sample_state find_objects(const struct heap_process *process, const struct sample *sample,
                                           struct found_objects *found)
{
	struct registers registers;
	sample_registers(&sample->user_registers, host_arch, &registers);
	enum heap_sample_state state = state_by_stack(sample->user_stack, registers.values[STACK_POINTER]);
	if (state != HEAP_SAMPLE_JOINED)
		return state;
	if (sample->address.value)
		note_object_at(process, sample->address.value, found);
	/* Precise hardware samples have other registers than those that belong to the stack. */
	sample_registers(sample_registers_at_ip(sample), host_arch, &registers);
	for (unsigned number = 0; number < GENERAL_REGISTER_LIMIT; number++)
		if (registers.known >> number & 1)
			note_pointer(process, registers.values[number], found);
	return state;
}

/* The raw field's place is after the call chain. */
static size_t size_before_raw(const struct perf_event_attr *attr, const struct sample *sample)
{
	uint64_t fields = attr->sample_type &
	                  (SAMPLE_COMMON_FIELDS | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN);
	return sizeof(struct perf_event_header) +
	       ((size_t)__builtin_popcountll(fields) + sample->callchain.count) * sizeof(uint64_t);
}

/* Only the largest copy of a stack leaves a record no room for the objects, and its top then gives way. */
static void put_after_raw(byte_buffer *buffer, struct span rest, const struct sample *sample, bool drops_stack)
{
	size_t size = buffer->count + rest.size;
	if (size <= RECORD_SIZE_LIMIT && !drops_stack) {
		put_bytes(buffer, rest.bytes, rest.size);
		return;
	}
	struct cursor after = cursor_of(rest);
	size_t size_before = (size_t)(sample->user_stack.bytes - rest.bytes) - sizeof(uint64_t);
	put_bytes(buffer, cursor_take(&after, size_before), size_before);
	uint64_t room = cursor_u64(&after);
	cursor_take(&after, room ? room + sizeof(uint64_t) : 0);
	if (!drops_stack)
		put_stack(buffer, (struct span){sample->user_stack.bytes,
		                                MIN(sample->user_stack.size,
		                                    room - roundup(size - RECORD_SIZE_LIMIT, sizeof(uint64_t)))});
	put_bytes(buffer, after.at, cursor_left(&after));
}

const struct perf_event_header *heap_join(struct replay *replay, const struct perf_event_header *record,
                                          const struct joining *joining, byte_buffer *buffer)
{
	const uint8_t *bytes = (const uint8_t *)record;
	struct sample sample;
	struct event event = {.attr = *joining->attr};
	decode_sample(&event, record, &sample);
	struct heap_process *process = replay_process(replay, sample.pid);
	if (process)
		replay_settle(replay, process);
	struct found_objects found;
	found.count = 0;
	enum heap_sample_state state = process && process->has_library && joining->is_in_time
	                                       ? find_objects(process, &sample, &found)
	                                       : HEAP_SAMPLE_UNSEEN;
	if ((state == HEAP_SAMPLE_ALLOCATING || state == HEAP_SAMPLE_FREEING) && joining->is_charged)
		replay_charge(replay, sample.tid, state, sample.period);
	size_t before = size_before_raw(joining->attr, &sample);
	buffer->count = 0;
	put_bytes(buffer, bytes, before);
	put_heap_objects(buffer, state, found.items, found.count);
	put_after_raw(buffer, (struct span){bytes + before, record->size - before}, &sample, joining->drops_stack);
	return encode_end(buffer);
}
