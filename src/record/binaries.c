#include "record/binaries.h"

#include "base/clock.h"
#include "base/compare_text.h"
#include "base/input_file.h"
#include "base/intern.h"
#include "base/mapping_name.h"
#include "elf/elf_file.h"
#include "elf/jit_dump.h"
#include "elf/member.h"
#include "perfdata/attachment.h"
#include "record/cache.h"
#include "record/system_file.h"

#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { QUICK_COPY_LIMIT = 4 << 20 };

#define KERNEL_NAME "[kernel.kallsyms]"

struct binary {
	struct recorded_binary recorded;
	int descriptor; /* Held until it is cached. */
	struct stat status;
	const char *member;    /* Its name, if it lies in an archive. */
	uint64_t member_start; /* In the archive. */
	uint64_t inode, time;  /* Of its first mapping. */
	struct build_id fingerprint;
	bool lacks_id;
	bool is_caught; /* Until then, each process that maps it is another chance. */
	bool is_kept;   /* It is in the cache, or need not be. */
};

struct mapper {
	uint32_t pid;
	bool is_sampled;
	VEC(uint32_t) binaries;
};

struct binaries {
	const char *cache_folder;
	struct notices *notices;
	struct interner identities;
	struct arena paths;
	VEC(struct binary) all; /* By the id of their identity. */
	struct table mappers;
};

struct binaries *binaries_new(const char *cache_folder, struct notices *notices)
{
	struct binaries *binaries = memory_zeroed(1, sizeof(*binaries));
	*binaries = (struct binaries){cache_folder, notices, .mappers = TABLE_OF(struct mapper, pid)};
	return binaries;
}

void binaries_free(struct binaries *binaries)
{
	VEC_EACH (binary, &binaries->all)
		close_descriptor(&binary->descriptor);
	for (size_t index = 0; index < binaries->mappers.count; index++)
		VEC_FREE(&((struct mapper *)table_at(&binaries->mappers, index))->binaries);
	table_free(&binaries->mappers);
	VEC_FREE(&binaries->all);
	interner_free(&binaries->identities);
	arena_free(&binaries->paths);
	free(binaries);
}

static struct elf_file *open_elf(const struct binary *binary, const struct build_id *expected)
{
	AUTO_FREE char *path = string_format("/proc/self/fd/%d%s%s", binary->descriptor,
	                                     binary->member ? ELF_MEMBER_SEPARATOR : "", binary->member ?: "");
	struct elf_file *file = NULL;
	error_free(elf_file_open(path, &file));
	if (!file || !expected || build_id_matches(expected, &file->build_id))
		return file;
	elf_file_close(file);
	return NULL;
}

static void set_build_id(struct binary *binary, const struct build_id *id)
{
	binary->recorded.build_id = build_id_from(id->bytes, MIN(id->size, BUILD_ID_RECORDED_LIMIT));
}

static void release_file(struct binary *binary)
{
	close_descriptor(&binary->descriptor);
	binary->descriptor = -1;
}

/* Reading the holes of a JIT compiler's file in memory would fill them. */
static bool may_be_archive(const char *name)
{
	return !is_plain_memory(name) && !path_was_deleted(name) && !starts_with(name, "/dev/");
}

static void find_member(struct binaries *binaries, struct binary *binary, const struct change *mapping,
                        const char *path)
{
	AUTO_UNMAP struct span archive = {0};
	error_free(input_map(path, &archive));
	AUTO_FREE char *name = elf_member_at(archive, mapping->offset, &binary->member_start);
	if (!name)
		return;
	binary->member = arena_string(&binaries->paths, name);
	binary->recorded.path = arena_format(&binaries->paths, "%s" ELF_MEMBER_SEPARATOR "%s", mapping->name, name);
}

static bool hold_if_mapped(struct binaries *binaries, struct binary *binary, const struct change *mapping,
                           char *path_to_free, struct elf_file **file)
{
	AUTO_FREE char *path = path_to_free;
	error_free(input_open(path, &binary->descriptor));
	if (fstat(binary->descriptor, &binary->status) == 0 &&
	    (mapping->build_id || binary->status.st_ino == mapping->inode)) {
		if (!mapping->build_id && may_be_archive(mapping->name))
			find_member(binaries, binary, mapping, path);
		*file = open_elf(binary, mapping->build_id);
	}
	if (*file)
		set_build_id(binary, &(*file)->build_id);
	else
		release_file(binary);
	return *file != NULL;
}

/* map_files has every deleted file but needs privilege; exe has the program itself. */
static bool hold_mapped_file(struct binaries *binaries, struct binary *binary, const struct change *mapping,
                             struct elf_file **file)
{
	uint64_t start = mapping->start.value;
	return hold_if_mapped(binaries, binary, mapping, string_format("/proc/%u/root%s", mapping->pid, mapping->name),
	                      file) ||
	       hold_if_mapped(binaries, binary, mapping, string_copy(mapping->name), file) ||
	       hold_if_mapped(binaries, binary, mapping, string_format("/proc/%u/exe", mapping->pid), file) ||
	       hold_if_mapped(binaries, binary, mapping,
	                      string_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid, start,
	                                    start + mapping->size),
	                      file);
}

/* Every 64-bit process has the same vdso as the recorder. */
static struct elf_file *open_vdso(void)
{
	AUTO_FREE char *text = system_file_text("/proc/self/maps");
	struct mapped_range range;
	struct elf_file *file = NULL;
	for (char *rest = text; next_mapped_range(&rest, &range);) {
		struct span image = {(const uint8_t *)range.start, range.end - range.start};
		if (range.start == getauxval(AT_SYSINFO_EHDR))
			error_free(elf_file_from_bytes("[vdso]", image, &file));
	}
	return file;
}

static struct cache_entry entry_of(const struct binaries *binaries, const struct binary *binary)
{
	return (struct cache_entry){binaries->cache_folder, binary->recorded.path,
	                            binary->lacks_id ? binary->fingerprint : binary->recorded.build_id};
}

static struct error *store(const struct binaries *binaries, const struct binary *binary)
{
	struct cache_entry entry = entry_of(binaries, binary);
	if (binary->recorded.is_kernel) {
		AUTO_FREE char *symbols = NULL;
		size_t size = 0;
		TRY(input_read("/proc/kallsyms", SIZE_MAX, &symbols, &size));
		return cache_store(&entry, (struct span){(const uint8_t *)symbols, size}, S_IRUSR | S_IWUSR);
	}
	AUTO_ELF struct elf_file *file =
		entry.name[0] == '/' ? open_elf(binary, binary->lacks_id ? NULL : &entry.build_id) : open_vdso();
	if (file)
		return cache_store(&entry, file->contents, (binary->status.st_mode & 0755) | S_IRUSR | S_IWUSR);
	notices_add(binaries->notices, NOTICE_NOTE, "%s was gone or unreadable before it could be cached", entry.name);
	return NULL;
}

static bool has_changed(const struct stat *before, const struct stat *now)
{
	return before->st_size != now->st_size || nanoseconds_of(before->st_mtim) != nanoseconds_of(now->st_mtim);
}

/* One that has been overwritten since it was seen gets none, and is not cached. */
static void take_fingerprint(const struct binaries *binaries, struct binary *binary)
{
	AUTO_ELF struct elf_file *file = open_elf(binary, NULL);
	struct build_id fingerprint = file ? elf_fingerprint(file) : (struct build_id){0};
	struct stat status;
	if (fstat(binary->descriptor, &status) == 0 && !has_changed(&binary->status, &status))
		binary->fingerprint = fingerprint;
	struct cache_entry entry = entry_of(binaries, binary);
	binary->is_kept = !entry.folder || !entry.build_id.size || cache_has(&entry, file);
}

static void keep(struct binaries *binaries, struct binary *binary)
{
	if (binary->lacks_id && !binary->is_kept)
		take_fingerprint(binaries, binary);
	struct error *error = binary->is_kept || !binaries->cache_folder ? NULL : store(binaries, binary);
	binary->is_kept = true;
	release_file(binary);
	if (!error)
		return;
	notices_add_error(binaries->notices, NOTICE_WARNING,
	                  error_cure(error_prefix(error, "cannot cache binaries"), "-N turns the cache off"));
	binaries->cache_folder = NULL;
}

static void catch_binary(struct binaries *binaries, struct binary *binary, const struct change *mapping)
{
	const char *path = binary->recorded.path;
	AUTO_ELF struct elf_file *vdso = strcmp(path, "[vdso]") == 0 ? open_vdso() : NULL;
	if (vdso || mapping->build_id)
		set_build_id(binary, vdso ? &vdso->build_id : mapping->build_id);
	AUTO_ELF struct elf_file *original = NULL;
	binary->is_caught = path[0] != '/' || hold_mapped_file(binaries, binary, mapping, &original);
	binary->lacks_id = original && !original->build_id.size;
	bool is_module = binary->recorded.is_kernel && strcmp(path, KERNEL_NAME) != 0;
	struct cache_entry entry = entry_of(binaries, binary);
	binary->is_kept = !binary->lacks_id &&
	                  (!entry.folder || !entry.build_id.size || is_module || cache_has(&entry, original));
	/* What is quick to copy is copied now, before it can be overwritten in place. */
	bool is_quick = binary->descriptor >= 0 && mapping->time && binary->status.st_size <= QUICK_COPY_LIMIT;
	if (binary->is_kept || is_quick)
		keep(binaries, binary);
}

/* Without a build id, each writing of a file makes another binary, and an archive holds one at each offset. */
static char *identity_of(const struct change *mapping)
{
	if (mapping->build_id)
		return string_format("%s %s", build_id_text(mapping->build_id).hex, mapping->name);
	AUTO_FREE char *in_its_root = string_format("/proc/%u/root%s", mapping->pid, mapping->name);
	struct stat status;
	bool is_there = (stat(in_its_root, &status) == 0 || stat(mapping->name, &status) == 0) &&
	                status.st_ino == mapping->inode;
	return string_format("%x:%x %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", mapping->major, mapping->minor,
	                     mapping->inode, mapping->inode_generation, is_there ? nanoseconds_of(status.st_mtim) : 0,
	                     mapping->offset, mapping->name);
}

static uint32_t index_of_binary(struct binaries *binaries, const struct change *mapping)
{
	AUTO_FREE char *identity = identity_of(mapping);
	uint32_t index = intern_bytes(&binaries->identities, identity, strlen(identity));
	if (index < binaries->all.count)
		return index;
	const char *path = strncmp(mapping->name, KERNEL_NAME, strlen(KERNEL_NAME)) ? mapping->name : KERNEL_NAME;
	struct recorded_binary recorded = {arena_string(&binaries->paths, path), .is_kernel = mapping->pid == NO_TASK};
	VEC_PUSH(&binaries->all,
	         (struct binary){recorded, .descriptor = -1, .inode = mapping->inode, .time = mapping->time});
	return index;
}

static bool maps_a_binary(const struct change *mapping)
{
	if (!(mapping->protection & PROT_EXEC))
		return false;
	if (strcmp(mapping->name, "[vdso]") == 0)
		return mapping->start.value > UINT32_MAX;
	return mapping->pid == NO_TASK ||
	       (mapping->name[0] == '/' && mapping->name[1] != '/' && !is_jit_dump_path(mapping->name));
}

void binaries_complete_mapping(struct binaries *binaries, struct change *mapping)
{
	if (!maps_a_binary(mapping))
		return;
	uint32_t index = index_of_binary(binaries, mapping);
	struct binary *binary = &binaries->all.items[index];
	if (!binary->is_caught)
		catch_binary(binaries, binary, mapping);
	struct mapper *mapper = table_add(&binaries->mappers, &mapping->pid, NULL);
	if (!mapper->binaries.count || *VEC_LAST(&mapper->binaries) != index)
		VEC_PUSH(&mapper->binaries, index);
	if (binary->recorded.build_id.size)
		mapping->build_id = &binary->recorded.build_id;
	if (binary->member) {
		mapping->name = binary->recorded.path;
		mapping->offset -= binary->member_start;
	}
}

void binaries_note_sampled(struct binaries *binaries, uint32_t pid)
{
	((struct mapper *)table_add(&binaries->mappers, &pid, NULL))->is_sampled = true;
}

/* A file may have been written between its mapping and the recorder's hearing of that. */
static void attach_fingerprint(const struct binary *binary, struct writer *writer, struct record_source source,
                               uint64_t to_wall_clock)
{
	bool came_too_late = binary->time && to_wall_clock &&
	                     nanoseconds_of(binary->status.st_mtim) > binary->time + to_wall_clock &&
	                     nanoseconds_of(binary->status.st_ctim) > binary->time + to_wall_clock;
	AUTO_VEC byte_buffer contents = {0};
	put_u64(&contents, binary->inode);
	put_bytes(&contents, came_too_late ? (struct build_id){0}.bytes : binary->fingerprint.bytes,
	          ELF_FINGERPRINT_SIZE);
	put_padded_string(&contents, binary->recorded.path);
	attachment_write(writer, source,
	                 &(struct attachment){ATTACHMENT_FINGERPRINT, .time = binary->time,
	                                      .contents = {contents.items, contents.count}});
}

void binaries_finish(struct binaries *binaries, struct writer *writer, struct record_source source,
                     uint64_t to_wall_clock)
{
	AUTO_FREE bool *is_wanted = memory_zeroed(binaries->all.count + 1, sizeof(bool));
	for (size_t index = 0; index < binaries->mappers.count; index++) {
		const struct mapper *mapper = table_at(&binaries->mappers, index);
		VEC_EACH (mapped, &mapper->binaries)
			is_wanted[*mapped] |= mapper->is_sampled;
	}
	VEC_EACH (binary, &binaries->all) {
		if (binary->recorded.build_id.size)
			writer_add_binary(writer, &binary->recorded);
		if (is_wanted[binary - binaries->all.items])
			keep(binaries, binary);
		struct cache_entry entry = entry_of(binaries, binary);
		if (is_wanted[binary - binaries->all.items] && entry.folder && entry.build_id.size)
			cache_note_use(&entry);
		if (binary->lacks_id && binary->is_kept)
			attach_fingerprint(binary, writer, source, to_wall_clock);
	}
}
