#include "ingest/stack_locations.h"

#include <inttypes.h>
#include <stdio.h>

/* One image's locations. Its debug information has one lock, so a second thread would only wait. */
struct image_run {
	struct stack_location **locations;
	size_t count;
	struct arena arena;
};

struct naming {
	const struct stack_options *options;
	VEC(struct image_run) runs;
};

struct function_entry {
	struct {
		const struct image *image;
		const struct symbol *symbol;
		const char *name; /* Interned. */
		uint32_t is_inlined, is_kernel;
	} key;
};

uint32_t stack_locations_add(struct table *locations, struct location_key key)
{
	return (uint32_t)table_index(locations, table_add(locations, &key, NULL));
}

static int compare_images(struct image *a, struct image *b)
{
	if (!a || !b)
		return COMPARE(a != NULL, b != NULL);
	int order = strcmp(image_path(a), image_path(b));
	return order ? order : memcmp(image_build_id(a), image_build_id(b), sizeof(struct build_id));
}

static int compare_locations(const void *left, const void *right)
{
	const struct location_key *a = *(const struct location_key *const *)left;
	const struct location_key *b = *(const struct location_key *const *)right;
	int order = a->image == b->image ? 0 : compare_images(a->image, b->image);
	order = order ? order : COMPARE(a->address.value, b->address.value);
	return order ? order : COMPARE(a->is_linked * 2 + a->is_kernel, b->is_linked * 2 + b->is_kernel);
}

static void name_run(void *context, size_t index, __attribute__((unused)) unsigned worker)
{
	struct naming *naming = context;
	struct image_run *run = &naming->runs.items[index];
	for (size_t i = 0; i < run->count; i++) {
		const struct location_key *key = &run->locations[i]->key;
		run->locations[i]->named =
			frames_name(key->is_linked ? key->image : NULL, key->address, naming->options, &run->arena);
	}
}

static uint32_t known_function(struct table *known, const struct stack_function *function)
{
	struct function_entry entry = {
		{function->image, function->symbol, function->name, function->is_inlined, function->is_kernel}};
	return (uint32_t)table_index(known, table_add(known, &entry.key, NULL));
}

static uint32_t function_index(struct stacks *stacks, struct table *known, struct stack_function function)
{
	function.name = intern_string(&stacks->names, function.name);
	uint32_t index = known_function(known, &function);
	if (index == stacks->functions.count)
		VEC_PUSH(&stacks->functions, function);
	return index;
}

static void add_frames(struct stacks *stacks, struct table *functions, struct stack_location *location)
{
	const struct location_key *key = &location->key;
	const struct named_frames *named = &location->named;
	char address[sizeof("0x") + 16] = "";
	if (!named->symbol)
		snprintf(address, sizeof(address), "0x%016" PRIx64, key->address.value);
	location->first_frame = (uint32_t)stacks->frames.count;
	location->frame_count = (uint32_t)named->count;
	VEC_EACH (frame, named) {
		bool is_inlined = frame + 1 < named->items + named->count;
		struct stack_function function = {frame->name ? frame->name : address, key->image,
		                                  is_inlined ? NULL : named->symbol, is_inlined, key->is_kernel};
		VEC_PUSH(&stacks->frames,
		         (struct stack_frame){function_index(stacks, functions, function), named->symbol, key->address,
		                              frame->line, key->is_linked});
	}
}

void stack_locations_name(struct table *locations, const struct stack_options *options, const struct workers *workers,
                          struct stacks *stacks)
{
	AUTO_VEC VEC(struct stack_location *) sorted = {0};
	for (size_t i = 0; i < locations->count; i++)
		VEC_PUSH(&sorted, table_at(locations, i));
	VEC_SORT(&sorted, compare_locations);

	struct naming naming = {options};
	VEC_EACH (location, &sorted) {
		if (location == sorted.items || location[0]->key.image != location[-1]->key.image)
			VEC_PUSH(&naming.runs, (struct image_run){location});
		VEC_LAST(&naming.runs)->count++;
	}
	workers_run(workers, "Naming frames", naming.runs.count, name_run, &naming);

	AUTO_TABLE struct table functions = TABLE_OF(struct function_entry, key);
	VEC_EACH (function, &stacks->functions)
		known_function(&functions, function);
	VEC_EACH (location, &sorted)
		add_frames(stacks, &functions, *location);
	VEC_EACH (run, &naming.runs)
		arena_free(&run->arena);
	VEC_FREE(&naming.runs);
}
