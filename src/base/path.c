#include "base/path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

char *path_folder(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? string_format("%.*s", (int)(slash - path), path) : string_copy(".");
}

const char *path_within(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
	return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

const char *temporary_folder(void)
{
	const char *folder = secure_getenv("TMPDIR");
	return folder && *folder ? folder : P_tmpdir;
}

struct error *make_parent_folders(const char *path, mode_t mode)
{
	AUTO_FREE char *folder = string_copy(path);
	for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(folder, mode) != 0 && errno != EEXIST)
			return error_system(errno, "%s", folder);
		*slash = '/';
	}
	return NULL;
}
