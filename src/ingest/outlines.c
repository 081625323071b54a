/* Outlines each sampled function for advice: which of its accesses touch one object, in which blocks, and what the
 * sampled functions that it calls do with the object. No row depends on how many samples there are, so any selection
 * can weigh them, and the outlines of several recordings merge into what they would have given together. */
#include "base/hash.h"
#include "code/callers.h"
#include "image/own_code.h"
#include "ingest/freeze/freezer.h"
#include "typeflow/typeflow.h"

#include <sys/param.h>

struct sampled_site {
	uint32_t input, site;
};

/* The arguments that have samples in one recording, a bit for each. */
struct sampled_arguments {
	uint32_t input;
	uint64_t mask;
};

struct argument_at {
	struct argument_access access;
	link_addr address;
};

struct found_access {
	struct outlined_access row; /* Its `block` is still an index in the function's `blocks`. */
	struct attribution attribution;
	const struct sampled_function *callee;
	bool has_samples;
};

struct sampled_function {
	struct function_key {
		struct image *image;
		const struct symbol *symbol;
	} key;
	VEC(struct sampled_site) sites; /* By input. */
	bool has_field;
	VEC(struct sampled_arguments) arguments; /* By input; only where a field has samples. */
	VEC(struct argument_at) argument_accesses;
	VEC(struct outlined_block) blocks;
	VEC(struct found_access) accesses;
};

struct outlining {
	const struct ingest *ingest;
	struct table functions;
};

struct analysed {
	struct cfg *cfg;
	struct function_types *types;
	uint32_t *block_rows; /* For each of the graph's blocks, its place in the function's, counted from 1. */
};

static void analysed_free(struct analysed *analysed)
{
	function_types_free(analysed->types);
	cfg_free(analysed->cfg);
	free(analysed->block_rows);
}

static bool is_field(const struct outlining *outlining, uint32_t site)
{
	return outlining->ingest->sites.items[site].folded->kind == ATTRIBUTION_FIELD;
}

static int compare_sampled_sites(const void *left, const void *right)
{
	const struct sampled_site *a = left, *b = right;
	return COMPARE(a->input, b->input) ?: COMPARE(a->site, b->site);
}

static void find_functions(struct outlining *outlining)
{
	const struct ingest *ingest = outlining->ingest;
	AUTO_TABLE struct table sampled = {sizeof(struct sampled_site), sizeof(struct sampled_site)};
	VEC_EACH (tally, &ingest->tallies)
		table_add(&sampled, &(struct sampled_site){ingest->threads.items[tally->thread].input, tally->site},
		          NULL);
	if (sampled.count)
		qsort(sampled.entries, sampled.count, sampled.entry_size, compare_sampled_sites);
	for (size_t i = 0; i < sampled.count; i++) {
		const struct sampled_site *each = table_at(&sampled, i);
		const struct live_site *site = &ingest->sites.items[each->site];
		if (!site->symbol)
			continue;
		struct function_key key = {site->image, cfg_function_of(site->image, site->symbol)};
		struct sampled_function *function = table_add(&outlining->functions, &key, NULL);
		VEC_PUSH(&function->sites, *each);
		function->has_field |= is_field(outlining, each->site);
	}
}

static uint32_t insn_of(const struct outlining *outlining, const struct cfg *cfg, uint32_t site)
{
	return cfg_insn_at(cfg, outlining->ingest->sites.items[site].charged);
}

static void find_arguments(void *context, size_t index, __attribute__((unused)) unsigned worker)
{
	const struct outlining *outlining = context;
	struct sampled_function *function = table_at(&outlining->functions, index);
	CLEANUP(analysed_free)
	struct analysed analysed = {function->has_field ? cfg_build(function->key.image, function->key.symbol) : NULL};
	if (!analysed.cfg)
		return;
	analysed.types = typeflow_follow_values(outlining->ingest->typeflow, analysed.cfg);
	struct argument_access access;
	uint64_t mask = 0, all = 0;
	bool has_field = false;
	VEC_EACH (sampled, &function->sites) {
		uint32_t insn = insn_of(outlining, analysed.cfg, sampled->site);
		if (insn != NO_INDEX && function_types_argument_at(analysed.types, insn, &access))
			mask |= UINT64_C(1) << access.argument;
		has_field |= is_field(outlining, sampled->site);
		if (sampled != VEC_LAST(&function->sites) && sampled[1].input == sampled->input)
			continue;
		if (has_field && mask)
			VEC_PUSH(&function->arguments, (struct sampled_arguments){sampled->input, mask});
		all |= has_field ? mask : 0;
		mask = has_field = 0;
	}
	for (uint32_t insn = 0; all && insn < analysed.cfg->insns.count; insn++)
		if (function_types_argument_at(analysed.types, insn, &access) && all >> access.argument & 1)
			VEC_PUSH(&function->argument_accesses,
			         (struct argument_at){access, analysed.cfg->insns.items[insn].address});
}

/* Those with samples in a recording in which the caller has some too. */
static uint64_t arguments_for(const struct sampled_function *callee, const struct sampled_function *caller)
{
	uint64_t mask = 0;
	size_t at = 0;
	VEC_EACH (arguments, &callee->arguments) {
		while (at < caller->sites.count && caller->sites.items[at].input < arguments->input)
			at++;
		mask |= at < caller->sites.count && caller->sites.items[at].input == arguments->input ? arguments->mask
		                                                                                      : 0;
	}
	return mask;
}

static const struct sampled_function *callee_of(const struct outlining *outlining, const struct cfg *cfg,
                                                const struct insn *insn)
{
	bool is_direct = insn->flow == FLOW_CALL || (insn->is_tail_call && insn->flow != FLOW_INDIRECT_JUMP);
	const struct symbol *symbol = is_direct ? image_function_symbol(cfg->image, insn->target) : NULL;
	const struct sampled_function *callee =
		symbol ? table_find(&outlining->functions,
	                            &(struct function_key){cfg->image, image_called_function(cfg->image, symbol)})
		       : NULL;
	return callee && callee->arguments.count && callee->key.symbol != cfg->symbol ? callee : NULL;
}

static uint32_t block_row(struct sampled_function *function, struct analysed *analysed, uint32_t insn)
{
	const struct cfg *cfg = analysed->cfg;
	uint32_t index = cfg->block_of_insn.items[insn];
	if (!analysed->block_rows[index]) {
		const struct block *block = &cfg->blocks.items[index];
		const struct block *header =
			block->loop == NO_INDEX ? &(struct block){0} : &cfg->blocks.items[block->loop];
		const struct insn *first = &cfg->insns.items[block->first_insn], *last = first + block->insn_count - 1;
		VEC_PUSH(&function->blocks, (struct outlined_block){NO_ID,
		                                                    first->address,
		                                                    {last->address.value + last->length},
		                                                    index,
		                                                    block->loop,
		                                                    block->tree_order,
		                                                    block->tree_size,
		                                                    header->tree_order,
		                                                    header->tree_size});
		analysed->block_rows[index] = (uint32_t)function->blocks.count;
	}
	return analysed->block_rows[index] - 1;
}

/* By how much the access's loop advances its registers, if it only adds constants to them. */
static void find_steps(const struct cfg *cfg, uint32_t insn, struct outlined_access *row)
{
	const struct ir_sum *address = &cfg->accesses.items[cfg->insns.items[insn].first_access].address;
	uint32_t loop = cfg->blocks.items[cfg->block_of_insn.items[insn]].loop;
	for (size_t index = 0; loop != NO_INDEX && index < cfg->blocks.count; index++) {
		const struct block *block = &cfg->blocks.items[index];
		if (block->loop != loop || !block->insn_count)
			continue;
		const struct insn *first = &cfg->insns.items[block->first_insn], *last = first + block->insn_count - 1;
		for (uint32_t i = first->first_op; i < last->first_op + last->op_count; i++) {
			const struct ir_op *op = &cfg->ops.items[i];
			if (op->opcode == IR_STORE || op->opcode == IR_COMPARE || op->target == IR_NO_REGISTER ||
			    (op->target != address->base && op->target != address->index))
				continue;
			if (op->opcode != IR_SUM || op->sum.base != op->target || op->sum.index != IR_NO_REGISTER) {
				row->least_step = row->greatest_step = 0;
				return;
			}
			uint64_t step = (uint64_t)op->sum.constant *
			                (uint64_t)(op->target == address->base ? 1 : address->scale);
			step = MIN(step, -step);
			row->least_step = step && (!row->least_step || step < row->least_step) ? step : row->least_step;
			row->greatest_step = MAX(row->greatest_step, step);
		}
	}
}

static struct found_access access_at(const struct analysed *analysed, uint32_t insn, struct attribution attribution)
{
	struct found_access found = {{.address = analysed->cfg->insns.items[insn].address, .block = insn}, attribution};
	if (attribution.kind == ATTRIBUTION_FIELD && attribution.object) {
		found.row.object = attribution.object;
		found.row.pointer = function_types_lasting_pointer(analysed->types, attribution.pointer);
	}
	return found;
}

static void add_own_access(struct sampled_function *function, const struct analysed *analysed, uint32_t insn,
                           bool has_samples)
{
	struct found_access found = access_at(analysed, insn, function_types_at(analysed->types, insn));
	struct argument_access own;
	found.row.argument = function_types_argument_at(analysed->types, insn, &own) ? own.argument : NO_ARGUMENT;
	found.row.is_foreseeable = function_types_is_foreseeable(analysed->types, insn);
	found.has_samples = has_samples;
	if (found.attribution.kind == ATTRIBUTION_FIELD || found.row.argument != NO_ARGUMENT)
		VEC_PUSH(&function->accesses, found);
}

static void add_callee_accesses(struct sampled_function *function, const struct analysed *analysed, uint32_t insn,
                                const struct sampled_function *callee)
{
	uint64_t arguments = arguments_for(callee, function);
	VEC_EACH (made, &callee->argument_accesses) {
		if (!(arguments >> made->access.argument & 1))
			continue;
		struct found_access found =
			access_at(analysed, insn, function_types_in_callee(analysed->types, insn, &made->access));
		found.callee = callee;
		found.row.callee_address = made->address;
		found.row.argument = made->access.argument;
		if (found.attribution.kind == ATTRIBUTION_FIELD)
			VEC_PUSH(&function->accesses, found);
	}
}

static uint64_t object_key(const struct found_access *found)
{
	return found->row.object ? (uint64_t)found->row.object << 32 | found->row.pointer : found->row.block;
}

/* Keeps the accesses to objects that samples or calls lead to, and those through arguments that have samples. */
static void keep_accesses_of_interest(struct sampled_function *function, struct analysed *analysed)
{
	AUTO_TABLE struct table objects = {sizeof(uint64_t), sizeof(uint64_t)};
	uint64_t arguments = arguments_for(function, function);
	VEC_EACH (found, &function->accesses)
		if (found->attribution.kind == ATTRIBUTION_FIELD && (found->has_samples || found->callee))
			table_add(&objects, &(uint64_t){object_key(found)}, NULL);
	size_t kept = 0;
	VEC_EACH (found, &function->accesses) {
		uint32_t insn = found->row.block;
		if (!table_find(&objects, &(uint64_t){object_key(found)}) &&
		    (found->row.argument == NO_ARGUMENT || !(arguments >> found->row.argument & 1)))
			continue;
		found->row.block = block_row(function, analysed, insn);
		if (found->callee)
			found->row.call_line = own_source_line(function->key.image, found->row.address);
		else
			find_steps(analysed->cfg, insn, &found->row);
		function->accesses.items[kept++] = *found;
	}
	function->accesses.count = kept;
}

/* Most of a large function's accesses are to objects that have no samples. */
static void add_related_accesses(struct sampled_function *function, const struct analysed *analysed,
                                 const bool *is_added)
{
	AUTO_VEC VEC(uint32_t) pointers = {0};
	VEC_EACH (found, &function->accesses)
		if (found->row.object && (found->has_samples || found->callee))
			VEC_PUSH(&pointers, found->row.pointer);
	AUTO_FREE bool *may_share = function_types_may_use(analysed->types, pointers.items, pointers.count);
	uint64_t arguments = arguments_for(function, function);
	struct argument_access own;
	for (uint32_t insn = 0; insn < analysed->cfg->insns.count; insn++)
		if (!is_added[insn] && (may_share[insn] || (function_types_argument_at(analysed->types, insn, &own) &&
		                                            arguments >> own.argument & 1)))
			add_own_access(function, analysed, insn, false);
}

static void outline_function(void *context, size_t index, __attribute__((unused)) unsigned worker)
{
	const struct outlining *outlining = context;
	struct sampled_function *function = table_at(&outlining->functions, index);
	CLEANUP(analysed_free) struct analysed analysed = {cfg_build(function->key.image, function->key.symbol)};
	const struct cfg *cfg = analysed.cfg;
	if (!cfg)
		return;
	analysed.block_rows = memory_zeroed(cfg->blocks.count, sizeof(*analysed.block_rows));
	AUTO_FREE bool *has_samples = memory_zeroed(cfg->insns.count, sizeof(*has_samples));
	AUTO_TABLE struct table with_field = {sizeof(uint32_t), sizeof(uint32_t)};
	VEC_EACH (sampled, &function->sites)
		if (is_field(outlining, sampled->site))
			table_add(&with_field, &sampled->input, NULL);
	VEC_EACH (sampled, &function->sites) {
		uint32_t insn = insn_of(outlining, cfg, sampled->site);
		if (insn == NO_INDEX)
			continue;
		has_samples[insn] |= table_find(&with_field, &sampled->input) != NULL;
		block_row(function, &analysed, insn);
	}
	bool is_of_interest = function->has_field;
	for (size_t i = 0; !is_of_interest && i < cfg->insns.count; i++)
		is_of_interest = callee_of(outlining, cfg, &cfg->insns.items[i]);
	if (!is_of_interest)
		return;
	analysed.types = typeflow_analyse(outlining->ingest->typeflow, cfg);
	AUTO_FREE bool *is_added = memory_zeroed(cfg->insns.count, sizeof(*is_added));
	for (uint32_t insn = 0; insn < cfg->insns.count; insn++) {
		const struct sampled_function *callee = callee_of(outlining, cfg, &cfg->insns.items[insn]);
		is_added[insn] = has_samples[insn] || callee;
		if (is_added[insn])
			add_own_access(function, &analysed, insn, has_samples[insn]);
		if (callee)
			add_callee_accesses(function, &analysed, insn, callee);
	}
	add_related_accesses(function, &analysed, is_added);
	keep_accesses_of_interest(function, &analysed);
}

static void freeze_outline(struct freezer *freezer, struct sampled_function *function)
{
	uint32_t id = freeze_function(freezer, function->key.image, function->key.symbol);
	uint32_t first_block = (uint32_t)freezer->profile->blocks.count;
	VEC_EACH (block, &function->blocks) {
		block->function = id;
		profile_add(freezer->profile, TABLE_BLOCKS, block);
	}
	VEC_EACH (found, &function->accesses) {
		struct outlined_access row = found->row;
		row.function = id;
		row.block += first_block;
		row.callee =
			freeze_function(freezer, function->key.image, found->callee ? found->callee->key.symbol : NULL);
		row.answer = found->attribution.kind == ATTRIBUTION_FIELD
		                     ? freeze_attribution(freezer, &found->attribution)
		                     : NO_ID;
		profile_add(freezer->profile, TABLE_ACCESSES, &row);
	}
	VEC_FREE(&function->sites);
	VEC_FREE(&function->arguments);
	VEC_FREE(&function->argument_accesses);
	VEC_FREE(&function->blocks);
	VEC_FREE(&function->accesses);
}

void freeze_outlines(struct freezer *freezer)
{
	struct outlining outlining = {freezer->ingest, TABLE_OF(struct sampled_function, key)};
	const struct workers *workers = freezer->ingest->workers;
	find_functions(&outlining);
	workers_run(workers, "Following pointers into functions", outlining.functions.count, find_arguments,
	            &outlining);
	workers_run(workers, "Finding the fields that are used together", outlining.functions.count, outline_function,
	            &outlining);
	for (size_t i = 0; i < outlining.functions.count; i++)
		freeze_outline(freezer, table_at(&outlining.functions, i));
	table_free(&outlining.functions);
}
