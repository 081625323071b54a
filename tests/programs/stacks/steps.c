/* Code with many shapes of frame, to be sampled at every instruction: prologues and epilogues, leaves, early returns,
 * a jump table, a cold part, PLT stubs and the dynamic loader's lazy binding. */
#include "probe.h"

#include <alloca.h>
#include <stdlib.h>

static volatile int choice = 3, sink;

FRAME int leaf(int number)
{
	return number * sink;
}

FRAME __attribute__((cold)) void complain(void)
{
	sink++;
}

FRAME int returns_early(int number)
{
	if (number < 2)
		return 0;
	int first = leaf(number), second = leaf(first + 1);
	if (number == 3) {
		complain();
		sink = leaf(second);
	}
	return first + second * number;
}

FRAME int chooses(int number)
{
	switch (number) {
	case 0:
		return leaf(1) + 1;
	case 1:
		return sink;
	case 2:
		return returns_early(sink) * 3;
	case 3:
		return returns_early(number) + returns_early(0);
	case 4:
		return leaf(number);
	case 5:
		return 7 * sink;
	}
	return 0;
}

FRAME int grows(int size)
{
	char *bytes = alloca(size * 16);
	ESCAPE(bytes);
	int result = chooses(size) + chooses(size + 1);
	ESCAPE(bytes);
	return result;
}

FRAME void work(void)
{
	sink = grows(choice);
	sink = rand_r((unsigned *)&sink);
	sink = rand_r((unsigned *)&sink);
}

int main(void)
{
	probe_start();
	step_through(work);
	return sink & 0;
}
