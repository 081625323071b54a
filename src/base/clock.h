/* Clocks, and times in nanoseconds or seconds. */
#pragma once
#include <stdint.h>
#include <time.h>

enum { NANOSECONDS_PER_SECOND = 1000000000 };

static inline uint64_t nanoseconds_of(struct timespec time)
{
	return (uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline double seconds_of(uint64_t nanoseconds)
{
	return (double)nanoseconds / NANOSECONDS_PER_SECOND;
}

/* `seconds` is not negative. */
static inline struct timespec timespec_of(double seconds)
{
	time_t whole = (time_t)seconds;
	return (struct timespec){whole, (long)((seconds - (double)whole) * NANOSECONDS_PER_SECOND)};
}

static inline uint64_t clock_now(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return nanoseconds_of(now);
}

/* For deadlines and durations. */
static inline double seconds_now(void)
{
	return seconds_of(clock_now(CLOCK_MONOTONIC));
}
