/* A recording all the way to a profile, with types and unwound stacks, which is then saved and read back. The binary
 * that the seeds name is sound. */
#include "fuzz.h"
#include "ingest/load.h"
#include "profile/saved.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = as_file((struct span){data, size});
	struct load_options options = {
		.inputs = &path,
		.input_count = 1,
		.ingest = {&(struct image_search){.symfs = "root", .running_system = "root"}, wants_to_save(),
	                   .workers = &one_worker},
	};
	AUTO_PROFILE struct profile *profile = NULL, *again = profile_new();
	if (!succeeded(profile_load(&options, &profile, NULL)))
		return 0;
	ask_everything(profile);
	AUTO_FREE char *bytes = NULL;
	size_t saved_size;
	FILE *out = open_memstream(&bytes, &saved_size);
	EXPECT(succeeded(profile_write(profile, out)) && fclose(out) == 0);
	EXPECT(succeeded(profile_read(again, "saved", (struct span){(uint8_t *)bytes, saved_size}, 0)));
	EXPECT(succeeded(profile_finish(again)) && again->tallies.count == profile->tallies.count);
	return 0;
}
