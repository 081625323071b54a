#include "record/heap/segment.h"

#include "base/clock.h"
#include "record/system_file.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/stat.h>

/* Samples are replayed within two rounds. A reading is tried several times in case an interrupt falls inside it. */
enum { KEPT_READINGS = 8, READING_ATTEMPTS = 4 };

static uint64_t namespace_id(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The kernel offers it as a clock only while it runs in step on all CPUs. It is read in half the time. */
static bool has_steady_cycle_counter(void)
{
	AUTO_FREE char *clocks = system_file_text("/sys/devices/system/clocksource/clocksource0/available_clocksource");
	for (char *rest = clocks, *name; (name = strsep(&rest, " "));)
		if (strcmp(name, "tsc") == 0)
			return true;
	return false;
}

static void hold_for_life(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(mutex, &attributes);
	pthread_mutexattr_destroy(&attributes);
	pthread_mutex_lock(mutex);
}

struct error *segment_open(struct segment *segment)
{
	*segment = (struct segment){.uses_cycle_counter = has_steady_cycle_counter()};
	segment->id = shmget(IPC_PRIVATE, sizeof(struct heap_channel), SHM_NORESERVE | S_IRUSR | S_IWUSR);
	struct heap_channel *channel = segment->id < 0 ? (void *)-1 : shmat(segment->id, NULL, 0);
	int errnum = errno;
	/* Linux still lets processes attach it. */
	shmctl(segment->id, IPC_RMID, NULL);
	if (channel == (void *)-1)
		return error_cure(
			error_system(errnum, "cannot make %zu MB of shared memory for --heap", sizeof(*channel) >> 20),
			"raise kernel.shmmax and kernel.shmall, or record without --heap");
	segment->channel = channel;
	hold_for_life(&channel->recorder_lives);
	if (getrandom(&channel->token, sizeof(channel->token), GRND_INSECURE) < 0)
		return error_system(errno, "cannot make a token for --heap");
	channel->size = sizeof(*channel);
	channel->pid_namespace = namespace_id("/proc/self/ns/pid");
	channel->time_namespace = namespace_id("/proc/self/ns/time");
	channel->uses_cycle_counter = segment->uses_cycle_counter;
	channel->round = 1;
	segment_read_clocks(segment);
	segment->first = segment->readings.items[0];
	return NULL;
}

void segment_close(struct segment *segment)
{
	VEC_FREE(&segment->readings);
	if (!segment->channel)
		return;
	segment->channel->is_closed = true;
	pthread_mutex_unlock(&segment->channel->recorder_lives);
	shmdt(segment->channel);
	segment->channel = NULL;
}

uint64_t segment_read_clocks(struct segment *segment)
{
	struct clock_reading best = {0};
	uint64_t shortest = UINT64_MAX;
	for (int attempt = 0; attempt < READING_ATTEMPTS; attempt++) {
		uint64_t before = heap_event_time(segment->uses_cycle_counter, true), now = clock_now(CLOCK_MONOTONIC);
		uint64_t length = heap_event_time(segment->uses_cycle_counter, true) - before;
		if (length < shortest) {
			shortest = length;
			best = (struct clock_reading){now, segment->uses_cycle_counter ? before + length / 2 : now};
		}
	}
	struct clock_reading *readings = segment->readings.items;
	if (segment->readings.count == KEPT_READINGS)
		memmove(readings, readings + 1, --segment->readings.count * sizeof(*readings));
	VEC_PUSH(&segment->readings, best);
	return best.nanoseconds;
}

static double tick_length_between(struct clock_reading early, struct clock_reading late)
{
	if (late.ticks <= early.ticks || late.nanoseconds <= early.nanoseconds)
		return 1;
	return (double)(late.nanoseconds - early.nanoseconds) / (double)(late.ticks - early.ticks);
}

double segment_tick_length(const struct segment *segment)
{
	return tick_length_between(segment->first, *VEC_LAST(&segment->readings));
}

uint64_t segment_ticks_at(const struct segment *segment, uint64_t nanoseconds)
{
	const struct clock_reading *early = VEC_FLOOR(&segment->readings, nanoseconds, nanoseconds);
	bool is_between = early && early != VEC_LAST(&segment->readings);
	double length = is_between ? tick_length_between(early[0], early[1]) : segment_tick_length(segment);
	early = early ?: segment->readings.items;
	return early->ticks + (uint64_t)(int64_t)((double)(int64_t)(nanoseconds - early->nanoseconds) / length);
}
