/* Hands out jobs that come in groups, so that workers keep to different groups for as long as they can. The functions
 * of one binary are a group: they wait for one another whenever its debug information is being read. */
#pragma once
#include "base/vec.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct job_group {
	size_t next, end; /* Its jobs, in the order in which they are to start. */
	uint64_t weight;
	unsigned worker_count;
};

struct job_queue {
	VEC(struct job_group) groups;
	size_t first_unfinished;
	pthread_mutex_t lock;
};

#define JOB_QUEUE_EMPTY                                                                                                \
	{                                                                                                              \
		.lock = PTHREAD_MUTEX_INITIALIZER                                                                      \
	}

/* Once the groups are added; the heaviest starts first. */
void job_queue_start(struct job_queue *queue);
/* Call it once for each job, and pass `*group` to job_queue_done() when that job is done. */
size_t job_queue_take(struct job_queue *queue, struct job_group **group);
void job_queue_done(struct job_queue *queue, struct job_group *group);
