/* Waits on two fields of one struct, each through a call path and an inlined accessor of its own. */
#include "probe.h"

#include <stdlib.h>

enum { NODE_COUNT = 1 << 12, STEPS = 8000000 };

struct node {
	struct node *left, *right;
	char rest[48];
};

static inline __attribute__((always_inline)) struct node *left_of(struct node *node)
{
	return node->left;
}

static inline __attribute__((always_inline)) struct node *right_of(struct node *node)
{
	return node->right;
}

FRAME struct node *follow_left(struct node *node)
{
	for (int i = 0; i < STEPS; i++) {
		node = left_of(node);
		ESCAPE(node);
	}
	return node;
}

FRAME struct node *follow_right(struct node *node)
{
	for (int i = 0; i < STEPS; i++) {
		node = right_of(node);
		ESCAPE(node);
	}
	return node;
}

int main(void)
{
	struct node *nodes = calloc(NODE_COUNT, sizeof(*nodes));
	for (unsigned i = 0; i < NODE_COUNT; i++)
		nodes[i].left = nodes[i].right = &nodes[(i * 5 + 1) % NODE_COUNT];
	return !follow_right(follow_left(nodes));
}
