#include "fdo/execution.h"

#include "base/intern.h"
#include "fdo/symbols.h"
#include "isa/isa.h"

/* A range that is longer, or goes backwards, comes from a branch that the hardware lost. */
enum { RANGE_LIMIT = 1 << 20 };

static bool may_be_straight(const struct address_pair *range)
{
	return range->to.value - range->from.value <= RANGE_LIMIT;
}

static uint32_t source_name_id(struct interner *names, const struct symbol *symbol)
{
	return intern_bytes(names, symbol->name, source_name_length(symbol->name));
}

static void note_functions(struct image *binary, const address_pairs *pairs, struct interner *names)
{
	const struct symbol *last = NULL;
	VEC_EACH (pair, pairs) {
		if (may_be_straight(pair) && (!last || !link_range_has(last->range, pair->from))) {
			last = image_function_symbol(binary, pair->from);
			if (last)
				source_name_id(names, last);
		}
	}
}

static void decode(struct execution *execution, const struct symbol *symbol)
{
	const struct isa *isa = isa_for(image_arch(execution->binary));
	struct span code = image_bytes(execution->binary, symbol->range.start);
	uint64_t size = symbol->range.end.value - symbol->range.start.value;
	size_t before = execution->instructions.count;
	for (size_t at = 0; at < size && at < code.size; at += VEC_LAST(&execution->instructions)->length) {
		struct counted_instruction instruction = {
			{symbol->range.start.value + at}, .length = 1, .flow = FLOW_NEXT};
		if (isa) {
			struct lifted lifted;
			isa->lift((struct span){code.bytes + at, code.size - at}, instruction.address, &lifted);
			instruction.length = lifted.insn.length;
			instruction.flow = lifted.insn.flow;
		}
		VEC_PUSH(&execution->instructions, instruction);
	}
	if (execution->instructions.count > before)
		VEC_PUSH(&execution->functions,
		         (struct counted_function){symbol, {.count = execution->instructions.count - before}});
}

/* Every piece of an observed function, as the compiler must also learn which of its lines never ran. */
static void decode_observed_functions(struct execution *execution, const struct observations *observations)
{
	CLEANUP(interner_free) struct interner names = {0};
	note_functions(execution->binary, execution->has_branches ? &observations->ranges : &observations->addresses,
	               &names);
	size_t observed = interner_count(&names);
	struct symbol_list symbols = image_function_symbols(execution->binary);
	VEC_EACH (symbol, &symbols) {
		bool is_nested = execution->instructions.count &&
		                 symbol->range.start.value <= VEC_LAST(&execution->instructions)->address.value;
		if (!is_nested && source_name_id(&names, symbol) < observed)
			decode(execution, symbol);
	}
	struct counted_instruction *next = execution->instructions.items;
	VEC_EACH (function, &execution->functions) {
		function->instructions.items = next;
		next += function->instructions.count;
	}
}

static struct counted_instruction *find_instruction(const struct execution *execution, link_addr address)
{
	struct counted_instruction *found = VEC_FLOOR(&execution->instructions, address, address.value);
	return found && address.value - found->address.value < found->length ? found : NULL;
}

static bool always_branches(enum insn_flow flow)
{
	return flow != FLOW_NEXT && flow != FLOW_BRANCH && flow != FLOW_STOP;
}

/* Adds the ranges as differences between neighbouring counts, and then sums, so that their length costs nothing. */
static void count_ranges(struct execution *execution, const address_pairs *ranges)
{
	struct counted_instruction *instructions = execution->instructions.items;
	size_t count = execution->instructions.count;
	AUTO_FREE uint32_t *branches_before = memory_zeroed(count + 1, sizeof(*branches_before));
	for (size_t i = 0; i < count; i++)
		branches_before[i + 1] = branches_before[i] + always_branches(instructions[i].flow);
	/* The kernel rewrites its jumps and calls when it boots, so its file proves nothing. */
	bool runs_as_linked = !is_kernel_code(execution->binary);
	VEC_EACH (range, ranges) {
		if (!may_be_straight(range)) {
			execution->impossible_ranges += range->count;
			continue;
		}
		struct counted_instruction *first = find_instruction(execution, range->from);
		struct counted_instruction *last = find_instruction(execution, range->to);
		if (!first || !last)
			continue;
		if (runs_as_linked &&
		    (first->address.value != range->from.value || last->address.value != range->to.value ||
		     branches_before[first - instructions] != branches_before[last - instructions])) {
			execution->impossible_ranges += range->count;
			continue;
		}
		VEC_PUSH(&execution->ranges, *range);
		first->count += range->count;
		if (last + 1 < instructions + count)
			last[1].count -= range->count;
	}
	for (size_t i = 1; i < count; i++)
		instructions[i].count += instructions[i - 1].count;
}

struct execution execution_from(struct image *binary, const struct observations *observations)
{
	struct execution execution = {binary, observations->branches.count > 0, .branches = &observations->branches};
	decode_observed_functions(&execution, observations);
	count_ranges(&execution, &observations->ranges);
	VEC_EACH (sampled, &observations->addresses) {
		struct counted_instruction *instruction = find_instruction(&execution, sampled->from);
		if (instruction)
			instruction->count += sampled->count;
	}
	return execution;
}

void execution_free(struct execution *execution)
{
	VEC_FREE(&execution->functions);
	VEC_FREE(&execution->instructions);
	VEC_FREE(&execution->ranges);
}

const struct counted_instruction *execution_instruction_at(const struct execution *execution, link_addr address)
{
	return find_instruction(execution, address);
}

const struct symbol *execution_callee(const struct execution *execution, const struct address_pair *branch)
{
	const struct symbol *callee = image_function_symbol(execution->binary, branch->to);
	if (!callee || callee->range.start.value != branch->to.value || is_function_fragment(callee->name))
		return NULL;
	const struct counted_instruction *source = find_instruction(execution, branch->from);
	bool is_loop = source && (source->flow == FLOW_JUMP || source->flow == FLOW_BRANCH) &&
	               link_range_has(callee->range, branch->from);
	return is_loop ? NULL : callee;
}

double function_weight(const struct counted_function *function)
{
	double weight = 0;
	VEC_EACH (instruction, &function->instructions)
		weight += (double)instruction_weight(instruction);
	return weight;
}
