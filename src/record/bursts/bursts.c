#include "record/bursts/bursts.h"

#include "base/workers.h"
#include "record/bursts/emulator.h"
#include "record/bursts/pace.h"
#include "record/bursts/thread_stop.h"
#include "record/system_file.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <time.h>

enum { SLOTS_LIMIT = 8, PERF_REGISTER_COUNT = 20 };

/* One burst in progress, and the emulator that it uses. */
struct slot {
	struct emulator *emulator;
	pthread_t thread;
	enum { SLOT_FREE, SLOT_BUSY, SLOT_JOINED } use;
	atomic_bool is_done;
	struct sample sample;
	uint64_t start_time, delay, cost;
	enum stop_result result;
	struct thread_state state;
	struct burst burst;
};

struct bursts {
	struct burst_pace pace;
	struct slot slots[SLOTS_LIMIT];
	unsigned slot_count;
	uint64_t ends[BURST_END_COUNT], taken, signalled, forbidden;
	struct sigaction earlier_alarm_action;
};

static void on_alarm(__attribute__((unused)) int signal)
{
}

struct error *bursts_new(const struct sampling *sampling, struct bursts **created)
{
	struct bursts *bursts = *created = memory_zeroed(1, sizeof(*bursts));
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, &bursts->earlier_alarm_action);
#ifndef __x86_64__
	return error_new("software bursts are only for x86-64");
#endif
	burst_pace_init(&bursts->pace, sampling);
	bursts->slot_count = MIN(workers_available() + 1, SLOTS_LIMIT);
	for (unsigned index = 0; index < bursts->slot_count; index++)
		TRY(emulator_new(&bursts->slots[index].emulator));
	return NULL;
}

void bursts_free(struct bursts *bursts)
{
	if (!bursts)
		return;
	bursts_stop(bursts);
	for (unsigned index = 0; index < bursts->slot_count; index++)
		emulator_free(bursts->slots[index].emulator);
	sigaction(SIGALRM, &bursts->earlier_alarm_action, NULL);
	free(bursts);
}

void bursts_describe_event(struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
}

static uint64_t nanoseconds(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void *take_burst(void *context)
{
	struct slot *slot = context;
	pid_t tid = (pid_t)slot->sample.tid;
	sigset_t alarm;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	emulator_prepare(slot->emulator);
	slot->result = thread_stop(tid, slot->delay, &slot->state);
	if (slot->result == STOP_HELD) {
		slot->sample.time = nanoseconds(CLOCK_MONOTONIC);
		emulator_run(slot->emulator, tid, &slot->state, &slot->burst);
		thread_release(tid);
	}
	slot->cost = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
	slot->is_done = true;
	return NULL;
}

/* The lowest free slot has the warmest emulator. None while the thread is already being stopped. */
static struct slot *free_slot(struct bursts *bursts, pid_t tid)
{
	struct slot *found = NULL;
	for (struct slot *slot = bursts->slots; slot < bursts->slots + bursts->slot_count; slot++) {
		if (slot->use != SLOT_FREE && slot->sample.tid == (uint32_t)tid)
			return NULL;
		if (slot->use == SLOT_FREE && !found)
			found = slot;
	}
	return found;
}

void bursts_tick(struct bursts *bursts, pid_t pid, pid_t tid, uint32_t cpu)
{
	struct slot *slot = burst_pace_tick(&bursts->pace) ? free_slot(bursts, tid) : NULL;
	if (!slot)
		return;
	slot->sample =
		(struct sample){.pid = (uint32_t)pid, .tid = (uint32_t)tid, .cpu = cpu, .mode = PERF_RECORD_MISC_USER};
	slot->sample.period = burst_pace_take(&bursts->pace);
	slot->delay = burst_pace_delay(&bursts->pace);
	slot->start_time = nanoseconds(CLOCK_MONOTONIC);
	slot->is_done = false;
	if (pthread_create(&slot->thread, NULL, take_burst, slot) == 0)
		slot->use = SLOT_BUSY;
}

static void visit_burst(struct slot *slot, burst_visitor *visit, void *context)
{
	const struct thread_state *state = &slot->state;
	const uint64_t *general = state->general;
	uint64_t registers[PERF_REGISTER_COUNT] = {general[X86_RAX], general[X86_RBX],    general[X86_RCX],
	                                           general[X86_RDX], general[X86_RSI],    general[X86_RDI],
	                                           general[X86_RBP], general[X86_RSP],    state->pc,
	                                           state->flags,     state->code_segment, state->stack_segment};
	memcpy(&registers[PERF_REGISTER_COUNT - 8], &general[X86_R8], 8 * sizeof(uint64_t));
	struct branch latest_first[BURST_BRANCH_LIMIT];
	for (size_t index = 0; index < slot->burst.count; index++)
		latest_first[index] = slot->burst.branches[slot->burst.count - 1 - index];
	struct sample sample = slot->sample;
	sample.ip.value = state->pc;
	sample.branches = (struct branches){(const uint8_t *)latest_first, slot->burst.count};
	sample.user_registers.words = (struct words){(const uint8_t *)registers, PERF_REGISTER_COUNT};
	sample.user_registers.abi = PERF_SAMPLE_REGS_ABI_64;
	visit(context, &sample);
}

static void join(struct slot *slot)
{
	if (slot->use != SLOT_BUSY)
		return;
	pthread_join(slot->thread, NULL);
	slot->use = SLOT_JOINED;
}

uint64_t bursts_collect(struct bursts *bursts, burst_visitor *visit, void *context)
{
	uint64_t oldest = UINT64_MAX;
	for (struct slot *slot = bursts->slots; slot < bursts->slots + bursts->slot_count; slot++) {
		if (slot->is_done)
			join(slot);
		if (slot->use == SLOT_BUSY)
			oldest = MIN(oldest, slot->start_time);
		if (slot->use != SLOT_JOINED)
			continue;
		slot->use = SLOT_FREE;
		bursts->signalled += slot->result == STOP_SIGNALLED;
		bursts->forbidden += slot->result == STOP_FORBIDDEN;
		if (slot->result != STOP_HELD)
			continue;
		bursts->taken++;
		bursts->ends[slot->burst.end]++;
		burst_pace_note_cost(&bursts->pace, slot->cost);
		/* llvm-profgen takes a sample without branches for a call stack. */
		if (slot->burst.count)
			visit_burst(slot, visit, context);
	}
	return oldest;
}

void bursts_stop(struct bursts *bursts)
{
	for (unsigned index = 0; index < bursts->slot_count; index++)
		join(&bursts->slots[index]);
}

/* A thread that is just exiting is refused too, so a few refusals mean nothing. */
static bool is_often_forbidden(const struct bursts *bursts)
{
	return bursts->forbidden >= 4 + bursts->taken / 10;
}

bool bursts_are_impossible(const struct bursts *bursts)
{
	return !bursts->taken && is_often_forbidden(bursts);
}

struct error *bursts_summarize(const struct bursts *bursts, struct notices *notices, struct record_summary *summary)
{
	memcpy(summary->bursts, bursts->ends, sizeof(bursts->ends));
	if (bursts->signalled > bursts->taken)
		notices_add(
			notices, NOTICE_WARNING,
			"the program's own signals cancelled %" PRIu64 " of %" PRIu64
			" bursts, so code that runs soon after a signal is under-counted: record a workload with fewer",
			bursts->signalled, bursts->signalled + bursts->taken);
	if (!is_often_forbidden(bursts))
		return NULL;
	struct error *error = error_new("no permission to stop the program for %" PRIu64 " of %" PRIu64 " bursts",
	                                bursts->forbidden, bursts->forbidden + bursts->taken);
	if (kernel_setting("yama/ptrace_scope", 0) > 0)
		error_cure(error, "run as root, or run 'sudo sysctl kernel.yama.ptrace_scope=0'");
	else
		error_cure(error, "bursts use ptrace: detach any debugger, and let a container have CAP_SYS_PTRACE");
	if (bursts_are_impossible(bursts))
		return error;
	notices_add_error(notices, NOTICE_WARNING, error);
	return NULL;
}
