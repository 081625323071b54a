/* The compression formats that binaries come in. Nothing may grow past ELF_INFLATED_LIMIT, or by more than
 * INFLATION_RATIO_LIMIT times plus a megabyte. The caller frees what these return in `*inflated`. */
#pragma once
#include "base/cursor.h"
#include "base/error.h"

/* Deflate cannot pass 1,032; real sections and kernels stay below 100. */
enum { INFLATION_RATIO_LIMIT = 1100 };

enum section_compression { SECTION_ZLIB = 1, SECTION_ZSTD = 2 }; /* As in ch_type. */

MUST_CHECK struct error *inflate_section(uint32_t compression, struct span packed, uint64_t size, void **inflated);
/* Whether the bytes start a gzip, xz or zstd stream. */
bool is_compressed_stream(struct span packed);
/* Bytes after the stream's end are ignored. */
MUST_CHECK struct error *inflate_stream(struct span packed, void **inflated, size_t *size);
