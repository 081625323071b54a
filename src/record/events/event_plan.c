#include "record/events/event_plan.h"

#include "perfdata/sample.h"
#include "record/bursts/pace.h"
#include "record/events/hardware.h"
#include "record/events/perf_event.h"
#include "record/system_file.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

struct planner {
	struct sampling sampling;
	const struct cpu_list *cpus;
	const struct event_host *host;
	struct notices *notices;
	event_list *events;
	bool frequency_is_given;
};

/* What an attempt asks of the hardware, beyond its events. */
enum { WANT_PRECISE = 1, WANT_MEMORY = 2, WANT_BRANCHES = 4 };

/* Taken branches between samples, as the kernel's autofdo.rst suggests: a prime, so that no loop keeps step with it. */
enum { TAKEN_BRANCH_PERIOD = 500009 };

static void ask_for_call_graph(struct perf_event_attr *attr, const struct sampling *sampling)
{
	if (sampling->call_graph == CALL_GRAPH_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (sampling->call_graph == CALL_GRAPH_DWARF) {
		attr->sample_type |= PERF_SAMPLE_STACK_USER;
		attr->sample_stack_user = sampling->stack_size ? sampling->stack_size : RECORD_DEFAULT_STACK_SIZE;
		attr->exclude_callchain_user = 1;
	} else if (sampling->call_graph == CALL_GRAPH_LBR) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
		                           PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
	}
}

/* Branch records are for code layout, which needs no callers. */
static bool keeps_stack_copies(const struct sampling *sampling)
{
	return sampling->call_graph == CALL_GRAPH_DWARF ||
	       (sampling->call_graph == CALL_GRAPH_NONE && !sampling->no_stack_top && !sampling->branches);
}

/* The kernel's code has none on the user's stack. The same bytes show whether the allocator was running. */
static void ask_for_nearest_callers(struct perf_event_attr *attr, const struct sampling *sampling)
{
	if (!(keeps_stack_copies(sampling) || sampling->heap) || sampling->call_graph == CALL_GRAPH_DWARF ||
	    attr->exclude_user || !attr->sample_regs_user)
		return;
	attr->sample_type |= PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = STACK_TOP_SIZE;
}

static void ask_for_identity(struct perf_event_attr *attr, const struct sampling *sampling)
{
	attr->size = sizeof(*attr);
	attr->sample_type = SAMPLE_COMMON_FIELDS;
	attr->sample_id_all = 1;
	attr->read_format = PERF_FORMAT_LOST;
	attr->inherit = !sampling->no_inherit;
}

static void ask_for_samples(struct chosen_event *event, const struct sampling *sampling, unsigned wants)
{
	struct perf_event_attr *attr = &event->attr;
	ask_for_identity(attr, sampling);
	if (!attr->sample_period) {
		attr->freq = !sampling->period;
		attr->sample_period = sampling->period ? sampling->period : sampling->frequency;
	}
	/* Asked for with a fixed period, it makes the kernel sample every occurrence of a software event. */
	attr->sample_type |= attr->freq ? PERF_SAMPLE_PERIOD : 0;
	attr->sample_regs_user = SAMPLED_USER_REGISTERS;
	attr->sample_type |= attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0;
	if ((wants & WANT_MEMORY) || sampling->data_addresses)
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	if (wants & WANT_MEMORY)
		attr->sample_type |= PERF_SAMPLE_WEIGHT;
	if (wants & WANT_BRANCHES) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = sampling->branch_filter ? sampling->branch_filter : PERF_SAMPLE_BRANCH_ANY;
	}
	ask_for_call_graph(attr, sampling);
	if (!event->privilege_is_given && (sampling->user_only || sampling->kernel_only))
		error_free(event_modify(event, sampling->user_only ? "u" : "k"));
	ask_for_nearest_callers(attr, sampling);
}

/* Only when this set is asked for does the kernel give the registers that PEBS saved, and not the later interrupt's. */
static void ask_for_precise_registers(struct perf_event_attr *attr, const struct pmus *pmus)
{
	if (!attr->precise_ip || attr->type == PERF_TYPE_SOFTWARE || cpu_vendor_of(pmus) == VENDOR_AMD)
		return;
	attr->sample_regs_intr = attr->sample_regs_user;
	attr->sample_type |= attr->sample_regs_intr ? PERF_SAMPLE_REGS_INTR : 0;
}

/* Lowers the precision until the last event of the group opens. Some PMUs can only be precise outside guests. */
static int try_precisions(const struct planner *planner, struct chosen_event *group, size_t count, unsigned wants)
{
	struct perf_event_attr *attr = &group[count - 1].attr;
	const struct perf_event_attr asked = *attr;
	unsigned lowest = !group[count - 1].most_precise ? asked.precise_ip : (wants & WANT_PRECISE) != 0;
	int refusal = 0;
	/* Newer kernels want privilege for the kernel's part of a call chain, even where there will be none. */
	attr->exclude_callchain_kernel = attr->exclude_kernel && (attr->sample_type & PERF_SAMPLE_CALLCHAIN);
	for (unsigned level = asked.precise_ip + 1; level-- > lowest && refusal != EACCES;) {
		attr->precise_ip = level;
		attr->exclude_guest = asked.exclude_guest || (level && !asked.exclude_host);
		if (attr->exclude_guest != asked.exclude_guest &&
		    !planner->host->try_group(planner->host, group, count))
			return 0;
		attr->exclude_guest = asked.exclude_guest;
		refusal = planner->host->try_group(planner->host, group, count);
		if (!refusal)
			return 0;
	}
	*attr = asked;
	return refusal;
}

static int try_privileges(const struct planner *planner, struct chosen_event *group, size_t count, unsigned wants)
{
	struct chosen_event *event = &group[count - 1];
	int refusal = try_precisions(planner, group, count, wants);
	if (refusal != EACCES || event->privilege_is_given)
		return refusal;
	error_free(event_modify(event, "u"));
	/* A PMU that cannot leave the kernel out, such as IBS, fails again: the cause is still the permission. */
	refusal = try_precisions(planner, group, count, wants);
	return refusal == EINVAL ? EACCES : refusal;
}

/* Gives up, newest first, what older kernels do not know: counting lost samples (6.0), build ids (5.12). */
static int settle(const struct planner *planner, size_t index, unsigned wants)
{
	struct chosen_event *event = &planner->events->items[index], *group = &planner->events->items[event->leader];
	const struct chosen_event asked = *event;
	int refusal = EINVAL;
	for (int age = 0; age < 3 && (refusal == EINVAL || refusal == EACCES); age++) {
		*event = asked;
		event->attr.read_format = age < 1 ? asked.attr.read_format : 0;
		event->attr.build_id = age < 2 && asked.attr.build_id;
		refusal = try_privileges(planner, group, index - event->leader + 1, wants);
	}
	return refusal;
}

static struct error *explain_refusal(const struct planner *planner, const struct chosen_event *event, int refusal)
{
	const struct event_host *host = planner->host;
	struct error *error = perf_event_refusal(event, refusal, host->whole_system);
	error->errnum = refusal;
	if (refusal != EINVAL)
		return error;
	if (event->attr.branch_sample_type && has_brs(host->pmus))
		return error_cure(error, "Zen 3 records branches only with its own event, at a fixed period and of all "
		                         "kinds: give -b without -e, -F and -j");
	if (is_sampled_by_ibs(host->pmus, &event->attr) && !host->whole_system)
		return error_cure(error,
		                  "AMD's IBS needs Linux 6.2 to follow a process, and cannot leave the kernel out: "
		                  "record the whole system with -a, without :u or :k");
	return error;
}

static void note_late_registers(const struct planner *planner, const struct chosen_event *event)
{
	if (planner->sampling.call_graph == CALL_GRAPH_DWARF && is_sampled_by_ibs(planner->host->pmus, &event->attr))
		notices_add(
			planner->notices, NOTICE_WARNING,
			"IBS takes the registers later than the address, so some stacks of %s will be cut or wrong: "
			"use --call-graph fp, or another event",
			event->name);
}

/* Adds all of the events, or none. */
static struct error *attempt(const struct planner *planner, const char *text, unsigned wants)
{
	event_list *events = planner->events;
	size_t first = events->count;
	struct error *error = events_parse(text, planner->host->pmus, events);
	for (size_t index = first; !error && index < events->count; index++) {
		struct chosen_event *event = &events->items[index];
		ask_for_samples(event, &planner->sampling, wants);
		event->attr.build_id = index == 0;
		ask_for_precise_registers(&event->attr, planner->host->pmus);
		int refusal = settle(planner, index, wants);
		if (refusal)
			error = explain_refusal(planner, event, refusal);
		else
			note_late_registers(planner, event);
	}
	if (error)
		events->count = first;
	return error;
}

static bool succeeds(struct error *error)
{
	error_free(error);
	return !error;
}

static bool choose_memory_events(const struct planner *planner, unsigned wants)
{
	uint32_t latency =
		planner->sampling.load_latency ? planner->sampling.load_latency : RECORD_DEFAULT_LOAD_LATENCY;
	AUTO_FREE char *list = memory_event_list(planner->host->pmus, latency);
	struct error *error = *list ? attempt(planner, list, wants | WANT_MEMORY | WANT_PRECISE)
	                            : error_new("this machine has no memory-sampling events");
	if (error && !(wants & WANT_BRANCHES))
		notices_add(planner->notices, NOTICE_NOTE,
		            "%s; falling back to the timer, whose sampled registers give the addresses%s%s",
		            error->message, error->cure ? ". For the hardware: " : "", error->cure ? error->cure : "");
	return succeeds(error);
}

/* A compiler wants to know how often code ran, not for how long, so the samples are of taken branches. */
static struct error *choose_branch_event(const struct planner *planner)
{
	const struct pmus *pmus = planner->host->pmus;
	AUTO_FREE char *list = taken_branch_event_list(pmus);
	struct planner counting = *planner;
	if (!counting.sampling.period && !planner->frequency_is_given)
		counting.sampling.period = TAKEN_BRANCH_PERIOD;
	return attempt(*list ? &counting : planner, *list ? list : "cycles", WANT_BRANCHES);
}

/* As perf does, this takes the timer for plain cycles on a machine that has none. */
static struct error *attempt_named(const struct planner *planner, const char *text, unsigned wants)
{
	struct error *error = attempt(planner, text, wants);
	size_t name_length = strcspn(text, ":");
	const char *levels = text + name_length;
	bool is_cycles = name_length == strlen("cycles") && !strncmp(text, "cycles", name_length) &&
	                 !levels[strspn(levels, ":ukpP")];
	if (!error || error->errnum != ENOENT || !is_cycles || wants)
		return error;
	notices_add(planner->notices, NOTICE_NOTE, "%s: falling back to cpu-clock", error->message);
	error_free(error);
	bool has_user = strchr(levels, 'u'), has_kernel = strchr(levels, 'k');
	return attempt(planner, has_user == has_kernel ? "cpu-clock" : has_user ? "cpu-clock:u" : "cpu-clock:k", wants);
}

static struct error *choose_events(const struct planner *planner, unsigned wants)
{
	const struct sampling *sampling = &planner->sampling;
	if (sampling->events)
		return attempt_named(planner, sampling->events, wants | (sampling->memory ? WANT_MEMORY : 0));
	if (sampling->memory && choose_memory_events(planner, wants))
		return NULL;
	if (wants & WANT_BRANCHES)
		return choose_branch_event(planner);
	if (sampling->call_graph == CALL_GRAPH_LBR)
		return attempt(planner, "cycles:P", wants);
	/* Only Intel's precise cycles land on the instruction that stalled. AMD's IBS tags one as it is dispatched, and
	 * Arm's PMU only pretends. */
	bool is_intel = cpu_vendor_of(planner->host->pmus) == VENDOR_INTEL;
	if (!sampling->memory && is_intel && succeeds(attempt(planner, "cycles:P", wants | WANT_PRECISE)))
		return NULL;
	return attempt(planner, "cpu-clock", wants);
}

static bool wants_user_branches(const struct sampling *sampling, const event_list *events)
{
	uint64_t levels = sampling->branch_filter & PERF_SAMPLE_BRANCH_PLM_ALL;
	bool has_user_event = !events->count;
	VEC_EACH (event, events)
		has_user_event |= !event->attr.exclude_user;
	return has_user_event && !sampling->kernel_only && (!levels || (levels & PERF_SAMPLE_BRANCH_USER));
}

/* Why the hardware gives no branches. Takes the error that it was refused with. */
static struct error *explain_no_branches(const struct planner *planner, struct error *refusal)
{
	int errnum = refusal->errnum;
	bool is_unsupported = errnum == ENOENT || errnum == ENODEV || errnum == ENXIO || errnum == EOPNOTSUPP;
	if (!is_unsupported)
		return error_prefix(refusal, "cannot use branch records");
	error_free(refusal);
	if (!has_branch_records(planner->host->pmus))
		return error_new("this machine has no branch records (LBR)");
	return error_cure(error_new("this machine's branch records do not work with the chosen events and filter"),
	                  "give -b without -e and -j");
}

/* Takes `why`, the reason that the hardware is not used. */
static struct error *allow_bursts(const struct planner *planner, const event_list *asked_events, struct error *why)
{
	bool sees_code = wants_user_branches(&planner->sampling, asked_events);
	struct error *error = NULL;
	if (sees_code && !planner->host->whole_system)
		notices_add(planner->notices, NOTICE_NOTE, "%s: taking software bursts%s%s%s", why->message,
		            planner->sampling.events ? " on a timer" : "", why->cure ? ". For the hardware: " : "",
		            why->cure ? why->cure : "");
	else
		error = error_cure(error_new("%s, and software bursts %s", why->message,
		                             sees_code ? "are not for -a or -G" : "see only user code"),
		                   "%s",
		                   why->cure   ? why->cure
		                   : sees_code ? "name a command, or a process with -p"
		                               : "record the kernel on a CPU with LBR, or without -b");
	error_free(why);
	return error;
}

static struct error *choose_bursts(struct planner *planner)
{
	struct sampling *sampling = &planner->sampling;
	struct planner timer = *planner;
	timer.sampling = (struct sampling){
		.period = burst_tick_period(sampling), .no_stack_top = true, .no_inherit = sampling->no_inherit};
	TRY(attempt(&timer, "cpu-clock:u", 0));
	if (sampling->call_graph == CALL_GRAPH_NONE && !sampling->memory && !sampling->heap)
		return NULL;
	/* Bursts have no stacks, data sources or objects, so an ordinary event runs beside them. */
	*sampling = (struct sampling){.frequency = RECORD_DEFAULT_FREQUENCY,
	                              .call_graph = sampling->call_graph,
	                              .stack_size = sampling->stack_size,
	                              .no_stack_top = sampling->no_stack_top,
	                              .memory = sampling->memory,
	                              .heap = sampling->heap,
	                              .no_inherit = sampling->no_inherit};
	return NULL;
}

static void limit_frequency(struct sampling *sampling, struct notices *notices)
{
	uint64_t limit = (uint64_t)kernel_setting("perf_event_max_sample_rate", INT32_MAX);
	if (sampling->frequency > limit && sampling->frequency != RECORD_HIGHEST_FREQUENCY)
		notices_add(notices, NOTICE_WARNING, "sampling at %" PRIu64 " Hz, the most that %s allows", limit,
		            "kernel.perf_event_max_sample_rate");
	if (!sampling->frequency)
		sampling->frequency = RECORD_DEFAULT_FREQUENCY;
	if (sampling->frequency > limit)
		sampling->frequency = limit;
}

static struct error *choose_all(struct planner *planner, struct event_plan *plan)
{
	const struct sampling asked = planner->sampling;
	limit_frequency(&planner->sampling, planner->notices);
	if (!asked.branches)
		return choose_events(planner, 0);
	AUTO_VEC event_list asked_events = {0};
	if (asked.events)
		TRY(events_parse(asked.events, planner->host->pmus, &asked_events));
	struct error *refusal = choose_events(planner, WANT_BRANCHES);
	if (!refusal)
		return NULL;
	TRY(allow_bursts(planner, &asked_events, explain_no_branches(planner, refusal)));
	plan->has_bursts = true;
	planner->sampling = asked;
	TRY(choose_bursts(planner));
	return planner->sampling.branches ? NULL : choose_events(planner, 0);
}

static struct error *limit_cpus(const struct planner *planner)
{
	bool any = false;
	VEC_EACH (event, planner->events) {
		if (planner->cpus)
			cpu_list_intersect(&event->cpus, planner->cpus);
		cpu_list_intersect(&event->cpus, &planner->events->items[event->leader].cpus);
		any |= cpu_list_next(&event->cpus, -1) >= 0;
	}
	return any ? NULL : error_new("none of the chosen CPUs is online and has the event");
}

static struct error *choose_tracker(const struct planner *planner, struct event_plan *plan)
{
	const struct pmus *pmus = planner->host->pmus;
	const struct sampling *sampling = &planner->sampling;
	/* It must also run where and when the first event does not. */
	bool is_apart = sampling->delay_milliseconds || sampling->duty.period || sampling->only_named_threads ||
	                memcmp(&plan->events.items[0].cpus, &pmus->online, sizeof(pmus->online)) != 0;
	if (is_apart) {
		plan->tracker = plan->events.count;
		TRY(events_parse("dummy:u", pmus, &plan->events));
		struct chosen_event *dummy = VEC_LAST(&plan->events);
		ask_for_identity(&dummy->attr, &planner->sampling);
		dummy->attr.inherit |= sampling->only_named_threads;
		dummy->attr.sample_period = 1;
		dummy->attr.read_format = plan->events.items[0].attr.read_format;
		dummy->attr.build_id = plan->events.items[0].attr.build_id;
	}
	struct perf_event_attr *attr = &plan->events.items[plan->tracker].attr;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
	attr->mmap_data = planner->sampling.memory || planner->sampling.data_addresses ||
	                  planner->sampling.call_graph == CALL_GRAPH_DWARF;
	return NULL;
}

struct error *event_plan_make(const struct sampling *sampling, const struct cpu_list *cpus,
                              const struct event_host *host, struct notices *notices, struct event_plan *plan)
{
	*plan = (struct event_plan){0};
	struct planner planner = {*sampling, cpus, host, notices, &plan->events, sampling->frequency != 0};
	TRY(choose_all(&planner, plan));
	/* Bursts replace the rest of the planner's sampling with their own. */
	planner.sampling.delay_milliseconds = sampling->delay_milliseconds;
	planner.sampling.duty = sampling->duty;
	planner.sampling.only_named_threads = sampling->only_named_threads;
	TRY(limit_cpus(&planner));
	TRY(choose_tracker(&planner, plan));
	plan->drops_stack_copies = sampling->heap && !keeps_stack_copies(&planner.sampling);
	/* Bursts and allocations are stamped outside the kernel, so every record must use a clock that can be read
	 * there. */
	bool is_monotonic = plan->has_bursts || sampling->heap;
	if (is_monotonic && sampling->has_clock && sampling->clock != CLOCK_MONOTONIC)
		return error_cure(error_new("%s take their times from CLOCK_MONOTONIC",
		                            plan->has_bursts ? "software bursts" : "allocations"),
		                  "use -k mono");
	VEC_EACH (event, &plan->events) {
		event->attr.use_clockid = is_monotonic || sampling->has_clock;
		event->attr.clockid = is_monotonic ? CLOCK_MONOTONIC : sampling->clock;
	}
	return NULL;
}
