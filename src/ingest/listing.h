/* A function's instructions with their lines and types. It needs the binary, so it is no part of a profile. */
#pragma once
#include "ingest/ingest.h"

/* All text is untrusted. */
struct listed_insn {
	link_addr address;
	const char *part;   /* The name of each part of the function, on its first instruction. */
	const char *text;   /* NULL for a sampled address where no instruction is known to start. */
	const char *target; /* "f+0x1c": what it jumps to, calls or names; or NULL. */
	bool target_is_data;
	struct source_line line;
	const struct attribution *attribution; /* NULL unless types are wanted and it accesses memory. */
	const char *explanation;
};

struct listing {
	VEC(struct listed_insn) insns; /* By address. */
	const char *problem;           /* Why there is no disassembly, or NULL. */
	struct arena arena;
};

#define AUTO_LISTING CLEANUP(listing_free)

enum listing_detail {
	LISTING_PLAIN,
	LISTING_WITH_TYPES,
	LISTING_WITH_EVIDENCE, /* Explanations for the sampled instructions alone. */
	LISTING_WITH_EXPLANATIONS,
};

struct listing_request {
	const struct binary *binary;
	const struct function *function;
	enum listing_detail detail; /* Anything but LISTING_PLAIN needs an ingest with types. */
	const link_addr *sampled;   /* Rising. Each is listed, instruction or not. */
	size_t sampled_count;
};

struct listing listing_build(const struct ingest *ingest, const struct listing_request *request);
void listing_free(struct listing *listing);
