/* When a recording samples, starts another file, and ends. Times are nanoseconds of CLOCK_MONOTONIC. */
#pragma once
#include "record/record.h"

struct schedule {
	const struct record_request *request;
	uint64_t start;        /* Of sampling, after any delay. */
	uint64_t cycle;        /* Of the duty cycle, from 0. */
	uint64_t window_start; /* In that cycle. */
	uint64_t file_start;
};

void schedule_start(struct schedule *schedule, const struct record_request *request, uint64_t now);
/* `now` must not fall from call to call. */
bool schedule_samples(struct schedule *schedule, uint64_t now);
bool schedule_is_over(const struct schedule *schedule, uint64_t now);
/* Whether the file has had its time. */
bool schedule_ends_file(const struct schedule *schedule, uint64_t now);
void schedule_note_new_file(struct schedule *schedule, uint64_t now);
/* Until an answer above next changes, and at most `longest`. */
int schedule_milliseconds_to_wait(const struct schedule *schedule, uint64_t now, int longest);
