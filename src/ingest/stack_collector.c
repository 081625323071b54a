#include "ingest/stack_collector.h"

#include "unwind/unwind.h"

#include <stdatomic.h>
#include <sys/param.h>

struct worker_stacks {
	struct unwinder *unwinder;
	struct interner stacks; /* Each is its callers' waypoints, and then its end. */
	uint64_t cut_size;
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
	*worker = (struct worker_stacks){0};
}

void stack_collector_free(struct stack_collector *collector)
{
	for (unsigned i = 0; collector && i < collector->worker_count; i++)
		free_collected(&collector->workers[i]);
	free(collector);
}

uint32_t stack_collect(struct stack_collector *collector, const struct located_sample *located)
{
	struct worker_stacks *worker = &collector->workers[located->worker];
	if (!event_has_stacks(located->sample->event))
		return NO_ID;
	if (!worker->unwinder)
		worker->unwinder = unwinder_new();
	struct unwinder *unwinder = worker->unwinder;
	unwind_sample(unwinder, located, collector->options.max_depth);
	/* One worker reads the kernel's symbols while the others go on. */
	if (sample_in_kernel(located->sample) && !collector->has_met_kernel &&
	    !atomic_exchange(&collector->has_met_kernel, true))
		waypoint_linked(&unwinder->waypoints, unwinder->frames[0]);
	if (unwinder->end == STACK_CUT)
		worker->cut_size = MAX(worker->cut_size, located->sample->user_stack.size);
	unwinder->frames[unwinder->depth] = unwinder->end;
	return intern_bytes(&worker->stacks, unwinder->frames + 1, unwinder->depth * sizeof(uint32_t));
}

uint64_t stack_collector_take_cut_size(struct stack_collector *collector)
{
	uint64_t largest = 0;
	for (unsigned i = 0; i < collector->worker_count; i++) {
		largest = MAX(largest, collector->workers[i].cut_size);
		collector->workers[i].cut_size = 0;
	}
	return largest;
}

static uint32_t add_location(struct ingest *ingest, const struct waypoint *waypoint)
{
	struct live_location *location =
		ingest_location(ingest, (struct location_key){waypoint->key.image, waypoint->address,
	                                                      waypoint->is_linked, waypoint->key.is_kernel});
	location->wants_frames = true;
	return (uint32_t)table_index(&ingest->locations, location);
}

uint32_t stack_collector_finish(struct stack_collector *collector, unsigned number, struct ingest *ingest)
{
	struct worker_stacks *worker = &collector->workers[number];
	uint32_t first = (uint32_t)ingest->stacks.count;
	if (!worker->unwinder)
		return first;
	/* Counted from 1. Only the waypoints that stayed in a stack: the unwinder has refused others. */
	struct waypoints *waypoints = &worker->unwinder->waypoints;
	AUTO_FREE uint32_t *location_of_waypoint = memory_zeroed(waypoints->all.count, sizeof(uint32_t));
	for (uint32_t id = 0; id < interner_count(&worker->stacks); id++) {
		size_t size;
		const uint32_t *numbers = interned_bytes(&worker->stacks, id, &size);
		size_t depth = size / sizeof(*numbers) - 1;
		uint32_t *locations = arena_copy(&ingest->arena, numbers, depth, sizeof(*numbers));
		for (uint32_t *at = locations; at < locations + depth; at++) {
			if (!location_of_waypoint[*at])
				location_of_waypoint[*at] = add_location(ingest, waypoint_linked(waypoints, *at)) + 1;
			*at = location_of_waypoint[*at] - 1;
		}
		VEC_PUSH(&ingest->stacks, (struct caller_stack){{locations, depth}, numbers[depth]});
	}
	/* Naming opens the debug information, which can use this memory. */
	free_collected(worker);
	return first;
}
