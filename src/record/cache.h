/* perf's build-id cache: FOLDER/PATH/ID/elf, and the link FOLDER/.build-id/ID[:2]/ID[2:] to its folder. */
#pragma once
#include "base/build_id.h"
#include "elf/elf_file.h"

struct cache_entry {
	const char *folder;
	const char *name;         /* An absolute path, "[vdso]" or "[kernel.kallsyms]". */
	struct build_id build_id; /* Or the fingerprint of a file that has none. */
};

/* Whether it holds a copy that is less stripped than `original`, which may be NULL, or as stripped and laid out
 * alike. */
bool cache_has(const struct cache_entry *entry, const struct elf_file *original);
/* Tells a later pruning that it is still in use. */
void cache_note_use(const struct cache_entry *entry);
/* Copies the bytes: a hard link would change with a program that is overwritten in place. */
MUST_CHECK struct error *cache_store(const struct cache_entry *entry, struct span contents, unsigned mode);
