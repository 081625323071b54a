/* Walks a ring of struct early until a file named "switch" exists, then one of struct late until "stop" does. */
#include <stdio.h>
#include <unistd.h>

enum { COUNT = 1 << 15, STRIDE = 4099, STEPS = 1 << 18 };

struct early {
	char cold[56];
	struct early *following;
};

struct late {
	char cold[56];
	struct late *successor;
};

__attribute__((noipa)) static struct early *walk_early(struct early *early)
{
	for (int i = 0; i < STEPS; i++)
		early = early->following;
	return early;
}

__attribute__((noipa)) static struct late *walk_late(struct late *late)
{
	for (int i = 0; i < STEPS; i++)
		late = late->successor;
	return late;
}

int main(void)
{
	static struct early earlies[COUNT];
	static struct late lates[COUNT];
	for (int i = 0; i < COUNT; i++) {
		earlies[i].following = &earlies[(i + STRIDE) % COUNT];
		lates[i].successor = &lates[(i + STRIDE) % COUNT];
	}
	alarm(120);
	puts("the program's own output");
	fflush(stdout);
	while (access("stop", F_OK) != 0)
		if (access("switch", F_OK) != 0)
			walk_early(earlies);
		else
			walk_late(lates);
	return 7;
}
