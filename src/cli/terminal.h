/* Standard output and standard error: colour, the pager, progress and messages. */
#pragma once
#include "cli/options.h"

struct terminal {
	bool colours_output, colours_messages, may_page;
	bool output_started, progress_is_visible;
	double next_progress_time;
};

/* Also makes a closed pipe, a file-size limit, exhausted memory and a shrinking input end in a message. */
void terminal_open(struct terminal *terminal);
void terminal_configure(struct terminal *terminal, const struct common_settings *settings);
struct progress terminal_progress(struct terminal *terminal);
/* Flushes the output and waits for the pager. */
MUST_CHECK struct error *terminal_close(struct terminal *terminal);
/* Frees the error. */
void terminal_show_error(struct terminal *terminal, struct error *error);
