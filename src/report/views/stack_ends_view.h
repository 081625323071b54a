/* Says how many of the stacks are complete, and why the others are not. */
#pragma once
#include "base/notices.h"
#include "query/stack_ends.h"
#include "report/data/json.h"

/* "# Stacks: 69% are complete" and a line for each other share, with its cure. Nothing where there are no stacks. */
void stack_ends_write(FILE *out, const struct stack_ends *ends);
/* "stacks": [{"end": "cut", "samples": 31, "text": ...}] */
void stack_ends_add_json(struct json_object *parent, const struct stack_ends *ends);
/* For output that has no header: a note for each fault that at least 1% of the stacks have. */
void stack_ends_notify(struct notices *notices, const struct stack_ends *ends);
