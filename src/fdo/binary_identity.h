/* Whether a file that a recording names is the binary, and what to tell the user when none is. */
#pragma once
#include "base/table.h"
#include "fdo/matcher.h"

enum likeness {
	UNRELATED,
	OTHER_BUILD, /* The same name, with another build id. */
	/* The rest are used. */
	SAME_BUILD,
	SAME_NAME, /* With no build id to compare. */
	SAME_NAME_OTHER_BUILD,
};

static inline bool is_the_binary(enum likeness likeness)
{
	return likeness >= SAME_BUILD;
}

struct recorded_file {
	struct image *image;
	uint64_t samples;
	enum likeness likeness;
	/* The kernel's offsets count from a symbol: its address in the binary. */
	bool counts_from_symbol;
	link_addr symbol_address;
	uint64_t offset_shift; /* From a recorded offset to one in the binary, which may be laid out otherwise. */
};

/* A table of struct recorded_file, by image. */
#define RECORDED_FILES ((struct table){.key_size = sizeof(void *), .entry_size = sizeof(struct recorded_file)})

/* `path` is the mapping's. Thread-safe; it opens no file that the recording names. */
struct recorded_file identify_file(struct image *binary, const struct match_options *options, struct image *recorded,
                                   const char *path);
/* Says which files were taken on trust, and which other builds were left out. */
void report_doubtful_files(struct image *binary, const struct table *files, struct notices *notices);
NEVER_NULL struct error *nothing_matched_error(struct image *binary, const struct table *files);
