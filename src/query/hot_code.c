#include "query/hot_code.h"

#include "base/table.h"
#include "typeflow/typeflow.h"

#include <inttypes.h>

/* Which function a symbol's samples go to. */
struct symbol_home {
	const struct symbol *symbol;
	const struct symbol *function;
	size_t index; /* In `functions` plus 1, for a function's own symbol; else 0. */
};

static const struct symbol *function_of(struct table *symbols, const struct place *place)
{
	struct symbol_home *entry = table_add(symbols, &place->symbol, NULL);
	if (!entry->function)
		entry->function = cfg_function_of(place->image, place->symbol);
	return entry->function;
}

static void add_tally(struct hot_code *code, struct table *symbols, const struct place *place)
{
	struct symbol_home *entry = table_add(symbols, &place->symbol, NULL);
	if (!entry->index) {
		VEC_PUSH(&code->functions, (struct hot_function){.image = place->image, .symbol = place->symbol});
		entry->index = code->functions.count;
	}
	struct hot_function *function = &code->functions.items[entry->index - 1];
	const struct attribution *attribution = tally_attribution(code->profile, place->tally);
	struct hot_address heat = {place->address, place->tally->counts};
	if (attribution &&
	    (attribution->reason == REASON_AMBIGUOUS_SKID || attribution->reason == REASON_INTERRUPTS_OFF))
		heat.unplaced = heat.counts;
	counts_add(&function->counts, heat.counts);
	VEC_PUSH(&function->addresses, heat);
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct hot_address *)a)->address.value, ((const struct hot_address *)b)->address.value);
}

static void merge_addresses(struct hot_function *function)
{
	VEC_SORT(&function->addresses, compare_addresses);
	struct hot_address *kept = function->addresses.items;
	for (size_t i = 1; i < function->addresses.count; i++) {
		const struct hot_address *next = &function->addresses.items[i];
		if (next->address.value != kept->address.value) {
			*++kept = *next;
			continue;
		}
		counts_add(&kept->counts, next->counts);
		counts_add(&kept->unplaced, next->unplaced);
	}
	function->addresses.count = (size_t)(kept - function->addresses.items) + 1;
}

static int compare_functions(const void *a, const void *b)
{
	const struct hot_function *first = a, *second = b;
	if (first->counts.period != second->counts.period)
		return COMPARE(second->counts.period, first->counts.period);
	int by_path = strcmp(image_path(first->image), image_path(second->image));
	return by_path ? by_path : COMPARE(first->symbol->range.start.value, second->symbol->range.start.value);
}

struct hot_code hot_code_build(const struct profile *profile, uint32_t event, const struct place_filter *filter,
                               double percent_limit)
{
	struct hot_code code = {.profile = profile, .event = event};
	AUTO_TABLE struct table symbols = TABLE_OF(struct symbol_home, symbol);
	VEC_EACH (tally, &profile->tallies) {
		if (tally->event != event)
			continue;
		struct place part = place_of_tally(profile, tally), whole = part;
		whole.symbol = part.symbol ? function_of(&symbols, &part) : NULL;
		if (!place_passes(profile, filter, &whole) && !place_passes(profile, filter, &part))
			continue;
		if (whole.symbol)
			add_tally(&code, &symbols, &whole);
		else
			counts_add(&code.without_symbol, tally->counts);
	}
	VEC_SORT(&code.functions, compare_functions);
	double least_period = percent_limit / 100 * (double)profile->events.items[event].total.period;
	while (code.functions.count && (double)VEC_LAST(&code.functions)->counts.period < least_period) {
		VEC_FREE(&VEC_LAST(&code.functions)->addresses);
		code.functions.count--;
	}
	VEC_EACH (function, &code.functions)
		merge_addresses(function);
	return code;
}

void hot_code_free(struct hot_code *code)
{
	VEC_EACH (function, &code->functions)
		VEC_FREE(&function->addresses);
	VEC_FREE(&code->functions);
}

static void name_target(struct listing *listing, const struct cfg *cfg, struct listed_insn *listed)
{
	/* As the bytes have it, where the CFG has seen through a thunk or a patch. */
	struct lifted lifted;
	cfg->isa->lift(image_bytes(cfg->image, listed->heat.address), listed->heat.address, &lifted);
	link_addr target = lifted.insn.target;
	if (lifted.insn.access_count && lifted.accesses[0].address.pc_relative)
		target.value = (uint64_t)lifted.accesses[0].address.constant;
	else if (lifted.insn.op_count && lifted.ops[0].sum.pc_relative && cfg->isa->arch == ARCH_X86_64)
		target.value = (uint64_t)lifted.ops[0].sum.constant;
	if (!target.value)
		return;
	listed->target_is_data = !lifted.insn.target.value;
	const struct symbol *symbol = image_function_symbol(cfg->image, target);
	symbol = symbol ? symbol : image_data_symbol(cfg->image, target);
	if (!symbol)
		return;
	uint64_t offset = target.value - symbol->range.start.value;
	const char *label = image_symbol_label(cfg->image, symbol);
	listed->target = offset ? arena_format(&listing->arena, "%s+%#" PRIx64, label, offset) : label;
}

static struct listed_insn list_insn(struct listing *listing, const struct cfg *cfg, const struct insn *insn)
{
	char text[192];
	cfg->isa->format(image_bytes(cfg->image, insn->address), insn->address, text, sizeof(text));
	struct listed_insn listed = {.heat.address = insn->address, .text = arena_string(&listing->arena, text)};
	const struct symbol *part = image_function_symbol(cfg->image, insn->address);
	if (part && part->range.start.value == insn->address.value)
		listed.part = part;
	name_target(listing, cfg, &listed);
	return listed;
}

static void add_type(struct listing *listing, struct function_types *types, uint32_t insn, enum listing_detail detail)
{
	struct listed_insn *listed = VEC_LAST(&listing->insns);
	struct attribution attribution = function_types_at(types, insn);
	if (attribution.kind == ATTRIBUTION_NO_ACCESS)
		return;
	listed->attribution = arena_copy(&listing->arena, &attribution, 1, sizeof(attribution));
	if (detail == LISTING_WITH_EXPLANATIONS && attribution.kind != ATTRIBUTION_STACK_OPERATION) {
		AUTO_FREE char *explanation = function_types_explain(types, insn);
		listed->explanation = arena_string(&listing->arena, explanation);
	}
}

static const char *why_no_code(struct image *image)
{
	if (image_binary_problem(image))
		return image_binary_problem(image)->message;
	if (!image_binary(image))
		return "the code is in no file";
	return isa_for(image_arch(image)) ? "the function's code cannot be read" : "only x86-64 and arm64 are decoded";
}

struct listing listing_build(const struct profile *profile, const struct hot_function *function,
                             enum listing_detail detail)
{
	struct cfg *cfg = cfg_build(function->image, function->symbol);
	struct function_types *types = cfg && detail != LISTING_PLAIN ? typeflow_analyse(profile->typeflow, cfg) : NULL;
	struct listing listing = {.problem = cfg ? NULL : why_no_code(function->image)};
	const struct hot_address *heat = function->addresses.items, *heat_end = heat + function->addresses.count;
	for (uint32_t i = 0; cfg && i < cfg->insns.count; i++) {
		const struct insn *insn = &cfg->insns.items[i];
		for (; heat < heat_end && heat->address.value < insn->address.value; heat++)
			VEC_PUSH(&listing.insns, (struct listed_insn){.heat = *heat});
		VEC_PUSH(&listing.insns, list_insn(&listing, cfg, insn));
		if (heat < heat_end && heat->address.value == insn->address.value)
			VEC_LAST(&listing.insns)->heat = *heat++;
		if (types && insn->access_count)
			add_type(&listing, types, i, detail);
	}
	for (; heat < heat_end; heat++)
		VEC_PUSH(&listing.insns, (struct listed_insn){.heat = *heat});
	struct debuginfo *debuginfo = image_debuginfo(function->image);
	for (size_t i = 0; debuginfo && i < listing.insns.count; i++)
		listing.insns.items[i].line = debuginfo_line_at(debuginfo, listing.insns.items[i].heat.address);
	if (types)
		function_types_free(types);
	cfg_free(cfg);
	return listing;
}

void listing_free(struct listing *listing)
{
	VEC_FREE(&listing->insns);
	arena_free(&listing->arena);
}
