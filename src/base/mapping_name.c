#include "base/mapping_name.h"

#include "base/memory.h"

#include <string.h>

static const char deleted_mark[] = " (deleted)";

bool is_plain_memory(const char *name)
{
	static const char *const starts[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",          "[heap]",
	                                     "[stack", "[anon",     "/memfd:",        "/dev/hugepages/"};
	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (strncmp(name, starts[i], strlen(starts[i])) == 0)
			return true;
	return strstr(name, "/libhugetlbfs.tmp.");
}

bool path_was_deleted(const char *path)
{
	size_t length = strlen(path);
	return length >= strlen(deleted_mark) && strcmp(path + length - strlen(deleted_mark), deleted_mark) == 0;
}

char *path_before_deletion(const char *path)
{
	return string_format("%.*s", (int)(strlen(path) - (path_was_deleted(path) ? strlen(deleted_mark) : 0)), path);
}
