#include "unwind/abi.h"

#define HAS(code, offset, literal) code_has(code, offset, literal, sizeof(literal) - 1)

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define PUSH_RBP "\x55"
#define MOV_RSP_RBP "\x48\x89\xe5"
#define PUSH_MEMORY "\xff\x35"
#define CLEAR_EBP "\x31\xed"
#define SYSCALL "\x0f\x05"

/* Of a ModRM byte and what follows it. */
static size_t operand_length(const uint8_t *operand, size_t available)
{
	unsigned mode = operand[0] >> 6, base = operand[0] & 7;
	if (mode == 3)
		return 1;
	bool has_sib = base == 4;
	if (has_sib && available > 1)
		base = operand[1] & 7;
	return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static bool follows_call(struct code_window code)
{
	if (HAS(code, -5, "\xe8"))
		return true;
	for (size_t length = 2; length <= 7 && length <= code.before.size; length++) {
		const uint8_t *call = code.after.bytes - length;
		if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 && operand_length(call + 1, length - 1) == length - 1)
			return true;
	}
	return false;
}

/* rt_sigreturn's number is moved to %rax or %eax. */
static bool is_signal_trampoline(struct code_window code)
{
	return HAS(code, 0, "\x48\xc7\xc0\x0f\0\0\0" SYSCALL) || HAS(code, 0, "\xb8\x0f\0\0\0" SYSCALL) ||
	       HAS(code, -5, "\xc0\x0f\0\0\0" SYSCALL) || HAS(code, -5, "\xb8\x0f\0\0\0" SYSCALL) ||
	       HAS(code, -7, "\xc0\x0f\0\0\0" SYSCALL) || HAS(code, -7, "\xb8\x0f\0\0\0" SYSCALL);
}

/* glibc's starts with mov %rbx,%rsp. Go's is a call between two no-ops, and then padding. */
static bool is_context_start(struct code_window code)
{
	bool is_goexit = HAS(code, -1, "\x90\xe8") && HAS(code, 5, "\x90\xcc");
	return is_goexit || HAS(code, 0, "\x48\x89\xdc") || HAS(code, 0, ENDBR64 "\x48\x89\xdc");
}

/* The child comes out of the system call, clears %ebp as the ABI asks of the outermost frame, and after the call
 * moves the number of exit to %al or %eax. */
static bool is_thread_start(struct code_window code)
{
	const uint8_t *call = code.before.size ? memmem(code.before.bytes, code.before.size, SYSCALL, 2) : NULL;
	if (!call || !memmem(call, (size_t)(code.after.bytes - call), CLEAR_EBP, 2))
		return false;
	for (int offset = 0; offset < CODE_WINDOW_BEFORE; offset++)
		if (HAS(code, offset, "\xb0\x3c") || HAS(code, offset, "\xb8\x3c\0\0\0"))
			return true;
	return false;
}

/* A lazy entry pushes its index and jumps to the header, which pushes one more word. */
static unsigned words_pushed_in_stub(struct code_window code)
{
	if (HAS(code, -6, PUSH_MEMORY))
		return 2;
	bool jumps_to_header = HAS(code, 0, "\xe9") || HAS(code, 0, "\xf2\xe9");
	return HAS(code, 0, PUSH_MEMORY) || (jumps_to_header && HAS(code, -5, "\x68"));
}

static int words_pushed_outside_frame(struct code_window code)
{
	if (HAS(code, 0, "\xc3") || HAS(code, 0, PUSH_RBP MOV_RSP_RBP) || HAS(code, 0, ENDBR64 PUSH_RBP))
		return 0;
	return HAS(code, -1, PUSH_RBP MOV_RSP_RBP) ? 1 : -1;
}

const struct unwind_abi unwind_abi_x86_64 = {
	.arch = ARCH_X86_64,
	.register_count = 16,
	.stack_pointer = X86_RSP,
	.frame_pointer = X86_RBP,
	.link_register = NO_LINK_REGISTER,
	/* struct ucontext's uc_mcontext: r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip. */
	.signal_context = 40,
	.signal_pc_slot = 16,
	.signal_slots = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7},
	.follows_call = follows_call,
	.is_signal_trampoline = is_signal_trampoline,
	.is_context_start = is_context_start,
	.is_thread_start = is_thread_start,
	.words_pushed_in_stub = words_pushed_in_stub,
	.words_pushed_outside_frame = words_pushed_outside_frame,
};
