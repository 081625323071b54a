/* A made-up kernel and module, built and linked as Linux is. */
#pragma once

struct task {
	long state;
	long runtime;
};

extern struct task init_task;

struct task *pick_next(struct task *previous);
