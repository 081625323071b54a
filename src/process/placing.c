#include "process/placing.h"

#include "base/clock.h"
#include "base/compare_text.h"
#include "elf/member.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/utsname.h>

#define KERNEL_NAME "[kernel.kallsyms]"

/* The kernel stamps files by its tick, of which there are at least 100 a second. */
enum { FILE_CLOCK_STEP = 10000000 };

struct file_version {
	uint64_t inode, time;
	struct build_id fingerprint; /* Of size 0 where the recorder came too late. */
	struct file_version *next;
};

struct known_path {
	const char *path; /* The recording keeps one copy of each. */
	const struct build_id *listed_id;
	bool is_no_archive;
};

/* A file in a process and in those that were forked from it. */
struct loaded_file {
	const char *path;
	const struct build_id *build_id;
	uint64_t inode, origin, member_start;
};

struct code_of_file {
	struct loaded_file file;
	struct mapped_code code;
};

struct unplaced_mapping {
	const struct change *change;
	const char *path; /* Of the member, in an archive. */
	size_t mapping, file;
};

bool is_kernel_proper(const struct change *change)
{
	return strncmp(change->name, KERNEL_NAME, strlen(KERNEL_NAME) - 1) == 0;
}

static struct known_path *known_path(struct placer *placer, const char *path)
{
	return table_add(&placer->paths, (const void *)&path, NULL);
}

static void index_listed_ids(struct placer *placer)
{
	VEC_EACH (binary, &placer->recording->binaries) {
		known_path(placer, binary->path)->listed_id = &binary->build_id;
		/* The kernel is listed under the path of its vmlinux where perf found one. */
		if (strcmp(binary->path, KERNEL_NAME) == 0 ||
		    (binary->is_kernel && !placer->kernel_build_id && strstr(binary->path, "vmlinux")))
			placer->kernel_build_id = &binary->build_id;
	}
}

static struct file_version **versions_of(struct placer *placer, const char *path)
{
	uint32_t id = intern_bytes(&placer->fingerprinted_paths, path, strlen(path));
	if (id == placer->versions.count)
		VEC_PUSH(&placer->versions, NULL);
	return &placer->versions.items[id];
}

static void add_version(struct placer *placer, const struct attachment *attachment)
{
	static const uint8_t zeros[ELF_FINGERPRINT_SIZE];
	struct cursor contents = cursor_of(attachment->contents);
	struct file_version version = {cursor_u64(&contents), attachment->time};
	const void *fingerprint = cursor_take(&contents, ELF_FINGERPRINT_SIZE);
	struct file_version **versions = versions_of(placer, cursor_string(&contents));
	if (contents.failed)
		return;
	if (memcmp(fingerprint, zeros, sizeof(zeros)) != 0)
		version.fingerprint = build_id_from(fingerprint, ELF_FINGERPRINT_SIZE);
	version.next = *versions;
	*versions = arena_copy(&placer->arena, &version, 1, sizeof(version));
}

/* The last before the mapping; or the first, since the recorder does not see all CPUs' records in order. */
static const struct file_version *version_mapped(struct placer *placer, const struct change *change)
{
	const struct file_version *last = NULL, *first = NULL;
	if (change->build_id || !placer->versions.count)
		return NULL;
	for (const struct file_version *version = *versions_of(placer, change->name); version;
	     version = version->next) {
		if (version->inode != change->inode)
			continue;
		if (version->time <= change->time && (!last || version->time > last->time))
			last = version;
		if (!first || version->time < first->time)
			first = version;
	}
	return last ? last : first;
}

static void find_end(struct placer *placer)
{
	const struct recording *recording = placer->recording;
	placer->ended_at = recording->written_at ?: clock_now(CLOCK_REALTIME);
	placer->end_time =
		MAX(recording->last_time, recording->changes.count ? VEC_LAST(&recording->changes)->time : 0);
}

/* By the wall clock, at the latest. What was there before the recording has no time. */
static uint64_t mapped_by(const struct placer *placer, const struct change *change)
{
	if (!change->inode) /* A tool's record, whose time may be made up too. */
		return placer->ended_at;
	uint64_t time = change->time ?: placer->recording->first_time;
	uint64_t age = time && time < placer->end_time ? placer->end_time - time : 0;
	return age > FILE_CLOCK_STEP && age < placer->ended_at ? placer->ended_at - (age - FILE_CLOCK_STEP)
	                                                       : placer->ended_at;
}

void placer_init(struct placer *placer, const struct recording *recording, struct image_set *images)
{
	struct utsname system;
	*placer = (struct placer){recording, images, .paths = TABLE_OF(struct known_path, path),
	                          .files = TABLE_OF(struct code_of_file, file)};
	placer->is_from_this_host =
		recording->host_name && uname(&system) == 0 && strcmp(recording->host_name, system.nodename) == 0;
	struct attachments attachments = recording_attachments(recording, &placer->arena);
	placer->jits = jit_history_read(recording, attachments, images);
	VEC_EACH (attachment, &attachments)
		if (attachment->kind == ATTACHMENT_FINGERPRINT)
			add_version(placer, attachment);
	index_listed_ids(placer);
	find_end(placer);
}

void placer_free(struct placer *placer)
{
	jit_history_free(&placer->jits);
	table_free(&placer->paths);
	table_free(&placer->files);
	interner_free(&placer->fingerprinted_paths);
	VEC_FREE(&placer->versions);
	VEC_FREE(&placer->unplaced);
	arena_free(&placer->arena);
}

static struct recorded_mapping describe(struct placer *placer, const struct change *change, bool is_kernel)
{
	const struct file_version *version = version_mapped(placer, change);
	const struct build_id *listed =
		change->build_id || version ? NULL : known_path(placer, change->name)->listed_id;
	const struct build_id *id = change->build_id ?: listed;
	if (!id && is_kernel && is_kernel_proper(change))
		id = placer->kernel_build_id;
	return (struct recorded_mapping){
		.path = change->name,
		.build_id = id ? *id : (struct build_id){0},
		.start = change->start,
		.length = change->size,
		.page_offset = change->offset,
		.pid = change->pid,
		.inode = change->inode,
		.mapped_by = mapped_by(placer, change),
		.is_kernel = is_kernel,
		.kernel_release = placer->recording->kernel_release,
		.fingerprint = version ? version->fingerprint : (struct build_id){0},
		.id_listed_at = listed && placer->is_from_this_host ? placer->ended_at : 0,
		.was_overwritten = version && !version->fingerprint.size,
		.names_no_file = change->type == PERF_RECORD_MMAP2 && !change->inode,
		.jit = jit_history_names(&placer->jits, change->pid),
	};
}

static void place(struct placer *placer, const struct recorded_mapping *recorded, struct mapping *mapping)
{
	struct placed_image placed = image_set_place(placer->images, recorded);
	mapping->image = placed.image;
	mapping->offset = placed.offset;
}

void place_kernel_mapping(struct placer *placer, const struct change *change, struct mapping *mapping)
{
	struct recorded_mapping recorded = describe(placer, change, true);
	place(placer, &recorded, mapping);
}

/* Only a file without a build id can be an archive, and only one that is mapped from past its start. */
static const char *path_of_member(struct placer *placer, const struct change *change, uint64_t *start)
{
	struct known_path *known = known_path(placer, change->name);
	if (!(change->protection & PROT_EXEC) || change->build_id || known->listed_id || known->is_no_archive ||
	    !change->offset || change->name[0] != '/' || starts_with(change->name, "/dev/") ||
	    is_plain_memory(change->name) || elf_member_archive_length(change->name))
		return NULL;
	AUTO_FREE char *name = image_set_find_member(placer->images, change->name, change->offset, start);
	known->is_no_archive = !name;
	return name ? arena_format(&placer->arena, "%s" ELF_MEMBER_SEPARATOR "%s", change->name, name) : NULL;
}

void place_later(struct placer *placer, const struct change *change, size_t index, uint32_t origin)
{
	uint64_t start = 0;
	const char *member = path_of_member(placer, change, &start);
	struct loaded_file key = {change->name, change->build_id, change->inode, origin, member ? start : 0};
	struct code_of_file *file = table_add(&placer->files, &key, NULL);
	if (!file->code.length && (change->protection & PROT_EXEC))
		file->code = (struct mapped_code){change->start, change->size, change->offset - key.member_start};
	VEC_PUSH(&placer->unplaced,
	         (struct unplaced_mapping){change, member ?: change->name, index, table_index(&placer->files, file)});
}

void placer_finish(struct placer *placer, struct mapping *mappings)
{
	VEC_EACH (unplaced, &placer->unplaced) {
		const struct code_of_file *file = table_at(&placer->files, unplaced->file);
		struct recorded_mapping recorded = describe(placer, unplaced->change, false);
		recorded.path = unplaced->path;
		recorded.page_offset -= file->file.member_start;
		recorded.code = file->code;
		place(placer, &recorded, &mappings[unplaced->mapping]);
		if (unplaced->change->type == CHANGE_OF_REUSED_CODE)
			mappings[unplaced->mapping].offset.value = unplaced->change->offset;
	}
}
