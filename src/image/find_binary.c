/* Where a program, a library or the vdso may be. */
#include "base/files_seen.h"
#include "elf/member.h"
#include "image/file_search.h"
#include "image/kernel.h"

#include <inttypes.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Through the process, while it runs: that reaches other mount namespaces and deleted files. */
static void try_process(struct file_search *search, const struct recorded_mapping *mapping)
{
	AUTO_FREE char *path = path_before_deletion(mapping->path);
	AUTO_FREE char *process =
		string_format("%s/proc/%" PRIu32, search->image->set->search.running_system, mapping->pid);
	struct error *earlier = search->refusal; /* The pid may be another program's by now. */
	search->refusal = NULL;
	search->provenance = FOUND_BY_CHANCE;
	search_try(search, "%s/root%s", process, path);
	search_try(search, "%s/map_files/%" PRIx64 "-%" PRIx64, process, mapping->start.value,
	           mapping->start.value + mapping->length);
	search_try(search, "%s/exe", process);
	error_free(search->refusal);
	search->refusal = earlier;
}

static void try_recorded_path(struct file_search *search, const struct recorded_mapping *mapping)
{
	const char *symfs = search->image->set->search.symfs;
	AUTO_FREE char *path = path_before_deletion(mapping->path);
	search->provenance = symfs[0] ? GIVEN_BY_USER : AT_RECORDED_PATH;
	search_try(search, "%s%s", symfs, path);
	if (symfs[0])
		search_try(search, "%s/%s", symfs, basename(path));
	if (symfs[0] && elf_member_archive_length(path))
		search_try(search, "%s/%s", symfs, (char *)memrchr(path, '/', elf_member_archive_length(path)) ?: path);
	search->provenance = FOUND_BY_CHANCE;
	search_try_outside_symfs(search, path);
}

static void choose_home(struct image *image)
{
	VEC_EACH (sighting, &image->sightings) {
		AUTO_FREE char *path = string_format("%s%s", image->set->search.symfs, sighting->path);
		files_seen_note(path);
		if (access(path, F_OK) == 0) {
			image->home = sighting->path;
			return;
		}
	}
}

static void find_file(struct file_search *search)
{
	struct image *image = search->image;
	choose_home(image);
	search->provenance = FOUND_BY_CHANCE;
	search_try_cache(search, "elf");
	VEC_EACH (sighting, &image->sightings)
		try_recorded_path(search, sighting);
	VEC_EACH (sighting, &image->sightings)
		try_process(search, sighting);
	if (!image->first.build_id.size)
		return;
	search_try_installed(search, "");
	search_try_symfs_by_id(search);
	search_try_server(search);
	doubt_listed_id(image);
}

static struct span own_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
	if (!header)
		return (struct span){0};
	return (struct span){(const uint8_t *)header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize};
}

static void find_vdso(struct file_search *search)
{
	struct image *image = search->image;
	struct elf_file *own = NULL;
	search_try_cache(search, "vdso");
	/* A 32-bit process has another one. */
	if (!search->found &&
	    (search->build_id.size || (image->first.start.value > UINT32_MAX && kernel_is_running(image))))
		error_free(elf_file_from_bytes("the running kernel's vdso", own_vdso(), &own));
	if (own)
		search_consider(search, own);
	search_try_installed(search, ".debug");
	search_try_symfs_by_id(search);
	search_try_server(search);
}

static struct error *explain_missing(struct file_search *search)
{
	const struct image *image = search->image;
	struct error *error = search->refusal;
	search->refusal = NULL;
	if (!error && image->first.build_id.size)
		error = error_new("%s with build id %s was not found", image->path,
		                  build_id_text(&search->build_id).hex);
	else if (!error)
		error = error_new("%s was not found", image->path);
	if (image->kind == IMAGE_VDSO)
		return error_cure(error, "copy ~/.debug from the machine that recorded");
	if (image->kind == IMAGE_KERNEL)
		return error_cure(error, "name the recorded kernel's vmlinux or vmlinuz with --vmlinux");
	return error_cure(error, "name a folder that holds the recorded build with --symfs, or record again");
}

void image_find_binary(struct image *image)
{
	struct file_search search = {image, *recorded_identity(&image->first), .wants = WANTS_CODE};
	image_settle_paths(image);
	if (image->kind == IMAGE_JIT || image->kind == IMAGE_OTHER) {
		image->binary_problem = error_cure(error_new("%s is code without a file", image->name),
		                                   "nothing describes its data, so look at its functions with -s sym");
		return;
	}
	if (image->kind == IMAGE_FILE)
		find_file(&search);
	else if (image->kind == IMAGE_VDSO)
		find_vdso(&search);
	else
		kernel_find_code(&search);
	image->binary = search.best;
	image->offset_shift = search.verdict.shift;
	notices_add_error(image->set->notices, NOTICE_WARNING, search.verdict.reason);
	bool is_refused = search.refusal != NULL;
	if (!image->binary && image->live_core < 0)
		image->binary_problem = explain_missing(&search);
	/* A kernel without a file can still have symbols; kernel.c says what is missing there. */
	const struct error *problem = image->binary_problem;
	if (problem && (is_refused || image->kind == IMAGE_FILE))
		notices_add(image->set->notices, NOTICE_WARNING, "%s; %s", problem->message, problem->cure);
	error_free(search.refusal);
}
