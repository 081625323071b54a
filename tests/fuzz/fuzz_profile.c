/* A recording all the way to a profile, with types and unwound stacks. The binary that the seeds name is sound. */
#include "fuzz.h"
#include "query/histogram.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = as_file((struct span){data, size});
	struct histogram_options view = {0};
	for (enum sort_key key = 0; key < SORT_KEY_COUNT; key++)
		view.keys.items[view.keys.count++] = key;
	struct profile_options options = {
		.inputs = &path,
		.input_count = 1,
		.search = &(struct image_search){.symfs = "root", .running_system = "root"},
		.wants = sort_keys_wants(&view.keys),
		.workers = &one_worker,
	};
	options.wants.stacks = true;
	AUTO_PROFILE struct profile *profile = NULL;
	if (!succeeded(profile_load(&options, &profile)))
		return 0;
	for (uint32_t event = 0; event < profile->events.count; event++) {
		AUTO_HISTOGRAM struct histogram histogram = histogram_build(profile, event, &view);
		histogram_order(&histogram, false, 0);
		uint64_t samples = 0;
		VEC_EACH (row, &histogram.shown)
			samples += histogram_row(&histogram, *row)->self.samples;
		EXPECT(samples == profile->events.items[event].total.samples);
	}
	return 0;
}
