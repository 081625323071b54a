/* jit-PID.dump, in which a JIT compiler logs the code that it makes. See Documentation/jitdump-specification.txt in
 * Linux's tools/perf. */
#pragma once
#include "base/address.h"
#include "base/arch.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

/* A function was loaded, or moved. Its name and bytes point into the dump. */
struct jit_code {
	runtime_addr start;
	link_addr address; /* For the reader to choose, since functions follow one another at one `start`. */
	uint64_t time;
	const char *name;
	struct span bytes; /* Not empty. */
};

struct jit_dump {
	enum arch arch;
	bool counts_cycles; /* Its times are not those of CLOCK_MONOTONIC. */
	bool is_damaged;    /* The codes are those before the damage. A dump that was still being written is not. */
	VEC(struct jit_code) codes;
};

/* A JIT compiler announces its dump by mapping it. */
bool is_jit_dump_path(const char *path);
bool has_jit_dump_magic(struct span contents);
/* The caller frees `dump->codes`. */
MUST_CHECK struct error *jit_dump_read(struct span contents, struct jit_dump *dump);
