/* What earlier runs found out about each instruction of a build, so that a function is analysed only where a new
 * recording has samples at new instructions. An answer that a sample's callers may improve is not kept. */
#pragma once
#include "ingest/load.h"

struct kept_answers;

/* NULL where nothing can be kept; the others then do nothing. The options must outlive it. */
struct kept_answers *kept_answers_new(struct ingest *ingest, const struct load_options *options);
void kept_answers_free(struct kept_answers *kept);

/* Before the analysis, for each image with samples; and after it. */
void kept_answers_note_sampled(struct kept_answers *kept, struct image *image);
void kept_answers_note_end(struct kept_answers *kept);

struct instruction_key {
	struct image *image;
	link_addr function, address;
	bool has_callers; /* Its samples do. */
};

struct instruction_answer {
	const struct attribution *attribution;
	const char *owner;
	bool has_own_place;
	bool is_traced; /* Its pointer was followed, perhaps into another sampled image. */
};

/* These two are thread-safe. What is added must live until it is written. */
bool kept_answers_find(struct kept_answers *kept, struct instruction_key key, struct arena *arena,
                       struct instruction_answer *found);
void kept_answers_add(struct kept_answers *kept, struct instruction_key key, struct instruction_answer answer);

/* Once the ingest is frozen. */
void kept_answers_write(struct kept_answers *kept);
