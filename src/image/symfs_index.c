/* The ELF files under --symfs by build id, so that a build is found there under any name. */
#include "base/files_seen.h"
#include "base/input_file.h"
#include "image/file_search.h"

#include <fts.h>
#include <unistd.h>

/* A whole system's root has about as many, and looking at them takes a second or two. */
enum { INDEXED_FILE_LIMIT = 100000 };

/* Opening would inflate whatever is compressed, such as every manual page. */
static bool starts_as_elf(const char *path)
{
	AUTO_CLOSE int descriptor = -1;
	char magic[SELFMAG];
	error_free(input_open(path, &descriptor));
	return descriptor >= 0 && read(descriptor, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static void index_file(struct image_set *set, const char *path)
{
	AUTO_ELF struct elf_file *file = NULL;
	if (starts_as_elf(path))
		error_free(elf_file_open(path, &file));
	if (file && file->build_id.size)
		VEC_PUSH(&set->symfs_files, (struct indexed_file){file->build_id, string_copy(path)});
}

static bool is_kernel_folder(const FTSENT *entry)
{
	return entry->fts_level == 1 && (strcmp(entry->fts_name, "proc") == 0 || strcmp(entry->fts_name, "sys") == 0 ||
	                                 strcmp(entry->fts_name, "dev") == 0);
}

static int by_name(const FTSENT **left, const FTSENT **right)
{
	return strcmp((*left)->fts_name, (*right)->fts_name);
}

static void index_symfs(struct image_set *set)
{
	FTS *tree = fts_open((char *[]){(char *)set->search.symfs, NULL},
	                     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, by_name);
	size_t count = 0;
	if (!tree)
		return;
	for (FTSENT *entry; count < INDEXED_FILE_LIMIT && (entry = fts_read(tree)); count++) {
		if (entry->fts_info == FTS_D)
			files_seen_note(entry->fts_path);
		if (entry->fts_info == FTS_D && is_kernel_folder(entry))
			fts_set(tree, entry, FTS_SKIP);
		else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
			index_file(set, entry->fts_path);
	}
	fts_close(tree);
	if (count == INDEXED_FILE_LIMIT)
		notices_add(set->notices, NOTICE_NOTE,
		            "only the first %d files under --symfs were searched by build id; name a smaller folder",
		            INDEXED_FILE_LIMIT);
}

void search_try_symfs_by_id(struct file_search *search)
{
	struct image_set *set = search->image->set;
	if (search->found || !set->search.symfs[0] || !search->build_id.size)
		return;
	if (once_begin(&set->symfs_once)) {
		index_symfs(set);
		once_end(&set->symfs_once);
	}
	VEC_EACH (file, &set->symfs_files)
		if (build_id_matches(&search->build_id, &file->build_id))
			search_try(search, "%s", file->path);
}
