/* All of an event's stacks merged by name, from the outermost caller down to the field that was touched. */
#pragma once
#include "base/intern.h"
#include "query/histogram.h"

enum flame_kind { FLAME_ROOT, FLAME_FUNCTION, FLAME_INLINED, FLAME_KERNEL, FLAME_FIELD };

struct flame_node {
	struct flame_key {
		uint32_t parent; /* An earlier node; the root, node 0, has NO_ROW. */
		uint32_t name;   /* In `names`. */
		uint32_t kind;
	} key;
	struct sample_counts counts; /* With those below it. */
};

struct flame_tree {
	struct table nodes;
	struct interner names;       /* Untrusted text. */
	VEC(uint32_t) node_of_tally; /* For each of the slice's: the deepest that has it. */
};

#define AUTO_FLAME_TREE CLEANUP(flame_tree_free)

/* For a profile with types. A sample without a stack stands under its binary and its function. */
struct flame_tree flame_tree_build(const struct slice *slice);
void flame_tree_free(struct flame_tree *tree);
