/* The replay's processes and threads: how they start and end. */
#include "record/heap/replay.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

void replay_init(struct replay *replay, struct heap_channel *channel)
{
	*replay = (struct replay){.streams.channel = channel, .processes = TABLE_OF(struct process_entry, pid)};
}

static void process_free(struct heap_process *process)
{
	objects_clear(&process->objects, NULL, NULL);
	VEC_FREE(&process->code);
	free(process);
}

void replay_free(struct replay *replay)
{
	for (size_t index = 0; index < replay->processes.count; index++) {
		struct process_entry *entry = table_at(&replay->processes, index);
		if (entry->process)
			process_free(entry->process);
	}
	table_free(&replay->processes);
	streams_free(&replay->streams);
	interner_free(&replay->ledger.keys);
	VEC_FREE(&replay->ledger.rows);
}

struct heap_process *replay_process(const struct replay *replay, uint32_t pid)
{
	const struct process_entry *entry = table_find(&replay->processes, &pid);
	return entry ? entry->process : NULL;
}

struct heap_process *replay_start_process(struct replay *replay, uint32_t pid, struct heap_process *parent)
{
	struct heap_process *process = memory_zeroed(1, sizeof(*process));
	((struct process_entry *)table_add(&replay->processes, &pid, NULL))->process = process;
	process->pid = pid;
	process->threads = 1;
	objects_init(&process->objects, ++replay->process_count);
	if (!parent)
		return process;
	process->has_library = parent->has_library;
	replay_settle(replay, parent);
	objects_inherit(&process->objects, &parent->objects);
	VEC_EACH (range, &parent->code)
		VEC_PUSH(&process->code, *range);
	return process;
}

static void forget_object(void *ledger, const struct live_object *object)
{
	ledger_remove_live(ledger, object);
}

static void abandon_object(void *context, const struct live_object *object)
{
	struct ledger *ledger = context;
	ledger_remove_live(ledger, object);
	ledger->rows.items[object->stack].counts.never_freed += !object->is_inherited;
}

void replay_abandon_objects(struct replay *replay, struct heap_process *process)
{
	replay_settle(replay, process);
	objects_clear(&process->objects, abandon_object, &replay->ledger);
	process->has_library = false;
}

/* A stream that was opened later belongs to the next image, or to another thread with the same id. */
void replay_end_image(struct replay *replay, struct heap_process *process, uint64_t time)
{
	for (size_t index = replay->streams.open.count; index--;) {
		struct thread_stream *stream = replay->streams.open.items[index];
		if (stream->pid == process->pid && stream->opened_at < time)
			streams_close(&replay->streams, index);
		else if (stream->process == process)
			stream->process = NULL;
	}
	replay_abandon_objects(replay, process);
	process->code.count = 0;
	process->threads = 1;
}

void replay_end_process(struct replay *replay, struct heap_process *process, uint64_t time)
{
	replay_end_image(replay, process, time);
	((struct process_entry *)table_find(&replay->processes, &process->pid))->process = NULL;
	process_free(process);
}

void replay_end_thread(struct replay *replay, uint32_t tid, uint64_t time)
{
	for (size_t index = replay->streams.open.count; index--;)
		if (replay->streams.open.items[index]->tid == tid &&
		    replay->streams.open.items[index]->opened_at < time)
			streams_close(&replay->streams, index);
}

bool replay_has_threads(const struct replay *replay, const struct heap_process *process, uint64_t time)
{
	VEC_EACH (stream, &replay->streams.open)
		if ((*stream)->pid == process->pid && (*stream)->opened_at < time)
			return true;
	return false;
}

void replay_end_vanished_threads(struct replay *replay)
{
	for (size_t index = replay->streams.open.count; index--;) {
		struct thread_stream *stream = replay->streams.open.items[index];
		if (syscall(SYS_tgkill, stream->pid, stream->tid, 0) != 0 && errno == ESRCH &&
		    !stream_has_more(&replay->streams, stream))
			streams_close(&replay->streams, index);
	}
}

void replay_map_code(struct heap_process *process, struct code_range range)
{
	size_t kept = 0;
	VEC_EACH (old, &process->code)
		if (old->start < range.start || old->end > range.end)
			process->code.items[kept++] = *old;
	process->code.count = kept;
	VEC_PUSH(&process->code, range);
}

void replay_go_blind(struct replay *replay, uint64_t until)
{
	replay->blind_until = MAX(replay->blind_until, until);
	for (size_t index = 0; index < replay->processes.count; index++) {
		const struct process_entry *entry = table_at(&replay->processes, index);
		if (!entry->process)
			continue;
		replay_settle(replay, entry->process);
		objects_clear(&entry->process->objects, forget_object, &replay->ledger);
	}
	VEC_EACH (stream, &replay->streams.open)
		(*stream)->is_resizing = false;
}
