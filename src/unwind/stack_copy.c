/* Unwinds the user registers and the copy of the stack that --call-graph dwarf records. */
#include "unwind/frames.h"
#include "unwind/retired.h"

enum { RECORD_SIZE_LIMIT = 65528, OTHER_FIELDS_SIZE = 4096, CACHE_LINE = 64, PREFETCH_LIMIT = 8192 };
/* Code that aligns its stack moves it by little: OpenSSL's SHA-512, the most known, by about 4 KB. */
enum { REALIGNED_FRAME_LIMIT = 8192, RED_ZONE_GUESS_LIMIT = 32, WORD = sizeof(uint64_t) };
/* Room for every register that a function must save, and a few locals. */
enum { START_FRAME_WORD_LIMIT = 12 };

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

static inline bool step(struct waypoints *waypoints, struct frame_walk *walk, uint32_t index,
                        const struct unwind_rule *rule)
{
	if (rule->kind == RULE_COMPACT && !(walk->keeps_registers && rule->has_row))
		return step_compact(walk, rule);
	if (rule->kind == RULE_END)
		return walk_stop(walk, rule->end);
	return rule->kind == RULE_SIGNAL ? step_signal(walk)
	                                 : step_full(walk, waypoint_row(waypoints, waypoint_at(waypoints, index)));
}

/* Moves `*index` to the caller's waypoint, if the rule leads to a place that a function can return to. */
static inline bool step_to_caller(struct waypoints *waypoints, struct frame_walk *walk, uint32_t *index,
                                  const struct unwind_rule *rule)
{
	if (!step(waypoints, walk, *index, rule))
		return false;
	if (walk->abi->address_bits[0])
		walk->registers.pc = unsigned_return_address(waypoints->located, walk->abi, walk->registers.pc).value;
	*index = waypoints_find(waypoints, (runtime_addr){walk->registers.pc},
	                        walk->is_interrupted ? WAYPOINT_RUNNING : WAYPOINT_RETURN);
	const struct waypoint *caller = waypoint_at(waypoints, *index);
	if (!caller->key.is_executable || caller->key.is_kernel)
		return walk_stop(walk, STACK_NO_MAPPING);
	return !caller->is_false_return || walk_stop(walk, STACK_BAD_FRAME);
}

static bool is_contradiction(enum stack_end end)
{
	return end == STACK_BAD_FRAME || end == STACK_NO_MAPPING || end == STACK_NO_CFI;
}

/* The function that a C library starts a thread with never returns, so its code does not show its small frame. */
static bool step_to_thread_start(struct waypoints *waypoints, struct frame_walk *walk, uint32_t *index)
{
	struct cursor words = cursor_of(walk->stack);
	cursor_seek(&words, walk->floor - walk->stack_start);
	for (unsigned i = 0; i < START_FRAME_WORD_LIMIT && cursor_left(&words) >= WORD; i++) {
		runtime_addr address = unsigned_return_address(waypoints->located, walk->abi, cursor_u64(&words));
		const struct mapping *mapping = located_find(waypoints->located, address);
		if (!mapping || !mapping->is_executable || mapping->is_kernel)
			continue;
		uint32_t found = waypoints_find(waypoints, address, WAYPOINT_RETURN);
		if (!waypoint_at(waypoints, found)->in_call)
			continue;
		const struct unwind_rule *rule = waypoint_rule(waypoints, waypoint_at(waypoints, found));
		walk->registers.pc = address.value;
		*index = found;
		return rule->kind == RULE_END && rule->end == STACK_COMPLETE;
	}
	return false;
}

/* Where what the instructions suggest leads nowhere, the code may be jumped to and run in another's frame, as an
 * interpreter's handlers do. The frame pointer is then the last resort. */
static bool step_without_cfi(struct waypoints *waypoints, struct frame_walk *walk, uint32_t *index,
                             const struct unwind_rule *rule)
{
	struct frame_walk before = *walk;
	if (step_to_caller(waypoints, walk, index, rule))
		return true;
	if (!is_contradiction(walk->end))
		return false;
	*walk = before;
	walk->may_have_skipped = true;
	struct unwind_rule last_resort = rule_of_frame_record(walk->abi->link_register != NO_LINK_REGISTER);
	if (!rule->is_guess && step_to_caller(waypoints, walk, index, &last_resort))
		return true;
	*walk = before;
	return step_to_thread_start(waypoints, walk, index) || walk_stop(walk, STACK_NO_CFI);
}

static enum stack_end walk_frames(struct unwinder *unwinder, struct frame_walk *walk)
{
	struct waypoints *waypoints = &unwinder->waypoints;
	uint32_t index = waypoints_find(waypoints, (runtime_addr){walk->registers.pc},
	                                walk->is_interrupted ? WAYPOINT_RUNNING : WAYPOINT_RETURN);
	while (add_frame(unwinder, index, (runtime_addr){walk->registers.pc})) {
		struct unwind_rule rule = *waypoint_rule(waypoints, waypoint_at(waypoints, index));
		bool lacks_cfi =
			rule.kind == RULE_END ? rule.end == STACK_NO_CFI : rule.kind == RULE_COMPACT && !rule.has_row;
		if (lacks_cfi ? !step_without_cfi(waypoints, walk, &index, &rule)
		              : !step_to_caller(waypoints, walk, &index, &rule))
			return walk->end == STACK_COMPLETE && walk->may_have_skipped ? STACK_GUESSED : walk->end;
	}
	return STACK_DEPTH_LIMIT;
}

/* The kernel shortens the largest copies to fit their records. */
static bool is_whole_copy(const struct sample *sample)
{
	return sample->user_stack.size >= sample->event->attr.sample_stack_user ||
	       sample->user_stack.size >= RECORD_SIZE_LIMIT - OTHER_FIELDS_SIZE;
}

static bool start_walk(struct unwinder *unwinder, const struct located_sample *located, struct frame_walk *walk)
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
	walk->keeps_registers = walk->may_have_skipped = false;
	walk->stack_switches = 0;
	walk->red_zone_word = 0;
	walk->end = STACK_NO_REGISTER;
	if (!walk->registers.has_pc || !(walk->registers.known >> walk->abi->stack_pointer & 1))
		return false;
	bool has_retired = sample->is_precise && walk->registers.pc == sample->ip.value &&
	                   sample_register_timing(sample) != REGISTERS_BEFORE;
	return !has_retired || walk_past_retired(unwinder, walk);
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

/* The least value above `floor` that points just above the stack pointer, in a register or in the copy; or 0. */
static uint64_t next_stack_address(const struct frame_walk *walk, uint64_t floor)
{
	uint64_t least = walk->stack_start + REALIGNED_FRAME_LIMIT;
	for (unsigned reg = 0; reg < walk->abi->register_count; reg++) {
		uint64_t value = walk->registers.values[reg];
		if (walk->registers.known >> reg & 1 && value > floor && value < least)
			least = value;
	}
	struct cursor words = cursor_of(walk->stack);
	while (cursor_left(&words) >= WORD && walk->stack_start + cursor_position(&words) < least) {
		uint64_t value = cursor_u64(&words);
		if (value > floor && value < least)
			least = value;
	}
	return least - walk->stack_start < REALIGNED_FRAME_LIMIT ? least : 0;
}

/* Code that keeps its caller's stack pointer in the red zone has usually left another copy of it in a register or in
 * its frame. One counts only if it leads, from call to call, to the start of the thread or the end of the copy. */
static enum stack_end walk_without_red_zone(struct unwinder *unwinder, struct frame_walk start, uint32_t start_depth)
{
	start.keeps_registers = true;
	start.red_zone_word = start.stack_start;
	for (unsigned guess = 0; guess < RED_ZONE_GUESS_LIMIT; guess++) {
		start.red_zone_word = next_stack_address(&start, start.red_zone_word);
		struct frame_walk walk = start;
		unwinder->depth = start_depth;
		enum stack_end end = walk.red_zone_word ? walk_frames(unwinder, &walk) : STACK_RED_ZONE;
		if (end == STACK_COMPLETE || (end == STACK_CUT && unwinder->depth > start_depth + 2))
			return end;
		if (end == STACK_RED_ZONE)
			break;
	}
	unwinder->depth = start_depth + 1;
	return STACK_RED_ZONE;
}

enum stack_end unwind_stack_copy(struct unwinder *unwinder, const struct located_sample *located)
{
	struct frame_walk walk;
	if (!start_walk(unwinder, located, &walk))
		return walk.end;
	prefetch_stack(&walk, unwinder->last_stack_top);
	const struct frame_walk start = walk;
	uint32_t start_depth = unwinder->depth;
	enum stack_end end = walk_frames(unwinder, &walk);
	/* A few functions keep their CFA in another register. Only their stacks pay for tracking them all. */
	if (end == STACK_NO_REGISTER) {
		walk = start;
		walk.keeps_registers = true;
		unwinder->depth = start_depth;
		end = walk_frames(unwinder, &walk);
	}
	if (end == STACK_RED_ZONE)
		end = walk_without_red_zone(unwinder, start, start_depth);
	unwinder->last_stack_top = walk.floor;
	/* A walk from the wrong frame may well reach the thread's start. The kernel's samples have the user's registers
	 * from its entry. */
	if ((end == STACK_COMPLETE || is_contradiction(end)) && located->sample->mode == PERF_RECORD_MISC_USER &&
	    sample_register_timing(located->sample) == REGISTERS_LATER)
		return STACK_LATE_REGISTERS;
	return end == STACK_CUT && !is_whole_copy(located->sample) ? STACK_SHORT_COPY : end;
}
