/* The registers of an x86-64 thread that is stopped under ptrace. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct thread_state {
	uint64_t general[16]; /* By DWARF's numbers. */
	uint64_t pc, flags, code_segment, stack_segment, fs_base, gs_base;
	uint64_t vectors[16][2];
	uint32_t vector_control;
};

/* False for a thread that has gone, is in a system call, or does not run x86-64 code. */
bool thread_state_read(pid_t tid, struct thread_state *state);
/* Where the thread's system call has just failed with EINTR, lets it start again unless a signal handler runs. */
void thread_undo_interruption(pid_t tid);
