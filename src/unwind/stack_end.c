#include "unwind/stack_end.h"

static const struct {
	const char *key, *text, *cure;
} ends[STACK_END_COUNT] = {
	[STACK_COMPLETE] = {"complete", "are complete"},
	[STACK_AS_RECORDED] = {"as_recorded", "end where the recorded chain does"},
	[STACK_NOT_RECORDED] = {"not_recorded", "have no recorded callers in user code"},
	[STACK_CUT] = {"cut", "were cut"},
	[STACK_SHORT_COPY] = {"short_copy",
                              "end where the kernel could not copy more, as at a page that was never touched",
                              "--call-graph fp reads only the frames"},
	[STACK_OTHER_STACK] = {"other_stack", "end in a signal handled on an alternate stack",
                               "--call-graph fp follows both stacks"},
	[STACK_NO_MAPPING] = {"no_mapping", "reach an address in no known code"},
	[STACK_NO_BINARY] = {"no_binary", "end in a binary that was not found",
                             "put it back at its path, or name a copy of the system with --symfs"},
	[STACK_NO_CFI] = {"no_cfi", "end in code without unwind information or a frame pointer",
                          "build it with -fasynchronous-unwind-tables, or install its debug file"},
	[STACK_GUESSED] = {"guessed", "may lack a caller of code without unwind information",
                           "build it with -fasynchronous-unwind-tables"},
	[STACK_BAD_CFI] = {"bad_cfi", "end at malformed unwind information"},
	[STACK_NO_REGISTER] = {"no_register", "need a register that was not sampled",
                               "record without --user-regs, to sample them all"},
	[STACK_BAD_FRAME] = {"bad_frame", "end where the registers or the stack contradict the unwind rules"},
	[STACK_NO_FRAME_POINTER] = {"no_frame_pointer", "end in code without a frame pointer",
                                    "use --call-graph dwarf, or build it with -fno-omit-frame-pointer"},
	[STACK_MISSING_CALLER] = {"missing_caller", "skip the caller of a function that had not set its frame pointer",
                                  "use --call-graph dwarf"},
	[STACK_OTHER_ARCH] = {"other_arch", "are of code other than x86-64 and arm64", "use --call-graph fp"},
	[STACK_KERNEL_LIMIT] = {"kernel_limit", "reached the kernel's limit on frames",
                                "raise the sysctl kernel.perf_event_max_stack"},
	[STACK_HARDWARE_LIMIT] = {"hardware_limit", "filled the branch record", "use --call-graph dwarf"},
	[STACK_DEPTH_LIMIT] = {"depth_limit", "were cut by --max-stack", "raise it"},
	[STACK_RETURNED] = {"returned", "end at a return that had already run when the hardware took the registers",
                            "record with -e cpu-clock"},
	[STACK_RED_ZONE] = {"red_zone", "need a value below the stack pointer, which is not sampled"},
	[STACK_LATE_REGISTERS] = {"late_registers",
                                  "were unwound from registers later than the address, so their callers may be wrong",
                                  "record with -e cpu-clock, or on Intel with hotfield or perf's --intr-regs"},
};

const char *stack_end_key(enum stack_end end)
{
	return ends[end].key;
}

const char *stack_end_text(enum stack_end end)
{
	return ends[end].text;
}

const char *stack_end_cure(enum stack_end end)
{
	return ends[end].cure;
}
