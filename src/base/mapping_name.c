#include "base/mapping_name.h"

#include "base/compare_text.h"
#include "base/memory.h"

#include <string.h>

static const char deleted_mark[] = " (deleted)";

bool is_plain_memory(const char *name)
{
	static const char *const starts[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",          "[heap]",
	                                     "[stack", "[anon",     "/memfd:",        "/dev/hugepages/"};
	return starts_with_any(name, starts, COUNT_OF(starts)) || strstr(name, "/libhugetlbfs.tmp.");
}

bool path_was_deleted(const char *path)
{
	return ends_with(path, deleted_mark);
}

char *path_before_deletion(const char *path)
{
	return string_format("%.*s", (int)(strlen(path) - (path_was_deleted(path) ? strlen(deleted_mark) : 0)), path);
}
