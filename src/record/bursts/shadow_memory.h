/* A private copy of a stopped thread's memory, filled a page at a time as it is touched. The thread's own memory is
 * only ever read. Copies lie in large regions that stay in place from one burst to the next. */
#pragma once
#include "base/table.h"
#include "record/system_file.h"

enum { SHADOW_PAGE_SIZE = 4096, SHADOW_REGION_SIZE = 64 << 20 };

struct shadow_memory {
	pid_t tid;
	uint32_t generation; /* Counts bursts. */
	VEC(struct mapped_range) ranges;
	struct table regions, pages;
	uint32_t recent_pages[256]; /* Guesses at places in `pages`, which spare most accesses the search. */
};

void shadow_init(struct shadow_memory *shadow);
void shadow_free(struct shadow_memory *shadow);
/* Whether it has grown so large that it should be made anew. */
bool shadow_is_crowded(const struct shadow_memory *shadow);
/* Makes every copy stale, and reads the thread's mappings. */
void shadow_start(struct shadow_memory *shadow, pid_t tid);
/* The copy of the address's page, at the address; NULL unless the thread may use it with `protection` (PROT_*). */
uint8_t *shadow_touch(struct shadow_memory *shadow, uint64_t address, uint32_t protection);
/* Copies out of the shadow with PROT_READ, and into it with PROT_WRITE. False where the thread could not. */
bool shadow_copy(struct shadow_memory *shadow, uint64_t address, uint8_t *bytes, size_t size, uint32_t protection);
