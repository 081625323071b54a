#include "base/workers.h"

#include "base/memory.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>

struct batch {
	const struct progress *progress;
	const char *task;
	size_t count;
	void (*work)(void *context, size_t index, unsigned worker);
	void *context;
	atomic_size_t next;
};

struct worker {
	struct batch *batch;
	unsigned number;
	pthread_t thread;
};

unsigned workers_available(void)
{
	cpu_set_t cpus;
	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
}

static void show_progress(const struct batch *batch, size_t done)
{
	if (batch->task && batch->progress->show)
		batch->progress->show(batch->progress->context, batch->task, done, batch->count);
}

static void *take_work(void *argument)
{
	const struct worker *worker = argument;
	struct batch *batch = worker->batch;
	for (size_t index; (index = atomic_fetch_add(&batch->next, 1)) < batch->count;) {
		if (worker->number == 0)
			show_progress(batch, index);
		batch->work(batch->context, index, worker->number);
	}
	return NULL;
}

void workers_run(const struct workers *workers, const char *task, size_t count,
                 void (*work)(void *context, size_t index, unsigned worker), void *context)
{
	struct batch batch = {&workers->progress, task, count, work, context, 0};
	size_t wanted = MIN(workers->count, count);
	AUTO_FREE struct worker *team = memory_zeroed(wanted, sizeof(*team));
	unsigned started = 1;
	/* A thread that cannot start only leaves more for the others. */
	for (; started < wanted; started++) {
		team[started] = (struct worker){.batch = &batch, .number = started};
		if (pthread_create(&team[started].thread, NULL, take_work, &team[started]) != 0)
			break;
	}
	take_work(&(struct worker){.batch = &batch});
	while (--started > 0)
		pthread_join(team[started].thread, NULL);
	show_progress(&batch, count);
}

pthread_t workers_start_behind(void *(*work)(void *context), void *context)
{
	sigset_t others, earlier;
	pthread_t thread;
	sigfillset(&others);
	sigdelset(&others, SIGBUS);
	sigdelset(&others, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &others, &earlier);
	if (pthread_create(&thread, NULL, work, context) != 0)
		memory_exhausted();
	pthread_sigmask(SIG_SETMASK, &earlier, NULL);
	return thread;
}
