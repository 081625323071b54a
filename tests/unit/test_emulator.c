/* Software bursts against single-stepping. With a command as its arguments, it checks that program instead. */
#include "unit.h"

#ifdef __x86_64__

#include "base/vec.h"
#include "record/bursts/emulator.h"
#include "record/bursts/shadow_memory.h"
#include "record/bursts/unknown_values.h"

#include <Zydis/Zydis.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TRACED __attribute__((noinline, no_sanitize("address", "undefined", "thread")))

struct prediction {
	struct leg leg;
	size_t matched;
	uint64_t passes; /* Of the sequel's address, so far. */
	bool is_over;
};

struct outcome {
	size_t page_faults; /* The program's own. A leg ends at each page that is not yet present. */
	size_t branches, sequels, wrong;
	size_t ends[BURST_END_COUNT];
};

static struct emulator *emulator;
static struct thread_memory child_memory;
static char **outside_command;
static __thread uint64_t thread_local_word;

/* Any wrong bit of the value is likely to turn one of these branches. */
static TRACED void branch_on(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15;
	__asm__ volatile(".rept 3; shl %0; jc 1f; nop; 1:; .endr" : "+r"(value) : : "cc");
}

static TRACED uint64_t next_random(void)
{
	static uint64_t seed = 1;
	seed = seed * 6364136223846793005 + 1442695040888963407;
	return seed >> (seed >> 58 & 48) ^ (seed >> 55 & 1 ? 0 : seed << 40);
}

/* Runs instructions on random operands, and branches on the results and on the flags that `condition` reads. */
#define CHECK(instructions, condition)                                                                                 \
	do {                                                                                                           \
		uint64_t a = next_random(), b = next_random(), c = next_random(), d = next_random();                   \
		memory[0] = next_random();                                                                             \
		memory[1] = next_random();                                                                             \
		__asm__ volatile(instructions "; j" condition " 1f; nop; 1:"                                           \
		                 : "+a"(a), "+b"(b), "+c"(c), "+d"(d)                                                  \
		                 : "S"(memory)                                                                         \
		                 : "cc", "memory", "xmm0", "xmm1");                                                    \
		branch_on(a + 3 * b + 5 * c + 7 * d + 11 * memory[0] + 13 * memory[1]);                                \
	} while (0)

#define CHECK_VECTOR(instructions)                                                                                     \
	CHECK("movq %%rax, %%xmm0; pinsrq $1, %%rbx, %%xmm0; movdqa (%%rsi), %%xmm1;" instructions                     \
	      "; movdqa %%xmm0, (%%rsi); test %%eax, %%eax",                                                           \
	      "s")

/* Each call uses a page that the burst has not yet copied, as the first access to it. */
static TRACED uint64_t *fresh_memory(void)
{
	static _Alignas(4096) uint64_t pages[64][512];
	static unsigned next;
	return pages[next++ % 64];
}

static TRACED void integer_work(void)
{
	uint64_t *memory = fresh_memory();
	CHECK("cmp %%rbx, %%rax; mov (%%rsi), %%rcx", "l");
	CHECK("cmp %%rbx, %%rax; mov %%rcx, (%%rsi)", "b");
	CHECK("add %%rax, (%%rsi); adc 8(%%rsi), %%rbx", "c");
	CHECK("sub %%eax, (%%rsi); sbb %%ebx, 8(%%rsi)", "le");
	CHECK("cmp %%rbx, %%rax; incl (%%rsi)", "c");
	CHECK("test %%rax, %%rax; shlq %%cl, (%%rsi)", "s");
	CHECK("cmp %%rbx, %%rax; rolw %%cl, (%%rsi)", "c");
	CHECK("cmp %%rbx, %%rax; rcrq $5, (%%rsi)", "c");
	CHECK("test %%rax, %%rax; shld %%cl, %%rax, (%%rsi)", "s");
	CHECK("cmp %%rbx, %%rax; cmovl (%%rsi), %%ecx; seta 8(%%rsi)", "g");
	CHECK("imulq (%%rsi)", "o");
	CHECK("or $1, %%rbx; xor %%edx, %%edx; div %%rbx; test %%edx, %%edx", "p");
	CHECK("and $127, %%ecx; btc %%rcx, (%%rsi)", "c");
	CHECK("or $256, %%rax; bsr %%rax, %%rbx; bswap %%ecx; bsf %%rax, %%rdx", "z");
	CHECK("or $256, %%rax; tzcnt %%rax, %%rbx; lzcnt (%%rsi), %%ecx", "z");
	CHECK("and $3, %%eax; tzcnt %%eax, %%ebx; test %%eax, %%eax", "z");
	CHECK("crc32q (%%rsi), %%rax; test %%eax, %%eax", "p");
	CHECK("lock xadd %%rax, (%%rsi)", "c");
	CHECK("mov (%%rsi), %%rax; and $1, %%ecx; add %%rcx, %%rax; lock cmpxchg %%rbx, (%%rsi)", "z");
	CHECK("mov (%%rsi), %%eax; and $1, %%ecx; add %%ecx, %%eax; lock cmpxchg %%ebx, (%%rsi)", "z");
	CHECK("lock cmpxchg16b (%%rsi)", "z");
	CHECK("cmp %%rbx, %%rax; push %%rax; pop %%rcx; xchg %%rdx, (%%rsi)", "a");
}

static TRACED void vector_work(void)
{
	uint64_t *memory = fresh_memory();
	CHECK_VECTOR("pshufb %%xmm1, %%xmm0; pmaddwd (%%rsi), %%xmm0");
	CHECK_VECTOR("pminub %%xmm1, %%xmm0; pcmpeqb %%xmm1, %%xmm0; pmovmskb %%xmm0, %%ecx");
	CHECK_VECTOR("pcmpistri $0x1a, %%xmm1, %%xmm0");
	CHECK_VECTOR("palignr $5, %%xmm1, %%xmm0; packusdw %%xmm0, %%xmm0");
	CHECK_VECTOR("cvtsi2sd %%rax, %%xmm0; cvtsi2sd %%rbx, %%xmm1; divsd %%xmm1, %%xmm0; cvttsd2si %%xmm0, %%rcx");
	CHECK_VECTOR("cvtdq2ps %%xmm0, %%xmm0; sqrtps %%xmm0, %%xmm0; cvtps2dq %%xmm0, %%xmm0");
	CHECK("movq %%rax, %%xmm0; ucomisd (%%rsi), %%xmm0", "a");
}

static TRACED void first_access_is_atomic(void)
{
	for (int round = 0; round < 64; round++) {
		branch_on(__atomic_fetch_add(fresh_memory(), next_random(), __ATOMIC_SEQ_CST));
		branch_on(__atomic_exchange_n(fresh_memory(), next_random(), __ATOMIC_SEQ_CST));
	}
}

static TRACED void ordinary_work(void)
{
	for (int round = 0; round < 10; round++) {
		integer_work();
		vector_work();
		char *to = (char *)fresh_memory() + 4090, *from = (char *)fresh_memory();
		size_t size = next_random() % 6;
		__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
		branch_on(thread_local_word += next_random() + (uint8_t)to[-1]);
	}
	first_access_is_atomic();
}

/* What the host's CPU runs for the emulator, mixed with what the emulator runs itself. */
static TRACED void lone_work(void)
{
	static const uint64_t constant[4] = {0x0123456789abcdef, 7, 11, 13};
	uint64_t *memory = fresh_memory();
	CHECK("popcnt %%rbx, %%rcx", "z");
	CHECK("cmp %%rbx, %%rax; fildq (%%rsi); fsin; fstpl (%%rsi)", "l");
	CHECK("fildl (%%rsi); fildl 4(%%rsi); add %%rax, %%rbx; fcomip; fisttpq 8(%%rsi)", "a");
	CHECK_VECTOR("cvtdq2ps %%xmm0, %%xmm0; rcpps %%xmm0, %%xmm0; dpps $0xf1, %%xmm0, %%xmm0");
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
		return;
	CHECK("cmp %%rbx, %%rax; mulx (%%rsi), %%rcx, %%rdx; shlx %%rax, %%rbx, %%rbx", "b");
	CHECK("and $1, %%ecx; andn (%%rsi,%%rcx,8), %%rax, %%rbx; rorx $9, 4(%%rsi), %%edx", "s");
	CHECK("push %%rax; pdep (%%rsp), %%rbx, %%rcx; pop %%rax; blsr %%rax, %%rax", "c");
	CHECK("popcnt %%fs:0x28, %%rcx; movbe %%rcx, (%%rsi)", "z");
	CHECK_VECTOR("vpaddq %%xmm1, %%xmm1, %%xmm0; vpbroadcastb %%xmm0, %%ymm1; vzeroupper; paddb %%xmm1, %%xmm0");
	/* The upper half outlives an SSE instruction. */
	CHECK_VECTOR("vinserti128 $1, %%xmm1, %%ymm0, %%ymm0; pxor %%xmm0, %%xmm0; vextracti128 $1, %%ymm0, %%xmm0");
	CHECK_VECTOR("vpblendvb %%xmm1, (%%rsi), %%xmm0, %%xmm0; vptest %%xmm1, %%xmm0; setc %%cl");
	CHECK_VECTOR("vmovdqu %%ymm0, 4080(%%rsi); vpaddb 4088(%%rsi), %%xmm1, %%xmm0; vzeroupper");
	CHECK_VECTOR("vzeroall");
	uint64_t sum;
	__asm__("pext %1, %2, %0" : "=r"(sum) : "m"(constant[0]), "r"(next_random()));
	branch_on(sum);
	if (!__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512bw"))
		return;
	CHECK_VECTOR(
		"vprolq $7, %%xmm1, %%xmm17; add %%rax, %%rbx; vpternlogd $0x96, (%%rsi)%{1to4%}, %%xmm17, %%xmm0");
	CHECK_VECTOR("kmovd %%ecx, %%k1; vmovdqu8 %%xmm0, (%%rsi)%{%%k1%}; vpcmpub $1, (%%rsi), %%xmm1, %%k2;"
	             "kmovd %%k2, %%edx; movdqa (%%rsi), %%xmm0");
	CHECK_VECTOR("vpbroadcastq %%rdx, %%zmm20; vmovdqa64 %%zmm20, 64(%%rsi); paddq 112(%%rsi), %%xmm0");
}

static TRACED void library_work(void)
{
	static char text[600], copy[600];
	for (int round = 0; round < 10; round++) {
		lone_work();
		size_t size = next_random() % sizeof(text);
		memset(text, 'a' + round, size);
		text[size] = '\0';
		memmove(copy, text, size / 2);
		branch_on(strlen(text) + (uint64_t)(memcmp(text, copy, size) > 0) + (strchr(copy, 'c') != NULL));
	}
}

static TRACED void machine_dependent_work(void)
{
	uint64_t *memory = fresh_memory();
	for (int round = 0; round < 8; round++) {
		CHECK("mov $1, %%eax; cpuid; test %%ecx, %%ecx", "s");
		CHECK("stmxcsr (%%rsi); test %%eax, %%eax", "s");
		CHECK("movq %%rax, %%mm0; paddb (%%rsi), %%mm0; movq %%mm0, %%rbx; emms; test %%eax, %%eax", "s");
		CHECK("popcnt %%rsp, %%rcx", "z");
		if (__builtin_cpu_supports("avx2"))
			CHECK_VECTOR("pxor %%xmm1, %%xmm1; vpgatherdd %%xmm0, (%%rsi,%%xmm1), %%xmm15");
		branch_on((uint64_t)syscall(SYS_getpid));
	}
}

/* Real time may pass between a leg and its check, so no branch here depends on it. */
static TRACED void clock_work(void)
{
	for (int round = 0; round < 150; round++) {
		__asm__ volatile("rdtsc; lfence; rdtscp" : : : "rax", "rcx", "rdx");
		/* In the vdso. clock_gettime() there would start again for ever when it is stepped slowly. */
		branch_on(time(NULL) > 1700000000);
	}
}

/* Each value is in its register from before the system call, where the leg starts, and reaches a branch another way. */
#define CHECK_CARRIED(before, after)                                                                                   \
	CHECK(before "; mov $39, %%eax; push %%r11; syscall; pop %%r11;" after "; test $1, %%al", "z")

static TRACED void carried_work(void)
{
	for (int round = 0; round < 12; round++) {
		uint64_t *memory = fresh_memory();
		CHECK_CARRIED("movq %%rbx, %%xmm0", "movq %%xmm0, %%rax");
		CHECK_CARRIED("movq %%rbx, %%xmm0", "movq %%xmm0, (%%rsi); mov (%%rsi), %%rax");
		CHECK_CARRIED("movq %%rbx, %%xmm0",
		              "movq %%xmm0, (%%rsi); jmp 2f; 2: movb $0, 7(%%rsi); jmp 3f; 3: mov (%%rsi), %%rax");
		CHECK_CARRIED("movq %%rbx, %%xmm0", "movq %%xmm0, %%rax; and $8, %%eax; mov (%%rsi,%%rax), %%rax");
		CHECK_CARRIED("pinsrq $1, %%rbx, %%xmm0", "cvtsi2sd %%edx, %%xmm0; pextrq $1, %%xmm0, %%rax");
		CHECK_CARRIED("pinsrq $1, %%rbx, %%xmm0", "movlps (%%rsi), %%xmm0; pextrq $1, %%xmm0, %%rax");
		CHECK_CARRIED("cvtsi2sd %%ebx, %%xmm0",
		              "pxor %%xmm1, %%xmm1; ucomisd %%xmm0, %%xmm1; inc %%edx; setc %%al");
		CHECK_CARRIED("fildl (%%rsi)", "fistpl 8(%%rsi); mov 8(%%rsi), %%eax");
		if (__builtin_cpu_supports("avx2"))
			CHECK_CARRIED("vpbroadcastq (%%rsi), %%ymm0",
			              "pxor %%xmm0, %%xmm0; vextracti128 $1, %%ymm0, %%xmm0; movq %%xmm0, %%rax");
		if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
			CHECK_CARRIED("vpbroadcastb (%%rsi), %%ymm18",
			              "mov $2, %%eax; kmovd %%eax, %%k2; vmovdqu8 (%%rsi), %%ymm18%{%%k2%};"
			              "knotd %%k2, %%k2; vpcmpeqb (%%rsi), %%ymm18, %%k1%{%%k2%}; kmovd %%k1, %%eax");
		if (__builtin_cpu_supports("avx512f"))
			CHECK_CARRIED("kmovw %%ebx, %%k1", "kmovw %%k1, %%eax");
	}
}

/* As glibc's memcmp does it. */
static TRACED void masked_comparison_work(void)
{
	uint64_t *memory = fresh_memory();
	for (int round = 0; round < 100; round++)
		CHECK("movzbl %%cl, %%ecx; kmovd %%ecx, %%k2; vmovdqu8 (%%rsi), %%ymm18%{%%k2%};"
		      "vpcmpnequb 1(%%rsi), %%ymm18, %%k1%{%%k2%}; kmovd %%k1, %%eax; test $1, %%al",
		      "z");
}

/* The sum is unknown, but decides nothing. The other values are made anew. */
static TRACED void floating_point_work(void)
{
	uint64_t *memory = fresh_memory();
	for (int round = 0; round < 300; round++)
		CHECK("jmp 4f; 4: addsd (%%rsi), %%xmm1; movsd %%xmm1, 16(%%rsi); jmp 2f; 2: pxor %%xmm0, %%xmm0; "
		      "cvtsi2sd %%eax, %%xmm0;"
		      "ucomisd (%%rsi), %%xmm0; ja 3f; 3: movsd 8(%%rsi), %%xmm0; ucomisd (%%rsi), %%xmm0",
		      "a");
}

/* Blocks that start with an instruction whose constant lies across the end of a page. */
static TRACED void page_crossing_work(void)
{
	for (int round = 0; round < 300; round++)
		__asm__ volatile(".irp before, 2, 3, 4; jmp 1f; .balign 4096, 0xff; .skip 4096 - \\before, 0xff;"
		                 "1: mov $1, %%eax; .endr"
		                 :
		                 :
		                 : "rax");
}

enum { DISTANT_REGIONS = 16 };

static TRACED uint8_t *first_distant_region(void)
{
	uint8_t *start = mmap(NULL, (DISTANT_REGIONS + 1L) * SHADOW_REGION_SIZE, PROT_READ | PROT_WRITE,
	                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return start + SHADOW_REGION_SIZE - (uintptr_t)start % SHADOW_REGION_SIZE;
}

/* The host's CPU is the first to use each region, while Unicorn is translating the code that follows. */
static TRACED void distant_lone_work(void)
{
	uint8_t *at = first_distant_region();
	for (long region = 0; region < 12; region++)
		at[region * SHADOW_REGION_SIZE] = 1;
	syscall(SYS_getpid);
	__asm__ volatile(".rept 12; popcnt 64(%0), %%rax; jz 1f; nop; 1: add %1, %0; .endr"
	                 : "+r"(at)
	                 : "i"(SHADOW_REGION_SIZE)
	                 : "rax", "cc", "memory");
}

static TRACED void region_crossing_work(void)
{
	uint8_t *at = first_distant_region();
	for (int round = 0; round < 6; round++, at += 2L * SHADOW_REGION_SIZE) {
		uint64_t value = next_random() + ((volatile uint8_t *)at)[-8];
		if (round % 2)
			__asm__ volatile("mov %0, -3(%1)" : : "r"(value), "r"(at) : "memory");
		__asm__ volatile("mov -3(%1), %0" : "=r"(value) : "r"(at) : "memory");
		branch_on(value);
	}
}

/* Rewrites one function: "test %edi, %edi; jz or jnz over a nop; ret". */
static TRACED void changing_code(void)
{
	uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int round = 0; round < 8; round++) {
		memcpy(code, (uint8_t[]){0x85, 0xff, 0x74 + round % 2, 0x01, 0x90, 0xc3}, 6);
		for (int call = 0; call < 200; call++)
			((void (*)(int))code)(call % 3);
	}
}

static uint8_t *guarded_page;

static TRACED void unguard(__attribute__((unused)) int signal)
{
	branch_on(1);
	mprotect(guarded_page, 4096, PROT_READ | PROT_WRITE);
}

static TRACED void faulting_work(void)
{
	guarded_page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){0}, NULL, 8);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = unguard}, NULL);
	for (int round = 0; round < 6; round++) {
		mprotect(guarded_page, 4096, round % 2 ? PROT_READ : PROT_NONE);
		for (int count = 0; count < 30; count++)
			branch_on(next_random());
		*(volatile uint8_t *)guarded_page = 1;
	}
}

static TRACED void skip_instruction(__attribute__((unused)) int signal, __attribute__((unused)) siginfo_t *cause,
                                    void *context)
{
	branch_on(2);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 6;
}

/* Both instructions are 6 bytes long. Only the Xeon Phi has the second. */
static TRACED void faulting_lone_work(void)
{
	struct sigaction action = {.sa_sigaction = skip_instruction, .sa_flags = SA_SIGINFO};
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGILL, &action, NULL);
	for (int round = 0; round < 4; round++) {
		for (int count = 0; count < 30; count++)
			branch_on(next_random());
		if (round % 2)
			__asm__ volatile("aesenc 1(%%rsi), %%xmm0" : : "S"(fresh_memory()) : "xmm0");
		else
			__asm__ volatile(".byte 0x62, 0xf2, 0x7d, 0x48, 0xc8, 0xc0" : : : "xmm0");
	}
}

/* All that a sample would give. */
static struct thread_state state_of(pid_t child)
{
	struct user_regs_struct in = {0};
	ptrace(PTRACE_GETREGS, child, 0, &in);
	return (struct thread_state){{in.rax, in.rdx, in.rcx, in.rbx, in.rsi, in.rdi, in.rbp, in.rsp, in.r8, in.r9,
	                              in.r10, in.r11, in.r12, in.r13, in.r14, in.r15},
	                             in.rip,
	                             in.eflags & ~(1ULL << 16),
	                             in.fs_base};
}

static void predict(pid_t child, struct prediction *prediction)
{
	struct thread_state state = state_of(child);
	child_memory.ranges_expire = 0;
	if (thread_memory_open(&child_memory, child, child) != 0) {
		kill(child, SIGKILL);
		print_message("needs perf_event_open, which is not allowed here\n");
		skip();
	}
	assert_true(outside_command ||
	            thread_memory_find_pointer(&child_memory, state.general[X86_RSP]) == state.fs_base);
	assert_true(emulator_prepare(emulator));
	emulator_run(emulator, &child_memory, &state, BURST_BRANCH_LIMIT, &prediction->leg);
	thread_memory_close(&child_memory);
	prediction->matched = prediction->passes = 0;
	prediction->is_over = false;
}

/* Runs one instruction, and says whether it was a taken branch. `*pc` is 0 once the child has gone. */
static bool step(pid_t child, uint64_t *pc, struct branch *taken)
{
	uint64_t from = *pc;
	long bytes[2] = {ptrace(PTRACE_PEEKTEXT, child, from, 0), ptrace(PTRACE_PEEKTEXT, child, from + 8, 0)};
	int status, signal = 0;
	do {
		ptrace(PTRACE_SINGLESTEP, child, 0, (long)signal);
		assert_int_equal(waitpid(child, &status, 0), child);
	} while (WIFSTOPPED(status) && (signal = WSTOPSIG(status)) != SIGTRAP);
	*pc = state_of(child).pc;
	ZydisDecoder decoder;
	ZydisDecodedInstruction instruction;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	assert_true(ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, sizeof(bytes), &instruction)));
	*taken = (struct branch){{from}, {*pc}};
	if (instruction.meta.category == ZYDIS_CATEGORY_COND_BR)
		return *pc != from + instruction.length;
	return instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
}

static void check_branch(struct prediction *prediction, struct branch taken, struct outcome *outcome)
{
	if (prediction->matched == prediction->leg.count)
		return;
	struct branch expected = prediction->leg.branches[prediction->matched++];
	outcome->branches++;
	if (expected.from.value == taken.from.value && expected.to.value == taken.to.value)
		return;
	print_error("branch %zu: emulated %#lx -> %#lx, but ran %#lx -> %#lx\n", prediction->matched - 1,
	            expected.from.value, expected.to.value, taken.from.value, taken.to.value);
	outcome->wrong++;
	prediction->is_over = true;
}

/* Does as the breakpoint would, before the instruction at `pc`. */
static void check_sequel(pid_t child, uint64_t pc, struct prediction *prediction, struct outcome *outcome)
{
	const struct leg *leg = &prediction->leg;
	prediction->is_over |= !leg->sequel.address && prediction->matched == leg->count;
	if (prediction->is_over || pc != leg->sequel.address || prediction->passes++ < leg->sequel.passes)
		return;
	assert_int_equal(prediction->matched, leg->count);
	assert_true(!leg->sequel.stack_pointer || leg->sequel.stack_pointer == state_of(child).general[X86_RSP]);
	outcome->sequels++;
	prediction->is_over = true;
}

/* Steps the stopped child, with a new leg as soon as the last is used up. */
static void compare(pid_t child, size_t steps, struct outcome *outcome)
{
	static struct prediction prediction;
	struct branch taken;
	prediction.is_over = true;
	for (uint64_t pc = state_of(child).pc, before = 0; pc && steps; steps--) {
		/* A repeated string instruction is stepped once for each round, but meets its breakpoint once. */
		if (!prediction.is_over && pc != before)
			check_sequel(child, pc, &prediction, outcome);
		if (prediction.is_over) {
			predict(child, &prediction);
			outcome->ends[prediction.leg.end]++;
			check_sequel(child, pc, &prediction, outcome);
		}
		before = pc;
		if (step(child, &pc, &taken))
			check_branch(&prediction, taken, outcome);
	}
}

static pid_t start_traced(void (*work)(void))
{
	pid_t child = fork();
	if (child == 0) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
			_exit(1);
		kill(getpid(), SIGSTOP);
		for (int page = 0; page < 64; page++)
			*(volatile uint64_t *)fresh_memory() = 0;
		work();
		syscall(SYS_exit_group, 0);
	}
	int status;
	waitpid(child, &status, 0);
	if (!WIFSTOPPED(status)) {
		print_message("needs ptrace, which is not allowed here\n");
		skip();
	}
	return child;
}

static struct outcome check_work(void (*work)(void))
{
	struct outcome outcome = {0};
	struct rusage before, after;
	getrusage(RUSAGE_CHILDREN, &before);
	compare(start_traced(work), SIZE_MAX, &outcome);
	getrusage(RUSAGE_CHILDREN, &after);
	outcome.page_faults = (size_t)(after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt);
	assert_int_equal(outcome.wrong, 0);
	return outcome;
}

TEST(bursts_equal_single_stepping)
{
	struct outcome outcome = check_work(ordinary_work);
	assert_true(outcome.branches > 5000 && outcome.ends[BURST_FULL] >= 10);
	assert_in_range(outcome.ends[BURST_AT_FAULT], 0, outcome.page_faults);
}

TEST(bursts_go_on_through_avx_x87_and_bit_instructions)
{
	struct outcome outcome = check_work(library_work);
	assert_true(outcome.branches > 1000 && outcome.ends[BURST_FULL] >= 1);
	assert_in_range(outcome.ends[BURST_AT_FAULT], 0, outcome.page_faults);
	/* The dynamic linker's XSAVE, where a function is first called. */
	assert_in_range(outcome.ends[BURST_AT_UNSUPPORTED], 0, 40);
}

TEST(an_instruction_that_faults_on_the_host_ends_the_burst)
{
	/* cmocka has taken the signals that the shared emulator handled. */
	emulator_free(emulator);
	assert_succeeds(emulator_new(&emulator));
	assert_true(check_work(faulting_lone_work).ends[BURST_AT_FAULT] >= 4);
}

TEST(bursts_end_before_what_only_the_machine_knows)
{
	struct outcome outcome = check_work(machine_dependent_work);
	assert_int_equal(outcome.ends[BURST_FULL], 0);
	assert_true(outcome.branches > 200 && outcome.ends[BURST_AT_UNSUPPORTED] >= 24 && outcome.sequels >= 32);
	assert_true(outcome.ends[BURST_AT_SYSTEM_CALL] >= 8);
}

TEST(bursts_go_on_through_clock_reads)
{
	assert_true(check_work(clock_work).ends[BURST_FULL] >= 1);
}

TEST(no_branch_is_taken_on_a_register_that_samples_lack)
{
	assert_true(check_work(carried_work).ends[BURST_AT_UNSUPPORTED] >= 12 * 8);
}

TEST(unknown_values_that_decide_nothing_end_no_leg)
{
	struct outcome outcome = check_work(floating_point_work);
	assert_true(outcome.ends[BURST_FULL] >= 4 && outcome.ends[BURST_AT_UNSUPPORTED] <= outcome.ends[BURST_FULL]);
	if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
		assert_in_range(check_work(masked_comparison_work).ends[BURST_AT_UNSUPPORTED], 0, 1);
}

/* As thread-local storage is, where the base of FS was not found. */
TEST(unknown_values_are_followed_at_the_end_of_the_address_space)
{
	struct unknown_values unknown = {0};
	unknown_values_start(&unknown);
	unknown_values_note_store(&unknown, (uint64_t)-8, 4);
	assert_true(unknown_values_follow(
		&unknown, &(struct instruction_effect){register_run(SET_VECTORS, 1), .stores = true}, 1));
	unknown_values_note_load(&unknown, (uint64_t)-8, 4);
	assert_false(unknown_values_follow(&unknown, &(struct instruction_effect){.loads = true, .steers = true}, 1));
	unknown_values_free(&unknown);
}

TEST(bursts_go_on_across_the_end_of_a_page)
{
	assert_true(check_work(page_crossing_work).ends[BURST_FULL] >= 2);
}

TEST(bursts_go_on_into_distant_memory)
{
	emulator_free(emulator);
	assert_succeeds(emulator_new(&emulator));
	/* Bound here, so that the child does not meet the dynamic linker's XSAVE. */
	assert_true(syscall(SYS_getpid) > 0 && kill(getpid(), 0) == 0);
	struct outcome outcome = check_work(distant_lone_work);
	assert_true(outcome.branches >= 10);
	assert_int_equal(outcome.ends[BURST_AT_UNSUPPORTED], 0);
	assert_in_range(outcome.ends[BURST_AT_FAULT], 0, outcome.page_faults + 12);
	assert_true(check_work(region_crossing_work).branches >= 10);
}

TEST(rewritten_code_is_translated_again)
{
	assert_true(check_work(changing_code).branches > 4000);
}

TEST(bursts_end_at_protected_pages)
{
	assert_true(check_work(faulting_work).ends[BURST_AT_FAULT] >= 6);
}

static void run_outside_command(void)
{
	execvp(outside_command[0], outside_command);
}

/* Lets the program run for 10 ms at a time, and steps 5,000 instructions in between. */
TEST(bursts_of_another_program_equal_single_stepping)
{
	struct outcome outcome = {0};
	pid_t child = start_traced(run_outside_command);
	for (int status = 0; ptrace(PTRACE_CONT, child, 0, 0) == 0;) {
		usleep(10000);
		kill(child, SIGSTOP);
		if (waitpid(child, &status, 0) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP)
			compare(child, 5000, &outcome);
	}
	print_message("%zu branches compared, %zu bursts wrong\n", outcome.branches, outcome.wrong);
	assert_true(outcome.branches > 0 && outcome.wrong == 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bursts_equal_single_stepping),
		cmocka_unit_test(bursts_go_on_through_avx_x87_and_bit_instructions),
		cmocka_unit_test(an_instruction_that_faults_on_the_host_ends_the_burst),
		cmocka_unit_test(bursts_end_before_what_only_the_machine_knows),
		cmocka_unit_test(bursts_go_on_through_clock_reads),
		cmocka_unit_test(no_branch_is_taken_on_a_register_that_samples_lack),
		cmocka_unit_test(unknown_values_that_decide_nothing_end_no_leg),
		cmocka_unit_test(unknown_values_are_followed_at_the_end_of_the_address_space),
		cmocka_unit_test(bursts_go_on_across_the_end_of_a_page),
		cmocka_unit_test(bursts_go_on_into_distant_memory),
		cmocka_unit_test(rewritten_code_is_translated_again),
		cmocka_unit_test(bursts_end_at_protected_pages),
	};
	const struct CMUnitTest outside[] = {cmocka_unit_test(bursts_of_another_program_equal_single_stepping)};
	outside_command = argv + 1;
	assert_succeeds(emulator_new(&emulator));
	int failures =
		argc > 1 ? cmocka_run_group_tests(outside, NULL, NULL) : cmocka_run_group_tests(tests, NULL, NULL);
	emulator_free(emulator);
	thread_memory_free(&child_memory);
	return failures;
}

#else

int main(void)
{
	print_message("Software bursts are only for x86-64.\n");
	return 0;
}

#endif
