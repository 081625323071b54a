/* The records that change threads and address spaces. */
#include "perfdata/source.h"

#include <sys/mman.h>
#include <sys/param.h>

static const char *take_name(struct recording *recording, struct cursor *body)
{
	if (!cursor_left(body))
		cursor_fail(body);
	return source_string(recording->source, (struct span){body->at, cursor_left(body)});
}

static void take_task(struct cursor *body, struct change *change)
{
	change->pid = cursor_u32(body);
	change->tid = cursor_u32(body);
}

static void take_file_identity(struct recording *recording, struct cursor *body, struct change *change)
{
	if (!(change->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		change->major = cursor_u32(body);
		change->minor = cursor_u32(body);
		change->inode = cursor_u64(body);
		change->inode_generation = cursor_u64(body);
		return;
	}
	uint8_t size = (uint8_t)cursor_u32(body);
	const void *bytes = cursor_take(body, BUILD_ID_RECORDED_LIMIT);
	if (!bytes || !size)
		return;
	struct interner *strings = &recording->source->strings;
	struct build_id id = build_id_from(bytes, MIN(size, BUILD_ID_RECORDED_LIMIT));
	change->build_id = interned_bytes(strings, intern_bytes(strings, &id, sizeof(id)), NULL);
}

static void take_mapping(struct recording *recording, struct cursor *body, struct change *change)
{
	change->kind = CHANGE_MAP;
	take_task(body, change);
	change->start.value = cursor_u64(body);
	change->size = cursor_u64(body);
	change->offset = cursor_u64(body);
	if (change->type == PERF_RECORD_MMAP2) {
		take_file_identity(recording, body, change);
		change->protection = cursor_u32(body);
		change->flags = cursor_u32(body);
	} else if (!(change->misc & PERF_RECORD_MISC_MMAP_DATA)) {
		change->protection = PROT_EXEC;
	}
	change->name = take_name(recording, body);
}

static void take_fork_or_exit(struct cursor *body, struct change *change)
{
	change->kind = change->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
	change->pid = cursor_u32(body);
	change->parent_pid = cursor_u32(body);
	change->tid = cursor_u32(body);
	change->parent_tid = cursor_u32(body);
}

static void take_kernel_symbol(struct recording *recording, struct cursor *body, struct change *change)
{
	change->kind = CHANGE_KERNEL_SYMBOL;
	change->pid = change->tid = NO_TASK;
	change->start.value = cursor_u64(body);
	change->size = cursor_u32(body);
	cursor_u16(body); /* What kind of code it is. */
	change->flags = cursor_u16(body);
	change->protection = PROT_EXEC;
	change->name = take_name(recording, body);
}

bool changes_add(struct recording *recording, const struct record *record, uint64_t position)
{
	struct record_trailer trailer = events_read_trailer(recording, record->body);
	struct change change = {.moment = {trailer.time, position},
	                        .time = trailer.time,
	                        .type = record->type,
	                        .misc = record->misc,
	                        .cpu = trailer.cpu,
	                        .name = ""};
	struct cursor body = cursor_of(record->body);
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
		take_mapping(recording, &body, &change);
	} else if (record->type == PERF_RECORD_COMM) {
		change.kind = CHANGE_COMM;
		take_task(&body, &change);
		change.name = take_name(recording, &body);
	} else if (record->type == PERF_RECORD_KSYMBOL) {
		take_kernel_symbol(recording, &body, &change);
	} else {
		take_fork_or_exit(&body, &change);
	}
	if (!body.failed)
		VEC_PUSH(&recording->changes, change);
	return !body.failed;
}
