#include "record/events/counters.h"

#include "base/table.h"
#include "record/events/perf_event.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { PLAIN_BUFFER_SIZE = 1 << 20, STACKS_BUFFER_SIZE = 8 << 20, ALL_BUFFERS_LIMIT = 256 << 20 };

struct counter {
	uint64_t id;
	size_t event;
	int descriptor, cpu;
};

struct ring {
	int cpu, descriptor;
	struct perf_event_mmap_page *control;
};

struct counters {
	const struct event_plan *plan;
	struct table opened, rings; /* Of struct counter, and of struct ring. */
	VEC(uint64_t) * ids;
	size_t mapped_size, living;
	int epoll;
	byte_buffer wrapped;
};

static void add_counter(struct counters *counters, size_t event, int cpu, int descriptor)
{
	uint64_t id = 0;
	bool added;
	ioctl(descriptor, PERF_EVENT_IOC_ID, &id);
	*(struct counter *)table_add(&counters->opened, &id, NULL) = (struct counter){id, event, descriptor, cpu};
	VEC_PUSH(&counters->ids[event], id);
	struct ring *ring = table_add(&counters->rings, &cpu, &added);
	if (added)
		ring->descriptor = descriptor;
}

/* A tracker that is not the first event is a dummy. */
static bool only_tracks(const struct counters *counters, size_t event)
{
	return event != 0 && event == counters->plan->tracker;
}

static struct error *open_on_cpu(struct counters *counters, const struct counter_target *target, pid_t task, int cpu,
                                 bool is_sampled)
{
	int leader = -1;
	for (size_t index = 0; index < counters->plan->events.count; index++) {
		const struct chosen_event *event = &counters->plan->events.items[index];
		bool is_tracker = only_tracks(counters, index);
		if (cpu_list_next(&event->cpus, cpu - 1) != cpu || (!is_sampled && !is_tracker))
			continue;
		bool leads = event->leader == index;
		struct perf_event_attr attr = event->attr;
		attr.disabled = leads;
		attr.enable_on_exec = leads && (is_tracker ? target->tracks_from_exec : target->starts_at_exec);
		/* Bursts run that timer themselves. Here it gives ids, and may report mappings. */
		if (index == 0 && counters->plan->has_bursts)
			attr.config = PERF_COUNT_SW_DUMMY;
		int descriptor = (target->tasks_are_cgroups ? perf_event_open_cgroup
		                                            : perf_event_open)(&attr, task, cpu, leads ? -1 : leader);
		if (descriptor < 0)
			return errno == ESRCH
			               ? NULL
			               : perf_event_refusal(event, errno, task == -1 || target->tasks_are_cgroups);
		leader = leads ? descriptor : leader;
		add_counter(counters, index, cpu, descriptor);
	}
	return NULL;
}

static void unmap_rings(struct counters *counters)
{
	for (size_t index = 0; index < counters->rings.count; index++) {
		struct ring *ring = table_at(&counters->rings, index);
		if (ring->control)
			munmap(ring->control, counters->mapped_size);
		ring->control = NULL;
	}
}

static int map_rings(struct counters *counters, size_t pages)
{
	counters->mapped_size = (pages + 1) * (size_t)getpagesize();
	for (size_t index = 0; index < counters->rings.count; index++) {
		struct ring *ring = table_at(&counters->rings, index);
		void *mapped =
			mmap(NULL, counters->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->descriptor, 0);
		if (mapped == MAP_FAILED) {
			int errnum = errno;
			unmap_rings(counters);
			return errnum;
		}
		ring->control = mapped;
	}
	return 0;
}

static size_t default_pages(const struct counters *counters)
{
	size_t size = PLAIN_BUFFER_SIZE;
	VEC_EACH (event, &counters->plan->events)
		if (event_copies_whole_stacks(&event->attr))
			size = STACKS_BUFFER_SIZE;
	while (size > PLAIN_BUFFER_SIZE && size * counters->rings.count > ALL_BUFFERS_LIMIT)
		size /= 2;
	return size / (size_t)getpagesize();
}

/* Unless the user chose, takes the largest size that the limit on locked memory allows. */
static struct error *map_largest_rings(struct counters *counters, size_t chosen_pages)
{
	size_t pages = chosen_pages ? chosen_pages : default_pages(counters);
	int errnum = map_rings(counters, pages);
	while (errnum && !chosen_pages && pages * (size_t)getpagesize() > RECORD_SIZE_LIMIT + 1)
		errnum = map_rings(counters, pages /= 2);
	if (!errnum)
		return NULL;
	return error_cure(error_system(errnum, "cannot map %zu pages of sample buffer for each CPU", pages),
	                  "ask for fewer with -m, or raise 'ulimit -l' or kernel.perf_event_mlock_kb");
}

/* In what epoll gives back, above the descriptor: the recording lasts as long as this counter's task. */
#define KEEPS_RECORDING (UINT64_C(1) << 32)

static struct error *connect_counters(struct counters *counters, int alarm)
{
	counters->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_ctl(counters->epoll, EPOLL_CTL_ADD, alarm, &(struct epoll_event){.events = EPOLLIN}) != 0)
		return error_system(errno, "cannot wait for signals");
	for (size_t index = 0; index < counters->opened.count; index++) {
		const struct counter *counter = table_at(&counters->opened, index);
		const struct ring *ring = table_find(&counters->rings, &counter->cpu);
		bool samples = !only_tracks(counters, counter->event);
		struct epoll_event interest = {
			.events = EPOLLIN, .data.u64 = (uint32_t)counter->descriptor | (samples ? KEEPS_RECORDING : 0)};
		if (ring->descriptor != counter->descriptor &&
		    ioctl(counter->descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0)
			return error_system(errno, "cannot share the sample buffer of CPU %d", counter->cpu);
		if (epoll_ctl(counters->epoll, EPOLL_CTL_ADD, counter->descriptor, &interest) != 0)
			return error_system(errno, "cannot wait for samples");
		counters->living += samples;
	}
	return NULL;
}

struct error *counters_open(const struct event_plan *plan, const struct counter_target *target,
                            struct counters **opened)
{
	struct counters *counters = *opened = memory_zeroed(1, sizeof(*counters));
	*counters = (struct counters){
		.plan = plan,
		.opened = TABLE_OF(struct counter, id),
		.rings = TABLE_OF(struct ring, cpu),
		.ids = memory_zeroed(plan->events.count, sizeof(*counters->ids)),
		.epoll = -1,
	};
	const struct cpu_list *cpus = &plan->events.items[plan->tracker].cpus;
	VEC_EACH (task, &target->tasks)
		for (int cpu = -1; (cpu = cpu_list_next(cpus, cpu)) >= 0;)
			TRY(open_on_cpu(counters, target, *task, cpu, true));
	if (!counters->ids[plan->tracker].count)
		return error_new("the process has exited");
	VEC_EACH (task, &target->bystanders)
		for (int cpu = -1; (cpu = cpu_list_next(cpus, cpu)) >= 0;)
			TRY(open_on_cpu(counters, target, *task, cpu, false));
	TRY(map_largest_rings(counters, target->buffer_pages));
	return connect_counters(counters, target->alarm);
}

void counters_close(struct counters **closing)
{
	struct counters *counters = *closing;
	if (!counters)
		return;
	if (counters->epoll >= 0)
		close(counters->epoll);
	unmap_rings(counters);
	for (size_t index = 0; index < counters->opened.count; index++)
		close(((struct counter *)table_at(&counters->opened, index))->descriptor);
	for (size_t event = 0; event < counters->plan->events.count; event++)
		VEC_FREE(&counters->ids[event]);
	free(counters->ids);
	table_free(&counters->opened);
	table_free(&counters->rings);
	VEC_FREE(&counters->wrapped);
	free(counters);
	*closing = NULL;
}

void counters_enable(struct counters *counters, bool enabled)
{
	for (size_t index = 0; index < counters->opened.count; index++) {
		const struct counter *counter = table_at(&counters->opened, index);
		ioctl(counter->descriptor, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}

void counters_pause(struct counters *counters)
{
	for (size_t index = 0; index < counters->opened.count; index++) {
		const struct counter *counter = table_at(&counters->opened, index);
		if (!only_tracks(counters, counter->event))
			ioctl(counter->descriptor, PERF_EVENT_IOC_DISABLE, 0);
	}
}

bool counters_share_buffer(const struct counters *counters, int cpu, int descriptor)
{
	const struct ring *ring = table_find(&counters->rings, &cpu);
	return ring && ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) == 0;
}

void counters_enable_tracker(struct counters *counters)
{
	for (size_t index = 0; index < counters->opened.count; index++) {
		const struct counter *counter = table_at(&counters->opened, index);
		if (only_tracks(counters, counter->event))
			ioctl(counter->descriptor, PERF_EVENT_IOC_ENABLE, 0);
	}
}

const uint64_t *counters_ids(const struct counters *counters, size_t event, size_t *count)
{
	*count = counters->ids[event].count;
	return counters->ids[event].items;
}

bool counters_wait(struct counters *counters, int milliseconds)
{
	struct epoll_event ready[64];
	int count = epoll_wait(counters->epoll, ready, COUNT_OF(ready), milliseconds);
	for (int index = 0; index < count; index++)
		if ((ready[index].events & EPOLLHUP) &&
		    epoll_ctl(counters->epoll, EPOLL_CTL_DEL, (int)(uint32_t)ready[index].data.u64, NULL) == 0)
			counters->living -= (ready[index].data.u64 & KEEPS_RECORDING) != 0;
	return counters->living > 0;
}

static const struct perf_event_header *record_at(struct counters *counters, struct span data, size_t offset)
{
	const struct perf_event_header *record = (const void *)(data.bytes + offset);
	size_t before_end = data.size - offset;
	if (record->size <= before_end)
		return record;
	counters->wrapped.count = 0;
	put_bytes(&counters->wrapped, record, before_end);
	put_bytes(&counters->wrapped, data.bytes, record->size - before_end);
	return (const void *)counters->wrapped.items;
}

static size_t event_of(const struct counters *counters, const struct perf_event_header *record)
{
	if (record->type != PERF_RECORD_SAMPLE || counters->plan->events.count == 1)
		return 0;
	const struct counter *counter = table_find(&counters->opened, &((const struct sample_start *)record)->id);
	return counter ? counter->event : 0;
}

void counters_drain(struct counters *counters, record_visitor *visit, void *context)
{
	for (size_t index = 0; index < counters->rings.count; index++) {
		struct perf_event_mmap_page *control = ((struct ring *)table_at(&counters->rings, index))->control;
		struct span data = {(const uint8_t *)control + control->data_offset, control->data_size};
		uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
		for (uint64_t tail = control->data_tail; tail < head;) {
			const struct perf_event_header *record = record_at(counters, data, tail & (data.size - 1));
			visit(context, record, event_of(counters, record));
			tail += MAX(record->size, sizeof(*record));
			__atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
		}
	}
}

uint64_t counters_lost(const struct counters *counters)
{
	uint64_t lost = 0;
	for (size_t index = 0; index < counters->opened.count; index++) {
		const struct counter *counter = table_at(&counters->opened, index);
		uint64_t count_and_lost[2];
		if (read(counter->descriptor, count_and_lost, sizeof(count_and_lost)) == sizeof(count_and_lost))
			lost += count_and_lost[1];
	}
	return lost;
}
