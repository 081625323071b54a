/* Shared by the files that implement image.h and image_set.h.
 * Each `once` may wait for those above it in its struct, and an image's for the set's, but never the reverse. */
#pragma once
#include "base/intern.h"
#include "base/once.h"
#include "base/vec.h"
#include "image/image_set.h"

struct indexed_file {
	struct build_id build_id;
	char *path;
};

struct image_set {
	struct image_search search; /* `symfs` and `running_system` are "" for none. */
	struct notices *notices;

	struct once running_once;
	struct build_id running_id;
	char *running_release;

	struct once kallsyms_once;
	struct kallsyms *named_kallsyms;
	struct error *kallsyms_error;

	struct once symfs_once;
	VEC(struct indexed_file) symfs_files;

	pthread_mutex_t server_lock;

	pthread_mutex_t lock; /* Guards what follows. */
	struct arena arena;
	struct interner keys; /* An id is an index in `images`. */
	VEC(struct image *) images;
	struct interner sightings; /* Each path of each image. */
	struct image *kernel;      /* The first. */
};

/* Where the parts of a kernel lie; empty where that is not known. */
struct kernel_regions {
	struct link_range code, read_only, written_at_boot, data, per_cpu;
};

struct image {
	struct image_set *set;
	enum image_kind kind;
	const char *path, *name;
	bool is_named;                 /* By the user, so --symfs does not apply to its path. */
	const char *reference_symbol;  /* The kernel's: what its offsets count from. */
	struct recorded_mapping first; /* The mapping that made it known. */
	/* A mapping for each path, the shown one first. The set's lock guards them until they are settled. */
	VEC(struct recorded_mapping) sightings;
	bool is_settled;

	const char *kept_map;          /* Of JIT code, or NULL. */
	VEC(struct jit_code) jit_code; /* By link address. */

	struct once binary_once;
	struct elf_file *binary;
	uint64_t offset_shift; /* From a recorded offset to one in `binary`. */
	const char *home;      /* The recorded path that its companions lie beside. */
	struct error *binary_problem;
	int live_core;       /* /proc/kcore, where the code comes from there; else -1. */
	enum arch live_arch; /* Of code that is in no ELF file. */

	struct once debug_file_once;
	struct elf_file *debug_file;  /* May be `binary`. */
	struct elf_file *symbol_file; /* A separate file with symbols and no DWARF. */
	struct error *debug_problem;

	struct once kallsyms_once;
	struct kallsyms *kallsyms; /* May be the set's. */

	struct once base_once;
	link_addr base; /* Of offset 0, in a kernel or a module. */

	struct once symbols_once;
	struct symbol_table *symbols;
	struct elf_file *mini_debug_file;

	struct once regions_once;
	struct kernel_regions regions;

	struct once live_code_once;
	struct span live_code;
	link_addr live_start;

	struct once btf_once;
	struct span btf;
	char *btf_path;
	struct elf_file *btf_file;
	char *btf_text;

	struct once debuginfo_once;
	struct debuginfo *debuginfo;
	struct error *unreadable_dwarf;

	pthread_mutex_t lock; /* Guards what follows, and is never held while waiting. */
	struct arena arena;
	struct table labels;
	VEC(struct attached *) attached;
};

/* What its file goes by, in the set and in the cache; of size 0 where it has only a path. */
static inline const struct build_id *recorded_identity(const struct recorded_mapping *mapping)
{
	return mapping->build_id.size ? &mapping->build_id : &mapping->fingerprint;
}

/* image.c */
NEVER_NULL struct image *image_new(struct image_set *set, enum image_kind kind, const struct recorded_mapping *first);
void image_free(struct image *image);
/* Whichever file has the section headers and program headers, or NULL. */
struct elf_file *image_headers(struct image *image);
/* From the addresses of its debug file to its own: prelinking and relinking move one and not the other. */
uint64_t shift_to_binary(const struct image *image, const struct elf_file *file);
struct symbol_table *image_symbols(struct image *image);

/* image_set.c */
/* From here on its paths stay as they are. */
void image_settle_paths(struct image *image);
/* The kernel that a module belongs to. */
NEVER_NULL struct image *image_set_kernel(struct image_set *set, const char *release);

/* libraries.c: for `struct debuginfo_host`. */
const struct type *image_record_elsewhere(void *image, const char *tag, const char *name);

/* jit.c */
void jit_keep_names(struct image *image, const struct jit_names *names);
/* For a recording that did not keep it; or NULL. The caller frees it. */
char *jit_read_map(const struct image *image);
void jit_add_symbols(struct image *image, struct symbol_table *table);
struct span jit_bytes(const struct image *image, link_addr address);

/* debuginfod.c: the path of the file in the client's cache, which the caller frees, or NULL. */
char *debuginfod_fetch(struct image_set *set, const struct build_id *id, bool wants_debug_file);
