/* Uses a sample's registers or data address to find what an instruction alone leaves open. */
#include "typeflow/answer.h"
#include "typeflow/function.h"
#include "typeflow/stride.h"
#include "typeflow/typeflow.h"

/* Past this, a run-on array's index is more likely a stale register than a real one. */
enum { RUN_ON_LIMIT = 1 << 30 };

/* How far into the target's object a value points, where that is fixed. */
static bool fixed_offset(const struct solution *solution, const struct target *target, struct value value,
                         uint32_t insn, int64_t *offset)
{
	struct views views;
	views_of(solution, value, insn, &views);
	VEC_EACH (view, &views) {
		bool is_object = type_same(view->type, target->view.type) && view->source == target->view.source &&
		                 (!view->stride || (view_steps_by_objects(view) && !type_runs_on(view->type)));
		bool is_address = view->space != SPACE_TYPED && view->space == target->space && !view->stride &&
		                  view->source == target->address.source && target->view.is_object;
		if (is_object || is_address) {
			*offset = is_object ? view->offset : wrapping_subtract(view->offset, target->view.first_offset);
			return true;
		}
	}
	return false;
}

static bool rule_from_index(struct solution *solution, const struct target *target, uint32_t insn, struct ir_sum sum,
                            const struct value *state, struct exact_rule *rule)
{
	uint8_t index = sum.index;
	if (index >= GENERAL_REGISTER_LIMIT)
		return false;
	sum.index = IR_NO_REGISTER;
	if (!fixed_offset(solution, target, values_sum(solution->graph, &sum, insn, state), insn, &rule->constant))
		return false;
	rule->kind = EXACT_FROM_INDEX;
	rule->reg = index;
	rule->scale = sum.scale;
	rule->narrow_index = sum.narrow_index;
	return true;
}

struct exact_rule exact_rule_for(struct solution *solution, const struct target *target, uint32_t insn,
                                 const struct ir_access *access)
{
	struct exact_rule rule = {.wraps = target->view.in_array || !type_runs_on(target->view.type)};
	struct value state[PLACE_LIMIT];
	values_state_before(solution->graph, insn, state);
	if (target->space == SPACE_IMAGE && target->view.is_object) {
		rule.kind = EXACT_FROM_ADDRESS;
		rule.is_global = true;
		rule.global.value = (uint64_t)target->view.first_offset;
	}
	struct ir_sum swapped = access->address;
	swapped.base = access->address.index;
	swapped.index = access->address.base;
	swapped.scale = 1;
	bool can_swap = (access->address.scale == 1 && !access->address.narrow_index) ||
	                access->address.index == IR_NO_REGISTER;
	if (rule_from_index(solution, target, insn, access->address, state, &rule) ||
	    (can_swap && rule_from_index(solution, target, insn, swapped, state, &rule)) || rule.is_global)
		return rule;
	for (uint8_t reg = 0; reg < solution->graph->cfg->isa->register_count; reg++) {
		if (fixed_offset(solution, target, state[reg], insn, &rule.constant)) {
			rule.kind = EXACT_FROM_POINTER;
			rule.reg = reg;
			break;
		}
	}
	return rule;
}

static bool sampled_offset(const struct exact_rule *rule, const struct sampled_access *sample, int64_t *offset)
{
	bool has_register = sample->registers && (sample->registers->known >> rule->reg & 1);
	int64_t value = has_register ? (int64_t)sample->registers->values[rule->reg] : 0;
	if (rule->is_global && sample->has_link_address)
		*offset = (int64_t)(sample->link_address.value - rule->global.value);
	else if (rule->kind == EXACT_FROM_INDEX && has_register)
		*offset = wrapping_add(rule->constant,
		                       wrapping_multiply(rule->narrow_index ? (int32_t)value : value, rule->scale));
	else if (rule->kind == EXACT_FROM_POINTER && has_register && sample->has_address)
		*offset = wrapping_add(rule->constant, wrapping_subtract((int64_t)sample->address.value, value));
	else
		return false;
	return true;
}

bool attribution_exact_offset(const struct attribution *attribution, const struct sampled_access *sample,
                              uint64_t *offset)
{
	int64_t found;
	if (attribution->exact.kind == EXACT_NONE || !sampled_offset(&attribution->exact, sample, &found))
		return false;
	*offset = (uint64_t)(attribution->exact.wraps ? offset_modulo(found, attribution->type->size) : found);
	return *offset < attribution->type->size || *offset < RUN_ON_LIMIT;
}

struct attribution typeflow_at_offset(struct typeflow *typeflow, const struct attribution *attribution, uint64_t offset)
{
	struct attribution exact = *attribution;
	struct field_hint hint = {.width = attribution->width};
	const struct type *leaf = attribution->step_count ? attribution->steps[attribution->step_count - 1].type : NULL;
	if (leaf) {
		hint.is_float = leaf->kind == TYPE_FLOAT;
		hint.pointee = leaf->kind == TYPE_POINTER ? type_resolve(leaf->target) : NULL;
	}
	const struct member *member = leaf ? attribution->steps[attribution->step_count - 1].member : NULL;
	if (member && member->bit_size) {
		uint64_t start = attribution->steps[attribution->step_count - 1].offset;
		int64_t first = 8 * (int64_t)(start - attribution->offset) + member->bit_offset;
		hint.bit_mask = UINT64_C(1) << (first > 0 && first < 64 ? first : 0);
	}
	return answer_name_field(typeflow, &exact, offset, &hint, true) ? exact : *attribution;
}

struct attribution typeflow_at_address(struct typeflow *typeflow, const struct attribution *attribution,
                                       struct image *image, link_addr code, link_addr data)
{
	struct debuginfo *debuginfo = image_debuginfo(image);
	const struct global *global =
		debuginfo ? debuginfo_global_at(debuginfo, code, STORAGE_STATIC, data.value) : NULL;
	if (!global)
		return *attribution;
	struct view view = view_of_type(global->type, EVIDENCE_ADDRESS);
	view.name = global->name;
	view.is_object = true;
	struct attribution found = *attribution;
	found.reason = REASON_NONE;
	answer_name_object(typeflow, &found, &view);
	uint64_t offset = (uint64_t)offset_modulo((int64_t)(data.value - global->address), view.type->size);
	bool is_named = !view_is_record(&view) ||
	                answer_name_field(typeflow, &found, offset, &(struct field_hint){.width = found.width}, true);
	return is_named ? found : *attribution;
}
