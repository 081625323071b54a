/* Stops one running thread for a moment, without its knowing.
 *
 * PTRACE_INTERRUPT would race with the thread's next system call, and cut it short. So a one-shot timer that only
 * fires in user mode sends the thread a harmless signal, which ptrace intercepts. The thread is traced only for
 * that moment, so signals, job control, fork and exec otherwise go their usual way, whatever becomes of the recorder.
 *
 * Call it on a thread that then exits: that alone lets go of a tracee that has blocked without waking it. */
#pragma once
#include "record/bursts/thread_state.h"

enum stop_result {
	STOP_HELD,
	STOP_MISSED,
	STOP_SIGNALLED, /* Given up, for a signal of the program's own. */
	STOP_FORBIDDEN,
};

/* The thread first runs for `delay` more nanoseconds. SIGALRM must have a handler, without SA_RESTART. */
enum stop_result thread_stop(pid_t tid, uint64_t delay, struct thread_state *state);
/* After STOP_HELD. */
void thread_release(pid_t tid);
