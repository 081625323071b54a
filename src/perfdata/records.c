#include "perfdata/records.h"

#include "perfdata/recording.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

enum { RELEASE_STEP = 1 << 20, SWEEP_DISTANCE = 4 << 20 };

struct inflater {
	ZSTD_DStream *zstd;
	struct cursor records;
	const uint8_t *released;
	ZSTD_inBuffer input;
	const char *problem;
};

static void release_pages(const uint8_t *start, const uint8_t *end)
{
	size_t page = (size_t)getpagesize(), lead = (uintptr_t)start % page;
	size_t size = (lead + (size_t)(end - start)) / page * page;
	if (size)
		madvise((void *)(start - lead), size, MADV_DONTNEED);
}

/* One fault may map megabytes around it, released pages too. So this also sweeps a stretch further back, which no
 * other thread is likely to be reading any more. */
void mapped_release(struct span whole, struct span part)
{
	size_t offset = (size_t)(part.bytes - whole.bytes);
	release_pages(part.bytes, part.bytes + part.size);
	release_pages(part.bytes - MIN(offset, (size_t)3 * SWEEP_DISTANCE), part.bytes - MIN(offset, SWEEP_DISTANCE));
}

struct inflater *inflater_new(struct span records)
{
	struct inflater *inflater = memory_zeroed(1, sizeof(*inflater));
	inflater->zstd = ZSTD_createDStream();
	if (!inflater->zstd)
		memory_exhausted();
	inflater->records = cursor_of(records);
	inflater->released = inflater->records.start;
	return inflater;
}

void inflater_free(struct inflater *inflater)
{
	if (inflater)
		ZSTD_freeDStream(inflater->zstd);
	free(inflater);
}

static void release_behind(struct inflater *inflater)
{
	size_t behind = (size_t)(inflater->records.at - inflater->released);
	if (behind < RELEASE_STEP)
		return;
	mapped_release((struct span){inflater->records.start, cursor_position(&inflater->records)},
	               (struct span){inflater->released, behind});
	inflater->released = inflater->records.at;
}

static bool take_input(struct inflater *inflater)
{
	struct record record;
	do {
		release_behind(inflater);
		if (record_next(&inflater->records, &record) != RECORD_IS_WHOLE)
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
	return cursor_position(&inflater->records);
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
