#include "unwind/abi.h"

#define MOV_X8_RT_SIGRETURN 0xd2801168
#define MOV_X8_EXIT 0xd2800ba8
#define POP_X1_X0 0xa8c103e1
#define SVC_0 0xd4000001
#define PUSH_X16_X30 0xa9bf7bf0

/* The instruction `index` places from the window's address; 0, which is none, outside the window. */
static uint32_t instruction(struct code_window code, int index)
{
	uint32_t word = 0;
	int64_t offset = (int64_t)index * 4;
	if (offset >= -(int64_t)code.before.size && offset + 4 <= (int64_t)code.after.size)
		memcpy(&word, code.after.bytes + offset, sizeof(word));
	return word;
}

static bool follows_call(struct code_window code)
{
	uint32_t word = instruction(code, -1);
	bool is_direct = (word & 0xfc000000) == 0x94000000;   /* bl */
	bool is_indirect = (word & 0xfefff000) == 0xd63f0000; /* blr, and its authenticating forms */
	return is_direct || is_indirect;
}

static bool is_signal_trampoline(struct code_window code)
{
	for (int start = 0; start >= -2; start--)
		if (instruction(code, start) == MOV_X8_RT_SIGRETURN && instruction(code, start + 1) == SVC_0)
			return true;
	return false;
}

/* mov x0, x19; cbnz x0; perhaps after a landing pad, which is in the no-ops' space. */
static bool is_context_start(struct code_window code)
{
	int start = (instruction(code, 0) & 0xfffff01f) == 0xd503201f;
	return instruction(code, start) == 0xaa1303e0 && (instruction(code, start + 1) & 0xff00001f) == 0xb5000000;
}

/* The child takes the function and its argument off its new stack, calls it, and exits. */
static bool is_thread_start(struct code_window code)
{
	return instruction(code, -2) == POP_X1_X0 && instruction(code, 0) == MOV_X8_EXIT &&
	       instruction(code, 1) == SVC_0;
}

/* Only the header pushes, in its first instruction of five. */
static unsigned words_pushed_in_stub(struct code_window code)
{
	for (int index = -1; index >= -4; index--)
		if (instruction(code, index) == PUSH_X16_X30)
			return 2;
	return 0;
}

static int words_pushed_outside_frame(struct code_window code)
{
	uint32_t word = instruction(code, 0);
	bool returns = word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff; /* ret, retaa, retab */
	bool signs_or_checks = (word & 0xffffff3f) == 0xd503233f;               /* paciasp, autiasp and key B's */
	bool pushes_record = (word & 0xffc07fff) == 0xa9807bfd;                 /* stp x29, x30, [sp, #-N]! */
	return returns || signs_or_checks || pushes_record ? 0 : -1;
}

const struct unwind_abi unwind_abi_arm64 = {
	.arch = ARCH_ARM64,
	.register_count = 32,
	.stack_pointer = ARM64_SP,
	.frame_pointer = ARM64_FP,
	.link_register = ARM64_LR,
	.address_bits = {48, 47, 42, 39, 36},
	/* struct rt_sigframe: siginfo, then struct ucontext up to uc_mcontext, then its fault address. */
	.signal_context = 128 + 176 + 8,
	.signal_pc_slot = 32,
	.signal_slots = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                         16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
	.follows_call = follows_call,
	.is_signal_trampoline = is_signal_trampoline,
	.is_context_start = is_context_start,
	.is_thread_start = is_thread_start,
	.words_pushed_in_stub = words_pushed_in_stub,
	.words_pushed_outside_frame = words_pushed_outside_frame,
};
