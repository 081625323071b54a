/* One binary's debug information, read on demand. Answers are plain data that live as long as the handle.
 * Thread-safe: one lock guards the libdw handles. A malformed unit gives a notice and no answers. */
#pragma once
#include "base/notices.h"
#include "elf/elf_file.h"
#include "elf/symbol.h"

struct debuginfo;
struct type;

/* Files that DWARF refers to. */
enum companion_kind {
	COMPANION_SHARED,  /* dwz's file of what several binaries share. */
	COMPANION_SPLIT,   /* One unit's .dwo. */
	COMPANION_PACKAGE, /* The binary's .dwp; it has no name. */
};

struct companion {
	enum companion_kind kind;
	const char *name, *folder; /* As the DWARF gives them; `folder` may be NULL. */
	struct build_id build_id;  /* A shared file's. */
};

/* What debug information needs from the binary that it describes. The functions may be called with the lock held,
 * and return NULL where they find nothing. */
struct debuginfo_host {
	void *context;
	struct notices *notices;
	unsigned threads;
	bool wants_types; /* A hint: variables will be read. */
	enum arch arch;
	/* The `attempt`th place, from 0, where the file may be, or NULL after the last. The caller frees it. */
	char *(*companion_path)(void *context, const struct companion *companion, unsigned attempt);
	/* BTF has names where DWARF has addresses. */
	const struct symbol *(*function_at)(void *context, link_addr address);
	const struct symbol *(*data_at)(void *context, link_addr address);
	const struct symbol *(*symbol_named)(void *context, const char *name);
	struct link_range (*per_cpu_area)(void *context);
	/* Another binary's definition of a record. It alone is called without the lock, and may be NULL. */
	const struct type *(*record_elsewhere)(void *context, const char *tag, const char *bare_name);
	uint64_t address_shift; /* From the DWARF's addresses to the binary's, where it was linked at another base. */
	const struct symbol *(*thread_local_at)(void *context, uint64_t offset); /* May be NULL. */
	struct cache cache;                                                      /* For inflated sections. */
};

/* `file` must outlive the handle. */
MUST_CHECK struct error *debuginfo_from_dwarf(struct elf_file *file, const struct debuginfo_host *host,
                                              struct debuginfo **debuginfo);
/* `btf` must outlive the handle. A module's BTF continues the kernel's, `base_btf`, which is otherwise empty.
 * It is parsed on first use. */
NEVER_NULL struct debuginfo *debuginfo_from_btf(const char *path, struct span btf, struct span base_btf,
                                                const struct debuginfo_host *host);
void debuginfo_free(struct debuginfo *debuginfo);
bool debuginfo_is_btf(const struct debuginfo *debuginfo);
