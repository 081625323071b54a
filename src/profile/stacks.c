#include "profile/stacks.h"

void stacks_free(struct stacks *stacks)
{
	VEC_FREE(&stacks->list);
	VEC_FREE(&stacks->frames);
	VEC_FREE(&stacks->functions);
	interner_free(&stacks->names);
	interner_free(&stacks->frame_lists);
}
