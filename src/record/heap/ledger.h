/* The counts of each stack that allocates, over all processes. */
#pragma once
#include "base/intern.h"
#include "record/heap/objects.h"

#include <sys/param.h>

struct ledger_row {
	uint64_t live_objects, live_bytes, live_spare_bytes;
	uint64_t peaks; /* The ledger's, when the row last changed. */
	uint64_t last_size;
	struct heap_counts counts;
};

/* Zero-initialise it. */
struct ledger {
	struct interner keys;
	VEC(struct ledger_row) rows;
	uint64_t live_bytes, peak_bytes;
	uint64_t peaks; /* How often `peak_bytes` has risen. */
};

/* A row is brought up to the latest peak only when it is about to change, so a new peak costs nothing. */
static inline struct ledger_row *ledger_row_to_change(struct ledger *ledger, uint32_t stack)
{
	struct ledger_row *row = &ledger->rows.items[stack];
	if (row->peaks != ledger->peaks) {
		row->peaks = ledger->peaks;
		row->counts.peak_objects = row->live_objects;
		row->counts.peak_bytes = row->live_bytes;
		row->counts.peak_spare_bytes = row->live_spare_bytes;
	}
	return row;
}

/* Starts the counts anew. The sizes stay, since they also describe the objects that live on. */
static inline void ledger_restart(struct ledger *ledger)
{
	VEC_EACH (row, &ledger->rows)
		row->counts = (struct heap_counts){.smallest = row->counts.smallest,
		                                   .largest = row->counts.largest,
		                                   .size_divisor = row->counts.size_divisor};
	ledger->peak_bytes = ledger->live_bytes;
	ledger->peaks++;
}

static inline void ledger_count_allocation(struct ledger *ledger, const struct live_object *object)
{
	struct ledger_row *row = &ledger->rows.items[object->stack];
	row->counts.allocations++;
	row->counts.bytes += object->size;
	if (row->last_size != object->size)
		heap_counts_note_size(&row->counts, row->last_size = object->size);
}

static inline void ledger_add_live(struct ledger *ledger, const struct live_object *object)
{
	if (object->is_inherited)
		return;
	struct ledger_row *row = ledger_row_to_change(ledger, object->stack);
	row->live_objects++;
	row->live_bytes += object->size;
	row->live_spare_bytes += object->spare;
	ledger->live_bytes += object->size;
	/* Of several equal peaks, the last is the one. */
	if (ledger->live_bytes >= ledger->peak_bytes) {
		ledger->peak_bytes = ledger->live_bytes;
		ledger->peaks++;
	}
}

static inline void ledger_remove_live(struct ledger *ledger, const struct live_object *object)
{
	if (object->is_inherited)
		return;
	struct ledger_row *row = ledger_row_to_change(ledger, object->stack);
	row->live_objects--;
	row->live_bytes -= object->size;
	row->live_spare_bytes -= object->spare;
	ledger->live_bytes -= object->size;
}

static inline void ledger_count_lifetime(struct ledger *ledger, const struct live_object *object, uint64_t nanoseconds)
{
	int bits = nanoseconds ? 64 - __builtin_clzll(nanoseconds) : 0;
	ledger->rows.items[object->stack].counts.lifetimes[MIN(bits, HEAP_LIFETIME_CLASSES - 1)] +=
		!object->is_inherited;
}
