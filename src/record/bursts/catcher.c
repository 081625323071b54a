#include "record/bursts/catcher.h"

#include "base/input_file.h"
#include "perfdata/sample.h"
#include "record/events/perf_event.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	BUFFER_PAGES = 8,
	/* From a sample to the switch that it causes: two interrupts, which are slowest in a nested virtual machine. */
	PREEMPTION_NANOSECONDS_LIMIT = 60000,
	/* Since Linux 6.12 a waking thread preempts one with a longer slice, and the default is 700 us or more. */
	SLICE_NANOSECONDS = 600000,
	/* The weight of 29 ordinary threads, so that its fair share is enough among a few hundred of them. */
	WANTED_NICE = -15,
};

struct catcher {
	int cpu;
	struct chosen_event timer;
	struct event_plan plan;
	struct counters *counters;
	VEC(struct caught_thread) samples;
	size_t taken;
	enum { LAST_IS_RUNNING, LAST_IS_PREEMPTED, LAST_HAS_MOVED_ON } last; /* The thread of the last sample. */
};

/* The timer's samples and the breakpoints' are alike, but for the address. */
static struct perf_event_attr waking_event(uint32_t type, uint64_t period)
{
	return (struct perf_event_attr){
		.type = type,
		.size = sizeof(struct perf_event_attr),
		.sample_period = period,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
	                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = SAMPLED_USER_REGISTERS,
		.sample_stack_user = CAUGHT_STACK_SIZE,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.wakeup_events = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

struct error *catcher_new(const struct chosen_event *timer, uint32_t ticks_per_waking,
                          const struct counter_target *target, int cpu, struct catcher **created)
{
	struct catcher *catcher = *created = memory_zeroed(1, sizeof(*catcher));
	catcher->cpu = cpu;
	memcpy(catcher->timer.name, timer->name, sizeof(timer->name));
	catcher->timer.attr = waking_event(PERF_TYPE_SOFTWARE, timer->attr.sample_period);
	catcher->timer.attr.config = PERF_COUNT_SW_CPU_CLOCK;
	catcher->timer.attr.inherit = timer->attr.inherit;
	catcher->timer.attr.wakeup_events = ticks_per_waking;
	catcher->timer.attr.context_switch = 1;
	catcher->timer.cpus.bits[cpu / 64] = UINT64_C(1) << cpu % 64;
	catcher->plan.events = (event_list){&catcher->timer, 1};
	struct counter_target with_small_buffer = *target;
	with_small_buffer.buffer_pages = BUFFER_PAGES;
	return counters_open(&catcher->plan, &with_small_buffer, &catcher->counters);
}

void catcher_free(struct catcher *catcher)
{
	if (!catcher)
		return;
	counters_close(&catcher->counters);
	VEC_FREE(&catcher->samples);
	free(catcher);
}

void catcher_enable(struct catcher *catcher, bool enabled)
{
	counters_enable(catcher->counters, enabled);
}

/* Never a real-time priority: the scheduler must stay free to give the rest of the machine its share. */
void catcher_move_in(const struct catcher *catcher)
{
	cpu_set_t cpus[CPU_LIMIT / CPU_SETSIZE] = {0};
	CPU_SET_S(catcher->cpu, sizeof(cpus), cpus);
	sched_setaffinity(0, sizeof(cpus), cpus);
	/* On Linux this is for one thread. Without the privilege, threads are missed more often under load. */
	setpriority(PRIO_PROCESS, 0, MIN(getpriority(PRIO_PROCESS, 0), WANTED_NICE));
	/* The kernel's struct sched_attr, which glibc lacks before 2.41. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice, deadline, period;
	} ordinary = {sizeof(ordinary), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0), .slice = SLICE_NANOSECONDS};
	syscall(SYS_sched_setattr, 0, &ordinary, 0);
}

bool catcher_wait(struct catcher *catcher, int milliseconds)
{
	return counters_wait(catcher->counters, milliseconds);
}

static void note_sample(struct catcher *catcher, struct cursor body)
{
	struct caught_thread caught = {.pc = cursor_u64(&body)};
	caught.pid = (pid_t)cursor_u32(&body);
	caught.tid = (pid_t)cursor_u32(&body);
	caught.time = cursor_u64(&body);
	caught.is_at_breakpoint = cursor_u64(&body) != 0;
	caught.abi = cursor_u64(&body);
	caught.register_count = caught.abi ? (uint64_t)__builtin_popcountll(SAMPLED_USER_REGISTERS) : 0;
	for (size_t index = 0; index < caught.register_count; index++)
		caught.registers[index] = cursor_u64(&body);
	const uint8_t *stack = cursor_take(&body, cursor_u64(&body));
	uint64_t filled = cursor_u64(&body);
	caught.stack_size = stack ? MIN(filled, CAUGHT_STACK_SIZE) : 0;
	if (stack)
		memcpy(caught.stack, stack, caught.stack_size);
	VEC_PUSH(&catcher->samples, caught);
	catcher->last = LAST_IS_RUNNING;
}

static void note_switch(struct catcher *catcher, uint16_t misc, struct cursor body)
{
	const struct caught_thread *last = VEC_LAST(&catcher->samples);
	cursor_u32(&body);
	if ((pid_t)cursor_u32(&body) != last->tid)
		return;
	bool is_prompt = cursor_u64(&body) - last->time <= PREEMPTION_NANOSECONDS_LIMIT;
	bool is_preempted = catcher->last == LAST_IS_RUNNING && (misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	catcher->last = is_prompt && is_preempted ? LAST_IS_PREEMPTED : LAST_HAS_MOVED_ON;
}

static void note_record(void *context, const struct perf_event_header *record, __attribute__((unused)) size_t event)
{
	struct catcher *catcher = context;
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	if (record->type == PERF_RECORD_SAMPLE)
		note_sample(catcher, body);
	else if (record->type == PERF_RECORD_SWITCH && catcher->samples.count)
		note_switch(catcher, record->misc, body);
	else
		catcher->last = LAST_HAS_MOVED_ON;
}

bool catcher_next(struct catcher *catcher, struct caught_thread *caught)
{
	if (catcher->taken == catcher->samples.count) {
		catcher->taken = catcher->samples.count = 0;
		counters_drain(catcher->counters, note_record, catcher);
	}
	if (catcher->taken == catcher->samples.count)
		return false;
	*caught = catcher->samples.items[catcher->taken++];
	return true;
}

static bool last_is_preempted(struct catcher *catcher)
{
	counters_drain(catcher->counters, note_record, catcher);
	return catcher->taken == catcher->samples.count && catcher->last == LAST_IS_PREEMPTED;
}

static bool take_state(const struct caught_thread *caught, struct thread_state *state)
{
	struct sampled_registers sampled = {
		{(const uint8_t *)caught->registers, caught->register_count}, SAMPLED_USER_REGISTERS, caught->abi};
	struct registers registers;
	*state = (struct thread_state){.pc = caught->pc};
	if (!sample_registers(&sampled, ARCH_X86_64, &registers))
		return false;
	memcpy(state->general, registers.values, sizeof(state->general));
	return sample_flags(&sampled, ARCH_X86_64, &state->flags);
}

enum hold_result catcher_hold(struct catcher *catcher, const struct caught_thread *caught, struct thread_memory *memory,
                              struct thread_state *state)
{
	if (!take_state(caught, state))
		return HOLD_FOREIGN;
	if (!last_is_preempted(catcher))
		return HOLD_MISSED;
	uint8_t stack[CAUGHT_STACK_SIZE];
	int errnum = thread_memory_open(memory, caught->pid, caught->tid);
	if (!errnum)
		errnum = thread_memory_read(memory, state->general[X86_RSP], stack, caught->stack_size);
	/* The records here would not show that another CPU had taken it. From the opening on, the memory knows. */
	if (!errnum && memory->waiting_cpu == catcher->cpu && last_is_preempted(catcher) &&
	    memcmp(stack, caught->stack, caught->stack_size) == 0) {
		state->fs_base = thread_memory_find_pointer(memory, state->general[X86_RSP]);
		return HOLD_HELD;
	}
	thread_memory_close(memory);
	return errnum == EPERM || errnum == EACCES ? HOLD_FORBIDDEN : HOLD_MISSED;
}

int catcher_set_breakpoint(const struct catcher *catcher, pid_t tid, uint64_t address, uint64_t passes)
{
	struct perf_event_attr attr = waking_event(PERF_TYPE_BREAKPOINT, passes + 1);
	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_addr = address;
	attr.bp_len = sizeof(long);
	int breakpoint = perf_event_open(&attr, tid, catcher->cpu, -1);
	if (breakpoint >= 0 && counters_share_buffer(catcher->counters, catcher->cpu, breakpoint) &&
	    ioctl(breakpoint, PERF_EVENT_IOC_REFRESH, 1) == 0)
		return breakpoint;
	int errnum = errno;
	close_descriptor(&breakpoint);
	return -errnum;
}
