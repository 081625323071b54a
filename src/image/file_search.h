/* Inside image/: trying one place after another for a file, and keeping why the nearest miss was refused. */
#pragma once
#include "base/path.h"
#include "image/identity.h"

struct file_search {
	struct image *image;
	/* What the file goes by. A debug file must have it, or without one the checksum of the debug link. */
	struct build_id build_id;
	bool has_checksum;
	uint32_t checksum;
	enum { WANTS_CODE, WANTS_DWARF } wants;
	enum provenance provenance; /* Of the places that are being tried. */

	struct elf_file *found;
	struct elf_file *with_symbols; /* The first match that lacked only DWARF. */
	struct elf_file *best;         /* The best binary so far; `found` too, if there can be no better. */
	struct verdict verdict;        /* On that. */
	struct error *refusal;
};

/* These do nothing once a file has been found. */
void search_try(struct file_search *search, const char *format, ...) PRINTF_LIKE(2);
/* `file`, which the search takes over, as if it had been found at its path. */
void search_consider(struct file_search *search, struct elf_file *file);
/* perf's cache, where `name` is "elf", "debug" or "vdso". */
void search_try_cache(struct file_search *search, const char *name);
/* With --symfs, this machine's own file, which counts only if its build id proves it to be the same. */
void search_try_outside_symfs(struct file_search *search, const char *path);
/* Under /usr/lib/debug, and where --symfs or the cache is itself a .build-id store. */
void search_try_installed(struct file_search *search, const char *suffix);
void search_try_symfs_by_id(struct file_search *search);
void search_try_server(struct file_search *search);

/* The caller frees these. The first is NULL without a folder or an id. */
char *path_by_build_id(const char *folder, const struct build_id *id, const char *suffix);
char *path_in_cache(const struct image_set *set, const struct build_id *id, const char *name);
/* In a store: see store.h. The first is in a build's folder, and the second from the top. */
char *stored_companion_name(const struct companion *companion);
char *stored_jit_name(const struct recorded_mapping *mapping);
/* Whether it is where a distribution installs its programs and libraries. */
bool path_is_system_file(const char *path);

/* Each fills in its members of the image. */
void image_find_binary(struct image *image);
void image_find_debug_file(struct image *image);
/* For struct debuginfo_host. */
char *image_companion_path(void *context, const struct companion *companion, unsigned attempt);
