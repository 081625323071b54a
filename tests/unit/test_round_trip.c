/* A seeded property: a recording that is read back equals what was written, as a file or a pipe, compressed or not. */
#include "unit.h"

#include "base/input_file.h"
#include "perfdata/writer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SEEDS = 60, EVENTS_LIMIT = 3, RECORDS_LIMIT = 300, NOISE_SIZE = 1 << 16 };

struct model {
	struct written_event events[EVENTS_LIMIT];
	uint64_t ids[EVENTS_LIMIT][2];
	struct recording_description description;
	struct sample samples[RECORDS_LIMIT];
	size_t sample_events[RECORDS_LIMIT];
	struct change changes[RECORDS_LIMIT];
	struct build_id build_id;
	size_t sample_count, change_count, visited;
	uint64_t lost;
};

static unsigned short seed[3];
static uint8_t noise[NOISE_SIZE];

static uint64_t any(void)
{
	return (uint64_t)jrand48(seed) << 32 ^ (uint32_t)jrand48(seed);
}

static uint32_t below(uint32_t limit)
{
	return (uint32_t)nrand48(seed) % limit;
}

static const uint8_t *some_noise(size_t size)
{
	return noise + below((uint32_t)(NOISE_SIZE - size));
}

static void make_events(struct model *model)
{
	static const char *const names[] = {"cpu-clock:u", "12345678", "cpu/event=0xcd,umask=1/P"};
	static char *const command_line[] = {"hotfield", "", "two words", NULL};
	const uint64_t always =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	const uint64_t optional = PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
	                          PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
	                          PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR;
	const uint64_t weights[] = {0, PERF_SAMPLE_WEIGHT, PERF_SAMPLE_WEIGHT_STRUCT};
	model->description = (struct recording_description){
		model->events, 1 + below(EVENTS_LIMIT), "host", "6.1.0", "1", "x86_64", 8, 4, command_line,
		(int)below(3)};
	for (size_t index = 0; index < EVENTS_LIMIT; index++) {
		model->ids[index][0] = 10 + index;
		model->ids[index][1] = 1000 + index;
		struct perf_event_attr attr = {
			.size = sizeof(attr),
			.config = index,
			.sample_period = 7,
			.sample_type = always | (any() & optional) | weights[below(3)],
			.sample_id_all = 1,
			.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | (any() & PERF_SAMPLE_BRANCH_HW_INDEX),
			.sample_regs_user = 1 | (any() & 0xff0fff),
			.sample_regs_intr = 1 | (any() & 0xff0fff),
		};
		model->events[index] = (struct written_event){names[index], attr, model->ids[index], 2};
	}
}

static struct sampled_registers make_registers(bool is_sampled, uint64_t mask)
{
	size_t count = is_sampled && below(4) ? (size_t)__builtin_popcountll(mask) : 0;
	return (struct sampled_registers){{some_noise(8 * count), count}, mask, PERF_SAMPLE_REGS_ABI_64};
}

static struct sample make_sample(const struct perf_event_attr *attr, uint64_t time)
{
	uint64_t fields = attr->sample_type;
	size_t frames = fields & PERF_SAMPLE_CALLCHAIN ? below(40) : 0;
	size_t branches = fields & PERF_SAMPLE_BRANCH_STACK ? below(513) : 0;
	size_t stack_size = fields & PERF_SAMPLE_STACK_USER && below(4) ? below(50000) : 0;
	return (struct sample){
		.time = time,
		.ip = {any()},
		.address = {fields & PERF_SAMPLE_ADDR ? any() : 0},
		.period = fields & PERF_SAMPLE_PERIOD ? 1 + below(1 << 30) : attr->sample_period,
		.pid = below(1 << 22),
		.tid = below(1 << 22),
		.cpu = below(8),
		.mode = below(2) ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL,
		.instruction_latency = fields & PERF_SAMPLE_WEIGHT_STRUCT ? (uint16_t)any() : 0,
		.weight = fields & PERF_SAMPLE_WEIGHT_TYPE ? (uint32_t)any() : 0,
		.data_source = fields & PERF_SAMPLE_DATA_SRC ? any() : 0,
		.physical_address = fields & PERF_SAMPLE_PHYS_ADDR ? any() : 0,
		.callchain = {some_noise(8 * frames), frames},
		.branches = {some_noise(sizeof(struct branch) * branches), branches},
		.user_registers = make_registers(fields & PERF_SAMPLE_REGS_USER, attr->sample_regs_user),
		.interrupt_registers = make_registers(fields & PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr),
		.user_stack = {some_noise(stack_size), stack_size},
	};
}

static struct change make_change(const struct model *model, uint64_t time)
{
	static const char letters[] = "/a/b/c/d/e/f/g/h/i/j/k/l";
	struct change change = {
		.time = time, .kind = below(4), .pid = 1 + below(99), .tid = 1 + below(99), .cpu = below(8)};
	if (change.kind == CHANGE_FORK || change.kind == CHANGE_EXIT) {
		change.parent_pid = below(99);
		change.parent_tid = below(99);
		return change;
	}
	change.name = letters + below(sizeof(letters) - 1);
	if (change.kind == CHANGE_MAP) {
		change.misc = PERF_RECORD_MISC_USER;
		change.start.value = any() >> 17;
		change.size = 1 + below(1 << 30);
		change.offset = below(1 << 30);
		change.protection = PROT_READ | PROT_EXEC;
		change.build_id = below(2) ? &model->build_id : NULL;
		change.inode = change.build_id ? 0 : any();
	}
	return change;
}

static void write_records(struct model *model, struct writer *writer)
{
	AUTO_VEC byte_buffer buffer = {0};
	uint64_t count = below(RECORDS_LIMIT);
	for (uint64_t time = 1; time <= count; time++) {
		size_t event = below((uint32_t)model->description.event_count);
		struct record_source source = {&model->events[event].attr, model->ids[event][below(2)]};
		if (below(4)) {
			model->sample_events[model->sample_count] = event;
			model->samples[model->sample_count] = make_sample(source.attr, time);
			writer_add(writer, encode_sample(&buffer, source, &model->samples[model->sample_count++]));
		} else if (below(8)) {
			model->changes[model->change_count] = make_change(model, time);
			writer_add(writer, encode_change(&buffer, source, &model->changes[model->change_count++]));
		} else {
			writer_add(writer, encode_lost(&buffer, source, time, time));
			model->lost += time;
		}
		if (!below(20))
			assert_succeeds(writer_end_round(writer));
	}
}

/* The pipe format goes to standard output, which is the file for that time. */
static void write_recording(struct model *model, const char *path, bool as_pipe)
{
	AUTO_CLOSE int output = dup(STDOUT_FILENO), file = open(path, O_WRONLY | O_TRUNC);
	AUTO_WRITER struct writer *writer = NULL;
	uint64_t size;
	fflush(stdout);
	dup2(as_pipe ? file : output, STDOUT_FILENO);
	assert_succeeds(writer_open(as_pipe ? "-" : path, &model->description, &writer));
	write_records(model, writer);
	writer_add_binary(writer, &(struct recorded_binary){"/bin/program", model->build_id});
	assert_succeeds(writer_finish(writer, &size));
	dup2(output, STDOUT_FILENO);
}

#define ASSERT_SAME(member) assert_int_equal(read->member, written->member)

static void assert_same_words(struct words read, struct words written)
{
	assert_int_equal(read.count, written.count);
	assert_memory_equal(read.bytes, written.bytes, read.count * sizeof(uint64_t));
}

static bool compare_sample(void *context, const struct sample *read, __attribute__((unused)) unsigned worker)
{
	struct model *model = context;
	assert_true(model->visited < model->sample_count);
	assert_int_equal(read->event->index, model->sample_events[model->visited]);
	const struct sample *written = &model->samples[model->visited++];
	ASSERT_SAME(time);
	ASSERT_SAME(ip.value);
	ASSERT_SAME(address.value);
	ASSERT_SAME(period);
	ASSERT_SAME(pid);
	ASSERT_SAME(tid);
	ASSERT_SAME(cpu);
	ASSERT_SAME(mode);
	ASSERT_SAME(instruction_latency);
	ASSERT_SAME(weight);
	ASSERT_SAME(data_source);
	ASSERT_SAME(physical_address);
	assert_same_words(read->callchain, written->callchain);
	ASSERT_SAME(branches.count);
	assert_memory_equal(read->branches.bytes, written->branches.bytes,
	                    read->branches.count * sizeof(struct branch));
	assert_same_words(read->user_registers.words, written->user_registers.words);
	assert_same_words(read->interrupt_registers.words, written->interrupt_registers.words);
	ASSERT_SAME(user_stack.size);
	assert_memory_equal(read->user_stack.bytes, written->user_stack.bytes, read->user_stack.size);
	return true;
}

static void compare_change(const struct change *read, const struct change *written)
{
	ASSERT_SAME(time);
	ASSERT_SAME(kind);
	ASSERT_SAME(pid);
	ASSERT_SAME(tid);
	ASSERT_SAME(parent_pid);
	ASSERT_SAME(parent_tid);
	ASSERT_SAME(start.value);
	ASSERT_SAME(size);
	ASSERT_SAME(offset);
	ASSERT_SAME(protection);
	ASSERT_SAME(inode);
	if (written->name)
		assert_string_equal(read->name, written->name);
	assert_int_equal(!read->build_id, !written->build_id);
	if (written->build_id)
		assert_memory_equal(read->build_id, written->build_id, sizeof(struct build_id));
}

static void compare_recording(struct model *model, const char *path, bool as_pipe)
{
	struct notices *notices = notices_new();
	AUTO_RECORDING struct recording *recording = NULL;
	assert_succeeds(recording_open(path, &(struct workers){.count = 1}, notices, &recording));
	assert_int_equal(recording->events.count, model->description.event_count);
	VEC_EACH (event, &recording->events) {
		assert_string_equal(event->name, model->events[event->index].name);
		assert_memory_equal(&event->attr, &model->events[event->index].attr, sizeof(event->attr));
	}
	assert_string_equal(recording->host_name, "host");
	assert_true(recording->arch == ARCH_X86_64 && recording->command_line.count == 3);
	assert_int_equal(recording->lost, model->lost);
	assert_int_equal(recording->binaries.count, !as_pipe);
	VEC_EACH (binary, &recording->binaries)
		assert_memory_equal(&binary->build_id, &model->build_id, sizeof(struct build_id));
	assert_int_equal(recording->changes.count, model->change_count);
	for (size_t index = 0; index < model->change_count; index++)
		compare_change(&recording->changes.items[index], &model->changes[index]);
	recording_read_in_order(recording, compare_sample, model);
	assert_int_equal(model->visited, model->sample_count);
	assert_false(notices_partial(notices));
	notices_free(notices);
}

TEST(recording_reads_back_as_written)
{
	char path[] = "/tmp/hotfield-round-trip-XXXXXX";
	close(mkstemp(path));
	for (size_t index = 0; index < NOISE_SIZE; index++)
		noise[index] = (uint8_t)(any() >> 8);
	for (unsigned number = 0; number < SEEDS; number++) {
		AUTO_FREE struct model *model = memory_zeroed(1, sizeof(*model));
		seed[0] = seed[1] = seed[2] = (unsigned short)number;
		model->build_id = build_id_from(some_noise(20), 8 + 4 * below(4));
		make_events(model);
		write_recording(model, path, number % 2);
		compare_recording(model, path, number % 2);
	}
	AUTO_FREE char *old_path = string_format("%s.old", path);
	assert_true(unlink(path) == 0 && unlink(old_path) == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(recording_reads_back_as_written)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
