/* What the steps of freezing share. Each function gives the id of its argument's row, adds that row
 * if it is new, and gives NO_ID for NULL. None is thread-safe. */
#pragma once
#include "ingest/freeze/freeze.h"

struct freezer {
	struct ingest *ingest;
	struct profile *profile;
	struct table known; /* Of struct frozen. */
	bool needs_layouts; /* Even where they are not wanted. */
};

struct frozen {
	struct frozen_key {
		const void *thing;
		uint64_t table, detail;
	} key;
	uint32_t id;
};

/* Whether the thing has a row. If not, add one, and then call freezer_remember(), which returns `id`. */
static inline bool freezer_knows(const struct freezer *freezer, struct frozen_key key, uint32_t *id)
{
	const struct frozen *known = key.thing ? table_find(&freezer->known, &key) : NULL;
	*id = known ? known->id : NO_ID;
	return known || !key.thing;
}

static inline uint32_t freezer_remember(struct freezer *freezer, struct frozen_key key, uint32_t id)
{
	((struct frozen *)table_add(&freezer->known, &key, NULL))->id = id;
	return id;
}

/* freeze_code.c */
uint32_t freeze_binary(struct freezer *freezer, struct image *image);
uint32_t freeze_function(struct freezer *freezer, struct image *image, const struct symbol *symbol);
/* Gives each of ingest->locations the row with its index. */
void freeze_locations(struct freezer *freezer);
/* Once every binary has its row. */
void freeze_binary_ranks(struct freezer *freezer);

/* freeze_types.c */
uint32_t freeze_type(struct freezer *freezer, const struct type *type);
/* It always adds a row. */
uint32_t freeze_attribution(struct freezer *freezer, const struct attribution *attribution);
void freeze_typedefs(struct freezer *freezer);

/* freeze_heap.c: gives each of the heap's rows the one with its index. */
void freeze_heap(struct freezer *freezer);

/* freeze_log.c */
void freeze_log(struct freezer *freezer);

/* outlines.c */
void freeze_outlines(struct freezer *freezer);
