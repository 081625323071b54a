#include "record/journal.h"

#include "base/mapping_name.h"
#include "base/sort.h"
#include "base/table.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel reports no unmapping, so a process's mappings of plain data pile up. They name no code, and only so many
 * of the latest stay. */
enum { PLAIN_DATA_LIMIT = 2048 };

/* A child shares its parent's. */
struct kept_change {
	struct change change;
	struct build_id build_id;
	size_t users;
	char name[];
};

typedef VEC(struct kept_change *) kept_list;

struct known_thread {
	uint32_t tid;
	bool is_gone;
	char name[16];
};

struct known_process {
	uint32_t pid;
	bool is_whole;
	VEC(struct known_thread) threads;
	kept_list mappings; /* The oldest first. */
};

struct journal {
	struct table processes;
	kept_list unsettled;
};

struct journal *journal_new(void)
{
	struct journal *journal = memory_zeroed(1, sizeof(*journal));
	journal->processes = TABLE_OF(struct known_process, pid);
	return journal;
}

static void release(struct kept_change *kept)
{
	if (!--kept->users)
		free(kept);
}

static void release_all(kept_list *list)
{
	VEC_EACH (kept, list)
		release(*kept);
	VEC_FREE(list);
}

static void clear_process(struct known_process *process)
{
	release_all(&process->mappings);
	VEC_FREE(&process->threads);
	*process = (struct known_process){process->pid};
}

void journal_free(struct journal *journal)
{
	if (!journal)
		return;
	for (size_t i = 0; i < journal->processes.count; i++)
		clear_process(table_at(&journal->processes, i));
	table_free(&journal->processes);
	release_all(&journal->unsettled);
	free(journal);
}

static struct known_thread *find_thread(const struct known_process *process, uint32_t tid)
{
	for (size_t i = 0; process && i < process->threads.count; i++)
		if (process->threads.items[i].tid == tid)
			return &process->threads.items[i];
	return NULL;
}

static void name_thread(struct known_process *process, uint32_t tid, const char *name)
{
	struct known_thread named = {tid}, *known = find_thread(process, tid);
	strncpy(named.name, name, sizeof(named.name) - 1);
	if (known)
		*known = named;
	else
		VEC_PUSH(&process->threads, named);
}

static bool is_plain_data(const struct change *mapping)
{
	return !(mapping->protection & PROT_EXEC) && is_plain_memory(mapping->name);
}

/* Plain memory over a file's code may be a copy of it, so that stays to tell. */
static bool hides(const struct change *later, const struct change *earlier)
{
	bool may_be_copy =
		(earlier->protection & PROT_EXEC) && !is_plain_memory(earlier->name) && is_plain_memory(later->name);
	return later->start.value <= earlier->start.value &&
	       earlier->start.value + earlier->size <= later->start.value + later->size && !may_be_copy;
}

static void add_mapping(struct known_process *process, struct kept_change *added)
{
	size_t kept = 0, plain_count = 0;
	for (size_t i = 0; process->mappings.count > PLAIN_DATA_LIMIT && i < process->mappings.count; i++)
		plain_count += is_plain_data(&process->mappings.items[i]->change);
	VEC_EACH (old, &process->mappings) {
		bool is_surplus = plain_count > PLAIN_DATA_LIMIT && is_plain_data(&(*old)->change);
		plain_count -= is_surplus;
		if (is_surplus || hides(&added->change, &(*old)->change))
			release(*old);
		else
			process->mappings.items[kept++] = *old;
	}
	process->mappings.count = kept;
	added->users++;
	VEC_PUSH(&process->mappings, added);
}

static void apply_fork(struct journal *journal, struct known_process *process, const struct change *fork)
{
	const struct known_process *parent = table_find(&journal->processes, &fork->parent_pid);
	const struct known_thread *starter = find_thread(parent, fork->parent_tid);
	if (process != parent) {
		clear_process(process);
		process->is_whole = parent && parent->is_whole;
		for (size_t i = 0; parent && i < parent->mappings.count; i++) {
			parent->mappings.items[i]->users++;
			VEC_PUSH(&process->mappings, parent->mappings.items[i]);
		}
	}
	process->is_whole &= starter != NULL;
	name_thread(process, fork->tid, starter ? starter->name : "");
}

static void apply_exit(struct known_process *process, uint32_t tid)
{
	struct known_thread *thread = find_thread(process, tid);
	if (thread)
		*thread = process->threads.items[--process->threads.count];
	if (!process->threads.count)
		clear_process(process);
}

static void apply(struct journal *journal, struct kept_change *kept)
{
	const struct change *change = &kept->change;
	struct known_process *process = table_add(&journal->processes, &change->pid, NULL);
	if (change->kind == CHANGE_MAP) {
		add_mapping(process, kept);
	} else if (change->kind == CHANGE_FORK) {
		apply_fork(journal, process, change);
	} else if (change->kind == CHANGE_EXIT) {
		apply_exit(process, change->tid);
	} else {
		bool is_exec = change->misc & PERF_RECORD_MISC_COMM_EXEC;
		if (is_exec)
			clear_process(process);
		process->is_whole |= is_exec || !change->time;
		name_thread(process, change->tid, change->name);
	}
	release(kept);
}

void journal_add(struct journal *journal, const struct change *change)
{
	size_t name_size = strlen(change->name) + 1;
	struct kept_change *kept = memory_zeroed(1, sizeof(*kept) + name_size);
	*kept = (struct kept_change){*change, change->build_id ? *change->build_id : (struct build_id){0}, 1};
	kept->change.name = memcpy(kept->name, change->name, name_size);
	kept->change.build_id = change->build_id ? &kept->build_id : NULL;
	if (change->time)
		VEC_PUSH(&journal->unsettled, kept);
	else
		apply(journal, kept);
}

static uint64_t time_of(const void *kept)
{
	return (*(struct kept_change *const *)kept)->change.time;
}

void journal_settle(struct journal *journal, uint64_t time)
{
	size_t left = 0;
	VEC_SORT_BY_KEY(&journal->unsettled, time_of, NULL);
	VEC_EACH (kept, &journal->unsettled)
		if (time_of(kept) <= time)
			apply(journal, *kept);
		else
			journal->unsettled.items[left++] = *kept;
	journal->unsettled.count = left;
}

void journal_doubt(struct journal *journal)
{
	for (size_t i = 0; i < journal->processes.count; i++)
		((struct known_process *)table_at(&journal->processes, i))->is_whole = false;
}

void journal_sweep(struct journal *journal)
{
	struct table living = TABLE_OF(struct known_process, pid);
	for (size_t i = 0; i < journal->processes.count; i++) {
		struct known_process *process = table_at(&journal->processes, i);
		size_t kept = 0;
		VEC_EACH (thread, &process->threads) {
			if (thread->is_gone)
				continue;
			thread->is_gone = syscall(SYS_tgkill, process->pid, thread->tid, 0) != 0 && errno == ESRCH;
			process->threads.items[kept++] = *thread;
		}
		process->threads.count = kept;
		if (kept || process->pid == NO_TASK)
			*(struct known_process *)table_add(&living, &process->pid, NULL) = *process;
		else
			clear_process(process);
	}
	table_free(&journal->processes);
	journal->processes = living;
}

bool journal_restate(const struct journal *journal, uint32_t pid, struct change_sink sink)
{
	const struct known_process *process = table_find(&journal->processes, &pid);
	if (!process)
		return false;
	VEC_EACH (thread, &process->threads)
		if (thread->name[0])
			sink.take(sink.context,
			          &(struct change){
					  .kind = CHANGE_COMM, .pid = pid, .tid = thread->tid, .name = thread->name});
	VEC_EACH (kept, &process->mappings) {
		struct change mapping = (*kept)->change;
		mapping.time = 0;
		mapping.pid = pid;
		mapping.tid = pid == NO_TASK ? 0 : pid;
		sink.take(sink.context, &mapping);
	}
	return process->is_whole;
}

void journal_repeat_unsettled(const struct journal *journal, struct change_sink sink)
{
	for (size_t i = 0, count = journal->unsettled.count; i < count; i++)
		sink.take(sink.context, &journal->unsettled.items[i]->change);
}
