/* Text that a live process has copied onto other memory at the same address, as onto huge pages. The file's other
 * segments are still mapped around it, and its program headers say where its text was. */
#pragma once
#include "record/existing.h"
#include "record/system_file.h"

typedef VEC(struct mapped_range) range_vec;

/* The lines of /proc/PID/maps. They point into `*listing`, which the caller frees. */
void read_mapped_ranges(pid_t pid, char **listing, range_vec *ranges);
/* `mapping` is executable plain memory, and starts in `ranges->items[index]`. If any of it is a file's text, passes
 * that part on as a mapping of the file, and the rest as it is. */
bool describe_moved_text(const range_vec *ranges, size_t index, const struct change *mapping, struct change_sink sink);
/* By the name of its mapping. */
bool may_hold_moved_text(const char *name);
