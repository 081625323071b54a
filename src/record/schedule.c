#include "record/schedule.h"

#include <sys/param.h>

enum { MILLISECOND = 1000000 };

void schedule_start(struct schedule *schedule, const struct record_request *request, uint64_t now)
{
	uint64_t start = now + (uint64_t)request->sampling.delay_milliseconds * MILLISECOND;
	*schedule = (struct schedule){request, start, .window_start = start, .file_start = start};
}

/* After the first, a window lies anywhere in its cycle, so that it meets no periodic job each time, and hosts that
 * started together do not all sample together. */
static void plan_window(struct schedule *schedule, uint64_t now)
{
	const struct duty_cycle *duty = &schedule->request->sampling.duty;
	schedule->cycle = MAX(schedule->cycle + 1, (now - schedule->start) / duty->period);
	double lot = (double)arc4random() / UINT32_MAX;
	schedule->window_start = MAX(now, schedule->start + schedule->cycle * duty->period +
	                                          (uint64_t)(lot * (double)(duty->period - duty->window)));
}

bool schedule_samples(struct schedule *schedule, uint64_t now)
{
	const struct duty_cycle *duty = &schedule->request->sampling.duty;
	if (!duty->period || now < schedule->window_start + duty->window)
		return now >= schedule->window_start;
	plan_window(schedule, now);
	return false;
}

static uint64_t end_of_recording(const struct schedule *schedule)
{
	return schedule->request->duration ? schedule->start + schedule->request->duration : UINT64_MAX;
}

static uint64_t end_of_file(const struct schedule *schedule)
{
	uint64_t interval = schedule->request->switching.interval;
	return interval ? schedule->file_start + interval : UINT64_MAX;
}

bool schedule_is_over(const struct schedule *schedule, uint64_t now)
{
	return now >= end_of_recording(schedule);
}

bool schedule_ends_file(const struct schedule *schedule, uint64_t now)
{
	return now >= end_of_file(schedule);
}

/* A file that follows on time starts when it was due, so that the files do not drift. */
void schedule_note_new_file(struct schedule *schedule, uint64_t now)
{
	uint64_t due = end_of_file(schedule);
	schedule->file_start = due <= now && now - due < schedule->request->switching.interval / 2 ? due : now;
}

int schedule_milliseconds_to_wait(const struct schedule *schedule, uint64_t now, int longest)
{
	const struct duty_cycle *duty = &schedule->request->sampling.duty;
	const uint64_t changes[] = {schedule->window_start, schedule->window_start + duty->window,
	                            end_of_recording(schedule), end_of_file(schedule)};
	uint64_t wait = (uint64_t)longest * MILLISECOND;
	for (size_t i = 0; i < COUNT_OF(changes); i++)
		wait = changes[i] >= now ? MIN(wait, changes[i] - now) : wait;
	return (int)howmany(wait, MILLISECOND);
}
