#include "base/output_file.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *write_error(const char *path)
{
	int cause = errno ? errno : EIO;
	struct error *error = error_system(cause, "cannot write %s", strcmp(path, "-") ? path : "standard output");
	if (cause == EPIPE)
		return error_cure(error, "let the reader take all of the output, or write to a file");
	if (cause == EFBIG)
		return error_cure(error, "raise the limit on a file's size (ulimit -f), or choose another path");
	return error_cure(error, cause == ENOSPC || cause == EDQUOT ? "free some space, or choose another path"
	                                                            : "choose a path that you may write to");
}

struct error *output_open(const char *path, struct output_file *output)
{
	return output_open_replacing(path, FILE_OTHER, output);
}

struct error *output_open_replacing(const char *path, enum file_kind kind, struct output_file *output)
{
	enum file_kind found = strcmp(path, "-") == 0 ? FILE_OTHER : file_kind_of(path);
	if (found != FILE_OTHER && found != kind)
		return error_cure(error_new("%s: writing it would overwrite a %s", path,
		                            found == FILE_RECORDING ? "recording" : "saved profile"),
		                  "name another file, or delete that one first; to read it, put -i before it");
	struct stat status;
	bool exists = stat(path, &status) == 0;
	/* Replace what a symbolic link points to, not the link. */
	char *resolved = exists && S_ISREG(status.st_mode) && strcmp(path, "-") != 0 ? realpath(path, NULL) : NULL;
	*output = (struct output_file){.path = resolved ? resolved : string_copy(path)};
	if (strcmp(path, "-") == 0) {
		output->stream = stdout;
	} else if (exists && !S_ISREG(status.st_mode)) {
		output->stream = fopen(path, "we");
	} else {
		output->scratch_path = string_format("%s.%d.part", output->path, gettid());
		output->stream = fopen(output->scratch_path, "wxe");
		if (output->stream && exists)
			fchmod(fileno(output->stream), status.st_mode & ACCESSPERMS);
	}
	if (output->stream)
		return NULL;
	struct error *error = write_error(path);
	output_discard(output);
	return error;
}

struct error *output_flush(struct output_file *output)
{
	return fflush(output->stream) != 0 || ferror(output->stream) ? write_error(output->path) : NULL;
}

struct error *output_commit(struct output_file *output)
{
	struct error *error = output_flush(output);
	if (!error && output->scratch_path) {
		bool closed = fclose(output->stream) == 0;
		output->stream = NULL;
		if (!closed || rename(output->scratch_path, output->path) != 0) {
			error = write_error(output->path);
			unlink(output->scratch_path);
		}
	}
	output_discard(output);
	return error;
}

void output_discard(struct output_file *output)
{
	if (output->stream && output->stream != stdout) {
		fclose(output->stream);
		if (output->scratch_path)
			unlink(output->scratch_path);
	}
	free(output->path);
	free(output->scratch_path);
	*output = (struct output_file){0};
}
