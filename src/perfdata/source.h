/* What the files of the reader share. Other folders use recording.h. */
#pragma once
#include "base/intern.h"
#include "perfdata/recording.h"
#include "perfdata/records.h"

/* A run of whole records: the unit of parallel work. */
struct chunk {
	uint64_t offset, size;  /* In its stream. */
	uint64_t earliest_time; /* Of the samples here and in the stream's later chunks. */
};

/* Each file gives a stream of its plain records, and another if it has compressed ones. */
struct stream {
	struct file_part data; /* The file's records, up to the first damage. */
	const char *path;
	bool is_inflated;
	bool is_known_cut; /* The user has been told that it ends early. */
	VEC(struct chunk) chunks;
};

/* Where an event's fields lie, worked out once from its attribute. */
struct event_layout {
	uint32_t fixed_size;                          /* Of a sample without its header; 0 where it varies. */
	uint32_t time_offset;                         /* In a sample without its header, if it has a time. */
	uint32_t id_offset, ip_offset, period_offset; /* Likewise. */
	uint64_t lost_in_buffer, lost_samples;
};

struct event_id {
	uint64_t id;
	uint32_t event;
};

struct deferred_chain {
	struct deferred_key {
		uint64_t cookie, tid;
	} key;
	uint32_t chain; /* In source->chains. */
};

enum { RECENT_ID_COUNT = 512 };

struct recording_source {
	VEC(int) files; /* Open. */
	VEC(struct stream) streams;
	VEC(struct event_layout) layouts; /* Beside recording->events. */
	size_t id_count;
	struct table ids; /* Of struct event_id. */
	/* By the id's low bits. The kernel hands out ids in sequence, so this nearly always spares the table. */
	struct event_id recent_ids[RECENT_ID_COUNT];
	struct table deferred; /* Of struct deferred_chain. */
	struct interner chains, strings;
	struct arena arena;
	bool needs_ids;    /* There are several events, and records say which is theirs. */
	bool is_timed;     /* Every record has a time. */
	bool has_reads;    /* Some samples carry running totals, so they must be read in order. */
	bool is_directory; /* The header says that data.N files lie beside it. */
	bool is_amd;       /* The header says that the CPU is AMD's, or that it has IBS. */
};

static inline uint64_t stream_position(size_t stream, uint64_t offset)
{
	return (uint64_t)stream << 48 | offset;
}

/* Up to its first NUL, or all of it. */
const char *source_string(struct recording_source *source, struct span text);

/* scan.c: the first pass over one file's records. */
MUST_CHECK struct error *scan_records(struct recording *recording, struct stream plain, const struct workers *workers,
                                      struct notices *notices);
/* Once every file has been scanned. */
void scan_finish(struct recording *recording);

/* changes.c: false where the record is too short. */
bool changes_add(struct recording *recording, const struct record *record, uint64_t position);

/* events.c */
MUST_CHECK struct error *events_add(struct recording *recording, struct span attr, struct span ids);
/* NULL for an id that no event has. */
struct event *events_by_id(const struct recording *recording, uint64_t id);
struct event *events_of_sample_by_id(const struct recording *recording, struct span body);

static inline struct event *events_of_sample(const struct recording *recording, struct span body)
{
	return recording->source->needs_ids ? events_of_sample_by_id(recording, body) : recording->events.items;
}

/* Once the header's features are known: names each event that the recording did not name, and finds its sampler. */
void events_finish(struct recording *recording);

/* What ends the kernel's records other than samples. */
struct record_trailer {
	const struct event *event;
	uint64_t time;
	uint32_t tid, cpu;
};
struct record_trailer events_read_trailer(const struct recording *recording, struct span body);

/* features.c: false where it is malformed. */
bool features_read(struct recording *recording, uint64_t feature, struct span contents);
bool features_add_binary(struct recording *recording, const struct record *record);

/* precision.c */
enum sampler sampler_of(const struct recording *recording, const struct event *event);

/* heap.c: the rest of a RECORD_EVENT_UPDATE of any kind. False where it is malformed. */
bool heap_read_update(struct recording *recording, uint64_t kind, struct cursor *body);

/* sample.c */
struct counter_values {
	struct words words;
	size_t count, stride, id_index; /* In words. */
};
/* All but the moment. False where the record is too short for its fields. */
bool sample_parse(const struct event *event, const struct record *record, struct sample *sample,
                  struct counter_values *counters);
/* For an event with a fixed size, where `sample` holds an earlier one of the same event and the record is whole. */
void sample_parse_again(const struct record *record, struct sample *sample);
