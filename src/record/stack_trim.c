#include "record/stack_trim.h"

#include "record/events/perf_event.h"
#include "record/system_file.h"

#if defined(__x86_64__)
enum { STACK_POINTER_INDEX = 7 };
#else
enum { STACK_POINTER_INDEX = 31 };
#endif
enum { START_STACK_FIELD = 28, ARGUMENTS_SIZE_LIMIT = 8 << 20 };

struct process_stack {
	uint32_t pid;
	bool is_known;
	uint64_t start; /* Where the main thread's stack pointer began, at argc. */
};

void stack_trimmer_init(struct stack_trimmer *trimmer)
{
	*trimmer = (struct stack_trimmer){TABLE_OF(struct process_stack, pid)};
}

void stack_trimmer_free(struct stack_trimmer *trimmer)
{
	table_free(&trimmer->processes);
	VEC_FREE(&trimmer->trimmed);
}

void stack_trimmer_forget(struct stack_trimmer *trimmer, uint32_t pid)
{
	struct process_stack *process = table_find(&trimmer->processes, &pid);
	if (process)
		process->is_known = false;
}

static uint64_t stack_start(struct stack_trimmer *trimmer, uint32_t pid)
{
	struct process_stack *process = table_add(&trimmer->processes, &pid, NULL);
	if (process->is_known)
		return process->start;
	AUTO_FREE char *fields = system_file_text("/proc/%u/stat", pid);
	process->is_known = true;
	return process->start = stat_field(fields, START_STACK_FIELD);
}

/* Above argc lie only the arguments and the environment. The process may have called exec since the sample, so the
 * copy itself must show argc and argv[0] there. They stay, because perf does not read a copy's last word. */
static uint64_t size_below_arguments(struct span stack, uint64_t pointer, uint64_t start)
{
	struct cursor top = cursor_of(stack);
	cursor_seek(&top, start - pointer);
	uint64_t count = cursor_u64(&top), first = cursor_u64(&top);
	bool is_there = !top.failed && count && count < ARGUMENTS_SIZE_LIMIT / 8 && first > start + 8 * count &&
	                first - start < ARGUMENTS_SIZE_LIMIT;
	return is_there ? cursor_position(&top) : stack.size;
}

/* Leaves the cursor at the stack's size, and returns the stack pointer. */
static uint64_t skip_to_stack(struct cursor *cursor, const struct perf_event_attr *attr)
{
	uint64_t words = attr->sample_type & (SAMPLE_COMMON_FIELDS | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD);
	cursor_array(cursor, 1 + (uint64_t)__builtin_popcountll(words), 8);
	cursor_array(cursor, cursor_u64(cursor), 8);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		cursor_array(cursor, cursor_u64(cursor), sizeof(struct branch));
	if (!(attr->sample_type & PERF_SAMPLE_REGS_USER) || cursor_u64(cursor) == PERF_SAMPLE_REGS_ABI_NONE)
		return 0;
	struct cursor registers = cursor_slice(cursor, 8 * (uint64_t)__builtin_popcountll(attr->sample_regs_user));
	cursor_array(&registers, STACK_POINTER_INDEX, 8);
	return cursor_u64(&registers);
}

const struct perf_event_header *stack_trim(struct stack_trimmer *trimmer, const struct perf_event_attr *attr,
                                           const struct perf_event_header *sample)
{
	struct cursor cursor = cursor_over(sample, sample->size);
	uint64_t pointer = skip_to_stack(&cursor, attr);
	size_t size_before = cursor_position(&cursor);
	uint64_t room = cursor_u64(&cursor);
	struct span stack = {cursor_take(&cursor, room), room ? cursor_u64(&cursor) : 0};
	if (cursor.failed || !room || stack.size > room)
		return sample;
	stack.size =
		size_below_arguments(stack, pointer, stack_start(trimmer, ((const struct sample_start *)sample)->pid));
	if (stack.size == room)
		return sample;
	trimmer->trimmed.count = 0;
	put_bytes(&trimmer->trimmed, sample, size_before);
	put_stack(&trimmer->trimmed, stack);
	put_bytes(&trimmer->trimmed, cursor.at, cursor_left(&cursor));
	return encode_end(&trimmer->trimmed);
}
