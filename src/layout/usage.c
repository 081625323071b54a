/* Which records have samples, which threads use each member, and where the objects lie in their cache lines. */
#include "layout/usage.h"

#include "profile/hot_types.h"

#include <sys/param.h>

/* A thread counts for a member with this many samples, so that setting an object up is not taken for using it. */
enum { LEAST_THREAD_SAMPLES = 3 };

static bool has_long_array(const struct attribution *attribution, uint32_t first_step, uint32_t line_size)
{
	for (uint32_t i = first_step + 1; i < attribution->step_count; i++) {
		uint64_t size = attribution->steps[i - 1].type->size;
		if (!attribution->steps[i].member && size > line_size)
			return true;
	}
	return false;
}

size_t accessed_records(const struct attribution *attribution, uint32_t line_size,
                        struct accessed_record records[FIELD_DEPTH_LIMIT])
{
	size_t count = 0;
	bool is_element = false;
	for (uint32_t i = 0;
	     attribution->kind == ATTRIBUTION_FIELD && i < MIN(attribution->step_count, FIELD_DEPTH_LIMIT); i++) {
		const struct field_step *step = &attribution->steps[i];
		const struct type *record = i ? step[-1].type : attribution->type;
		is_element |= !step->member && attribution->is_indexed;
		if (!step->member || (i && step[-1].member && !step[-1].member->name && !step[-1].member->is_base))
			continue;
		struct member_use use = {
			.member = (uint32_t)(step->member - type_members(record).items),
			.offset = attribution->offset > step->offset ? attribution->offset - step->offset : 0,
			.size = step->member->bit_size ? (uint32_t)member_bytes(step->member)
		                                       : MAX(attribution->width, 1),
			.is_scattered = attribution->is_indexed && has_long_array(attribution, i, line_size),
		};
		records[count++] = (struct accessed_record){record, i ? step[-1].offset : 0, use, is_element};
	}
	return count;
}

struct record_usage *usage_of(const struct usage *usage, const struct type *type)
{
	uint64_t identity = type_identity(type);
	struct record_usage *record = table_find(&usage->records, &identity);
	return record && type_members(record->type).count == type_members(type).count ? record : NULL;
}

static size_t records_of_site(const struct usage *usage, size_t site, struct accessed_record *records)
{
	return accessed_records(usage->profile->sites.items[site].folded, usage->profile->cache_line_size, records);
}

static void choose_records(struct usage *usage, const struct advice_request *request)
{
	AUTO_TABLE struct table all = TABLE_OF(struct record_usage, identity);
	for (size_t site = 0; site < usage->profile->sites.count; site++) {
		struct accessed_record records[FIELD_DEPTH_LIMIT];
		size_t count = usage->site_samples[site] ? records_of_site(usage, site, records) : 0;
		for (size_t i = 0; i < count; i++) {
			uint64_t identity = type_identity(records[i].type);
			struct record_usage *record = table_add(&all, &identity, NULL);
			record->type = record->type ? record->type : records[i].type;
			record->samples += usage->site_samples[site];
		}
	}
	double least = request->percent_limit / 100 * (double)usage->profile->events.items[usage->event].total.samples;
	for (size_t i = 0; i < all.count; i++) {
		struct record_usage *record = table_at(&all, i);
		if (request->type_name ? !type_name_matches(type_name(record->type), request->type_name)
		                       : (double)record->samples < least)
			continue;
		record->threads = ARENA_NEW(usage->arena, struct member_threads, type_members(record->type).count);
		*(struct record_usage *)table_add(&usage->records, record, NULL) = *record;
	}
}

struct thread_use {
	struct thread_use_key {
		struct member_threads *member;
		uint64_t thread;
	} key;
	uint64_t samples, writes;
};

static void find_threads(struct usage *usage)
{
	AUTO_TABLE struct table uses = TABLE_OF(struct thread_use, key);
	VEC_EACH (tally, &usage->profile->tallies) {
		struct accessed_record records[FIELD_DEPTH_LIMIT];
		bool counts = tally->event == usage->event && tally->thread != NO_THREAD;
		size_t count = counts ? records_of_site(usage, tally->site, records) : 0;
		for (size_t i = 0; i < count; i++) {
			struct record_usage *record = usage_of(usage, records[i].type);
			if (!record)
				continue;
			struct thread_use_key key = {&record->threads[records[i].use.member], tally->thread};
			struct thread_use *use = table_add(&uses, &key, NULL);
			use->samples += tally->counts.samples;
			use->writes +=
				usage->profile->sites.items[tally->site].folded->writes ? tally->counts.samples : 0;
			uint64_t bit = UINT64_C(1) << tally->thread % 64;
			key.member->users |= use->samples >= LEAST_THREAD_SAMPLES ? bit : 0;
			key.member->writers |= use->writes >= LEAST_THREAD_SAMPLES ? bit : 0;
		}
	}
}

bool members_conflict(const struct record_usage *record, size_t one, size_t other)
{
	struct member_threads a = record->threads[one], b = record->threads[other];
	return (a.writers && b.users && !(a.writers & b.users)) || (b.writers && a.users && !(b.writers & a.users));
}

struct site_addresses {
	const struct site *site;
	uint64_t at_step[START_STEPS]; /* Where the outermost record starts. */
	uint64_t distinct[FEW_OBJECTS + 1];
	unsigned distinct_count;
};

struct address_walk {
	const struct usage *usage;
	struct table sites;
};

static unsigned step_of(uint64_t address, uint32_t line_size)
{
	return (unsigned)(address % line_size * START_STEPS / line_size);
}

static bool note_address(void *context, const struct located_sample *located)
{
	struct address_walk *walk = context;
	const struct profile *profile = walk->usage->profile;
	const struct site *site = profile_site_of(profile, located);
	runtime_addr address;
	if (!site || site->folded->kind != ATTRIBUTION_FIELD || !site_data_address(site, located, &address))
		return true;
	struct site_addresses *seen = table_add(&walk->sites, &site, NULL);
	seen->at_step[step_of(address.value - site->attribution->offset, profile->cache_line_size)]++;
	for (unsigned i = 0; i < seen->distinct_count; i++)
		if (seen->distinct[i] == address.value)
			return true;
	if (seen->distinct_count <= FEW_OBJECTS)
		seen->distinct[seen->distinct_count++] = address.value;
	return true;
}

static void add_addresses(struct usage *usage, const struct site_addresses *seen)
{
	uint32_t line_size = usage->profile->cache_line_size;
	struct accessed_record records[FIELD_DEPTH_LIMIT];
	size_t count = accessed_records(seen->site->folded, line_size, records);
	for (size_t i = 0; i < count; i++) {
		struct record_usage *record = usage_of(usage, records[i].type);
		for (unsigned step = 0; record && step < START_STEPS; step++) {
			record->addressed_samples += seen->at_step[step];
			if (!seen->site->folded->is_indexed)
				record->starts[(step + step_of(records[i].start, line_size)) % START_STEPS] +=
					seen->at_step[step];
		}
		if (record)
			record->has_many_objects |= seen->distinct_count > FEW_OBJECTS;
	}
}

static void find_addresses(struct usage *usage)
{
	struct address_walk walk = {usage, TABLE_OF(struct site_addresses, site)};
	VEC_EACH (input, &usage->profile->inputs)
		machine_walk_in_order(input->machine, note_address, &walk);
	for (size_t i = 0; i < walk.sites.count; i++)
		add_addresses(usage, table_at(&walk.sites, i));
	table_free(&walk.sites);
}

struct usage usage_collect(const struct advice_request *request, uint32_t event, struct arena *arena)
{
	const struct profile *profile = request->profile;
	struct usage usage = {profile, event, ARENA_NEW(arena, uint64_t, profile->sites.count),
	                      TABLE_OF(struct record_usage, identity), arena};
	VEC_EACH (tally, &profile->tallies)
		usage.site_samples[tally->site] += tally->event == event ? tally->counts.samples : 0;
	choose_records(&usage, request);
	find_threads(&usage);
	if (request->sharing->can_address && usage.records.count)
		find_addresses(&usage);
	return usage;
}

void usage_free(struct usage *usage)
{
	for (size_t i = 0; i < usage->records.count; i++)
		VEC_FREE(&((struct record_usage *)table_at(&usage->records, i))->visits);
	table_free(&usage->records);
}
