#include "profile/wants.h"

#include <stddef.h>

struct profile_wants wants_joined(struct profile_wants wants, struct profile_wants more)
{
	for (size_t at = 0; at < offsetof(struct profile_wants, typedefs); at++)
		((uint8_t *)&wants)[at] |= ((const uint8_t *)&more)[at];
	return wants;
}

struct profile_wants wants_implied(struct profile_wants wants)
{
	wants.addresses |= wants.outlines;
	wants.times |= wants.addresses || wants.quanta;
	wants.layouts |= wants.addresses;
	wants.cpus |= wants.addresses;
	wants.data_sources |= wants.addresses;
	wants.threads |= wants.times;
	wants.labels |= wants.threads || wants.hosts;
	wants.commands |= wants.labels;
	wants.disassembly |= wants.explanations;
	wants.lines |= wants.explanations;
	wants.types |= wants.layouts || wants.disassembly || wants.owners;
	wants.instructions |= wants.types;
	wants.stacks |= wants.frames;
	return wants;
}

struct profile_wants wants_to_save(void)
{
	return wants_implied((struct profile_wants){.outlines = true,
	                                            .lines = true,
	                                            .owners = true,
	                                            .frames = true,
	                                            .sampled_places = true,
	                                            .all_typedefs = true,
	                                            .stack_options = {.inlines = true, .lines = true}});
}
