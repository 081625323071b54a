/* A set of CPUs. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { CPU_LIMIT = 8192 };

struct cpu_list {
	uint64_t bits[CPU_LIMIT / 64];
};

/* As the kernel prints one: "0-3,8". */
bool cpu_list_parse(const char *text, struct cpu_list *list);
/* The first CPU in the list above `cpu`, which is -1 to start with; or -1. */
int cpu_list_next(const struct cpu_list *list, int cpu);
void cpu_list_intersect(struct cpu_list *list, const struct cpu_list *other);
