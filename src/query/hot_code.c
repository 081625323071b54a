#include "query/hot_code.h"

#include "base/table.h"

static void add_tally(struct hot_function *function, const struct place *place)
{
	const struct attribution *attribution = place_attribution(place);
	struct hot_address heat = {place->location->address, place->tally->counts};
	if (attribution &&
	    (attribution->reason == REASON_AMBIGUOUS_SKID || attribution->reason == REASON_INTERRUPTS_OFF))
		heat.unplaced = heat.counts;
	if (attribution && attribution->evidence == EVIDENCE_HEAP_OBJECT)
		heat.from_heap = attribution;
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
		kept->from_heap = kept->from_heap ?: next->from_heap;
		kept->heap_answers_differ |= next->from_heap && next->from_heap != kept->from_heap;
	}
	function->addresses.count = (size_t)(kept - function->addresses.items) + 1;
}

static int compare_functions(const void *left, const void *right)
{
	const struct hot_function *a = left, *b = right;
	return COMPARE(b->counts.period, a->counts.period) ?: strcmp(a->binary->path, b->binary->path) ?:
	       COMPARE(a->function->start.value, b->function->start.value);
}

struct hot_code hot_code_build(const struct slice *slice, double percent_limit)
{
	const struct profile *profile = slice->profile;
	struct hot_code code = {slice};
	AUTO_TABLE struct table functions = {sizeof(uint32_t), sizeof(uint32_t)};
	VEC_EACH (tally, &slice->tallies) {
		struct place place = place_of_tally(slice->selected, tally);
		uint32_t whole = profile_whole_function(profile, place.location->function);
		if (whole == NO_ID) {
			counts_add(&code.without_symbol, tally->counts);
			continue;
		}
		size_t index = table_index(&functions, table_add(&functions, &whole, NULL));
		if (index == code.functions.count)
			VEC_PUSH(&code.functions,
			         (struct hot_function){place_binary(&place), profile_function(profile, whole)});
		add_tally(&code.functions.items[index], &place);
	}
	VEC_SORT(&code.functions, compare_functions);
	double least_period = percent_limit / 100 * (double)slice->total.period;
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
