/* The forms in which a view can be written. */
#pragma once

enum output_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV };

/* By `enum output_format`; NULL-terminated. */
extern const char *const output_format_names[];
