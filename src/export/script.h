/* Samples one by one, in the text form of `perf script`. */
#pragma once
#include "ingest/ingest.h"
#include "report/views/stack_ends_view.h"

#include <stdio.h>

enum script_field {
	FIELD_COMM,
	FIELD_PID,
	FIELD_TID,
	FIELD_CPU,
	FIELD_TIME,
	FIELD_EVENT,
	FIELD_PERIOD,
	FIELD_IP,
	FIELD_SYM,
	FIELD_SYMOFF,
	FIELD_DSO,
	FIELD_SRCLINE,
	FIELD_ADDR,
	FIELD_BRSTACK,
	FIELD_TYPE,
	SCRIPT_FIELD_COUNT,
};

/* By `enum script_field`; NULL-terminated. */
extern const char *const script_field_names[];

struct script_options {
	uint32_t fields;        /* Bit n: field n. FIELD_TYPE needs an ingest with types. */
	struct name_list types; /* Only accesses to these, which needs them too; none for all samples. */
	bool hide_call_graph, show_mappings, nanoseconds;
	struct stack_options stack_options;
};

static inline bool script_shows(uint32_t fields, enum script_field field)
{
	return fields >> field & 1;
}

/* The fields that the event's samples can fill. With types, `addr` may come from the sampled registers. */
uint32_t script_fields_of(uint64_t sample_type);

/* The samples that the ingest's filter passes, each input in turn and in time order.
 * It stops at a write error. Returns how the stacks ended. */
struct stack_ends script_write(FILE *out, struct ingest *ingest, const struct script_options *options);
