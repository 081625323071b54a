/* Builds records as the kernel lays them out. Each function replaces the buffer's contents with one record, and
 * returns it. The caller keeps a record below RECORD_SIZE_LIMIT. */
#pragma once
#include "perfdata/recording.h"

enum { RECORD_SIZE_LIMIT = 65535 };

typedef VEC(uint8_t) byte_buffer;

void put_bytes(byte_buffer *buffer, const void *bytes, size_t size);
void put_u32(byte_buffer *buffer, uint32_t value);
void put_u64(byte_buffer *buffer, uint64_t value);
/* With its NUL, and padded to a multiple of 8 bytes. */
void put_padded_string(byte_buffer *buffer, const char *text);
/* The field PERF_SAMPLE_STACK_USER. */
void put_stack(byte_buffer *buffer, struct span stack);

void encode_start(byte_buffer *buffer, uint32_t type, uint16_t misc);
const struct perf_event_header *encode_end(byte_buffer *buffer);

/* The event that a record belongs to. */
struct record_source {
	const struct perf_event_attr *attr;
	uint64_t id;
};

/* Writes the fields that `struct sample` has; the event must not ask for others. */
const struct perf_event_header *encode_sample(byte_buffer *buffer, struct record_source source,
                                              const struct sample *sample);
/* A mapping (as MMAP2), a command name, a fork or an exit. */
const struct perf_event_header *encode_change(byte_buffer *buffer, struct record_source source,
                                              const struct change *change);
const struct perf_event_header *encode_lost(byte_buffer *buffer, struct record_source source, uint64_t time,
                                            uint64_t count);
