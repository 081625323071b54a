/* The functions that have samples, and each one's instructions with their samples, lines and types. */
#pragma once
#include "base/arena.h"
#include "profile/place.h"

struct hot_address {
	link_addr address;
	struct sample_counts counts;
	/* Those that could not be moved back, since several instructions lead here. Needs a profile with types. */
	struct sample_counts unplaced;
};

struct hot_function {
	struct image *image;
	const struct symbol *symbol; /* Its .cold parts count with it. */
	struct sample_counts counts;
	VEC(struct hot_address) addresses; /* Rising. */
};

struct hot_code {
	const struct profile *profile;
	uint32_t event;
	VEC(struct hot_function) functions; /* The hottest first. */
	struct sample_counts without_symbol;
};

#define AUTO_HOT_CODE CLEANUP(hot_code_free)

/* The functions with at least `percent_limit` of the event. */
struct hot_code hot_code_build(const struct profile *profile, uint32_t event, const struct place_filter *filter,
                               double percent_limit);
void hot_code_free(struct hot_code *code);

/* All text is untrusted. */
struct listed_insn {
	struct hot_address heat;
	const struct symbol *part; /* Set on the first instruction of each part of the function. */
	const char *text;          /* NULL for a sampled address where no instruction is known to start. */
	const char *target;        /* "f+0x1c": what it jumps to, calls or names; or NULL. */
	bool target_is_data;
	struct source_line line;
	const struct attribution *attribution; /* NULL unless types are wanted and it accesses memory. */
	const char *explanation;
};

struct listing {
	VEC(struct listed_insn) insns;
	const char *problem; /* Why there is no disassembly, or NULL. */
	struct arena arena;
};

#define AUTO_LISTING CLEANUP(listing_free)

enum listing_detail { LISTING_PLAIN, LISTING_WITH_TYPES, LISTING_WITH_EXPLANATIONS };

/* Anything but LISTING_PLAIN needs a profile with types. */
struct listing listing_build(const struct profile *profile, const struct hot_function *function,
                             enum listing_detail detail);
void listing_free(struct listing *listing);
