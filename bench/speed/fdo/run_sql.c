/* Runs a script against an in-memory SQLite database, and prints a checksum of every result.
 * A line is a count and one statement, which runs that many times with ?1 counting up and ?2 and ?3 pseudo-random.
 * A negative count parses the statement anew each time. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* From sqlite3.h, so that sqlite3.c is all that the benchmark needs. */
struct sqlite3;
struct sqlite3_stmt;
enum { SQLITE_ROW = 100 };
int sqlite3_open(const char *path, struct sqlite3 **database);
int sqlite3_prepare_v2(struct sqlite3 *database, const char *sql, int size, struct sqlite3_stmt **statement,
                       const char **rest);
int sqlite3_bind_int64(struct sqlite3_stmt *statement, int parameter, long long value);
int sqlite3_step(struct sqlite3_stmt *statement);
int sqlite3_column_count(struct sqlite3_stmt *statement);
const unsigned char *sqlite3_column_text(struct sqlite3_stmt *statement, int column);
int sqlite3_reset(struct sqlite3_stmt *statement);
int sqlite3_finalize(struct sqlite3_stmt *statement);
const char *sqlite3_errmsg(struct sqlite3 *database);

static struct sqlite3 *database;
static uint64_t checksum, random_state = 1;

static void check(int status, const char *sql)
{
	if (status) {
		fprintf(stderr, "%s: %s", sqlite3_errmsg(database), sql);
		exit(1);
	}
}

static long long next_random(void)
{
	random_state = random_state * 6364136223846793005U + 1442695040888963407U;
	return (long long)(random_state >> 33);
}

static void run(const char *sql, long first, long count)
{
	struct sqlite3_stmt *statement;
	check(sqlite3_prepare_v2(database, sql, -1, &statement, NULL), sql);
	for (long i = first; i < first + count; i++) {
		sqlite3_bind_int64(statement, 1, i);
		sqlite3_bind_int64(statement, 2, next_random());
		sqlite3_bind_int64(statement, 3, next_random());
		while (sqlite3_step(statement) == SQLITE_ROW)
			for (int column = 0; column < sqlite3_column_count(statement); column++)
				for (const unsigned char *at = sqlite3_column_text(statement, column); at && *at; at++)
					checksum = checksum * 31 + *at;
		check(sqlite3_reset(statement), sql);
	}
	sqlite3_finalize(statement);
}

int main(int count, char **arguments)
{
	FILE *script = count == 2 ? fopen(arguments[1], "r") : NULL;
	if (!script) {
		fputs("usage: run_sql SCRIPT\n", stderr);
		return 2;
	}
	check(sqlite3_open(":memory:", &database), "open\n");
	for (char line[1024], *sql; fgets(line, sizeof(line), script);) {
		long times = strtol(line, &sql, 10);
		if (times > 0)
			run(sql, 0, times);
		for (long i = 0; i < -times; i++)
			run(sql, i, 1);
	}
	printf("%016llx\n", (unsigned long long)checksum);
	return 0;
}
