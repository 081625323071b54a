/* The files of /proc and /sys, which may be missing or gone at any time. */
#pragma once
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The file's text without its last newline, for the caller to free; or NULL. */
char *system_file_text(const char *path_format, ...) PRINTF_LIKE(1);
/* A number in /proc/sys/kernel. */
long kernel_setting(const char *name, long otherwise);

typedef VEC(pid_t) pid_list;

/* Appends the threads of a process, or with 0 every process. */
void list_tasks(pid_t process, pid_list *tasks);
/* The value of a line of /proc/PID/status, such as "Tgid"; "" where there is none. `status` may be NULL. */
const char *status_field(const char *status, const char *name);

/* A number in /proc/PID/stat, by its place in proc(5); 0 where there is none. `fields` may be NULL. */
uint64_t stat_field(const char *fields, int place);

/* A line of /proc/PID/maps. */
struct mapped_range {
	uint64_t start, end, offset, inode;
	uint32_t major, minor;
	uint32_t protection; /* PROT_* */
	bool is_shared;
	const char *name;
};

/* Takes the next line from `*text`, which it changes. */
bool next_mapped_range(char **text, struct mapped_range *range);
