#include "code/convention.h"

#define X86(name) (1U << X86_##name)

static const struct convention system_v_x86_64 = {
	.argument_registers = {X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9},
	.argument_count = 6,
	.result_registers = {X86_RAX, X86_RDX},
	.result_address_register = X86_RDI,
	.largest_register_result = 16,
	.clobbers = X86(RAX) | X86(RDX) | X86(RCX) | X86(RSI) | X86(RDI) | X86(R8) | X86(R9) | X86(R10) | X86(R11),
};

static const struct convention aapcs64 = {
	.argument_registers = {0, 1, 2, 3, 4, 5, 6, 7},
	.argument_count = 8,
	.result_registers = {0, 1},
	.result_address_register = 8,
	.largest_register_result = 64, /* Four vectors of one type. */
	.clobbers = ((1U << 19) - 1) | 1U << ARM64_LR,
};

/* The first row that applies holds. Each architecture's last row is its platform's, and has no test. */
static const struct row {
	enum arch arch;
	const struct convention *convention;
	bool (*applies)(struct image *image, const struct symbol *function);
} rows[] = {
	{ARCH_X86_64, &system_v_x86_64},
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
