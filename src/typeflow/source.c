/* Debug information says nothing of a cast, but it says where each instruction stands in the source. A member that is
 * named there, and whose offset and size are the access's, is the one that it touches. */
#include "typeflow/source.h"

#include "base/input_file.h"
#include "debuginfo/unit_origin.h"
#include "typeflow/hints.h"
#include "typeflow/shared.h"
#include "typeflow/stride.h"
#include "types/language.h"

#include <sys/param.h>

enum {
	LOOP_DEPTH_LIMIT = 6, /* Merges and sums between an array and its element: an unrolled loop and its rest. */
	SMALL_STATEMENT = 16, /* Mentions. A larger one is a macro's body, which touches a field many times. */
	INDEX_SLACK = 2,      /* Elements: `items[i - 1]` is folded into the displacement. */
};

static const struct type *variable_named(void *context, const char *name)
{
	const struct question *question = context;
	const struct function *function = question->solution->function;
	const struct type *local = hint_variable_named(function, question->insn, name);
	const struct type *global =
		local ? NULL : debuginfo_global_named(function->debuginfo, function_entry(function), name);
	const struct type *own_class = global ? hint_own_class(function, question->insn) : NULL;
	return local ? local : own_class && member_named(own_class, name, &(uint64_t){0}) ? NULL : global;
}

static struct type_list records_near(const struct question *question)
{
	return debuginfo_records_near(question->solution->function->debuginfo,
	                              function_entry(question->solution->function));
}

static void take_first(void *context, const struct type *alias)
{
	const struct type **found = context;
	*found = *found ? *found : alias;
}

static const struct type *type_named(void *context, const char *name, bool is_tag)
{
	const struct function *function = ((const struct question *)context)->solution->function;
	const struct type *found = NULL;
	if (!is_tag)
		debuginfo_typedefs_near(function->debuginfo, function_entry(function),
		                        &(struct typedef_visitor){(const char *[]){name, NULL}, take_first, &found});
	struct type_list records = found ? (struct type_list){0} : records_near(context);
	VEC_EACH (record, &records) {
		if (!type_tag(*record) || strcmp(type_tag(*record), name) != 0)
			continue;
		if (found && !type_same(found, *record))
			return NULL;
		found = *record;
	}
	return found;
}

static const struct type *result_of(void *context, const char *name)
{
	const struct function *function = ((const struct question *)context)->solution->function;
	const struct type *inlined = hint_result_named(function, name);
	const struct prototype *prototype =
		inlined ? NULL : debuginfo_prototype_named(function->debuginfo, function_entry(function), name);
	return prototype ? prototype->return_type : inlined;
}

static bool covers(uint64_t start, uint64_t size, int64_t offset)
{
	return (uint64_t)offset - start < size;
}

/* The one record that has a member of this name where the access is. Of a class and those derived from it, the first.
 */
static const struct type *owner_of(void *context, const char *name)
{
	const struct question *question = context;
	const struct type *found = NULL;
	struct type_list records = records_near(question);
	VEC_EACH (record, &records) {
		struct member_list members = type_members(*record);
		VEC_EACH (member, &members) {
			if (!member->name || strcmp(member->name, name) != 0 ||
			    !(covers(member->offset, member->type->size, question->address.offset) ||
			      covers(member->offset, member->type->size, question->access->address.constant)))
				continue;
			if (found && !type_same(found, *record))
				return NULL;
			found = *record;
		}
	}
	return found;
}

bool width_agrees(const struct mention *mention, const struct ir_access *access)
{
	if (mention->is_aggregate || mention->is_bit_field)
		return access->width <= mention->size;
	/* A test of some bits is narrowed to the byte that has them. */
	return !mention->size || access->width == mention->size ||
	       (access->bit_mask && access->width < mention->size) || (access->is_vector && mention->is_focused);
}

/* Whether an access `distance` from where the mention's record starts is to what it names. */
static bool lies_at(const struct mention *mention, const struct ir_access *access, int64_t distance, int64_t *offset)
{
	int64_t beyond = wrapping_subtract(distance, mention->offset), reach = INDEX_SLACK * (int64_t)mention->stride;
	if (mention->stride && beyond >= -reach && beyond <= reach)
		beyond = offset_modulo(beyond, mention->stride);
	*offset = wrapping_add(mention->offset, beyond);
	return !beyond || ((mention->is_aggregate || access->bit_mask) && covers(0, mention->size, beyond));
}

/* A loop may keep its pointer anywhere in an element, or some elements ahead. Returns how far the address is from the
 * pointer that the loop started with, give or take whole elements. */
static int64_t offset_from_array(const struct value_graph *graph, struct value address, uint64_t size)
{
	for (unsigned depth = 0; depth < LOOP_DEPTH_LIMIT; depth++) {
		const struct node *node = node_at(graph, address.node);
		struct value pointer = node->operand;
		struct congruence index = node_at(graph, node->index)->congruence;
		if (node->kind == KIND_SUM && node->constant == 1 && index.stride == 1) {
			index = node_at(graph, pointer.node)->congruence;
			pointer.node = node->index;
		}
		if (node->kind == KIND_MERGE && node->input_count) {
			address = value_plus(graph->inputs.items[node->first_input].value, address.offset);
		} else if (node->kind == KIND_SUM &&
		           !offset_modulo(wrapping_multiply(index.stride, node->constant), size)) {
			address = value_plus(pointer, wrapping_add(address.offset,
			                                           wrapping_multiply(index.residue, node->constant)));
		} else {
			break;
		}
	}
	return address.offset;
}

/* Gives the offset in the mention's record. */
static bool offset_agrees(const struct question *question, const struct mention *mention, int64_t *offset)
{
	const struct ir_access *access = question->access;
	int64_t from_node = question->address.offset, from_register = access->address.constant;
	if (lies_at(mention, access, wrapping_subtract(from_node, mention->bias), offset) ||
	    lies_at(mention, access, wrapping_subtract(from_register, mention->bias), offset) ||
	    (from_register != from_node && lies_at(mention, access, from_register, offset)))
		return true;
	uint64_t size = mention->record ? mention->record->size : mention->size;
	return mention->is_element && size &&
	       lies_at(mention, access,
	               offset_modulo(
			       wrapping_subtract(offset_from_array(question->solution->graph, question->address, size),
	                                         mention->bias),
			       size),
	               offset);
}

static struct view view_of_mention(const struct question *question, const struct mention *mention, int64_t offset)
{
	struct view view = view_of_type(mention->record, EVIDENCE_SOURCE);
	view.offset = offset;
	view.stride = mention->stride;
	view.trust = mention->is_cast ? TRUST_SURE : TRUST_LIKELY;
	view.source = view.base = question->address.node;
	view.insn = question->insn;
	return view;
}

/* A whole member agrees with any offset in it, which says too little against what the pointer is known to be. */
static bool is_other_pointer(const struct question *question, const struct view *named)
{
	struct views views;
	views_of(question->solution, question->address, question->insn, &views);
	VEC_EACH (view, &views)
		if (view_is_record(view) && (view_contains(view, named) || view_contains(named, view)))
			return false;
	return views_have_record(&views, TRUST_LIKELY);
}

/* A pointer from a union is one of the union's. In `a->b.c->size()` the inlined load has the line of `a->b`, and may
 * have its offset too. */
static bool is_beyond_union(const struct question *question, struct view named)
{
	const struct solution *solution = question->solution;
	const struct node *load = node_at(solution->graph, question->address.node);
	if (load->kind != KIND_LOAD || !solution->derived[question->address.node].is_conflict)
		return false;
	struct target from = target_by_types(solution, load->operand, load->insn, &(struct ir_access){.width = WORD});
	named.offset = wrapping_subtract(named.offset, question->address.offset);
	return view_is_record(&from.view) && from.placement.fit >= FIT_LOOSE &&
	       !word_may_point_to(from.view.type, from.placement.offset, &named);
}

/* Whether the instruction can be the mention's access. For one in a record it gives the view of the address. */
static bool matches(const struct question *question, const struct mention *mention, struct view *view)
{
	const struct value_graph *graph = question->solution->graph;
	int64_t offset;
	*view = (struct view){0};
	if (mention->is_untouched || (question->access->writes && !mention->is_written) ||
	    (mention->is_only_written && !question->access->writes && !mention->is_bit_field) ||
	    !width_agrees(mention, question->access) || !offset_agrees(question, mention, &offset))
		return false;
	if (!mention->record)
		return true;
	/* Without a cast or an index in the source, one in the code chooses between fields, as in `less ? a->x : a->y`.
	 */
	if (question->is_among_fields && !mention->is_cast && !mention->is_element && !mention->stride)
		return false;
	*view = view_of_mention(question, mention, offset);
	struct placement placement = view_place(view, question->access);
	if (!placement_is_plausible(placement, question->access) ||
	    (mention->is_aggregate && !mention->is_cast && is_other_pointer(question, view)) ||
	    (!mention->is_cast && is_beyond_union(question, *view)))
		return false;
	/* A guess must also agree with what the loaded value is used for. */
	for (uint32_t i = node_at(graph, question->address.node)->first_use; mention->is_guessed && i != NO_INDEX;
	     i = graph->uses.items[i].next) {
		struct use use = graph->uses.items[i];
		use.offset = 0;
		if (use.insn == question->insn)
			return use_fit(question->solution, view, &use) != FIT_NONE;
	}
	return true;
}

static bool is_answer(const struct target *target, const struct mention *mention, unsigned width)
{
	if (!target->view.type || target_is_doubtful(target, width))
		return false;
	if (!mention->record)
		return !view_is_record(&target->view) && (!mention->size || mention->size == width);
	struct view named = {.type = mention->record, .offset = mention->offset}, found = target->view;
	found.offset = (int64_t)target->placement.offset;
	return view_contains(&found, &named);
}

/* Whether another instruction of the line is known to be the mention's access. */
static bool is_taken(const struct question *question, const struct mention *mention)
{
	const struct function *function = question->solution->function;
	const struct cfg *cfg = function->cfg;
	for (uint32_t i = question->insn - MIN(question->insn, NEIGHBOURHOOD);
	     i < cfg->insns.count && i <= question->insn + NEIGHBOURHOOD; i++) {
		const struct insn *insn = &cfg->insns.items[i];
		const struct ir_access *access = &cfg->accesses.items[insn->first_access];
		if (i == question->insn || !insn->access_count || access->role != ACCESS_EXPLICIT)
			continue;
		/* A load that is moved out of a loop may get the loop's line. */
		bool may_have_moved = mention->record && !mention->is_cast &&
		                      cfg->blocks.items[cfg->block_of_insn.items[i]].loop !=
		                              cfg->blocks.items[cfg->block_of_insn.items[question->insn]].loop;
		struct source_line line = debuginfo_line_at(function->debuginfo, insn->address);
		if (!may_have_moved && (line.line != question->line.line || line.file != question->line.file))
			continue;
		struct target target =
			target_by_types(question->solution, function->graph.addresses[insn->first_access], i, access);
		if (is_answer(&target, mention, access->width))
			return true;
	}
	return false;
}

/* An access that types explain is unlikely to be in doubt here, and the column often points at the very member. */
static struct view choose_mention(const struct question *question, const mention_vec *mentions)
{
	struct view best = {0}, view;
	int best_rank = -1;
	bool is_disputed = false;
	VEC_EACH (mention, mentions) {
		if (!matches(question, mention, &view))
			continue;
		bool is_free = mentions->count > SMALL_STATEMENT || !is_taken(question, mention);
		if (!is_free && !mention->is_cast)
			continue;
		int rank = 2 * is_free + (mention->is_focused || !mention->record);
		if (rank > best_rank) {
			best = view;
			best_rank = rank;
			is_disputed = false;
		} else if (rank == best_rank) {
			is_disputed |= !is_same_field(&best, &view);
		}
	}
	return is_disputed ? (struct view){0} : best;
}

static void *read_build_time(struct image *image)
{
	const struct elf_file *file = image_debug_file(image);
	uint64_t *time = memory_zeroed(1, sizeof(*time));
	*time = file ? file_changed_at(file->path) : 0;
	return time;
}

static uint64_t built_at(struct image *image)
{
	static const struct image_attachment build_time = {read_build_time, free};
	return *(const uint64_t *)image_attached(image, &build_time);
}

void read_mentions(struct question *question, bool with_accessors, mention_vec *mentions)
{
	const struct function *function = question->solution->function;
	question->line = line_of(question->solution, question->insn);
	struct unit_sources unit =
		debuginfo_sources_at(function->debuginfo, address_of(question->solution, question->insn));
	if (!question->line.file || !language_facts(unit.language)->has_c_expressions)
		return;
	struct compilation compilation = {unit.main_file, unit.folders, unit.folder_count,
	                                  built_at(function->cfg->image)};
	CLEANUP(statement_free) struct statement statement;
	if (!sources_statement_at(function->typeflow->sources, &compilation, question->line.file, question->line.line,
	                          question->line.column, with_accessors, &statement))
		return;
	struct names names = {question,  variable_named, type_named,
	                      result_of, owner_of,       hint_own_class(function, question->insn)};
	mentions_in(&statement, &names, mentions);
}

static struct view read_source(struct question *question)
{
	AUTO_VEC mention_vec mentions = {0};
	read_mentions(question, false, &mentions);
	struct view view = choose_mention(question, &mentions);
	if (view.type || question->access->writes)
		return view;
	/* An inlined accessor's one load may be folded into an instruction of its caller's line. */
	AUTO_VEC mention_vec inlined = {0};
	read_mentions(question, true, &inlined);
	view = inlined.count > mentions.count ? choose_mention(question, &inlined) : view;
	return view.trust == TRUST_SURE ? view : (struct view){0};
}

struct known_reading {
	uint64_t insn;
	struct view view;
};

bool view_from_source(struct solution *solution, struct value address, uint32_t insn, struct view *view)
{
	const struct function *function = solution->function;
	const struct insn *at = &function->cfg->insns.items[insn];
	if (!function->variables || !at->access_count || node_is_anchor(solution->graph, address.node) ||
	    !value_equals(address, solution->graph->addresses[at->first_access]))
		return false;
	if (!solution->readings.entry_size)
		solution->readings = TABLE_OF(struct known_reading, insn);
	bool added;
	struct known_reading *known = table_add(&solution->readings, &(uint64_t){insn}, &added);
	if (added)
		known->view = read_source(&(struct question){
			solution, &function->cfg->accesses.items[at->first_access], address, insn,
			target_by_types(solution, address, insn, &function->cfg->accesses.items[at->first_access])
					.placement.fit == FIT_NO_FIELD});
	*view = known->view;
	return view->type != NULL;
}
