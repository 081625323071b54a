/* Spends a tenth of a second of CPU time loading node.next. With an argument it then fails. */
#include <time.h>

struct node {
	struct node *next;
	long value;
};

__attribute__((noipa)) static struct node *walk(struct node *node, long steps)
{
	while (steps--)
		node = node->next;
	return node;
}

int main(int argc, __attribute__((unused)) char **argv)
{
	struct node ring[2] = {{&ring[1]}, {&ring[0]}};
	while (clock() < CLOCKS_PER_SEC / 10)
		walk(ring, 1000000);
	return argc > 1 ? 7 : 0;
}
