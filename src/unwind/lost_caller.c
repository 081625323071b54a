#include "unwind/lost_caller.h"

#include "code/callers.h"
#include "code/cfg.h"
#include "image/go_code.h"
#include "unwind/frames.h"

enum {
	WORD = sizeof(uint64_t),
	/* These bound the work for one sample. Few frames are larger, and few chains of tail calls longer. */
	SEARCHED_STACK_SIZE = 1024,
	TAIL_CALL_LIMIT = 2,
	/* Among more callers than this, several would fit by chance. */
	CALL_SITE_LIMIT = 256,
};

/* A call, or a direct jump out of its function. */
struct exit {
	link_addr next;
	const struct symbol *target; /* NULL for an indirect call. */
	bool is_jump;
};

typedef VEC(struct exit) exit_list;

struct function_exits {
	const struct symbol *symbol;
	exit_list exits; /* By address. */
};

/* A function in the sampled process. */
struct loaded_function {
	struct image *image;
	const struct symbol *symbol;
	uint64_t load_bias;
};

enum reach { REACHES_NOT, REACHES_MAYBE, REACHES_SURELY };

struct search {
	struct unwinder *unwinder;
	const struct frame_walk *walk;
	struct loaded_function callee;
	VEC(struct loaded_function) suspects;

	/* Of the last call that fitted. */
	struct loaded_function caller;
	runtime_addr return_address;
	struct frame_walk outer;
	unsigned fitting_calls;
	bool is_ambiguous;
};

static void find_exits(struct image *image, const struct symbol *function, exit_list *exits)
{
	const struct isa *isa = isa_for(image_arch(image));
	struct span code = image_bytes(image, function->range.start);
	uint64_t size = function->range.end.value - function->range.start.value;
	struct lifted lifted;
	for (size_t at = 0; isa && size <= CFG_CODE_LIMIT && at < size && at < code.size; at += lifted.insn.length) {
		link_addr address = {function->range.start.value + at};
		isa->lift((struct span){code.bytes + at, code.size - at}, address, &lifted);
		const struct insn *insn = &lifted.insn;
		bool is_jump = (insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH) &&
		               !link_range_has(function->range, insn->target);
		const struct symbol *target =
			is_jump || insn->flow == FLOW_CALL ? image_function_symbol(image, insn->target) : NULL;
		if (target || insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL)
			VEC_PUSH(exits, (struct exit){{address.value + insn->length},
			                              target ? image_called_function(image, target) : NULL,
			                              is_jump});
	}
}

/* The items stay where they are as more functions are added. */
static exit_list exits_of(struct unwinder *unwinder, struct image *image, const struct symbol *function)
{
	if (!unwinder->exits.key_size)
		unwinder->exits = TABLE_OF(struct function_exits, symbol);
	bool added;
	struct function_exits *known = table_add(&unwinder->exits, (const void *)&function, &added);
	if (added)
		find_exits(image, function, &known->exits);
	return known->exits;
}

void function_exits_free(struct table *exits)
{
	for (size_t i = 0; i < exits->count; i++)
		VEC_FREE(&((struct function_exits *)table_at(exits, i))->exits);
	table_free(exits);
}

/* Whether a call to `target`, in `image`, leads to the function. */
static enum reach reach_of(struct unwinder *unwinder, struct image *image, const struct symbol *target,
                           const struct loaded_function *function, unsigned tail_calls)
{
	if (!target)
		return REACHES_MAYBE;
	if (image == function->image && target->range.start.value == function->symbol->range.start.value)
		return REACHES_SURELY;
	if (strstr(target->name, "@plt"))
		return image == function->image ? REACHES_NOT : REACHES_MAYBE;
	enum reach best = REACHES_NOT;
	exit_list exits = tail_calls < TAIL_CALL_LIMIT ? exits_of(unwinder, image, target) : (exit_list){0};
	VEC_EACH (exit, &exits) {
		enum reach reach =
			exit->is_jump ? reach_of(unwinder, image, exit->target, function, tail_calls + 1) : REACHES_NOT;
		best = reach > best ? reach : best;
	}
	return best;
}

static struct loaded_function function_at(const struct waypoint *waypoint, uint64_t address)
{
	struct image *image = waypoint->key.image;
	return (struct loaded_function){image,
	                                waypoint->is_linked ? image_function_symbol(image, waypoint->address) : NULL,
	                                address - waypoint->in_call - waypoint->address.value};
}

/* The call that a word of the stack would return to, and the function that has it; or NULL. */
static const struct exit *call_before(struct unwinder *unwinder, uint64_t word, struct loaded_function *owner)
{
	struct waypoints *waypoints = &unwinder->waypoints;
	const struct mapping *mapping = located_find(waypoints->located, (runtime_addr){word});
	if (!mapping || !mapping->is_executable || mapping->is_kernel)
		return NULL;
	const struct waypoint *waypoint =
		waypoint_at(waypoints, waypoints_find(waypoints, (runtime_addr){word}, WAYPOINT_RETURN));
	if (!waypoint->in_call)
		return NULL;
	*owner = function_at(waypoint, word);
	static const struct exit in_stripped_code = {0};
	if (!owner->symbol)
		return &in_stripped_code;
	exit_list exits = exits_of(unwinder, owner->image, owner->symbol);
	const struct exit *exit = VEC_FLOOR(&exits, next, word - owner->load_bias);
	return exit && !exit->is_jump && exit->next.value == word - owner->load_bias ? exit : NULL;
}

static void add_suspect(struct search *search, struct loaded_function place, const struct symbol *symbol)
{
	VEC_EACH (known, &search->suspects)
		if (known->symbol == symbol)
			return;
	place.symbol = symbol;
	VEC_PUSH(&search->suspects, place);
}

/* What `owner` calls, and where that may have jumped to. */
static void suspect_target(struct search *search, struct loaded_function owner, const struct symbol *target)
{
	add_suspect(search, owner, target);
	exit_list exits = exits_of(search->unwinder, owner.image, target);
	VEC_EACH (exit, &exits)
		if (exit->is_jump)
			add_suspect(search, owner, exit->target);
}

/* What is called directly by a return address on the stack. */
static void suspect_called_functions(struct search *search)
{
	struct cursor stack = cursor_of(search->walk->stack);
	while (cursor_left(&stack) >= WORD && cursor_position(&stack) < SEARCHED_STACK_SIZE) {
		struct loaded_function owner;
		const struct exit *call = call_before(search->unwinder, cursor_u64(&stack), &owner);
		if (!call || !call->target)
			continue;
		suspect_target(search, owner, call->target);
	}
}

static void suspect_direct_callers(struct search *search)
{
	struct call_sites sites = image_callers(search->callee.image, search->callee.symbol);
	for (size_t i = 0; i < sites.count && sites.count <= CALL_SITE_LIMIT; i++) {
		const struct symbol *caller = image_function_symbol(search->callee.image, sites.items[i].from);
		if (caller)
			add_suspect(search, search->callee, caller);
	}
}

/* A frame pointer also finds its function's frame from within callees that have none. The way back from those shows. */
static bool has_call_in_progress(const struct search *search, const struct loaded_function *suspect, uint64_t frame_end)
{
	const struct frame_walk *walk = search->walk;
	struct cursor stack = cursor_of(walk->stack);
	while (cursor_left(&stack) >= WORD && walk->stack_start + cursor_position(&stack) < frame_end - WORD) {
		link_addr word = {cursor_u64(&stack) - suspect->load_bias};
		if (word.value != suspect->symbol->range.start.value && link_range_has(suspect->symbol->range, word))
			return true;
	}
	return false;
}

/* One of the two calls must be direct. A frame pointer finds the frame's end whichever function is tried, so there it
 * must be the outer one. */
static void try_call(struct search *search, const struct loaded_function *suspect, const struct exit *call)
{
	struct unwinder *unwinder = search->unwinder;
	struct waypoints *waypoints = &unwinder->waypoints;
	enum reach inner = reach_of(unwinder, suspect->image, call->target, &search->callee, 0);
	if (inner == REACHES_NOT)
		return;
	runtime_addr return_address = {call->next.value + suspect->load_bias};
	uint32_t index = waypoints_find(waypoints, return_address, WAYPOINT_RETURN);
	struct unwind_rule rule = *waypoint_rule(waypoints, waypoint_at(waypoints, index));
	struct frame_walk walk = *search->walk;
	walk.is_interrupted = false;
	if (rule.kind != RULE_COMPACT || !step_compact(&walk, &rule))
		return;
	struct loaded_function owner;
	const struct exit *outer_call = call_before(unwinder, walk.registers.pc, &owner);
	enum reach outer = outer_call ? reach_of(unwinder, owner.image, outer_call->target, suspect, 0) : REACHES_NOT;
	if (outer == REACHES_NOT || (outer == REACHES_MAYBE && (inner == REACHES_MAYBE || rule.cfa_from_frame_pointer)))
		return;
	if (rule.cfa_from_frame_pointer && has_call_in_progress(search, suspect, walk.floor))
		return;
	/* A function and its cold part are one caller. */
	search->is_ambiguous |=
		search->fitting_calls++ && (cfg_function_of(search->caller.image, search->caller.symbol) !=
	                                            cfg_function_of(suspect->image, suspect->symbol) ||
	                                    search->outer.floor != walk.floor);
	search->caller = *suspect;
	search->return_address = return_address;
	search->outer = walk;
}

static void add_caller(const struct search *search)
{
	const struct loaded_function *caller = &search->caller;
	bool knows_call = search->fitting_calls == 1;
	runtime_addr entry = {cfg_function_of(caller->image, caller->symbol)->range.start.value + caller->load_bias};
	runtime_addr address = knows_call ? search->return_address : entry;
	add_frame(
		search->unwinder,
		waypoints_find(&search->unwinder->waypoints, address, knows_call ? WAYPOINT_RETURN : WAYPOINT_RUNNING),
		address);
}

bool pass_lost_caller(struct unwinder *unwinder, struct frame_walk *walk, uint32_t returning)
{
	struct search search = {unwinder, walk,
	                        function_at(waypoint_at(&unwinder->waypoints, returning), walk->registers.pc)};
	if (!search.callee.symbol)
		return false;
	suspect_called_functions(&search);
	suspect_direct_callers(&search);
	VEC_EACH (suspect, &search.suspects) {
		exit_list exits = exits_of(unwinder, suspect->image, suspect->symbol);
		VEC_EACH (exit, &exits)
			if (!exit->is_jump && !search.is_ambiguous)
				try_call(&search, suspect, exit);
	}
	VEC_FREE(&search.suspects);
	if (!search.fitting_calls || search.is_ambiguous)
		return false;
	add_caller(&search);
	*walk = search.outer;
	return true;
}

static int64_t go_frame_size(const struct loaded_function *function, link_addr address)
{
	const struct go_table *table = image_go_table(function->image);
	struct go_function found;
	return table && go_function_at(table, address, &found) ? go_frame_size_at(table, &found, address) : -1;
}

/* `frame_size` is negative where it is not known. */
static void try_go_calls(struct search *search, enum reach least_reach, int64_t frame_size)
{
	VEC_EACH (suspect, &search->suspects) {
		exit_list exits = exits_of(search->unwinder, suspect->image, suspect->symbol);
		VEC_EACH (call, &exits) {
			if (call->is_jump ||
			    reach_of(search->unwinder, suspect->image, call->target, &search->callee, 0) <
			            least_reach ||
			    (frame_size >= 0 &&
			     go_frame_size(suspect, (link_addr){call->next.value - 1}) != frame_size))
				continue;
			search->is_ambiguous |= search->fitting_calls++ && search->caller.symbol != suspect->symbol;
			search->caller = *suspect;
			search->return_address.value = call->next.value + suspect->load_bias;
		}
	}
}

bool add_caller_of_go_leaf(struct unwinder *unwinder, const struct located_sample *located, uint32_t leaf,
                           runtime_addr address, runtime_addr outer_return)
{
	struct search search = {unwinder,
	                        .callee = function_at(waypoint_at(&unwinder->waypoints, leaf), address.value)};
	int64_t own_size = search.callee.symbol
	                           ? go_frame_size(&search.callee, (link_addr){address.value - search.callee.load_bias})
	                           : -1;
	if (own_size < 0 || located->recording->arch != ARCH_X86_64)
		return false;
	struct registers registers;
	int64_t frame_size = -1;
	if (sample_registers(&located->sample->user_registers, ARCH_X86_64, &registers) &&
	    registers.known >> X86_RBP & registers.known >> X86_RSP & 1)
		frame_size = (int64_t)(registers.values[X86_RBP] - registers.values[X86_RSP] - (uint64_t)own_size);
	struct loaded_function outer;
	const struct exit *call = call_before(unwinder, outer_return.value, &outer);
	if (call && call->target) {
		suspect_target(&search, outer, call->target);
	} else if (frame_size >= 0) {
		suspect_direct_callers(&search);
	}
	try_go_calls(&search, REACHES_SURELY, frame_size);
	if (!search.fitting_calls && call && call->target)
		try_go_calls(&search, REACHES_MAYBE, frame_size);
	VEC_FREE(&search.suspects);
	if (!search.fitting_calls || search.is_ambiguous)
		return false;
	add_caller(&search);
	return true;
}
