#include "ingest/job_queue.h"

#include "base/lock.h"

static int compare_heaviest_first(const void *left, const void *right)
{
	const struct job_group *a = left, *b = right;
	return COMPARE(b->weight, a->weight) ?: COMPARE(a->next, b->next);
}

void job_queue_start(struct job_queue *queue)
{
	VEC_SORT(&queue->groups, compare_heaviest_first);
}

static bool has_jobs(const struct job_group *group)
{
	return group->next < group->end;
}

size_t job_queue_take(struct job_queue *queue, struct job_group **group)
{
	HOLD_LOCK(&queue->lock);
	struct job_group *groups = queue->groups.items;
	while (!has_jobs(&groups[queue->first_unfinished]))
		queue->first_unfinished++;
	struct job_group *best = &groups[queue->first_unfinished];
	for (size_t i = queue->first_unfinished + 1; i < queue->groups.count && best->worker_count; i++)
		if (has_jobs(&groups[i]) && groups[i].worker_count < best->worker_count)
			best = &groups[i];
	best->worker_count++;
	*group = best;
	return best->next++;
}

void job_queue_done(struct job_queue *queue, struct job_group *group)
{
	HOLD_LOCK(&queue->lock);
	group->worker_count--;
}
