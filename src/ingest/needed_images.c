#include "ingest/needed_images.h"

#include "process/walk.h"

struct worker_findings {
	struct table images, spaces;
};

static bool note_sample(void *context, const struct located_sample *located)
{
	struct worker_findings *findings = &((struct worker_findings *)context)[located->worker];
	table_add(&findings->spaces, &located->thread.space.space, NULL);
	if (located->mapping)
		((struct needed_image *)table_add(&findings->images, (const void *)&located->mapping->image, NULL))
			->samples++;
	return true;
}

struct table needed_images(const struct machine *machine, const struct workers *workers)
{
	AUTO_FREE struct worker_findings *findings = memory_zeroed(workers->count, sizeof(*findings));
	for (unsigned i = 0; i < workers->count; i++)
		findings[i] = (struct worker_findings){TABLE_OF(struct needed_image, image),
		                                       {sizeof(uint32_t), sizeof(uint32_t)}};
	machine_walk(machine, workers, "Finding the sampled binaries", note_sample, findings);
	AUTO_VEC VEC(uint32_t) spaces = {0};
	for (unsigned i = 0; i < workers->count; i++)
		for (size_t index = 0; index < findings[i].spaces.count; index++)
			VEC_PUSH(&spaces, *(const uint32_t *)table_at(&findings[i].spaces, index));
	AUTO_FREE bool *is_in_sampled = machine_mark_mappings(machine, spaces.items, spaces.count);
	struct table needed = TABLE_OF(struct needed_image, image);
	struct mapping_list mappings = machine_mappings(machine);
	VEC_EACH (mapping, &mappings) {
		uint64_t samples = 0;
		for (unsigned i = 0; i < workers->count; i++) {
			const struct needed_image *found =
				table_find(&findings[i].images, (const void *)&mapping->image);
			samples += found ? found->samples : 0;
		}
		if (samples || (mapping->is_executable && is_in_sampled[mapping - mappings.items] &&
		                !is_jit_dump_path(mapping->path)))
			((struct needed_image *)table_add(&needed, (const void *)&mapping->image, NULL))->samples =
				samples;
	}
	for (unsigned i = 0; i < workers->count; i++) {
		table_free(&findings[i].images);
		table_free(&findings[i].spaces);
	}
	return needed;
}
