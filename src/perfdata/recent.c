#include "perfdata/recent.h"

#include "perfdata/format.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Half a minute of a busy machine with stack copies would not fit in memory. Past this, older rounds go sooner. */
enum { SAMPLE_BYTES_LIMIT = 256 << 20 };

static void keep_record(struct recent_records *recent, uint32_t type, struct span record)
{
	if (!recent->rounds.count)
		VEC_PUSH(&recent->rounds, (struct recent_round){0});
	struct recent_round *round = VEC_LAST(&recent->rounds);
	if (record_is_change(type)) {
		bytes_append(&round->changes, record);
	} else if (type >= RECORD_FIRST_USER_TYPE && type != RECORD_FINISHED_ROUND) {
		bytes_append(&recent->preface, record);
	} else if (round->samples.count < SAMPLE_BYTES_LIMIT) {
		bytes_append(&round->samples, record);
		recent->sample_bytes += record.size;
	}
}

bool recent_take(struct recent_records *recent, struct span bytes)
{
	bytes_append(&recent->pending, bytes);
	struct cursor records = cursor_of(span_of_bytes(&recent->pending));
	if (!recent->preface.count) {
		if (cursor_left(&records) < PIPE_HEADER_SIZE)
			return true;
		if (file_kind_of_bytes(span_of_bytes(&recent->pending)) != FILE_RECORDING)
			return false;
		bytes_append(&recent->preface,
		             (struct span){cursor_take(&records, PIPE_HEADER_SIZE), PIPE_HEADER_SIZE});
	}
	struct perf_event_header header = {.size = sizeof(header)};
	for (struct span record; (record = take_whole_record(&records, &header)).size;)
		keep_record(recent, header.type, record);
	recent->pending.count = cursor_left(&records);
	memmove(recent->pending.items, records.at, recent->pending.count);
	return header.size >= sizeof(header);
}

static void forget_oldest_round(struct recent_records *recent)
{
	struct recent_round oldest = *recent->rounds.items;
	memmove(recent->rounds.items, recent->rounds.items + 1, --recent->rounds.count * sizeof(oldest));
	AUTO_VEC VEC(struct span) later = {0};
	VEC_EACH (round, &recent->rounds)
		VEC_PUSH(&later, span_of_bytes(&round->changes));
	past_changes_add(&recent->older, oldest.changes, later.items, later.count);
	recent->sample_bytes -= oldest.samples.count;
	VEC_FREE(&oldest.samples);
}

void recent_end_round(struct recent_records *recent, size_t kept_count)
{
	if (!recent->rounds.count)
		VEC_PUSH(&recent->rounds, (struct recent_round){0});
	while (recent->rounds.count > kept_count ||
	       (recent->rounds.count > 1 && recent->sample_bytes > SAMPLE_BYTES_LIMIT))
		forget_oldest_round(recent);
	VEC_PUSH(&recent->rounds, (struct recent_round){0});
}

static void write_vector(FILE *out, const byte_vector *vector)
{
	if (vector->count)
		fwrite(vector->items, vector->count, 1, out);
}

struct error *recent_as_file(const struct recent_records *recent, size_t round_count, int *descriptor)
{
	*descriptor = memfd_create("recent samples", MFD_CLOEXEC);
	FILE *out = *descriptor < 0 ? NULL : fdopen(dup(*descriptor), "w");
	if (!out)
		return error_system(errno, "cannot keep the recent samples in memory");
	write_vector(out, &recent->preface);
	write_vector(out, &recent->older.settled);
	write_vector(out, &recent->older.last);
	VEC_EACH (round, &recent->rounds) {
		size_t age = (size_t)(VEC_LAST(&recent->rounds) - round);
		write_vector(out, &round->changes);
		if (age >= 1 && age <= round_count)
			write_vector(out, &round->samples);
	}
	bool has_failed = ferror(out);
	return fclose(out) != 0 || has_failed ? error_system(errno, "cannot keep the recent samples in memory") : NULL;
}

void recent_free(struct recent_records *recent)
{
	VEC_EACH (round, &recent->rounds) {
		VEC_FREE(&round->samples);
		VEC_FREE(&round->changes);
	}
	VEC_FREE(&recent->rounds);
	VEC_FREE(&recent->pending);
	VEC_FREE(&recent->preface);
	VEC_FREE(&recent->older.settled);
	VEC_FREE(&recent->older.last);
}
