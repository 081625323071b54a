#include "kernel.h"

struct task init_task;
__attribute__((section(".init.data"))) long boot_count = 1;

__attribute__((section(".init.text"))) void start_kernel(void)
{
	boot_count++;
}

struct task *pick_next(struct task *previous)
{
	previous->runtime++;
	return &init_task;
}
