/* Binaries, functions and locations. */
#include "code/cfg.h"
#include "image/source_lines.h"
#include "ingest/frame_names.h"
#include "ingest/freeze/freezer.h"

/* The caller frees it. */
static char *key_of(struct image *image)
{
	const struct build_id *id = image_build_id(image);
	return id->size ? string_copy(build_id_text(id).hex) : string_format("path %s", image_path(image));
}

struct image *ingest_image_of(const struct ingest *ingest, const struct binary *binary)
{
	VEC_EACH (site, &ingest->sites) {
		if (!site->image || (site != ingest->sites.items && site->image == site[-1].image))
			continue;
		AUTO_FREE char *key = key_of(site->image);
		if (strcmp(key, binary->key) == 0)
			return site->image;
	}
	return NULL;
}

static void note_problem(struct profile *profile, uint32_t id, struct image *image)
{
	struct binary *binary = &profile->binaries.items[id];
	const struct error *problem = binary->problem ? NULL : image_binary_problem(image) ?: image_debug_problem(image);
	if (!problem)
		return;
	binary->problem = intern_string(&profile->texts, problem->message);
	binary->cure = problem->cure ? intern_string(&profile->texts, problem->cure) : NULL;
}

uint32_t freeze_binary(struct freezer *freezer, struct image *image)
{
	struct frozen_key known = {image, TABLE_BINARIES};
	uint32_t id;
	if (freezer_knows(freezer, known, &id))
		return id;
	AUTO_FREE char *key = key_of(image);
	struct binary row = {key,
	                     NO_ID,
	                     image_path(image),
	                     image_name(image),
	                     image_build_id(image)->size ? key : NULL,
	                     .is_file = image_kind(image) == IMAGE_FILE};
	id = profile_add(freezer->profile, TABLE_BINARIES, &row);
	for (size_t i = 0; image_recorded_path(image, i); i++)
		profile_add(freezer->profile, TABLE_BINARY_PATHS,
		            &(struct binary_path){id, image_recorded_path(image, i)});
	/* A saved row must not depend on which of the binary's code happened to be sampled. */
	if (freezer->ingest->wants.sampled_places)
		note_problem(freezer->profile, id, image);
	return freezer_remember(freezer, known, id);
}

void freeze_binary_ranks(struct freezer *freezer)
{
	for (size_t i = 0; i < freezer->ingest->mapped_images.count; i++) {
		const struct mapped_image *mapped = table_at(&freezer->ingest->mapped_images, i);
		uint32_t id;
		if (freezer_knows(freezer, (struct frozen_key){mapped->image, TABLE_BINARIES}, &id) && id != NO_ID)
			freezer->profile->binaries.items[id].rank = mapped->position;
	}
	VEC_EACH (site, &freezer->ingest->sites)
		if (site->image && site->attribution && reason_lies_with_binary(site->attribution->reason))
			note_problem(freezer->profile, freeze_binary(freezer, site->image), site->image);
}

uint32_t freeze_function(struct freezer *freezer, struct image *image, const struct symbol *symbol)
{
	struct frozen_key known = {symbol, TABLE_FUNCTIONS};
	uint32_t id;
	if (freezer_knows(freezer, known, &id))
		return id;
	const struct symbol *whole = freezer->ingest->wants.instructions ? cfg_function_of(image, symbol) : symbol;
	/* Crafted names could make a part of a part. */
	bool is_part = whole != symbol && cfg_function_of(image, whole) == whole;
	struct function row = {freeze_binary(freezer, image), symbol->range.start, symbol->name,
	                       image_symbol_label(image, symbol),
	                       is_part ? freeze_function(freezer, image, whole) : NO_ID};
	return freezer_remember(freezer, known, profile_add(freezer->profile, TABLE_FUNCTIONS, &row));
}

/* One image's locations. Its debug information has one lock, so a second thread would only wait. */
struct image_run {
	struct image *image;
	VEC(uint32_t) locations;
	struct arena arena;
	bool has_lines;
};

struct naming {
	const struct ingest *ingest;
	struct table runs;
	struct named_frames *named; /* For each location. */
};

static void name_run(void *context, size_t index, __attribute__((unused)) unsigned worker)
{
	struct naming *naming = context;
	const struct profile_wants *wants = &naming->ingest->wants;
	struct image_run *run = table_at(&naming->runs, index);
	VEC_EACH (id, &run->locations) {
		const struct live_location *location = table_at(&naming->ingest->locations, *id);
		struct stack_options options = {location->wants_frames && wants->stack_options.inlines,
		                                location->wants_line || (location->wants_frames &&
		                                                         (wants->lines || wants->stack_options.lines))};
		naming->named[*id] = frames_name(run->image, location->key.address, &options, &run->arena);
		run->has_lines |= options.lines;
	}
	run->has_lines = run->has_lines && image_has_lines(run->image);
}

static void name_locations(struct naming *naming)
{
	const struct table *locations = &naming->ingest->locations;
	for (uint32_t id = 0; id < locations->count; id++) {
		const struct live_location *location = table_at(locations, id);
		if (!location->key.is_linked)
			continue;
		struct image_run *run = table_add(&naming->runs, &location->key.image, NULL);
		VEC_PUSH(&run->locations, id);
	}
	workers_run(naming->ingest->workers, "Naming frames", naming->runs.count, name_run, naming);
}

static void freeze_segment(struct freezer *freezer, const struct location_key *location)
{
	const struct elf_file *file = location->is_linked ? image_binary(location->image) : NULL;
	const struct elf_segment *segment = file ? elf_segment_at(file, location->address) : NULL;
	struct frozen_key known = {segment, TABLE_SEGMENTS};
	uint32_t id;
	if (freezer_knows(freezer, known, &id))
		return;
	struct segment row = {freeze_binary(freezer, location->image), segment->address, segment->memory_size,
	                      segment->offset};
	freezer_remember(freezer, known, profile_add(freezer->profile, TABLE_SEGMENTS, &row));
}

static void freeze_location(struct freezer *freezer, const struct live_location *location, struct named_frames named)
{
	const struct location_key *key = &location->key;
	uint32_t inlined[INLINED_FRAMES_LIMIT];
	struct code_location row = {freeze_binary(freezer, key->image),
	                            key->address,
	                            key->is_linked,
	                            key->is_kernel,
	                            freeze_function(freezer, key->image, named.symbol),
	                            named.count ? named.items->line : (struct source_line){0},
	                            {inlined},
	                            named.count ? named.items[named.count - 1].first_line : 0};
	for (const struct named_frame *frame = named.items; row.inlined.count + 1 < named.count; frame++)
		inlined[row.inlined.count++] =
			profile_add(freezer->profile, TABLE_INLINED_CALLS,
		                    &(struct inlined_call){frame->name, frame[1].line, frame->first_line});
	profile_add(freezer->profile, TABLE_LOCATIONS, &row);
	if (location->wants_frames)
		freeze_segment(freezer, key);
}

void freeze_locations(struct freezer *freezer)
{
	const struct table *locations = &freezer->ingest->locations;
	AUTO_FREE struct named_frames *named = memory_zeroed(locations->count, sizeof(*named));
	struct naming naming = {freezer->ingest, TABLE_OF(struct image_run, image), named};
	name_locations(&naming);
	VEC_RESERVE(&freezer->profile->locations, locations->count);
	for (size_t id = 0; id < locations->count; id++)
		freeze_location(freezer, table_at(locations, id), named[id]);
	for (size_t i = 0; i < naming.runs.count; i++) {
		struct image_run *run = table_at(&naming.runs, i);
		uint32_t binary = freeze_binary(freezer, run->image);
		freezer->profile->binaries.items[binary].has_lines = run->has_lines;
		VEC_FREE(&run->locations);
		arena_free(&run->arena);
	}
	table_free(&naming.runs);
}
