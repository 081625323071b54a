#include "record/bursts/shadow_memory.h"

#include <sys/mman.h>
#include <sys/param.h>

/* Past either, the emulator starts afresh, which bounds the memory that the copies take. */
enum { REGIONS_LIMIT = 64, PAGES_LIMIT = 16384 };
/* Under a limit on address space, the rest of the recorder must still be able to allocate. */
enum { SPARE_ROOM = 128 << 20 };

struct region {
	uint64_t address;
	uint8_t *bytes;
};

struct page {
	uint64_t address;
	uint8_t *bytes;
	uint32_t generation, protection;
	uint64_t version;
};

bool has_room_for(size_t size)
{
	void *trial = mmap(NULL, size + SPARE_ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
	                   -1, 0);
	return trial != MAP_FAILED && munmap(trial, size + SPARE_ROOM) == 0;
}

void shadow_init(struct shadow_memory *shadow)
{
	*shadow = (struct shadow_memory){
		.regions = TABLE_OF(struct region, address),
		.pages = TABLE_OF(struct page, address),
	};
}

void shadow_free(struct shadow_memory *shadow)
{
	for (size_t index = 0; index < shadow->regions.count; index++) {
		const struct region *region = table_at(&shadow->regions, index);
		munmap(region->bytes, SHADOW_REGION_SIZE);
	}
	table_free(&shadow->regions);
	table_free(&shadow->pages);
}

bool shadow_is_crowded(const struct shadow_memory *shadow)
{
	return shadow->lacks_room || shadow->regions.count > REGIONS_LIMIT || shadow->pages.count > PAGES_LIMIT;
}

void shadow_start(struct shadow_memory *shadow, struct thread_memory *original)
{
	shadow->original = original;
	shadow->generation++;
}

static uint8_t *place_of(struct shadow_memory *shadow, uint64_t address)
{
	uint64_t start = address & -(uint64_t)SHADOW_REGION_SIZE;
	struct region *region = table_find(&shadow->regions, &start);
	if (region)
		return region->bytes + (address - start);
	shadow->lacks_room = !has_room_for(SHADOW_REGION_SIZE);
	if (shadow->lacks_room)
		return NULL;
	uint8_t *bytes = mmap(NULL, SHADOW_REGION_SIZE, PROT_READ | PROT_WRITE,
	                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (bytes == MAP_FAILED)
		return NULL;
	madvise(bytes, SHADOW_REGION_SIZE, MADV_NOHUGEPAGE);
	*(struct region *)table_add(&shadow->regions, &start, NULL) = (struct region){start, bytes};
	return bytes + (address - start);
}

static void refresh(struct shadow_memory *shadow, struct page *page)
{
	uint64_t version = thread_memory_page_version(shadow->original, page->address);
	page->generation = shadow->generation;
	if (version && version == page->version && page->protection)
		return;
	page->version = version;
	if (!page->bytes)
		page->bytes = place_of(shadow, page->address);
	page->protection = page->bytes ? thread_memory_read_page(shadow->original, page->address, page->bytes) : 0;
}

static struct page *fresh_page(struct shadow_memory *shadow, uint64_t address)
{
	uint64_t start = address & -(uint64_t)SHADOW_PAGE_SIZE;
	uint32_t *recent = &shadow->recent_pages[address / SHADOW_PAGE_SIZE % COUNT_OF(shadow->recent_pages)];
	struct page *page = *recent < shadow->pages.count ? table_at(&shadow->pages, *recent) : NULL;
	if (!page || page->address != start) {
		page = table_add(&shadow->pages, &start, NULL);
		*recent = (uint32_t)(page - (struct page *)table_at(&shadow->pages, 0));
	}
	if (page->generation != shadow->generation)
		refresh(shadow, page);
	return page;
}

bool shadow_is_writable(struct shadow_memory *shadow, uint64_t address)
{
	return fresh_page(shadow, address)->protection & PROT_WRITE;
}

uint8_t *shadow_touch(struct shadow_memory *shadow, uint64_t address, uint32_t protection)
{
	struct page *page = fresh_page(shadow, address);
	/* Unicorn finishes a store that it is told to stop at, which spoils the copy. */
	if (protection == PROT_WRITE && !(page->protection & PROT_WRITE))
		page->version = 0;
	return page->protection & protection ? page->bytes + address % SHADOW_PAGE_SIZE : NULL;
}

bool shadow_copy(struct shadow_memory *shadow, uint64_t address, uint8_t *bytes, size_t size, uint32_t protection)
{
	for (size_t done = 0, part; done < size; done += part) {
		uint8_t *copy = shadow_touch(shadow, address + done, protection);
		if (!copy)
			return false;
		part = MIN(size - done, SHADOW_PAGE_SIZE - (address + done) % SHADOW_PAGE_SIZE);
		if (protection == PROT_WRITE)
			memcpy(copy, bytes + done, part);
		else
			memcpy(bytes + done, copy, part);
	}
	return true;
}
