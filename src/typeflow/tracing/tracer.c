/* Starts traces, takes them one caller further at a time, and weighs their clues. */
#include "typeflow/shared.h"
#include "typeflow/tracing/trail.h"

enum {
	/* Analyses are kept for later questions up to this many instructions, which is about 30 MB. */
	KEPT_INSN_LIMIT = 1 << 16,
	CALLER_STEP_LIMIT = 64, /* For one conclusion: each caller may multiply the trails. */
	OWNER_LIMIT = 3,        /* More would not fit a column. */
};

struct kept_function {
	const struct symbol *symbol;
	struct cfg *cfg;
	struct traced_function *traced;
};

struct known_step {
	struct step_key {
		const struct symbol *callee;
		struct image *image;
		link_addr address;
		uint64_t skips_frame;
		struct trail trail;
	} key;
	const struct trace *trace;
};

struct tracer *tracer_new(struct typeflow *typeflow)
{
	struct tracer *tracer = memory_zeroed(1, sizeof(*tracer));
	*tracer = (struct tracer){typeflow, .functions = TABLE_OF(struct kept_function, symbol),
	                          .steps = TABLE_OF(struct known_step, key)};
	return tracer;
}

void tracer_use_images(struct tracer *tracer, struct image_list images)
{
	tracer->images = images;
}

void tracer_forget_functions(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->functions.count; i++) {
		struct kept_function *kept = table_at(&tracer->functions, i);
		if (!kept->cfg)
			continue;
		function_types_free(kept->traced->types);
		traced_function_free(kept->traced);
		cfg_free(kept->cfg);
	}
	table_free(&tracer->functions);
	tracer->kept_insns = 0;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	tracer_forget_functions(tracer);
	table_free(&tracer->steps);
	table_free(&tracer->entries);
	arena_free(&tracer->arena);
	free(tracer);
}

struct traced_function *traced_function_new(struct function_types *types)
{
	struct traced_function *function = memory_zeroed(1, sizeof(*function));
	*function = (struct traced_function){types, function_types_solution(types, DEPTH_LOCAL)};
	return function;
}

void traced_function_free(struct traced_function *function)
{
	if (!function)
		return;
	free(function->is_dereferenced);
	free(function->variables);
	free(function->own_scopes);
	free(function);
}

struct traced_function *tracer_function(struct tracer *tracer, struct image *image, const struct symbol *symbol)
{
	bool is_new;
	symbol = cfg_function_of(image, symbol);
	struct kept_function *kept = table_add(&tracer->functions, &symbol, &is_new);
	if (is_new && (kept->cfg = cfg_build(image, symbol))) {
		kept->traced = traced_function_new(typeflow_analyse(tracer->typeflow, kept->cfg));
		tracer->kept_insns += kept->cfg->insns.count;
	}
	return kept->cfg && kept->traced->local ? kept->traced : NULL;
}

static struct search search_start(struct tracer *tracer)
{
	if (tracer->kept_insns > KEPT_INSN_LIMIT)
		tracer_forget_functions(tracer);
	return (struct search){tracer};
}

static const struct trace *search_finish(struct search *search, const struct traced_function *function,
                                         enum trace_goal goal)
{
	struct arena *arena = &search->tracer->arena;
	const struct cfg *cfg = function ? function->local->graph->cfg : NULL;
	struct trace trace = {cfg ? cfg->image : NULL,
	                      cfg ? cfg->symbol : NULL,
	                      arena_copy(arena, search->clues.items, search->clues.count, sizeof(struct clue)),
	                      search->clues.count,
	                      goal,
	                      search->bare};
	VEC_FREE(&search->clues);
	VEC_FREE(&search->links);
	return arena_copy(arena, &trace, 1, sizeof(trace));
}

/* Whether the answer is a pointer's bare name, such as `p[]`, or none. */
static bool lacks_name(const struct attribution *answer)
{
	if (answer->kind != ATTRIBUTION_SCALAR)
		return answer->kind == ATTRIBUTION_UNKNOWN;
	return answer->evidence != EVIDENCE_GLOBAL && answer->evidence != EVIDENCE_STACK_VARIABLE &&
	       !strchr(answer->name, '.');
}

const struct trace *tracer_start(struct tracer *tracer, struct traced_function *function, uint32_t insn,
                                 const struct attribution *answer, enum trace_goal goal)
{
	if (!function->local)
		return NULL;
	const struct value_graph *graph = function->local->graph;
	if (goal == TRACE_DATA && !lacks_name(answer))
		goal = TRACE_FOLDED;
	if (goal == TRACE_FOLDED && !may_be_folded(graph->cfg, answer))
		return NULL;
	uint32_t index = graph->cfg->insns.items[insn].first_access;
	const struct ir_access *access = &graph->cfg->accesses.items[index];
	struct trail trail = {
		{{0, access->repeats}}, .width = access->width, .goal = goal, .is_float = access->is_float};
	struct search search = search_start(tracer);
	search.distrusts_types = goal == TRACE_FOLDED;
	search_from(&search, &(struct activation){function}, graph->addresses[index], insn, &trail);
	return search_finish(&search, function, goal);
}

bool trace_is_open(const struct trace *trace)
{
	for (size_t i = 0; trace && i < trace->count; i++)
		if (trace->items[i].kind == CLUE_OPEN)
			return true;
	return false;
}

static bool same_data(const struct attribution *a, const struct attribution *b)
{
	return a && b ? strcmp(a->name, b->name) == 0 && a->field == b->field && a->scope == b->scope : a == b;
}

bool traces_agree(const struct trace *a, const struct trace *b)
{
	if (!a || !b || a->count != b->count)
		return a == b;
	for (size_t i = 0; i < a->count; i++) {
		const struct clue *x = &a->items[i], *y = &b->items[i];
		if (x->kind != y->kind || x->owner.name != y->owner.name || !same_data(x->data, y->data) ||
		    (x->kind == CLUE_OPEN && memcmp(&x->trail, &y->trail, sizeof(x->trail)) != 0))
			return false;
	}
	return true;
}

static const struct trace *take_step(struct tracer *tracer, const struct trace *callee, const struct trail *trail,
                                     const struct pending_call *pending)
{
	struct search search = search_start(tracer);
	const struct symbol *symbol = image_binary(pending->image) && isa_for(image_arch(pending->image))
	                                      ? image_function_at(pending->image, pending->address)
	                                      : NULL;
	struct traced_function *caller = symbol ? tracer_function(tracer, pending->image, symbol) : NULL;
	const struct value_graph *graph = caller ? caller->local->graph : NULL;
	const struct insn *insn = graph ? VEC_FLOOR(&graph->cfg->insns, address, pending->address.value) : NULL;
	const struct call *call = insn ? values_call_at(graph, (uint32_t)(insn - graph->cfg->insns.items)) : NULL;
	if (!call || (trail->argument == TRAIL_RETURNED && pending->skips_frame))
		search_lose(&search, trail);
	else if (trail->argument == TRAIL_RETURNED)
		search_from_result(&search, &(struct activation){caller}, call, trail);
	else
		search_through_call(&search, &(struct activation){caller}, call, callee, pending->skips_frame, trail);
	return search_finish(&search, caller, callee->goal);
}

struct conclusion {
	struct tracer *tracer;
	unsigned steps;
	VEC(struct owner) owners;
};

/* Where an open clue leads in the first of `calls`; NULL for any other clue. */
static const struct trace *step_out(struct conclusion *conclusion, const struct trace *trace, const struct clue *clue,
                                    struct pending_calls calls)
{
	if (clue->kind != CLUE_OPEN || !calls.count || ++conclusion->steps > CALLER_STEP_LIMIT)
		return NULL;
	struct step_key key = {trace->symbol, calls.items->image, calls.items->address, calls.items->skips_frame,
	                       clue->trail};
	struct known_step *step = table_add(&conclusion->tracer->steps, &key, NULL);
	if (!step->trace)
		step->trace = take_step(conclusion->tracer, trace, &clue->trail, calls.items);
	return step->trace;
}

static struct pending_calls farther(struct pending_calls calls)
{
	return (struct pending_calls){calls.items + 1, calls.count - 1};
}

/* What the sources of a pointer are called. */
struct findings {
	struct attribution items[ALTERNATIVE_LIMIT];
	size_t count;
	bool has_more;
};

static void add_finding(struct typeflow *typeflow, struct findings *findings, const struct attribution *data)
{
	VEC_EACH (known, findings)
		if (data_join(typeflow, known, data))
			return;
	if (findings->count == ALTERNATIVE_LIMIT)
		findings->has_more = true;
	else
		findings->items[findings->count++] = *data;
}

/* Names hold only if every source has one. A guess without one was the number in the sum. */
static enum naming conclude_data(struct conclusion *conclusion, const struct trace *trace, struct pending_calls calls,
                                 struct findings *findings)
{
	enum naming all = NAMING_NONE;
	VEC_EACH (clue, trace) {
		const struct trace *outer = step_out(conclusion, trace, clue, calls);
		struct findings more = {{clue->data ? *clue->data : (struct attribution){0}}, clue->data != NULL};
		enum naming naming = outer        ? conclude_data(conclusion, outer, farther(calls), &more)
		                     : clue->data ? NAMING_DONE
		                                  : NAMING_NONE;
		if (naming == NAMING_NONE && clue->trail.is_guess)
			continue;
		VEC_EACH (one, &more)
			add_finding(conclusion->tracer->typeflow, findings, one);
		findings->has_more |= more.has_more;
		bool may_differ = naming == NAMING_DONE && trace->goal == TRACE_DATA;
		if (naming == NAMING_NONE || (all && naming != all) || (findings->count > 1 && !may_differ)) {
			all = NAMING_NONE;
			break;
		}
		all = naming;
	}
	if (all == NAMING_DONE || !trace->bare)
		return all;
	*findings = (struct findings){{*trace->bare}, 1};
	return NAMING_BARE;
}

/* A label such as `(constant pool)` goes last, where it cannot be taken for the whole answer. */
static int by_label(const void *left, const void *right)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;
	return COMPARE(a[0] == '(', b[0] == '(') ?: strcmp(a, b);
}

/* "Job.name[]|Queue.label[]" */
static struct attribution list_findings(struct typeflow *typeflow, const struct findings *findings)
{
	AUTO_ARENA struct arena arena = {0};
	const char *labels[ALTERNATIVE_LIMIT];
	for (size_t i = 0; i < findings->count; i++) {
		const struct attribution *one = &findings->items[i];
		labels[i] = one->field ? arena_format(&arena, "%s.%s", type_bare_name(one->type), one->field)
		            : one->kind == ATTRIBUTION_NO_FIELD && one->variable ? one->variable
		                                                                 : one->name;
	}
	qsort((void *)labels, findings->count, sizeof(*labels), by_label);
	const char *all = labels[0];
	for (size_t i = 1; i < findings->count; i++)
		if (strcmp(labels[i], labels[i - 1]) != 0)
			all = arena_format(&arena, "%s|%s", all, labels[i]);
	all = findings->has_more ? arena_format(&arena, "%s|...", all) : all;
	return (struct attribution){ATTRIBUTION_SCALAR, .evidence = EVIDENCE_LOADED,
	                            .name = typeflow_keep_text(typeflow, all), .type = type_void()};
}

struct attribution tracer_conclude_data(struct tracer *tracer, const struct trace *trace, struct pending_calls calls,
                                        const struct attribution *answer)
{
	struct findings findings = {0};
	enum naming naming = conclude_data(&(struct conclusion){tracer}, trace, calls, &findings);
	struct attribution data =
		naming && findings.count > 1 ? list_findings(tracer->typeflow, &findings) : *findings.items;
	/* A record that the function's own analysis has turned down is no answer. */
	bool is_no_better =
		naming == NAMING_BARE && (answer->type || (data.kind == ATTRIBUTION_NO_FIELD && !calls.count));
	if (naming == NAMING_NONE || is_no_better ||
	    (trace->goal == TRACE_FOLDED && !overrules(tracer->typeflow, &data, answer)))
		return *answer;
	bool is_object = data.evidence == EVIDENCE_GLOBAL || data.evidence == EVIDENCE_STACK_VARIABLE;
	if (data.type && !is_object && trace_is_open(trace))
		data.evidence = EVIDENCE_CALLER;
	data.width = answer->width;
	data.reads = answer->reads;
	data.writes = answer->writes;
	data.is_atomic = answer->is_atomic;
	return data;
}

static void gather_owners(struct conclusion *conclusion, const struct trace *trace, struct pending_calls calls,
                          struct owner nearer)
{
	VEC_EACH (clue, trace) {
		const struct trace *outer = step_out(conclusion, trace, clue, calls);
		struct owner owner = better_owner(nearer, clue->owner);
		/* The variable that a new object passes through, or a mere guess, counts only for want of anything
		 * else. */
		if (!outer && owner.rank <= OWNER_POINTER && (clue->kind == CLUE_ALLOCATED || clue->trail.is_guess))
			owner.rank = OWNER_LINK;
		if (outer)
			gather_owners(conclusion, outer, farther(calls), owner);
		else if (owner.name)
			VEC_PUSH(&conclusion->owners, owner);
	}
}

static int by_strength_and_name(const void *left, const void *right)
{
	const struct owner *a = left, *b = right;
	return COMPARE(a->rank == OWNER_LINK, b->rank == OWNER_LINK) ?: strcmp(a->name, b->name);
}

const char *tracer_conclude_owner(struct tracer *tracer, const struct trace *trace, struct pending_calls calls)
{
	struct conclusion conclusion = {tracer};
	gather_owners(&conclusion, trace, calls, (struct owner){0});
	VEC_SORT(&conclusion.owners, by_strength_and_name);
	const struct owner *first = conclusion.owners.items;
	const char *all = NULL;
	unsigned count = 0;
	VEC_EACH (owner, &conclusion.owners) {
		if ((owner->rank == OWNER_LINK) != (first->rank == OWNER_LINK) || count > OWNER_LIMIT)
			break;
		if (owner != first && owner->name == owner[-1].name)
			continue;
		AUTO_FREE char *longer =
			all ? string_format("%s|%s", all, count == OWNER_LIMIT ? "..." : owner->name) : NULL;
		all = longer ? typeflow_keep_text(tracer->typeflow, longer) : owner->name;
		count++;
	}
	VEC_FREE(&conclusion.owners);
	return all;
}
