/* A saved profile, through every view. An input without the header is taken for the protobuf inside one, which zstd's
 * checksum would otherwise keep the fuzzer from changing. */
#include "base/own_files.h"
#include "fuzz.h"
#include "profile/saved.h"

#include <zstd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum { MAGIC_SIZE = sizeof(SAVED_PROFILE_MAGIC) - 1, HEADER_SIZE = MAGIC_SIZE + sizeof(uint32_t) };
	struct span file = {data, size};
	AUTO_FREE uint8_t *wrapped = memory_resize(NULL, HEADER_SIZE + ZSTD_compressBound(size), 1);
	if (file_kind_of_bytes(file) != FILE_SAVED_PROFILE) {
		memcpy(wrapped, SAVED_PROFILE_MAGIC, MAGIC_SIZE);
		memcpy(wrapped + MAGIC_SIZE, &(uint32_t){SAVED_PROFILE_VERSION}, sizeof(uint32_t));
		file = (struct span){wrapped,
		                     HEADER_SIZE + ZSTD_compress(wrapped + HEADER_SIZE, ZSTD_compressBound(size), data,
		                                                 size, ZSTD_minCLevel())};
	}
	AUTO_PROFILE struct profile *profile = profile_new();
	if (succeeded(profile_read(profile, "input", file, 0)) && succeeded(profile_finish(profile)))
		ask_everything(profile);
	return 0;
}
