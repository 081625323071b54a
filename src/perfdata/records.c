#include "perfdata/records.h"

#include "perfdata/recording.h"

#include <zstd.h>

struct inflater {
	ZSTD_DStream *zstd;
	struct file_part records;
	struct window window;
	uint64_t window_offset;
	struct cursor in_window;
	ZSTD_inBuffer input;
	const char *problem;
};

struct cursor records_from(struct window *window, struct file_part records, uint64_t offset)
{
	/* Only a hardware trace can be larger than the first window. */
	for (uint64_t size = RECORD_WINDOW_SIZE + UINT16_MAX;; size *= 2) {
		struct span bytes = window_move(window, file_part_slice(records, offset, size));
		struct cursor trial = cursor_of(bytes);
		if (bytes.size < size || record_next(&trial, &(struct record){0}) != RECORD_IS_CUT)
			return cursor_of(bytes);
	}
}

struct inflater *inflater_new(struct file_part records)
{
	struct inflater *inflater = memory_zeroed(1, sizeof(*inflater));
	inflater->zstd = ZSTD_createDStream();
	if (!inflater->zstd)
		memory_exhausted();
	inflater->records = records;
	inflater->in_window = records_from(&inflater->window, records, 0);
	return inflater;
}

void inflater_free(struct inflater *inflater)
{
	if (!inflater)
		return;
	ZSTD_freeDStream(inflater->zstd);
	window_close(&inflater->window);
	free(inflater);
}

static bool take_record(struct inflater *inflater, struct record *record)
{
	if (record_next(&inflater->in_window, record) == RECORD_IS_WHOLE)
		return true;
	inflater->window_offset = inflater_position(inflater);
	inflater->in_window = records_from(&inflater->window, inflater->records, inflater->window_offset);
	return record_next(&inflater->in_window, record) == RECORD_IS_WHOLE;
}

static bool take_input(struct inflater *inflater)
{
	struct record record;
	inflater->input = (ZSTD_inBuffer){0};
	do {
		if (!take_record(inflater, &record))
			return false;
	} while (!record_is_compressed(record.type));
	struct cursor body = cursor_of(record.body);
	uint64_t size = record.type == RECORD_COMPRESSED2 ? cursor_u64(&body) : record.body.size;
	const void *bytes = cursor_take(&body, size);
	if (body.failed) {
		inflater->problem = "a compressed record is shorter than its data";
		return false;
	}
	inflater->input = (ZSTD_inBuffer){bytes, size, 0};
	return true;
}

size_t inflater_read(struct inflater *inflater, void *buffer, size_t size)
{
	ZSTD_outBuffer output = {buffer, size, 0};
	while (output.pos < size && !inflater->problem) {
		size_t before = output.pos;
		bool had_input = inflater->input.pos < inflater->input.size;
		size_t result = ZSTD_decompressStream(inflater->zstd, &output, &inflater->input);
		if (ZSTD_isError(result))
			inflater->problem = ZSTD_getErrorName(result);
		else if (!had_input && output.pos == before && !take_input(inflater))
			break;
	}
	return output.pos;
}

const char *inflater_problem(const struct inflater *inflater)
{
	return inflater->problem;
}

size_t inflater_position(const struct inflater *inflater)
{
	return inflater->window_offset + cursor_position(&inflater->in_window);
}

const char *record_type_name(uint32_t type)
{
	static const char *const kernel[] = {NULL,
	                                     "MMAP",
	                                     "LOST",
	                                     "COMM",
	                                     "EXIT",
	                                     "THROTTLE",
	                                     "UNTHROTTLE",
	                                     "FORK",
	                                     "READ",
	                                     "SAMPLE",
	                                     "MMAP2",
	                                     "AUX",
	                                     "ITRACE_START",
	                                     "LOST_SAMPLES",
	                                     "SWITCH",
	                                     "SWITCH_CPU_WIDE",
	                                     "NAMESPACES",
	                                     "KSYMBOL",
	                                     "BPF_EVENT",
	                                     "CGROUP",
	                                     "TEXT_POKE",
	                                     "AUX_OUTPUT_HW_ID",
	                                     "CALLCHAIN_DEFERRED"};
	static const char *const user[RECORD_TYPE_COUNT - RECORD_FIRST_USER_TYPE] = {
		"ATTR",          "EVENT_TYPE",  "TRACING_DATA",   "BUILD_ID",      "FINISHED_ROUND",  "ID_INDEX",
		"AUXTRACE_INFO", "AUXTRACE",    "AUXTRACE_ERROR", "THREAD_MAP",    "CPU_MAP",         "STAT_CONFIG",
		"STAT",          "STAT_ROUND",  "EVENT_UPDATE",   "TIME_CONV",     "FEATURE",         "COMPRESSED",
		"FINISHED_INIT", "COMPRESSED2", "BPF_METADATA",   "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN"};
	if (type < COUNT_OF(kernel))
		return kernel[type];
	return type >= RECORD_FIRST_USER_TYPE && type < RECORD_TYPE_COUNT ? user[type - RECORD_FIRST_USER_TYPE] : NULL;
}
