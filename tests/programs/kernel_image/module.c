#include "kernel.h"

struct device {
	long flags;
	long errors;
};

__attribute__((section(".modinfo"), used)) static const char vermagic[] = "vermagic=6.12.0-test SMP";
struct device the_device;

/* It comes first in the file, but the loader puts it in memory of its own. */
__attribute__((section(".init.text"))) void device_init(void)
{
	the_device.flags = 1;
}

/* The loader puts this section after .text. */
__attribute__((section(".text.rare"))) long device_fail(struct task *task)
{
	the_device.errors++;
	return pick_next(task)->state;
}

long device_poll(struct device *device)
{
	return device->flags + init_task.runtime;
}
