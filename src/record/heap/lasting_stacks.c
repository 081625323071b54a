#include "record/heap/lasting_stacks.h"

#include "perfdata/heap_records.h"

#include <unistd.h>

/* Past the kernel's greatest pid, and past the addresses that it gives out, where frames in no binary stay. */
enum { MADE_UP_PID = INT32_MAX };
#define FIRST_ADDRESS (UINT64_C(1) << 52)

struct lasting_code {
	struct code_key {
		uint64_t key, size;
	} key;
	struct change mapping; /* Its start is 0 until a frame lies in it. */
};

struct lasting_stacks {
	struct table code;
	VEC(struct change) placed;
	VEC(struct heap_stack) all;
	size_t written_mappings, written_stacks;
	uint64_t next_address;
	struct arena arena;
	byte_buffer scratch;
};

struct lasting_stacks *lasting_stacks_new(void)
{
	struct lasting_stacks *stacks = memory_zeroed(1, sizeof(*stacks));
	*stacks = (struct lasting_stacks){TABLE_OF(struct lasting_code, key), .next_address = FIRST_ADDRESS};
	return stacks;
}

void lasting_stacks_free(struct lasting_stacks *stacks)
{
	if (!stacks)
		return;
	table_free(&stacks->code);
	VEC_FREE(&stacks->placed);
	VEC_FREE(&stacks->all);
	VEC_FREE(&stacks->scratch);
	arena_free(&stacks->arena);
	free(stacks);
}

void lasting_stacks_note_code(struct lasting_stacks *stacks, struct code_range code, const struct change *mapping)
{
	bool added;
	struct lasting_code *known =
		table_add(&stacks->code, &(struct code_key){code.key, code.end - code.start}, &added);
	if (!added)
		return;
	struct change *copy = &known->mapping;
	*copy = *mapping;
	copy->pid = copy->tid = MADE_UP_PID;
	copy->time = copy->start.value = 0;
	copy->name = arena_string(&stacks->arena, mapping->name);
	copy->build_id =
		mapping->build_id ? arena_copy(&stacks->arena, mapping->build_id, 1, sizeof(struct build_id)) : NULL;
}

static uint64_t moved_frame(struct lasting_stacks *stacks, const struct heap_process *process, uint64_t address)
{
	const struct code_range *range = replay_code_of_frame(process, address);
	struct lasting_code *code =
		range ? table_find(&stacks->code, &(struct code_key){range->key, range->end - range->start}) : NULL;
	if (!code)
		return address;
	if (!code->mapping.start.value) {
		code->mapping.start.value = stacks->next_address;
		stacks->next_address += code->mapping.size + (uint64_t)getpagesize();
		VEC_PUSH(&stacks->placed, code->mapping);
	}
	return code->mapping.start.value + (address - range->start);
}

void lasting_stacks_add(struct lasting_stacks *stacks, const struct heap_process *process,
                        const struct heap_stack *stack)
{
	uint64_t *frames = ARENA_NEW(&stacks->arena, uint64_t, stack->depth + 1);
	for (uint32_t level = 0; level < stack->depth; level++)
		frames[level] = moved_frame(stacks, process, stack->frames[level]);
	VEC_PUSH(&stacks->all, (struct heap_stack){MADE_UP_PID, stack->depth, .frames = frames});
}

void lasting_stacks_rewind(struct lasting_stacks *stacks)
{
	stacks->written_mappings = stacks->written_stacks = 0;
}

void lasting_stacks_write(struct lasting_stacks *stacks, struct writer *writer, struct mappings *mappings,
                          uint64_t event_id)
{
	mappings_note_sampled(mappings, MADE_UP_PID);
	while (stacks->written_mappings < stacks->placed.count)
		mappings_add(mappings, &stacks->placed.items[stacks->written_mappings++]);
	for (; stacks->written_stacks < stacks->all.count; stacks->written_stacks++)
		writer_add(writer, encode_heap_stack(&stacks->scratch, event_id, (uint32_t)stacks->written_stacks,
		                                     &stacks->all.items[stacks->written_stacks]));
}
