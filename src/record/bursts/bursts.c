#include "record/bursts/bursts.h"

#include "base/input_file.h"
#include "base/workers.h"
#include "record/bursts/burst_taker.h"
#include "record/bursts/pace.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* Less than these changes a profile by less than chance does. */
#define THROTTLED_SHARE 0.8
#define UNFOLLOWED_SHARE 0.1

struct bursts {
	struct burst_commons commons;
	VEC(struct burst_taker *) takers;
	int alarm;
	struct burst_pace pace; /* As each taker starts with it. */
	struct burst_totals totals;
};

struct error *bursts_new(const struct sampling *sampling, const struct chosen_event *timer,
                         const struct counter_target *target, struct bursts **created)
{
	struct bursts *bursts = *created = memory_zeroed(1, sizeof(*bursts));
	struct burst_commons *commons = &bursts->commons;
	pthread_mutex_init(&commons->lock, NULL);
	bursts->alarm = eventfd(0, EFD_CLOEXEC);
#ifndef __x86_64__
	return error_new("software bursts are only for x86-64");
#endif
	burst_pace_init(&bursts->pace, sampling);
	commons->emulator_count = MIN(workers_available(), EMULATORS_LIMIT);
	for (unsigned index = 0; index < commons->emulator_count; index++)
		TRY(emulator_new(&commons->emulators[index].emulator));
	emulator_prepare(commons->emulators[0].emulator);
	struct counter_target with_own_alarm = *target;
	with_own_alarm.alarm = bursts->alarm;
	for (int cpu = -1; (cpu = cpu_list_next(&timer->cpus, cpu)) >= 0;) {
		VEC_PUSH(&bursts->takers, NULL);
		TRY(burst_taker_start(commons, &bursts->pace, timer, &with_own_alarm, cpu, VEC_LAST(&bursts->takers)));
	}
	return NULL;
}

void bursts_free(struct bursts *bursts)
{
	if (!bursts)
		return;
	bursts_stop(bursts);
	for (unsigned index = 0; index < bursts->commons.emulator_count; index++)
		emulator_free(bursts->commons.emulators[index].emulator);
	VEC_FREE(&bursts->commons.finished);
	pthread_mutex_destroy(&bursts->commons.lock);
	close_descriptor(&bursts->alarm);
	free(bursts);
}

void bursts_describe_event(struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK;
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = 0;
	attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_NO_CYCLES;
}

void bursts_enable(struct bursts *bursts, bool enabled)
{
	VEC_EACH (taker, &bursts->takers)
		burst_taker_enable(*taker, enabled);
}

static void visit_burst(const struct burst_sample *burst, burst_visitor *visit, void *context)
{
	const struct caught_thread *start = &burst->start;
	struct branch latest_first[BURST_BRANCH_LIMIT];
	for (size_t index = 0; index < burst->count; index++)
		latest_first[index] = burst->branches[burst->count - 1 - index];
	struct sample sample = {
		.time = start->time,
		.ip = {start->pc},
		.period = burst->period,
		.pid = (uint32_t)start->pid,
		.tid = (uint32_t)start->tid,
		.cpu = burst->cpu,
		.mode = PERF_RECORD_MISC_USER,
		.branches = {(const uint8_t *)latest_first, burst->count},
		.user_registers = {{(const uint8_t *)start->registers, start->register_count}, .abi = start->abi},
	};
	visit(context, &sample);
}

uint64_t bursts_collect(struct bursts *bursts, burst_visitor *visit, void *context)
{
	uint64_t oldest = UINT64_MAX;
	VEC_EACH (taker, &bursts->takers)
		oldest = MIN(oldest, burst_taker_oldest(*taker));
	/* Writing may block, and must keep no taker waiting. */
	pthread_mutex_lock(&bursts->commons.lock);
	AUTO_VEC __typeof__(bursts->commons.finished) finished = bursts->commons.finished;
	memset(&bursts->commons.finished, 0, sizeof(finished));
	pthread_mutex_unlock(&bursts->commons.lock);
	VEC_EACH (burst, &finished)
		visit_burst(burst, visit, context);
	return oldest;
}

void bursts_stop(struct bursts *bursts)
{
	bursts->commons.is_over = true;
	eventfd_write(bursts->alarm, 1);
	VEC_EACH (taker, &bursts->takers)
		burst_taker_end(*taker, &bursts->totals);
	VEC_FREE(&bursts->takers);
}

static const char *explain_plain_samples(enum plain_cause cause)
{
	switch (cause) {
	case PLAIN_NOT_HELD:
		return "the scheduler let the program run on: record on its own CPUs, and do not give it a real-time "
		       "priority";
	case PLAIN_FORBIDDEN:
		return kernel_setting("yama/ptrace_scope", 0) > 0 ? "there is no permission to read the program's "
		                                                    "memory: run as root, or run 'sudo sysctl "
		                                                    "kernel.yama.ptrace_scope=0'"
		                                                  : "there is no permission to read the program's "
		                                                    "memory: run as root, with CAP_SYS_PTRACE";
	case PLAIN_FOREIGN:
		return "bursts are only for 64-bit code";
	default:
		return "no emulator was to be had: each needs 1.3 GB of address space, so raise 'ulimit -v'";
	}
}

static void report_rate(const struct bursts *bursts, uint64_t taken, struct notices *notices)
{
	double time = (double)bursts->totals.running_time, asked = time / (double)bursts->pace.asked_interval;
	/* The last interval on each CPU may not have had its burst. */
	if ((double)(taken + bursts->commons.emulator_count) >= THROTTLED_SHARE * asked)
		return;
	const char *cause = bursts->pace.adapts ? "they are costly in this program, or its CPUs are crowded"
	                                        : "threads often could not be held on their crowded CPUs";
	notices_add(notices, NOTICE_NOTE, "bursts were throttled to %.0f a second, as %s: record for longer%s",
	            1e9 * (double)taken / time, cause, bursts->pace.adapts ? ", or fix the rate with -F" : "");
}

void bursts_summarize(const struct bursts *bursts, struct notices *notices, struct record_summary *summary)
{
	const struct burst_totals *totals = &bursts->totals;
	uint64_t count = 0, plain = 0;
	for (int end = 0; end < BURST_END_COUNT; end++)
		count += summary->bursts[end] = totals->ends[end];
	for (enum plain_cause cause = 0; cause < PLAIN_CAUSE_COUNT; cause++) {
		plain += totals->plain[cause];
		if (totals->plain[cause])
			notices_add(notices, NOTICE_WARNING, "took %" PRIu64 " plain samples in place of bursts, as %s",
			            totals->plain[cause], explain_plain_samples(cause));
	}
	report_rate(bursts, count + plain, notices);
	if ((double)totals->unfollowed > UNFOLLOWED_SHARE * (double)count)
		notices_add(notices, NOTICE_WARNING,
		            "%.0f%% of the bursts got no hardware breakpoint, so code that runs soon after a system "
		            "call is under-counted",
		            100 * (double)totals->unfollowed / (double)count);
}
