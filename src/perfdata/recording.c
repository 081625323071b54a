/* Opening a recording: its header, and the files that hold its records. */
#include "base/files_seen.h"
#include "perfdata/source.h"
#include "perfdata/spool.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#if defined(__x86_64__)
#define HOST_ARCH ARCH_X86_64
#elif defined(__aarch64__)
#define HOST_ARCH ARCH_ARM64
#else
#define HOST_ARCH ARCH_OTHER
#endif

enum { THREAD_FILE_LIMIT = 1 << 14 };

struct opening {
	struct recording *recording;
	const struct workers *workers;
	struct notices *notices;
	const char *name; /* Of the file with the header. */
	struct file_part file;
	struct window start; /* As much as a header takes. */
};

const char *source_string(struct recording_source *source, struct span text)
{
	size_t length = strnlen((const char *)text.bytes, text.size);
	return interned_bytes(&source->strings, intern_bytes(&source->strings, text.bytes, length), NULL);
}

static bool show_section(const struct opening *opening, struct file_section section, struct window *window)
{
	struct file_part part = file_part_slice(opening->file, section.offset, section.size);
	if (part.offset != section.offset || part.size != section.size)
		return false;
	window_move(window, part);
	return true;
}

static struct file_section take_section(struct cursor *cursor)
{
	uint64_t offset = cursor_u64(cursor);
	return (struct file_section){offset, cursor_u64(cursor)};
}

static struct error *cut_header_error(const struct opening *opening)
{
	return error_cure(error_new("%s: is truncated or damaged before its first sample (it has %" PRIu64 " bytes)",
	                            opening->name, opening->file.size),
	                  "copy it again in full, or record again");
}

static bool has_magic(struct span bytes, const char *magic)
{
	return bytes.size >= strlen(magic) && memcmp(bytes.bytes, magic, strlen(magic)) == 0;
}

/* The program that unpacks a file which starts like this, or NULL. */
static const char *unpacker_of(struct span file)
{
	static const struct {
		const char *magic, *program;
	} formats[] = {{"\x1f\x8b", "gzip"}, {"\3757zXZ", "xz"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"BZh", "bzip2"}};
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (has_magic(file, formats[i].magic))
			return formats[i].program;
	return NULL;
}

static struct error *check_magic(const struct opening *opening)
{
	size_t size = MIN(opening->file.size, strlen(PERF_FILE_MAGIC));
	const uint8_t *magic = opening->start.bytes.bytes;
	if (!size)
		return error_cure(error_new("%s: is empty", opening->name), "make a recording with 'hotfield record'");
	if (memcmp(magic, PERF_FILE_MAGIC, size) == 0)
		return opening->file.size < PIPE_HEADER_SIZE ? cut_header_error(opening) : NULL;
	if (memcmp(magic, "2ELIFREP", size) == 0)
		return error_cure(
			error_new("%s: was recorded on a big-endian machine, and that byte order is not supported",
		                  opening->name),
			"read it with perf");
	if (memcmp(magic, "PERFFILE", size) == 0)
		return error_cure(
			error_new("%s: has version 1 of the perf.data format, which is not supported", opening->name),
			"record again with a newer perf, or with 'hotfield record'");
	if (file_kind_of_bytes(opening->start.bytes) == FILE_SAVED_PROFILE)
		return error_cure(error_new("%s: is a saved profile, and not a recording", opening->name),
		                  "script, fdo and --stats need the recording; the other commands read a saved profile "
		                  "that -i names as a file");
	const char *unpacker = unpacker_of(opening->start.bytes);
	if (unpacker)
		return error_cure(
			error_new("%s: is not a perf.data file: it is compressed with %s", opening->name, unpacker),
			"unpack it, or pipe it in: %s -dc FILE | hotfield report -i -", unpacker);
	return error_cure(error_new("%s: is not a perf.data file: it does not start with the magic " PERF_FILE_MAGIC,
	                            opening->name),
	                  "name a file that 'hotfield record' or 'perf record' wrote");
}

static struct error *read_events(const struct opening *opening, const struct file_header *header)
{
	AUTO_WINDOW struct window attrs = {0};
	AUTO_WINDOW struct window ids = {0};
	if (!show_section(opening, header->attrs, &attrs))
		return cut_header_error(opening);
	if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
	    attrs.bytes.size % header->attr_size)
		return error_at(opening->name, offsetof(struct file_header, attr_size),
		                "the header is damaged: event descriptions cannot have %" PRIu64 " bytes",
		                header->attr_size);
	size_t attr_size = header->attr_size - sizeof(struct file_section);
	for (struct cursor entries = cursor_of(attrs.bytes); cursor_left(&entries);) {
		struct span attr = {cursor_take(&entries, attr_size), attr_size};
		if (!show_section(opening, take_section(&entries), &ids))
			return cut_header_error(opening);
		TRY(events_add(opening->recording, attr, ids.bytes));
	}
	return NULL;
}

/* `cat` joins recordings, but the first one's header describes only itself. */
static void check_what_follows(const struct opening *opening, uint64_t end)
{
	AUTO_WINDOW struct window rest = {0};
	if (has_magic(window_move(&rest, file_part_slice(opening->file, end, PIPE_HEADER_SIZE)), PERF_FILE_MAGIC))
		notices_add(opening->notices, NOTICE_PARTIAL,
		            "%s: holds several recordings, and only the first is read; keep them apart, and name each "
		            "with -i",
		            opening->name);
}

static void read_features(const struct opening *opening, const struct file_header *header)
{
	AUTO_WINDOW struct window listing = {0};
	AUTO_WINDOW struct window contents = {0};
	uint64_t end = header->data.offset + header->data.size;
	struct cursor table = cursor_of(window_move(
		&listing, file_part_slice(opening->file, end, FEATURE_BIT_COUNT * sizeof(struct file_section))));
	bool is_cut = false;
	for (unsigned feature = 0; feature < FEATURE_BIT_COUNT; feature++) {
		if (!(header->features[feature / 64] >> feature % 64 & 1))
			continue;
		struct file_section section = take_section(&table);
		if (table.failed || !show_section(opening, section, &contents)) {
			is_cut = true;
			continue;
		}
		end = MAX(end, section.offset + section.size);
		if (!features_read(opening->recording, feature, contents.bytes))
			notices_add(opening->notices, NOTICE_PARTIAL, "%s: feature %u of the header is damaged",
			            opening->name, feature);
	}
	check_what_follows(opening, end);
	if (is_cut)
		notices_add(opening->notices, NOTICE_PARTIAL,
		            "%s: is truncated after its samples; build ids and event names may be missing",
		            opening->name);
}

/* A finished recording without records has a data size of 0 too. Read as a record, its table's first offset has no
 * size. */
static bool starts_with_feature_table(const struct file_header *header, struct file_part rest)
{
	AUTO_WINDOW struct window start = {0};
	struct cursor table = cursor_of(window_move(&start, file_part_slice(rest, 0, sizeof(struct file_section))));
	uint64_t offset = take_section(&table).offset;
	return offset > header->data.offset && offset - header->data.offset <= rest.size;
}

static struct error *read_file(const struct opening *opening, uint64_t header_size)
{
	struct file_header header = {0};
	if (header_size < offsetof(struct file_header, features))
		return error_at(opening->name, offsetof(struct file_header, size),
		                "the header is damaged: it cannot have %" PRIu64 " bytes", header_size);
	if (header_size > opening->file.size)
		return cut_header_error(opening);
	memcpy(&header, opening->start.bytes.bytes, MIN(header_size, sizeof(header)));
	TRY(read_events(opening, &header));
	if (header.data.offset > opening->file.size || header.data.offset < header_size)
		return cut_header_error(opening);
	struct file_part rest = file_part_slice(opening->file, header.data.offset, UINT64_MAX);
	struct stream stream = {.data = rest, .path = opening->name, .is_known_cut = true};
	if (header.data.size > rest.size) {
		notices_add(opening->notices, NOTICE_PARTIAL,
		            "%s: is truncated: it has %" PRIu64 " of its %" PRIu64
		            " bytes of records; using every whole sample",
		            opening->name, rest.size, header.data.size);
	} else if (!header.data.size && !starts_with_feature_table(&header, rest)) {
		notices_add(opening->notices, NOTICE_PARTIAL,
		            "%s: is incomplete: its recorder was killed, or is still running; using every whole sample",
		            opening->name);
	} else {
		stream.data.size = header.data.size;
		stream.is_known_cut = false;
		read_features(opening, &header);
	}
	return scan_records(opening->recording, stream, opening->workers, opening->notices);
}

static struct error *read_pipe(const struct opening *opening)
{
	struct stream stream = {.data = file_part_slice(opening->file, PIPE_HEADER_SIZE, UINT64_MAX),
	                        .path = opening->name};
	return scan_records(opening->recording, stream, opening->workers, opening->notices);
}

static struct error *read_thread_file(const struct opening *opening, const char *folder, const char *name)
{
	struct recording_source *source = opening->recording->source;
	struct stream stream = {.path = arena_format(&source->arena, "%s/%s", folder, name)};
	if (source->files.count > THREAD_FILE_LIMIT)
		return error_new("%s: has more than the limit of %d files", folder, THREAD_FILE_LIMIT);
	TRY(spool_open_regular(stream.path, &stream.data));
	VEC_PUSH(&source->files, stream.data.descriptor);
	return scan_records(opening->recording, stream, opening->workers, opening->notices);
}

static int is_thread_file(const struct dirent *entry)
{
	const char *number = strncmp(entry->d_name, "data.", 5) == 0 ? entry->d_name + 5 : "";
	return *number && !number[strspn(number, "0123456789")];
}

static struct error *read_thread_files(const struct opening *opening, const char *folder)
{
	struct dirent **entries;
	struct error *error = NULL;
	files_seen_note(folder);
	int count = scandir(folder, &entries, is_thread_file, versionsort);
	if (count < 0)
		return error_system(errno, "%s", folder);
	/* Each stays open, and a machine can have more CPUs than a process has descriptors by default. */
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE,
		          &(struct rlimit){MIN(files.rlim_cur + (rlim_t)count, files.rlim_max), files.rlim_max});
	if (!count && opening->recording->source->is_directory)
		notices_add(opening->notices, NOTICE_PARTIAL,
		            "%s: the files data.0, data.1, ... that hold its samples are missing", folder);
	for (int i = 0; i < count; i++) {
		if (!error)
			error = read_thread_file(opening, folder, entries[i]->d_name);
		free(entries[i]);
	}
	free((void *)entries);
	return error;
}

static struct error *open_header_file(struct opening *opening, const char *path, bool is_folder)
{
	struct recording *recording = opening->recording;
	if (is_folder) {
		opening->name = arena_format(&recording->source->arena, "%s/data", path);
		struct error *error = spool_open_regular(opening->name, &opening->file);
		if (error && error->errnum == ENOENT)
			return error_cure(
				error_prefix(error, "%s is a directory, but not one that 'perf record --threads' wrote",
			                     path),
				"name the recording in it");
		TRY(error);
	} else {
		opening->name = recording->path;
		struct error *error = spool_open(path, opening->name, &opening->file);
		if (error && error->errnum == ENOENT && !error->cure)
			return error_cure(error, "make a recording with 'hotfield record', or name the one to read");
		TRY(error);
	}
	VEC_PUSH(&recording->source->files, opening->file.descriptor);
	return window_open(&opening->start, file_part_slice(opening->file, 0, sizeof(struct file_header)),
	                   opening->name);
}

static struct error *read_all(struct opening *opening, const char *path)
{
	struct recording *recording = opening->recording;
	struct stat status;
	bool is_named = strcmp(path, "-") != 0;
	bool is_folder = is_named && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	recording->path = is_named ? arena_string(&recording->source->arena, path) : "standard input";
	TRY(open_header_file(opening, path, is_folder));
	TRY(check_magic(opening));
	uint64_t header_size = word_at((struct words){opening->start.bytes.bytes, 2}, 1);
	TRY(header_size == PIPE_HEADER_SIZE ? read_pipe(opening) : read_file(opening, header_size));
	if (!recording->events.count)
		return error_cure(error_new("%s: describes no event", opening->name),
		                  "it is truncated or damaged: record again");
	if (is_folder || (is_named && recording->source->is_directory)) {
		AUTO_FREE char *copy = string_copy(path);
		TRY(read_thread_files(opening, is_folder ? path : dirname(copy)));
	}
	scan_finish(recording);
	return NULL;
}

struct error *recording_open(const char *path, const struct workers *workers, struct notices *notices,
                             struct recording **result)
{
	AUTO_RECORDING struct recording *recording = memory_zeroed(1, sizeof(*recording));
	recording->arch = HOST_ARCH;
	recording->source = memory_zeroed(1, sizeof(*recording->source));
	recording->source->ids = TABLE_OF(struct event_id, id);
	recording->source->deferred = TABLE_OF(struct deferred_chain, key);
	recording->source->is_timed = true;
	recording->written_at = strcmp(path, "-") ? file_changed_at(path) : 0;
	*result = NULL;
	struct opening opening = {recording, workers, notices};
	struct error *error = read_all(&opening, path);
	window_close(&opening.start);
	TRY(error);
	*result = recording;
	recording = NULL;
	return NULL;
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;
	struct recording_source *source = recording->source;
	VEC_EACH (file, &source->files)
		close_descriptor(file);
	VEC_EACH (stream, &source->streams)
		VEC_FREE(&stream->chunks);
	VEC_FREE(&source->files);
	VEC_FREE(&source->streams);
	VEC_FREE(&source->layouts);
	table_free(&source->ids);
	table_free(&source->deferred);
	interner_free(&source->chains);
	interner_free(&source->strings);
	arena_free(&source->arena);
	free(source);
	VEC_FREE(&recording->events);
	VEC_FREE(&recording->changes);
	VEC_FREE(&recording->binaries);
	VEC_FREE(&recording->command_line);
	free(recording);
}
