/* Unwinds the user registers and the copy of the stack that --call-graph dwarf records. */
#include "unwind/frames.h"
#include "unwind/step.h"

enum { RECORD_SIZE_LIMIT = 65528, OTHER_FIELDS_SIZE = 4096, CACHE_LINE = 64, PREFETCH_LIMIT = 8192 };

runtime_addr unsigned_return_address(const struct located_sample *located, const struct unwind_abi *abi,
                                     uint64_t address)
{
	for (const uint8_t *bits = abi->address_bits; *bits; bits++) {
		runtime_addr stripped = {address & (((uint64_t)1 << *bits) - 1)};
		const struct mapping *mapping = located_find(located, stripped);
		if (mapping && mapping->is_executable)
			return stripped;
	}
	return (runtime_addr){address};
}

static inline bool step(struct waypoints *waypoints, struct frame_walk *walk, struct waypoint *waypoint, bool in_full)
{
	const struct unwind_rule *rule = &waypoint->rule;
	if (rule->kind == RULE_COMPACT && !(in_full && rule->has_row))
		return step_compact(walk, rule);
	if (rule->kind == RULE_END) {
		walk->end = rule->end;
		return false;
	}
	return rule->kind == RULE_SIGNAL ? step_signal(walk) : step_full(walk, waypoint_row(waypoints, waypoint));
}

/* What went wrong after following a register that may not be a frame pointer is the lack of CFI. */
static enum stack_end blame(const struct unwind_rule *rule, enum stack_end end)
{
	return rule->is_guess && (end == STACK_BAD_FRAME || end == STACK_NO_MAPPING) ? STACK_NO_CFI : end;
}

static enum stack_end walk_frames(struct unwinder *unwinder, struct frame_walk *walk, bool in_full)
{
	struct waypoints *waypoints = &unwinder->waypoints;
	runtime_addr address = {walk->registers.pc};
	uint32_t index = waypoints_find(waypoints, address, WAYPOINT_RUNNING);
	while (add_frame(unwinder, index, address)) {
		struct unwind_rule rule = *waypoint_rule(waypoints, waypoint_at(waypoints, index));
		if (!step(waypoints, walk, waypoint_at(waypoints, index), in_full))
			return blame(&rule, walk->end);
		address.value = walk->registers.pc;
		if (rule.return_may_be_signed && walk->abi->address_bits[0])
			address = unsigned_return_address(waypoints->located, walk->abi, address.value);
		index = waypoints_find(waypoints, address, walk->is_interrupted ? WAYPOINT_RUNNING : WAYPOINT_RETURN);
		const struct waypoint *caller = waypoint_at(waypoints, index);
		if (!caller->key.is_executable || caller->key.is_kernel)
			return blame(&rule, STACK_NO_MAPPING);
		if (caller->is_false_return)
			return blame(&rule, STACK_BAD_FRAME);
	}
	return STACK_DEPTH_LIMIT;
}

/* The kernel shortens the largest copies to fit their records. */
static bool is_whole_copy(const struct sample *sample)
{
	return sample->user_stack.size >= sample->event->attr.sample_stack_user ||
	       sample->user_stack.size >= RECORD_SIZE_LIMIT - OTHER_FIELDS_SIZE;
}

static bool start_walk(const struct located_sample *located, struct frame_walk *walk)
{
	const struct sample *sample = located->sample;
	walk->abi = unwind_abi_for(located->recording->arch);
	if (!walk->abi || !sample_registers(&sample->user_registers, walk->abi->arch, &walk->registers)) {
		walk->end = STACK_OTHER_ARCH;
		return false;
	}
	walk->stack = sample->user_stack;
	walk->floor = walk->stack_start = walk->registers.values[walk->abi->stack_pointer];
	walk->is_interrupted = true;
	walk->dropped_registers = false;
	walk->stack_switches = 0;
	walk->end = STACK_NO_REGISTER;
	return walk->registers.has_pc && walk->registers.known >> walk->abi->stack_pointer & 1;
}

/* Each frame's place depends on the one before, so the walk alone would wait for memory at every step. */
static void prefetch_stack(const struct frame_walk *walk, uint64_t likely_top)
{
	uint64_t size = walk->stack.size < PREFETCH_LIMIT ? walk->stack.size : PREFETCH_LIMIT;
	if (likely_top - walk->stack_start < size)
		size = likely_top - walk->stack_start;
	for (uint64_t offset = 0; offset < size; offset += CACHE_LINE)
		__builtin_prefetch(walk->stack.bytes + offset, 0, 2);
}

enum stack_end unwind_stack_copy(struct unwinder *unwinder, const struct located_sample *located)
{
	struct frame_walk walk;
	if (!start_walk(located, &walk))
		return walk.end;
	prefetch_stack(&walk, unwinder->last_stack_top);
	uint32_t kernel_depth = unwinder->depth;
	enum stack_end end = walk_frames(unwinder, &walk, false);
	/* A few functions keep their CFA in another register. Only their stacks pay for tracking them all. */
	if (end == STACK_NO_REGISTER && walk.dropped_registers && start_walk(located, &walk)) {
		unwinder->depth = kernel_depth;
		end = walk_frames(unwinder, &walk, true);
	}
	unwinder->last_stack_top = walk.floor;
	return end == STACK_CUT && !is_whole_copy(located->sample) ? STACK_SHORT_COPY : end;
}
