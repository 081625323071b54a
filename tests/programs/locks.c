/* Two threads that take one of a struct's two mutexes in turns. They yield often, so that they do so on one CPU too. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

struct server {
	_Alignas(64) pthread_mutex_t idle_lock;
	_Alignas(64) pthread_mutex_t busy_lock;
};

static void *serve(void *argument)
{
	struct server *server = argument;
	for (int round = 0; round < 100; round++, sched_yield()) {
		for (int i = 0; i < 30000; i++) {
			pthread_mutex_lock(&server->busy_lock); /* TAKES */
			pthread_mutex_unlock(&server->busy_lock);
		}
	}
	return NULL;
}

int main(void)
{
	struct server *server = aligned_alloc(_Alignof(struct server), sizeof(*server));
	*server = (struct server){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
	pthread_t other;
	pthread_create(&other, NULL, serve, server);
	serve(server);
	pthread_join(other, NULL);
	free(server);
	return 0;
}
