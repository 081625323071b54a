#include "record/events/cpu_list.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool take_cpu(const char **text, unsigned long *cpu)
{
	char *end;
	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end;
	return *cpu < CPU_LIMIT;
}

bool cpu_list_parse(const char *text, struct cpu_list *list)
{
	*list = (struct cpu_list){0};
	while (*(text += strspn(text, ", \t\r\n"))) {
		unsigned long first, last;
		if (!take_cpu(&text, &first))
			return false;
		last = first;
		if (*text == '-') {
			text++;
			if (!take_cpu(&text, &last) || last < first)
				return false;
		}
		for (; first <= last; first++)
			list->bits[first / 64] |= UINT64_C(1) << first % 64;
	}
	return true;
}

int cpu_list_next(const struct cpu_list *list, int cpu)
{
	while (++cpu < CPU_LIMIT)
		if (list->bits[cpu / 64] >> cpu % 64 & 1)
			return cpu;
	return -1;
}

void cpu_list_intersect(struct cpu_list *list, const struct cpu_list *other)
{
	for (size_t index = 0; index < CPU_LIMIT / 64; index++)
		list->bits[index] &= other->bits[index];
}
