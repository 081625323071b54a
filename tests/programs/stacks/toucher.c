/* Calls touch(page) from a thread. */
#include "probe.h"

#include <pthread.h>

#ifdef KEEP
void touch(char *page);
#else
FRAME void touch(char *page)
{
	*(volatile char *)page = 1;
}
#endif

FRAME void *thread_main(void *pages)
{
	EACH_PAGE(page, (char *)pages)
	touch(page);
	return NULL;
}

int main(void)
{
	pthread_t thread;
	probe_start();
	return pthread_create(&thread, NULL, thread_main, fresh_pages()) || pthread_join(thread, NULL);
}
