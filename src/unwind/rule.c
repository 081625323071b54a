#include "unwind/rule.h"

#include "image/frames.h"
#include "unwind/foresee.h"
#include "unwind/infer.h"

enum { WORD = sizeof(uint64_t), START_CODE_SIZE = 96 };

struct analysed_function {
	const struct symbol *symbol;
	inferred_rules rules;
};

struct unwind_rule rule_of_frame_record(bool loses_stack_pointer)
{
	return (struct unwind_rule){.kind = RULE_COMPACT,
	                            .cfa_from_frame_pointer = true,
	                            .cfa_offset = 2 * WORD,
	                            .return_is_saved = true,
	                            .return_offset = -WORD,
	                            .frame_pointer_is_saved = true,
	                            .frame_pointer_offset = -2 * WORD,
	                            .loses_stack_pointer = loses_stack_pointer,
	                            .is_guess = true};
}

/* For code that has saved nothing but `words` words of no interest. */
static struct unwind_rule rule_of_bare_call(const struct unwind_abi *abi, unsigned words)
{
	bool return_is_pushed = abi->link_register == NO_LINK_REGISTER;
	return (struct unwind_rule){.kind = RULE_COMPACT,
	                            .cfa_offset = (int32_t)((words + return_is_pushed) * WORD),
	                            .return_is_saved = return_is_pushed,
	                            .return_offset = -WORD};
}

struct code_window code_window_at(struct image *image, link_addr address)
{
	for (size_t before = CODE_WINDOW_BEFORE;; before--) {
		struct span bytes = image_bytes(image, (link_addr){address.value - before});
		if (bytes.size && bytes.size >= before)
			return (struct code_window){{bytes.bytes, before}, {bytes.bytes + before, bytes.size - before}};
		if (!before)
			return (struct code_window){0};
	}
}

static bool abridge_saved(const struct cfi_rule *rule, int32_t *offset)
{
	*offset = (int32_t)rule->offset;
	return rule->kind == CFI_SAME_VALUE || (rule->kind == CFI_AT_OFFSET && *offset == rule->offset);
}

/* A frame that holds SVE vectors has a size in terms of arm64's VG register, which samples seldom have. */
static bool needs_vector_length(const struct cfi_rule *cfa)
{
	static const uint8_t push_vg[] = {0x92 /* DW_OP_bregx */, 46};
	return cfa->kind == CFI_IS_EXPRESSION &&
	       memmem(cfa->expression, cfa->expression_size, push_vg, sizeof(push_vg));
}

static struct unwind_rule rule_of_scalable_frame(const struct unwind_abi *abi, const struct cfi_rule *returns)
{
	struct unwind_rule rule =
		returns->kind == CFI_SAME_VALUE ? rule_of_bare_call(abi, 0) : rule_of_frame_record(true);
	rule.loses_stack_pointer = true;
	return rule;
}

static struct unwind_rule abridge(const struct unwind_abi *abi, const struct cfi_row *row)
{
	const struct cfi_rule *cfa = &row->cfa, *returns = &row->columns[row->return_column];
	const struct cfi_rule *frame_pointer = &row->columns[abi->frame_pointer];
	if (returns->kind == CFI_UNDEFINED)
		return rule_ending(STACK_COMPLETE);
	if (abi->arch == ARCH_ARM64 && needs_vector_length(cfa))
		return rule_of_scalable_frame(abi, returns);
	struct unwind_rule rule = {.cfa_offset = (int32_t)cfa->offset,
	                           .cfa_from_frame_pointer = cfa->reg == abi->frame_pointer,
	                           .return_is_saved = returns->kind == CFI_AT_OFFSET,
	                           .frame_pointer_is_saved = frame_pointer->kind == CFI_AT_OFFSET,
	                           .has_row = true};
	bool cfa_fits = cfa->kind == CFI_IN_REGISTER && rule.cfa_offset == cfa->offset &&
	                (rule.cfa_from_frame_pointer || cfa->reg == abi->stack_pointer) &&
	                row->columns[abi->stack_pointer].kind == CFI_SAME_VALUE;
	bool return_fits = abridge_saved(returns, &rule.return_offset) &&
	                   (rule.return_is_saved || row->return_column == abi->link_register);
	bool fits = cfa_fits && return_fits && abridge_saved(frame_pointer, &rule.frame_pointer_offset);
	rule.kind = fits && !row->is_signal_frame ? RULE_COMPACT : RULE_FULL;
	return rule;
}

static bool needs_libraries(struct elf_file *binary, const struct elf_segment *dynamic)
{
	struct span bytes = elf_bytes_at(binary, dynamic->address);
	for (struct cursor entries = cursor_of(bytes); cursor_left(&entries); cursor_u64(&entries)) {
		uint64_t tag = cursor_u64(&entries);
		if (tag == DT_NULL || tag == DT_NEEDED)
			return tag == DT_NEEDED;
	}
	return false;
}

/* Libraries and the files of `perf inject --jit` may have an entry point too, at the start of their text. */
static bool has_real_entry(struct elf_file *binary)
{
	if (!binary || !binary->entry.value)
		return false;
	if (binary->type == ET_EXEC || elf_segment_of_type(binary, PT_INTERP))
		return true;
	const struct elf_segment *dynamic = elf_segment_of_type(binary, PT_DYNAMIC);
	return dynamic && !needs_libraries(binary, dynamic);
}

/* The dynamic loader's first instructions have no CFI, and several labels. */
static bool is_start_code(struct image *image, link_addr address)
{
	struct elf_file *binary = image_binary(image);
	if (!has_real_entry(binary) || address.value - binary->entry.value >= START_CODE_SIZE)
		return false;
	const struct symbol *start = image_function_symbol(image, binary->entry);
	const struct symbol *symbol = image_function_symbol(image, address);
	return !symbol || symbol == start || strcmp(symbol->name, "_dl_start_user") == 0;
}

/* lld and mold describe no PLT. */
static bool is_in_stub(struct image *image, link_addr address)
{
	const struct elf_file *binary = image_binary(image);
	const struct elf_section *section = binary ? elf_section_at(binary, address) : NULL;
	return section && (strncmp(section->name, ".plt", 4) == 0 || strcmp(section->name, ".iplt") == 0);
}

static struct unwind_rule inferred_rule(struct rule_finder *finder, struct image *image, const struct symbol *symbol,
                                        link_addr address)
{
	if (!finder->functions.key_size)
		finder->functions = TABLE_OF(struct analysed_function, symbol);
	bool added;
	struct analysed_function *function = table_add(&finder->functions, &symbol, &added);
	if (added)
		rules_infer(image, symbol, &function->rules);
	const struct inferred_rule *found = VEC_FLOOR(&function->rules, start, address.value);
	return found ? found->rule : rule_ending(STACK_NO_CFI);
}

static struct unwind_rule rule_without_cfi(struct rule_finder *finder, const struct unwind_abi *abi,
                                           struct image *image, link_addr address, bool in_call)
{
	struct code_window code = code_window_at(image, address);
	if (is_start_code(image, address))
		return rule_ending(STACK_COMPLETE);
	if (is_in_stub(image, address))
		return in_call ? rule_ending(STACK_BAD_FRAME) : rule_of_bare_call(abi, abi->words_pushed_in_stub(code));
	const struct symbol *symbol = image_function_symbol(image, address);
	if (symbol && code.after.size)
		return inferred_rule(finder, image, symbol, address);
	struct unwind_rule foreseen;
	if (!in_call && rule_foresee(image, address, &foreseen))
		return foreseen;
	int pushed = in_call ? -1 : abi->words_pushed_outside_frame(code);
	return pushed < 0 ? rule_of_frame_record(abi->link_register != NO_LINK_REGISTER)
	                  : rule_of_bare_call(abi, (unsigned)pushed);
}

struct unwind_rule rule_find(struct rule_finder *finder, struct image *image, link_addr address, bool in_call)
{
	const struct unwind_abi *abi = unwind_abi_for(image_arch(image));
	if (!abi)
		return rule_ending(STACK_OTHER_ARCH);
	if (!in_call && abi->is_signal_trampoline(code_window_at(image, address)))
		return (struct unwind_rule){.kind = RULE_SIGNAL};
	struct cfi_row row;
	switch (image_cfi_row(image, address, &row)) {
	case CFI_FOUND:
		return abridge(abi, &row);
	case CFI_MALFORMED:
		return rule_ending(STACK_BAD_CFI);
	default:
		return rule_without_cfi(finder, abi, image, address, in_call);
	}
}

void rule_finder_free(struct rule_finder *finder)
{
	for (size_t i = 0; i < finder->functions.count; i++) {
		struct analysed_function *function = table_at(&finder->functions, i);
		VEC_FREE(&function->rules);
	}
	table_free(&finder->functions);
}
