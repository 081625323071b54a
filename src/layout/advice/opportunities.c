/* Changes beyond the order of fields. They need new code, so each is described, with its evidence and its bound. */
#include "base/hash.h"
#include "layout/advice/proposals.h"
#include "query/heap_summary.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* glibc's malloc adds a header, and it and the other allocators round small sizes up to this step. */
enum { MALLOC_HEADER = 8, SIZE_CLASS_STEP = 16, SMALLEST_CHUNK = 32, SMALL_OBJECT_LIMIT = 1024, FIELDS_NAMED = 12 };
/* Both steps of a chain miss the cache only if neither has less than this share of the other's samples. */
static const double least_share_of_chain = 0.1;
/* An access with this share of its function's samples waits for memory; one that hits the cache gets far less. */
static const double least_share_of_function = 0.2;

/* An object that lives longer is no temporary; data that is larger would push the object's fields out of the cache. */
enum { SHORT_LIFE_NANOSECONDS = 1000000, INLINE_SIZE_LIMIT = 256 };

struct hot_spot {
	uint64_t samples, most_samples;
	const struct site *site; /* The most sampled. */
};

const char *opportunity_kind_key(enum opportunity_kind kind)
{
	static const char *const keys[] = {"inline", "shrink", "prefetch", "pool"};
	return keys[kind];
}

static void spot_add(struct hot_spot *spot, const struct usage *usage, size_t site)
{
	spot->samples += usage->site_samples[site];
	if (usage->site_samples[site] > spot->most_samples) {
		spot->most_samples = usage->site_samples[site];
		spot->site = &usage->profile->sites.items[site];
	}
}

static void add_if_worthwhile(struct advice *all, struct opportunity found)
{
	if (100 * found.saved_samples >= all->percent_limit * (double)all->samples)
		VEC_PUSH(&all->opportunities, found);
}

static void add_opportunity(struct advice *all, struct opportunity found, const struct site *site)
{
	const struct function *function =
		profile_function(all->profile, all->profile->locations.items[site->charged].function);
	/* The change is made where the program calls memcmp(), not in it. */
	found.function = site->own_frame.at.file ? site->own_frame.name : function ? function->label : NULL;
	found.line = site->own_frame.at.file ? site->own_frame.at : site->own_line;
	add_if_worthwhile(all, found);
}

static double percent(const struct advice *all, uint64_t samples)
{
	return 100 * (double)samples / (double)all->samples;
}

static uint64_t chunk_size(uint64_t size)
{
	return MAX(rounded_up(size + MALLOC_HEADER, SIZE_CLASS_STEP), SMALLEST_CHUNK);
}

void find_smaller_class(const struct usage *usage, const struct movable_record *record, struct advice *all)
{
	const struct type *type = record->usage->type;
	struct proposed_layout tight = layout_without_holes(record, &all->arena);
	uint64_t before = chunk_size(type->size), after = chunk_size(tight.size);
	const char *whose = "glibc's malloc";
	if (after == before) {
		before = rounded_up(type->size, SIZE_CLASS_STEP);
		after = rounded_up(tight.size, SIZE_CLASS_STEP);
		whose = "an allocator without headers";
	}
	if (after >= before || type->size > SMALL_OBJECT_LIMIT || record->ends_open || record->usage->nested_samples)
		return;
	const char *order = "";
	for (size_t i = 0; i < MIN(tight.members.count, FIELDS_NAMED); i++)
		if (tight.members.items[i].member->name)
			order = arena_format(&all->arena, "%s%s%s", order, *order ? ", " : "",
			                     tight.members.items[i].member->name);
	struct hot_spot spot = {0};
	for (size_t site = 0; site < usage->profile->sites.count; site++)
		if (usage->site_samples[site] &&
		    type_same(profile_answer(usage->profile, usage->profile->sites.items[site].folded)->type, type))
			spot_add(&spot, usage, site);
	struct opportunity found = {OPPORTUNITY_SHRINK,
	                            type_name(type),
	                            arena_format(&all->arena,
	                                         "Fill its holes: declare its members by falling alignment (%s%s).",
	                                         order, tight.members.count > FIELDS_NAMED ? ", ..." : ""),
	                            arena_format(&all->arena,
	                                         "It would shrink from %" PRIu64 " to %" PRIu64
	                                         " bytes, and each object from %s from %" PRIu64 " to %" PRIu64 ".",
	                                         type->size, tight.size, whose, before, after),
	                            spot.samples,
	                            (double)spot.samples * (1 - (double)after / (double)before)};
	if (spot.site)
		add_opportunity(all, found, spot.site);
}

/* Data outside any record is named by the member that points to it. */
static struct hot_spot samples_of_pointee(const struct usage *usage, const char *name)
{
	struct hot_spot spot = {0};
	for (size_t site = 0; site < usage->profile->sites.count; site++) {
		const struct attribution *folded =
			profile_answer(usage->profile, usage->profile->sites.items[site].folded);
		if (usage->site_samples[site] && folded->kind == ATTRIBUTION_SCALAR && strcmp(folded->name, name) == 0)
			spot_add(&spot, usage, site);
	}
	return spot;
}

static uint64_t samples_of_visits_to(const struct record_usage *record, uint32_t member)
{
	uint64_t samples = 0;
	VEC_EACH (visit, &record->visits) {
		float chance = 0;
		VEC_EACH (use, &visit->uses)
			chance = use->member == member ? MAX(chance, use->chance) : chance;
		samples += (uint64_t)(chance * (float)visit->samples);
	}
	return samples;
}

struct size_range {
	uint64_t smallest, largest; /* Zeros where they are not known. */
};

static const char *sizes_text(struct size_range sizes, struct arena *arena)
{
	return sizes.smallest == sizes.largest
	               ? arena_format(arena, "%" PRIu64 " bytes", sizes.largest)
	               : arena_format(arena, "%" PRIu64 " to %" PRIu64 " bytes", sizes.smallest, sizes.largest);
}

static struct size_range sizes_of_pointee(const struct profile *profile, const char *name)
{
	struct size_range sizes = {0};
	VEC_EACH (tally, &profile->tallies) {
		const struct allocation *made =
			tally->allocation == NO_ID ? NULL : &profile->allocations.items[tally->allocation];
		if (made && made->largest &&
		    strcmp(profile_answer(profile, profile->sites.items[tally->site].folded)->name, name) == 0)
			sizes = (struct size_range){sizes.largest ? MIN(sizes.smallest, made->smallest)
			                                          : made->smallest,
			                            MAX(sizes.largest, made->largest)};
	}
	return sizes;
}

static const char *chain_proposal(const char *member, struct size_range sizes, struct advice *all)
{
	static const char cache_it[] = "hash or first bytes beside the pointer";
	if (!sizes.largest)
		return arena_format(
			&all->arena, "If what %s points to is small, store it inside the object; or keep its %s.%s",
			member, cache_it, profile_has_heap(all->profile) ? "" : " 'record --heap' shows its sizes.");
	return arena_format(&all->arena, "What %s points to lies in blocks of %s: %skeep its %s.", member,
	                    sizes_text(sizes, &all->arena),
	                    sizes.smallest <= INLINE_SIZE_LIMIT ? "store it inside the object, or " : "", cache_it);
}

void find_chains(const struct usage *usage, const struct record_usage *record, struct advice *all)
{
	struct member_list members = type_members(record->type);
	for (uint32_t i = 0; i < members.count; i++) {
		if (!members.items[i].name || type_resolve(members.items[i].type)->kind != TYPE_POINTER)
			continue;
		const char *name =
			arena_format(&all->arena, "%s.%s[]", type_bare_name(record->type), members.items[i].name);
		struct hot_spot pointee = samples_of_pointee(usage, name);
		uint64_t own = samples_of_visits_to(record, i);
		struct size_range sizes =
			pointee.samples ? sizes_of_pointee(usage->profile, name) : (struct size_range){0};
		/* Where nearly all samples are the pointee's, it is probably an array, unless it is known to be small.
		 */
		bool is_small = sizes.largest && sizes.largest <= INLINE_SIZE_LIMIT;
		if (!pointee.samples || (double)pointee.samples < least_share_of_chain * (double)own ||
		    (!is_small && (double)own < least_share_of_chain * (double)pointee.samples))
			continue;
		struct opportunity found = {
			OPPORTUNITY_INLINE,
			name,
			chain_proposal(members.items[i].name, sizes, all),
			arena_format(&all->arena,
		                     "Two misses follow one another: %.1f%% of the samples wait for the object, and "
		                     "%.1f%% for its %s.",
		                     percent(all, own), percent(all, pointee.samples), members.items[i].name),
			pointee.samples,
			(double)pointee.samples};
		add_opportunity(all, found, pointee.site);
	}
}

struct code_place {
	uint64_t function, address;
};

struct placed_spot {
	struct code_place place; /* With address 0, the whole function. */
	struct hot_spot spot;
};

/* The accesses of one loop to one object. */
struct foreseen_object {
	uint64_t key;
	struct hot_spot spot;
	const struct outlined_access *access;
};

static struct table samples_by_place(const struct usage *usage)
{
	struct table spots = TABLE_OF(struct placed_spot, place);
	for (size_t site = 0; site < usage->profile->sites.count; site++) {
		const struct code_location *location =
			&usage->profile->locations.items[usage->profile->sites.items[site].charged];
		uint32_t function = profile_whole_function(usage->profile, location->function);
		for (uint64_t is_exact = 0; usage->site_samples[site] && is_exact <= 1; is_exact++) {
			struct placed_spot *placed = table_add(
				&spots, &(struct code_place){function, is_exact * location->address.value}, NULL);
			spot_add(&placed->spot, usage, site);
		}
	}
	return spots;
}

void find_prefetches(const struct usage *usage, struct advice *all)
{
	const struct profile *profile = usage->profile;
	AUTO_TABLE struct table spots = samples_by_place(usage), objects = TABLE_OF(struct foreseen_object, key);
	VEC_EACH (access, &profile->accesses) {
		const struct placed_spot *placed =
			table_find(&spots, &(struct code_place){access->function, access->address.value});
		if (!access->is_foreseeable || access->answer == NO_ID || !placed)
			continue;
		uint64_t key = hash_mix(hash_mix(access->function, profile->blocks.items[access->block].loop),
		                        access->pointer);
		struct foreseen_object *object = table_add(&objects, &key, NULL);
		object->spot.samples += placed->spot.samples;
		if (placed->spot.samples > object->spot.most_samples) {
			object->spot.most_samples = placed->spot.samples;
			object->spot.site = placed->spot.site;
			object->access = access;
		}
	}
	for (size_t i = 0; i < objects.count; i++) {
		const struct foreseen_object *object = table_at(&objects, i);
		const struct attribution *answer = profile_answer(profile, object->access->answer);
		const struct record_usage *record = usage_of(usage, answer->type);
		const struct placed_spot *function = table_find(&spots, &(struct code_place){object->access->function});
		if (!record || stays_in_cache(record) ||
		    (double)object->spot.samples < least_share_of_function * (double)function->spot.samples)
			continue;
		struct opportunity found = {
			OPPORTUNITY_PREFETCH,
			type_name(answer->type),
			arena_format(&all->arena,
		                     "Prefetch the %s of the object that the loop will reach about 8 rounds later.",
		                     answer->field),
			arena_format(&all->arena,
		                     "The loop finds each object through an array that it reads in order, and then "
		                     "waits for it: %.0f%% of the function's samples.",
		                     100 * (double)object->spot.samples / (double)function->spot.samples),
			object->spot.samples,
			(double)object->spot.samples};
		add_opportunity(all, found, object->spot.site);
	}
}

static void find_pool(const struct heap_group *site, double samples_per_period, struct advice *all)
{
	const struct heap_figures *figures = &site->figures;
	uint64_t lifetime;
	if (site->first->kind != ALLOCATION_SITE || !heap_typical_lifetime(figures, &lifetime) ||
	    lifetime > SHORT_LIFE_NANOSECONDS)
		return;
	double samples = samples_per_period * (double)(figures->allocating.period + figures->freeing.period);
	add_if_worthwhile(
		all,
		(struct opportunity){
			OPPORTUNITY_POOL, arena_string(&all->arena, allocation_type_label(site->first, &all->arena)),
			figures->smallest == figures->largest
				? "Keep freed objects in a pool, and use them again."
				: "Take these objects from an arena, or use one buffer again.",
			arena_format(&all->arena,
	                             "It allocates %" PRIu64
	                             " objects of %s, which typically live under %.0f us; %" PRIu64
	                             " live at the peak.",
	                             figures->allocations,
	                             sizes_text((struct size_range){figures->smallest, figures->largest}, &all->arena),
	                             floor((double)lifetime / 1e3) + 1, figures->peak_objects),
			(uint64_t)samples, samples, site->first->function, site->first->line});
}

void find_pools(const struct advice_request *request, struct advice *all)
{
	VEC_EACH (slice, &request->selected->events) {
		if (!profile_has_heap(all->profile) || request->type_name || !slice->total.period ||
		    !request->events[slice - request->selected->events.items])
			continue;
		AUTO_HEAP_SUMMARY struct heap_summary heap = heap_summarise(slice);
		VEC_EACH (type, &heap.all.parts)
			VEC_EACH (site, &type->parts)
				find_pool(site, (double)slice->total.samples / (double)slice->total.period, all);
	}
}
