/* A store of builds: a folder in the layout of perf's cache, with all that a report needs on another machine.
 * --buildid-dir reads it. Beside perf's elf, debug, vdso and kallsyms, a build's folder may hold btf, dwp and dwo-HASH;
 * and .jit/ has the files of JIT compilers that a recording did not keep. */
#pragma once
#include "base/intern.h"
#include "image/image_set.h"

/* Set the functions, and zero the rest. Names are relative, and never lead out of the store. */
struct store_writer {
	void (*add_file)(void *context, const char *name, unsigned mode, struct span contents);
	void (*add_link)(void *context, const char *name, const char *target);
	void *context;
	struct interner added;
	size_t builds, files;
	uint64_t bytes;
};

/* Adds what the search finds of an image, unless the store has that. False where it stays without its code's names. */
bool store_add_image(struct store_writer *store, struct image *image);
void store_add_jit_dump(struct store_writer *store, struct image_set *set, const struct recorded_mapping *marker);
void store_writer_free(struct store_writer *store);
