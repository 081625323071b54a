/* What one operation does to the values in registers and slots. */
#include "typeflow/values/values.h"

/* Linux maps nothing below this by default, so a smaller constant is a number. */
enum { LOWEST_ADDRESS = 0x10000 };

static const struct value undefined = {0, NODE_UNDEFINED};

uint32_t values_add_node(struct value_graph *graph, enum node_kind kind, uint32_t block, uint32_t insn)
{
	VEC_PUSH(&graph->nodes,
	         (struct node){.kind = kind, .block = block, .insn = insn, .first_use = NO_INDEX, .width = WORD});
	return (uint32_t)graph->nodes.count - 1;
}

struct sum_key {
	int64_t offset, scale;
	uint32_t node, index;
};

struct known_sum {
	struct sum_key key;
	uint32_t node;
};

/* Equal sums are one node, so that a variable that holds one of them types them all. */
static uint32_t sum_node(struct value_graph *graph, struct value base, uint32_t index, int64_t scale, uint32_t insn)
{
	if (!graph->sums.entry_size)
		graph->sums = TABLE_OF(struct known_sum, key);
	bool added;
	struct known_sum *sum =
		table_add(&graph->sums, &(struct sum_key){base.offset, scale, base.node, index}, &added);
	if (added) {
		sum->node = values_add_node(graph, KIND_SUM, graph->cfg->block_of_insn.items[insn], insn);
		struct node *node = node_at(graph, sum->node);
		node->operand = base;
		node->index = index;
		node->constant = scale;
	}
	return sum->node;
}

struct term {
	int64_t scale;
	uint32_t node;
};

static struct term term_of(const struct value_graph *graph, uint32_t id)
{
	const struct node *node = node_at(graph, id);
	bool is_product = node->kind == KIND_SUM && node->operand.node == NODE_ZERO;
	return is_product ? (struct term){node->constant, node->index} : (struct term){1, id};
}

static uint32_t product(struct value_graph *graph, uint32_t node, int64_t scale, uint32_t insn)
{
	if (scale == 0)
		return NODE_ZERO;
	return scale == 1 ? node : sum_node(graph, (struct value){0, NODE_ZERO}, node, scale, insn);
}

static struct value add_anchors(struct value a, struct value b, int64_t scale)
{
	int64_t offset = wrapping_add(a.offset, wrapping_multiply(b.offset, scale));
	if (scale == -1 && a.node == b.node)
		return (struct value){offset, NODE_ZERO};
	bool is_per_cpu_variable = scale == 1 && ((a.node == NODE_PER_CPU && b.node == NODE_IMAGE) ||
	                                          (a.node == NODE_IMAGE && b.node == NODE_PER_CPU));
	return is_per_cpu_variable ? (struct value){offset, NODE_IMAGE} : undefined;
}

static struct value add_scaled(struct value_graph *graph, struct value a, struct value b, int64_t scale, uint32_t insn)
{
	int64_t scaled_offset = wrapping_multiply(b.offset, scale);
	if (b.node == NODE_ZERO)
		return value_plus(a, scaled_offset);
	if (a.node == NODE_ZERO && scale == 1)
		return value_plus(b, a.offset);
	if (a.node == NODE_UNDEFINED || b.node == NODE_UNDEFINED)
		return undefined;
	if (node_is_anchor(graph, b.node)) {
		if (node_is_anchor(graph, a.node))
			return add_anchors(a, b, scale);
		return scale == 1 ? add_scaled(graph, b, a, 1, insn) : undefined;
	}

	struct term left = term_of(graph, a.node), right = term_of(graph, b.node);
	right.scale = wrapping_multiply(right.scale, scale);
	int64_t offset = wrapping_add(a.offset, scaled_offset);
	if (a.node == NODE_ZERO)
		return (struct value){offset, product(graph, right.node, right.scale, insn)};
	/* An anchor's offset says which object is indexed, so it stays inside the sum. */
	if (node_is_anchor(graph, a.node))
		return (struct value){scaled_offset, sum_node(graph, a, right.node, right.scale, insn)};
	if (left.node == right.node)
		return (struct value){offset, product(graph, left.node, wrapping_add(left.scale, right.scale), insn)};
	if (right.scale == 1 && (left.scale != 1 || right.node < left.node))
		return (struct value){offset,
		                      sum_node(graph, (struct value){0, right.node}, left.node, left.scale, insn)};
	return (struct value){offset, sum_node(graph, (struct value){0, a.node}, right.node, right.scale, insn)};
}

static bool is_address(const struct value_graph *graph, const struct ir_sum *sum)
{
	if (sum->pc_relative)
		return true;
	bool is_small = sum->constant > -LOWEST_ADDRESS && sum->constant < LOWEST_ADDRESS;
	if (is_small || !graph->has_fixed_addresses || sum->space != IR_SPACE_FLAT)
		return false;
	enum region region = image_region(graph->cfg->image, (link_addr){(uint64_t)sum->constant});
	return region != REGION_NONE && region != REGION_PER_CPU;
}

/* A gather's indexes have no value here, but its base does. */
static struct value index_value(const struct ir_sum *sum, const struct value *state)
{
	struct value index = state[sum->index];
	bool is_untracked = index.node == NODE_UNDEFINED && (sum->scale != 1 || sum->index >= IR_TEMP0);
	return is_untracked ? (struct value){0, NODE_ANY_INDEX} : index;
}

static struct value register_value(const struct value *state, uint8_t reg)
{
	return reg == IR_NO_REGISTER ? (struct value){0, NODE_ZERO} : state[reg];
}

static struct value whole_sum(struct value_graph *graph, const struct ir_sum *sum, uint32_t insn,
                              const struct value *state)
{
	static const uint32_t space_nodes[] = {[IR_SPACE_FLAT] = NODE_ZERO,
	                                       [IR_SPACE_THREAD] = NODE_THREAD,
	                                       [IR_SPACE_PER_CPU] = NODE_PER_CPU,
	                                       [IR_SPACE_CURRENT_TASK] = NODE_CURRENT_TASK};
	struct value constant = {sum->constant, is_address(graph, sum) ? NODE_IMAGE : NODE_ZERO};
	struct value base = register_value(state, sum->base);
	/* A global's address in a register tells best which array is indexed, so the displacement is added last. */
	if (base.node == NODE_IMAGE && constant.node == NODE_ZERO && sum->index < IR_TEMP0 &&
	    sum->space == IR_SPACE_FLAT)
		return value_plus(add_scaled(graph, base, index_value(sum, state), sum->scale, insn), constant.offset);
	struct value value = add_scaled(graph, base, constant, 1, insn);
	if (sum->space != IR_SPACE_FLAT)
		value = add_scaled(graph, (struct value){0, space_nodes[sum->space]}, value, 1, insn);
	return sum->index == IR_NO_REGISTER ? value
	                                    : add_scaled(graph, value, index_value(sum, state), sum->scale, insn);
}

struct value values_sum(struct value_graph *graph, const struct ir_sum *sum, uint32_t insn, const struct value *state)
{
	if (sum->index == IR_NO_REGISTER && sum->space == IR_SPACE_FLAT && !is_address(graph, sum))
		return value_plus(register_value(state, sum->base), sum->constant);
	return whole_sum(graph, sum, insn, state);
}

static uint32_t first_slot_from(const struct value_graph *graph, struct value address)
{
	size_t low = 0, high = graph->slots.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (value_compare(graph->slots.items[middle], address) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return (uint32_t)low;
}

uint32_t values_slot_place(const struct value_graph *graph, struct value address)
{
	if (!node_is_frame(graph, address.node))
		return NO_INDEX;
	uint32_t slot = first_slot_from(graph, address);
	bool found = slot < graph->slots.count && value_equals(graph->slots.items[slot], address);
	return found ? IR_REGISTER_LIMIT + slot : NO_INDEX;
}

struct step {
	struct value_graph *graph;
	const struct ir_op *op;
	uint32_t insn;
	uint32_t *nodes; /* The operation's own two. */
	struct value *state;
};

static struct value own_node(const struct step *step, unsigned which, enum node_kind kind, struct value operand)
{
	struct value_graph *graph = step->graph;
	if (!step->nodes[which])
		step->nodes[which] =
			values_add_node(graph, kind, graph->cfg->block_of_insn.items[step->insn], step->insn);
	struct node *node = node_at(graph, step->nodes[which]);
	node->kind = kind;
	node->operand = operand;
	node->width = step->op->width;
	return (struct value){0, step->nodes[which]};
}

static struct value narrowed(const struct step *step, struct value value)
{
	unsigned width = step->op->width;
	if (width >= WORD || width == 0)
		return value;
	if (value.node == NODE_ZERO) {
		unsigned unused_bits = 64 - 8 * width;
		uint64_t high = (uint64_t)value.offset << unused_bits;
		return (struct value){
			step->op->is_signed ? (int64_t)high >> unused_bits : (int64_t)(high >> unused_bits), NODE_ZERO};
	}
	if (value.node == NODE_IMAGE && step->graph->has_fixed_addresses)
		return value;
	return own_node(step, 0, KIND_NUMBER, value);
}

static struct value with_constant(const struct step *step, enum node_kind kind)
{
	struct value value = register_value(step->state, step->op->sum.base);
	int64_t constant = step->op->sum.constant;
	if (step->op->sum.index != IR_NO_REGISTER) {
		struct value other = step->state[step->op->sum.index];
		if (value.node != NODE_ZERO && other.node != NODE_ZERO)
			return own_node(step, 0, KIND_OPAQUE, undefined);
		constant = other.node == NODE_ZERO ? other.offset : value.offset;
		value = other.node == NODE_ZERO ? value : other;
	}
	if (value.node == NODE_ZERO && kind != KIND_SHIFT)
		return narrowed(step,
		                (struct value){kind == KIND_AND ? value.offset & constant : value.offset | constant,
		                               NODE_ZERO});
	if (node_is_frame(step->graph, value.node) && step->op->width == WORD) {
		if (kind == KIND_AND && constant < 0)
			return own_node(step, 0, KIND_STACK, value);
		/* Compilers add a small offset to an aligned frame address with `or`. */
		if (kind == KIND_OR)
			return value_plus(value, constant);
	}
	struct value result = own_node(step, 0, kind, value);
	node_at(step->graph, result.node)->constant = constant;
	return result;
}

static struct value multiply(const struct step *step)
{
	struct value a = register_value(step->state, step->op->sum.base),
		     b = register_value(step->state, step->op->sum.index);
	struct value factor = a.node == NODE_ZERO ? a : b, zero = {0, NODE_ZERO};
	struct value product = factor.node != NODE_ZERO ? undefined
	                                                : add_scaled(step->graph, zero, a.node == NODE_ZERO ? b : a,
	                                                             factor.offset, step->insn);
	return product.node == NODE_UNDEFINED ? own_node(step, 0, KIND_OPAQUE, undefined) : narrowed(step, product);
}

static struct value select_either(const struct step *step)
{
	struct value first = register_value(step->state, step->op->sum.base);
	if (value_equals(first, register_value(step->state, step->op->sum.index)))
		return narrowed(step, first);
	return own_node(step, 0, KIND_MERGE, undefined);
}

static struct value load(const struct step *step)
{
	struct value address = values_sum(step->graph, &step->op->sum, step->insn, step->state);
	if (step->op->width != WORD)
		return own_node(step, 0, KIND_LOAD, address);
	/* The x86-64 ABI keeps the thread pointer in the word that it points to. */
	if (value_equals(address, (struct value){0, NODE_THREAD}))
		return address;
	uint32_t place = values_slot_place(step->graph, address);
	if (place == NO_INDEX)
		return own_node(step, 0, KIND_LOAD, address);
	if (step->state[place].node == NODE_UNDEFINED)
		step->state[place] = own_node(step, 0, KIND_LOAD, address);
	return step->state[place];
}

static void store(const struct step *step)
{
	const struct value_graph *graph = step->graph;
	if (!graph->slots.count)
		return;
	struct value address = values_sum(step->graph, &step->op->sum, step->insn, step->state);
	if (!node_is_frame(graph, address.node))
		return;
	struct value end = value_plus(address, step->op->width);
	for (uint32_t slot = first_slot_from(graph, value_plus(address, 1 - WORD));
	     slot < graph->slots.count && value_compare(graph->slots.items[slot], end) < 0; slot++) {
		bool is_whole = step->op->width == WORD && step->op->target != IR_NO_REGISTER &&
		                value_equals(graph->slots.items[slot], address);
		step->state[IR_REGISTER_LIMIT + slot] = is_whole ? step->state[step->op->target] : undefined;
	}
}

static bool may_keep_registers(const struct cfg *cfg, const struct insn *insn)
{
	const struct symbol *callee = insn->flow == FLOW_CALL ? image_function_symbol(cfg->image, insn->target) : NULL;
	return callee && cfg->convention->may_keep_registers(callee->name);
}

static void call(const struct step *step)
{
	const struct cfg *cfg = step->graph->cfg;
	const struct convention *convention = cfg->convention;
	bool keeps_registers = step->nodes[0] ? node_at(step->graph, step->nodes[0])->keeps_registers
	                                      : may_keep_registers(cfg, &cfg->insns.items[step->insn]);
	if (!keeps_registers) {
		for (uint32_t clobbers = convention->clobbers; clobbers; clobbers &= clobbers - 1)
			step->state[__builtin_ctz(clobbers)] = undefined;
	}
	for (unsigned word = 0; word < RESULT_REGISTER_COUNT; word++) {
		struct value *result = &step->state[convention->result_registers[word]];
		*result = own_node(step, word, KIND_RESULT, *result);
		node_at(step->graph, result->node)->place = convention->result_registers[word];
		node_at(step->graph, result->node)->width = WORD;
		node_at(step->graph, result->node)->keeps_registers = keeps_registers;
	}
}

static struct value result_of(const struct step *step)
{
	switch ((enum ir_opcode)step->op->opcode) {
	case IR_SUM: {
		struct value sum = values_sum(step->graph, &step->op->sum, step->insn, step->state);
		return sum.node == NODE_UNDEFINED ? own_node(step, 0, KIND_OPAQUE, sum) : narrowed(step, sum);
	}
	case IR_AND:
		return with_constant(step, KIND_AND);
	case IR_OR:
		return with_constant(step, KIND_OR);
	case IR_SHIFT_RIGHT:
		return with_constant(step, KIND_SHIFT);
	case IR_MULTIPLY:
		return multiply(step);
	case IR_SELECT:
		return select_either(step);
	case IR_LOAD:
		return load(step);
	default:
		return own_node(step, 0, KIND_OPAQUE, undefined);
	}
}

/* The register that an array of variable length was carved out in now points to the new frame too. */
static struct value move_stack(const struct step *step, struct value to)
{
	struct value stack = own_node(step, 1, KIND_STACK, to);
	uint8_t from = step->op->sum.base;
	if (from != IR_NO_REGISTER && value_equals(step->state[from], to))
		step->state[from] = stack;
	return stack;
}

void values_step(struct value_graph *graph, uint32_t insn, uint32_t op, struct value *state)
{
	struct step step = {graph, &graph->cfg->ops.items[op], insn, &graph->op_nodes[2 * (size_t)op], state};
	if (step.op->opcode == IR_STORE) {
		store(&step);
	} else if (step.op->opcode == IR_CALL) {
		call(&step);
	} else if (step.op->opcode != IR_COMPARE && step.op->opcode != IR_JUMP && step.op->target != IR_NO_REGISTER) {
		struct value result = result_of(&step);
		if (step.op->target == graph->cfg->isa->stack_pointer && !node_is_frame(graph, result.node))
			result = move_stack(&step, result);
		state[step.op->target] = result;
	}
}
