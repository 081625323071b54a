#include "image/file_search.h"

#include "base/compare_text.h"
#include "base/input_file.h"

#include <errno.h>
#include <libdeflate.h>

bool path_is_system_file(const char *path)
{
	static const char *const folders[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/"};
	return starts_with_any(path, folders, COUNT_OF(folders));
}

char *path_by_build_id(const char *folder, const struct build_id *id, const char *suffix)
{
	struct build_id_text text = build_id_text(id);
	return folder && id->size ? string_format("%s/.build-id/%.2s/%s%s", folder, text.hex, text.hex + 2, suffix)
	                          : NULL;
}

char *path_in_cache(const struct image_set *set, const struct build_id *id, const char *name)
{
	struct build_id cut =
		build_id_from(id->bytes, id->size < BUILD_ID_RECORDED_LIMIT ? id->size : BUILD_ID_RECORDED_LIMIT);
	AUTO_FREE char *suffix = string_format("/%s", name);
	return path_by_build_id(set->search.cache_folder, &cut, suffix);
}

/* A separate debug file keeps the headers of the code, but not its bytes. */
static bool has_code(const struct elf_file *file)
{
	VEC_EACH (section, &file->sections)
		if ((section->flags & SHF_EXECINSTR) && section->size)
			return section->type != SHT_NOBITS;
	return true;
}

static struct error *check_debug_file(const struct file_search *search, const struct elf_file *file)
{
	if (search->build_id.size)
		return check_build_id(&search->build_id, file, "the binary");
	if (search->has_checksum && libdeflate_crc32(0, file->contents.bytes, file->contents.size) != search->checksum)
		return error_new("%s does not have the checksum that the binary's debug link gives", file->path);
	return NULL;
}

static void note_refusal(struct file_search *search, struct error *error)
{
	if (!search->refusal && error->errnum != ENOENT && error->errnum != ENOTDIR)
		search->refusal = error;
	else
		error_free(error);
}

static void consider_binary(struct file_search *search, struct elf_file *file)
{
	struct verdict verdict = judge_binary(search->image, file, search->provenance);
	if (verdict.kind == VERDICT_WRONG) {
		note_refusal(search, verdict.reason);
	} else if (has_code(file) && verdict.kind > search->verdict.kind) {
		elf_file_close(search->best);
		error_free(search->verdict.reason);
		search->best = file;
		search->verdict = verdict;
		search->found = verdict.kind == VERDICT_PROVEN ? file : NULL;
	} else {
		error_free(verdict.reason);
	}
}

static void consider_debug_file(struct file_search *search, struct elf_file *file)
{
	struct error *error = check_debug_file(search, file);
	if (error)
		note_refusal(search, error);
	else if (elf_section_named(file, ".debug_info"))
		search->found = file;
	else if (!search->with_symbols && elf_section_of_type(file, SHT_SYMTAB, NULL))
		search->with_symbols = file;
}

void search_consider(struct file_search *search, struct elf_file *file)
{
	(search->wants == WANTS_CODE ? consider_binary : consider_debug_file)(search, file);
	if (file != search->found && file != search->with_symbols && file != search->best)
		elf_file_close(file);
}

void search_try(struct file_search *search, const char *format, ...)
{
	if (search->found)
		return;
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *path = string_vformat(format, arguments);
	va_end(arguments);
	const struct elf_file *binary = search->wants == WANTS_DWARF ? search->image->binary : NULL;
	struct elf_file *file;
	if (binary && strcmp(path, binary->path) == 0)
		return;
	struct error *error = elf_file_open(path, &file);
	/* The processes of other users are closed to us, and that says nothing about the file. */
	if (error && error->errnum && strstr(path, "/proc/"))
		error->errnum = ENOENT;
	if (error)
		note_refusal(search, error);
	else
		search_consider(search, file);
}

static void try_and_free(struct file_search *search, char *path)
{
	if (path)
		search_try(search, "%s", path);
	free(path);
}

/* FOLDER/.build-id/ab/cdef...SUFFIX */
static void search_try_by_id(struct file_search *search, const char *folder, const char *suffix)
{
	try_and_free(search, path_by_build_id(folder, &search->build_id, suffix));
}

/* For a place that the user did not choose, where another file is not what they need to hear about. */
static void try_quietly_and_free(struct file_search *search, char *path)
{
	struct error *earlier = search->refusal;
	search->refusal = NULL;
	try_and_free(search, path);
	error_free(search->refusal);
	search->refusal = earlier;
}

void search_try_cache(struct file_search *search, const char *name)
{
	try_quietly_and_free(search, path_in_cache(search->image->set, &search->build_id, name));
}

void search_try_outside_symfs(struct file_search *search, const char *path)
{
	const struct image_search *options = &search->image->set->search;
	if (options->symfs[0] && search->build_id.size)
		try_quietly_and_free(search, string_format("%s%s", options->running_system, path));
}

void search_try_installed(struct file_search *search, const char *suffix)
{
	AUTO_FREE char *folder = string_format("%s/usr/lib/debug", search->image->set->search.symfs);
	AUTO_FREE char *own = path_by_build_id("/usr/lib/debug", &search->build_id, suffix);
	const struct image_search *options = &search->image->set->search;
	search_try_by_id(search, folder, suffix);
	if (options->symfs[0])
		try_quietly_and_free(search, path_by_build_id(options->symfs, &search->build_id, suffix));
	try_quietly_and_free(search, path_by_build_id(options->cache_folder, &search->build_id, suffix));
	search_try_outside_symfs(search, own);
}

void search_try_server(struct file_search *search)
{
	if (!search->found)
		try_and_free(search,
		             debuginfod_fetch(search->image->set, &search->build_id, search->wants == WANTS_DWARF));
}
