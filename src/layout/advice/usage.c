/* Which records have samples, and where the objects lie in their cache lines. */
#include "layout/advice/usage.h"

#include "image/own_code.h"
#include "query/hot_types.h"

#include <sys/param.h>

/* The size of the largest array that the access indexes, past step `first_step`; 0 for none. */
static uint64_t indexed_array_size(const struct attribution *attribution, uint32_t first_step)
{
	uint64_t largest = 0;
	for (uint32_t i = first_step + 1; attribution->is_indexed && i < attribution->step_count; i++)
		if (!attribution->steps[i].member)
			largest = MAX(largest, MAX(attribution->steps[i - 1].type->size, 1));
	return largest;
}

size_t accessed_records(const struct attribution *attribution, uint32_t line_size,
                        struct accessed_record records[FIELD_DEPTH_LIMIT])
{
	size_t count = 0;
	for (uint32_t i = 0;
	     attribution->kind == ATTRIBUTION_FIELD && i < MIN(attribution->step_count, FIELD_DEPTH_LIMIT); i++) {
		const struct field_step *step = &attribution->steps[i];
		const struct type *record = i ? step[-1].type : attribution->type;
		if (!step->member || (i && step[-1].member && !step[-1].member->name && !step[-1].member->is_base))
			continue;
		uint64_t array_size = indexed_array_size(attribution, i);
		struct member_use use = {
			.member = (uint32_t)(step->member - type_members(record).items),
			.offset = attribution->offset > step->offset ? attribution->offset - step->offset : 0,
			.size = step->member->bit_size ? (uint32_t)member_bytes(step->member)
		                                       : MAX(attribution->width, 1),
			.write_chance = attribution->writes,
			.is_scattered = array_size > line_size,
		};
		records[count++] = (struct accessed_record){record, i ? step[-1].offset : 0, use, array_size > 0};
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

bool site_touches_records(const struct usage *usage, size_t site)
{
	struct accessed_record records[FIELD_DEPTH_LIMIT];
	for (size_t left = usage->site_samples[site] ? records_of_site(usage, site, records) : 0; left; left--)
		if (usage_of(usage, records[left - 1].type))
			return true;
	return false;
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
			record->nested_samples += i ? usage->site_samples[site] : 0;
		}
	}
	double least = request->percent_limit / 100 * (double)usage->profile->events.items[usage->event].total.samples;
	for (size_t i = 0; i < all.count; i++) {
		struct record_usage *record = table_at(&all, i);
		/* Such a member is a mere value to the record that holds it. */
		bool is_opaque =
			record->nested_samples == record->samples &&
			(record->type->kind == TYPE_UNION || is_system_header(type_declared_at(record->type).file));
		if (request->type_name ? !type_name_matches(type_name(record->type), request->type_name)
		                       : (double)record->samples < least || is_opaque)
			continue;
		record->threads = ARENA_NEW(usage->arena, struct member_threads *, type_members(record->type).count);
		record->seen_conflicts = (struct table){sizeof(struct member_pair), sizeof(struct member_pair)};
		*(struct record_usage *)table_add(&usage->records, record, NULL) = *record;
	}
}

struct site_addresses {
	const struct site *site;
	uint64_t at_step[START_STEPS]; /* Where the outermost record starts. */
	struct table lines;            /* Their numbers, up to just past FEW_LINES. */
};

struct record_line {
	uint64_t identity, line;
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
	uint64_t line = address.value / profile->cache_line_size;
	seen->lines.key_size = seen->lines.entry_size = sizeof(line);
	if (seen->lines.count <= FEW_LINES)
		table_add(&seen->lines, &line, NULL);
	return true;
}

static void add_addresses(struct usage *usage, const struct site_addresses *seen, struct table *record_lines)
{
	uint32_t line_size = usage->profile->cache_line_size;
	struct accessed_record records[FIELD_DEPTH_LIMIT];
	size_t count = accessed_records(seen->site->folded, line_size, records);
	for (size_t i = 0; i < count; i++) {
		struct record_usage *record = usage_of(usage, records[i].type);
		for (unsigned step = 0; record && step < START_STEPS; step++) {
			record->addressed_samples += seen->at_step[step];
			if (!seen->site->folded->is_indexed || (i + 1 == count && !records[i].holds_index))
				record->starts[(step + step_of(records[i].start, line_size)) % START_STEPS] +=
					seen->at_step[step];
		}
		for (size_t n = 0; record && record->sampled_lines <= FEW_LINES && n < seen->lines.count; n++) {
			bool is_new;
			table_add(record_lines,
			          &(struct record_line){record->identity, *(uint64_t *)table_at(&seen->lines, n)},
			          &is_new);
			record->sampled_lines += is_new;
		}
	}
}

static void find_addresses(struct usage *usage)
{
	struct address_walk walk = {usage, TABLE_OF(struct site_addresses, site)};
	VEC_EACH (input, &usage->profile->inputs)
		machine_walk_in_order(input->machine, note_address, &walk);
	AUTO_TABLE struct table record_lines = {sizeof(struct record_line), sizeof(struct record_line)};
	for (size_t i = 0; i < walk.sites.count; i++) {
		struct site_addresses *seen = table_at(&walk.sites, i);
		add_addresses(usage, seen, &record_lines);
		table_free(&seen->lines);
	}
	table_free(&walk.sites);
}

struct usage usage_collect(const struct advice_request *request, uint32_t event, struct arena *arena)
{
	const struct profile *profile = request->profile;
	struct usage usage = {profile, event, ARENA_NEW(arena, uint64_t, profile->sites.count),
	                      .records = TABLE_OF(struct record_usage, identity), .arena = arena};
	VEC_EACH (tally, &profile->tallies)
		usage.site_samples[tally->site] += tally->event == event ? tally->counts.samples : 0;
	choose_records(&usage, request);
	usage_find_threads(&usage);
	usage_add_sharing(&usage, request->sharing);
	if (request->sharing->can_address && usage.records.count)
		find_addresses(&usage);
	return usage;
}

void usage_free(struct usage *usage)
{
	for (size_t i = 0; i < usage->records.count; i++) {
		struct record_usage *record = table_at(&usage->records, i);
		VEC_FREE(&record->visits);
		table_free(&record->seen_conflicts);
	}
	table_free(&usage->records);
}
