/* Chooses among a sample's sources of frames, and reads the chains that the kernel or the hardware recorded. */
#include "unwind/frames.h"
#include "unwind/lost_caller.h"

enum { DEFAULT_MAX_STACK = 127, DEEPEST_BRANCH_RECORD = 32 };

struct chain_parts {
	struct words kernel, user;
};

struct unwinder *unwinder_new(void)
{
	struct unwinder *unwinder = memory_zeroed(1, sizeof(*unwinder));
	waypoints_init(&unwinder->waypoints);
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	waypoints_free(&unwinder->waypoints);
	function_exits_free(&unwinder->exits);
	free(unwinder);
}

static bool has_branch_call_stack(const struct event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

static bool has_stack_copy(const struct event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_STACK_USER && event->attr.sample_type & PERF_SAMPLE_REGS_USER;
}

bool event_has_stacks(const struct event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN || has_branch_call_stack(event) ||
	       (has_stack_copy(event) && event_copies_whole_stacks(&event->attr));
}

bool event_has_callers(const struct event *event)
{
	return event_has_stacks(event) || has_stack_copy(event);
}

/* The parts of a guest or a hypervisor are left out, and so is the cookie of a deferred part that never came. */
static struct chain_parts split_chain(const struct sample *sample)
{
	struct chain_parts parts = {0};
	struct words *part = sample_in_kernel(sample) ? &parts.kernel : &parts.user;
	for (size_t i = 0; i < sample->callchain.count; i++) {
		uint64_t word = word_at(sample->callchain, i);
		if (word >= (uint64_t)PERF_CONTEXT_MAX) {
			part = word == (uint64_t)PERF_CONTEXT_KERNEL ? &parts.kernel
			       : word == (uint64_t)PERF_CONTEXT_USER ? &parts.user
			                                             : NULL;
			part = part && !part->count ? part : NULL;
		} else if (part && !part->count++) {
			part->bytes = sample->callchain.bytes + i * sizeof(word);
		}
	}
	return parts;
}

static void add_address(struct unwinder *unwinder, uint64_t address, enum waypoint_role role)
{
	add_frame(unwinder, waypoints_find(&unwinder->waypoints, (runtime_addr){address}, role),
	          (runtime_addr){address});
}

static struct waypoint *frame_waypoint(const struct unwinder *unwinder, uint32_t level)
{
	return waypoint_at(&unwinder->waypoints, unwinder->frames[level]);
}

/* The kernel's walk misses the caller of a function that has not saved the link register. */
static void add_caller_of_leaf(struct unwinder *unwinder, const struct located_sample *located, struct words chain)
{
	const struct unwind_abi *abi = unwind_abi_for(located->recording->arch);
	struct registers registers;
	if (!abi || abi->link_register == NO_LINK_REGISTER ||
	    !sample_registers(&located->sample->user_registers, abi->arch, &registers) ||
	    !(registers.known >> abi->link_register & 1))
		return;
	const struct unwind_rule *rule =
		waypoint_rule(&unwinder->waypoints, frame_waypoint(unwinder, unwinder->depth - 1));
	if (rule->kind != RULE_COMPACT || rule->return_is_saved)
		return;
	runtime_addr caller = unsigned_return_address(located, abi, registers.values[abi->link_register]);
	if (chain.count < 2 || word_at(chain, 1) != caller.value)
		add_address(unwinder, caller.value, WAYPOINT_RETURN);
}

/* On arm64 the CFA stays relative to the stack pointer, so saving the frame pointer is the only sign. */
static bool lacks_frame_record(const struct unwind_rule *rule, const struct unwind_abi *abi)
{
	if (rule->kind != RULE_COMPACT)
		return false;
	if (abi->link_register == NO_LINK_REGISTER && !rule->is_foreseen)
		return !rule->cfa_from_frame_pointer;
	return !rule->frame_pointer_is_saved;
}

static bool is_named(struct unwinder *unwinder, uint32_t level, const char *name)
{
	const struct waypoint *waypoint = frame_waypoint(unwinder, level);
	const struct symbol *symbol =
		waypoint->is_linked ? image_function_symbol(waypoint->key.image, waypoint->address) : NULL;
	return symbol && strcmp(symbol->name, name) == 0;
}

/* Most C libraries are built without frame pointers, so a whole chain ends just inside them. */
static bool ends_in_library_start(struct unwinder *unwinder, uint32_t first)
{
	uint32_t last = unwinder->depth - 1;
	return last > first && (is_named(unwinder, last - 1, "main") || is_named(unwinder, last, "start_thread"));
}

/* The CFI tells what the kernel could not: whether each function had a frame to follow. */
static enum stack_end judge_chain(struct unwinder *unwinder, const struct unwind_abi *abi, uint32_t first)
{
	enum stack_end end = STACK_AS_RECORDED;
	bool skips = false;
	for (uint32_t level = first; abi && level < unwinder->depth; level++) {
		const struct unwind_rule *rule = waypoint_rule(&unwinder->waypoints, frame_waypoint(unwinder, level));
		skips |= end == STACK_NO_FRAME_POINTER || rule->kind == RULE_SIGNAL;
		if (rule->kind == RULE_END && rule->end == STACK_COMPLETE) {
			unwinder->depth = level + 1;
			end = STACK_COMPLETE;
		} else {
			end = lacks_frame_record(rule, abi) ? STACK_NO_FRAME_POINTER : STACK_AS_RECORDED;
		}
	}
	if (skips)
		return STACK_MISSING_CALLER;
	return end == STACK_NO_FRAME_POINTER && ends_in_library_start(unwinder, first) ? STACK_COMPLETE : end;
}

static enum stack_end add_user_chain(struct unwinder *unwinder, const struct located_sample *located,
                                     struct words chain)
{
	uint32_t first = unwinder->depth;
	add_address(unwinder, word_at(chain, 0), WAYPOINT_RUNNING);
	if (unwinder->depth == first)
		return STACK_DEPTH_LIMIT;
	add_caller_of_leaf(unwinder, located, chain);
	uint32_t first_walked = unwinder->depth - 1;
	const struct unwind_abi *abi = unwind_abi_for(located->recording->arch);
	if (abi && chain.count > 1 &&
	    lacks_frame_record(waypoint_rule(&unwinder->waypoints, frame_waypoint(unwinder, first)), abi) &&
	    add_caller_of_go_leaf(unwinder, located, unwinder->frames[first], (runtime_addr){word_at(chain, 0)},
	                          (runtime_addr){word_at(chain, 1)}))
		first_walked = unwinder->depth;
	for (size_t i = 1; i < chain.count; i++)
		add_address(unwinder, word_at(chain, i), WAYPOINT_RETURN);
	/* Past the last real frame the kernel has read data as return addresses. */
	if (frame_waypoint(unwinder, first)->key.is_executable)
		while (!frame_waypoint(unwinder, unwinder->depth - 1)->key.is_executable)
			unwinder->depth--;
	return judge_chain(unwinder, abi, first_walked);
}

/* Each entry is a call that has not returned. */
static enum stack_end add_branch_call_stack(struct unwinder *unwinder, const struct sample *sample, struct words chain)
{
	if (chain.count)
		add_address(unwinder, word_at(chain, 0), WAYPOINT_RUNNING);
	else
		add_address(unwinder,
		            sample_in_kernel(sample) ? branch_at(sample->branches, 0).to.value : sample->ip.value,
		            WAYPOINT_RUNNING);
	for (size_t i = 0; i < sample->branches.count; i++)
		if (branch_at(sample->branches, i).from.value)
			add_address(unwinder, branch_at(sample->branches, i).from.value, WAYPOINT_RUNNING);
	const struct unwind_rule *rule =
		waypoint_rule(&unwinder->waypoints, frame_waypoint(unwinder, unwinder->depth - 1));
	if (rule->kind == RULE_END && rule->end == STACK_COMPLETE)
		return STACK_COMPLETE;
	return sample->branches.count >= DEEPEST_BRANCH_RECORD ? STACK_HARDWARE_LIMIT : STACK_AS_RECORDED;
}

static enum stack_end add_user_frames(struct unwinder *unwinder, const struct located_sample *located,
                                      struct chain_parts parts)
{
	const struct sample *sample = located->sample;
	enum stack_end end = STACK_NOT_RECORDED;
	if (has_stack_copy(sample->event) && sample->user_registers.words.count) {
		uint32_t depth = unwinder->depth;
		end = unwind_stack_copy(unwinder, located);
		unwinder->from_stack_copy = unwinder->depth > depth;
		if (unwinder->from_stack_copy)
			return end;
	}
	if (has_branch_call_stack(sample->event) && sample->branches.count)
		return add_branch_call_stack(unwinder, sample, parts.user);
	uint32_t recorded_depth = unwinder->depth + (uint32_t)parts.user.count;
	if (parts.user.count)
		end = add_user_chain(unwinder, located, parts.user);
	else if (parts.kernel.count && end == STACK_NOT_RECORDED)
		end = STACK_AS_RECORDED;
	size_t limit = sample->event->attr.sample_max_stack ? sample->event->attr.sample_max_stack : DEFAULT_MAX_STACK;
	/* A walk that strays into data often circles there until the limit, which is then not to blame. */
	bool is_cut = parts.kernel.count + parts.user.count == limit && unwinder->depth >= recorded_depth;
	return is_cut && end != STACK_COMPLETE ? STACK_KERNEL_LIMIT : end;
}

static bool in_same_function(const struct waypoint *a, const struct waypoint *b)
{
	struct image *image = a->key.image;
	return a->is_linked && b->is_linked && image == b->key.image &&
	       image_function_symbol(image, a->address) == image_function_symbol(image, b->address);
}

/* A precise event's address is an instruction or so older than the registers, and a call or a return may lie between.
 * A chain may also lack its kernel part. */
static void start_at_sampled_address(struct unwinder *unwinder, runtime_addr sampled)
{
	if (unwinder->depth && unwinder->addresses[0].value == sampled.value)
		return;
	uint32_t waypoint = waypoints_find(&unwinder->waypoints, sampled, WAYPOINT_RUNNING), replaced = 0;
	for (uint32_t level = 0; level < 2 && level < unwinder->depth && !replaced; level++)
		if (in_same_function(waypoint_linked(&unwinder->waypoints, waypoint),
		                     waypoint_linked(&unwinder->waypoints, unwinder->frames[level])))
			replaced = level + 1;
	uint32_t kept = unwinder->depth - replaced;
	memmove(unwinder->frames + 1, unwinder->frames + replaced, kept * sizeof(*unwinder->frames));
	memmove(unwinder->addresses + 1, unwinder->addresses + replaced, kept * sizeof(*unwinder->addresses));
	unwinder->frames[0] = waypoint;
	unwinder->addresses[0] = sampled;
	unwinder->depth = kept + 1;
}

static void unwind_up_to(struct unwinder *unwinder, const struct located_sample *located, uint32_t depth_limit)
{
	struct chain_parts parts = split_chain(located->sample);
	waypoints_enter(&unwinder->waypoints, located);
	unwinder->depth = 0;
	unwinder->depth_limit = depth_limit;
	unwinder->from_stack_copy = false;
	for (size_t i = 0; i < parts.kernel.count; i++)
		add_address(unwinder, word_at(parts.kernel, i), i ? WAYPOINT_RETURN : WAYPOINT_RUNNING);
	unwinder->end = add_user_frames(unwinder, located, parts);
	start_at_sampled_address(unwinder, located->sample->ip);
}

void unwind_sample(struct unwinder *unwinder, const struct located_sample *located, uint32_t max_depth)
{
	unwind_up_to(unwinder, located, UNWIND_DEPTH_LIMIT - 1);
	if (max_depth && unwinder->depth > max_depth) {
		unwinder->depth = max_depth;
		unwinder->end = STACK_DEPTH_LIMIT;
	}
}

size_t unwind_nearest_calls(struct unwinder *unwinder, const struct located_sample *located, struct pending_call *calls,
                            uint32_t limit)
{
	const struct sample *sample = located->sample;
	const struct unwind_abi *abi = unwind_abi_for(located->recording->arch);
	bool in_kernel = sample_in_kernel(sample);
	if (!abi || (in_kernel && !sample->callchain.count))
		return 0;
	unwind_up_to(unwinder, located, limit + 1);
	bool is_branch_record = !in_kernel && !unwinder->from_stack_copy && has_branch_call_stack(sample->event) &&
	                        sample->branches.count;
	bool follows_frame_pointers = !in_kernel && !unwinder->from_stack_copy && !is_branch_record;
	size_t count = 0;
	for (uint32_t level = 1; level < unwinder->depth && count < limit; level++) {
		const struct waypoint *call = waypoint_linked(&unwinder->waypoints, unwinder->frames[level]);
		if (!call->is_linked || call->key.is_kernel != in_kernel || !(call->in_call || is_branch_record))
			break;
		calls[count] = (struct pending_call){call->key.image, call->address};
		if (follows_frame_pointers) {
			const struct unwind_rule *below =
				waypoint_rule(&unwinder->waypoints, frame_waypoint(unwinder, level - 1));
			bool is_from_link_register =
				level == 1 && !below->return_is_saved && sample->user_registers.words.count;
			calls[count].skips_frame = lacks_frame_record(below, abi) && !is_from_link_register;
		}
		count++;
	}
	return count;
}
