#include "record/bursts/thread_state.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#ifdef __x86_64__

enum { USER_CODE_64 = 0x33, KERNEL_ERESTARTNOHAND = 514 };

static bool is_in_system_call(const struct user_regs_struct *registers)
{
	return (int64_t)registers->orig_rax >= 0;
}

bool thread_state_read(pid_t tid, struct thread_state *state)
{
	struct user_regs_struct in;
	struct user_fpregs_struct floating;
	if (ptrace(PTRACE_GETREGS, tid, 0, &in) != 0 || ptrace(PTRACE_GETFPREGS, tid, 0, &floating) != 0)
		return false;
	*state = (struct thread_state){
		.general = {in.rax, in.rdx, in.rcx, in.rbx, in.rsi, in.rdi, in.rbp, in.rsp, in.r8, in.r9, in.r10,
	                    in.r11, in.r12, in.r13, in.r14, in.r15},
		.pc = in.rip,
		.flags = in.eflags,
		.code_segment = in.cs,
		.stack_segment = in.ss,
		.fs_base = in.fs_base,
		.gs_base = in.gs_base,
		.vector_control = floating.mxcsr,
	};
	memcpy(state->vectors, floating.xmm_space, sizeof(state->vectors));
	return in.cs == USER_CODE_64 && !is_in_system_call(&in);
}

void thread_undo_interruption(pid_t tid)
{
	struct user_regs_struct registers;
	if (ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0 || !is_in_system_call(&registers))
		return;
	/* An interrupted close() has closed all the same. */
	if ((int64_t)registers.rax != -EINTR || registers.orig_rax == SYS_close)
		return;
	registers.rax = (uint64_t)-KERNEL_ERESTARTNOHAND;
	ptrace(PTRACE_SETREGS, tid, 0, &registers);
}

#else

bool thread_state_read(__attribute__((unused)) pid_t tid, __attribute__((unused)) struct thread_state *state)
{
	return false;
}

void thread_undo_interruption(__attribute__((unused)) pid_t tid)
{
}

#endif
