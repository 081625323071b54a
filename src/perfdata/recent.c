#include "perfdata/recent.h"

#include "base/table.h"
#include "perfdata/format.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Half a minute of a busy machine with stack copies would not fit in memory. Past this, older rounds go sooner. */
enum { SAMPLE_BYTES_LIMIT = 256 << 20 };

static void append(byte_vector *vector, struct span bytes)
{
	VEC_RESERVE(vector, bytes.size);
	if (bytes.size)
		memcpy(vector->items + vector->count, bytes.bytes, bytes.size);
	vector->count += bytes.size;
}

static struct span span_of(const byte_vector *vector)
{
	return (struct span){vector->items, vector->count};
}

/* Empty where no whole record is left. */
static struct span take_record(struct cursor *records, struct perf_event_header *header)
{
	if (cursor_left(records) < sizeof(*header))
		return (struct span){0};
	memcpy(header, records->at, sizeof(*header));
	size_t size = header->size >= sizeof(*header) && header->size <= cursor_left(records) ? header->size : 0;
	return (struct span){cursor_take(records, size), size};
}

static bool is_change(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT;
}

static void keep_record(struct recent_records *recent, uint32_t type, struct span record)
{
	if (!recent->rounds.count)
		VEC_PUSH(&recent->rounds, (struct recent_round){0});
	struct recent_round *round = VEC_LAST(&recent->rounds);
	if (is_change(type)) {
		append(&round->changes, record);
	} else if (type >= RECORD_FIRST_USER_TYPE && type != RECORD_FINISHED_ROUND) {
		append(&recent->preface, record);
	} else if (round->samples.count < SAMPLE_BYTES_LIMIT) {
		append(&round->samples, record);
		recent->sample_bytes += record.size;
	}
}

bool recent_take(struct recent_records *recent, struct span bytes)
{
	append(&recent->pending, bytes);
	struct cursor records = cursor_of(span_of(&recent->pending));
	if (!recent->preface.count) {
		if (cursor_left(&records) < PIPE_HEADER_SIZE)
			return true;
		if (file_kind_of_bytes(span_of(&recent->pending)) != FILE_RECORDING)
			return false;
		append(&recent->preface, (struct span){cursor_take(&records, PIPE_HEADER_SIZE), PIPE_HEADER_SIZE});
	}
	struct perf_event_header header = {.size = sizeof(header)};
	for (struct span record; (record = take_record(&records, &header)).size;)
		keep_record(recent, header.type, record);
	recent->pending.count = cursor_left(&records);
	memmove(recent->pending.items, records.at, recent->pending.count);
	return header.size >= sizeof(header);
}

struct task {
	uint32_t tid, pid;
	uint32_t parent; /* Whose name and mappings it still has; or itself. */
	bool has_ended, matters;
};

/* The task that a change is about, with what the change says of it. */
static struct task *note_change(struct table *tasks, const struct perf_event_header *header, struct span record)
{
	struct cursor body = cursor_of(record);
	cursor_take(&body, sizeof(*header));
	uint32_t pid = cursor_u32(&body), second = cursor_u32(&body), third = cursor_u32(&body),
		 fourth = cursor_u32(&body);
	bool is_birth_or_death = header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT;
	uint32_t tid = is_birth_or_death ? third : header->type == PERF_RECORD_COMM ? second : pid;
	bool is_new;
	struct task *task = table_add(tasks, &tid, &is_new);
	task->pid = pid;
	if (header->type == PERF_RECORD_FORK)
		task->parent = fourth;
	else if (is_new || (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC))
		task->parent = tid;
	if (is_birth_or_death)
		task->has_ended = header->type == PERF_RECORD_EXIT;
	return task;
}

static void note_changes(struct table *tasks, const byte_vector *changes, bool all_matter)
{
	struct cursor records = cursor_of(span_of(changes));
	struct perf_event_header header;
	for (struct span record; (record = take_record(&records, &header)).size;)
		note_change(tasks, &header, record)->has_ended &= !all_matter;
}

static void mark_with_ancestors(const struct table *tasks, uint32_t tid)
{
	AUTO_VEC VEC(uint32_t) waiting = {0};
	VEC_PUSH(&waiting, tid);
	while (waiting.count) {
		struct task *task = table_find(tasks, &waiting.items[--waiting.count]);
		if (!task || task->matters)
			continue;
		task->matters = true;
		VEC_PUSH(&waiting, task->parent);
		VEC_PUSH(&waiting, task->pid);
	}
}

/* Keeps the older changes of the tasks that live or have samples, and of those that they inherited from. */
static void forget_ended_tasks(struct recent_records *recent)
{
	AUTO_TABLE struct table tasks = TABLE_OF(struct task, tid), one = TABLE_OF(struct task, tid);
	note_changes(&tasks, &recent->older, false);
	VEC_EACH (round, &recent->rounds)
		note_changes(&tasks, &round->changes, true);
	for (size_t i = 0; i < tasks.count; i++) {
		const struct task *task = table_at(&tasks, i);
		if (!task->has_ended)
			mark_with_ancestors(&tasks, task->tid);
	}
	byte_vector kept = {0};
	struct cursor records = cursor_of(span_of(&recent->older));
	struct perf_event_header header;
	for (struct span record; (record = take_record(&records, &header)).size;)
		if (((const struct task *)table_find(&tasks, &note_change(&one, &header, record)->tid))->matters)
			append(&kept, record);
	VEC_FREE(&recent->older);
	recent->older = kept;
}

void recent_end_round(struct recent_records *recent, size_t kept_count)
{
	bool has_older_changes = false;
	if (!recent->rounds.count)
		VEC_PUSH(&recent->rounds, (struct recent_round){0});
	while (recent->rounds.count > kept_count ||
	       (recent->rounds.count > 1 && recent->sample_bytes > SAMPLE_BYTES_LIMIT)) {
		struct recent_round *oldest = recent->rounds.items;
		has_older_changes |= oldest->changes.count > 0;
		append(&recent->older, span_of(&oldest->changes));
		recent->sample_bytes -= oldest->samples.count;
		VEC_FREE(&oldest->samples);
		VEC_FREE(&oldest->changes);
		memmove(oldest, oldest + 1, --recent->rounds.count * sizeof(*oldest));
	}
	if (has_older_changes)
		forget_ended_tasks(recent);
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
	write_vector(out, &recent->older);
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
	VEC_FREE(&recent->older);
}
