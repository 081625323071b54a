/* Walks two lists of one type, each made at a site of its own. */
#include <stdlib.h>

struct node {
	struct node *next;
	long value;
};

struct lists {
	struct node *young, *old;
};

__attribute__((noipa)) static void add_young(struct lists *lists)
{
	struct node *node = malloc(sizeof(*node));
	*node = (struct node){lists->young};
	lists->young = node;
}

__attribute__((noipa)) static void add_old(struct lists *lists)
{
	struct node *node = malloc(sizeof(*node));
	*node = (struct node){lists->old};
	lists->old = node;
}

__attribute__((noipa)) static void walk(struct lists *lists)
{
	for (struct node *node = lists->young; node; node = node->next)
		__atomic_fetch_add(&node->value, 1, __ATOMIC_SEQ_CST);
	for (struct node *node = lists->old; node; node = node->next)
		__atomic_fetch_add(&node->value, 2, __ATOMIC_SEQ_CST);
}

int main(void)
{
	static struct lists lists;
	for (int i = 0; i < 1000; i++) {
		add_young(&lists);
		add_old(&lists);
	}
	for (int round = 0; round < 10000; round++)
		walk(&lists);
	return 0;
}
