#include "record/heap/replay.h"

#include "base/hash.h"

#include <unistd.h>

enum {
	NO_STACK_KNOWN = 0, /* The ledger's first row, which has no frames. */
	/* Past so many stacks, new ones keep their innermost frames alone, which bounds the file and the memory. */
	FULL_STACK_LIMIT = 1 << 17,
	SHORTENED_DEPTH = 6,
	/* The most that a sample's note of an object holds. */
	SIZE_BITS = 64 - HEAP_STACK_BITS,
};

const struct code_range *replay_code_of_frame(const struct heap_process *process, uint64_t address)
{
	for (size_t index = process->code.count; index--;) {
		const struct code_range *range = &process->code.items[index];
		if (range->start < address && address <= range->end)
			return range;
	}
	return NULL;
}

static uint64_t key_of_frame(const struct heap_process *process, uint64_t address)
{
	const struct code_range *range = replay_code_of_frame(process, address);
	return range ? range->key + (address - range->start) : hash_mix(process->pid, address);
}

static uint32_t number_stack(struct replay *replay, const struct heap_process *process, const uint64_t *shared,
                             uint32_t depth)
{
	struct ledger *ledger = &replay->ledger;
	uint64_t frames[HEAP_STACK_DEPTH], keys[HEAP_STACK_DEPTH] = {0};
	if (ledger->rows.count == HEAP_STACK_LIMIT)
		return NO_STACK_KNOWN;
	depth = MIN(depth, ledger->rows.count < FULL_STACK_LIMIT ? HEAP_STACK_DEPTH : SHORTENED_DEPTH);
	for (uint32_t level = 0; level < depth; level++)
		keys[level] = key_of_frame(process, frames[level] = shared[level]);
	uint32_t number = intern_bytes(&ledger->keys, keys, depth * sizeof(*keys));
	if (number == ledger->rows.count) {
		VEC_PUSH(&ledger->rows, (struct ledger_row){0});
		replay->new_stack(replay->context, number,
		                  &(struct heap_stack){process->pid, depth, process->changed_at, frames});
	}
	return number;
}

static void open_ledger(struct replay *replay, const struct heap_process *process)
{
	if (!replay->ledger.rows.count)
		number_stack(replay, process, NULL, 0);
}

static void define_stack(struct replay *replay, struct thread_stream *stream, uint64_t description,
                         const uint64_t *frames)
{
	uint32_t number = (description >> 8) % HEAP_STACK_NUMBER_LIMIT;
	open_ledger(replay, stream->process);
	while (stream->stacks.count <= number)
		VEC_PUSH(&stream->stacks, NO_STACK_KNOWN);
	stream->stacks.items[number] = number_stack(replay, stream->process, frames, description & UINT8_MAX);
}

static inline void end_object(struct replay *replay, const struct live_object *object, uint64_t time)
{
	ledger_remove_live(&replay->ledger, object);
	ledger_count_lifetime(&replay->ledger, object,
	                      (uint64_t)(int64_t)((double)(int64_t)object_age(object, time) * replay->tick_length));
}

static inline struct live_object *young_place(struct heap_process *process, uint64_t address)
{
	return &process->young[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - YOUNG_OBJECT_BITS)];
}

static void settle_object(struct replay *replay, struct heap_process *process, const struct live_object *object)
{
	struct live_object stale;
	if (objects_add(&process->objects, object, &stale))
		end_object(replay, &stale, object->born);
}

void replay_settle(struct replay *replay, struct heap_process *process)
{
	for (struct live_object *young = process->young; young < process->young + COUNT_OF(process->young); young++) {
		if (young->start)
			settle_object(replay, process, young);
		young->start = 0;
	}
}

static inline __attribute__((always_inline)) void keep_object(struct replay *replay, struct heap_process *process,
                                                              const struct live_object *object, uint64_t time)
{
	if (time <= replay->blind_until || !object->start)
		return;
	struct live_object *place = young_place(process, object->start);
	if (place->start)
		settle_object(replay, process, place);
	/* Member by member: a wide load of what narrow stores have just written has to wait for them. */
	place->start = object->start, place->size = object->size, place->born = object->born;
	place->spare = object->spare, place->stack = object->stack;
	place->is_mapping = object->is_mapping, place->is_inherited = object->is_inherited;
	place->is_file = object->is_file;
	if (object->is_mapping)
		replay_settle(replay, process);
	ledger_add_live(&replay->ledger, object);
}

static inline bool take_object(struct heap_process *process, uint64_t address, struct live_object *taken)
{
	struct live_object *place = young_place(process, address);
	if (place->start != address || !address)
		return objects_remove(&process->objects, address, taken);
	*taken = *place;
	place->start = 0;
	return true;
}

static inline __attribute__((always_inline)) void begin_object(struct replay *replay, struct thread_stream *stream,
                                                               const struct live_object *object, uint64_t time)
{
	struct heap_counts *counts = &replay->ledger.rows.items[object->stack].counts;
	ledger_count_allocation(&replay->ledger, object);
	if (object->is_mapping)
		counts->mappings++;
	if (stream->allocating.samples) {
		counts->allocating.samples += stream->allocating.samples;
		counts->allocating.period += stream->allocating.period;
		stream->allocating = (struct heap_cost){0};
	}
	keep_object(replay, stream->process, object, time);
}

static inline void free_object(struct replay *replay, struct thread_stream *stream, uint64_t address, uint64_t time)
{
	struct live_object object;
	if (take_object(stream->process, address, &object)) {
		end_object(replay, &object, time);
		stream->last_freed_stack = object.stack;
	} else if (address != stream->last_freed) { /* Else it is operator delete's own call of free(). */
		stream->last_freed_stack = NO_STACK_KNOWN;
	}
	stream->last_freed = address;
}

/* What lies outside the range lives on. */
static void unmap(struct replay *replay, struct thread_stream *stream, uint64_t start, uint64_t size, uint64_t time)
{
	uint64_t page_size = (uint64_t)getpagesize(), end = roundup(start + size, page_size);
	stream->last_freed_stack = NO_STACK_KNOWN;
	for (struct live_object whole; objects_remove_mapping(&stream->process->objects, start, end, &whole);) {
		struct live_object before = whole, after = whole;
		before.size = start > whole.start ? start - whole.start : 0;
		after.size = end < whole.start + whole.size ? whole.start + whole.size - end : 0;
		after.start = end;
		stream->last_freed_stack = whole.stack;
		if (before.size || after.size)
			ledger_remove_live(&replay->ledger, &whole);
		else
			end_object(replay, &whole, time);
		if (before.size)
			keep_object(replay, stream->process, &before, time);
		if (after.size)
			keep_object(replay, stream->process, &after, time);
	}
}

static void map_file(struct replay *replay, struct heap_process *process, uint64_t start, uint64_t size, uint64_t time)
{
	open_ledger(replay, process);
	keep_object(replay, process,
	            &(struct live_object){start, size, time, .is_mapping = true, .is_inherited = true, .is_file = true},
	            time);
}

/* While the allocator resizes an object, another thread may get its old place, so it is kept aside. */
static void start_resize(struct replay *replay, struct thread_stream *stream, uint64_t address)
{
	if (stream->is_resizing && stream->resized.start == address)
		return;
	stream->is_resizing = take_object(stream->process, address, &stream->resized);
	if (stream->is_resizing)
		ledger_remove_live(&replay->ledger, &stream->resized);
}

static void end_resize(struct replay *replay, struct thread_stream *stream, struct live_object *object, uint64_t time)
{
	const struct live_object *old = &stream->resized;
	if (stream->is_resizing && old->is_file) {
		map_file(replay, stream->process, object->start, object->size, time);
		stream->is_resizing = false;
		return;
	}
	if (stream->is_resizing && !object->start) {
		ledger_count_lifetime(&replay->ledger, old,
		                      (uint64_t)((double)object_age(old, time) * replay->tick_length));
	} else if (stream->is_resizing) {
		object->stack = old->stack;
		object->born = old->born;
		replay->ledger.rows.items[old->stack].counts.resizes++;
	}
	if (object->start && (stream->is_resizing || !object->is_mapping))
		begin_object(replay, stream, object, time);
	stream->is_resizing = false;
}

static inline void play_long_event(struct replay *replay, struct thread_stream *stream, enum heap_event kind,
                                   uint64_t address, const uint64_t *event)
{
	uint64_t time = event[0], size = event[2] % (UINT64_C(1) << SIZE_BITS), last = event[3];
	uint32_t number = (uint32_t)last;
	if (kind == HEAP_UNMAP)
		unmap(replay, stream, address, size, time);
	else if (kind == HEAP_MAP_FILE)
		map_file(replay, stream->process, address, size, time);
	/* A stream that has named no stack has made no object, and the ledger may have no row yet. */
	if (kind == HEAP_UNMAP || kind == HEAP_MAP_FILE || (number >= stream->stacks.count && !stream->is_resizing))
		return;
	struct live_object object = {address,
	                             size,
	                             time,
	                             (uint32_t)(last >> 32),
	                             number < stream->stacks.count ? stream->stacks.items[number] : NO_STACK_KNOWN,
	                             kind == HEAP_MAP || kind == HEAP_REMAPPED};
	if (kind == HEAP_ALLOCATE || kind == HEAP_MAP)
		begin_object(replay, stream, &object, time);
	else
		end_resize(replay, stream, &object, time);
}

static void play_rare_event(struct replay *replay, struct thread_stream *stream, enum heap_event kind, uint64_t address,
                            const uint64_t *event)
{
	if (kind == HEAP_STACK) {
		define_stack(replay, stream, address, event + HEAP_SHORT_EVENT_WORDS);
	} else if (kind == HEAP_RESIZE_START) {
		start_resize(replay, stream, address);
	} else if (kind == HEAP_RESIZE_FAILED && stream->is_resizing) {
		stream->is_resizing = false;
		keep_object(replay, stream->process, &stream->resized, event[0]);
	} else if (kind == HEAP_DETACH) {
		replay_abandon_objects(replay, stream->process);
	} else if (kind == HEAP_ATTACH) {
		stream->process->has_library = true;
		if (address)
			replay->hidden_malloc(replay->context, stream->process);
	}
}

static inline uint32_t event_size(uint64_t header)
{
	enum heap_event kind = header >> HEAP_KIND_SHIFT;
	if (kind >= HEAP_ALLOCATE && kind <= HEAP_UNMAP)
		return HEAP_LONG_EVENT_WORDS;
	return HEAP_SHORT_EVENT_WORDS + (kind == HEAP_STACK ? header & UINT8_MAX : 0);
}

/* Returns how many words it has. */
static inline uint32_t play_event(struct replay *replay, struct thread_stream *stream, const uint64_t *event,
                                  uint32_t left)
{
	uint64_t header = event[1], address = header & HEAP_ADDRESS_MASK;
	enum heap_event kind = header >> HEAP_KIND_SHIFT;
	if (kind == HEAP_FREE) {
		free_object(replay, stream, address, event[0]);
		return HEAP_SHORT_EVENT_WORDS;
	}
	if (kind >= HEAP_ALLOCATE && kind <= HEAP_UNMAP) {
		if (left >= HEAP_LONG_EVENT_WORDS)
			play_long_event(replay, stream, kind, address, event);
		return HEAP_LONG_EVENT_WORDS;
	}
	uint32_t size = event_size(header);
	if (size <= left)
		play_rare_event(replay, stream, kind, address, event);
	return size;
}

static void look_ahead(struct thread_stream *stream, uint32_t position)
{
	uint64_t freed[PREFETCH_LIMIT];
	size_t count = 0;
	while (position + HEAP_SHORT_EVENT_WORDS <= stream->end && count < PREFETCH_LIMIT) {
		uint64_t header = stream->words[position + 1];
		freed[count] = header & HEAP_ADDRESS_MASK;
		count += header >> HEAP_KIND_SHIFT == HEAP_FREE;
		position += event_size(header);
	}
	stream->foreseen = position;
	objects_prefetch(&stream->process->objects, freed, count);
}

void replay_until(struct replay *replay, uint64_t time)
{
	uint64_t last_time;
	for (struct thread_stream *stream; (stream = streams_take_turn(&replay->streams, time, &last_time));) {
		if (!stream->process)
			stream->process = replay_process(replay, stream->pid);
		uint32_t position = stream->position, end = stream->end;
		const uint64_t *words = stream->words;
		/* The kernel does not follow every child, and without its records the frames mean nothing. */
		if (!stream->process)
			position = end;
		for (; position + HEAP_SHORT_EVENT_WORDS <= end && words[position] <= last_time;) {
			if (position >= stream->foreseen &&
			    stream->process->objects.regions.count > RECENT_REGION_COUNT)
				look_ahead(stream, position);
			position += play_event(replay, stream, words + position, end - position);
		}
		stream->position = position;
		streams_end_turn(&replay->streams);
	}
}

void replay_charge(struct replay *replay, uint32_t tid, enum heap_sample_state state, uint64_t period)
{
	VEC_EACH (open, &replay->streams.open) {
		struct thread_stream *stream = *open;
		if (stream->tid != tid || !stream->process || !replay->ledger.rows.count)
			continue;
		struct heap_cost *cost = state == HEAP_SAMPLE_ALLOCATING
		                                 ? &stream->allocating
		                                 : &replay->ledger.rows.items[stream->last_freed_stack].counts.freeing;
		cost->samples++;
		cost->period += period;
		return;
	}
}
