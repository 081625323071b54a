/* Steps with the trap flag: the processor raises SIGTRAP after each instruction, and the handler decodes the next. */
#include "stepping.h"

#include <Zydis/Zydis.h>
#include <signal.h>
#include <ucontext.h>
#include <x86intrin.h>

enum { TRAP_FLAG = 0x100 };

static ZydisDecoder decoder;

static uint64_t register_value(const greg_t *saved, ZydisRegister reg)
{
	static const int slots[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
	                            REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
	return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15 ? (uint64_t)saved[slots[reg - ZYDIS_REGISTER_RAX]]
	                                                              : 0;
}

static const ZydisDecodedOperand *memory_operand(const ZydisDecodedInstruction *instruction,
                                                 const ZydisDecodedOperand *operands)
{
	ZydisInstructionCategory category = instruction->meta.category;
	if (category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_PREFETCH)
		return NULL;
	const ZydisDecodedOperand *found = NULL;
	unsigned count =
		category == ZYDIS_CATEGORY_STRINGOP ? instruction->operand_count : instruction->operand_count_visible;
	for (const ZydisDecodedOperand *operand = operands; operand < operands + count; operand++)
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
		    (!found || (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)))
			found = operand;
	return found;
}

static uint64_t accessed_address(const greg_t *saved, const ZydisDecodedOperandMem *memory, unsigned length)
{
	uint64_t base = memory->base == ZYDIS_REGISTER_RIP ? (uint64_t)saved[REG_RIP] + length
	                                                   : register_value(saved, memory->base);
	if (memory->segment == ZYDIS_REGISTER_FS)
		base += (uintptr_t)__builtin_thread_pointer();
	return base + register_value(saved, memory->index) * memory->scale + (uint64_t)memory->disp.value;
}

static void decode(const greg_t *saved, struct step *step)
{
	static bool last_fuses;
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, (const void *)saved[REG_RIP], ZYDIS_MAX_INSTRUCTION_LENGTH,
	                                         &instruction, operands)))
		return;
	const ZydisDecodedOperand *memory = memory_operand(&instruction, operands);
	step->address = memory ? accessed_address(saved, &memory->mem, instruction.length) : 0;
	step->is_vector = memory && memory->size >= 128;
	step->is_repeated =
		instruction.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
	step->is_fused = last_fuses && instruction.meta.category == ZYDIS_CATEGORY_COND_BR;
	/* A comparison of memory with a register retires together with the branch after it. */
	last_fuses = (instruction.mnemonic == ZYDIS_MNEMONIC_CMP || instruction.mnemonic == ZYDIS_MNEMONIC_TEST) &&
	             memory && operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

static void on_trap(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info, void *context)
{
	static const int perf_order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
	                                 REG_RBP, REG_RSP, REG_RIP, REG_EFL, REG_R8,  REG_R9,
	                                 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
	static greg_t previous;
	const greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
	/* A repeated string instruction traps after every element, and counts once. */
	if (saved[REG_RIP] == previous)
		return;
	previous = saved[REG_RIP];
	struct step step = {.instruction = (uint64_t)saved[REG_RIP], .stack_pointer = (uint64_t)saved[REG_RSP]};
	for (size_t i = 0; i < sizeof(perf_order) / sizeof(*perf_order); i++)
		step.registers[i] = (uint64_t)(saved[perf_order[i]] & ~(perf_order[i] == REG_EFL ? TRAP_FLAG : 0));
	decode(saved, &step);
	trace_step(&step);
}

/* Not before the first step, since Go's runtime installs a handler of its own as it starts. */
static void install_handler(void)
{
	static bool is_installed;
	if (is_installed)
		return;
	is_installed = true;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
}

bool stepping_set(bool is_on)
{
	if (is_on)
		install_handler();
	uint64_t flags = __readeflags();
	__writeeflags(is_on ? flags | TRAP_FLAG : flags & ~(uint64_t)TRAP_FLAG);
	return flags & TRAP_FLAG;
}
