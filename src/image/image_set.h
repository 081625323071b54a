/* The binaries of one or more recordings, and where to look for their files. Thread-safe.
 * Adding an image touches no file: each is searched for when it is first asked a question. */
#pragma once
#include "base/mapping_name.h"
#include "base/notices.h"
#include "base/workers.h"
#include "elf/jit_dump.h"
#include "image/image.h"

/* Any string may be NULL. The set copies them. */
struct image_search {
	const char *symfs;           /* Stands for "/" in every path that is searched. */
	const char *vmlinux;         /* With or without symbols, or a compressed vmlinuz. */
	const char *kallsyms;        /* A copy of /proc/kallsyms. */
	const char *btf;             /* Raw BTF or an ELF file; modules' BTF is looked for beside it. */
	const char *cache_folder;    /* perf's build-id cache, usually ~/.debug. */
	const char *debuginfod_urls; /* $DEBUGINFOD_URLS; no server is asked without it. */
	const char *running_system;  /* Stands for "/" in what --symfs does not move, as proc/; for tests. */
	unsigned threads;            /* For inflating debug sections; 0 means 1. */
	bool wants_types;            /* Which of those are inflated ahead of their use. */
	struct cache cache;          /* hotfield's own, of what it has learnt. */
	bool no_cache;               /* The option that leaves it without a folder. */
};

struct image_set;

/* `notices`, which may be NULL, hears of refused files and damaged debug information, and must outlive the set. */
NEVER_NULL struct image_set *image_set_new(const struct image_search *search, struct notices *notices);
void image_set_free(struct image_set *set);

#define AUTO_IMAGE_SET CLEANUP(image_set_free_pointee)

static inline void image_set_free_pointee(struct image_set **set)
{
	image_set_free(*set);
}

/* The first executable mapping of a file in a process, which shows the file's layout. */
struct mapped_code {
	runtime_addr start;
	uint64_t length, page_offset; /* The length is 0 where there is none. */
};

/* What a process's JIT compiler said of its code. The set copies it. */
struct jit_names {
	struct span map;             /* perf-PID.map as the recorder kept it, or empty. */
	const struct jit_dump *dump; /* Its functions have their link addresses. */
	uint64_t identity;           /* Tells apart the processes of several recordings that have one pid. */
};

/* An MMAP or MMAP2 record. */
struct recorded_mapping {
	const char *path;         /* As recorded: a file, "[vdso]", "//anon", "[kernel.kallsyms]_text", "[ext4]", ... */
	struct build_id build_id; /* From the record or the recording's table; size 0 where there is none. */
	runtime_addr start;
	uint64_t length, page_offset;
	uint64_t inode;     /* Or 0. Without a build id it tells whether the file was replaced. */
	uint64_t mapped_by; /* Or 0. So does this time, by the wall clock in nanoseconds, which is late if anything. */
	uint32_t pid;
	bool is_kernel;             /* The record's CPU mode; modules too. */
	const char *kernel_release; /* The recording's, or NULL. It helps to find vmlinux and modules. */
	struct mapped_code code;
	struct build_id fingerprint; /* From hotfield's recorder, for a file without a build id. */
	/* By the wall clock, when the id was read from the path, if that was on this host and only afterwards; else 0.
	 */
	uint64_t id_listed_at;
	bool was_overwritten;        /* Before the recorder could take its fingerprint. */
	bool path_holds_another;     /* The set finds that out, and then drops the id that was read from the path. */
	bool names_no_file;          /* A tool made the record from a path alone, so the path is all that counts. */
	const struct jit_names *jit; /* Or NULL. */
};

/* Within the mapping, a runtime address is at `offset + (address - start)` modulo 2^64, and image_code_address()
 * takes that. This holds for every kind of image: the offset counts from the reference symbol in the kernel (so KASLR
 * drops out), from the start of the text in a module, and from 0 in JIT code. */
struct placed_image {
	struct image *image;
	file_offset offset;
};

/* A file with a build id or a fingerprint is one image for each layout, at however many paths; without either, one for
 * each path and inode. Anonymous memory gives the JIT map of `pid`. Place every mapping before asking the images
 * anything: an image takes no further paths once it has looked for its file. */
struct placed_image image_set_place(struct image_set *set, const struct recorded_mapping *mapping);
/* For a mapping of an archive: see elf_member_at(). */
char *image_set_find_member(struct image_set *set, const char *path, uint64_t offset, uint64_t *start);
/* The dump that a mapping announces, for the caller to free; or NULL, with a warning. */
char *image_set_read_jit_dump(struct image_set *set, const struct recorded_mapping *mapping, size_t *size);
struct notices *image_set_notices(const struct image_set *set);
/* A file that the user names: a program, a library, vmlinux or a module. */
MUST_CHECK struct error *image_set_open(struct image_set *set, const char *path, struct image **image);

/* An error where --symfs, --vmlinux, --kallsyms or --btf cannot be read, or where the vmlinux that was named is not the
 * kernel that has been placed (it gives both build ids). Call it once the mappings are in; without those options it is
 * free.
 */
MUST_CHECK struct error *image_set_check_named_files(struct image_set *set);
