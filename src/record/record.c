#include "record/record.h"

#include "perfdata/attachment.h"
#include "record/collector.h"
#include "record/events/counters.h"
#include "record/events/perf_event.h"
#include "record/existing.h"
#include "record/workload.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* Short enough to open a binary before its process has gone. */
enum { ROUND_MILLISECONDS = 20 };

struct session {
	const struct record_request *request;
	struct notices *notices;
	struct workload *workload;
	bool whole_system;
	pid_list processes; /* Those that were running before. */
	struct event_plan plan;
	struct counters *counters;
	struct utsname system;
	VEC(struct written_event) written_events;
	struct recording_description description;
	struct collector collector;
	uint64_t last_round_time;
	uint64_t delay_end; /* In milliseconds; 0 once sampling has begun. */
};

static void session_free(struct session *session)
{
	bursts_free(session->collector.bursts);
	counters_close(&session->counters);
	writer_close(&session->collector.writer);
	mappings_free(session->collector.mappings);
	stack_trimmer_free(&session->collector.trimmer);
	VEC_FREE(&session->collector.scratch);
	VEC_FREE(&session->written_events);
	VEC_FREE(&session->plan.events);
	VEC_FREE(&session->processes);
}

static struct error *plan_events(struct session *session)
{
	const struct record_request *request = session->request;
	struct cpu_list cpus;
	if (request->cpus && !cpu_list_parse(request->cpus, &cpus))
		return error_cure(error_new("'%s' is not a list of CPUs", request->cpus), "write it as 0-3,8");
	AUTO_PMUS struct pmus pmus;
	pmus_read("/sys", &pmus);
	struct event_host host = {&pmus, session->whole_system, perf_event_try_group};
	struct sampling sampling = request->sampling;
	sampling.heap = session->collector.heap != NULL;
	return event_plan_make(&sampling, request->cpus ? &cpus : NULL, &host, session->notices, &session->plan);
}

/* A thread's id stands for its process. */
static struct error *add_process(struct session *session, pid_t task)
{
	AUTO_FREE char *status = system_file_text("/proc/%d/status", task);
	pid_t pid = (pid_t)strtol(status_field(status, "Tgid"), NULL, 10);
	if (!pid)
		return error_new("there is no %s %d",
		                 session->request->sampling.only_named_threads ? "thread" : "process", task);
	VEC_EACH (known, &session->processes)
		if (*known == pid)
			return NULL;
	VEC_PUSH(&session->processes, pid);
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

static struct error *open_counters(struct session *session)
{
	const struct record_request *request = session->request;
	for (size_t index = 0; index < request->process_count; index++)
		TRY(add_process(session, request->processes[index]));
	AUTO_VEC pid_list tasks = {0};
	VEC_EACH (pid, &session->processes)
		list_tasks(*pid, &tasks);
	AUTO_VEC pid_list bystanders = {0};
	if (request->sampling.only_named_threads)
		keep_named_threads(request, &tasks, &bystanders);
	bool is_command = !session->whole_system && !request->process_count;
	if (!request->process_count)
		VEC_PUSH(&tasks, is_command ? session->workload->pid : -1);
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
	struct counter_target target = {.tasks = tasks,
	                                .bystanders = bystanders,
	                                .starts_at_exec = is_command && !request->sampling.delay_milliseconds,
	                                .tracks_from_exec = is_command,
	                                .buffer_pages = request->buffer_pages,
	                                .alarm = session->workload->signals};
	/* Their small buffers come first, as the others take all the locked memory that they can. */
	if (session->plan.has_bursts)
		TRY(bursts_new(&request->sampling, &session->plan.events.items[0], &target,
		               &session->collector.bursts));
	return counters_open(&session->plan, &target, &session->counters);
}

static struct record_source source_of(const struct written_event *event)
{
	return (struct record_source){&event->attr, event->ids[0]};
}

static struct error *open_writer(struct session *session)
{
	VEC_RESERVE(&session->written_events, session->plan.events.count);
	for (size_t index = 0; index < session->plan.events.count; index++) {
		struct written_event event = {session->plan.events.items[index].name,
		                              session->plan.events.items[index].attr};
		event.ids = counters_ids(session->counters, index, &event.id_count);
		if (!event.id_count)
			continue;
		VEC_PUSH(&session->written_events, event);
		struct written_event *added = VEC_LAST(&session->written_events);
		if (index == session->plan.tracker)
			session->collector.tracker = source_of(added);
		if (index == 0 && session->plan.has_bursts) {
			bursts_describe_event(&added->attr);
			session->collector.burst_event = source_of(added);
		} else if (session->collector.heap && (index == 0 || index != session->plan.tracker)) {
			heap_describe_event(&session->plan, &added->attr);
		}
	}
	uname(&session->system);
	session->description = (struct recording_description){
		.events = session->written_events.items,
		.event_count = session->written_events.count,
		.host_name = session->system.nodename,
		.kernel_release = session->system.release,
		.recorder_version = session->request->version,
		.arch_name = session->system.machine,
		.cpus_configured = (uint32_t)sysconf(_SC_NPROCESSORS_CONF),
		.cpus_online = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN),
		.command_line = session->request->command_line,
		.compression_level = session->request->compression_level,
	};
	TRY(writer_open(session->request->path, &session->description, &session->collector.writer));
	const char *labels = session->request->labels ?: "";
	attachment_write(
		session->collector.writer, session->collector.tracker,
		&(struct attachment){ATTACHMENT_LABELS, .contents = {(const uint8_t *)labels, strlen(labels)}});
	return NULL;
}

static void describe_existing(struct session *session)
{
	struct change_sink sink = {collect_change, &session->collector};
	bool samples_kernel = false;
	VEC_EACH (event, &session->plan.events)
		samples_kernel |= !event->attr.exclude_kernel;
	if (samples_kernel && !describe_kernel(sink))
		notices_add(
			session->notices, NOTICE_WARNING,
			"kernel addresses are hidden, so kernel samples will have no names: see kernel.kptr_restrict");
	if (session->whole_system)
		list_tasks(0, &session->processes);
	VEC_EACH (pid, &session->processes)
		describe_process(*pid, session->plan.events.items[session->plan.tracker].attr.mmap_data, sink);
}

static uint64_t milliseconds_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void begin_sampling(struct session *session)
{
	counters_enable(session->counters, true);
	if (session->collector.bursts)
		bursts_enable(session->collector.bursts);
	session->delay_end = 0;
}

/* How long the next round may wait. */
static int follow_delay(struct session *session)
{
	uint64_t now = milliseconds_now();
	if (session->delay_end && now >= session->delay_end)
		begin_sampling(session);
	const struct heap_recorder *heap = session->collector.heap;
	int longest = heap ? heap_recorder_round_milliseconds(heap) : ROUND_MILLISECONDS;
	return session->delay_end ? (int)MIN(session->delay_end - now, (uint64_t)longest) : longest;
}

static struct error *start(struct session *session)
{
	const struct record_request *request = session->request;
	TRY(plan_events(session));
	TRY(open_counters(session));
	TRY(open_writer(session));
	session->collector.mappings = mappings_new(request->cache_folder, session->notices, session->collector.writer,
	                                           session->collector.tracker);
	struct collector *collector = &session->collector;
	if (collector->heap)
		heap_recorder_start(collector->heap, session->workload->pid,
		                    &(struct heap_output){collector->writer, collector->mappings, &session->plan,
		                                          collector->tracker.id});
	bool is_running = session->whole_system || request->process_count;
	uint32_t delay = request->sampling.delay_milliseconds;
	if (is_running && delay)
		counters_enable_tracker(session->counters);
	else if (is_running)
		begin_sampling(session);
	describe_existing(session);
	if (request->starting)
		request->starting(request->context);
	TRY(workload_start(session->workload));
	session->delay_end = delay ? milliseconds_now() + delay : 0;
	return writer_publish(session->collector.writer);
}

static struct error *collect_round(struct session *session)
{
	struct collector *collector = &session->collector;
	uint64_t oldest_burst =
		collector->bursts ? bursts_collect(collector->bursts, collect_burst, collector) : UINT64_MAX;
	counters_drain(session->counters, collect_record, collector);
	mappings_end_round(collector->mappings, collector->latest_time);
	uint64_t oldest_held = collector->heap ? heap_recorder_end_round(collector->heap) : UINT64_MAX;
	/* Ending a round promises that nothing older than the round before is still to come. */
	if (MIN(oldest_burst, oldest_held) <= session->last_round_time)
		return NULL;
	collector->settled_time = session->last_round_time;
	session->last_round_time = collector->latest_time;
	return writer_end_round(collector->writer);
}

static void report_losses(const struct session *session, const struct record_summary *summary)
{
	if (summary->lost)
		notices_add(session->notices, NOTICE_WARNING,
		            "lost %" PRIu64 " samples (%.1f%%): lower the rate with -F, or enlarge the buffers with -m",
		            summary->lost, 100.0 * (double)summary->lost / (double)(summary->lost + summary->samples));
	if (session->collector.throttled)
		notices_add(session->notices, NOTICE_WARNING,
		            "the kernel paused sampling %" PRIu64 " times because it was too frequent: lower the rate",
		            session->collector.throttled);
}

static struct error *finish(struct session *session, struct record_summary *summary)
{
	struct collector *collector = &session->collector;
	counters_enable(session->counters, false);
	counters_drain(session->counters, collect_record, collector);
	if (collector->bursts) {
		bursts_stop(collector->bursts);
		bursts_collect(collector->bursts, collect_burst, collector);
		bursts_summarize(collector->bursts, session->notices, summary);
	}
	if (collector->heap)
		heap_recorder_finish(collector->heap);
	collect_lost_total(collector, counters_lost(session->counters));
	mappings_end_round(collector->mappings, collector->latest_time);
	mappings_finish(collector->mappings);
	summary->samples = collector->samples;
	summary->lost = collector->lost + collector->dropped_by_hardware;
	summary->interrupted = session->workload->interrupted;
	summary->exit_status = summary->interrupted ? 0 : session->workload->exit_status;
	if (session->delay_end)
		notices_add(session->notices, NOTICE_WARNING, "the recording ended before its delay did: shorten -D");
	report_losses(session, summary);
	return writer_finish(collector->writer, &summary->bytes);
}

static struct error *prepare_heap(const struct record_request *request, struct notices *notices,
                                  struct heap_recorder **heap)
{
	if (!request->sampling.heap)
		return NULL;
	if (request->command && !request->process_count)
		return heap_recorder_new(request->command[0], notices, heap);
	notices_add(notices, NOTICE_WARNING,
	            "--heap: the allocations of a process that is already running cannot be seen, and the rest is "
	            "recorded; give the command after -- instead");
	return NULL;
}

struct error *record(const struct record_request *request, struct notices *notices, struct record_summary *summary)
{
	*summary = (struct record_summary){0};
	AUTO_HEAP_RECORDER struct heap_recorder *heap = NULL;
	TRY(prepare_heap(request, notices, &heap));
	AUTO_WORKLOAD struct workload workload;
	TRY(workload_prepare(request->command, heap ? heap_recorder_variables(heap) : NULL,
	                     strcmp(request->path, "-") == 0, &workload));
	CLEANUP(session_free)
	struct session session = {request, notices, &workload,
	                          .whole_system =
	                                  request->whole_system || (!request->command && !request->process_count)};
	session.collector = (struct collector){.plan = &session.plan, .heap = heap};
	stack_trimmer_init(&session.collector.trimmer);
	TRY(start(&session));
	for (bool is_over = false; !is_over;) {
		bool has_tasks = counters_wait(session.counters, follow_delay(&session));
		TRY(collect_round(&session));
		/* A command of the recorder's own is left to finish. */
		is_over = workload_check(&workload) || (request->process_count && !has_tasks);
	}
	return finish(&session, summary);
}
