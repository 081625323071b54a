/* Ways to use a struct, for recordings that the tests make up. Nothing here runs. */
#include <sys/stat.h>

#define APART __attribute__((noipa))

struct session {
	long id;
	char name[56];
	long state;
	char peer[56];
	long bytes;
	char agent[56];
	long deadline;
	long errors;
	char buffer[48];
};

struct particle {
	double position, speed;
	char looks[112];
};

struct compact {
	long key, value;
	char text[112];
};

struct ring {
	long head, tail;
};

struct server {
	char name[64];
	struct ring ring;
};

union word {
	long number;
	char text[200];
};

APART long tick(struct session **table, long count)
{
	long sum = 0;
	for (long i = 0; i < count; i++)
		sum += table[i]->id + table[i]->state + table[i]->deadline;
	return sum;
}

/* Its test of the next session comes at the end of the loop, through another pointer than the body's. */
APART long tick_while_open(struct session **table)
{
	long sum = 0;
	for (struct session *session; (session = *table++)->state;)
		sum += session->deadline;
	return sum;
}

APART long two_objects(struct session *one, struct session *other)
{
	return one->id + other->deadline;
}

APART long id_of(struct session *session)
{
	return session->id;
}

APART long deadline_of(struct session *session)
{
	return session->deadline;
}

APART long tick_by_calls(struct session **table, long count)
{
	long sum = 0;
	for (long i = 0; i < count; i++) {
		struct session *session = table[i];
		sum += id_of(session) + deadline_of(session);
	}
	return sum;
}

APART void count_bytes(struct session *session)
{
	session->bytes += session->id;
}

APART void count_errors(struct session *session)
{
	session->errors += session->state;
}

APART void clear(struct session *session)
{
	session->id = session->state = session->bytes = session->errors = 0;
}

APART void move(struct particle *particles, long count)
{
	for (long i = 0; i < count; i++)
		particles[i].position += particles[i].speed;
}

APART long look_up(struct compact *compact)
{
	return compact->key + compact->value;
}

APART long read_word(union word *word)
{
	return word->number + word->text[199];
}

APART long read_status(struct stat *status)
{
	return (long)status->st_dev + status->st_ctime;
}

APART void produce(struct server *server)
{
	server->ring.head++;
}

APART void consume(struct server *server)
{
	server->ring.tail++;
}

APART void advance(struct ring *ring)
{
	ring->head++;
}

APART long peek(struct ring *ring)
{
	return ring->tail;
}

int main(void)
{
	return 0;
}
