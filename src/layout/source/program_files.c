#include "layout/source/program_files.h"

#include "base/compare_text.h"
#include "base/path.h"
#include "layout/source/edits.h"
#include "layout/source/foreign_source.h"

#include <dirent.h>
#include <fnmatch.h>
#include <unistd.h>

/* Linux's tree has 90,000 entries. */
enum { ENTRY_LIMIT = 200000 };

static struct program_file *listed_file(struct program_files *files, const char *path)
{
	uint32_t id = intern_bytes(&files->paths, path, strlen(path));
	if (id == files->files.count) {
		struct program_file file = {arena_string(&files->arena, path)};
		VEC_PUSH(&files->files, arena_copy(&files->arena, &file, 1, sizeof(file)));
	}
	return files->files.items[id];
}

static const struct program_file *tokenized(struct program_file *file)
{
	bool is_foreign = ends_with(file->path, ".rs") || ends_with(file->path, ".go");
	if (!file->is_read)
		file->source = is_foreign ? foreign_file_read(file->path) : source_file_read(file->path);
	file->is_read = true;
	return file;
}

const struct program_file *program_file_at(struct program_files *files, const char *path)
{
	AUTO_FREE char *canonical = realpath(path, NULL);
	return tokenized(listed_file(files, canonical ? canonical : path));
}

static bool has_any(const char *folder, const char *const *names)
{
	for (; *names; names++) {
		AUTO_FREE char *path = string_format("%s/%s", folder, *names);
		if (access(path, F_OK) == 0)
			return true;
	}
	return false;
}

/* Cuts a canonical path down to the highest folder that looks like its project's, within its repository. */
static void climb_to_root(char *path)
{
	static const char *const repositories[] = {".git", ".hg", NULL};
	static const char *const builds[] = {"Makefile",     "CMakeLists.txt", "meson.build", "configure", "Cargo.toml",
	                                     "MODULE.bazel", "WORKSPACE",      "go.mod",      NULL};
	AUTO_FREE char *current = realpath(".", NULL);
	const char *home = getenv("HOME");
	*strrchr(path, '/') = '\0';
	AUTO_FREE char *folder = string_copy(path);
	size_t length = strlen(path);
	for (bool is_part = false; strrchr(folder, '/') > folder && !(home && strcmp(folder, home) == 0);) {
		if (is_part || has_any(folder, builds) || has_any(folder, repositories) ||
		    (current && !strcmp(folder, current)))
			length = strlen(folder);
		if (has_any(folder, repositories))
			break;
		is_part = fnmatch("*/@(src|source|include|inc|lib)", folder, FNM_EXTMATCH) == 0;
		*strrchr(folder, '/') = '\0';
	}
	path[length] = '\0';
}

static void walk(struct program_files *files, const char *folder)
{
	static const char sources[] = "*.@(c|cc|cpp|cxx|c++|C|h|hh|hpp|hxx|H|inc|inl|ipp|tcc|def|rs|go)";
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		if (entry->d_name[0] == '.' || entry->d_type == DT_LNK || ++files->entries_seen > ENTRY_LIMIT)
			continue;
		AUTO_FREE char *path = string_format("%s/%s", folder, entry->d_name);
		if (fnmatch(sources, entry->d_name, FNM_EXTMATCH) == 0)
			listed_file(files, path);
		else if (entry->d_type != DT_REG)
			walk(files, path);
	}
	free((void *)entries);
}

bool program_files_add_project(struct program_files *files, const char *path)
{
	AUTO_FREE char *root = realpath(path, NULL);
	if (root)
		climb_to_root(root);
	bool is_new = root && *root;
	VEC_EACH (walked, &files->roots)
		is_new = is_new && strcmp(*walked, root) != 0 && !path_within(root, *walked);
	if (is_new) {
		VEC_PUSH(&files->roots, arena_string(&files->arena, root));
		walk(files, root);
	}
	return files->entries_seen <= ENTRY_LIMIT;
}

static const char *includes_of(struct program_files *files, struct program_file *file)
{
	if (file->includes)
		return file->includes;
	AUTO_FREE char *text = source_text_read(file->path);
	AUTO_FREE char *names = memory_zeroed(text ? strlen(text) + 2 : 2, 1);
	char *end = stpcpy(names, "/");
	for (const char *at = text; at && (at = strstr(at, "include"));) {
		at += strlen("include") + strspn(at + strlen("include"), " \t");
		size_t size = *at == '"' || *at == '<' ? strcspn(++at, "\">\n") : 0;
		const char *slash = memrchr(at, '/', size), *name = slash ? slash + 1 : at;
		at += size;
		end = size ? stpcpy(mempcpy(end, name, (size_t)(at - name)), "/") : end;
	}
	return file->includes = arena_string(&files->arena, names);
}

file_list program_files_including(struct program_files *files, const char *path)
{
	file_list found = {0};
	VEC_PUSH(&found, program_file_at(files, path));
	AUTO_FREE bool *is_found = memory_zeroed(files->files.count, sizeof(*is_found));
	for (size_t next = 0; next < found.count; next++) {
		AUTO_FREE char *name = string_format("/%s/", basename(found.items[next]->path));
		for (size_t i = 0; i < files->files.count; i++) {
			struct program_file *file = files->files.items[i];
			if (!is_found[i] && file != found.items[0] && strstr(includes_of(files, file), name)) {
				is_found[i] = true;
				VEC_PUSH(&found, tokenized(file));
			}
		}
	}
	return found;
}

file_list program_files_with(struct program_files *files, const char *suffix, const char *word)
{
	file_list found = {0};
	VEC_EACH (file, &files->files) {
		AUTO_FREE char *text = ends_with((*file)->path, suffix) ? source_text_read((*file)->path) : NULL;
		if (text && strstr(text, word))
			VEC_PUSH(&found, tokenized(*file));
	}
	return found;
}

void program_files_free(struct program_files *files)
{
	VEC_EACH (file, &files->files)
		source_file_free(&(*file)->source);
	VEC_FREE(&files->files);
	VEC_FREE(&files->roots);
	interner_free(&files->paths);
	arena_free(&files->arena);
}
