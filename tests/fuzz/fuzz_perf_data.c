/* A recording: its records, the address spaces that they describe, and both ways to walk its samples. */
#include "fuzz.h"
#include "process/walk.h"

static bool visit(void *context, const struct located_sample *located)
{
	const struct sample *sample = located->sample;
	++*(uint64_t *)context;
	read_text(located->thread.comm);
	read_bytes(sample->user_stack);
	EXPECT(!located->mapping ||
	       (located->mapping->start.value <= sample->ip.value && sample->ip.value < located->mapping->end.value));
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_RECORDING struct recording *recording = NULL;
	if (!succeeded(recording_open(as_file((struct span){data, size}), &one_worker, NULL, &recording)))
		return 0;
	VEC_EACH (event, &recording->events)
		read_text(event->name);
	VEC_EACH (word, &recording->command_line)
		read_text(*word);
	struct image_set *images =
		image_set_new(&(struct image_search){.symfs = "root", .running_system = "root"}, NULL);
	struct machine *machine = machine_new(recording, images);
	uint64_t in_any_order = 0, in_order = 0;
	machine_walk(machine, &one_worker, NULL, visit, &in_any_order);
	machine_walk_in_order(machine, visit, &in_order);
	EXPECT(in_any_order == in_order);
	machine_free(machine);
	image_set_free(images);
	return 0;
}
