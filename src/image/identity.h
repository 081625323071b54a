/* Inside image/: the one rule for whether a file is the one that ran. */
#pragma once
#include "image/image_state.h"

struct verdict {
	/* From worst to best. */
	enum {
		VERDICT_WRONG,
		VERDICT_UNCHECKED,  /* It may be. */
		VERDICT_REARRANGED, /* It is that build, and its code has moved in the file by a likely distance. */
		VERDICT_SHIFTED,    /* The same, by a certain one. */
		VERDICT_PROVEN,
	} kind;
	uint64_t shift;       /* From a recorded offset to one in this file. */
	struct error *reason; /* Why it is wrong, or the warning that using it needs; or NULL. The caller frees it. */
};

/* Where a file was found, which says how much it must prove. */
enum provenance {
	AT_RECORDED_PATH,
	GIVEN_BY_USER,  /* Under --symfs, or named. */
	FOUND_BY_CHANCE /* As in a process that may be another by now. */
};

struct verdict judge_binary(const struct image *image, const struct elf_file *file, enum provenance provenance);
/* perf reads build ids from the recorded paths when it has finished, which may not hold the files that ran. */
enum listed_id { LISTED_ID_STANDS, LISTED_ID_IN_DOUBT, LISTED_ID_OF_ANOTHER_FILE };
enum listed_id judge_listed_id(const struct recorded_mapping *mapping);
/* Warns of those in doubt. */
void doubt_listed_id(const struct image *image);
/* Whether the file at the path has the mapping's inode, and has not changed since. */
bool is_untouched_since_mapped(const struct recorded_mapping *mapping, const char *path);
/* NULL where the file has the id. `owner` is what has it: "the recording". */
struct error *check_build_id(const struct build_id *id, const struct elf_file *file, const char *owner);
