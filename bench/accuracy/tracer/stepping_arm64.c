/* arm64 has no trap flag that a program may set. So each instruction is copied to a slot where a breakpoint follows
 * it, and runs there; the handler does the work of those that depend on their own address. This also works under
 * qemu-user. It decodes addresses itself, so that hotfield's lifter does not judge itself. */
#include "stepping.h"

#include <err.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { SLOT_COUNT = 1 << 14, SLOT_WORDS = 16, ZERO_REGISTER = 31, LINK_REGISTER = 30 };
static const uint32_t breakpoint = 0xd4200000;

static volatile bool is_stepping;
static uint32_t (*slots)[SLOT_WORDS];

/* What is running in a slot: where it came from, and where it goes if it is a branch that is taken. */
static struct {
	const uint32_t *slot;
	uint64_t address, target;
} running;

static uint32_t field(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1U << count) - 1);
}

static uint64_t signed_field(uint32_t word, unsigned low, unsigned count)
{
	return (uint64_t)((int32_t)(word << (32 - low - count)) >> (32 - count));
}

static uint64_t register_value(const mcontext_t *saved, unsigned number, uint64_t in_place_of_31)
{
	return number == ZERO_REGISTER ? in_place_of_31 : saved->regs[number];
}

static uint64_t accessed_address(const mcontext_t *saved, uint32_t word)
{
	bool is_vector = field(word, 26, 1), is_single = (word & 0x38000000) == 0x38000000;
	unsigned shift = is_vector && field(word, 23, 1) ? 4 : field(word, 30, 2);
	uint64_t base = register_value(saved, field(word, 5, 5), saved->sp);
	if ((word & 0x0a000000) != 0x08000000 || (word & 0xfec00000) == 0xf8800000) /* No access, or a prefetch. */
		return 0;
	if ((word & 0x3a000000) == 0x28000000 &&
	    field(word, 23, 2) != 1) /* A pair, unless its base moves afterwards. */
		return base +
		       (signed_field(word, 15, 7) << (2 + (is_vector ? field(word, 30, 2) : field(word, 31, 1))));
	if (is_single && field(word, 24, 1))
		return base + ((uint64_t)field(word, 10, 12) << shift);
	if (is_single && !field(word, 21, 1) && field(word, 10, 2) != 1)
		return base + signed_field(word, 12, 9);
	if (is_single && field(word, 21, 1) && field(word, 10, 2) == 2) {
		uint64_t index = register_value(saved, field(word, 16, 5), 0);
		if (!field(word, 13, 1))
			index = field(word, 15, 1) ? (uint64_t)(int32_t)index : (uint32_t)index;
		return base + (index << (field(word, 12, 1) ? shift : 0));
	}
	return base;
}

/* Does the work of a jump, a call, a return, adr or adrp. */
static bool emulate(mcontext_t *saved, uint32_t word)
{
	uint64_t here = saved->pc;
	if ((word & 0x1f000000) == 0x10000000) {
		uint64_t distance = signed_field(word, 5, 19) * 4 + field(word, 29, 2);
		saved->regs[field(word, 0, 5)] = field(word, 31, 1) ? ((here >> 12) + distance) << 12 : here + distance;
		saved->pc += 4;
		return true;
	}
	bool is_direct = (word & 0x7c000000) == 0x14000000;
	if (!is_direct && (word & 0xff9ffc1f) != 0xd61f0000)
		return false;
	saved->pc = is_direct ? here + signed_field(word, 0, 26) * 4 : saved->regs[field(word, 5, 5)];
	if (field(word, is_direct ? 31 : 21, 1))
		saved->regs[LINK_REGISTER] = here + 4;
	return true;
}

/* In its slot, a conditional branch goes to a second breakpoint. */
static void run_in_slot(mcontext_t *saved, uint32_t word)
{
	if ((word & 0x3b000000) == 0x18000000)
		errx(1, "cannot step through a load of a literal");
	running.address = saved->pc;
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
		unsigned length = (word & 0x7e000000) == 0x36000000 ? 14 : 19;
		running.target = saved->pc + signed_field(word, 5, length) * 4;
		word = (word & ~(((1U << length) - 1) << 5)) | 2 << 5;
	}
	uint32_t *slot = slots[(word * 0x9e3779b1U >> 16) % SLOT_COUNT];
	if (slot[0] != word) {
		slot[0] = word;
		slot[1] = slot[2] = breakpoint;
		__builtin___clear_cache((char *)slot, (char *)(slot + 3));
	}
	running.slot = slot;
	saved->pc = (uintptr_t)slot;
}

static void on_trap(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info, void *context)
{
	mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
	if (!running.slot)
		saved->pc += 4;
	else
		saved->pc = saved->pc == (uintptr_t)(running.slot + 1) ? running.address + 4 : running.target;
	running.slot = NULL;
	while (is_stepping && !running.slot) {
		uint32_t word = *(const uint32_t *)saved->pc;
		struct step step = {saved->pc, saved->sp, accessed_address(saved, word),
		                    .is_vector = field(word, 26, 1)};
		for (unsigned i = 0; i <= ZERO_REGISTER; i++)
			step.registers[i] = register_value(saved, i, saved->sp);
		step.registers[ZERO_REGISTER + 1] = saved->pc;
		trace_step(&step);
		if (!emulate(saved, word))
			run_in_slot(saved, word);
	}
}

__attribute__((constructor)) static void install_handler(void)
{
	slots = mmap(NULL, SLOT_COUNT * sizeof(*slots), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
	             -1, 0);
	if (slots == MAP_FAILED)
		err(1, "cannot map slots for instructions");
	sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
}

bool stepping_set(bool is_on)
{
	bool was_on = is_stepping;
	is_stepping = is_on;
	if (is_on && !was_on)
		__asm__ volatile("brk #0" ::: "memory");
	return was_on;
}
