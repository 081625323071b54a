#include "record/named_tasks.h"

/* A thread's id stands for its process. */
static struct error *add_process(const struct record_request *request, pid_t task, pid_list *processes)
{
	AUTO_FREE char *status = system_file_text("/proc/%d/status", task);
	pid_t pid = (pid_t)strtol(status_field(status, "Tgid"), NULL, 10);
	if (!pid)
		return error_new("there is no %s %d", request->sampling.only_named_threads ? "thread" : "process",
		                 task);
	VEC_EACH (known, processes)
		if (*known == pid)
			return NULL;
	VEC_PUSH(processes, pid);
	return NULL;
}

/* Moves the threads that were not named to `others`. */
static void keep_named_threads(const struct record_request *request, pid_list *tasks, pid_list *others)
{
	size_t kept = 0;
	VEC_EACH (task, tasks) {
		bool is_named = false;
		for (size_t index = 0; index < request->process_count; index++)
			is_named |= request->processes[index] == *task;
		if (is_named)
			tasks->items[kept++] = *task;
		else
			VEC_PUSH(others, *task);
	}
	tasks->count = kept;
}

struct error *find_named_tasks(const struct record_request *request, pid_list *processes, pid_list *tasks,
                               pid_list *bystanders)
{
	for (size_t index = 0; index < request->process_count; index++)
		TRY(add_process(request, request->processes[index], processes));
	VEC_EACH (pid, processes)
		list_tasks(*pid, tasks);
	if (request->sampling.only_named_threads)
		keep_named_threads(request, tasks, bystanders);
	return NULL;
}
