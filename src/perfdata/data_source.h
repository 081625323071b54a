/* What memory-sampling hardware says of an access: union perf_mem_data_src. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct data_source_text {
	char text[96];
};

/* The level that served the access, as perf's `mem` column shows it: "L1 hit", "RAM hit", "N/A". */
struct data_source_text data_source_level(uint64_t source);
bool data_source_is_store(uint64_t source);
/* The line came from another core's cache, where it was modified. */
bool data_source_is_contended(uint64_t source);
