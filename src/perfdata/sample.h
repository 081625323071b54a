/* One sample, parsed in place: its arrays point into the recording's bytes, and last only as long as the visit. */
#pragma once
#include "base/address.h"
#include "base/arch.h"
#include "base/cursor.h"
#include "perfdata/format.h"

/* What takes an event's samples. */
enum sampler {
	SAMPLER_INTERRUPT,     /* A timer or a counter's overflow: `ip` is about to run. */
	SAMPLER_IN_PLACE,      /* A fault, a tracepoint or Arm SPE: exact, although no sample is marked so. */
	SAMPLER_PEBS,          /* Intel's hardware. */
	SAMPLER_IBS_IF_MARKED, /* Other x86 hardware: AMD's IBS where a sample is marked exact, else an interrupt. */
};

/* What a recording counted. */
struct event {
	const char *name;            /* As perf shows it: "cycles:u". Untrusted text. */
	uint32_t index;              /* In recording->events. */
	struct perf_event_attr attr; /* Fields that the file does not have are zero. */
	uint64_t lost;               /* Samples that the kernel dropped. */
	enum sampler sampler;
};

/* Its period is in nanoseconds. */
static inline bool event_is_timer(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* What a recording without call graphs keeps of the stack: enough for the callers that passed a pointer. */
enum { STACK_TOP_SIZE = 512 };

/* Whether its stack copies are meant to be unwound to their end. perf asks for a call chain beside those. */
static inline bool event_copies_whole_stacks(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER &&
	       (attr->sample_type & PERF_SAMPLE_CALLCHAIN || attr->sample_stack_user != STACK_TOP_SIZE);
}

/* A record's place in the order of events: by time, then by position in the input. Where some records of a
 * recording have no time, `time` is 0 in all. */
struct moment {
	uint64_t time, position;
};

static inline bool moment_before(struct moment a, struct moment b)
{
	return a.time != b.time ? a.time < b.time : a.position < b.position;
}

/* 64-bit words that need not be aligned. */
struct words {
	const uint8_t *bytes;
	size_t count;
};

static inline uint64_t word_at(struct words words, size_t index)
{
	uint64_t word;
	memcpy(&word, words.bytes + index * sizeof(word), sizeof(word));
	return word;
}

struct branch {
	runtime_addr from, to;
	uint64_t flags; /* The bit-fields of struct perf_branch_entry: mispredicted is bit 0, predicted bit 1, ... */
};

/* The latest first. */
struct branches {
	const uint8_t *bytes;
	size_t count;
};

static inline struct branch branch_at(struct branches branches, size_t index)
{
	struct branch branch;
	memcpy(&branch, branches.bytes + index * sizeof(branch), sizeof(branch));
	return branch;
}

/* As the kernel wrote them; see sample_registers(). */
struct sampled_registers {
	struct words words; /* None where they were not sampled. */
	uint64_t mask;
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_* */
};

enum { NO_TASK = UINT32_MAX, NO_CPU = UINT32_MAX };

/* A field that the event does not sample is zero or empty, unless it says otherwise. */
struct sample {
	const struct event *event; /* A sample with a group read is visited once for each member that has counted. */
	struct moment moment;
	uint64_t time;
	runtime_addr ip, address;
	uint64_t period;   /* The event's fixed period where it is not sampled; at least 1 then. */
	uint32_t pid, tid; /* Or NO_TASK. */
	uint32_t cpu;      /* Or NO_CPU. */
	uint8_t mode;      /* PERF_RECORD_MISC_KERNEL, _USER, ... */
	bool is_precise;   /* `ip` is the instruction that caused the event. Asking for precise_ip proves nothing. */
	uint16_t instruction_latency;
	uint32_t alike; /* How many more samples it stands for: see recording_read_folded(). */
	uint64_t weight;
	uint64_t data_source; /* union perf_mem_data_src */
	uint64_t physical_address;
	/* With PERF_CONTEXT_* markers. A deferred user chain is already joined on, after PERF_CONTEXT_USER. */
	struct words callchain;
	struct branches branches;
	struct sampled_registers user_registers, interrupt_registers;
	struct span user_stack; /* The part that the kernel filled, from the user stack pointer upwards. */
	struct span raw;
};

static inline bool sample_in_kernel(const struct sample *sample)
{
	return sample->mode == PERF_RECORD_MISC_KERNEL;
}

/* Renumbers as DWARF does. False, with nothing known, for a 32-bit task, another architecture, or no registers. */
bool sample_registers(const struct sampled_registers *sampled, enum arch arch, struct registers *registers);
/* The flags register alone. */
bool sample_flags(const struct sampled_registers *sampled, enum arch arch, uint64_t *flags);

/* When the registers of the sampled code were taken, as against the instruction at `ip`. It holds for both sets of a
 * user-mode sample. The user registers of a kernel-mode sample are always those of the task's entry to the kernel. */
enum register_timing {
	REGISTERS_BEFORE, /* It is about to run. */
	REGISTERS_AFTER,  /* It has just run, though the program counter among them is still `ip`. */
	REGISTERS_LATER,  /* Likewise, but any number of instructions may have followed it. */
};

enum register_timing sample_register_timing(const struct sample *sample);
/* The interrupt's registers, or else a user-mode sample's user registers, whatever their timing. May be empty. */
const struct sampled_registers *sample_own_registers(const struct sample *sample);
/* The same if they are from just before or just after the instruction at `ip`; else empty. */
const struct sampled_registers *sample_registers_at_ip(const struct sample *sample);
