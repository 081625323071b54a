/* A binary's identity, from its NT_GNU_BUILD_ID note or from a recording. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BUILD_ID_LIMIT = 64, BUILD_ID_RECORDED_LIMIT = 20 };

struct build_id {
	uint8_t size; /* 0: there is none. Bytes past it are zero. */
	uint8_t bytes[BUILD_ID_LIMIT];
};

struct build_id_text {
	char hex[2 * BUILD_ID_LIMIT + 1];
};

/* Keeps the first BUILD_ID_LIMIT bytes. */
struct build_id build_id_from(const void *bytes, size_t size);
struct build_id_text build_id_text(const struct build_id *id);
/* Allows for perf, which cuts long ids to 20 bytes and, in old files, pads short ones with zeros. */
bool build_id_matches(const struct build_id *recorded, const struct build_id *actual);
