#include "record/bursts/host_cpu.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/user.h>

enum {
	/* XSAVE's components: x87, SSE, AVX and the three of AVX-512. */
	X87_AND_SSE = 3,
	VECTOR_COMPONENTS = 0xe7,
	ARITHMETIC_FLAGS = 0x8d5,
	ALL_X87_EXCEPTIONS_MASKED = 0x3f,
	DEFAULT_X87_CONTROL = 0x37f,
	X87_STACK_FAULT = 0x40,
	RETURN_INSTRUCTION = 0xc3,
};

/* XSAVE's standard format, as far as AVX-512 reaches. */
struct saved_vectors {
	_Alignas(64) struct user_fpregs_struct legacy;
	uint64_t components;
	uint8_t rest[SHADOW_PAGE_SIZE - sizeof(struct user_fpregs_struct) - sizeof(uint64_t)];
};

/* One mapping, so that the code reaches its operand by 32 bits. Only the first page is executable. */
struct host_cpu {
	uint8_t code[SHADOW_PAGE_SIZE];
	struct saved_vectors program, clean;
	uint8_t operand[2 * LONE_OPERAND_LIMIT];
	size_t code_size;
	bool has_xsave;
	volatile sig_atomic_t has_faulted;
};

static const int fault_signals[] = {SIGILL, SIGSEGV};
static struct sigaction earlier_actions[COUNT_OF(fault_signals)];
static __thread struct host_cpu *stepping;

/* Calls `code` with the 16 general registers, but for the stack pointer, and the flags that follow them. */
void host_cpu_call(uint64_t *registers, const uint8_t *code, struct saved_vectors *program,
                   const struct saved_vectors *clean, uint64_t components);
__asm__(".pushsection .text\n"
        ".type host_cpu_call, @function\n"
        "host_cpu_call:\n"
        ".irp name, rbx, rbp, r12, r13, r14, r15, r8, rcx, rdx, rdi, rsi; push %\\name; .endr\n"
        "mov %rdx, %rcx; mov %r8d, %eax; xor %edx, %edx; xrstor64 (%rcx)\n"
        "pushq 128(%rdi); popfq\n"
        "mov (%rdi), %rax; mov 8(%rdi), %rdx; mov 16(%rdi), %rcx; mov 24(%rdi), %rbx\n"
        "mov 32(%rdi), %rsi; mov 48(%rdi), %rbp\n"
        ".irp number, 8, 9, 10, 11, 12, 13, 14, 15; mov 8*\\number(%rdi), %r\\number; .endr\n"
        "mov 40(%rdi), %rdi\n"
        "call *(%rsp)\n"
        "mov %rdi, (%rsp); mov 8(%rsp), %rdi; popq 40(%rdi)\n"
        "pushfq; popq 128(%rdi)\n"
        "mov %rax, (%rdi); mov %rdx, 8(%rdi); mov %rcx, 16(%rdi); mov %rbx, 24(%rdi)\n"
        "mov %rsi, 32(%rdi); mov %rbp, 48(%rdi)\n"
        ".irp number, 8, 9, 10, 11, 12, 13, 14, 15; mov %r\\number, 8*\\number(%rdi); .endr\n"
        "pop %rdi; pop %rsi; pop %rcx; pop %rax; xor %edx, %edx; xsave64 (%rsi); xrstor64 (%rcx)\n"
        ".irp name, r15, r14, r13, r12, rbp, rbx; pop %\\name; .endr\n"
        "ret\n"
        ".size host_cpu_call, . - host_cpu_call\n"
        ".popsection");

/* An instruction that this CPU lacks, or a misaligned operand: the program will fault there too. */
static void on_fault(int signal, siginfo_t *cause, void *context)
{
	greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	if (stepping && cause->si_code > 0 && *pc == (greg_t)stepping->code) {
		stepping->has_faulted = true;
		*pc += (greg_t)stepping->code_size;
		return;
	}
	sigaction(signal, &earlier_actions[signal == fault_signals[1]], NULL);
	if (cause->si_code <= 0)
		raise(signal);
}

struct error *host_cpu_new(struct host_cpu **created)
{
	struct host_cpu *host = mmap(NULL, sizeof(*host), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (host == MAP_FAILED)
		memory_exhausted();
	*created = host;
	if (mprotect(host->code, sizeof(host->code), PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return error_cure(error_system(errno, "software bursts need memory that is writable and executable"),
		                  "allow hotfield that: see SELinux's execmem, or systemd's MemoryDenyWriteExecute");
	host->clean.legacy.mxcsr = DEFAULT_VECTOR_CONTROL;
	host->clean.legacy.cwd = DEFAULT_X87_CONTROL;
	unsigned ignored, features;
	host->has_xsave = __get_cpuid(1, &ignored, &ignored, &features, &ignored) && (features & bit_OSXSAVE);
	for (size_t index = 0; index < COUNT_OF(fault_signals); index++) {
		struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, earlier;
		sigaction(fault_signals[index], &ours, &earlier);
		if (earlier.sa_sigaction != on_fault)
			earlier_actions[index] = earlier;
	}
	return NULL;
}

void host_cpu_free(struct host_cpu *host)
{
	if (host)
		munmap(host, sizeof(*host));
}

void host_cpu_start(struct host_cpu *host)
{
	host->program = host->clean;
}

static uint64_t address_of(const struct lone_operand *operand, const struct thread_state *state)
{
	uint64_t address = (uint64_t)operand->displacement + (operand->is_pc_relative ? state->pc : 0);
	if (operand->base != NOT_A_REGISTER)
		address += state->general[operand->base];
	if (operand->index != NOT_A_REGISTER)
		address += state->general[operand->index] * operand->scale;
	if (operand->has_short_address)
		address = (uint32_t)address;
	return address + (operand->segment == IN_FS ? state->fs_base : 0);
}

static void place_code(struct host_cpu *host, const struct lone_instruction *lone, const uint8_t *operand)
{
	int32_t distance = (int32_t)(operand - (host->code + lone->size));
	memcpy(host->code, lone->bytes, lone->size);
	if (lone->memory.size)
		memcpy(host->code + lone->displacement_offset, &distance, sizeof(distance));
	host->code[lone->size] = RETURN_INSTRUCTION;
	host->code_size = lone->size;
}

static bool run_code(struct host_cpu *host, struct thread_state *state)
{
	uint64_t registers[COUNT_OF(state->general) + 1], *flags = &registers[COUNT_OF(state->general)];
	memcpy(registers, state->general, sizeof(state->general));
	*flags = state->flags & ARITHMETIC_FLAGS;
	memcpy(host->program.legacy.xmm_space, state->vectors, sizeof(state->vectors));
	host->program.components = (host->program.components & VECTOR_COMPONENTS) | X87_AND_SSE;
	host->has_faulted = false;
	stepping = host;
	host_cpu_call(registers, host->code, &host->program, &host->clean, VECTOR_COMPONENTS);
	stepping = NULL;
	memcpy(state->general, registers, sizeof(state->general));
	state->flags = (state->flags & ~(uint64_t)ARITHMETIC_FLAGS) | (*flags & ARITHMETIC_FLAGS);
	memcpy(state->vectors, host->program.legacy.xmm_space, sizeof(state->vectors));
	return !host->has_faulted;
}

enum host_result host_cpu_step(struct host_cpu *host, const struct lone_instruction *lone, struct thread_state *state,
                               struct shadow_memory *memory, struct unknown_values *unknown)
{
	if (!host->has_xsave || lone->memory.segment == IN_GS ||
	    (~host->program.legacy.cwd & ALL_X87_EXCEPTIONS_MASKED))
		return HOST_CANNOT_RUN;
	uint64_t address = address_of(&lone->memory, state);
	/* Aligned as the original is, or as badly. */
	uint8_t *operand = host->operand + address % LONE_OPERAND_LIMIT;
	place_code(host, lone, operand);
	bool has_run =
		shadow_copy(memory, address, operand, lone->memory.size, PROT_READ) && run_code(host, state) &&
		(!lone->memory.is_written || shadow_copy(memory, address, operand, lone->memory.size, PROT_WRITE));
	unknown_values_note_load(unknown, address, lone->memory.size);
	if (lone->memory.is_written)
		unknown_values_note_store(unknown, address, lone->memory.size);
	if (host->program.legacy.swd & X87_STACK_FAULT)
		unknown->registers |= register_run(SET_X87, 1);
	return has_run ? HOST_RAN : HOST_FAULTED;
}

#else

struct error *host_cpu_new(__attribute__((unused)) struct host_cpu **created)
{
	return NULL;
}

void host_cpu_free(__attribute__((unused)) struct host_cpu *host)
{
}

void host_cpu_start(__attribute__((unused)) struct host_cpu *host)
{
}

enum host_result host_cpu_step(__attribute__((unused)) struct host_cpu *host,
                               __attribute__((unused)) const struct lone_instruction *lone,
                               __attribute__((unused)) struct thread_state *state,
                               __attribute__((unused)) struct shadow_memory *memory,
                               __attribute__((unused)) struct unknown_values *unknown)
{
	return HOST_CANNOT_RUN;
}

#endif
