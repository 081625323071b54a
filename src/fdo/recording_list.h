/* The ways to name several recordings in one option. */
#pragma once
#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

typedef VEC(const char *) path_list;

/* Appends what `text` names: a path, paths joined by one of `separators`, or "@FILE" for a path on each line of FILE.
 * There, a relative path counts from the current folder or, if nothing is there, from FILE's. */
MUST_CHECK struct error *recording_list_add(path_list *paths, const char *text, const char *separators,
                                            struct arena *arena);
