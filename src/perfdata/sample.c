#include "perfdata/source.h"

#include <sys/param.h>

static struct words take_words(struct cursor *fields, uint64_t count)
{
	const uint8_t *bytes = cursor_array(fields, count, sizeof(uint64_t));
	return (struct words){bytes, bytes ? count : 0};
}

static struct span take_span(struct cursor *fields, uint64_t size)
{
	const uint8_t *bytes = cursor_take(fields, size);
	return (struct span){bytes, bytes ? size : 0};
}

static uint64_t take_if(struct cursor *fields, uint64_t present)
{
	return present ? cursor_u64(fields) : 0;
}

static struct counter_values take_counters(struct cursor *fields, uint64_t format)
{
	size_t times = (size_t)__builtin_popcountll(format &
	                                            (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t stride = 1 + (size_t)__builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	struct counter_values counters = {.count = 1, .stride = stride + times, .id_index = 1 + times};
	if (format & PERF_FORMAT_GROUP) {
		uint64_t count = cursor_u64(fields);
		take_words(fields, times);
		counters = (struct counter_values){.count = MIN(count, UINT16_MAX), .stride = stride, .id_index = 1};
	}
	counters.words = take_words(fields, counters.count * counters.stride);
	if (!(format & PERF_FORMAT_ID))
		counters.count = 0;
	return counters;
}

static struct branches take_branches(struct cursor *fields, uint64_t branch_type)
{
	uint64_t count = cursor_u64(fields);
	take_if(fields, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	const uint8_t *bytes = cursor_array(fields, count, sizeof(struct branch));
	if (branch_type & BRANCH_SAMPLE_COUNTERS)
		take_words(fields, count);
	return (struct branches){bytes, bytes ? count : 0};
}

static struct sampled_registers take_registers(struct cursor *fields, uint64_t mask)
{
	uint64_t abi = cursor_u64(fields);
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return (struct sampled_registers){0};
	return (struct sampled_registers){take_words(fields, (uint64_t)__builtin_popcountll(mask)), mask, abi};
}

static struct span take_stack(struct cursor *fields)
{
	struct span stack = take_span(fields, cursor_u64(fields));
	uint64_t filled = take_if(fields, stack.size);
	stack.size = MIN(stack.size, filled);
	return stack;
}

static inline __attribute__((always_inline)) void
take_leading_fields(struct cursor *fields, const struct record *record, struct sample *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	uint64_t type = attr->sample_type;
	sample->mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	sample->is_precise = (record->misc & PERF_RECORD_MISC_EXACT_IP) || sample->event->sampler == SAMPLER_IN_PLACE;
	take_if(fields, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip.value = take_if(fields, type & PERF_SAMPLE_IP);
	uint64_t task = type & PERF_SAMPLE_TID ? cursor_u64(fields) : UINT64_MAX;
	sample->pid = (uint32_t)task;
	sample->tid = (uint32_t)(task >> 32);
	sample->time = take_if(fields, type & PERF_SAMPLE_TIME);
	sample->address.value = take_if(fields, type & PERF_SAMPLE_ADDR);
	take_if(fields, type & PERF_SAMPLE_ID);
	take_if(fields, type & PERF_SAMPLE_STREAM_ID);
	sample->cpu = type & PERF_SAMPLE_CPU ? (uint32_t)cursor_u64(fields) : NO_CPU;
	sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(fields) : MAX(attr->sample_period, 1);
}

static void take_arrays(struct cursor *fields, const struct perf_event_attr *attr, struct sample *sample)
{
	uint64_t type = attr->sample_type;
	sample->callchain = type & PERF_SAMPLE_CALLCHAIN ? take_words(fields, cursor_u64(fields)) : (struct words){0};
	sample->raw = type & PERF_SAMPLE_RAW ? take_span(fields, cursor_u32(fields)) : (struct span){0};
	sample->branches = type & PERF_SAMPLE_BRANCH_STACK ? take_branches(fields, attr->branch_sample_type)
	                                                   : (struct branches){0};
	sample->user_registers = type & PERF_SAMPLE_REGS_USER ? take_registers(fields, attr->sample_regs_user)
	                                                      : (struct sampled_registers){0};
	sample->user_stack = type & PERF_SAMPLE_STACK_USER ? take_stack(fields) : (struct span){0};
}

/* The cgroup, page sizes and AUX data that may follow these are of no use here. */
static void take_trailing_fields(struct cursor *fields, const struct perf_event_attr *attr, struct sample *sample)
{
	uint64_t type = attr->sample_type;
	uint64_t weight = take_if(fields, type & PERF_SAMPLE_WEIGHT_TYPE);
	bool weight_has_parts = type & PERF_SAMPLE_WEIGHT_STRUCT;
	sample->weight = weight_has_parts ? (uint32_t)weight : weight;
	sample->instruction_latency = weight_has_parts ? (uint16_t)(weight >> 32) : 0;
	sample->data_source = take_if(fields, type & PERF_SAMPLE_DATA_SRC);
	take_if(fields, type & PERF_SAMPLE_TRANSACTION);
	sample->interrupt_registers = type & PERF_SAMPLE_REGS_INTR ? take_registers(fields, attr->sample_regs_intr)
	                                                           : (struct sampled_registers){0};
	sample->physical_address = take_if(fields, type & PERF_SAMPLE_PHYS_ADDR);
}

bool sample_parse(const struct event *event, const struct record *record, struct sample *sample,
                  struct counter_values *counters)
{
	struct cursor fields = cursor_of(record->body);
	sample->event = event;
	take_leading_fields(&fields, record, sample);
	counters->count = 0;
	if (event->attr.sample_type & PERF_SAMPLE_READ)
		*counters = take_counters(&fields, event->attr.read_format);
	take_arrays(&fields, &event->attr, sample);
	take_trailing_fields(&fields, &event->attr, sample);
	return !fields.failed;
}

void sample_parse_again(const struct record *record, struct sample *sample)
{
	struct cursor fields = cursor_of(record->body);
	take_leading_fields(&fields, record, sample);
}
