/* A private copy of a held thread's memory, filled a page at a time as it is touched. The thread's own memory is
 * only ever read. Copies lie in large regions that stay in place from one burst to the next. */
#pragma once
#include "base/table.h"
#include "record/bursts/thread_memory.h"

enum { SHADOW_PAGE_SIZE = THREAD_PAGE_SIZE, SHADOW_REGION_SIZE = 64 << 20 };

struct shadow_memory {
	struct thread_memory *original;
	uint32_t generation; /* Counts legs. */
	bool lacks_room;
	struct table regions, pages;
	uint32_t recent_pages[256]; /* Guesses at places in `pages`, which spare most accesses the search. */
};

/* Whether that much address space can be mapped, and leave the rest of the recorder enough. */
bool has_room_for(size_t size);

void shadow_init(struct shadow_memory *shadow);
void shadow_free(struct shadow_memory *shadow);
/* Whether it has grown so large that it should be made anew. */
bool shadow_is_crowded(const struct shadow_memory *shadow);
/* Makes every copy stale, but those of code and read-only data. */
void shadow_start(struct shadow_memory *shadow, struct thread_memory *original);
bool shadow_is_writable(struct shadow_memory *shadow, uint64_t address);
/* The copy of the address's page, at the address; NULL unless the thread may use it with `protection` (PROT_*). */
uint8_t *shadow_touch(struct shadow_memory *shadow, uint64_t address, uint32_t protection);
/* Copies out of the shadow with PROT_READ, and into it with PROT_WRITE. False where the thread could not. */
bool shadow_copy(struct shadow_memory *shadow, uint64_t address, uint8_t *bytes, size_t size, uint32_t protection);
