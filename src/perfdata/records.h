/* Splits bytes into records, and inflates the compressed ones. */
#pragma once
#include "base/cursor.h"
#include "base/error.h"
#include "perfdata/format.h"
#include "perfdata/window.h"

struct record {
	uint32_t type;
	uint16_t misc;
	struct span body; /* After the header. */
};

enum record_status { RECORD_IS_WHOLE, RECORD_IS_CUT, RECORD_IS_MALFORMED };

/* How many bytes follow a record that its own size does not cover. */
static inline uint64_t record_payload_size(const struct record *record)
{
	struct cursor body = cursor_of(record->body);
	return record->type == RECORD_AUXTRACE              ? cursor_u64(&body)
	       : record->type == RECORD_HEADER_TRACING_DATA ? cursor_u32(&body)
	                                                    : 0;
}

/* Moves the cursor only past a whole record. */
static inline enum record_status record_next(struct cursor *records, struct record *record)
{
	struct perf_event_header header;
	size_t left = cursor_left(records);
	if (left < sizeof(header))
		return RECORD_IS_CUT;
	memcpy(&header, records->at, sizeof(header));
	if (header.size < sizeof(header) || header.type == 0 || header.type > UINT16_MAX)
		return RECORD_IS_MALFORMED;
	if (header.size > left)
		return RECORD_IS_CUT;
	*record =
		(struct record){header.type, header.misc, {records->at + sizeof(header), header.size - sizeof(header)}};
	uint64_t payload = header.type >= RECORD_FIRST_USER_TYPE ? record_payload_size(record) : 0;
	if (payload > left - header.size)
		return RECORD_IS_CUT;
	records->at += header.size + payload;
	return RECORD_IS_WHOLE;
}

/* The CPU's own prefetching starts afresh on each page. */
static inline void prefetch_small_records(const uint8_t *at)
{
	enum { BYTES_AHEAD = 2048 };
	__builtin_prefetch((const void *)((uintptr_t)at + BYTES_AHEAD), 0, 0);
}

static inline bool record_is_compressed(uint32_t type)
{
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

/* A window takes in the records that start in its first RECORD_WINDOW_SIZE bytes. */
enum { RECORD_WINDOW_SIZE = 1 << 21 };

/* Moves the window to the record at `offset`. That one is cut only where `records` ends within it. */
struct cursor records_from(struct window *window, struct file_part records, uint64_t offset);

/* The one zstd stream that runs through the compressed records of a file. */
struct inflater;

#define AUTO_INFLATER CLEANUP(inflater_free_pointee)

NEVER_NULL struct inflater *inflater_new(struct file_part records);
void inflater_free(struct inflater *inflater);
/* Gives fewer than `size` bytes only at the end of the stream, or of its sound part. */
size_t inflater_read(struct inflater *inflater, void *buffer, size_t size);
/* Why the stream ended early, or NULL. */
const char *inflater_problem(const struct inflater *inflater);
/* How far into the records it has read. */
size_t inflater_position(const struct inflater *inflater);

static inline void inflater_free_pointee(struct inflater **inflater)
{
	inflater_free(*inflater);
}
