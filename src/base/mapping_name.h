/* What the kernel's name for a mapping says about it. */
#pragma once
#include <stdbool.h>

/* Memory that no program or library backs: anonymous or shared memory, a memory file, or a file of huge pages. */
bool is_plain_memory(const char *name);
/* The kernel marks the path of a file that has been deleted. The caller frees the path without the mark. */
bool path_was_deleted(const char *path);
char *path_before_deletion(const char *path);
