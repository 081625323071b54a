#include "image/go_code.h"

#include <sys/param.h>

enum { WORD = sizeof(uint64_t), X86_RETURN_COLUMN = 16 };
/* The longest check of the stack's size, and the instructions that set the frame up. */
enum { PROLOGUE_LIMIT = 64 };

static void *open_table(struct image *image)
{
	return go_table_open(image_binary(image));
}

const struct go_table *image_go_table(struct image *image)
{
	static const struct image_attachment attachment = {open_table, free};
	return image_attached(image, &attachment);
}

bool image_has_go_code_at(struct image *image, link_addr address)
{
	const struct go_table *table = image_go_table(image);
	return table && go_function_at(table, address, &(struct go_function){0});
}

/* Go 1.21 pushes and pops %rbp. Earlier ones make the frame first, and reload %rbp just before they drop it. */
static bool x86_frame_pointer_is_set(struct image *image, const struct go_function *function, link_addr address)
{
	static const char *const setters[] = {"\x48\x89\xe5" /* mov %rsp,%rbp */,
	                                      "\x48\x8d\x2c\x24" /* lea (%rsp),%rbp */, "\x48\x8d\x6c\x24",
	                                      "\x48\x8d\xac\x24"};
	struct span start = image_bytes(image, function->range.start), code = image_bytes(image, address);
	size_t passed = MIN(MIN(address.value - function->range.start.value, start.size), PROLOGUE_LIMIT);
	bool is_set = false;
	for (size_t i = 0; passed && i < COUNT_OF(setters); i++)
		is_set |= memmem(start.bytes, passed, setters[i], strlen(setters[i])) != NULL;
	if (code.size < WORD || code.bytes[0] != 0x48 || (code.bytes[2] != 0xc4 && code.bytes[2] != 0xec))
		return is_set;
	bool returns_next =
		(code.bytes[1] == 0x83 && code.bytes[4] == 0xc3) || (code.bytes[1] == 0x81 && code.bytes[7] == 0xc3);
	return is_set && !returns_next;
}

static void describe_x86_frame(struct cfi_row *row, int32_t size, bool has_frame_pointer)
{
	row->return_column = X86_RETURN_COLUMN;
	row->columns[X86_RETURN_COLUMN] = (struct cfi_rule){CFI_AT_OFFSET, .offset = -WORD};
	row->cfa = (struct cfi_rule){CFI_IN_REGISTER, X86_RSP, .offset = (int64_t)size + WORD};
	if (has_frame_pointer) {
		row->cfa = (struct cfi_rule){CFI_IN_REGISTER, X86_RBP, .offset = 2L * WORD};
		row->columns[X86_RBP] = (struct cfi_rule){CFI_AT_OFFSET, .offset = -2L * WORD};
	}
}

/* The link register is saved at the bottom of the frame, and the frame pointer just below that. */
static void describe_arm64_frame(struct cfi_row *row, int32_t size)
{
	row->return_column = ARM64_LR;
	row->cfa = (struct cfi_rule){CFI_IN_REGISTER, ARM64_SP, .offset = size};
	if (size) {
		row->columns[ARM64_LR] = (struct cfi_rule){CFI_AT_OFFSET, .offset = -(int64_t)size};
		row->columns[ARM64_FP] = (struct cfi_rule){CFI_AT_OFFSET, .offset = -(int64_t)size - WORD};
	}
}

bool go_cfi_row(struct image *image, link_addr address, struct cfi_row *row)
{
	const struct go_table *table = image_go_table(image);
	struct go_function function;
	int32_t size =
		table && go_function_at(table, address, &function) ? go_frame_size_at(table, &function, address) : -1;
	if (size < 0)
		return false;
	*row = (struct cfi_row){0};
	if (image_arch(image) == ARCH_ARM64)
		describe_arm64_frame(row, size);
	else
		describe_x86_frame(row, size, size && x86_frame_pointer_is_set(image, &function, address));
	if (function.starts_stack)
		row->columns[row->return_column].kind = CFI_UNDEFINED;
	return true;
}
