/* The options of `record` that say when: --duration, --duty-cycle, --switch-output and --switch-max-files. */
#pragma once
#include "cli/record_options.h"

/* In bytes, or 0 for what is no size. As in perf, "1M" is one and "1m" is not. */
uint64_t size_from(const char *text);
MUST_CHECK struct error *read_schedule(struct invocation *invocation, const struct record_settings *settings,
                                       struct record_request *request);
