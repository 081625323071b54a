#include "record/bursts/shadow_memory.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>

enum { REGIONS_LIMIT = 64, PAGES_LIMIT = 16384 };

struct region {
	uint64_t address;
	uint8_t *bytes;
};

struct page {
	uint64_t address;
	uint8_t *bytes;
	uint32_t generation, protection;
};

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
	VEC_FREE(&shadow->ranges);
}

bool shadow_is_crowded(const struct shadow_memory *shadow)
{
	return shadow->regions.count > REGIONS_LIMIT || shadow->pages.count > PAGES_LIMIT;
}

/* Reading a device may change it, and the vdso's data changes under the reader. */
static bool is_volatile(const struct mapped_range *range)
{
	const char *name = range->name;
	if (strncmp(name, "/dev/", 5) == 0)
		return strncmp(name, "/dev/shm/", 9) != 0 && strncmp(name, "/dev/zero", 9) != 0 &&
		       strncmp(name, "/dev/hugepages/", 15) != 0;
	return strncmp(name, "[vvar", 5) == 0 || strncmp(name, "/sys/", 5) == 0;
}

void shadow_start(struct shadow_memory *shadow, pid_t tid)
{
	shadow->tid = tid;
	shadow->generation++;
	shadow->ranges.count = 0;
	AUTO_FREE char *text = system_file_text("/proc/%d/maps", tid);
	struct mapped_range range;
	for (char *rest = text; next_mapped_range(&rest, &range);) {
		if (is_volatile(&range))
			continue;
		range.name = NULL;
		VEC_PUSH(&shadow->ranges, range);
	}
}

static uint8_t *place_of(struct shadow_memory *shadow, uint64_t address)
{
	uint64_t start = address & -(uint64_t)SHADOW_REGION_SIZE;
	struct region *region = table_find(&shadow->regions, &start);
	if (region)
		return region->bytes + (address - start);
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
	const struct mapped_range *range = VEC_FLOOR(&shadow->ranges, start, page->address);
	page->generation = shadow->generation;
	page->protection = 0;
	if (!range || page->address >= range->end)
		return;
	if (!page->bytes)
		page->bytes = place_of(shadow, page->address);
	struct iovec copy = {page->bytes, SHADOW_PAGE_SIZE}, original = {(void *)page->address, SHADOW_PAGE_SIZE};
	if (page->bytes && process_vm_readv(shadow->tid, &copy, 1, &original, 1, 0) == SHADOW_PAGE_SIZE)
		page->protection = range->protection;
}

uint8_t *shadow_touch(struct shadow_memory *shadow, uint64_t address, uint32_t protection)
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
	return page->protection & protection ? page->bytes + (address - start) : NULL;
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
