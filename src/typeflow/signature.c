#include "typeflow/signature.h"

#include "code/callers.h"
#include "elf/symbol_suffix.h"
#include "types/language.h"

/* Every convention passes a record of integers in two registers at most. */
enum { LARGEST_IN_REGISTERS = 2 * WORD };

static void note_float(void *context, const struct field_path *path)
{
	*(bool *)context |= path->depth && path->steps[path->depth - 1].type->kind == TYPE_FLOAT;
}

/* Whether the ABI surely passes a record as whole integer words. C++ passes some small classes by reference. */
static bool is_plain_words(const struct type *record)
{
	bool has_float = false;
	for (uint64_t offset = 0; offset < record->size && offset < LARGEST_IN_REGISTERS; offset += WORD / 2)
		field_each(record, offset, note_float, &has_float);
	return !has_float && record->size && record->size <= LARGEST_IN_REGISTERS;
}

/* Notes the offsets of a value's integers and pointers. False for a value that never goes in registers. */
static bool split(const struct type *type, uint64_t offset, struct signature *words, unsigned *budget)
{
	if (!*budget || (type->kind == TYPE_ARRAY && type->count > 1))
		return false;
	--*budget;
	if (!type->size || type->kind == TYPE_FLOAT)
		return true;
	if (type->kind == TYPE_ARRAY)
		return split(type_resolve(type->target), offset, words, budget);
	if (!type_is_record(type)) {
		if (words->count == ARGUMENT_REGISTER_LIMIT || offset > UINT8_MAX)
			return false;
		words->items[words->count++].offset = (uint8_t)offset;
		return true;
	}
	struct member_list members = type_members(type);
	VEC_EACH (member, &members) {
		if (!split(type_resolve(member->type), offset + member->offset, words, budget))
			return false;
	}
	return true;
}

/* Results are followed only where their first words are in the first registers. */
static bool splits_into_words(const struct type *type)
{
	struct signature words = {0};
	bool is_plain = split(type, 0, &words, &(unsigned){TYPE_DEPTH_LIMIT}) && (words.count || !type->size);
	for (size_t i = 0; i < words.count && i < RESULT_REGISTER_COUNT; i++)
		is_plain &= words.items[i].offset == i * WORD;
	return is_plain;
}

static void start(const struct convention *convention, const struct type *result, struct signature *signature)
{
	signature->count = 0;
	signature->result = result = type_resolve(result);
	if (convention->splits_records)
		signature->result_place = splits_into_words(result) ? RESULT_IN_REGISTERS : RESULT_UNCLEAR;
	else if (!type_is_record(result) && result->kind != TYPE_ARRAY)
		signature->result_place = RESULT_IN_REGISTERS;
	else if (result->size > convention->largest_register_result)
		signature->result_place = RESULT_IN_MEMORY;
	else
		signature->result_place = language_of_type(result)->passes_plain_data && is_plain_words(result)
		                                  ? RESULT_IN_REGISTERS
		                                  : RESULT_UNCLEAR;
}

static void add(struct signature *signature, struct argument argument)
{
	if (signature->count < COUNT_OF(signature->items))
		signature->items[signature->count++] = argument;
}

static void add_result_address(const struct convention *convention, struct signature *signature)
{
	if (signature->result_place == RESULT_IN_MEMORY)
		add(signature,
		    (struct argument){signature->result, NULL, convention->result_address_register, 0, true});
}

/* The first argument register that is left for parameters, or none where that is unclear. */
static unsigned first_register(const struct convention *convention, const struct signature *signature)
{
	if (convention->splits_records || convention->result_address_register != convention->argument_registers[0] ||
	    signature->result_place == RESULT_IN_REGISTERS)
		return 0;
	return signature->result_place == RESULT_IN_MEMORY ? 1 : convention->argument_count;
}

static bool is_wide_pointer(const struct type *record)
{
	const char *signs = language_of_type(record)->wide_pointer_signs;
	return signs && record->size == LARGEST_IN_REGISTERS && strchr(signs, type_bare_name(record)[0]);
}

static unsigned place_split(const struct convention *convention, const struct type *type, const char *name,
                            unsigned next, struct signature *signature)
{
	struct signature words = {0};
	/* On arm64 there are more registers than are followed, so it is unclear where a long parameter went. */
	if (!split(type, 0, &words, &(unsigned){TYPE_DEPTH_LIMIT}) || next + words.count > convention->argument_count)
		return words.count ? convention->argument_count : next;
	VEC_EACH (word, &words)
		add(signature,
		    (struct argument){type, name, convention->argument_registers[next++], word->offset, false});
	return next;
}

/* Returns the next register. Stops, by returning the last, at a parameter whose passing is not certain. */
static unsigned place_by_abi(const struct convention *convention, const struct type *declared, const char *name,
                             unsigned next, struct signature *signature)
{
	const struct type *type = type_resolve(declared);
	unsigned words = (unsigned)((type->size + WORD - 1) / WORD), end = convention->argument_count;
	if (convention->splits_records)
		return place_split(convention, type, name, next, signature);
	if (type->kind == TYPE_FLOAT)
		return next;
	bool is_certain = type_is_record(type) ? (language_of_type(type)->passes_plain_data && is_plain_words(type)) ||
	                                                 is_wide_pointer(type)
	                                       : type->size <= WORD && words;
	if (!is_certain || next + words > end)
		return end;
	for (unsigned word = 0; word < words; word++)
		add(signature, (struct argument){type, name, convention->argument_registers[next + word],
		                                 (uint8_t)(word * WORD), false});
	return next + words;
}

static void place_by_locations(const struct convention *convention, const struct prototype *prototype,
                               struct signature *signature)
{
	bool first_register_is_taken = false;
	for (size_t i = 0; i < prototype->parameter_count; i++) {
		const struct parameter *parameter = &prototype->parameters[i];
		if (parameter->reg >= GENERAL_REGISTER_LIMIT)
			continue;
		add(signature,
		    (struct argument){type_resolve(parameter->type), parameter->name, parameter->reg, 0, false});
		first_register_is_taken |= parameter->reg == convention->result_address_register;
	}
	if (!signature->count)
		return;
	if (!first_register_is_taken)
		add_result_address(convention, signature);
	else if (!convention->splits_records && signature->result_place == RESULT_UNCLEAR &&
	         is_plain_words(signature->result))
		signature->result_place = RESULT_IN_REGISTERS;
}

static void place_all_by_abi(const struct convention *convention, const struct prototype *prototype,
                             struct signature *signature)
{
	add_result_address(convention, signature);
	unsigned next = first_register(convention, signature);
	for (size_t i = 0; i < prototype->parameter_count; i++)
		next = place_by_abi(convention, prototype->parameters[i].type, prototype->parameters[i].name, next,
		                    signature);
}

static bool has_argument(const struct signature *signature, const struct argument *wanted)
{
	VEC_EACH (argument, signature) {
		if (argument->reg == wanted->reg && argument->type == wanted->type)
			return true;
	}
	return false;
}

void signature_of_prototype(const struct convention *convention, const struct prototype *prototype, const char *symbol,
                            struct signature *signature)
{
	start(convention, prototype->return_type, signature);
	signature->name = prototype->name;
	place_by_locations(convention, prototype, signature);
	/* Go's assembly takes its arguments on the stack. */
	if ((convention->has_clones && memchr(symbol, '.', length_before_renaming(symbol)) && !strstr(symbol, "..")) ||
	    strstr(symbol, ".abi0"))
		return;
	if (prototype->may_be_rewritten || language_names_closure(prototype->name))
		return;
	/* The ABI places the parameters that have no location, unless one that has shows that it was not followed. */
	struct signature by_abi = *signature;
	by_abi.count = 0;
	place_all_by_abi(convention, prototype, &by_abi);
	VEC_EACH (located, signature) {
		if (!has_argument(&by_abi, located))
			return;
	}
	*signature = by_abi;
}

static bool signature_of_pointer(const struct solution *solution, const struct call *call, struct signature *signature)
{
	const struct convention *convention = solution->graph->cfg->convention;
	struct views views;
	views_of(solution, call->target, call->insn, &views);
	VEC_EACH (view, &views) {
		/* A vtable's slots are all declared as one dummy function type, without parameters. */
		if (!view->type || view->type->kind != TYPE_FUNCTION ||
		    (view->indirections && !type_parameters(view->type).count))
			continue;
		start(convention, view->type->target, signature);
		signature->name = view->name;
		add_result_address(convention, signature);
		unsigned next = first_register(convention, signature);
		struct type_list parameters = type_parameters(view->type);
		VEC_EACH (parameter, &parameters)
			next = place_by_abi(convention, *parameter, NULL, next, signature);
		return true;
	}
	return false;
}

struct loaded_word word_called(const struct solution *solution, const struct call *call)
{
	struct image *image = solution->graph->cfg->image;
	const struct node *target = node_at(solution->graph, call->target.node);
	link_addr slot = {(uint64_t)target->operand.offset};
	if (call->target.node == NODE_IMAGE)
		return (struct loaded_word){.kind = WORD_ADDRESS, .value = (uint64_t)call->target.offset};
	if (target->kind == KIND_LOAD && target->operand.node == NODE_IMAGE && image_region(image, slot) == REGION_GOT)
		return image_loaded_word(image, slot);
	return (struct loaded_word){.kind = WORD_UNKNOWN};
}

const struct symbol *callee_of(const struct solution *solution, const struct call *call)
{
	const struct cfg *cfg = solution->graph->cfg;
	const struct insn *insn = &cfg->insns.items[call->insn];
	link_addr entry = insn->target;
	if (insn->flow == FLOW_INDIRECT_CALL || insn->flow == FLOW_INDIRECT_JUMP) {
		struct loaded_word word = word_called(solution, call);
		if (word.kind != WORD_ADDRESS)
			return NULL;
		entry.value = word.value;
	}
	const struct symbol *callee = image_function_symbol(cfg->image, entry);
	return callee && callee->range.start.value == entry.value ? image_called_function(cfg->image, callee) : NULL;
}

bool signature_of_call(const struct solution *solution, const struct call *call, struct signature *signature)
{
	const struct function *function = solution->function;
	if (!function->debuginfo)
		return false;
	const struct symbol *callee = callee_of(solution, call);
	const char *symbol = callee ? callee->name : word_called(solution, call).symbol;
	if (!symbol)
		return signature_of_pointer(solution, call, signature);
	AUTO_FREE char *imported =
		strchr(symbol, '@') ? string_format("%.*s", (int)strcspn(symbol, "@"), symbol) : NULL;
	const struct prototype *prototype =
		callee && !imported ? debuginfo_prototype_at(function->debuginfo, callee->range.start) : NULL;
	if (!prototype)
		prototype = debuginfo_prototype_named(function->debuginfo, function_entry(function),
		                                      imported ? imported : symbol);
	if (prototype)
		signature_of_prototype(function->cfg->convention, prototype, symbol, signature);
	return prototype != NULL;
}

struct value call_argument(const struct convention *convention, const struct call *call, uint8_t reg)
{
	for (unsigned i = 0; i < convention->argument_count; i++) {
		if (convention->argument_registers[i] == reg)
			return call->arguments[i];
	}
	return reg == convention->result_address_register ? call->result_address : (struct value){0};
}

void argument_views(const struct solution *solution, const struct argument *argument, uint32_t node,
                    enum evidence evidence, struct views *views)
{
	if (!argument->is_its_address) {
		views_of_word(solution, argument->type, argument->offset, node, evidence, views);
		return;
	}
	struct view view = view_of_type(argument->type, evidence);
	views_clear(views);
	views_add(views, &view);
}
