/* Decodes and analyses each sampled function once, and gives each of its spots an instruction and an answer. */
#include "code/convention.h"
#include "image/own_code.h"
#include "ingest/job_queue.h"
#include "ingest/kept_answers.h"
#include "ingest/sampled_calls.h"
#include "ingest/site_index.h"
#include "typeflow/typeflow.h"

struct spot_in_function {
	const struct symbol *function;
	struct resolved_spot *resolved;
};

struct function_job {
	const struct spot_in_function *spots;
	size_t count;
};

struct analysis {
	const struct ingest *ingest;
	VEC(struct function_job) jobs;
	struct job_queue queue;
	const struct attribution *unknown; /* One for each reason. */
	const struct attribution *stack_operation, *no_access;
};

/* What is kept of one instruction. Spots that are charged to it share it. */
struct answer {
	const struct attribution *attribution;
	const struct ir_access *access;
	const char *explanation, *owner;
	struct own_place own_place;
	const struct open_questions *open;
	bool is_made, is_traced;
};

struct function_analysis {
	const struct analysis *analysis;
	struct arena *arena;
	const struct cfg *cfg;
	struct function_types *types; /* Made on first need. */
	struct answer *answers;
	struct tracer *tracer;
	struct traced_function *traced; /* Made with `types`. */
	bool has_callers;               /* All the job's spots, or none. */
};

static bool has_callers(const struct resolved_spot *resolved)
{
	return resolved->spot.state & SPOT_HAS_CALLERS;
}

static void give_reason(const struct analysis *analysis, struct live_site *site, enum unknown_reason reason)
{
	site->attribution = analysis->unknown ? &analysis->unknown[reason] : NULL;
}

/* The answer for an instruction that needs no analysis, or else ATTRIBUTION_UNKNOWN. */
static enum attribution_kind evident_kind(const struct cfg *cfg, uint32_t insn)
{
	const struct insn *decoded = &cfg->insns.items[insn];
	if (!decoded->access_count)
		return decoded->is_system_call ? ATTRIBUTION_UNKNOWN : ATTRIBUTION_NO_ACCESS;
	return cfg->accesses.items[decoded->first_access].role == ACCESS_STACK ? ATTRIBUTION_STACK_OPERATION
	                                                                       : ATTRIBUTION_UNKNOWN;
}

/* Follows the pointer as far as its function shows, and notes what only a sample's callers can say. */
static void trace_pointer(struct function_analysis *function, uint32_t insn, struct attribution *attribution,
                          struct answer *answer)
{
	const struct ingest *ingest = function->analysis->ingest;
	bool is_data = attribution->type || attribution->kind == ATTRIBUTION_UNKNOWN;
	struct open_questions open = {0};
	/* Without types here or a caller to ask, no trail leads anywhere. */
	if (!is_data || (!function->has_callers && !image_debuginfo(function->cfg->image)))
		return;
	if (ingest->wants.owners) {
		const struct trace *trace =
			tracer_start(function->tracer, function->traced, insn, attribution, TRACE_OWNER);
		answer->owner =
			trace ? tracer_conclude_owner(function->tracer, trace, (struct pending_calls){0}) : NULL;
		answer->is_traced = trace;
		open.owner = trace_is_open(trace) ? trace : NULL;
		open.lacks_own_place = !own_place_at(function->cfg->image, function->cfg->insns.items[insn].address,
		                                     &answer->own_place);
	}
	const struct trace *trace = tracer_start(function->tracer, function->traced, insn, attribution, TRACE_DATA);
	if (trace && function->has_callers)
		*attribution = tracer_conclude_data(function->tracer, trace, (struct pending_calls){0}, attribution);
	else if (trace)
		*attribution = tracer_conclude_for_any_caller(function->tracer, trace, attribution);
	answer->is_traced |= trace != NULL;
	open.data = trace_is_open(trace) ? trace : NULL;
	if (function->has_callers && (open.data || open.owner || open.lacks_own_place))
		answer->open = arena_copy(function->arena, &open, 1, sizeof(open));
}

static const char *explain(struct function_analysis *function, uint32_t insn, const struct attribution *untraced,
                           const struct attribution *traced)
{
	AUTO_FREE char *steps = function_types_explain(function->types, insn);
	if (traced->name == untraced->name && traced->field == untraced->field)
		return arena_string(function->arena, steps);
	return arena_format(function->arena, "%sby where the pointer comes from or is kept, it is %s%s%s\n", steps,
	                    traced->name, traced->field ? ", field " : "", traced->field ? traced->field : "");
}

static void attribute(struct function_analysis *function, uint32_t insn, struct answer *answer)
{
	const struct ingest *ingest = function->analysis->ingest;
	enum attribution_kind kind = evident_kind(function->cfg, insn);
	if (kind != ATTRIBUTION_UNKNOWN && !ingest->wants.explanations) {
		answer->attribution = kind == ATTRIBUTION_NO_ACCESS ? function->analysis->no_access
		                                                    : function->analysis->stack_operation;
		return;
	}
	const struct cfg *cfg = function->cfg;
	struct instruction_key key = {cfg->image, cfg->symbol->range.start, cfg->insns.items[insn].address,
	                              function->has_callers};
	struct instruction_answer kept;
	if (kept_answers_find(ingest->index->kept, key, function->arena, &kept)) {
		answer->attribution = kept.attribution;
		answer->owner = kept.owner;
		answer->own_place =
			kept.has_own_place ? (struct own_place){key.image, key.address} : (struct own_place){0};
		return;
	}
	if (!function->types) {
		function->types = typeflow_analyse(ingest->typeflow, function->cfg);
		function->traced = traced_function_new(function->types);
	}
	struct attribution untraced = function_types_at(function->types, insn);
	if (untraced.kind == ATTRIBUTION_UNKNOWN && !function->cfg->symbol->name[0])
		untraced.reason = REASON_NO_SYMBOL;
	struct attribution attribution = untraced;
	trace_pointer(function, insn, &attribution, answer);
	answer->attribution = arena_copy(function->arena, &attribution, 1, sizeof(attribution));
	if (ingest->wants.explanations)
		answer->explanation = explain(function, insn, &untraced, &attribution);
	if (!answer->open)
		kept_answers_add(ingest->index->kept, key,
		                 (struct instruction_answer){answer->attribution, answer->owner,
		                                             answer->own_place.image != NULL, answer->is_traced});
}

static const struct answer *answer_at(struct function_analysis *function, uint32_t insn)
{
	struct answer *answer = &function->answers[insn];
	const struct insn *decoded = &function->cfg->insns.items[insn];
	if (answer->is_made)
		return answer;
	answer->is_made = true;
	if (decoded->access_count)
		answer->access = arena_copy(function->arena, &function->cfg->accesses.items[decoded->first_access], 1,
		                            sizeof(struct ir_access));
	if (function->analysis->ingest->wants.types)
		attribute(function, insn, answer);
	return answer;
}

static void charge(struct function_analysis *function, struct live_site *site, uint32_t insn, uint32_t intact_registers)
{
	const struct answer *answer = answer_at(function, insn);
	site->charged = function->cfg->insns.items[insn].address;
	site->attribution = answer->attribution;
	site->explanation = answer->explanation;
	site->access = answer->access;
	site->intact_registers = intact_registers;
	uint8_t base = site->access ? site->access->address.base : IR_NO_REGISTER;
	site->has_copy_of_base = base < GENERAL_REGISTER_LIMIT && !(intact_registers >> base & 1) &&
	                         skid_find_copy(function->cfg, insn, base, &site->copy_of_base);
	site->goroutine_register = site->symbol ? convention_of(site->image, site->symbol)->goroutine_register : 0;
	site->owner = answer->owner;
	site->own_place = answer->own_place;
	site->open = answer->open;
}

/* Precise hardware samples hold the registers as the instruction left them. */
static uint32_t registers_left_alone(const struct cfg *cfg, uint32_t insn)
{
	const struct insn *decoded = &cfg->insns.items[insn];
	uint32_t intact = UINT32_MAX;
	for (uint32_t i = 0; i < decoded->op_count; i++) {
		const struct ir_op *op = &cfg->ops.items[decoded->first_op + i];
		bool writes = op->opcode != IR_STORE && op->opcode != IR_COMPARE && op->opcode != IR_CALL &&
		              op->opcode != IR_JUMP;
		if (writes && op->target < GENERAL_REGISTER_LIMIT)
			intact &= ~(1U << op->target);
	}
	return intact;
}

static void charge_in_place(struct function_analysis *function, struct live_site *site)
{
	uint32_t insn = cfg_insn_at(function->cfg, site->address);
	if (insn == NO_INDEX)
		give_reason(function->analysis, site, REASON_NO_INSTRUCTION);
	else
		charge(function, site, insn, site->is_precise ? registers_left_alone(function->cfg, insn) : UINT32_MAX);
}

static bool answers_agree(const struct attribution *a, const struct attribution *b)
{
	return a->kind == b->kind && a->reason == b->reason && type_same(a->type, b->type) && a->offset == b->offset &&
	       strcmp(a->name, b->name) == 0;
}

static bool candidates_agree(struct function_analysis *function, const struct skid *skid)
{
	for (uint32_t i = 1; i < skid->count; i++)
		if (evident_kind(function->cfg, skid->candidates[i]) !=
		    evident_kind(function->cfg, skid->candidates[0]))
			return false;
	for (uint32_t i = 1; i < skid->count; i++)
		if (!answers_agree(answer_at(function, skid->candidates[0])->attribution,
		                   answer_at(function, skid->candidates[i])->attribution))
			return false;
	return true;
}

/* The candidates agree on the data, which does not mean that they have one pointer. */
static void keep_agreed_origin(struct function_analysis *function, struct live_site *site, const struct skid *skid)
{
	const struct answer *first = answer_at(function, skid->candidates[0]);
	struct open_questions open = first->open ? *first->open : (struct open_questions){0};
	site->owner = first->owner;
	for (uint32_t i = 1; i < skid->count; i++) {
		const struct answer *other = answer_at(function, skid->candidates[i]);
		if (other->owner != first->owner)
			site->owner = NULL;
		if (!other->open || !traces_agree(open.data, other->open->data))
			open.data = NULL;
		if (!other->open || !traces_agree(open.owner, other->open->owner))
			open.owner = NULL;
	}
	bool is_same = !first->open || (open.data == first->open->data && open.owner == first->open->owner);
	site->open = is_same ? first->open : arena_copy(function->arena, &open, 1, sizeof(open));
}

static void charge_if_agreed(struct function_analysis *function, struct live_site *site, const struct skid *skid)
{
	if (!function->analysis->ingest->wants.types || !candidates_agree(function, skid)) {
		give_reason(function->analysis, site, REASON_AMBIGUOUS_SKID);
		return;
	}
	const struct answer *first = answer_at(function, skid->candidates[0]);
	/* A field's samples should show beside one of its accesses. Others stay where they landed. */
	if (attribution_is_typed(first->attribution))
		charge(function, site, skid->candidates[0], 0);
	site->attribution = first->attribution;
	site->access = NULL;
	keep_agreed_origin(function, site, skid);
}

static void charge_what_ran_last(struct function_analysis *function, struct resolved_spot *resolved)
{
	struct live_site *site = &resolved->site;
	uint64_t flags = resolved->spot.state & (SPOT_HAS_FLAGS - 1);
	struct skid skid =
		skid_undo(function->cfg, site->address, resolved->spot.state & SPOT_HAS_FLAGS ? &flags : NULL);
	switch (skid.kind) {
	case SKID_FOUND:
		charge(function, site, skid.candidates[0], skid.intact_registers);
		break;
	case SKID_AMBIGUOUS:
		charge_if_agreed(function, site, &skid);
		break;
	case SKID_UNKNOWN:
		give_reason(function->analysis, site, REASON_AMBIGUOUS_SKID);
		break;
	case SKID_ELSEWHERE:
		site->attribution = function->analysis->stack_operation;
		break;
	case SKID_NO_INSTRUCTION:
		give_reason(function->analysis, site, REASON_NO_INSTRUCTION);
		break;
	}
}

static void analyse_function(const struct analysis *analysis, const struct function_job *job, unsigned worker)
{
	struct cfg *cfg = cfg_build(job->spots->resolved->site.image, job->spots->function);
	AUTO_FREE struct answer *answers = memory_zeroed(cfg ? cfg->insns.count : 0, sizeof(*answers));
	struct function_analysis function = {analysis, &analysis->ingest->index->arenas.items[worker],  cfg, NULL,
	                                     answers,  .has_callers = has_callers(job->spots->resolved)};
	if (analysis->ingest->wants.types)
		function.tracer = sampled_calls_tracer(analysis->ingest->index->calls, worker);
	for (size_t i = 0; i < job->count; i++) {
		struct resolved_spot *resolved = job->spots[i].resolved;
		if (!cfg)
			give_reason(analysis, &resolved->site, REASON_NO_BINARY);
		else if (resolved->site.is_precise || analysis->ingest->keep_skid)
			charge_in_place(&function, &resolved->site);
		else if (resolved->spot.state & SPOT_IS_KERNEL_TIMER &&
		         skid_ends_interrupts_off(cfg, resolved->site.address))
			give_reason(analysis, &resolved->site, REASON_INTERRUPTS_OFF);
		else
			charge_what_ran_last(&function, resolved);
	}
	traced_function_free(function.traced);
	if (function.types)
		function_types_free(function.types);
	if (cfg)
		cfg_free(cfg);
}

static void analyse_next_function(void *context, size_t turn, unsigned worker)
{
	struct analysis *analysis = context;
	struct job_group *group;
	(void)turn;
	analyse_function(analysis, &analysis->jobs.items[job_queue_take(&analysis->queue, &group)], worker);
	job_queue_done(&analysis->queue, group);
}

static enum unknown_reason obstacle(const struct live_site *site)
{
	if (!site->is_linked || !image_binary(site->image))
		return REASON_NO_BINARY;
	if (!isa_for(image_arch(site->image)))
		return REASON_UNSUPPORTED_ARCH;
	return site->symbol ? REASON_NONE : REASON_NO_SYMBOL;
}

/* A stripped library's routine has no types of its own, but its callers may have. */
static const struct symbol *unnamed_function(const struct resolved_spot *resolved)
{
	const struct live_site *site = &resolved->site;
	return has_callers(resolved) && image_is_runtime(site->image) ? image_function_at(site->image, site->address)
	                                                              : NULL;
}

static int compare_by_function(const void *left, const void *right)
{
	const struct spot_in_function *a = left, *b = right;
	int order = COMPARE(a->resolved->image_rank, b->resolved->image_rank);
	order = order ?: COMPARE(a->function->range.start.value, b->function->range.start.value);
	order = order ?: COMPARE(has_callers(a->resolved), has_callers(b->resolved));
	return order ?: COMPARE(a->resolved, b->resolved);
}

static uint64_t code_size(const struct function_job *job)
{
	return job->spots->function->range.end.value - job->spots->function->range.start.value;
}

/* An interpreter's main loop can take as long as all the rest, so it must not start last. */
static int compare_largest_first(const void *left, const void *right)
{
	const struct function_job *a = left, *b = right;
	int order = COMPARE(a->spots->resolved->image_rank, b->spots->resolved->image_rank);
	return order ?: COMPARE(code_size(b), code_size(a)) ?: COMPARE(a->spots, b->spots);
}

static void queue_jobs(struct analysis *analysis)
{
	VEC_SORT(&analysis->jobs, compare_largest_first);
	VEC_EACH (job, &analysis->jobs) {
		size_t index = (size_t)(job - analysis->jobs.items);
		if (!index || job->spots->resolved->image_rank != job[-1].spots->resolved->image_rank)
			VEC_PUSH(&analysis->queue.groups, (struct job_group){index, index});
		VEC_LAST(&analysis->queue.groups)->end++;
		VEC_LAST(&analysis->queue.groups)->weight += code_size(job);
	}
	job_queue_start(&analysis->queue);
}

static void make_shared_answers(struct analysis *analysis, struct arena *arena)
{
	struct attribution *answers = ARENA_NEW(arena, struct attribution, REASON_COUNT + 2);
	for (enum unknown_reason reason = REASON_NONE; reason < REASON_COUNT; reason++)
		answers[reason] = attribution_unknown(reason);
	answers[REASON_COUNT] = attribution_without_type(ATTRIBUTION_STACK_OPERATION);
	answers[REASON_COUNT + 1] = attribution_without_type(ATTRIBUTION_NO_ACCESS);
	analysis->unknown = answers;
	analysis->no_access = &answers[REASON_COUNT + 1];
	analysis->stack_operation = &answers[REASON_COUNT];
}

void analyse_spots(struct ingest *ingest, struct resolved_spot *spots, size_t count, const struct workers *workers)
{
	struct analysis analysis = {ingest, .queue = JOB_QUEUE_EMPTY};
	AUTO_VEC VEC(struct spot_in_function) placed = {0};
	if (ingest->wants.types)
		make_shared_answers(&analysis, ingest->index->arenas.items);
	for (size_t i = 0; i < count; i++) {
		struct live_site *site = &spots[i].site;
		enum unknown_reason reason = obstacle(site);
		const struct symbol *function = reason == REASON_NONE ? cfg_function_of(site->image, site->symbol)
		                                : reason == REASON_NO_SYMBOL ? unnamed_function(&spots[i])
		                                                             : NULL;
		if (function)
			VEC_PUSH(&placed, (struct spot_in_function){function, &spots[i]});
		else
			give_reason(&analysis, site, reason);
	}
	VEC_SORT(&placed, compare_by_function);
	VEC_EACH (spot, &placed) {
		if (spot == placed.items || spot->function != spot[-1].function ||
		    has_callers(spot->resolved) != has_callers(spot[-1].resolved))
			VEC_PUSH(&analysis.jobs, (struct function_job){spot});
		VEC_LAST(&analysis.jobs)->count++;
	}
	queue_jobs(&analysis);
	workers_run(workers, "Analysing functions", analysis.jobs.count, analyse_next_function, &analysis);
	VEC_FREE(&analysis.queue.groups);
	VEC_FREE(&analysis.jobs);
}
