#include "elf/inflate.h"

#include "base/vec.h"
#include "elf/elf_file.h"

#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <zstd.h>

enum { MEGABYTE = 1 << 20, HUGE_PAGE = 2 * MEGABYTE, XZ_MEMORY_LIMIT = 1 << 30, USUAL_RATIO = 4 };

typedef VEC(uint8_t) byte_vec;

static uint64_t inflated_limit(struct span packed)
{
	return MIN(ELF_INFLATED_LIMIT, (uint64_t)packed.size * INFLATION_RATIO_LIMIT + MEGABYTE);
}

/* Faulting in small pages costs a third as much as inflating into them. */
static void *allocate_for_filling(size_t size)
{
	void *memory = NULL;
	if (size < HUGE_PAGE)
		return malloc(size + 1);
	if (posix_memalign(&memory, HUGE_PAGE, size) == 0)
		madvise(memory, size - size % HUGE_PAGE, MADV_HUGEPAGE);
	return memory;
}

static struct libdeflate_decompressor *new_decompressor(void)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	if (!decompressor)
		memory_exhausted();
	return decompressor;
}

static bool inflate_exactly(uint32_t compression, struct span packed, void *inflated, size_t size)
{
	if (compression == SECTION_ZSTD)
		return ZSTD_decompress(inflated, size, packed.bytes, packed.size) == size;
	struct libdeflate_decompressor *decompressor = new_decompressor();
	enum libdeflate_result result =
		libdeflate_zlib_decompress(decompressor, packed.bytes, packed.size, inflated, size, NULL);
	libdeflate_free_decompressor(decompressor);
	return result == LIBDEFLATE_SUCCESS;
}

struct error *inflate_section(uint32_t compression, struct span packed, uint64_t size, void **inflated)
{
	if (compression != SECTION_ZLIB && compression != SECTION_ZSTD)
		return error_new("compression type %" PRIu32 " is not known", compression);
	if (size > inflated_limit(packed))
		return error_new("%zu bytes claim to inflate to %" PRIu64 ", which is past the limit", packed.size,
		                 size);
	void *memory = allocate_for_filling(size);
	if (!memory)
		return error_system(ENOMEM, "inflating %" PRIu64 " bytes", size);
	if (!inflate_exactly(compression, packed, memory, size)) {
		free(memory);
		return error_new("the compressed data is damaged");
	}
	*inflated = memory;
	return NULL;
}

/* Doubles the room; false at the limit. */
static bool grow(byte_vec *output, struct span packed)
{
	if (output->capacity >= inflated_limit(packed))
		return false;
	VEC_RESERVE(output, output->capacity - output->count + packed.size * USUAL_RATIO);
	return true;
}

static bool inflate_gzip(struct span packed, byte_vec *output)
{
	struct libdeflate_decompressor *decompressor = new_decompressor();
	enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;
	while (result == LIBDEFLATE_INSUFFICIENT_SPACE && grow(output, packed))
		result = libdeflate_gzip_decompress(decompressor, packed.bytes, packed.size, output->items,
		                                    output->capacity, &output->count);
	libdeflate_free_decompressor(decompressor);
	return result == LIBDEFLATE_SUCCESS;
}

static bool inflate_xz(struct span packed, byte_vec *output)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);
	stream.next_in = packed.bytes;
	stream.avail_in = packed.size;
	while (result == LZMA_OK && !stream.avail_out && grow(output, packed)) {
		stream.next_out = output->items + output->count;
		stream.avail_out = output->capacity - output->count;
		result = lzma_code(&stream, LZMA_FINISH);
		output->count = stream.total_out;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

static bool inflate_zstd(struct span packed, byte_vec *output)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_inBuffer input = {packed.bytes, packed.size, 0};
	size_t left = 1;
	while (stream && left && !ZSTD_isError(left) && output->count == output->capacity && grow(output, packed)) {
		ZSTD_outBuffer room = {output->items, output->capacity, output->count};
		left = ZSTD_decompressStream(stream, &room, &input);
		output->count = room.pos;
	}
	ZSTD_freeDStream(stream);
	return left == 0;
}

static const struct stream_format {
	const char *name, *magic;
	bool (*inflate)(struct span packed, byte_vec *output);
} stream_formats[] = {
	{"gzip", "\x1f\x8b", inflate_gzip},
	{"xz", "\3757zXZ", inflate_xz},
	{"zstd", "\x28\xb5\x2f\xfd", inflate_zstd},
};

static const struct stream_format *format_of(struct span packed)
{
	for (size_t i = 0; i < COUNT_OF(stream_formats); i++) {
		size_t length = strlen(stream_formats[i].magic);
		if (packed.size >= length && memcmp(packed.bytes, stream_formats[i].magic, length) == 0)
			return &stream_formats[i];
	}
	return NULL;
}

bool is_compressed_stream(struct span packed)
{
	return format_of(packed) != NULL;
}

struct error *inflate_stream(struct span packed, void **inflated, size_t *size)
{
	const struct stream_format *format = format_of(packed);
	byte_vec output = {0};
	if (!format)
		return error_new("is not compressed with gzip, xz or zstd");
	if (!format->inflate(packed, &output)) {
		VEC_FREE(&output);
		return error_new("its %s data is damaged, or inflates past the limit", format->name);
	}
	*inflated = output.items;
	*size = output.count;
	return NULL;
}
