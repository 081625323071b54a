/* A workload whose cost a test chooses: it does a small part of its work once it finds the remedy that argv[1] names.
 * So what `tune` keeps does not depend on the machine's noise. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef CURED_ROUNDS
#define CURED_ROUNDS 1000
#endif

struct item {
	long key;
	char text[120];
	long count;
};

static const struct item pattern = {3, "none", 4};
static struct item items[1 << 13];
int unchanged = 1;

__attribute__((noinline)) static long visit(const struct item *item)
{
	return item->key + item->count;
}

static int has_remedy(const char *name)
{
	if (strcmp(name, "layout") == 0)
		return labs((const char *)&items->count - (const char *)&items->key) < 64;
	/* Link-time optimisation sees that nothing changes it. */
	if (strcmp(name, "lto") == 0)
		return __builtin_constant_p(unchanged);
#ifdef PROFILED
	if (strcmp(name, "profile") == 0)
		return 1;
#endif
	return getenv("LD_PRELOAD") && strstr(getenv("LD_PRELOAD"), name);
}

int main(int count, char **words)
{
	int is_cured = count > 1 && has_remedy(words[1]);
	size_t size = sizeof(items) / sizeof(*items);
	for (size_t i = 0; i < size; i++)
		items[i] = pattern;
	volatile long sum = 0;
	for (size_t i = 0; i < (is_cured ? CURED_ROUNDS : 4000000); i++)
		sum += visit(&items[(i * i >> 3) % size]);
	printf("%ld %ld %s\n", items[1].key, items[1].count, count > 2 && is_cured ? words[2] : "right");
	if (strstr(words[0], "server"))
		usleep(150000);
	return 0;
}
