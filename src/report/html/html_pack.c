#include "report/html/html_pack.h"

#include "base/memory.h"

#include <inttypes.h>
#include <libdeflate.h>

/* libdeflate's default. */
enum { DEFLATE_LEVEL = 6 };

void html_write_columns(FILE *out, const void *rows, size_t count, size_t row_size)
{
	const uint64_t *cells = rows;
	size_t width = row_size / sizeof(*cells);
	for (size_t column = 0; column < width; column++) {
		fputs(column ? "],[" : "[[", out);
		for (size_t row = 0; row < count; row++) {
			uint64_t cell = cells[row * width + column];
			if (row)
				fputc(',', out);
			if (column)
				fprintf(out, "%" PRIu64, cell);
			else
				fprintf(out, "%" PRId64, (int64_t)(cell - (row ? cells[(row - 1) * width] : 0)));
		}
	}
	fputs("]]\n", out);
}

static void write_base64(FILE *out, const uint8_t *bytes, size_t size)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (size_t at = 0; at < size; at += 3) {
		uint32_t group = 0;
		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (at + i < size ? bytes[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			fputc(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', out);
	}
}

void html_write_packed(FILE *out, const char *text, size_t size)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(DEFLATE_LEVEL);
	if (!compressor)
		memory_exhausted();
	size_t room = libdeflate_zlib_compress_bound(compressor, size);
	AUTO_FREE uint8_t *packed = memory_resize(NULL, room, 1);
	write_base64(out, packed, libdeflate_zlib_compress(compressor, text, size, packed, room));
	libdeflate_free_compressor(compressor);
}
