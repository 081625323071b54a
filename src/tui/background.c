#include "tui/background.h"

#include "base/clock.h"

static void *build(void *context)
{
	struct background *background = context;
	background->page = page_build(&background->request);
	return NULL;
}

void background_start(struct background *background, const struct page_request *request)
{
	static const struct table nothing_toggled = {sizeof(uint64_t), sizeof(uint64_t)};
	*background = (struct background){true, .request = *request, *request->subject};
	background->request.subject = &background->subject;
	background->request.toggled = &nothing_toggled;
	background->request.sought = "";
	background->thread = workers_start_behind(build, background);
}

bool background_take(struct background *background, unsigned milliseconds, struct page *page)
{
	struct timespec until = timespec_of(seconds_of(clock_now(CLOCK_REALTIME)) + milliseconds / 1e3);
	if (!background->is_busy || pthread_timedjoin_np(background->thread, NULL, &until) != 0)
		return false;
	*page = background->page;
	background->is_busy = false;
	return true;
}

void background_free(struct background *background)
{
	if (!background->is_busy)
		return;
	pthread_join(background->thread, NULL);
	page_free(&background->page);
}
