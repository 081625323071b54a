/* From perf's register numbers, in the kernel's asm/perf_regs.h, to DWARF's. */
#include "base/memory.h"
#include "perfdata/sample.h"

enum { SAMPLED_PC = GENERAL_REGISTER_LIMIT, SAMPLED_FLAGS, SAMPLED_OTHER };
enum { X86_FLAGS_BIT = 9 };

static unsigned register_of_bit(enum arch arch, unsigned bit)
{
	static const uint8_t x86[] = {
		X86_RAX,       X86_RBX,       X86_RCX,       X86_RDX,       X86_RSI,       X86_RDI,
		X86_RBP,       X86_RSP,       SAMPLED_PC,    SAMPLED_FLAGS, SAMPLED_OTHER, SAMPLED_OTHER,
		SAMPLED_OTHER, SAMPLED_OTHER, SAMPLED_OTHER, SAMPLED_OTHER, X86_R8,        X86_R9,
		X86_R10,       X86_R11,       X86_R12,       X86_R13,       X86_R14,       X86_R15,
	};
	if (arch == ARCH_X86_64)
		return bit < COUNT_OF(x86) ? x86[bit] : SAMPLED_OTHER;
	/* x0 to x30, sp and pc are in DWARF's order already; the flags cannot be sampled. */
	return bit <= SAMPLED_PC ? bit : SAMPLED_OTHER;
}

static bool is_readable(const struct sampled_registers *sampled, enum arch arch)
{
	return sampled->words.count && sampled->abi == PERF_SAMPLE_REGS_ABI_64 && arch != ARCH_OTHER;
}

bool sample_registers(const struct sampled_registers *sampled, enum arch arch, struct registers *registers)
{
	*registers = (struct registers){0};
	if (!is_readable(sampled, arch))
		return false;
	size_t index = 0;
	for (uint64_t mask = sampled->mask; mask; mask &= mask - 1) {
		unsigned number = register_of_bit(arch, (unsigned)__builtin_ctzll(mask));
		uint64_t value = word_at(sampled->words, index++);
		if (number < GENERAL_REGISTER_LIMIT) {
			registers->values[number] = value;
			registers->known |= 1U << number;
		} else if (number == SAMPLED_PC) {
			registers->pc = value;
			registers->has_pc = true;
		} else if (number == SAMPLED_FLAGS) {
			registers->flags = value;
			registers->has_flags = true;
		}
	}
	return true;
}

bool sample_flags(const struct sampled_registers *sampled, enum arch arch, uint64_t *flags)
{
	if (arch != ARCH_X86_64 || !is_readable(sampled, arch) || !(sampled->mask >> X86_FLAGS_BIT & 1))
		return false;
	*flags = word_at(sampled->words, (size_t)__builtin_popcountll(sampled->mask & ((1U << X86_FLAGS_BIT) - 1)));
	return true;
}

const struct sampled_registers *sample_own_registers(const struct sample *sample)
{
	if (sample->interrupt_registers.words.count || sample->mode != PERF_RECORD_MISC_USER)
		return &sample->interrupt_registers;
	return &sample->user_registers;
}

const struct sampled_registers *sample_registers_at_ip(const struct sample *sample)
{
	static const struct sampled_registers none;
	return sample_register_timing(sample) == REGISTERS_LATER ? &none : sample_own_registers(sample);
}
