/* Writes perf.data: a file, or perf's pipe format where the path is "-", a pipe or a device.
 *
 * A file is written in place, so that a writer that is killed leaves every sample up to its last round.
 * An earlier file moves to PATH.old on writer_publish(), and moves back if the new one is not finished. */
#pragma once
#include "perfdata/encode.h"

struct written_event {
	const char *name;
	struct perf_event_attr attr;
	const uint64_t *ids; /* At least one. */
	size_t id_count;
};

/* What the header says. It must outlive the writer. Strings may be NULL. */
struct recording_description {
	const struct written_event *events;
	size_t event_count;
	const char *host_name, *kernel_release, *recorder_version, *arch_name;
	uint32_t cpus_configured, cpus_online;
	char *const *command_line; /* Or NULL. */
	int compression_level;     /* For zstd; 0 is none. */
};

struct writer;

#define AUTO_WRITER CLEANUP(writer_close)

MUST_CHECK struct error *writer_open(const char *path, const struct recording_description *description,
                                     struct writer **writer);
/* Gives the file its name. Until then nothing at the path has changed. */
MUST_CHECK struct error *writer_publish(struct writer *writer);
/* A failure to write shows at the end of the round. */
void writer_add(struct writer *writer, const struct perf_event_header *record);
/* Lists a binary in the table of build ids. */
void writer_add_binary(struct writer *writer, const struct recorded_binary *binary);
/* Promises that nothing older than the previous round's records will follow, and hands the bytes to the kernel. */
MUST_CHECK struct error *writer_end_round(struct writer *writer);
/* Writes all that is left, but gives the file no name. */
MUST_CHECK struct error *writer_complete(struct writer *writer, uint64_t *total_bytes);
/* After that, in place of the path that it was opened with. It fails with EEXIST where the name is taken. */
MUST_CHECK struct error *writer_publish_as(struct writer *writer, const char *path);
/* Completes it, and publishes it if that is still to do. */
MUST_CHECK struct error *writer_finish(struct writer *writer, uint64_t *total_bytes);
uint64_t writer_size(const struct writer *writer);
void writer_close(struct writer **writer);
