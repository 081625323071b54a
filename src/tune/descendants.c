#include "tune/descendants.h"

#include "base/clock.h"
#include "record/system_file.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* Listing /proc costs far more than reading a clock. The kernel keeps this much of a process's name. */
enum { WATCHES_FOR_EACH_LISTING = 8, NAME_LENGTH = 15 };

struct process {
	struct process_key {
		uint64_t pid, started_at; /* A pid alone may be used again. */
	} key;
	bool is_ours, is_named, is_gone;
	double cpu_seconds, peak_bytes;
};

struct process_stat {
	struct process_key key;
	pid_t parent;
	char name[NAME_LENGTH + 1];
};

static bool read_stat(pid_t pid, struct process_stat *stat)
{
	enum { PARENT_FIELD = 4, START_FIELD = 22 };
	AUTO_FREE char *text = system_file_text("/proc/%d/stat", pid);
	const char *name = text ? strchr(text, '(') : NULL, *at = text ? strrchr(text, ')') : NULL;
	if (!name || !at)
		return false;
	*stat = (struct process_stat){{(uint64_t)pid, stat_field(text, START_FIELD)},
	                              (pid_t)stat_field(text, PARENT_FIELD)};
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(at - name - 1), name + 1);
	return true;
}

/* Whether it is ours. */
static bool learn(struct descendants *descendants, pid_t pid, bool may_be_ours)
{
	struct process_stat stat;
	if (!read_stat(pid, &stat))
		return false;
	struct process *process = table_find(&descendants->known, &stat.key);
	if (!process) {
		/* A parent that has just ended leaves the answer to the next listing. */
		if (may_be_ours && stat.parent && !read_stat(stat.parent, &(struct process_stat){0}))
			return false;
		bool is_ours = may_be_ours && (stat.parent == getpid() || learn(descendants, stat.parent, true));
		process = table_add(&descendants->known, &stat.key, NULL);
		process->is_ours = is_ours;
	}
	process->is_named |=
		process->is_ours && descendants->name && strncmp(stat.name, descendants->name, NAME_LENGTH) == 0;
	return process->is_ours;
}

static pid_list list_ours(struct descendants *descendants, bool may_be_ours)
{
	pid_list all = {0};
	list_tasks(0, &all);
	size_t count = 0;
	VEC_EACH (pid, &all)
		if (learn(descendants, *pid, may_be_ours))
			all.items[count++] = *pid;
	all.count = count;
	return all;
}

void descendants_start(struct descendants *descendants, const char *name)
{
	*descendants = (struct descendants){name, TABLE_OF(struct process, key)};
	free(list_ours(descendants, false).items);
}

static void read_usage(struct process *process)
{
	clockid_t clock;
	struct timespec used;
	process->is_gone = clock_getcpuclockid((pid_t)process->key.pid, &clock) || clock_gettime(clock, &used);
	if (process->is_gone)
		return;
	process->cpu_seconds = seconds_of(nanoseconds_of(used));
	AUTO_FREE char *status = system_file_text("/proc/%d/status", (pid_t)process->key.pid);
	process->peak_bytes = fmax(process->peak_bytes, 1024 * strtod(status_field(status, "VmHWM"), NULL));
}

void descendants_watch(struct descendants *descendants)
{
	if (!descendants->name)
		return;
	if (descendants->watches++ % WATCHES_FOR_EACH_LISTING == 0)
		free(list_ours(descendants, true).items);
	for (size_t i = 0; i < descendants->known.count; i++) {
		struct process *process = table_at(&descendants->known, i);
		if (process->is_named && !process->is_gone)
			read_usage(process);
	}
}

void descendants_usage(const struct descendants *descendants, double *cpu_seconds, double *peak_bytes)
{
	*cpu_seconds = *peak_bytes = 0;
	for (size_t i = 0; i < descendants->known.count; i++) {
		const struct process *process = table_at(&descendants->known, i);
		*cpu_seconds += process->cpu_seconds;
		*peak_bytes = fmax(*peak_bytes, process->peak_bytes);
	}
}

bool descendants_signal(struct descendants *descendants, int number)
{
	AUTO_VEC pid_list ours = list_ours(descendants, true);
	bool any = false;
	VEC_EACH (pid, &ours)
		any |= kill(*pid, number) == 0;
	return any;
}

void descendants_free(struct descendants *descendants)
{
	table_free(&descendants->known);
}
