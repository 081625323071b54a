#include "tui/background.h"

#include <time.h>

struct page_job {
	pthread_t thread;
	struct page_request request;
	struct subject subject;
	struct page page;
};

static void *build(void *context)
{
	struct page_job *job = context;
	job->page = page_build(&job->request);
	return NULL;
}

void background_start(struct background *background, const struct page_request *request)
{
	static const struct table nothing_toggled = {sizeof(uint64_t), sizeof(uint64_t)};
	struct page_job *job = memory_zeroed(1, sizeof(*job));
	*job = (struct page_job){.request = *request, *request->subject};
	job->request.subject = &job->subject;
	job->request.toggled = &nothing_toggled;
	job->thread = workers_start_behind(build, job);
	VEC_PUSH(&background->jobs, job);
	background->wants_last = true;
}

bool background_take(struct background *background, unsigned milliseconds, struct page *page)
{
	enum { MILLION = 1000 * 1000, BILLION = 1000 * MILLION };
	struct timespec until;
	clock_gettime(CLOCK_REALTIME, &until);
	long nanoseconds = until.tv_nsec + (long)milliseconds * MILLION;
	until = (struct timespec){until.tv_sec + nanoseconds / BILLION, nanoseconds % BILLION};
	struct page_job *job = *VEC_LAST(&background->jobs);
	if (pthread_timedjoin_np(job->thread, NULL, &until) != 0)
		return false;
	*page = job->page;
	free(job);
	background->jobs.count--;
	background->wants_last = false;
	return true;
}

static void discard(struct page_job *job)
{
	page_free(&job->page);
	free(job);
}

bool background_is_idle(struct background *background)
{
	size_t kept = 0;
	VEC_EACH (job, &background->jobs) {
		bool is_wanted = background->wants_last && job == VEC_LAST(&background->jobs);
		if (!is_wanted && pthread_tryjoin_np((*job)->thread, NULL) == 0)
			discard(*job);
		else
			background->jobs.items[kept++] = *job;
	}
	background->jobs.count = kept;
	return !kept;
}

void background_free(struct background *background)
{
	VEC_EACH (job, &background->jobs) {
		pthread_join((*job)->thread, NULL);
		discard(*job);
	}
	VEC_FREE(&background->jobs);
}
