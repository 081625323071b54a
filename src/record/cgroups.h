/* The cgroups that -G names. The kernel samples each with those below it. */
#pragma once
#include "base/error.h"
#include "record/system_file.h"

struct cgroups {
	VEC(char *) paths; /* None lies in another, so no sample is taken twice. */
	pid_list descriptors;
};

/* A name is a path in the cgroup file system, or from its root. Close them after a failure too. */
MUST_CHECK struct error *cgroups_open(const char *const *names, size_t count, struct cgroups *cgroups);
void cgroups_close(struct cgroups *cgroups);
/* Appends those in them and below them. */
void cgroups_list_processes(const struct cgroups *cgroups, pid_list *processes);
/* The path of one that has been removed, even if another has taken its name; or NULL. */
const char *cgroups_find_removed(const struct cgroups *cgroups);
