/* The records that change a task: its birth, name, mappings and end. It sheds those that no later sample can need. */
#pragma once
#include "base/cursor.h"
#include "base/vec.h"

#include <linux/perf_event.h>

typedef VEC(uint8_t) byte_vector;

void bytes_append(byte_vector *vector, struct span bytes);

static inline struct span span_of_bytes(const byte_vector *vector)
{
	return (struct span){vector->items, vector->count};
}

/* Empty where no whole record is left. */
struct span take_whole_record(struct cursor *records, struct perf_event_header *header);
bool record_is_change(uint32_t type);

/* Those of the rounds whose samples are gone. Records are in order only for each CPU, so the last round's are not yet
 * taken to be older than the next one's. Zero-initialise it. */
struct past_changes {
	byte_vector settled, last;
};

/* It takes over the round's vector. `later` are the changes of the rounds that still have samples. */
void past_changes_add(struct past_changes *past, byte_vector round, const struct span *later, size_t later_count);
