/* Why a stack has no more frames, or lacks some. */
#pragma once

enum stack_end {
	STACK_COMPLETE,         /* It reaches the start of the thread. */
	STACK_AS_RECORDED,      /* The kernel or the hardware walked it, and did not say why it stopped. */
	STACK_NOT_RECORDED,     /* The sample has no chain, or no user registers and stack. */
	STACK_CUT,              /* The copy of the stack is as large as was asked, and ends before the stack does. */
	STACK_SHORT_COPY,       /* The kernel copied less than was asked, and than is needed. */
	STACK_OTHER_STACK,      /* A signal handler on an alternate stack: its callers were not copied. */
	STACK_NO_MAPPING,       /* An address lies in no code that the recording knows of. */
	STACK_NO_BINARY,        /* The binary was not found. */
	STACK_NO_CFI,           /* The code has neither unwind information nor a frame pointer. */
	STACK_GUESSED,          /* It is complete, but a frame pointer was followed out of code that does not set it. */
	STACK_BAD_CFI,          /* Its unwind information is malformed. */
	STACK_NO_REGISTER,      /* A rule needs a register that was not sampled. */
	STACK_BAD_FRAME,        /* The registers or the stack contradict the rules. */
	STACK_NO_FRAME_POINTER, /* A recorded chain ends in code without a frame pointer. */
	STACK_MISSING_CALLER,   /* A recorded chain passes through such code, and so skips its caller. */
	STACK_OTHER_ARCH,       /* There is no unwinder for the architecture, or for a 32-bit task. */
	STACK_KERNEL_LIMIT,     /* The kernel stopped at perf_event_max_stack. */
	STACK_HARDWARE_LIMIT,   /* The branch record was full. */
	STACK_DEPTH_LIMIT,      /* The caller's limit on frames. */
	STACK_RETURNED,         /* A precise sample's registers are from after a return, and no one caller fits. */
	STACK_RED_ZONE,         /* A rule needs a value from below the stack pointer, where the copy starts. */
	STACK_LATE_REGISTERS,   /* It was unwound from registers that are later than the sample's address. */
	STACK_END_COUNT,
};

/* A stable word for data files, such as "cut". */
const char *stack_end_key(enum stack_end end);
/* What follows "31% " in a report, and what to do about it, or NULL. */
const char *stack_end_text(enum stack_end end);
const char *stack_end_cure(enum stack_end end);
