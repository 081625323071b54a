/* A service in several builds, for fleets and for gates. Its argument is the number of rounds.
 *
 *   -DRELEASE=N  changes the code alone     -DGROWN  adds a cold field     -DSPREAD  moves a hot field, at one size */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef RELEASE
#define RELEASE 1
#endif

#ifndef CONN_COUNT
#define CONN_COUNT 2048
#endif

struct conn {
	uint64_t state;
#ifndef SPREAD
	uint64_t bytes;
#endif
	char peer[104];
	uint64_t opened_at;
#ifdef SPREAD
	uint64_t bytes;
#endif
#ifdef GROWN
	char remark[64];
#endif
};

struct stats {
	uint64_t served;
};

#define ALONE __attribute__((noipa))

ALONE uint64_t read_state(const struct conn *conn)
{
	return conn->state;
}

ALONE uint64_t read_bytes(const struct conn *conn)
{
	return conn->bytes;
}

ALONE uint64_t read_opened_at(const struct conn *conn)
{
	return conn->opened_at;
}

ALONE uint64_t read_served(const struct stats *stats)
{
	return stats->served;
}

ALONE static void serve(struct conn *conns, struct stats *stats)
{
	for (struct conn *conn = conns; conn < conns + CONN_COUNT; conn++) {
		conn->state = conn->state * 6364136223846793005 + stats->served;
		conn->bytes += conn->state >> 50;
		stats->served += conn->bytes % (1000 + RELEASE);
	}
}

int main(int count, char **words)
{
	struct conn *conns = calloc(CONN_COUNT, sizeof(*conns));
	struct stats stats = {1};
	if (!conns)
		return EXIT_FAILURE;
	for (long rounds = count > 1 ? strtol(words[1], NULL, 10) : 1; rounds > 0; rounds--)
		serve(conns, &stats);
	printf("%" PRIu64 "\n", read_state(conns) + read_bytes(conns) + read_opened_at(conns) + read_served(&stats));
	free(conns);
	return EXIT_SUCCESS;
}
