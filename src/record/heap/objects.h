/* The live objects of one process, by any address inside them. An object takes 16 bytes, and about half as much again
 * in spare room and headers. No operation's cost depends on how many there are. */
#pragma once
#include "base/table.h"
#include "perfdata/heap.h"

struct live_object {
	uint64_t start, size;
	uint64_t born; /* In the channel's time; see object_age(). */
	uint32_t spare, stack;
	bool is_mapping;
	bool is_inherited; /* Through fork(), so it is counted in another process. */
	bool is_file;      /* A mapping that is counted nowhere, and so is marked as inherited too. */
};

enum { RECENT_REGION_COUNT = 1024, PREFETCH_LIMIT = 64 };

struct objects {
	uint64_t owner;
	struct table regions;
	size_t empty_regions;
	uint32_t recent[RECENT_REGION_COUNT]; /* Indexes in `regions`, by the key's low bits. */
	/* Mappings, and objects of megabytes: by falling address, which is the order that the kernel maps in. */
	VEC(struct live_object) large;
};

/* `owner` must differ from that of every other. */
void objects_init(struct objects *objects, uint64_t owner);
/* The copy shares memory with the original until either changes. */
void objects_inherit(struct objects *child, const struct objects *parent);

typedef void object_visitor(void *context, const struct live_object *object);
/* Leaves it empty, after visiting at least the objects that are not inherited. `visit` may be NULL. */
void objects_clear(struct objects *objects, object_visitor *visit, void *context);

/* True where one of like size started there already, whose end was not seen: it is then taken out into `stale`. */
bool objects_add(struct objects *objects, const struct live_object *object, struct live_object *stale);
/* Takes out the one that starts there. */
bool objects_remove(struct objects *objects, uint64_t start, struct live_object *removed);
/* Takes out one mapping that overlaps the range. */
bool objects_remove_mapping(struct objects *objects, uint64_t start, uint64_t end, struct live_object *removed);
bool objects_find(const struct objects *objects, uint64_t address, struct live_object *found);
/* Brings small objects at up to PREFETCH_LIMIT addresses into the cache together, so that the misses overlap. */
void objects_prefetch(const struct objects *objects, const uint64_t *addresses, size_t count);

/* Birth times keep the 43 bits above the lowest 5: a day or more, in steps of 32 ticks. */
enum { BIRTH_SHIFT = 5, BIRTH_BITS = 43 };

static inline uint64_t object_age(const struct live_object *object, uint64_t now)
{
	return ((now >> BIRTH_SHIFT) - (object->born >> BIRTH_SHIFT)) % (UINT64_C(1) << BIRTH_BITS) << BIRTH_SHIFT;
}
