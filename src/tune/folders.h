/* Inside tune/: copying, comparing and removing whole folders. All paths are absolute. */
#pragma once
#include "base/arena.h"
#include "base/error.h"
#include "base/notices.h"
#include "base/vec.h"

#include <stdbool.h>
#include <time.h>

typedef VEC(const char *) path_list;

struct folder_import {
	const char *from, *to;
	const char *used_at; /* Where the copy will lie when it is used. Text and links that name `from` name this. */
	path_list left_out;
	bool renews_sources; /* Source files get the present time, so that a build compiles them again. */
	bool (*should_stop)(void *context);
	void *context;
	struct notices *notices;
};

/* Copies the user's folder so that nothing in the copy leads back to it. */
MUST_CHECK struct error *folder_import(const struct folder_import *import);
/* Makes `to` the same as `from`, copying only what differs in size, time or mode. */
MUST_CHECK struct error *folder_mirror(const char *from, const char *to);
void folder_remove(const char *path);
/* None where it cannot be read. The caller frees the list's items. */
path_list folder_names(const char *folder, struct arena *arena);

struct file_search {
	const char *name;              /* Or NULL for any. */
	struct timespec changed_after; /* Or zeros. */
	path_list left_out;
};

/* The regular files, in order of name. Links are not followed. The caller frees the list's items. */
path_list folder_find(const char *folder, const struct file_search *search, struct arena *arena);
/* `text` with `to` wherever it has the whole path `from`, escaped or not. The caller frees it. */
NEVER_NULL char *text_relocated(const char *text, const char *from, const char *to);
