/* Counts the entries of every function that clang's -finstrument-function-entry-bare marks, which it does after
 * inlining. At exit it writes "address count" lines to $ENTRY_COUNTS. Link without PIE. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Functions are aligned to 16 bytes, so no two share a counter. */
enum { GRAIN = 16, CODE_LIMIT = 64 << 20 };

static uint64_t entries[CODE_LIMIT / GRAIN];

void count_entry(void) __asm__("__cyg_profile_func_enter_bare");
void count_entry(void)
{
	entries[(uintptr_t)__builtin_return_address(0) / GRAIN]++;
}

__attribute__((destructor)) static void write_entries(void)
{
	const char *path = getenv("ENTRY_COUNTS");
	FILE *file = path ? fopen(path, "w") : NULL;
	if (!file)
		return;
	for (size_t index = 0; index < CODE_LIMIT / GRAIN; index++)
		if (entries[index])
			fprintf(file, "%zu %lu\n", index * GRAIN, entries[index]);
	fclose(file);
}
