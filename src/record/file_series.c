#include "record/file_series.h"

#include "base/clock.h"
#include "base/compare_text.h"
#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STAMP_DIGITS = 16, STAMPS_A_SECOND = 100, STAMP_NANOSECONDS = NANOSECONDS_PER_SECOND / STAMPS_A_SECOND };

struct file_series {
	const struct record_request *request;
	char *path;
	uint64_t opened, last_stamp;
	VEC(char *) kept; /* The oldest first, where their number is limited. */
	bool is_busy, has_thread;
	pthread_t finisher;
	/* While it is busy, these and `kept` are the finisher's. */
	struct writer *writer;
	struct mappings *mappings;
	struct finished_file file;
	struct error *error;
};

/* They are never deleted: a name does not show that a file is this recorder's, or that nobody wants it. */
static void mention_earlier_files(const struct file_series *series, struct notices *notices)
{
	AUTO_FREE char *parent = path_folder(series->path), *start = string_format("%s.", basename(series->path));
	DIR *folder = opendir(parent);
	if (!folder)
		return;
	size_t count = 0;
	for (struct dirent *entry; (entry = readdir(folder));)
		count += starts_with(entry->d_name, start) &&
		         strspn(entry->d_name + strlen(start), "0123456789") == STAMP_DIGITS;
	closedir(folder);
	if (count)
		notices_add(notices, NOTICE_NOTE,
		            "--switch-max-files neither counts nor deletes what earlier runs left: %zu of %s.*", count,
		            series->path);
}

struct error *file_series_new(const struct record_request *request, struct notices *notices, struct file_series **made)
{
	struct file_series *series = *made = memory_zeroed(1, sizeof(*series));
	struct stat status = {.st_mode = S_IFREG};
	const char *path = request->path;
	stat(path, &status);
	bool has_slash = *path && path[strlen(path) - 1] == '/';
	series->request = request;
	series->path = S_ISDIR(status.st_mode) || has_slash ? string_format("%s%sperf.data", path, has_slash ? "" : "/")
	                                                    : string_copy(path);
	if (strcmp(path, "-") == 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return error_cure(error_new("--switch-output writes files, and '%s' is a pipe or a device", path),
		                  "name a file or a folder with -o");
	if (request->switching.most_files)
		mention_earlier_files(series, notices);
	return has_slash ? error_prefix(make_parent_folders(path, ACCESSPERMS), "cannot make a folder") : NULL;
}

static void join(struct file_series *series)
{
	if (series->has_thread)
		pthread_join(series->finisher, NULL);
	series->has_thread = false;
}

void file_series_free(struct file_series *series)
{
	if (!series)
		return;
	join(series);
	VEC_EACH (path, &series->kept)
		free(*path);
	VEC_FREE(&series->kept);
	error_free(series->error);
	free(series->file.path);
	free(series->path);
	free(series);
}

struct error *file_series_open(struct file_series *series, const struct recording_description *description,
                               struct writer **writer)
{
	const char *name = basename(series->path);
	/* The one before may still be being finished. */
	AUTO_FREE char *hidden = string_format("%.*s.%s.%u", (int)(name - series->path), series->path, name,
	                                       (unsigned)(series->opened++ % 2));
	return writer_open(hidden, description, writer);
}

/* Names rise even if the clock is set back. */
static char *next_name(struct file_series *series)
{
	series->last_stamp = MAX(series->last_stamp + 1, clock_now(CLOCK_REALTIME) / STAMP_NANOSECONDS);
	struct tm parts;
	char seconds[32];
	strftime(seconds, sizeof(seconds), "%Y%m%d%H%M%S",
	         gmtime_r(&(time_t){(time_t)(series->last_stamp / STAMPS_A_SECOND)}, &parts));
	return string_format("%s.%s%02u", series->path, seconds, (unsigned)(series->last_stamp % STAMPS_A_SECOND));
}

static struct error *publish(struct file_series *series)
{
	TRY(writer_complete(series->writer, &series->file.bytes));
	for (;;) {
		free(series->file.path);
		series->file.path = next_name(series);
		struct error *error = writer_publish_as(series->writer, series->file.path);
		if (!error || error->errnum != EEXIST)
			return error;
		error_free(error);
	}
}

/* Whatever collects the files may have taken it already. */
static void remove_oldest(struct file_series *series)
{
	VEC_PUSH(&series->kept, string_copy(series->file.path));
	if (series->kept.count <= series->request->switching.most_files)
		return;
	unlink(series->kept.items[0]);
	free(series->kept.items[0]);
	memmove(series->kept.items, series->kept.items + 1, --series->kept.count * sizeof(char *));
}

static void *finish_file(void *context)
{
	struct file_series *series = context;
	mappings_finish(series->mappings);
	series->error = publish(series);
	if (!series->error && series->request->switching.most_files)
		remove_oldest(series);
	mappings_free(series->mappings);
	writer_close(&series->writer);
	return NULL;
}

void file_series_finish(struct file_series *series, struct writer *writer, struct mappings *mappings, uint64_t samples)
{
	series->writer = writer;
	series->mappings = mappings;
	series->file.samples = samples;
	series->is_busy = true;
	series->has_thread = pthread_create(&series->finisher, NULL, finish_file, series) == 0;
	if (!series->has_thread)
		finish_file(series);
}

bool file_series_is_busy(const struct file_series *series)
{
	return series->is_busy;
}

struct error *file_series_collect(struct file_series *series, bool waits, struct record_summary *summary)
{
	if (waits)
		join(series);
	if (!series->is_busy || (series->has_thread && pthread_tryjoin_np(series->finisher, NULL) != 0))
		return NULL;
	struct error *error = series->error;
	series->is_busy = series->has_thread = false;
	series->error = NULL;
	TRY(error);
	summary->files++;
	summary->bytes += series->file.bytes;
	series->request->finished(series->request->context, &series->file);
	return NULL;
}
