#include "record/cache.h"

#include "base/output_file.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *file_name(const struct cache_entry *entry)
{
	return entry->name[0] == '/' ? "elf" : strcmp(entry->name, "[vdso]") == 0 ? "vdso" : "kallsyms";
}

static char *link_path(const struct cache_entry *entry)
{
	struct build_id_text id = build_id_text(&entry->build_id);
	return string_format("%s/.build-id/%.2s/%s", entry->folder, id.hex, id.hex + 2);
}

/* Stripping keeps the build id, so copies with one id differ in what they can tell. */
static int detail_of(const struct elf_file *file)
{
	if (elf_section_named(file, ".debug_info"))
		return 3;
	return elf_section_of_type(file, SHT_SYMTAB, NULL) ? 2 : file->sections.count > 0;
}

static bool has_same_layout(const struct elf_file *first, const struct elf_file *second)
{
	return first->segments.count == second->segments.count &&
	       memcmp(first->segments.items, second->segments.items,
	              first->segments.count * sizeof(*first->segments.items)) == 0;
}

bool cache_has(const struct cache_entry *entry, const struct elf_file *original)
{
	AUTO_FREE char *link = link_path(entry);
	AUTO_FREE char *path = string_format("%s/%s", link, file_name(entry));
	if (entry->name[0] != '/')
		return access(path, R_OK) == 0;
	AUTO_ELF struct elf_file *file = NULL;
	error_free(elf_file_open(path, &file));
	/* A fingerprint is of all the bytes. */
	if (file && original && !original->build_id.size)
		return file->contents.size == original->contents.size;
	if (!file || !build_id_matches(&entry->build_id, &file->build_id))
		return false;
	return !original || detail_of(file) > detail_of(original) ||
	       (detail_of(file) == detail_of(original) && has_same_layout(file, original));
}

void cache_note_use(const struct cache_entry *entry)
{
	AUTO_FREE char *folder = link_path(entry);
	AUTO_FREE char *itself = string_format("%s/.", folder);
	utimensat(AT_FDCWD, itself, NULL, 0);
}

struct error *cache_store(const struct cache_entry *entry, struct span contents, unsigned mode)
{
	const char *name = entry->name + (entry->name[0] == '/');
	AUTO_FREE char *place = string_format("%s/%s", name, build_id_text(&entry->build_id).hex);
	AUTO_FREE char *path = string_format("%s/%s/%s", entry->folder, place, file_name(entry));
	AUTO_OUTPUT struct output_file output = {0};
	TRY(make_parent_folders(path, 0755));
	TRY(output_open(path, &output));
	fchmod(fileno(output.stream), mode);
	fwrite(contents.bytes, 1, contents.size, output.stream);
	TRY(output_commit(&output));

	AUTO_FREE char *link = link_path(entry);
	AUTO_FREE char *target = string_format("../../%s", place);
	TRY(make_parent_folders(link, 0755));
	unlink(link);
	return symlink(target, link) == 0 || errno == EEXIST ? NULL : error_system(errno, "%s", link);
}
