/* Tells the files that hold samples by their first bytes, so that no other output replaces one. */
#pragma once
#include "base/cursor.h"

#define PERF_FILE_MAGIC "PERFILE2"
/* A frame that zstd skips, with 20 bytes: these words, then the version. */
#define SAVED_PROFILE_MAGIC "\x5e\x2a\x4d\x18\x14\0\0\0hotfield profile"

enum file_kind { FILE_OTHER, FILE_RECORDING, FILE_SAVED_PROFILE };

enum file_kind file_kind_of_bytes(struct span start);
/* FILE_OTHER too where it is not a regular file that can be read. */
enum file_kind file_kind_of(const char *path);
