/* Gets the library into the command. */
#pragma once
#include "base/notices.h"

/* The value for LD_PRELOAD, which the caller frees, or NULL where the command must not get the library. It says what
 * of the command's allocations cannot be seen; `is_explained` is then set if that is all of them. */
MUST_CHECK struct error *heap_preload_for(const char *command, struct notices *notices, char **value,
                                          bool *is_explained);
