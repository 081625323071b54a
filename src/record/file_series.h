/* The files of --switch-output: PATH.YYYYMMDDhhmmsscc, by the time in UTC at which each ended. A file is written under
 * a hidden name. Another thread finishes it, since caching its binaries can take longer than the buffers last. */
#pragma once
#include "record/mappings.h"
#include "record/record.h"

struct file_series;

/* Free it after a failure too. */
MUST_CHECK struct error *file_series_new(const struct record_request *request, struct notices *notices,
                                         struct file_series **series);
void file_series_free(struct file_series *series);
MUST_CHECK struct error *file_series_open(struct file_series *series, const struct recording_description *description,
                                          struct writer **writer);
/* Takes the writer and the mappings. It must not be busy. */
void file_series_finish(struct file_series *series, struct writer *writer, struct mappings *mappings, uint64_t samples);
bool file_series_is_busy(const struct file_series *series);
/* If a file has been finished, or once it has, tells of it and adds it to the summary. */
MUST_CHECK struct error *file_series_collect(struct file_series *series, bool waits, struct record_summary *summary);
