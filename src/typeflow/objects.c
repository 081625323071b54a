/* From an address in the frame, the binary, or thread-local or per-CPU storage to the object there. */
#include "base/compare_text.h"
#include "image/thread_locals.h"
#include "typeflow/function.h"

/* In elements: `items[i - 2]` and `items[i + 2]` are about as far as code folds into a displacement. */
enum { NEAR_START = 2 };

static struct view view_in_object(const struct view *address, const struct type *type, int64_t offset,
                                  enum evidence evidence, const char *name)
{
	struct view view = view_of_type(type, evidence);
	view.offset = offset;
	view.first_offset = wrapping_subtract(address->offset, offset);
	view.stride = address->stride;
	view.open_step = address->open_step;
	view.trust = address->trust > TRUST_SURE ? address->trust : TRUST_SURE;
	view.source = address->source;
	view.base = address->base;
	view.name = name;
	view.is_object = true;
	/* A variable is a complete object, so its virtual bases have fixed places. */
	struct member_list bases =
		view.in_array || view.stride ? (struct member_list){0} : type_virtual_bases(view.type);
	const struct member *base = offset > 0 ? VEC_FLOOR(&bases, offset, (uint64_t)offset) : NULL;
	if (base && base->offset) {
		view.type = base->type;
		view.offset -= (int64_t)base->offset;
		view.first_offset = wrapping_add(view.first_offset, (int64_t)base->offset);
	}
	return view;
}

static bool find_in_frame(const struct solution *solution, const struct view *address, int64_t at, uint32_t insn,
                          struct view *found)
{
	const struct frame_object *object =
		frame_find(&solution->frame, solution->graph->cfg, (struct value){at, address->source}, insn);
	if (!object)
		return false;
	int64_t offset = wrapping_add(wrapping_subtract(address->offset, object->key.offset), object->key.piece_offset);
	*found = view_in_object(address, object->key.type, offset, EVIDENCE_STACK_VARIABLE, object->key.name);
	found->location = object->location;
	found->is_spilled = object->key.evidence == FRAME_SPILLED;
	found->is_object = object->key.evidence != FRAME_POINTED_TO;
	found->in_array |= !found->is_object && !view_is_record(found);
	return true;
}

/* The compiler's own tables have no names, or names that no variable can have. */
static bool is_compilers(const struct symbol *symbol)
{
	return !symbol || starts_with(symbol->name, "CSWTCH.") || symbol->name[0] == '.';
}

/* clang describes no variable that a unit only declares. */
static const struct type *global_named(const struct function *function, const char *symbol)
{
	const struct type *type = debuginfo_global_named(function->debuginfo, function_entry(function), symbol);
	return type ? type : image_global_elsewhere(function->cfg->image, symbol);
}

static bool find_global(const struct solution *solution, const struct view *address, int64_t at, struct view *found)
{
	const struct function *function = solution->function;
	uint64_t place = (uint64_t)at;
	enum storage storage = address->space == SPACE_IMAGE     ? STORAGE_STATIC
	                       : address->space == SPACE_PER_CPU ? STORAGE_PER_CPU
	                                                         : STORAGE_THREAD;
	if (address->space == SPACE_THREAD && !image_thread_block_offset(function->cfg->image, at, &place))
		return false;
	/* Looking for what is not there costs an index of every unit. */
	const struct symbol *symbol = NULL;
	if (storage == STORAGE_STATIC) {
		enum region region = image_region(function->cfg->image, (link_addr){place});
		symbol = image_data_symbol(function->cfg->image, (link_addr){place});
		if (is_compilers(symbol) && region != REGION_DATA && region != REGION_PER_CPU)
			return false;
	} else if (storage == STORAGE_THREAD) {
		symbol = image_thread_symbol(function->cfg->image, place);
	}
	const struct global *global =
		debuginfo_global_in_code(function->debuginfo, function_entry(function), storage, place);
	const struct type *type = global ? global->type : symbol ? global_named(function, symbol->name) : NULL;
	if (!type)
		return false;
	int64_t inside = (int64_t)(place - (global ? global->address : symbol->range.start.value));
	*found = view_in_object(address, type, wrapping_add(inside, wrapping_subtract(address->offset, at)),
	                        EVIDENCE_GLOBAL, global ? global->name : symbol->name);
	return true;
}

static bool find_at(const struct solution *solution, const struct view *address, int64_t at, uint32_t insn,
                    struct view *found)
{
	if (address->space == SPACE_FRAME)
		return find_in_frame(solution, address, at, insn, found);
	return solution->function->debuginfo && find_global(solution, address, at, found);
}

static bool can_be_indexed(const struct view *view)
{
	if (view->in_array)
		return !view->type->size || view->stride % view->type->size == 0 ||
		       view->type->size % view->stride == 0;
	if (!view_is_record(view))
		return false;
	struct placement placement = view_place(view, &(struct ir_access){.width = 1});
	return placement.is_indexed && placement.fit > FIT_NO_FIELD;
}

static bool find_array_from(const struct solution *solution, const struct view *address, int64_t at, int64_t slack,
                            uint32_t insn, struct view *found)
{
	return find_at(solution, address, at, insn, found) && found->in_array && can_be_indexed(found) &&
	       wrapping_subtract(at, found->first_offset) <= slack;
}

/* An index of unknown start goes with the array whose address was taken, or that starts just after `items[-1]`. */
static bool find_array_start(const struct solution *solution, const struct view *address, uint32_t insn,
                             struct view *found)
{
	int64_t step = address->open_step;
	/* The start of a thread's storage is the base of all its variables, not only of the first. */
	if (address->space != SPACE_THREAD && find_array_from(solution, address, address->first_offset, 0, insn, found))
		return true;
	if (find_array_from(solution, address, address->offset, (NEAR_START + 1) * step, insn, found))
		return true;
	for (int64_t steps = 1; steps <= NEAR_START; steps++) {
		if (find_array_from(solution, address, wrapping_add(address->offset, steps * step), step - 1, insn,
		                    found))
			return true;
	}
	return false;
}

static bool find_indexed(const struct solution *solution, const struct view *address, uint32_t insn, struct view *found)
{
	const int64_t tries[] = {address->offset, wrapping_add(address->offset, address->stride), address->first_offset,
	                         wrapping_subtract(address->offset, address->stride)};
	/* A record that holds an indexed array is as good a start. */
	if (find_at(solution, address, address->offset, insn, found) && !found->in_array && can_be_indexed(found))
		return true;
	if (address->open_step && find_array_start(solution, address, insn, found))
		return true;
	/* A loop may start an element before its array, or at its end. */
	for (size_t i = 0; i < COUNT_OF(tries); i++) {
		if (find_at(solution, address, tries[i], insn, found) && can_be_indexed(found))
			return true;
	}
	return find_at(solution, address, address->offset, insn, found) && view_is_record(found);
}

static struct attribution miss_in_frame(const struct solution *solution, const struct view *address)
{
	const struct frame *frame = &solution->function->frame;
	struct value at = {address->offset, address->source};
	if (address->stride || frame_has(frame->escapes.items, frame->escapes.count, at))
		return attribution_unknown(REASON_NO_VARIABLE);
	return attribution_without_type(ATTRIBUTION_SPILL);
}

static struct attribution miss_in_image(struct image *image, link_addr address)
{
	enum region region = image_region(image, address);
	const struct symbol *symbol = image_data_symbol(image, address);
	if (region == REGION_GOT)
		return attribution_without_type(ATTRIBUTION_GOT);
	if (is_compilers(symbol) && (region == REGION_READ_ONLY || region == REGION_CODE))
		return attribution_without_type(ATTRIBUTION_CONSTANT_POOL);
	return attribution_unknown(REASON_NO_GLOBAL);
}

static bool is_canary(const struct solution *solution, const struct view *address)
{
	const struct frame *frame = &solution->function->frame;
	if (address->stride)
		return false;
	if (address->space == SPACE_FRAME)
		return frame_has(frame->canaries.items, frame->canaries.count,
		                 (struct value){address->offset, address->source});
	return (address->space == SPACE_THREAD || address->space == SPACE_PER_CPU) &&
	       address->offset == X86_CANARY_OFFSET && solution->graph->cfg->isa->arch == ARCH_X86_64;
}

bool view_find_object(const struct solution *solution, struct view *view, uint32_t insn, struct attribution *miss)
{
	struct view found;
	if (is_canary(solution, view)) {
		*miss = attribution_without_type(ATTRIBUTION_STACK_CANARY);
		return false;
	}
	if (view->stride ? find_indexed(solution, view, insn, &found)
	                 : find_at(solution, view, view->offset, insn, &found)) {
		*view = found;
		return true;
	}
	if (view->space == SPACE_FRAME)
		*miss = miss_in_frame(solution, view);
	else if (view->space == SPACE_IMAGE)
		*miss = miss_in_image(solution->graph->cfg->image, (link_addr){(uint64_t)view->offset});
	else
		*miss = attribution_unknown(REASON_NO_GLOBAL);
	return false;
}

void views_of_loaded_word(const struct solution *solution, link_addr address, struct views *views)
{
	const struct function *function = solution->function;
	struct loaded_word word = image_loaded_word(function->cfg->image, address);
	struct view view = {.offset = (int64_t)word.value,
	                    .first_offset = (int64_t)word.value,
	                    .trust = TRUST_SURE,
	                    .space = word.kind == WORD_ADDRESS ? SPACE_IMAGE : SPACE_THREAD_BLOCK,
	                    .location = NO_INDEX};
	views_clear(views);
	if (word.kind == WORD_UNKNOWN)
		return;
	if (word.symbol && word.kind != WORD_ADDRESS) {
		const struct type *type = function->debuginfo ? global_named(function, word.symbol) : NULL;
		if (!type)
			return;
		view = view_of_type(type, EVIDENCE_GLOBAL);
		view.name = word.symbol;
		view.is_object = true;
	}
	views_add(views, &view);
}
