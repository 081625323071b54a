#include "code/convention.h"

#include "base/compare_text.h"
#include "image/go_code.h"

#define X86(name) (1U << X86_##name)

/* gcc keeps values in registers that it knows a callee of the same unit to leave alone. Code reads such a register
 * after the call only where it was left alone, so only calls out of the binary need to clobber. */
static bool is_no_import(const char *callee)
{
	return !strchr(callee, '@');
}

static bool is_go_intrinsic(const char *callee)
{
	static const char *const prefixes[] = {"runtime.gcWriteBarrier", "runtime.duff"};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (starts_with(callee, prefixes[i]))
			return true;
	}
	return false;
}

static const struct convention system_v_x86_64 = {
	.argument_registers = {X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9},
	.argument_count = 6,
	.result_registers = {X86_RAX, X86_RDX},
	.result_address_register = X86_RDI,
	.largest_register_result = 16,
	.clobbers = X86(RAX) | X86(RDX) | X86(RCX) | X86(RSI) | X86(RDI) | X86(R8) | X86(R9) | X86(R10) | X86(R11),
	.has_clones = true,
	.may_keep_registers = is_no_import,
};

static const struct convention aapcs64 = {
	.argument_registers = {0, 1, 2, 3, 4, 5, 6, 7},
	.argument_count = 8,
	.result_registers = {0, 1},
	.result_address_register = 8,
	.largest_register_result = 64, /* Four vectors of one type. */
	.clobbers = ((1U << 19) - 1) | 1U << ARM64_LR,
	.has_clones = true,
	.may_keep_registers = is_no_import,
};

/* Go's internal ABI. No result has its address passed. */
static const struct convention go_x86_64 = {
	.argument_registers = {X86_RAX, X86_RBX, X86_RCX, X86_RDI, X86_RSI, X86_R8, X86_R9, X86_R10, X86_R11},
	.argument_count = 9,
	.result_registers = {X86_RAX, X86_RBX},
	.result_address_register = X86_RAX,
	.goroutine_register = X86_R14,
	.clobbers = 0xffff & ~(X86(RSP) | X86(RBP) | X86(R14)),
	.splits_records = true,
	.may_keep_registers = is_go_intrinsic,
};

static const struct convention go_arm64 = {
	.argument_registers = {0, 1, 2, 3, 4, 5, 6, 7, 8},
	.argument_count = 9,
	.result_registers = {0, 1},
	.goroutine_register = 28,
	.clobbers = ((1U << 28) - 1) | 1U << ARM64_LR,
	.splits_records = true,
	.may_keep_registers = is_go_intrinsic,
};

static bool is_go_function(struct image *image, const struct symbol *function)
{
	return image_has_go_code_at(image, function->range.start);
}

/* The first row that applies holds. Each architecture's last row is its platform's, and has no test. */
static const struct row {
	enum arch arch;
	const struct convention *convention;
	bool (*applies)(struct image *image, const struct symbol *function);
} rows[] = {
	{ARCH_X86_64, &go_x86_64, is_go_function},
	{ARCH_X86_64, &system_v_x86_64},
	{ARCH_ARM64, &go_arm64, is_go_function},
	{ARCH_ARM64, &aapcs64},
};

const struct convention *convention_of(struct image *image, const struct symbol *function)
{
	const struct row *row = rows;
	while (row + 1 < rows + COUNT_OF(rows) &&
	       (row->arch != image_arch(image) || (row->applies && !row->applies(image, function))))
		row++;
	return row->convention;
}
