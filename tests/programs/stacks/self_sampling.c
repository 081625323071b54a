/* Samples without perf_event_open, as under qemu-user. Writes the process's mappings to the file "maps", and to
 * "samples" a struct sample for each fault on fresh pages, or for each instruction that is stepped through. */
#define _GNU_SOURCE
#include "probe.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum { REGISTER_LIMIT = 33, CALLER_LIMIT = 30, COPY_SIZE = 16384, SMALLEST_PAGE = 4096 };

/* The stack follows it. */
struct sample {
	uint64_t registers[REGISTER_LIMIT]; /* In the order of the signal context. */
	uint64_t caller_count, callers[CALLER_LIMIT];
	uint64_t stack_size;
};

static int samples;
static struct sample sample;

static void write_sample(const void *registers, size_t size, uint64_t stack_pointer, uint64_t stack_end)
{
	memcpy(sample.registers, registers, size);
	off_t start = lseek(samples, sizeof(sample), SEEK_END) - (off_t)sizeof(sample);
	/* write() refuses an unmapped page, where reading it would fault. */
	uint64_t at = stack_pointer;
	while (at < stack_end) {
		uint64_t page_end = (at | (SMALLEST_PAGE - 1)) + 1;
		ssize_t written = write(samples, (const void *)at, (page_end < stack_end ? page_end : stack_end) - at);
		if (written <= 0)
			break;
		at += (uint64_t)written;
	}
	sample.stack_size = at - stack_pointer;
	if (pwrite(samples, &sample, sizeof(sample), start) != sizeof(sample))
		_exit(1);
}

static void on_fault(int number, siginfo_t *fault, void *context)
{
	const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#ifdef __aarch64__
	write_sample(machine->regs, sizeof(sample.registers), machine->sp, machine->sp + COPY_SIZE);
#else
	write_sample(machine->gregs, sizeof(machine->gregs), machine->gregs[REG_RSP],
	             machine->gregs[REG_RSP] + COPY_SIZE);
#endif
	if (mprotect(fault->si_addr, PROBE_SIZE, PROT_READ | PROT_WRITE) != 0)
		_exit(number);
}

#ifdef __aarch64__
/* qemu-user has no vdso. This is the vdso's trampoline, which has no CFI either. */
void signal_return(void);
__asm__(".text\n nop\n .globl signal_return\n .type signal_return, %function\n"
        "signal_return: mov x8, #139\n svc #0\n .size signal_return, . - signal_return");

void set_action(int number, struct sigaction *action)
{
	action->sa_flags |= 0x04000000; /* SA_RESTORER */
	action->sa_restorer = signal_return;
	sigaction(number, action, NULL);
}
#else
enum { TRAP_FLAG = 0x100, LONGEST_INSTRUCTION = 15 };

static uint64_t last_pc, last_stack_pointer, stack_top, slots[CALLER_LIMIT];

void set_action(int number, struct sigaction *action)
{
	sigaction(number, action, NULL);
}

/* The true callers come from watching calls and returns, so they owe nothing to CFI or frame pointers. */
static void on_step(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *trap, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	uint64_t pc = registers[REG_RIP], stack_pointer = registers[REG_RSP], top = *(uint64_t *)stack_pointer;
	while (sample.caller_count && slots[sample.caller_count - 1] < stack_pointer)
		sample.caller_count--;
	if (stack_pointer == last_stack_pointer - 8 && top - last_pc - 1 < LONGEST_INSTRUCTION && pc != top) {
		slots[sample.caller_count] = stack_pointer;
		sample.callers[sample.caller_count++] = top;
	}
	last_pc = pc;
	last_stack_pointer = stack_pointer;
	if (sample.caller_count)
		write_sample(registers, sizeof(gregset_t), stack_pointer, stack_top);
}

void step_through(void (*work)(void))
{
	stack_top = (uint64_t)__builtin_frame_address(0) + 512;
	set_action(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO});
	__asm__ volatile("pushf; orq %0, (%%rsp); popf; nop; nop" ::"i"(TRAP_FLAG) : "memory");
	work();
	__asm__ volatile("pushf; andq %0, (%%rsp); popf" ::"i"(~TRAP_FLAG) : "memory");
}
#endif

void probe_start(void)
{
	char text[4096];
	int from = open("/proc/self/maps", O_RDONLY), to = creat("maps", 0600);
	for (ssize_t size; (size = read(from, text, sizeof(text))) > 0;)
		if (write(to, text, (size_t)size) != size)
			_exit(1);
	samples = creat("samples", 0600);
	set_action(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO});
}
