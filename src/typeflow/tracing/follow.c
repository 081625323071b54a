/* Walks back from a value, one source at a time, until there is a name or the trail leaves the function. */
#include "image/own_code.h"
#include "typeflow/signature.h"
#include "typeflow/stride.h"
#include "typeflow/tracing/trail.h"

enum {
	STEP_LIMIT = 96,          /* Values that one search visits. */
	CLUE_LIMIT = 12,          /* A pointer with more sources has no one name. */
	CALLEE_DEPTH_LIMIT = 3,   /* An accessor, the search that it calls, and that one's helper. */
	CALLEE_SIZE_LIMIT = 4096, /* In bytes: look-ups and accessors are small. */
};

/* The sources that a way back has passed, the latest first. */
struct passed_source {
	const struct passed_source *earlier;
	const struct activation *in;
	uint32_t node;
};

/* One place on the way back. */
struct position {
	const struct activation *in;
	struct value value;
	uint32_t insn;
	struct trail trail;
	struct owner owner;
	struct accessor load; /* That made the trail's first load, where it is known. */
	const struct passed_source *passed;
	bool has_circled;    /* It has gone round a list or down a tree once, which shows what any step does. */
	bool is_from_array;  /* It has come out of an array on the stack. */
	bool has_gone_ahead; /* It has passed from an allocation to the place that keeps it. */
};

static void follow(struct search *search, struct position at);

static const struct value_graph *graph_of(const struct position *at)
{
	return at->in->function->local->graph;
}

static void add_clue(struct search *search, struct clue clue)
{
	VEC_EACH (known, &search->clues) {
		if (known->kind == clue.kind && known->owner.name == clue.owner.name && known->data == clue.data &&
		    (clue.kind == CLUE_OPEN ? memcmp(&known->trail, &clue.trail, sizeof(clue.trail)) == 0
		                            : known->trail.is_guess == clue.trail.is_guess))
			return;
	}
	if (search->clues.count == CLUE_LIMIT)
		*VEC_LAST(&search->clues) = (struct clue){CLUE_LOST};
	else
		VEC_PUSH(&search->clues, clue);
}

static void stop(struct search *search, const struct position *at)
{
	add_clue(search, (struct clue){CLUE_LOST, at->trail, at->owner});
}

void search_lose(struct search *search, const struct trail *trail)
{
	add_clue(search, (struct clue){CLUE_LOST, *trail});
}

static void leave(struct search *search, struct position at, uint8_t argument)
{
	at.trail.argument = argument;
	add_clue(search, (struct clue){CLUE_OPEN, at.trail, at.owner});
}

static void shift(struct trail *trail, int64_t offset, uint32_t stride)
{
	int64_t moved = wrapping_add(trail->hops->offset, offset);
	bool fits = moved == (int32_t)moved;
	*trail->hops = (struct hop){fits ? (int32_t)moved : 0, fits ? stride_with(trail->hops->stride, stride) : 1};
}

/* An owner does not depend on the last hops, so those may be dropped. */
static bool add_load(struct trail *trail)
{
	if (trail->loads == TRAIL_LOAD_LIMIT && trail->goal != TRACE_OWNER)
		return false;
	memmove(trail->hops + 1, trail->hops, TRAIL_LOAD_LIMIT * sizeof(*trail->hops));
	*trail->hops = (struct hop){0};
	trail->loads += trail->loads < TRAIL_LOAD_LIMIT;
	trail->object = trail->holder = NULL;
	return true;
}

static void remove_load(struct trail *trail)
{
	memmove(trail->hops, trail->hops + 1, TRAIL_LOAD_LIMIT * sizeof(*trail->hops));
	trail->hops[TRAIL_LOAD_LIMIT] = (struct hop){0};
	trail->loads--;
	trail->is_settled = false;
	trail->holder = NULL;
}

static void follow_word(struct search *search, struct position at, struct value address, uint32_t insn)
{
	at.value = address;
	at.insn = insn;
	at.load = (struct accessor){at.in->function->local, insn};
	if (add_load(&at.trail))
		follow(search, at);
	else
		stop(search, &at);
}

static void follow_frame_word(struct search *search, struct position at)
{
	struct reaching_stores stores;
	struct value address = value_plus(at.value, at.trail.hops->offset);
	bool is_element = at.trail.hops->stride;
	/* What is taken out of an array and put back in is nothing new. */
	if (at.trail.loads && is_element && at.is_from_array)
		return;
	at.is_from_array |= is_element;
	if (!at.trail.loads || at.has_gone_ahead ||
	    !(is_element ? stores_into_array(at.in->function, address, at.insn, &stores)
	                 : stores_reaching(at.in->function->local, address, at.insn, &stores))) {
		stop(search, &at);
		return;
	}
	remove_load(&at.trail);
	at.load = (struct accessor){0};
	size_t followed = 0;
	VEC_EACH (store, &stores) {
		at.value = store->value;
		at.insn = store->insn;
		if (store->value.node != NODE_ZERO && ++followed)
			follow(search, at);
	}
	if (!followed)
		stop(search, &at);
}

static void follow_entry(struct search *search, struct position at, uint8_t reg)
{
	const struct convention *convention = graph_of(&at)->cfg->convention;
	const struct activation *callee = at.in;
	if (!memchr(convention->argument_registers, reg, convention->argument_count) &&
	    reg != convention->result_address_register) {
		stop(search, &at);
	} else if (!callee->caller) {
		leave(search, at, reg);
	} else {
		at.in = callee->caller;
		at.value = call_argument(graph_of(&at)->cfg->convention, callee->call, reg);
		at.insn = callee->call->insn;
		follow(search, at);
	}
}

/* NODE_UNDEFINED for a tail call. */
static uint32_t result_node(const struct value_graph *graph, const struct call *call)
{
	const struct insn *insn = &graph->cfg->insns.items[call->insn];
	for (uint32_t op = insn->first_op; op < insn->first_op + insn->op_count; op++)
		if (graph->cfg->ops.items[op].opcode == IR_CALL)
			return graph->op_nodes[2 * (size_t)op];
	return NODE_UNDEFINED;
}

static bool is_returned(const struct position *at, uint32_t node)
{
	VEC_EACH (meeting, &graph_of(at)->meetings) {
		struct bases bases = {0};
		if (meeting->kind == MEETING_RETURN)
			bases_of(at->in->function, meeting->value, meeting->insn, &bases);
		VEC_EACH (base, &bases)
			if (base->value.node == node)
				return true;
	}
	return node == NODE_UNDEFINED;
}

/* A new object has no past, so it goes by the place that it is put in. `used` is the value as the access had it. */
static void follow_allocation(struct search *search, struct position at, uint32_t node, uint32_t used)
{
	const struct activation *in = at.in;
	const struct meeting *store =
		at.has_gone_ahead || node == NODE_UNDEFINED ? NULL : store_keeping(in->function->local, node, used);
	if (store) {
		shift(&at.trail, wrapping_subtract(0, store->value.offset), store->value.node != node);
		at.has_gone_ahead = true;
		follow_word(search, at, store->other, store->insn);
	} else if (in->result) {
		at.in = in->caller;
		at.trail = *in->result;
		at.load = (struct accessor){0};
		node = result_node(graph_of(&at), in->call);
		follow_allocation(search, at, node, node);
	} else if (!at.has_gone_ahead && !in->caller && is_returned(&at, node)) {
		shift(&at.trail, 0, 1);
		leave(search, at, TRAIL_RETURNED);
	} else {
		add_clue(search, (struct clue){CLUE_ALLOCATED, at.trail, at.owner});
	}
}

/* Whether an import returns a pointer into its first argument's object, or for an owner into the same container. */
static bool returns_into_first_argument(const char *name, enum trace_goal goal)
{
	static const char *const searches[] = {"memchr",  "memrchr", "rawmemchr", "memmem",  "memcpy",    "memmove",
	                                       "memset",  "mempcpy", "strchr",    "strrchr", "strchrnul", "strstr",
	                                       "strpbrk", "strcpy",  "stpcpy",    "strcat",  "strncpy",   "fgets"};
	for (size_t i = 0; i < COUNT_OF(searches); i++)
		if (strcmp(name, searches[i]) == 0)
			return true;
	return goal == TRACE_OWNER && (strstr(name, "_Rb_tree_increment") || strstr(name, "_Rb_tree_decrement"));
}

static void follow_call(struct search *search, struct position at, const struct call *call, uint32_t used);

static void follow_returns(struct search *search, struct position at, struct traced_function *function,
                           const struct call *call)
{
	const struct value_graph *graph = function->local->graph;
	struct trail result = at.trail;
	struct activation callee = {function, at.in, call, &result, at.in->depth + 1};
	at.in = &callee;
	VEC_EACH (meeting, &graph->meetings) {
		at.value = meeting->value;
		at.insn = meeting->insn;
		if (meeting->kind == MEETING_RETURN && meeting->value.node != NODE_ZERO)
			follow(search, at);
	}
	VEC_EACH (tail, &graph->calls)
		if (graph->cfg->insns.items[tail->insn].is_tail_call)
			follow_call(search, at, tail, NODE_UNDEFINED);
}

static bool is_running(const struct activation *in, const struct symbol *symbol)
{
	return in && (in->function->local->graph->cfg->symbol == symbol || is_running(in->caller, symbol));
}

static void follow_call(struct search *search, struct position at, const struct call *call, uint32_t used)
{
	const struct solution *solution = at.in->function->local;
	const struct symbol *callee = callee_of(solution, call);
	AUTO_FREE char *import = import_called(solution, call);
	if (import && returns_into_first_argument(import, at.trail.goal)) {
		shift(&at.trail, 0, 1);
		at.value = call->arguments[0];
		at.insn = call->insn;
		follow(search, at);
		return;
	}
	/* What a recursive call returns, one of the other returns gave. */
	if (callee && at.in->result && is_running(at.in, callee))
		return;
	bool is_worth_entering = callee && !strchr(callee->name, '@') && at.in->depth < CALLEE_DEPTH_LIMIT &&
	                         !image_is_runtime(solution->graph->cfg->image) &&
	                         callee->range.end.value - callee->range.start.value <= CALLEE_SIZE_LIMIT;
	struct traced_function *function =
		is_worth_entering && ++search->steps <= STEP_LIMIT
			? tracer_function(search->tracer, solution->graph->cfg->image, callee)
			: NULL;
	if (function && function->local->function->prototype)
		follow_returns(search, at, function, call);
	else
		follow_allocation(search, at, result_node(solution->graph, call), used);
}

static void follow_result(struct search *search, struct position at, uint32_t used)
{
	const struct solution *solution = at.in->function->local;
	const struct node *node = node_at(solution->graph, at.value.node);
	const struct call *call = values_call_at(solution->graph, node->insn);
	uint64_t offset = node->place == solution->graph->cfg->convention->result_registers[0] ? 0 : WORD;
	struct signature signature;
	if (call && node->keeps_registers && signature_of_call(solution, call, &signature) &&
	    signature.result_place == RESULT_IN_REGISTERS && offset >= signature.result->size) {
		at.value = node->operand;
		at.insn = node->insn;
		follow(search, at);
	} else if (call && !offset && at.trail.goal != TRACE_FOLDED) {
		follow_call(search, at, call, used);
	} else {
		stop(search, &at);
	}
}

/* Whether that ends this way back. */
static bool look_for_data(struct search *search, const struct position *at, bool is_passed)
{
	struct attribution data;
	enum naming naming =
		name_data(search, at->in->function, at->value, at->insn, &at->trail, is_passed, at->load, &data);
	/* Only before the first fork does a name hold for every source. */
	if (naming == NAMING_BARE && search->steps == 1 && !search->bare)
		search->bare = arena_copy(&search->tracer->arena, &data, 1, sizeof(data));
	if (naming == NAMING_DONE)
		add_clue(search, (struct clue){CLUE_NAMED, at->trail,
		                               .data = arena_copy(&search->tracer->arena, &data, 1, sizeof(data))});
	else if (naming == NAMING_NO_POINTER)
		stop(search, at);
	return naming >= NAMING_DONE;
}

static bool look_for_owner(struct search *search, struct position *at)
{
	struct target target = locate(at->in->function, at->value, at->insn, &at->trail);
	if (at->trail.loads && at->trail.is_guess && is_mere_number(&target, &at->trail, 1)) {
		search_lose(search, &at->trail);
		return true;
	}
	struct owner owner = owner_in(at->in->function, &target, at->load, &at->trail);
	at->owner = better_owner(at->owner, owner);
	at->trail.is_settled |= owner.rank >= OWNER_OBJECT;
	bool is_last = owner.name && !may_be_temporary(&target) && node_is_anchor(graph_of(at), at->value.node);
	if (is_last)
		stop(search, at);
	return is_last;
}

static bool look(struct search *search, struct position *at, bool is_passed)
{
	if (!at->in->function->local->function->debuginfo || search->distrusts_types)
		return false;
	return at->trail.goal == TRACE_OWNER ? look_for_owner(search, at) : look_for_data(search, at, is_passed);
}

/* A callee's own variables are gone once it has returned. */
static void note_variable(struct position *at)
{
	if (at->trail.goal == TRACE_OWNER && !at->in->result && at->owner.rank <= OWNER_POINTER)
		at->owner = better_owner(at->owner, owner_holding(at->in->function, at->value.node));
}

/* In a loop, a step from an element to the next leaves the type as it is, whichever folded function takes it. */
static bool follow_folded_link(struct search *search, struct position at, const struct node *load)
{
	struct solution *solution = at.in->function->local;
	if (!search->distrusts_types || solution->graph->cfg->blocks.items[load->block].loop == NO_INDEX)
		return false;
	struct target from =
		target_of(solution, load->operand, load->insn, &(struct ir_access){.width = WORD, .reads = true});
	const struct type *link = view_is_record(&from.view) ? from.placement.leaf : NULL;
	if (!link || link->kind != TYPE_POINTER || !type_same(type_resolve(link->target), from.view.type))
		return false;
	VEC_EACH (passed, &search->links)
		if (*passed == load->insn)
			return true;
	VEC_PUSH(&search->links, load->insn);
	at.value = value_plus(load->operand, -(int64_t)from.placement.offset);
	at.insn = load->insn;
	follow(search, at);
	return true;
}

static void follow_source(struct search *search, struct position at, uint32_t used)
{
	const struct value_graph *graph = graph_of(&at);
	const struct node *node = node_at(graph, at.value.node);
	struct passed_source here = {at.passed, at.in, at.value.node};
	bool may_recur = node->kind == KIND_RESULT || (node->kind == KIND_LOAD && at.trail.goal == TRACE_OWNER);
	/* A loop has led back here, and has no other sources than it had the first time. */
	for (const struct passed_source *passed = at.passed; may_recur && passed; passed = passed->earlier)
		if (passed->in == at.in && passed->node == at.value.node)
			return;
	at.passed = &here;
	note_variable(&at);
	if (node->kind == KIND_LOAD && follow_folded_link(search, at, node))
		return;
	if (node_is_frame(graph, at.value.node))
		follow_frame_word(search, at);
	else if (node->kind == KIND_ENTRY)
		follow_entry(search, at, (uint8_t)node->place);
	else if (node->kind == KIND_LOAD && !at.trail.is_settled)
		follow_word(search, at, node->operand, node->insn);
	else if (node->kind == KIND_RESULT && !at.trail.is_settled)
		follow_result(search, at, used);
	else
		stop(search, &at);
}

/* A buffer that is either new or a small one inside its holder has one name: the field that keeps either. */
static bool follow_kept_merge(struct search *search, struct position at, const struct bases *bases, uint32_t merge)
{
	const struct value_graph *graph = graph_of(&at);
	bool has_result = false, has_load = false;
	VEC_EACH (base, bases) {
		has_result |= node_at(graph, base->value.node)->kind == KIND_RESULT;
		has_load |= node_at(graph, base->value.node)->kind == KIND_LOAD;
	}
	if (!has_result || has_load || bases->count < 2 || at.has_gone_ahead || at.trail.is_settled ||
	    at.trail.goal == TRACE_FOLDED)
		return false;
	const struct meeting *store = store_keeping(at.in->function->local, merge, merge);
	if (!store || node_is_frame(graph, store->other.node))
		return false;
	shift(&at.trail, wrapping_subtract(at.value.offset, store->value.offset), merge != at.value.node);
	at.has_gone_ahead = true;
	follow_word(search, at, store->other, store->insn);
	return true;
}

static void follow(struct search *search, struct position at)
{
	struct bases bases;
	if (++search->steps > STEP_LIMIT) {
		stop(search, &at);
		return;
	}
	if (look(search, &at, true))
		return;
	note_variable(&at);
	bases_of(at.in->function, at.value, at.insn, &bases);
	uint32_t carrier = carrier_of(graph_of(&at), at.value.node);
	if (follow_kept_merge(search, at, &bases, carrier))
		return;
	size_t followed = 0;
	VEC_EACH (base, &bases) {
		struct position source = at;
		bool is_anchor = node_is_anchor(graph_of(&at), base->value.node);
		source.value = (struct value){is_anchor ? base->value.offset : 0, base->value.node};
		shift(&source.trail, is_anchor ? 0 : base->value.offset, bases.stride);
		source.trail.is_guess |= base->is_guess;
		if (base_is_next_step(at.in->function, &bases, base)) {
			if (at.has_circled || at.trail.goal != TRACE_DATA)
				continue;
			source.has_circled = true;
		}
		if (at.trail.goal == TRACE_OWNER && base_is_sentinel(at.in->function, &bases, base))
			continue;
		followed++;
		if (base->value.node == at.value.node || !look(search, &source, is_anchor))
			follow_source(search, source, carrier);
	}
	if (bases.is_incomplete || !followed)
		stop(search, &at);
}

void search_from(struct search *search, const struct activation *in, struct value value, uint32_t insn,
                 const struct trail *trail)
{
	follow(search, (struct position){in, value, insn, *trail});
}

void search_from_result(struct search *search, const struct activation *in, const struct call *call,
                        const struct trail *trail)
{
	struct position at = {in, {0, result_node(in->function->local->graph, call)}, call->insn, *trail};
	note_variable(&at);
	follow_allocation(search, at, at.value.node, at.value.node);
}
