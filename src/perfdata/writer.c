#include "perfdata/writer.h"

#include "base/output_file.h"
#include "perfdata/feature_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { STREAM_BUFFER_SIZE = 256 * 1024 };

struct writer {
	const struct recording_description *description;
	struct output_file output;
	bool is_pipe, round_has_records;
	char *old_path; /* While an earlier file waits there for this one to be finished. */
	struct file_header header;
	uint64_t position;
	size_t time_offset; /* In every sample, or 0. */
	uint64_t first_time, last_time;
	int errnum; /* Of the first write that failed. */
	ZSTD_CCtx *compressor;
	byte_buffer uncompressed, scratch, binaries;
	char *stream_buffer;
};

static void write_bytes(struct writer *writer, const void *bytes, size_t size)
{
	if (size && !writer->errnum && fwrite(bytes, size, 1, writer->output.stream) != 1)
		writer->errnum = errno;
	writer->position += size;
}

static void write_record(struct writer *writer, const struct perf_event_header *record)
{
	write_bytes(writer, record, record->size);
}

static struct error *flush(struct writer *writer)
{
	errno = writer->errnum;
	struct error *error = output_flush(&writer->output);
	if (error && writer->old_path)
		error_cure(error, "%s. The earlier recording is kept, and what was written is in %s.part", error->cure,
		           writer->output.path);
	return error;
}

static void write_file_start(struct writer *writer)
{
	const struct written_event *events = writer->description->events;
	size_t count = writer->description->event_count;
	struct file_header *header = &writer->header;
	header->size = sizeof(*header);
	header->attr_size = sizeof(struct perf_event_attr) + sizeof(struct file_section);
	header->attrs = (struct file_section){sizeof(*header), count * header->attr_size};
	header->data.offset = header->attrs.offset + header->attrs.size;
	struct file_section ids = {header->data.offset, 0};
	for (size_t index = 0; index < count; index++)
		header->data.offset += events[index].id_count * sizeof(uint64_t);
	write_bytes(writer, header, sizeof(*header));
	for (size_t index = 0; index < count; index++) {
		ids = (struct file_section){ids.offset + ids.size, events[index].id_count * sizeof(uint64_t)};
		write_bytes(writer, &events[index].attr, sizeof(struct perf_event_attr));
		write_bytes(writer, &ids, sizeof(ids));
	}
	for (size_t index = 0; index < count; index++)
		write_bytes(writer, events[index].ids, events[index].id_count * sizeof(uint64_t));
}

static struct error *write_pipe_start(struct writer *writer)
{
	const struct recording_description *description = writer->description;
	byte_buffer *record = &writer->scratch;
	writer->header.size = PIPE_HEADER_SIZE;
	write_bytes(writer, &writer->header, PIPE_HEADER_SIZE);
	for (size_t index = 0; index < description->event_count; index++) {
		const struct written_event *event = &description->events[index];
		encode_start(record, RECORD_HEADER_ATTR, 0);
		put_bytes(record, &event->attr, sizeof(event->attr));
		put_bytes(record, event->ids, event->id_count * sizeof(*event->ids));
		if (record->count > RECORD_SIZE_LIMIT)
			return error_cure(
				error_new("%zu pairs of thread and CPU are too many for a pipe", event->id_count),
				"write to a file");
		write_record(writer, encode_end(record));
	}
	for (enum feature feature = FEATURE_HOSTNAME; feature < FEATURE_COUNT; feature++) {
		encode_start(record, RECORD_HEADER_FEATURE, 0);
		put_u64(record, feature);
		if (feature == FEATURE_BRANCH_STACK || !put_feature(record, feature, description))
			continue;
		while (record->count % 8)
			VEC_PUSH(record, 0);
		if (record->count <= RECORD_SIZE_LIMIT)
			write_record(writer, encode_end(record));
	}
	return NULL;
}

/* Among the data too, so that the names are there when the features were never written. */
static void write_event_names(struct writer *writer)
{
	for (size_t index = 0; index < writer->description->event_count; index++) {
		const struct written_event *event = &writer->description->events[index];
		encode_start(&writer->scratch, RECORD_EVENT_UPDATE, 0);
		put_u64(&writer->scratch, EVENT_UPDATE_NAME);
		put_u64(&writer->scratch, event->ids[0]);
		put_padded_string(&writer->scratch, event->name);
		write_record(writer, encode_end(&writer->scratch));
	}
}

/* Where every event's samples have their time; 0 if they differ or have none. */
static size_t common_time_offset(const struct recording_description *description)
{
	const uint64_t fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	uint64_t common = description->event_count ? description->events[0].attr.sample_type & fields : 0;
	for (size_t index = 1; index < description->event_count; index++)
		if ((description->events[index].attr.sample_type & fields) != common)
			return 0;
	/* The header takes the place of the time in the count of words. */
	return common & PERF_SAMPLE_TIME ? sizeof(uint64_t) * (size_t)__builtin_popcountll(common) : 0;
}

struct error *writer_open(const char *path, const struct recording_description *description, struct writer **opened)
{
	struct writer *writer = *opened = memory_zeroed(1, sizeof(*writer));
	writer->description = description;
	writer->time_offset = common_time_offset(description);
	writer->first_time = UINT64_MAX;
	memcpy(writer->header.magic, PERF_FILE_MAGIC, sizeof(writer->header.magic));
	TRY(output_open_replacing(path, FILE_RECORDING, &writer->output));
	FILE *stream = writer->output.stream;
	if (isatty(fileno(stream)))
		return error_cure(error_new("a recording is not for a terminal"), "pipe it, or name a file with -o");
	if (description->compression_level) {
		writer->compressor = ZSTD_createCCtx();
		if (!writer->compressor)
			memory_exhausted();
		ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, description->compression_level);
	}
	writer->is_pipe = !writer->output.scratch_path;
	if (writer->is_pipe) {
		TRY(write_pipe_start(writer));
	} else {
		/* Registers and stacks may hold the program's secrets. */
		fchmod(fileno(stream), S_IRUSR | S_IWUSR);
		writer->stream_buffer = memory_zeroed(STREAM_BUFFER_SIZE, 1);
		setvbuf(stream, writer->stream_buffer, _IOFBF, STREAM_BUFFER_SIZE);
		write_file_start(writer);
	}
	write_event_names(writer);
	return flush(writer);
}

struct error *writer_publish(struct writer *writer)
{
	struct output_file *output = &writer->output;
	if (!output->scratch_path)
		return NULL;
	AUTO_FREE char *old_path = string_format("%s.old", output->path);
	if (rename(output->path, old_path) == 0)
		writer->old_path = string_copy(old_path);
	else if (errno != ENOENT)
		return error_system(errno, "cannot keep %s as %s", output->path, old_path);
	if (rename(output->scratch_path, output->path) != 0)
		return error_system(errno, "cannot write %s", output->path);
	free(output->scratch_path);
	output->scratch_path = NULL;
	return NULL;
}

/* One zstd stream runs through all compressed records, and each can be inflated without the next. */
static void compress_pending(struct writer *writer)
{
	_Static_assert(ZSTD_COMPRESSBOUND(COMPRESSION_INPUT_SIZE) + 64 < RECORD_SIZE_LIMIT, "it must fit a record");
	ZSTD_inBuffer input = {writer->uncompressed.items, writer->uncompressed.count, 0};
	if (!input.size)
		return;
	byte_buffer *record = &writer->scratch;
	encode_start(record, RECORD_COMPRESSED, 0);
	VEC_RESERVE(record, RECORD_SIZE_LIMIT);
	ZSTD_outBuffer output = {record->items, RECORD_SIZE_LIMIT, record->count};
	if (ZSTD_compressStream2(writer->compressor, &output, &input, ZSTD_e_flush) != 0)
		memory_exhausted(); /* With room for the worst case, nothing else can fail. */
	record->count = output.pos;
	write_record(writer, encode_end(record));
	writer->uncompressed.count = 0;
}

static void note_sample_time(struct writer *writer, const struct perf_event_header *record)
{
	struct cursor sample = cursor_over(record, record->size);
	cursor_seek(&sample, writer->time_offset);
	uint64_t time = cursor_u64(&sample);
	writer->first_time = MIN(writer->first_time, time);
	writer->last_time = MAX(writer->last_time, time);
}

void writer_add(struct writer *writer, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE && writer->time_offset)
		note_sample_time(writer, record);
	writer->round_has_records = true;
	if (!writer->compressor) {
		write_record(writer, record);
		return;
	}
	for (size_t done = 0; done < record->size;) {
		size_t room = COMPRESSION_INPUT_SIZE - writer->uncompressed.count;
		size_t part = record->size - done < room ? record->size - done : room;
		put_bytes(&writer->uncompressed, (const uint8_t *)record + done, part);
		done += part;
		if (part == room)
			compress_pending(writer);
	}
}

void writer_add_binary(struct writer *writer, const struct recorded_binary *binary)
{
	const struct perf_event_header *record = encode_binary(&writer->scratch, binary);
	put_bytes(&writer->binaries, record, record->size);
}

struct error *writer_end_round(struct writer *writer)
{
	if (!writer->round_has_records)
		return NULL;
	writer->round_has_records = false;
	compress_pending(writer);
	encode_start(&writer->scratch, RECORD_FINISHED_ROUND, 0);
	write_record(writer, encode_end(&writer->scratch));
	return flush(writer);
}

static void write_features(struct writer *writer)
{
	AUTO_VEC VEC(struct file_section) sections = {0};
	byte_buffer *contents = &writer->scratch;
	contents->count = 0;
	for (enum feature feature = FEATURE_BUILD_ID; feature < FEATURE_COUNT; feature++) {
		size_t start = contents->count;
		if (feature == FEATURE_BUILD_ID)
			put_bytes(contents, writer->binaries.items, writer->binaries.count);
		else if (feature == FEATURE_SAMPLE_TIME && writer->last_time) /* For perf's --time 20%-45%. */
			put_bytes(contents, (uint64_t[]){writer->first_time, writer->last_time}, 2 * sizeof(uint64_t));
		else if (!put_feature(contents, feature, writer->description))
			continue;
		writer->header.features[0] |= UINT64_C(1) << feature;
		VEC_PUSH(&sections, (struct file_section){start, contents->count - start});
	}
	size_t table_size = sections.count * sizeof(struct file_section);
	VEC_EACH (section, &sections)
		section->offset += writer->position + table_size;
	write_bytes(writer, sections.items, table_size);
	write_bytes(writer, contents->items, contents->count);
}

struct error *writer_complete(struct writer *writer, uint64_t *total_bytes)
{
	TRY(writer_end_round(writer));
	if (!writer->is_pipe) {
		writer->header.data.size = writer->position - writer->header.data.offset;
		write_features(writer);
		TRY(flush(writer));
		if (pwrite(fileno(writer->output.stream), &writer->header, sizeof(writer->header), 0) < 0)
			return error_system(errno, "cannot write %s", writer->output.path);
	}
	*total_bytes = writer->position;
	return NULL;
}

struct error *writer_publish_as(struct writer *writer, const char *path)
{
	struct output_file *output = &writer->output;
	int failure = renameat2(AT_FDCWD, output->scratch_path, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ? 0 : errno;
	if (failure == EINVAL) /* NFS lacks the flag. */
		failure = access(path, F_OK) == 0 ? EEXIST : rename(output->scratch_path, path) == 0 ? 0 : errno;
	if (failure)
		return error_system(failure, "cannot write %s", path);
	free(output->scratch_path);
	output->scratch_path = NULL;
	return NULL;
}

uint64_t writer_size(const struct writer *writer)
{
	return writer->position;
}

struct error *writer_finish(struct writer *writer, uint64_t *total_bytes)
{
	TRY(writer_complete(writer, total_bytes));
	TRY(writer_publish(writer));
	free(writer->old_path);
	writer->old_path = NULL;
	return NULL;
}

void writer_close(struct writer **closing)
{
	struct writer *writer = *closing;
	if (!writer)
		return;
	if (writer->old_path) {
		AUTO_FREE char *part_path = string_format("%s.part", writer->output.path);
		rename(writer->output.path, part_path);
		rename(writer->old_path, writer->output.path);
	}
	output_discard(&writer->output);
	ZSTD_freeCCtx(writer->compressor);
	VEC_FREE(&writer->uncompressed);
	VEC_FREE(&writer->scratch);
	VEC_FREE(&writer->binaries);
	free(writer->stream_buffer);
	free(writer->old_path);
	free(writer);
	*closing = NULL;
}
