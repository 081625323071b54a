#include "record/record.h"

#include "base/clock.h"
#include "perfdata/attachment.h"
#include "record/cgroups.h"
#include "record/collector.h"
#include "record/events/counters.h"
#include "record/events/perf_event.h"
#include "record/existing.h"
#include "record/file_series.h"
#include "record/named_tasks.h"
#include "record/schedule.h"
#include "record/workload.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* Short enough to open a binary before its process has gone. */
enum { ROUND_MILLISECONDS = 20 };
/* Between a duty cycle's windows there are only changes to follow, and a buffer that fills ends the wait. */
enum { RESTING_ROUND_MILLISECONDS = 1000 };
/* A sample that was being taken as sampling stopped is in the second. */
enum { ROUNDS_TO_EMPTY = 2 };

struct session {
	const struct record_request *request;
	struct notices *notices;
	struct workload *workload;
	struct record_summary *summary;
	struct cgroups cgroups;
	bool whole_system;
	pid_list processes; /* Those that were running before. */
	struct event_plan plan;
	struct counters *counters;
	struct utsname system;
	VEC(struct written_event) written_events;
	struct recording_description description;
	struct collector collector;
	uint64_t last_round_time;
	struct file_series *series; /* NULL for a single file. */
	struct schedule schedule;
	bool is_sampling;
	unsigned rounds_at_rest; /* Since sampling stopped, with no sample held back. */
};

static void session_free(struct session *session)
{
	bursts_free(session->collector.bursts);
	counters_close(&session->counters);
	file_series_free(session->series);
	collector_free(&session->collector);
	cgroups_close(&session->cgroups);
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

static struct error *open_counters(struct session *session)
{
	const struct record_request *request = session->request;
	AUTO_VEC pid_list tasks = {0}, bystanders = {0};
	TRY(find_named_tasks(request, &session->processes, &tasks, &bystanders));
	bool is_command = !session->whole_system && !request->process_count;
	if (!request->process_count && !request->cgroup_count)
		VEC_PUSH(&tasks, is_command ? session->workload->pid : -1);
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
	struct counter_target target = {.tasks = request->cgroup_count ? session->cgroups.descriptors : tasks,
	                                .tasks_are_cgroups = request->cgroup_count > 0,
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

static void describe_recording(struct session *session)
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
	if (session->request->cgroup_count)
		cgroups_list_processes(&session->cgroups, &session->processes);
	else if (session->whole_system)
		list_tasks(0, &session->processes);
	VEC_EACH (pid, &session->processes)
		describe_process(*pid, session->plan.events.items[session->plan.tracker].attr.mmap_data, sink);
}

static struct error *begin_file(struct session *session)
{
	const struct record_request *request = session->request;
	struct record_source tracker = session->collector.tracker;
	AUTO_WRITER struct writer *writer = NULL;
	TRY(session->series ? file_series_open(session->series, &session->description, &writer)
	                    : writer_open(request->path, &session->description, &writer));
	const char *labels = request->labels ?: "";
	attachment_write(
		writer, tracker,
		&(struct attachment){ATTACHMENT_LABELS, .contents = {(const uint8_t *)labels, strlen(labels)}});
	collector_begin_file(&session->collector, writer,
	                     mappings_new(request->cache_folder, session->notices, writer, tracker));
	writer = NULL;
	return NULL;
}

static void report_losses(struct session *session, uint64_t samples)
{
	struct collector *collector = &session->collector;
	uint64_t lost = collector->lost + collector->dropped_by_hardware - session->summary->lost;
	session->summary->lost += lost;
	if (lost)
		notices_add(session->notices, NOTICE_WARNING,
		            "lost %" PRIu64 " samples (%.1f%%): lower the rate with -F, or enlarge the buffers with -m",
		            lost, 100.0 * (double)lost / (double)(lost + samples));
	if (collector->throttled)
		notices_add(session->notices, NOTICE_WARNING,
		            "the kernel paused sampling %" PRIu64 " times because it was too frequent: lower the rate",
		            collector->throttled);
	collector->throttled = 0;
}

static struct error *end_file(struct session *session)
{
	struct collector *collector = &session->collector;
	struct record_summary *summary = session->summary;
	TRY(session->series ? file_series_collect(session->series, true, summary) : NULL);
	struct writer *writer = collector->writer;
	struct mappings *mappings = collector->mappings;
	collector_end_file(collector);
	uint64_t samples = collector->samples - summary->samples;
	summary->samples = collector->samples;
	report_losses(session, samples);
	if (session->series) {
		file_series_finish(session->series, writer, mappings, samples);
		return NULL;
	}
	mappings_finish(mappings);
	mappings_free(mappings);
	struct error *error = writer_finish(writer, &summary->bytes);
	writer_close(&writer);
	return error;
}

static void set_sampling(struct session *session, bool samples)
{
	if (samples)
		counters_enable(session->counters, true);
	else
		counters_pause(session->counters);
	if (session->collector.bursts)
		bursts_enable(session->collector.bursts, samples);
	session->is_sampling = samples;
	session->rounds_at_rest = 0;
}

static struct error *start(struct session *session)
{
	const struct record_request *request = session->request;
	struct collector *collector = &session->collector;
	TRY(request->switching.is_on ? file_series_new(request, session->notices, &session->series) : NULL);
	TRY(cgroups_open(request->cgroups, request->cgroup_count, &session->cgroups));
	TRY(plan_events(session));
	TRY(open_counters(session));
	describe_recording(session);
	collector->journal = session->series || request->cgroup_count ? journal_new() : NULL;
	if (collector->heap)
		heap_recorder_start(collector->heap, session->workload->pid,
		                    &(struct heap_output){&session->plan, collector->tracker.id, collect_whole_sample,
		                                          collector, session->series != NULL});
	TRY(begin_file(session));
	bool is_running = session->whole_system || request->process_count;
	session->is_sampling = !request->sampling.delay_milliseconds;
	if (is_running && session->is_sampling)
		set_sampling(session, true);
	else if (is_running)
		counters_enable_tracker(session->counters);
	describe_existing(session);
	if (request->show_notices)
		request->show_notices(request->context);
	TRY(workload_start(session->workload));
	schedule_start(&session->schedule, request, clock_now(CLOCK_MONOTONIC));
	return session->series ? NULL : writer_publish(collector->writer);
}

static struct error *collect_round(struct session *session)
{
	struct collector *collector = &session->collector;
	uint64_t oldest_burst =
		collector->bursts ? bursts_collect(collector->bursts, collect_burst, collector) : UINT64_MAX;
	counters_drain(session->counters, collect_record, collector);
	if (collector->mappings)
		mappings_end_round(collector->mappings, collector->latest_time);
	uint64_t oldest_held = collector->heap ? heap_recorder_end_round(collector->heap) : UINT64_MAX;
	collector_describe_strangers(collector);
	session->rounds_at_rest += !session->is_sampling && MIN(oldest_burst, oldest_held) == UINT64_MAX;
	/* Ending a round promises that nothing older than the round before is still to come. */
	if (MIN(oldest_burst, oldest_held) <= session->last_round_time)
		return NULL;
	collector->settled_time = session->last_round_time;
	session->last_round_time = collector->latest_time;
	if (collector->journal)
		journal_settle(collector->journal, collector->settled_time);
	return collector->writer ? writer_end_round(collector->writer) : NULL;
}

/* Between two windows of a duty cycle, with every sample of the first written. */
static bool is_resting(const struct session *session)
{
	return session->schedule.cycle && session->rounds_at_rest >= ROUNDS_TO_EMPTY;
}

static bool is_file_due(const struct session *session, uint64_t now)
{
	const struct collector *collector = &session->collector;
	const struct output_switching *limits = &session->request->switching;
	if (!session->is_sampling && !is_resting(session))
		return false;
	if (is_resting(session) && !limits->interval && !limits->size)
		return true;
	/* What describes the processes may be too large by itself. */
	bool is_full = limits->size && collector->samples > session->summary->samples &&
	               writer_size(collector->writer) >= limits->size;
	return is_full || session->workload->asks_for_new_file || schedule_ends_file(&session->schedule, now);
}

/* The buffers are not touched, so each sample is in the file that is open when it is read. */
static struct error *follow_schedule(struct session *session, uint64_t now)
{
	bool samples = schedule_samples(&session->schedule, now);
	if (!samples && session->is_sampling)
		set_sampling(session, false);
	TRY(session->series ? file_series_collect(session->series, false, session->summary) : NULL);
	if (session->series && session->collector.writer && !file_series_is_busy(session->series) &&
	    is_file_due(session, now))
		TRY(end_file(session));
	if (samples && !session->collector.writer) {
		TRY(begin_file(session));
		schedule_note_new_file(&session->schedule, now);
		session->workload->asks_for_new_file = false;
	}
	if (samples && !session->is_sampling)
		set_sampling(session, true);
	return NULL;
}

static int round_milliseconds(const struct session *session)
{
	const struct collector *collector = &session->collector;
	bool rests = is_resting(session) && !(session->series && file_series_is_busy(session->series));
	int longest = collector->heap ? heap_recorder_round_milliseconds(collector->heap)
	              : rests         ? RESTING_ROUND_MILLISECONDS
	                              : ROUND_MILLISECONDS;
	return schedule_milliseconds_to_wait(&session->schedule, clock_now(CLOCK_MONOTONIC), longest);
}

/* A service's cgroup is removed when it stops, and the counters would never see the next of that name. */
static bool has_lost_a_cgroup(const struct session *session)
{
	const char *removed = cgroups_find_removed(&session->cgroups);
	if (removed)
		notices_add(session->notices, NOTICE_NOTE, "the cgroup %s was removed, which ends the recording",
		            removed);
	return removed != NULL;
}

static struct error *run_rounds(struct session *session)
{
	for (;;) {
		bool has_tasks = counters_wait(session->counters, round_milliseconds(session));
		TRY(collect_round(session));
		uint64_t now = clock_now(CLOCK_MONOTONIC);
		/* A command of the recorder's own is left to finish. */
		if (workload_check(session->workload) || (session->request->process_count && !has_tasks) ||
		    schedule_is_over(&session->schedule, now) || has_lost_a_cgroup(session))
			return NULL;
		TRY(follow_schedule(session, now));
	}
}

/* A command that is recorded without end is a service, which a full disk must not stop. */
static struct error *leave_running(struct session *session, struct error *error)
{
	const struct record_request *request = session->request;
	struct workload *workload = session->workload;
	if (!error || !session->series || !workload->pid)
		return error;
	set_sampling(session, false);
	notices_add(session->notices, NOTICE_WARNING, "%s; nothing more is recorded, and the command runs on",
	            error->message);
	if (request->show_notices)
		request->show_notices(request->context);
	while (!workload_check(workload) && !schedule_is_over(&session->schedule, clock_now(CLOCK_MONOTONIC)))
		poll(&(struct pollfd){.fd = workload->signals, .events = POLLIN}, 1, RESTING_ROUND_MILLISECONDS);
	return error;
}

static struct error *finish(struct session *session)
{
	struct collector *collector = &session->collector;
	struct record_summary *summary = session->summary;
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
	summary->interrupted = session->workload->interrupted;
	summary->exit_status = summary->interrupted ? 0 : session->workload->exit_status;
	if (!session->is_sampling && !session->schedule.cycle)
		notices_add(session->notices, NOTICE_WARNING, "the recording ended before its delay did: shorten -D");
	TRY(collector->writer ? end_file(session) : NULL);
	return session->series ? file_series_collect(session->series, true, summary) : NULL;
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
	if (request->switching.is_on)
		workload_watch_for_new_file(&workload);
	CLEANUP(session_free)
	struct session session = {request, notices, &workload, summary,
	                          .whole_system =
	                                  request->whole_system || (!request->command && !request->process_count)};
	session.collector = (struct collector){.plan = &session.plan, .heap = heap};
	stack_trimmer_init(&session.collector.trimmer);
	TRY(start(&session));
	TRY(leave_running(&session, run_rounds(&session)));
	return finish(&session);
}
