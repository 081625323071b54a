/* Paths and folders. The last part of a path is basename() from <string.h>. */
#pragma once
#include "base/error.h"

#include <sys/types.h>

/* All before the last slash; "." where there is none. The caller frees it. */
NEVER_NULL char *path_folder(const char *path);
/* The rest of `path` after `folder` and its slash; NULL where it lies elsewhere. Both are canonical. */
const char *path_within(const char *path, const char *folder);

/* $TMPDIR, or else /tmp. */
const char *temporary_folder(void);
/* Makes those of the folders above `path` that are missing. */
MUST_CHECK struct error *make_parent_folders(const char *path, mode_t mode);
