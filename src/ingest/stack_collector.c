#include "ingest/stack_collector.h"

#include "base/hash.h"
#include "ingest/stack_locations.h"
#include "unwind/unwind.h"

#include <stdatomic.h>

enum { NO_LOCATION = UINT32_MAX };

struct worker_stacks {
	struct unwinder *unwinder;
	struct interner stacks;
	uint64_t copy_size;
	uint32_t *location_of_waypoint;
	VEC(uint32_t) final;
};

struct stack_collector {
	struct stack_options options;
	atomic_bool has_met_kernel;
	unsigned worker_count;
	struct worker_stacks workers[];
};

struct stack_collector *stack_collector_new(const struct stack_options *options, unsigned worker_count)
{
	struct stack_collector *collector =
		memory_zeroed(1, sizeof(*collector) + worker_count * sizeof(struct worker_stacks));
	collector->options = *options;
	collector->worker_count = worker_count;
	return collector;
}

static void free_collected(struct worker_stacks *worker)
{
	unwinder_free(worker->unwinder);
	interner_free(&worker->stacks);
	free(worker->location_of_waypoint);
	*worker = (struct worker_stacks){.final = worker->final};
}

void stack_collector_free(struct stack_collector *collector)
{
	for (unsigned i = 0; collector && i < collector->worker_count; i++) {
		free_collected(&collector->workers[i]);
		VEC_FREE(&collector->workers[i].final);
	}
	free(collector);
}

uint32_t stack_collect(struct stack_collector *collector, const struct located_sample *located)
{
	struct worker_stacks *worker = &collector->workers[located->worker];
	if (!worker->unwinder)
		worker->unwinder = unwinder_new();
	struct unwinder *unwinder = worker->unwinder;
	unwind_sample(unwinder, located, collector->options.max_depth);
	/* One worker reads the kernel's symbols while the others go on. */
	if (sample_in_kernel(located->sample) && !collector->has_met_kernel &&
	    !atomic_exchange(&collector->has_met_kernel, true))
		waypoint_linked(&unwinder->waypoints, unwinder->frames[0]);
	if (unwinder->end == STACK_CUT && located->sample->user_stack.size > worker->copy_size)
		worker->copy_size = located->sample->user_stack.size;
	unwinder->frames[unwinder->depth] = unwinder->end;
	return intern_bytes(&worker->stacks, unwinder->frames, (unwinder->depth + 1) * sizeof(uint32_t));
}

static struct location_key location_of(const struct waypoint *waypoint)
{
	return (struct location_key){waypoint->key.image, waypoint->address, waypoint->is_linked,
	                             waypoint->key.is_kernel};
}

/* Only the waypoints that stayed in a stack: the unwinder has looked at others and refused them. */
static void gather_locations(struct worker_stacks *worker, struct table *locations)
{
	struct waypoints *waypoints = &worker->unwinder->waypoints;
	uint32_t *location_of_waypoint = worker->location_of_waypoint =
		memory_resize(NULL, waypoints->all.count, sizeof(uint32_t));
	memset(location_of_waypoint, 0xff, waypoints->all.count * sizeof(uint32_t));
	for (uint32_t id = 0; id < interner_count(&worker->stacks); id++) {
		struct stack stack = interned_stack(&worker->stacks, id);
		for (const uint32_t *waypoint = stack.frames; waypoint < stack.frames + stack.depth; waypoint++)
			if (location_of_waypoint[*waypoint] == NO_LOCATION)
				location_of_waypoint[*waypoint] = stack_locations_add(
					locations, location_of(waypoint_linked(waypoints, *waypoint)));
	}
	/* Naming opens the debug information, which can use this memory. */
	unwinder_free(worker->unwinder);
	worker->unwinder = NULL;
}

static void merge_stacks(struct worker_stacks *worker, const struct table *locations, struct stacks *stacks)
{
	AUTO_VEC VEC(uint32_t) frames = {0};
	for (uint32_t id = 0; id < interner_count(&worker->stacks); id++) {
		struct stack stack = interned_stack(&worker->stacks, id);
		frames.count = 0;
		VEC_RESERVE(&frames, (size_t)stack.depth * INLINE_DEPTH_LIMIT + 1);
		for (uint32_t level = 0; level < stack.depth; level++) {
			const struct stack_location *location =
				table_at(locations, worker->location_of_waypoint[stack.frames[level]]);
			for (uint32_t i = 0; i < location->frame_count; i++)
				frames.items[frames.count++] = location->first_frame + i;
		}
		frames.items[frames.count++] = stack.end;
		VEC_PUSH(&worker->final,
		         intern_bytes(&stacks->frame_lists, frames.items, frames.count * sizeof(uint32_t)));
	}
	if (worker->copy_size > stacks->copy_size)
		stacks->copy_size = worker->copy_size;
}

/* Ordered by a hash first: stacks share long runs of frames, which are slow to compare. */
struct ordered_stack {
	uint64_t hash;
	const void *bytes;
	uint32_t size, id;
};

static int compare_stacks(const void *left, const void *right)
{
	const struct ordered_stack *a = left, *b = right;
	if (a->hash != b->hash)
		return COMPARE(a->hash, b->hash);
	return a->size != b->size ? COMPARE(a->size, b->size) : memcmp(a->bytes, b->bytes, a->size);
}

static void list_stacks(struct stack_collector *collector, struct stacks *stacks)
{
	AUTO_VEC VEC(struct ordered_stack) ordered = {0};
	for (uint32_t id = 0; id < interner_count(&stacks->frame_lists); id++) {
		size_t size;
		const void *bytes = interned_bytes(&stacks->frame_lists, id, &size);
		VEC_PUSH(&ordered, (struct ordered_stack){hash_bytes(bytes, size), bytes, (uint32_t)size, id});
	}
	VEC_SORT(&ordered, compare_stacks);
	AUTO_FREE uint32_t *index_of_id = memory_zeroed(ordered.count, sizeof(*index_of_id));
	VEC_EACH (stack, &ordered) {
		index_of_id[stack->id] = (uint32_t)stacks->list.count;
		VEC_PUSH(&stacks->list, interned_stack(&stacks->frame_lists, stack->id));
	}
	for (unsigned i = 0; i < collector->worker_count; i++)
		VEC_EACH (number, &collector->workers[i].final)
			*number = index_of_id[*number];
}

void stack_collector_finish(struct stack_collector *collector, const struct workers *workers, struct stacks *stacks)
{
	AUTO_TABLE struct table locations = TABLE_OF(struct stack_location, key);
	for (unsigned i = 0; i < collector->worker_count; i++)
		if (collector->workers[i].unwinder)
			gather_locations(&collector->workers[i], &locations);
	stack_locations_name(&locations, &collector->options, workers, stacks);
	for (unsigned i = 0; i < collector->worker_count; i++) {
		merge_stacks(&collector->workers[i], &locations, stacks);
		free_collected(&collector->workers[i]);
	}
	list_stacks(collector, stacks);
}

uint32_t stack_collector_final(const struct stack_collector *collector, unsigned worker, uint32_t number)
{
	return collector->workers[worker].final.items[number];
}
