/* Turns what the debug information declares into facts: every range of every location, and the prototype. */
#include "typeflow/function.h"

#include "typeflow/signature.h"

/* A location while the walk is inside its range. */
struct tracked {
	const struct location *location;
	uint32_t first, last;
	struct value value; /* What its base has held since `since`. */
	uint32_t since;
};

struct slot_read {
	struct value address, value;
	uint32_t insn;
};

struct seeding {
	struct solution *solution;
	const struct function_variables *variables;
	VEC(struct tracked) waiting, active;
	size_t started;
	VEC(struct slot_read) slot_reads;
};

static void add_views(struct solution *solution, const struct views *views, struct value value, const char *name,
                      uint32_t location, const struct tracked *span)
{
	VEC_EACH (found, views) {
		struct view view = *found;
		view.name = name;
		view.location = location;
		view.trust = view.trust > TRUST_SURE ? view.trust : TRUST_LIVE;
		fact_add(solution, value, view, span->since, span->last);
	}
}

static bool is_worth_typing(const struct solution *solution, struct value value)
{
	const struct value_graph *graph = solution->graph;
	const struct node *node = node_at(graph, value.node);
	return node_is_frame(graph, value.node) ||
	       (value.node >= FIXED_NODE_COUNT && node->width == WORD && (node->is_needed || node->kind == KIND_SUM));
}

static void bind(const struct seeding *seeding, const struct tracked *span)
{
	struct solution *solution = seeding->solution;
	const struct location *location = span->location;
	const struct variable *variable = &seeding->variables->variables.items[location->variable];
	uint32_t index = (uint32_t)(location - seeding->variables->locations.items);
	struct views views;
	if (!is_worth_typing(solution, span->value))
		return;
	if (location->is_value) {
		views_of_word(solution, type_resolve(variable->type), location->piece_offset, span->value.node,
		              EVIDENCE_VARIABLE, &views);
		add_views(solution, &views, span->value, variable->name, index, span);
	} else if (node_is_frame(solution->graph, span->value.node)) {
		struct frame_key key = frame_key_of(seeding->variables, location, span->value);
		frame_add(&solution->frame, &key, index, span->since, span->last);
	} else if (!location->piece_size) {
		/* The variable lives where the register points: it is passed or returned by reference, or copies a
		 * field. */
		struct view view = view_of_type(variable->type, EVIDENCE_VARIABLE);
		view.is_object = true;
		views_clear(&views);
		if (view_is_record(&view) || view.in_array || view.type->kind == TYPE_POINTER)
			views_add(&views, &view);
		add_views(solution, &views, span->value, variable->name, index, span);
	}
}

static struct value evaluate(const struct value_graph *graph, const struct location *location,
                             const struct value *state)
{
	struct value base = {0, NODE_CFA};
	if (location->base == LOCATION_REGISTER)
		base = state[location->reg];
	else if (location->base == LOCATION_ENTRY_REGISTER)
		base = (struct value){0, FIXED_NODE_COUNT + location->reg};
	struct value value = value_plus(base, location->offset);
	if (!location->loads)
		return value;
	uint32_t place = values_slot_place(graph, value);
	return place == NO_INDEX ? (struct value){0} : value_plus(state[place], location->addend);
}

static void note_slot_read(struct seeding *seeding, uint32_t index, const struct value *state)
{
	const struct value_graph *graph = seeding->solution->graph;
	const struct insn *insn = &graph->cfg->insns.items[index];
	if (!insn->access_count || !graph->cfg->accesses.items[insn->first_access].reads)
		return;
	struct value address = graph->addresses[insn->first_access];
	uint32_t place = values_slot_place(graph, address);
	if (place != NO_INDEX && is_worth_typing(seeding->solution, state[place]))
		VEC_PUSH(&seeding->slot_reads, (struct slot_read){address, state[place], index});
}

/* Go's ranges run on over the padding after the instruction that overwrites their register. */
static bool is_overrun(const struct cfg *cfg, const struct tracked *span)
{
	uint32_t insn = span->since;
	while (insn <= span->last && cfg->insns.items[insn].is_filler)
		insn++;
	return span->since > span->first && insn > span->last;
}

static void finish(const struct seeding *seeding, struct tracked span, uint32_t last)
{
	span.last = last;
	if (span.since <= last && !is_overrun(seeding->solution->graph->cfg, &span))
		bind(seeding, &span);
}

static void visit(void *context, uint32_t insn, const struct value *state)
{
	struct seeding *seeding = context;
	for (; seeding->started < seeding->waiting.count && seeding->waiting.items[seeding->started].first <= insn;
	     seeding->started++)
		VEC_PUSH(&seeding->active, seeding->waiting.items[seeding->started]);
	size_t kept = 0;
	VEC_EACH (span, &seeding->active) {
		if (span->last < insn) {
			finish(seeding, *span, span->last);
			continue;
		}
		struct value value = evaluate(seeding->solution->graph, span->location, state);
		if (!value_equals(value, span->value)) {
			if (insn)
				finish(seeding, *span, insn - 1);
			span->value = value;
			span->since = insn;
		}
		seeding->active.items[kept++] = *span;
	}
	seeding->active.count = kept;
	note_slot_read(seeding, insn, state);
}

static bool can_seed(const struct seeding *seeding, const struct location *location)
{
	const struct type *type = type_resolve(seeding->variables->variables.items[location->variable].type);
	if (location->base == LOCATION_ABSOLUTE || location->piece_offset > UINT16_MAX ||
	    (location->base != LOCATION_CFA && location->reg >= seeding->solution->graph->cfg->isa->register_count))
		return false;
	if (location->is_value)
		return type->kind == TYPE_POINTER || type_is_record(type) || type->kind == TYPE_ARRAY;
	/* The frame has the plain ones already. */
	const struct isa *isa = seeding->solution->graph->cfg->isa;
	bool is_on_frame_register = location->reg == isa->stack_pointer || location->reg == isa->frame_pointer;
	return location->loads || (location->base != LOCATION_CFA && !(location->is_single && is_on_frame_register));
}

/* A variable that lives in a followed slot types whatever value is read from there. */
static void bind_slot_read(struct solution *solution, const struct slot_read *read)
{
	const struct frame_object *object =
		frame_find(&solution->frame, solution->graph->cfg, read->address, read->insn);
	if (!object || object->key.evidence == FRAME_POINTED_TO)
		return;
	struct views views;
	uint64_t offset = (uint64_t)(read->address.offset - object->key.offset) + object->key.piece_offset;
	views_of_word(solution, object->key.type, offset, read->value.node, EVIDENCE_VARIABLE, &views);
	add_views(solution, &views, read->value, object->key.name, object->location,
	          &(struct tracked){.since = read->insn, .last = read->insn});
}

static int by_first(const void *left, const void *right)
{
	const struct tracked *a = left, *b = right;
	return a->first != b->first ? COMPARE(a->first, b->first) : COMPARE(a->location, b->location);
}

void seed_variables(struct solution *solution)
{
	struct seeding seeding = {.solution = solution, .variables = solution->function->variables};
	if (!seeding.variables)
		return;
	VEC_EACH (location, &seeding.variables->locations) {
		struct tracked span = {.location = location};
		if (can_seed(&seeding, location) &&
		    insns_in_range(solution->graph->cfg, location->range, &span.first, &span.last))
			VEC_PUSH(&seeding.waiting, span);
	}
	VEC_SORT(&seeding.waiting, by_first);
	values_walk(solution->graph, visit, &seeding);
	VEC_EACH (span, &seeding.active)
		finish(&seeding, *span, span->last);
	VEC_EACH (read, &seeding.slot_reads)
		bind_slot_read(solution, read);
	VEC_FREE(&seeding.waiting);
	VEC_FREE(&seeding.active);
	VEC_FREE(&seeding.slot_reads);
}

/* Go describes no receiver for the wrapper `main.(*List).Len` that it makes around `main.List.Len`. */
static void seed_receiver(struct solution *solution, const struct signature *signature)
{
	const struct cfg *cfg = solution->graph->cfg;
	const char *name = cfg->symbol->name, *opening = strstr(name, ".(*"), *closing = strrchr(name, ')');
	struct value value = {0, FIXED_NODE_COUNT + cfg->convention->argument_registers[0]};
	if (!opening || !closing || closing < opening || closing[1] != '.' || strpbrk(closing + 2, ".-") ||
	    (signature->count && signature->items->reg == cfg->convention->argument_registers[0] &&
	     signature->items->type->kind == TYPE_POINTER) ||
	    !is_worth_typing(solution, value))
		return;
	const char *type_name = opening + strlen(".(*");
	AUTO_FREE char *full_name =
		string_format("%.*s.%.*s", (int)(opening - name), name, (int)(closing - type_name), type_name);
	const struct type *record = debuginfo_record_named(solution->function->debuginfo, full_name);
	uint32_t entry = cfg->blocks.items[0].first_insn;
	if (record)
		fact_add(solution, value, view_of_type(record, EVIDENCE_PARAMETER), entry, entry);
}

void seed_parameters(struct solution *solution)
{
	const struct cfg *cfg = solution->graph->cfg;
	struct signature signature;
	if (!solution->function->prototype)
		return;
	signature_of_prototype(cfg->convention, solution->function->prototype, cfg->symbol->name, &signature);
	if (cfg->convention->splits_records)
		seed_receiver(solution, &signature);
	uint32_t entry = cfg->blocks.items[0].first_insn;
	VEC_EACH (argument, &signature) {
		struct views views;
		struct value value = {0, FIXED_NODE_COUNT + argument->reg};
		if (!is_worth_typing(solution, value))
			continue;
		argument_views(solution, argument, value.node, EVIDENCE_PARAMETER, &views);
		VEC_EACH (view, &views) {
			view->name = argument->name;
			if (argument->name && strcmp(argument->name, "this") == 0)
				view->offset = solution->function->this_adjustment;
			fact_add(solution, value, *view, entry, entry);
		}
	}
}
