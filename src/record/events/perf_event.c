#include "record/events/perf_event.h"

#include "record/system_file.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf_event_open(struct perf_event_attr *attr, pid_t task, int cpu, int group)
{
	return (int)syscall(SYS_perf_event_open, attr, task, cpu, group, PERF_FLAG_FD_CLOEXEC);
}

int perf_event_open_cgroup(struct perf_event_attr *attr, int cgroup, int cpu, int group)
{
	return (int)syscall(SYS_perf_event_open, attr, cgroup, cpu, group, PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
}

int perf_event_try_group(const struct event_host *host, const struct chosen_event *events, size_t count)
{
	AUTO_FREE int *descriptors = memory_zeroed(count, sizeof(int));
	int cpu = cpu_list_next(&events[0].cpus, -1), refusal = 0;
	size_t opened = 0;
	while (opened < count && !refusal) {
		struct perf_event_attr attr = events[opened].attr;
		attr.disabled = opened == 0;
		descriptors[opened] =
			perf_event_open(&attr, host->whole_system ? -1 : 0, cpu, opened ? descriptors[0] : -1);
		if (descriptors[opened] < 0)
			refusal = errno;
		else
			opened++;
	}
	while (opened)
		close(descriptors[--opened]);
	return refusal;
}

static struct error *explain_permission(struct error *error, const struct perf_event_attr *attr, bool whole_system)
{
	long level = kernel_setting("perf_event_paranoid", 2);
	long needed = whole_system ? 0 : attr->exclude_kernel && attr->type < PERF_TYPE_MAX ? 2 : 1;
	if (level > needed)
		return error_cure(error,
		                  "kernel.perf_event_paranoid is %ld, and this needs %ld or less: run 'sudo sysctl "
		                  "kernel.perf_event_paranoid=%ld', or run as root or with CAP_PERFMON",
		                  level, needed, needed);
	return error_cure(error, "another user's process needs root or CAP_PERFMON; a container must allow "
	                         "perf_event_open (docker run --cap-add PERFMON)");
}

struct error *perf_event_refusal(const struct chosen_event *event, int errnum, bool whole_system)
{
	const char *name = event->name;
	switch (errnum) {
	case EACCES:
	case EPERM:
		return explain_permission(
			error_new("no permission to sample %s%s", name, whole_system ? " system-wide" : ""),
			&event->attr, whole_system);
	case ENOENT:
	case ENODEV:
	case ENXIO:
	case EOPNOTSUPP:
		if (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
			return error_cure(error_new("this machine has no LBR call stacks for %s", name),
			                  "use --call-graph dwarf or fp");
		return error_cure(error_new("this machine cannot sample %s", name),
		                  "virtual machines often have no hardware events; cpu-clock works everywhere");
	case ENOSYS:
		return error_cure(error_new("this kernel has no perf_event_open"), "it needs CONFIG_PERF_EVENTS");
	case EMFILE:
		return error_cure(error_system(errnum, "cannot sample %s", name),
		                  "each thread needs a descriptor for each CPU: raise 'ulimit -n'");
	default:
		return error_cure(error_system(errnum, "the kernel refuses to sample %s", name),
		                  "check the event's terms and modifiers, its rate and the other sampling options");
	}
}
