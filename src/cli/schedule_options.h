/* The options of `record` that say when: --duration, --duty-cycle, --switch-output and --switch-max-files. */
#pragma once
#include "cli/record_options.h"

MUST_CHECK struct error *read_schedule(struct invocation *invocation, const struct record_settings *settings,
                                       struct record_request *request);
