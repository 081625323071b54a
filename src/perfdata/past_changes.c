#include "perfdata/past_changes.h"

#include "base/table.h"

#include <sys/param.h>

void bytes_append(byte_vector *vector, struct span bytes)
{
	VEC_RESERVE(vector, bytes.size);
	if (bytes.size)
		memcpy(vector->items + vector->count, bytes.bytes, bytes.size);
	vector->count += bytes.size;
}

struct span take_whole_record(struct cursor *records, struct perf_event_header *header)
{
	if (cursor_left(records) < sizeof(*header))
		return (struct span){0};
	memcpy(header, records->at, sizeof(*header));
	size_t size = header->size >= sizeof(*header) && header->size <= cursor_left(records) ? header->size : 0;
	return (struct span){cursor_take(records, size), size};
}

bool record_is_change(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT;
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

static void note_changes(struct table *tasks, struct span changes, bool all_matter)
{
	struct cursor records = cursor_of(changes);
	struct perf_event_header header;
	for (struct span record; (record = take_whole_record(&records, &header)).size;)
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

static void keep_what_matters(byte_vector *changes, const struct table *tasks)
{
	AUTO_TABLE struct table scratch = TABLE_OF(struct task, tid);
	byte_vector kept = {0};
	struct cursor records = cursor_of(span_of_bytes(changes));
	struct perf_event_header header;
	for (struct span record; (record = take_whole_record(&records, &header)).size;)
		if (((const struct task *)table_find(tasks, &note_change(&scratch, &header, record)->tid))->matters)
			bytes_append(&kept, record);
	VEC_FREE(changes);
	*changes = kept;
}

/* Keeps the changes of the tasks that live or may have samples, and of those that they inherited from. */
static void forget_ended(struct past_changes *past, byte_vector *newer, const struct span *later, size_t later_count)
{
	AUTO_TABLE struct table tasks = TABLE_OF(struct task, tid);
	byte_vector *parts[] = {&past->settled, &past->last, newer};
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		note_changes(&tasks, span_of_bytes(parts[i]), false);
	for (size_t i = 0; i < later_count; i++)
		note_changes(&tasks, later[i], true);
	for (size_t i = 0; i < tasks.count; i++) {
		const struct task *task = table_at(&tasks, i);
		if (!task->has_ended)
			mark_with_ancestors(&tasks, task->tid);
	}
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		keep_what_matters(parts[i], &tasks);
}

/* What a change sets: some addresses of a process, or a thread's name as if it were one address. */
struct setting {
	uint64_t owner, start, end;
};

static uint64_t name_of(uint32_t tid)
{
	return (uint64_t)1 << 32 | tid;
}

/* Empty for a birth or an end. An exec sets every address. */
static struct setting setting_of(const struct perf_event_header *header, struct span record)
{
	struct cursor body = cursor_of(record);
	cursor_take(&body, sizeof(*header));
	uint32_t pid = cursor_u32(&body), tid = cursor_u32(&body);
	if (header->type == PERF_RECORD_COMM)
		return header->misc & PERF_RECORD_MISC_COMM_EXEC ? (struct setting){pid, 0, UINT64_MAX}
		                                                 : (struct setting){name_of(tid), 0, 1};
	if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT)
		return (struct setting){0};
	uint64_t start = cursor_u64(&body), size = cursor_u64(&body);
	return (struct setting){pid, start, start + MIN(size, UINT64_MAX - start)};
}

static int compare_settings(const void *left, const void *right)
{
	const struct setting *a = left, *b = right;
	return COMPARE(a->owner, b->owner) ?: COMPARE(a->start, b->start);
}

/* For bsearch(): 0 where the second holds all of the first. */
static int compare_with_cover(const void *wanted, const void *cover)
{
	const struct setting *a = wanted, *b = cover;
	return COMPARE(a->owner, b->owner) ?: a->start < b->start ? -1 : a->end > b->end;
}

typedef VEC(struct setting) setting_list;

/* In order, and joined where they touch. */
static setting_list all_that_is_set(struct span changes)
{
	AUTO_VEC setting_list settings = {0};
	setting_list joined = {0};
	struct cursor records = cursor_of(changes);
	struct perf_event_header header;
	for (struct span record; (record = take_whole_record(&records, &header)).size;)
		VEC_PUSH(&settings, setting_of(&header, record));
	VEC_SORT(&settings, compare_settings);
	VEC_EACH (setting, &settings) {
		struct setting *last = joined.count ? VEC_LAST(&joined) : NULL;
		if (last && last->owner == setting->owner && setting->start <= last->end)
			last->end = MAX(last->end, setting->end);
		else
			VEC_PUSH(&joined, *setting);
	}
	return joined;
}

struct bequest {
	uint64_t owner;
	size_t position; /* Of the last birth that took over its settings. */
};

/* Returns the position after them. */
static size_t note_births(struct table *bequests, struct span changes, size_t position)
{
	struct cursor records = cursor_of(changes);
	struct perf_event_header header;
	for (struct span record; (record = take_whole_record(&records, &header)).size; position++) {
		if (header.type != PERF_RECORD_FORK)
			continue;
		struct cursor body = cursor_of(record);
		cursor_take(&body, sizeof(header));
		uint32_t pid = cursor_u32(&body), parent_pid = cursor_u32(&body);
		cursor_u32(&body);
		((struct bequest *)table_add(bequests, &(uint64_t){name_of(cursor_u32(&body))}, NULL))->position =
			position;
		if (pid != parent_pid)
			((struct bequest *)table_add(bequests, &(uint64_t){parent_pid}, NULL))->position = position;
	}
	return position;
}

/* Drops the mappings and names that `newer` replaces, unless a task has inherited them. */
static void forget_replaced(byte_vector *changes, struct span between, struct span newer)
{
	AUTO_VEC setting_list replaced = all_that_is_set(newer);
	AUTO_TABLE struct table bequests = TABLE_OF(struct bequest, owner);
	if (!replaced.count)
		return;
	note_births(&bequests, newer,
	            note_births(&bequests, between, note_births(&bequests, span_of_bytes(changes), 0)));
	byte_vector kept = {0};
	struct cursor records = cursor_of(span_of_bytes(changes));
	struct perf_event_header header;
	size_t position = 0;
	for (struct span record; (record = take_whole_record(&records, &header)).size; position++) {
		struct setting setting = setting_of(&header, record);
		const struct bequest *bequest = table_find(&bequests, &setting.owner);
		if (setting.start == setting.end || (bequest && bequest->position > position) ||
		    !bsearch(&setting, replaced.items, replaced.count, sizeof(setting), compare_with_cover))
			bytes_append(&kept, record);
	}
	VEC_FREE(changes);
	*changes = kept;
}

void past_changes_add(struct past_changes *past, byte_vector round, const struct span *later, size_t later_count)
{
	if (round.count) {
		forget_ended(past, &round, later, later_count);
		forget_replaced(&past->settled, span_of_bytes(&past->last), span_of_bytes(&round));
	}
	bytes_append(&past->settled, span_of_bytes(&past->last));
	VEC_FREE(&past->last);
	past->last = round;
}
