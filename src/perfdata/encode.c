#include "perfdata/encode.h"

static const uint8_t padding[8];

void put_bytes(byte_buffer *buffer, const void *bytes, size_t size)
{
	if (!size)
		return;
	VEC_RESERVE(buffer, size);
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
}

void put_u32(byte_buffer *buffer, uint32_t value)
{
	put_bytes(buffer, &value, sizeof(value));
}

void put_u64(byte_buffer *buffer, uint64_t value)
{
	put_bytes(buffer, &value, sizeof(value));
}

void put_padded_string(byte_buffer *buffer, const char *text)
{
	size_t length = strlen(text);
	put_bytes(buffer, text, length);
	put_bytes(buffer, padding, 8 - length % 8);
}

void encode_start(byte_buffer *buffer, uint32_t type, uint16_t misc)
{
	buffer->count = 0;
	put_bytes(buffer, &(struct perf_event_header){.type = type, .misc = misc}, sizeof(struct perf_event_header));
}

const struct perf_event_header *encode_end(byte_buffer *buffer)
{
	struct perf_event_header *header = (struct perf_event_header *)buffer->items;
	header->size = (uint16_t)buffer->count;
	return header;
}

static void put_field(byte_buffer *buffer, struct record_source source, uint64_t field, uint64_t value)
{
	if (source.attr->sample_type & field)
		put_u64(buffer, value);
}

static uint64_t task_word(uint32_t pid, uint32_t tid)
{
	return (uint64_t)tid << 32 | pid;
}

static void put_registers(byte_buffer *buffer, const struct sampled_registers *registers)
{
	put_u64(buffer, registers->words.count ? registers->abi : PERF_SAMPLE_REGS_ABI_NONE);
	put_bytes(buffer, registers->words.bytes, registers->words.count * sizeof(uint64_t));
}

static void put_branches(byte_buffer *buffer, const struct perf_event_attr *attr, struct branches branches)
{
	put_u64(buffer, branches.count);
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		put_u64(buffer, UINT64_MAX);
	put_bytes(buffer, branches.bytes, branches.count * sizeof(struct branch));
}

void put_stack(byte_buffer *buffer, struct span stack)
{
	size_t spare = -stack.size % 8;
	put_u64(buffer, stack.size + spare);
	put_bytes(buffer, stack.bytes, stack.size);
	put_bytes(buffer, padding, spare);
	if (stack.size)
		put_u64(buffer, stack.size);
}

const struct perf_event_header *encode_sample(byte_buffer *buffer, struct record_source source,
                                              const struct sample *sample)
{
	uint64_t fields = source.attr->sample_type;
	encode_start(buffer, PERF_RECORD_SAMPLE, sample->mode | (sample->is_precise ? PERF_RECORD_MISC_EXACT_IP : 0));
	put_field(buffer, source, PERF_SAMPLE_IDENTIFIER, source.id);
	put_field(buffer, source, PERF_SAMPLE_IP, sample->ip.value);
	put_field(buffer, source, PERF_SAMPLE_TID, task_word(sample->pid, sample->tid));
	put_field(buffer, source, PERF_SAMPLE_TIME, sample->time);
	put_field(buffer, source, PERF_SAMPLE_ADDR, sample->address.value);
	put_field(buffer, source, PERF_SAMPLE_ID, source.id);
	put_field(buffer, source, PERF_SAMPLE_STREAM_ID, source.id);
	put_field(buffer, source, PERF_SAMPLE_CPU, sample->cpu);
	put_field(buffer, source, PERF_SAMPLE_PERIOD, sample->period);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		put_u64(buffer, sample->callchain.count);
		put_bytes(buffer, sample->callchain.bytes, sample->callchain.count * sizeof(uint64_t));
	}
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		put_branches(buffer, source.attr, sample->branches);
	if (fields & PERF_SAMPLE_REGS_USER)
		put_registers(buffer, &sample->user_registers);
	if (fields & PERF_SAMPLE_STACK_USER)
		put_stack(buffer, sample->user_stack);
	put_field(buffer, source, PERF_SAMPLE_WEIGHT, sample->weight);
	put_field(buffer, source, PERF_SAMPLE_WEIGHT_STRUCT,
	          (uint64_t)sample->instruction_latency << 32 | (uint32_t)sample->weight);
	put_field(buffer, source, PERF_SAMPLE_DATA_SRC, sample->data_source);
	if (fields & PERF_SAMPLE_REGS_INTR)
		put_registers(buffer, &sample->interrupt_registers);
	put_field(buffer, source, PERF_SAMPLE_PHYS_ADDR, sample->physical_address);
	return encode_end(buffer);
}

static const struct perf_event_header *end_with_sample_id(byte_buffer *buffer, struct record_source source,
                                                          const struct change *change)
{
	if (source.attr->sample_id_all) {
		put_field(buffer, source, PERF_SAMPLE_TID, task_word(change->pid, change->tid));
		put_field(buffer, source, PERF_SAMPLE_TIME, change->time);
		put_field(buffer, source, PERF_SAMPLE_ID, source.id);
		put_field(buffer, source, PERF_SAMPLE_STREAM_ID, source.id);
		put_field(buffer, source, PERF_SAMPLE_CPU, change->cpu);
		put_field(buffer, source, PERF_SAMPLE_IDENTIFIER, source.id);
	}
	return encode_end(buffer);
}

static void put_mapping(byte_buffer *buffer, const struct change *change)
{
	const struct build_id *id = change->build_id;
	encode_start(buffer, PERF_RECORD_MMAP2, change->misc | (id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
	put_u64(buffer, task_word(change->pid, change->tid));
	put_u64(buffer, change->start.value);
	put_u64(buffer, change->size);
	put_u64(buffer, change->offset);
	if (id) {
		put_u32(buffer, id->size < BUILD_ID_RECORDED_LIMIT ? id->size : BUILD_ID_RECORDED_LIMIT);
		put_bytes(buffer, id->bytes, BUILD_ID_RECORDED_LIMIT);
	} else {
		put_u32(buffer, change->major);
		put_u32(buffer, change->minor);
		put_u64(buffer, change->inode);
		put_u64(buffer, change->inode_generation);
	}
	put_u32(buffer, change->protection);
	put_u32(buffer, change->flags);
	put_padded_string(buffer, change->name);
}

const struct perf_event_header *encode_change(byte_buffer *buffer, struct record_source source,
                                              const struct change *change)
{
	if (change->kind == CHANGE_MAP) {
		put_mapping(buffer, change);
	} else if (change->kind == CHANGE_COMM) {
		encode_start(buffer, PERF_RECORD_COMM, change->misc);
		put_u64(buffer, task_word(change->pid, change->tid));
		put_padded_string(buffer, change->name);
	} else {
		encode_start(buffer, change->kind == CHANGE_FORK ? PERF_RECORD_FORK : PERF_RECORD_EXIT, change->misc);
		put_u64(buffer, task_word(change->pid, change->parent_pid));
		put_u64(buffer, task_word(change->tid, change->parent_tid));
		put_u64(buffer, change->time);
	}
	return end_with_sample_id(buffer, source, change);
}

const struct perf_event_header *encode_lost(byte_buffer *buffer, struct record_source source, uint64_t time,
                                            uint64_t count)
{
	encode_start(buffer, PERF_RECORD_LOST, 0);
	put_u64(buffer, source.id);
	put_u64(buffer, count);
	return end_with_sample_id(buffer, source, &(struct change){.time = time});
}
