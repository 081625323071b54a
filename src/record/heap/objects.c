/* Addresses are cut into regions, each with a sorted array of the objects that start in it. There are three levels of
 * regions, for three ranges of sizes, so that a full region has at least 8 objects, and an object that covers an
 * address starts in its region or the one before. A freed object leaves a gap, which the next one there fills without
 * moving any other. */
#include "record/heap/objects.h"

#include <sys/param.h>

enum {
	LEVEL_COUNT = 3,
	FIRST_REGION_BITS = 13,
	BITS_PER_LEVEL = 6,
	FEWEST_OBJECTS_BITS = 3,
	OFFSET_BITS = FIRST_REGION_BITS + (LEVEL_COUNT - 1) * BITS_PER_LEVEL,
	SIZE_BITS = OFFSET_BITS - FEWEST_OBJECTS_BITS,
	SPARE_BITS = 64 - OFFSET_BITS - SIZE_BITS,
	/* Fewer empty regions than this are not worth a sweep. */
	EMPTY_REGION_ALLOWANCE = 1024,
};

struct entry {
	uint64_t offset : OFFSET_BITS, size : SIZE_BITS, spare : SPARE_BITS;
	uint64_t stack : HEAP_STACK_BITS, is_inherited : 1, born : BIRTH_BITS;
};

_Static_assert(sizeof(struct entry) == 16, "the promise of 32 bytes an object rests on this");

/* In place of the spare bytes. */
enum { GAP = (1 << SPARE_BITS) - 1 };

struct region {
	uint64_t owner; /* The last to change it: for any other, all its objects are inherited. */
	uint32_t references, count, capacity, live;
	struct entry entries[];
};

struct region_slot {
	uint64_t key;
	struct region *region;
};

static unsigned region_bits(unsigned level)
{
	return FIRST_REGION_BITS + level * BITS_PER_LEVEL;
}

static uint64_t size_limit(unsigned level)
{
	return UINT64_C(1) << (region_bits(level) - FEWEST_OBJECTS_BITS);
}

static uint64_t key_of(unsigned level, uint64_t address)
{
	return (address >> region_bits(level)) * LEVEL_COUNT + level;
}

static uint32_t offset_of(unsigned level, uint64_t address)
{
	return (uint32_t)address & ((1U << region_bits(level)) - 1);
}

static uint64_t base_of(uint64_t key)
{
	return key / LEVEL_COUNT << region_bits(key % LEVEL_COUNT);
}

void objects_init(struct objects *objects, uint64_t owner)
{
	*objects = (struct objects){owner, TABLE_OF(struct region_slot, key)};
}

static inline struct region_slot *find_slot(struct objects *objects, uint64_t key)
{
	uint32_t *recent = &objects->recent[key % RECENT_REGION_COUNT];
	struct region_slot *slots = objects->regions.entries;
	if (*recent < objects->regions.count && slots[*recent].key == key)
		return &slots[*recent];
	struct region_slot *slot = table_find(&objects->regions, &key);
	if (slot)
		*recent = (uint32_t)(slot - slots);
	return slot;
}

/* Where an offset would be if the objects were spread evenly, as in a full region they nearly are. */
static inline uint32_t likely_index(const struct region_slot *slot, uint32_t offset)
{
	return (uint32_t)((uint64_t)offset * slot->region->count >> region_bits(slot->key % LEVEL_COUNT));
}

/* How many entries start at or before the offset. Searching outwards from a guess touches a cache line or two, where
 * halving the whole array would touch six. */
static inline uint32_t count_up_to(const struct region_slot *slot, uint32_t offset)
{
	const struct entry *entries = slot->region->entries;
	uint32_t total = slot->region->count, low = MIN(likely_index(slot, offset), total), high = low;
	for (uint32_t step = 1; low && entries[low - 1].offset > offset; step *= 2) {
		high = low - 1;
		low -= MIN(low, step);
	}
	for (uint32_t step = 1; high < total && entries[high].offset <= offset; step *= 2) {
		low = high + 1;
		high = MIN(total, high + step);
	}
	for (uint32_t count = high - low; count; count /= 2)
		low += (count - count / 2) & -(uint32_t)(entries[low + count / 2].offset <= offset);
	return low;
}

void objects_prefetch(const struct objects *objects, const uint64_t *addresses, size_t count)
{
	const struct region_slot *slots = objects->regions.entries, *cold[PREFETCH_LIMIT];
	uint32_t offsets[PREFETCH_LIMIT];
	size_t cold_count = 0;
	for (const uint64_t *address = addresses; address < addresses + count; address++) {
		uint64_t key = key_of(0, *address);
		uint32_t recent = objects->recent[key % RECENT_REGION_COUNT];
		bool is_warm = recent < objects->regions.count && slots[recent].key == key;
		if (is_warm || !(cold[cold_count] = table_find(&objects->regions, &key)))
			continue;
		__builtin_prefetch(cold[cold_count]->region);
		offsets[cold_count++] = offset_of(0, *address);
	}
	for (size_t index = 0; index < cold_count; index++)
		__builtin_prefetch(cold[index]->region->entries + likely_index(cold[index], offsets[index]));
}

static inline struct live_object object_of(const struct entry *entry, uint64_t base)
{
	return (struct live_object){base + entry->offset, entry->size,  (uint64_t)entry->born << BIRTH_SHIFT,
	                            entry->spare,         entry->stack, .is_inherited = entry->is_inherited};
}

static size_t region_size(uint32_t capacity)
{
	return sizeof(struct region) + capacity * sizeof(struct entry);
}

static void release(struct region *region)
{
	if (!--region->references)
		free(region);
}

static void take_over(const struct objects *objects, struct region_slot *slot)
{
	struct region *region = slot->region;
	if (region->references > 1) {
		region->references--;
		region = memcpy(memory_resize(NULL, region_size(region->capacity), 1), region,
		                region_size(region->count));
		region->references = 1;
	}
	for (uint32_t index = 0; region->owner != objects->owner && index < region->count; index++)
		region->entries[index].is_inherited = true;
	region->owner = objects->owner;
	slot->region = region;
}

static inline struct region *changeable(const struct objects *objects, struct region_slot *slot)
{
	if (slot->region->references > 1 || slot->region->owner != objects->owner)
		take_over(objects, slot);
	return slot->region;
}

/* Closes the gaps, and leaves room for a quarter more. */
static struct region *repack(struct region *region)
{
	uint32_t kept = 0;
	for (uint32_t index = 0; index < region->count; index++)
		if (region->entries[index].spare != GAP)
			region->entries[kept++] = region->entries[index];
	region->count = kept;
	region->capacity = kept + kept / 4 + 2;
	return memory_resize(region, region_size(region->capacity), 1);
}

static void sweep_empty_regions(struct objects *objects)
{
	AUTO_TABLE struct table old = objects->regions;
	objects->regions = TABLE_OF(struct region_slot, key);
	objects->empty_regions = 0;
	for (size_t index = 0; index < old.count; index++) {
		const struct region_slot *slot = table_at(&old, index);
		if (slot->region->live)
			*(struct region_slot *)table_add(&objects->regions, &slot->key, NULL) = *slot;
		else
			release(slot->region);
	}
}

static struct region_slot *add_region(struct objects *objects, uint64_t key)
{
	if (objects->empty_regions > EMPTY_REGION_ALLOWANCE + objects->regions.count / 2)
		sweep_empty_regions(objects);
	struct region_slot *slot = table_add(&objects->regions, &key, NULL);
	struct region *region = memory_zeroed(1, sizeof(*region));
	*region = (struct region){objects->owner, 1};
	slot->region = region;
	objects->empty_regions++;
	return slot;
}

/* The index of the first large object that starts at or before the address. */
static size_t first_large_up_to(const struct objects *objects, uint64_t address)
{
	size_t low = 0, high = objects->large.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (objects->large.items[middle].start > address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void take_large(struct objects *objects, size_t index, struct live_object *taken)
{
	struct live_object *object = &objects->large.items[index];
	*taken = *object;
	memmove(object, object + 1, (--objects->large.count - index) * sizeof(*object));
}

static bool remove_large(struct objects *objects, uint64_t start, struct live_object *removed)
{
	size_t index = first_large_up_to(objects, start);
	if (index == objects->large.count || objects->large.items[index].start != start)
		return false;
	take_large(objects, index, removed);
	return true;
}

static bool add_large(struct objects *objects, const struct live_object *object, struct live_object *stale)
{
	bool has_stale = remove_large(objects, object->start, stale);
	size_t index = first_large_up_to(objects, object->start);
	struct live_object *place = VEC_RESERVE(&objects->large, 1) + index;
	memmove(place + 1, place, (objects->large.count++ - index) * sizeof(*place));
	*place = *object;
	return has_stale;
}

/* The entry that starts there, else a gap beside that place, else a new entry, which is a gap too. */
static inline struct entry *entry_for(struct region_slot *slot, uint32_t offset)
{
	struct region *region = slot->region;
	uint32_t index = count_up_to(slot, offset);
	struct entry *after = &region->entries[index];
	if (index && (after[-1].offset == offset || after[-1].spare == GAP))
		return after - 1;
	if (index < region->count && after->spare == GAP)
		return after;
	if (region->count == region->capacity) {
		region = slot->region = repack(region);
		index = count_up_to(slot, offset);
		after = &region->entries[index];
	}
	memmove(after + 1, after, (region->count++ - index) * sizeof(*after));
	*after = (struct entry){.spare = GAP};
	return after;
}

bool objects_add(struct objects *objects, const struct live_object *object, struct live_object *stale)
{
	if (object->size >= size_limit(LEVEL_COUNT - 1) || object->spare >= GAP || object->is_mapping)
		return add_large(objects, object, stale);
	unsigned level = (object->size >= size_limit(0)) + (object->size >= size_limit(1));
	uint64_t key = key_of(level, object->start);
	uint32_t offset = offset_of(level, object->start);
	struct region_slot *slot = find_slot(objects, key) ?: add_region(objects, key);
	changeable(objects, slot);
	struct entry *entry = entry_for(slot, offset);
	bool has_stale = entry->spare != GAP;
	if (has_stale)
		*stale = object_of(entry, object->start - offset);
	else
		objects->empty_regions -= !slot->region->live++;
	*entry = (struct entry){offset,        object->size,         object->spare,
	                        object->stack, object->is_inherited, object->born >> BIRTH_SHIFT};
	return has_stale;
}

static inline bool remove_at_level(struct objects *objects, unsigned level, uint64_t start, struct live_object *removed)
{
	struct region_slot *slot = find_slot(objects, key_of(level, start));
	uint32_t offset = offset_of(level, start), index = slot ? count_up_to(slot, offset) : 0;
	if (!index-- || slot->region->entries[index].offset != offset || slot->region->entries[index].spare == GAP)
		return false;
	struct region *region = changeable(objects, slot);
	*removed = object_of(&region->entries[index], start - offset);
	region->entries[index].spare = GAP;
	objects->empty_regions += !--region->live;
	return true;
}

bool objects_remove(struct objects *objects, uint64_t start, struct live_object *removed)
{
	return remove_at_level(objects, 0, start, removed) || remove_at_level(objects, 1, start, removed) ||
	       remove_at_level(objects, 2, start, removed) || remove_large(objects, start, removed);
}

bool objects_remove_mapping(struct objects *objects, uint64_t start, uint64_t end, struct live_object *removed)
{
	for (size_t index = first_large_up_to(objects, end - 1); start < end && index < objects->large.count; index++) {
		const struct live_object *object = &objects->large.items[index];
		if (object->start + object->size <= start)
			break;
		if (object->is_mapping) {
			take_large(objects, index, removed);
			return true;
		}
	}
	return false;
}

/* The last object of the region that starts at or before the address. */
static bool find_last_in(const struct objects *objects, uint64_t key, uint64_t address, struct live_object *found)
{
	const struct region_slot *slot = table_find(&objects->regions, &key);
	if (!slot)
		return false;
	for (uint32_t index = count_up_to(slot, (uint32_t)(address - base_of(key))); index--;) {
		if (slot->region->entries[index].spare != GAP) {
			*found = object_of(&slot->region->entries[index], base_of(key));
			return true;
		}
	}
	return false;
}

bool objects_find(const struct objects *objects, uint64_t address, struct live_object *found)
{
	for (unsigned level = 0; level < LEVEL_COUNT; level++) {
		uint64_t key = key_of(level, address);
		bool may_start_earlier = offset_of(level, address) < size_limit(level);
		if ((find_last_in(objects, key, address, found) ||
		     (may_start_earlier && find_last_in(objects, key - LEVEL_COUNT, address, found))) &&
		    address - found->start < found->size)
			return true;
	}
	size_t index = first_large_up_to(objects, address);
	if (index == objects->large.count)
		return false;
	*found = objects->large.items[index];
	return address - found->start < found->size;
}

void objects_inherit(struct objects *child, const struct objects *parent)
{
	for (size_t index = 0; index < parent->regions.count; index++) {
		const struct region_slot *slot = table_at(&parent->regions, index);
		slot->region->references++;
		*(struct region_slot *)table_add(&child->regions, &slot->key, NULL) = *slot;
	}
	child->empty_regions = parent->empty_regions;
	VEC_EACH (object, &parent->large) {
		VEC_PUSH(&child->large, *object);
		VEC_LAST(&child->large)->is_inherited = true;
	}
}

void objects_clear(struct objects *objects, object_visitor *visit, void *context)
{
	for (size_t index = 0; index < objects->regions.count; index++) {
		const struct region_slot *slot = table_at(&objects->regions, index);
		struct region *region = slot->region;
		for (uint32_t place = 0; visit && region->owner == objects->owner && place < region->count; place++) {
			struct live_object object = object_of(&region->entries[place], base_of(slot->key));
			if (object.spare != GAP)
				visit(context, &object);
		}
		release(region);
	}
	VEC_EACH (object, &objects->large)
		if (visit)
			visit(context, object);
	table_free(&objects->regions);
	VEC_FREE(&objects->large);
	objects->empty_regions = 0;
}
