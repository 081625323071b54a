#include "record/bursts/burst_taker.h"

#include "base/clock.h"
#include "base/input_file.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/param.h>

enum {
	/* Only the first leg starts at a random place, so the rest make a burst this many times fairer. */
	LEGS_LIMIT = 16,
	/* Samples crowd at slow instructions and just after system calls. So up to this many branches, in up to this
	   many legs, are passed over before a burst begins. */
	LEAD_IN_LIMIT = 256,
	LEAD_IN_LEGS_LIMIT = 4,
	/* How often a burst's breakpoint may catch the thread at another depth of stack, or fail to hold it. */
	RETRIES_LIMIT = 16,
	/* A thread that runs this long without meeting its breakpoint has left that code. */
	SEQUEL_NANOSECONDS_LIMIT = 5000000,
	/* Threads that have blocked in the middle of a burst. */
	WAITING_LIMIT = 8,
	/* Branches that have waited this long are written, so that the file does not fall behind. */
	PATIENCE_MILLISECONDS = 10,
	/* A debugger takes longer than this to attach and ask for the breakpoints of a thread that has blocked. */
	TRACER_CHECK_MILLISECONDS = 50,
	/* Some 200 MB of samples that the file has not taken, as when a pipe's reader has stopped. */
	UNWRITTEN_LIMIT = 16384,
	/* Even under load one tick in a few is held, where any is. */
	MISSES_BEFORE_PLAIN_SAMPLES = 32,
	/* What an interrupt costs the program, beyond the taker's own time, in a virtual machine. */
	INTERRUPT_NANOSECONDS = 15000,
	STACK_SIZE = 1 << 20,
};

struct burst {
	pid_t tid; /* 0 for a free place. */
	uint64_t began, interval, checked_for_tracer;
	size_t lead_in, length, branches_left;
	unsigned legs, retries;
	uint64_t time_without_sequel;
	enum burst_end end;
	struct sequel sequel;
	int breakpoint;
	struct burst_sample sample; /* What has not been written. */
};

struct burst_taker {
	struct burst_commons *commons;
	struct catcher *catcher;
	uint32_t cpu;
	pthread_t thread;
	bool has_thread;
	sem_t has_moved_in;
	_Atomic uint64_t oldest;

	struct burst_pace pace;
	uint64_t time_accounted, interrupts;
	unsigned misses_in_a_row;
	struct thread_memory memory;
	struct leg leg;
	struct burst bursts[WAITING_LIMIT];
	struct burst_totals totals;
};

static void hand_over(struct burst_taker *taker, const struct burst_sample *sample)
{
	pthread_mutex_lock(&taker->commons->lock);
	VEC_PUSH(&taker->commons->finished, *sample);
	pthread_mutex_unlock(&taker->commons->lock);
}

static void write_branches(struct burst_taker *taker, struct burst *burst)
{
	if (!burst->sample.count)
		return;
	burst->sample.period = burst->interval / burst->length * burst->sample.count +
	                       burst->interval % burst->length * burst->sample.count / burst->length;
	hand_over(taker, &burst->sample);
	burst->sample.count = 0;
}

static void finish(struct burst_taker *taker, struct burst *burst)
{
	/* One that has had all of its legs is short but fair, and so stands for its whole interval. */
	if (burst->legs == LEGS_LIMIT)
		burst->length -= burst->branches_left;
	write_branches(taker, burst);
	close_descriptor(&burst->breakpoint);
	taker->totals.ends[burst->end]++;
	burst->tid = 0;
}

static void await_sequel(struct burst_taker *taker, struct burst *burst, uint64_t passes)
{
	close_descriptor(&burst->breakpoint);
	burst->time_without_sequel = 0;
	burst->breakpoint = catcher_set_breakpoint(taker->catcher, burst->tid, burst->sequel.address, passes);
	taker->interrupts += passes;
	if (burst->breakpoint >= 0)
		return;
	taker->totals.unfollowed += burst->breakpoint != -ESRCH;
	finish(taker, burst);
}

/* A debugger may want every one of the CPU's breakpoints. */
static bool is_traced(pid_t tid)
{
	AUTO_FREE char *status = system_file_text("/proc/%d/status", tid);
	return *status_field(status, "TracerPid") != '0';
}

static void add_leg(struct burst_taker *taker, struct burst *burst, const struct caught_thread *caught)
{
	const struct leg *leg = &taker->leg;
	size_t passed = MIN(burst->lead_in, leg->count);
	for (size_t index = passed; index < leg->count && burst->branches_left; index++, burst->branches_left--) {
		if (burst->sample.count == BURST_BRANCH_LIMIT)
			write_branches(taker, burst);
		if (!burst->sample.count)
			burst->sample.start = *caught;
		burst->sample.branches[burst->sample.count++] = leg->branches[index];
	}
	burst->lead_in = burst->legs + 1 < LEAD_IN_LEGS_LIMIT ? burst->lead_in - passed : 0;
	burst->end = leg->end;
	burst->sequel = leg->sequel;
	burst->retries = 0;
	if (++burst->legs == LEGS_LIMIT || !leg->sequel.address || (burst->legs == 1 && is_traced(caught->tid)))
		finish(taker, burst);
	else
		await_sequel(taker, burst, leg->end == BURST_AT_ESCAPE ? 0 : leg->sequel.passes);
}

/* The lowest free one is the warmest. */
static struct pooled_emulator *borrow_emulator(struct burst_commons *commons)
{
	for (struct pooled_emulator *pooled = commons->emulators; pooled < commons->emulators + commons->emulator_count;
	     pooled++) {
		if (atomic_exchange(&pooled->is_lent, true))
			continue;
		if (emulator_prepare(pooled->emulator))
			return pooled;
		pooled->is_lent = false;
	}
	return NULL;
}

/* Fills the taker's leg, or says why not. `stack_pointer` is the one that the thread must have, or 0. */
static bool run_leg(struct burst_taker *taker, const struct caught_thread *caught, size_t limit, uint64_t stack_pointer,
                    enum plain_cause *cause)
{
	struct pooled_emulator *pooled = borrow_emulator(taker->commons);
	*cause = PLAIN_NO_EMULATOR;
	if (!pooled)
		return false;
	struct thread_state state;
	enum hold_result hold = catcher_hold(taker->catcher, caught, &taker->memory, &state);
	*cause = hold == HOLD_FORBIDDEN ? PLAIN_FORBIDDEN : hold == HOLD_FOREIGN ? PLAIN_FOREIGN : PLAIN_NOT_HELD;
	bool runs = hold == HOLD_HELD && (!stack_pointer || stack_pointer == state.general[X86_RSP]);
	if (runs)
		emulator_run(pooled->emulator, &taker->memory, &state, limit, &taker->leg);
	if (hold == HOLD_HELD)
		thread_memory_close(&taker->memory);
	pooled->is_lent = false;
	return runs;
}

static struct burst *burst_of(struct burst_taker *taker, pid_t tid)
{
	for (struct burst *burst = taker->bursts; burst < taker->bursts + WAITING_LIMIT; burst++)
		if (burst->tid == tid)
			return burst;
	return NULL;
}

/* Where the thread is missed, its next time through the same code serves as well. */
static void on_breakpoint(struct burst_taker *taker, const struct caught_thread *caught)
{
	struct burst *burst = burst_of(taker, caught->tid);
	if (!burst || burst->sequel.address != caught->pc)
		return;
	enum plain_cause cause;
	uint64_t stack_pointer = burst->retries < RETRIES_LIMIT / 2 ? burst->sequel.stack_pointer : 0;
	if (run_leg(taker, caught, burst->lead_in + burst->branches_left, stack_pointer, &cause))
		add_leg(taker, burst, caught);
	else if (++burst->retries < RETRIES_LIMIT)
		await_sequel(taker, burst, 0);
	else
		finish(taker, burst);
}

/* Gives up on the thread's own earlier burst or, where no place is free, on the oldest. */
static struct burst *place_for(struct burst_taker *taker, pid_t tid)
{
	struct burst *place = burst_of(taker, tid) ? burst_of(taker, tid) : burst_of(taker, 0);
	if (!place) {
		place = taker->bursts;
		for (struct burst *burst = place; burst < taker->bursts + WAITING_LIMIT; burst++)
			place = burst->began < place->began ? burst : place;
	}
	if (place->tid)
		finish(taker, place);
	return place;
}

static void account_for_cost(struct burst_taker *taker)
{
	uint64_t time = clock_now(CLOCK_THREAD_CPUTIME_ID);
	burst_pace_note_cost(&taker->pace, time - taker->time_accounted + taker->interrupts * INTERRUPT_NANOSECONDS);
	taker->time_accounted = time;
	taker->interrupts = 0;
}

static void begin_burst(struct burst_taker *taker, const struct caught_thread *caught, size_t lead_in, size_t length)
{
	struct burst *burst = place_for(taker, caught->tid);
	account_for_cost(taker);
	*burst = (struct burst){.tid = caught->tid,
	                        .began = caught->time,
	                        .checked_for_tracer = caught->time,
	                        .interval = burst_pace_take(&taker->pace),
	                        .lead_in = lead_in,
	                        .length = length,
	                        .branches_left = length,
	                        .breakpoint = -1,
	                        .sample.cpu = taker->cpu};
	add_leg(taker, burst, caught);
}

/* While the file is that far behind, the program's time gets no bursts, and counts as throttled. */
static bool is_backlogged(struct burst_commons *commons)
{
	pthread_mutex_lock(&commons->lock);
	bool is_full = commons->finished.count >= UNWRITTEN_LIMIT;
	pthread_mutex_unlock(&commons->lock);
	return is_full;
}

static void on_tick(struct burst_taker *taker, const struct caught_thread *caught)
{
	enum plain_cause cause;
	taker->totals.running_time += taker->pace.tick_period;
	struct burst *earlier = burst_of(taker, caught->tid);
	bool awaits_sequel =
		earlier && (earlier->time_without_sequel += taker->pace.tick_period) < SEQUEL_NANOSECONDS_LIMIT;
	if (!burst_pace_tick(&taker->pace) || awaits_sequel || is_backlogged(taker->commons))
		return;
	size_t lead_in = (size_t)nrand48(taker->pace.random_state) % LEAD_IN_LIMIT;
	/* Catching a thread costs more than emulating it, so throttled bursts make up in length. */
	size_t length = BURST_BRANCH_LIMIT * MIN(taker->pace.interval / taker->pace.asked_interval,
	                                         (LEG_BRANCH_LIMIT - LEAD_IN_LIMIT) / BURST_BRANCH_LIMIT);
	if (run_leg(taker, caught, lead_in + length, 0, &cause)) {
		taker->misses_in_a_row = 0;
		begin_burst(taker, caught, lead_in, length);
		return;
	}
	bool may_pass = cause == PLAIN_NOT_HELD || cause == PLAIN_NO_EMULATOR;
	if (may_pass && ++taker->misses_in_a_row < MISSES_BEFORE_PLAIN_SAMPLES)
		return;
	taker->totals.plain[cause]++;
	hand_over(taker, &(struct burst_sample){*caught, taker->cpu, burst_pace_take(&taker->pace)});
}

/* Returns the time of the oldest branches that are left. */
static uint64_t write_overdue_branches(struct burst_taker *taker)
{
	uint64_t oldest = UINT64_MAX, now = clock_now(CLOCK_MONOTONIC);
	for (struct burst *burst = taker->bursts; burst < taker->bursts + WAITING_LIMIT; burst++) {
		if (burst->sample.count && now - burst->began > PATIENCE_MILLISECONDS * UINT64_C(1000000))
			write_branches(taker, burst);
		if (burst->sample.count)
			oldest = MIN(oldest, burst->sample.start.time);
	}
	return oldest;
}

/* Returns whether any breakpoint is left. */
static bool yield_to_debuggers(struct burst_taker *taker)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	bool any_waits = false;
	for (struct burst *burst = taker->bursts; burst < taker->bursts + WAITING_LIMIT; burst++) {
		if (burst->tid && now - burst->checked_for_tracer >= TRACER_CHECK_MILLISECONDS * UINT64_C(1000000)) {
			burst->checked_for_tracer = now;
			if (is_traced(burst->tid))
				finish(taker, burst);
		}
		any_waits |= burst->tid != 0;
	}
	return any_waits;
}

static void *take_bursts(void *context)
{
	struct burst_taker *taker = context;
	catcher_move_in(taker->catcher);
	sem_post(&taker->has_moved_in);
	while (!taker->commons->is_over) {
		int idle_limit = yield_to_debuggers(taker) ? TRACER_CHECK_MILLISECONDS : -1;
		catcher_wait(taker->catcher, taker->oldest == UINT64_MAX ? idle_limit : PATIENCE_MILLISECONDS);
		for (struct caught_thread caught; catcher_next(taker->catcher, &caught);) {
			taker->oldest = MIN(taker->oldest, caught.time);
			taker->interrupts++;
			(caught.is_at_breakpoint ? on_breakpoint : on_tick)(taker, &caught);
		}
		taker->oldest = write_overdue_branches(taker);
	}
	for (struct burst *burst = taker->bursts; burst < taker->bursts + WAITING_LIMIT; burst++)
		if (burst->tid)
			finish(taker, burst);
	return NULL;
}

struct error *burst_taker_start(struct burst_commons *commons, const struct burst_pace *pace,
                                const struct chosen_event *timer, const struct counter_target *target, int cpu,
                                struct burst_taker **started)
{
	struct burst_taker *taker = *started = memory_zeroed(1, sizeof(*taker));
	taker->commons = commons;
	taker->cpu = (uint32_t)cpu;
	taker->oldest = UINT64_MAX;
	taker->pace = *pace;
	taker->pace.random_state[2] += (unsigned short)cpu;
	sem_init(&taker->has_moved_in, 0, 0);
	TRY(catcher_new(timer, burst_ticks_per_waking(&taker->pace), target, cpu, &taker->catcher));
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	int errnum = pthread_create(&taker->thread, &attributes, take_bursts, taker);
	pthread_attr_destroy(&attributes);
	if (errnum)
		return error_cure(error_system(errnum, "cannot start a thread for the bursts of CPU %d", cpu),
		                  "raise 'ulimit -u', or name fewer CPUs with -C");
	taker->has_thread = true;
	sem_wait(&taker->has_moved_in);
	return NULL;
}

void burst_taker_enable(struct burst_taker *taker, bool enabled)
{
	catcher_enable(taker->catcher, enabled);
}

uint64_t burst_taker_oldest(const struct burst_taker *taker)
{
	return taker->oldest;
}

void burst_taker_end(struct burst_taker *taker, struct burst_totals *totals)
{
	if (taker->has_thread)
		pthread_join(taker->thread, NULL);
	for (int end = 0; end < BURST_END_COUNT; end++)
		totals->ends[end] += taker->totals.ends[end];
	for (int cause = 0; cause < PLAIN_CAUSE_COUNT; cause++)
		totals->plain[cause] += taker->totals.plain[cause];
	totals->running_time += taker->totals.running_time;
	totals->unfollowed += taker->totals.unfollowed;
	catcher_free(taker->catcher);
	thread_memory_free(&taker->memory);
	sem_destroy(&taker->has_moved_in);
	free(taker);
}
