/* One binary that a recording names: a program, a library, the vdso, the kernel, a module or a JIT map.
 * Its files are found and read on first use. Thread-safe; answers live as long as the image. */
#pragma once
#include "base/arch.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "debuginfo/debuginfo.h"
#include "elf/elf_file.h"
#include "elf/symbol_table.h"

struct image;

enum image_kind {
	IMAGE_FILE,
	IMAGE_VDSO,
	IMAGE_JIT, /* Anonymous code, named by perf-PID.map or jit-PID.dump. */
	IMAGE_KERNEL,
	IMAGE_MODULE,
	IMAGE_OTHER, /* "[vsyscall]", BPF programs: there is no file to look for. */
};

enum image_kind image_kind(const struct image *image);
/* As recorded, and as perf's dso column shows it: "/usr/lib/libc.so.6" and "libc.so.6". Of several paths it is the
 * first in byte order, and one that was not deleted if there is any. */
const char *image_path(const struct image *image);
const char *image_name(const struct image *image);
/* Each path that it was recorded at, for an index from 0; then NULL. One that had several inodes repeats. */
const char *image_recorded_path(const struct image *image, size_t index);
const struct build_id *image_build_id(struct image *image);
/* As the recording gave it, with size 0 for none. It touches no file. */
const struct build_id *image_recorded_build_id(const struct image *image);
/* What a cache keeps it under: that id, or else the recorder's fingerprint. */
const struct build_id *image_recorded_identity(const struct image *image);
enum arch image_arch(struct image *image);
bool image_is_kernel(const struct image *image); /* Modules too. */
/* Whether a constant can be an address of this image: a program that is not PIE, or the kernel. */
bool image_has_fixed_addresses(struct image *image);

/* The one conversion, through the program headers, preferring the executable segment. */
bool image_code_address(struct image *image, file_offset offset, link_addr *address);

/* The function, or the data object, that covers the address; or NULL. */
const struct symbol *image_function_symbol(struct image *image, link_addr address);
const struct symbol *image_data_symbol(struct image *image, link_addr address);
const struct symbol *image_symbol_named(struct image *image, const char *name);
/* Demangled, as perf shows it. */
const char *image_symbol_label(struct image *image, const struct symbol *symbol);

/* By rising address, one for each address. */
struct symbol_list image_function_symbols(struct image *image);

/* From `address` to the end of its segment's file-backed part; empty where there is none. */
struct span image_bytes(struct image *image, link_addr address);

enum region { REGION_NONE, REGION_CODE, REGION_READ_ONLY, REGION_DATA /* .bss too */, REGION_GOT, REGION_PER_CPU };
enum region image_region(struct image *image, link_addr address);

/* What the loader puts in a word of data, as in the GOT or a table of pointers. */
struct loaded_word {
	enum {
		WORD_UNKNOWN,
		WORD_ADDRESS,       /* `value` is a link-time address in this image. */
		WORD_IMPORT,        /* The address of `symbol`, which another binary defines. */
		WORD_THREAD_OFFSET, /* A thread-local's offset from the thread pointer. */
		WORD_THREAD_INDEX,  /* The first word of an argument to __tls_get_addr, or of a TLS descriptor. */
	} kind;
	uint64_t value;     /* For the last two: the offset in this image's TLS block, unless there is a `symbol`. */
	const char *symbol; /* Where the target is not in this image. */
};
struct loaded_word image_loaded_word(struct image *image, link_addr address);
/* For a program's own thread-locals: from an offset from the thread pointer to one in its TLS block. */
bool image_thread_block_offset(struct image *image, int64_t from_thread_pointer, uint64_t *in_block);

/* DWARF, or else BTF; NULL where there is neither. */
struct debuginfo *image_debuginfo(struct image *image);

/* Whether one process could hold both: not so two programs, or two builds of one library. */
bool images_may_meet(struct image *a, struct image *b);

/* The type of a variable that a library of the image defines, or the program that loaded it; or NULL. */
const struct type *image_global_elsewhere(struct image *image, const char *symbol);

/* Adds what a recording says of it that decides which file it is. That opens nothing. */
void image_describe(struct image *image, cache_key *key);
/* The same, and for each binary that it may take a definition from. */
void image_describe_with_libraries(struct image *image, cache_key *key);

/* The binary, and the file with its DWARF, which may be the same one; NULL where there is none. The second
 * searches for a separate debug file, but reads no DWARF. */
struct elf_file *image_binary(struct image *image);
struct elf_file *image_debug_file(struct image *image);
/* Why there is no code, or no DWARF, with the cure; NULL where nothing is missing. The image owns them. */
const struct error *image_binary_problem(struct image *image);
const struct error *image_debug_problem(struct image *image);

/* State that another module derives from an image and keeps with it. `make` runs once for each image and `kind`,
 * and may ask the image anything; other threads wait for it. */
struct image_attachment {
	void *(*make)(struct image *image);
	void (*release)(void *state);
};
void *image_attached(struct image *image, const struct image_attachment *kind);
