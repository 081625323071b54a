#include "image/identity.h"

#include "base/clock.h"
#include "base/files_seen.h"
#include "elf/member.h"
#include "image/code_layout.h"
#include "image/file_search.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static const char record_again[] = "name a folder that holds the very file with --symfs, or record again";

struct error *check_build_id(const struct build_id *id, const struct elf_file *file, const char *owner)
{
	if (build_id_matches(id, &file->build_id))
		return NULL;
	return error_new("%s has %s%s, but %s has %s", file->path, file->build_id.size ? "build id " : "no build id",
	                 build_id_text(&file->build_id).hex, owner, build_id_text(id).hex);
}

/* `cp -p` sets back the time of writing, but not that of the change. 0 where there is no file. */
static uint64_t last_change(const char *path, uint64_t *inode)
{
	AUTO_FREE char *archive = string_format("%.*s", (int)elf_member_archive_length(path), path);
	struct stat status;
	files_seen_note(path);
	files_seen_note(archive);
	if (stat(path, &status) != 0 && stat(archive, &status) != 0)
		return *inode = 0;
	*inode = status.st_ino;
	return MAX(nanoseconds_of(status.st_mtim), nanoseconds_of(status.st_ctim));
}

/* Inodes are reused, and files are overwritten in place. */
bool is_untouched_since_mapped(const struct recorded_mapping *mapping, const char *path)
{
	uint64_t inode, changed = last_change(path, &inode);
	return changed && inode == mapping->inode && (!mapping->mapped_by || changed <= mapping->mapped_by);
}

static struct verdict judge_by_id(const struct image *image, const struct elf_file *file)
{
	struct error *mismatch = check_build_id(&image->first.build_id, file, "the recording");
	if (mismatch)
		return (struct verdict){VERDICT_WRONG, .reason = mismatch};
	struct code_fit fit =
		image->kind == IMAGE_FILE ? code_fit_of(file, &image->first.code) : (struct code_fit){FIT_SAME};
	if (fit.kind == FIT_SAME || fit.kind == FIT_MOVED_BY_ADDRESS)
		return (struct verdict){fit.kind == FIT_SAME ? VERDICT_PROVEN : VERDICT_SHIFTED, fit.shift};
	struct error *doubt = error_new(
		"%s has the build id of %s, but not the layout that ran, so its symbols and types may be wrong",
		file->path, image->path);
	return (struct verdict){fit.kind == FIT_NONE ? VERDICT_UNCHECKED : VERDICT_REARRANGED, fit.shift,
	                        error_cure(doubt, "%s", record_again)};
}

/* The system's files differ together, as on another machine, and share one notice. */
static struct verdict unchecked(const struct image *image, const char *finding)
{
	struct error *doubt =
		error_new("the recording has no build id for %s, and %s",
	                  path_is_system_file(image->path) ? "a system library or program" : image->path, finding);
	return (struct verdict){VERDICT_UNCHECKED,
	                        .reason = error_cure(doubt, "if it differs, use --symfs or record again")};
}

static struct verdict judge_by_fingerprint(const struct image *image, const struct elf_file *file,
                                           enum provenance provenance)
{
	struct build_id fingerprint = elf_fingerprint(file);
	if (build_id_matches(&image->first.fingerprint, &fingerprint))
		return (struct verdict){VERDICT_PROVEN};
	/* It may be the same program before it was stripped. */
	if (provenance == GIVEN_BY_USER)
		return unchecked(image, "the file under --symfs does not have the bytes that ran");
	return (struct verdict){VERDICT_WRONG, .reason = error_new("%s has changed since it ran", file->path)};
}

static struct verdict judge_by_inode(const struct image *image, const struct elf_file *file, enum provenance provenance)
{
	const struct recorded_mapping *mapping = &image->first;
	if (mapping->inode && !mapping->was_overwritten && is_untouched_since_mapped(mapping, file->path))
		return (struct verdict){VERDICT_PROVEN};
	if (provenance == FOUND_BY_CHANCE || (provenance == AT_RECORDED_PATH && path_was_deleted(mapping->path)))
		return (struct verdict){VERDICT_WRONG, .reason = error_system(ENOENT, "%s", file->path)};
	if (provenance == AT_RECORDED_PATH && mapping->path_holds_another)
		return (struct verdict){VERDICT_WRONG,
		                        .reason = error_new("%s is not the file that ran, which was in another mount "
		                                            "namespace or was replaced",
		                                            file->path)};
	if (mapping->names_no_file && provenance == AT_RECORDED_PATH &&
	    last_change(file->path, &(uint64_t){0}) > mapping->mapped_by)
		return unchecked(image, "the file here is newer than the recording");
	if (mapping->names_no_file)
		return (struct verdict){VERDICT_PROVEN};
	return unchecked(image, provenance == AT_RECORDED_PATH && mapping->inode
	                                ? "the file here is not the very one that ran"
	                                : "nothing shows that the file here is the one that ran");
}

struct verdict judge_binary(const struct image *image, const struct elf_file *file, enum provenance provenance)
{
	if (image->first.build_id.size)
		return judge_by_id(image, file);
	if (image->first.fingerprint.size)
		return judge_by_fingerprint(image, file, provenance);
	if (image->kind == IMAGE_FILE)
		return judge_by_inode(image, file, provenance);
	/* The vdso is the running kernel's only where that has the recorded release. */
	if (image->kind == IMAGE_VDSO)
		return (struct verdict){VERDICT_PROVEN};
	/* No other file could prove more, so the search ends here. */
	struct error *doubt =
		error_new("the recording has no build id for %s, so nothing shows that the file is the one "
	                  "that ran",
	                  image->kind == IMAGE_KERNEL ? "the kernel" : "a module");
	return (struct verdict){VERDICT_PROVEN, .reason = error_cure(doubt, "record to a file, with build ids")};
}

/* These may show a file under another number than the kernel records for its mappings. */
static bool has_own_inode_numbers(const char *path)
{
	struct statfs system;
	return statfs(path, &system) != 0 || system.f_type == OVERLAYFS_SUPER_MAGIC ||
	       system.f_type == FUSE_SUPER_MAGIC;
}

enum listed_id judge_listed_id(const struct recorded_mapping *mapping)
{
	if (!mapping->id_listed_at || !mapping->inode || is_untouched_since_mapped(mapping, mapping->path))
		return LISTED_ID_STANDS;
	/* perf links the file into its cache as the recording ends, which counts as a change. */
	struct stat status;
	if (stat(mapping->path, &status) == 0 && status.st_ino == mapping->inode && status.st_nlink > 1 &&
	    nanoseconds_of(status.st_mtim) <= mapping->mapped_by)
		return LISTED_ID_STANDS;
	/* A file that came later is not the one that perf read, and says nothing. */
	uint64_t inode, changed = last_change(mapping->path, &inode);
	AUTO_ELF struct elf_file *file = NULL;
	if (changed && changed <= mapping->id_listed_at)
		error_free(elf_file_open(mapping->path, &file));
	if (!file || !build_id_matches(&mapping->build_id, &file->build_id))
		return LISTED_ID_STANDS;
	return inode == mapping->inode || has_own_inode_numbers(mapping->path) ? LISTED_ID_IN_DOUBT
	                                                                       : LISTED_ID_OF_ANOTHER_FILE;
}

void doubt_listed_id(const struct image *image)
{
	VEC_EACH (mapping, &image->sightings)
		if (judge_listed_id(mapping) == LISTED_ID_IN_DOUBT)
			notices_add(image->set->notices, NOTICE_WARNING,
			            "%s: perf took its build id from a file that may not be the one that ran, if that "
			            "was in another mount namespace or was replaced, so its symbols and types may be "
			            "wrong; record with perf's --buildid-mmap, or with hotfield",
			            mapping->path);
}
