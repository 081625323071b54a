#include "code/cfg_values.h"

#include "base/hash.h"
#include "isa/emit.h"

enum { COUNT_LIMIT = 1 << 20, SCALE_LIMIT = 8 };

static struct path_value opaque(uint64_t id)
{
	return (struct path_value){.kind = PATH_OPAQUE, .id = id};
}

void path_start(struct path_state *state)
{
	*state = (struct path_state){0};
	for (unsigned reg = 0; reg < IR_REGISTER_LIMIT; reg++)
		state->registers[reg] = opaque(reg);
}

bool path_stack_is_as_at_entry(const struct path_state *state, const struct isa *isa)
{
	const struct path_value *top = &state->registers[isa->stack_pointer];
	return top->kind == PATH_OPAQUE && top->id == isa->stack_pointer && !top->offset;
}

struct step {
	struct path_state *state;
	const struct cfg *cfg;
	struct path_value unknown; /* A number that no other operation gives. */
};

static bool is_plain_address(const struct step *step, const struct ir_sum *sum)
{
	return sum->constant && image_has_fixed_addresses(step->cfg->image) &&
	       image_region(step->cfg->image, (link_addr){(uint64_t)sum->constant}) != REGION_NONE;
}

static struct path_value scaled(const struct step *step, struct path_value value, int32_t scale)
{
	if (scale == 1)
		return value;
	int64_t product = (int64_t)scale * (value.kind == PATH_OPAQUE ? 1 : value.scale);
	if (value.kind == PATH_ADDRESS || product <= 0 || product > SCALE_LIMIT)
		return step->unknown;
	if (value.kind == PATH_OPAQUE)
		return (struct path_value){.kind = PATH_SCALED, .scale = (uint8_t)scale, .count = value.count};
	value.scale = (uint8_t)product;
	value.offset *= (uint64_t)scale;
	return value;
}

static struct path_value added(const struct step *step, struct path_value a, struct path_value b)
{
	struct path_value address = a.kind == PATH_ADDRESS ? a : b, other = a.kind == PATH_ADDRESS ? b : a;
	if (address.kind != PATH_ADDRESS || other.kind == PATH_ADDRESS)
		return step->unknown;
	if (other.kind == PATH_OPAQUE)
		other = (struct path_value){.kind = PATH_SCALED, .scale = 1, .count = other.count};
	other.offset += address.offset;
	return other;
}

/* An index may itself come from a table, of classes or of states. */
static struct path_value as_index(const struct step *step, struct path_value value, int32_t scale, unsigned width)
{
	bool is_index = value.kind == PATH_ENTRY && width && (unsigned)scale == width;
	if (!is_index)
		return value;
	struct path_value index = step->unknown;
	index.count = value.width == 1 ? UINT8_MAX + 1 : 0;
	return index;
}

/* `load_width` is 0 unless the sum is the address of a load. */
static struct path_value evaluate(const struct step *step, const struct ir_sum *sum, unsigned load_width)
{
	const struct path_value *registers = step->state->registers;
	struct path_value constant = {.kind = PATH_ADDRESS, .offset = (uint64_t)sum->constant};
	bool has_base = sum->base != IR_NO_REGISTER, has_index = sum->index != IR_NO_REGISTER;
	if (sum->space != IR_SPACE_FLAT)
		return step->unknown;
	if (!has_base && !has_index)
		return sum->pc_relative || is_plain_address(step, sum) ? constant : step->unknown;
	struct path_value value = registers[has_index ? sum->index : sum->base];
	if (sum->narrow_index && value.kind == PATH_ENTRY && value.width == 4)
		value.is_signed = true;
	if (has_index)
		value = scaled(step, as_index(step, value, sum->scale, load_width), sum->scale);
	if (has_index && has_base)
		value = added(step, registers[sum->base], value);
	value.offset += (uint64_t)sum->constant;
	if (value.kind == PATH_OPAQUE && sum->constant)
		value.count = 0;
	return value;
}

static uint64_t place_of(const struct step *step, const struct ir_sum *sum)
{
	uint64_t hash = hash_mix(sum->space, (uint64_t)sum->scale), offset = (uint64_t)sum->constant;
	if (sum->base != IR_NO_REGISTER) {
		hash = hash_mix(hash, step->state->registers[sum->base].id);
		offset += step->state->registers[sum->base].offset;
	}
	if (sum->index != IR_NO_REGISTER)
		hash = hash_mix(hash_mix(hash, step->state->registers[sum->index].id),
		                step->state->registers[sum->index].offset);
	return hash_mix(hash, offset) | 1;
}

static struct remembered_word *find_word(struct path_state *state, uint64_t place)
{
	for (size_t i = 0; i < REMEMBERED_WORD_LIMIT; i++) {
		if (state->numbers[i].place == place)
			return &state->numbers[i];
		if (state->addresses[i].place == place)
			return &state->addresses[i];
	}
	return NULL;
}

static void remember(struct path_state *state, uint64_t place, struct path_value value)
{
	struct remembered_word *old = find_word(state, place);
	if (old)
		old->place = 0;
	struct remembered_word *words = value.kind == PATH_ADDRESS ? state->addresses : state->numbers;
	size_t kept = 0;
	while (kept < REMEMBERED_WORD_LIMIT - 1 && words[kept].place)
		kept++;
	memmove(words + 1, words, kept * sizeof(*words));
	words[0] = (struct remembered_word){place, value};
}

static struct path_value load(const struct step *step, const struct ir_op *op)
{
	struct path_value address = evaluate(step, &op->sum, op->width);
	if (address.kind == PATH_SCALED && address.scale == op->width && address.offset)
		return (struct path_value){.kind = PATH_ENTRY,
		                           .width = op->width,
		                           .scale = 1,
		                           .is_signed = op->is_signed,
		                           .count = address.count,
		                           .table = address.offset};
	uint64_t place = place_of(step, &op->sum);
	const struct remembered_word *word = find_word(step->state, place);
	if (word)
		return word->value;
	remember(step->state, place, step->unknown);
	return step->unknown;
}

static struct path_value narrowed(struct path_value value, const struct ir_op *op)
{
	if (value.kind == PATH_ENTRY && op->width == value.width && op->width < WORD_WIDTH)
		value.is_signed = op->is_signed;
	return value;
}

static struct path_value masked(const struct step *step, const struct ir_op *op)
{
	struct path_value value = step->unknown;
	if (op->sum.index == IR_NO_REGISTER && (uint64_t)op->sum.constant < COUNT_LIMIT)
		value.count = (uint32_t)op->sum.constant + 1;
	return value;
}

static void compare(const struct step *step, const struct ir_op *op)
{
	struct path_state *state = step->state;
	if (op->sum.base == IR_NO_REGISTER || op->sum.index != IR_NO_REGISTER)
		return;
	/* What is checked against a bound is an index, wherever it came from. */
	if (state->registers[op->sum.base].kind == PATH_ENTRY && state->registers[op->sum.base].width < WORD_WIDTH)
		state->registers[op->sum.base] = step->unknown;
	state->compared = state->registers[op->sum.base];
	state->compared_with = (uint64_t)op->sum.constant & width_mask(op->width);
}

static struct path_value result_of(const struct step *step, const struct ir_op *op)
{
	switch (op->opcode) {
	case IR_SUM:
		return narrowed(evaluate(step, &op->sum, 0), op);
	case IR_LOAD:
		return load(step, op);
	case IR_AND:
		return masked(step, op);
	default:
		return step->unknown;
	}
}

void path_step(struct path_state *state, const struct cfg *cfg, uint32_t insn_index)
{
	const struct insn *insn = &cfg->insns.items[insn_index];
	if (insn->flags_effect != FLAGS_KEPT)
		state->compared_with = 0;
	for (uint32_t i = insn->first_op; i < insn->first_op + insn->op_count; i++) {
		const struct ir_op *op = &cfg->ops.items[i];
		struct step step = {state, cfg, opaque((uint64_t)IR_REGISTER_LIMIT + i)};
		if (op->opcode == IR_STORE)
			remember(state, place_of(&step, &op->sum),
			         op->target == IR_NO_REGISTER ? step.unknown : state->registers[op->target]);
		else if (op->opcode == IR_COMPARE)
			compare(&step, op);
		else if (op->opcode == IR_JUMP)
			state->destination =
				op->sum.base == IR_NO_REGISTER ? step.unknown : state->registers[op->sum.base];
		else if (op->opcode == IR_CALL) /* gcc keeps values in the other registers where it knows the callee. */
			state->registers[cfg->convention->result_registers[0]] = step.unknown;
		else if (op->target != IR_NO_REGISTER)
			state->registers[op->target] = result_of(&step, op);
	}
}

static void limit(struct path_value *value, const struct path_value *compared, uint32_t count)
{
	if (value->kind == PATH_OPAQUE && value->id == compared->id && value->offset == compared->offset)
		value->count = count;
}

void path_assume(struct path_state *state, enum condition condition)
{
	if ((condition != CONDITION_BELOW && condition != CONDITION_NOT_ABOVE) || !state->compared_with ||
	    state->compared_with >= COUNT_LIMIT || state->compared.kind != PATH_OPAQUE)
		return;
	uint32_t count = (uint32_t)state->compared_with + (condition == CONDITION_NOT_ABOVE);
	for (size_t i = 0; i < IR_REGISTER_LIMIT; i++)
		limit(&state->registers[i], &state->compared, count);
	for (size_t i = 0; i < REMEMBERED_WORD_LIMIT; i++)
		limit(&state->numbers[i].value, &state->compared, count);
}

static void cross_join(struct path_value *value)
{
	if (value->kind == PATH_OPAQUE)
		value->count = 0;
	value->has_crossed_join = value->kind == PATH_ENTRY;
}

void path_join(struct path_state *state)
{
	for (size_t i = 0; i < IR_REGISTER_LIMIT; i++)
		cross_join(&state->registers[i]);
	for (size_t i = 0; i < REMEMBERED_WORD_LIMIT; i++)
		cross_join(&state->numbers[i].value);
}
