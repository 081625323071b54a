/* The running processes and threads that -p and -t name. */
#pragma once
#include "record/record.h"
#include "record/system_file.h"

/* Appends the processes, their threads that are to be sampled, and the others. */
MUST_CHECK struct error *find_named_tasks(const struct record_request *request, pid_list *processes, pid_list *tasks,
                                          pid_list *bystanders);
