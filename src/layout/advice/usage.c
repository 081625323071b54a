/* Which records have samples, and where the objects lie in their cache lines. */
#include "layout/advice/usage.h"

#include "image/own_code.h"
#include "query/type_names.h"

#include <sys/param.h>

/* Fewer samples fall on few cache lines however many objects there are. */
enum { LEAST_SAMPLES_FOR_FEW_OBJECTS = 100 };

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
	return accessed_records(profile_answer(usage->profile, usage->profile->sites.items[site].folded),
	                        usage->profile->cache_line_size, records);
}

bool site_touches_records(const struct usage *usage, size_t site)
{
	struct accessed_record records[FIELD_DEPTH_LIMIT];
	for (size_t left = usage->site_samples[site] ? records_of_site(usage, site, records) : 0; left; left--)
		if (usage_of(usage, records[left - 1].type))
			return true;
	return false;
}

bool stays_in_cache(const struct record_usage *record)
{
	uint64_t needed = MAX(LEAST_SAMPLES_FOR_FEW_OBJECTS, MAX(record->samples / 4, 4 * record->lines_of_all));
	return record->sampled_lines <= FEW_LINES && record->addressed_samples >= needed;
}

static bool is_runtimes_own(const struct profile *profile, const struct site *site)
{
	const struct binary *binary = profile_binary(profile, profile->locations.items[site->charged].binary);
	return binary && is_runtime_name(binary->name) &&
	       profile_answer(profile, site->folded)->evidence != EVIDENCE_CALLER;
}

static void choose_records(struct usage *usage, const struct advice_request *request, uint64_t all_samples)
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
			if (is_runtimes_own(usage->profile, &usage->profile->sites.items[site]))
				record->runtime_samples += usage->site_samples[site];
			record->nested_samples += i ? usage->site_samples[site] : 0;
		}
	}
	double least = request->percent_limit / 100 * (double)all_samples;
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

/* One cache line of one process of one recording. */
struct process_line {
	uint64_t process, line;
};

struct site_addresses {
	const struct site *site;
	uint64_t at_step[START_STEPS]; /* Where the outermost record starts. */
	struct table lines;            /* Of struct process_line; in each process, up to just past FEW_LINES. */
	struct table line_counts;
};

struct line_count {
	uint64_t process;
	uint32_t count;
};

struct record_line {
	uint64_t identity;
	struct process_line line;
};

static unsigned step_of(uint64_t address, uint32_t line_size)
{
	return (unsigned)(address % line_size * START_STEPS / line_size);
}

/* Adds a line, unless its owner has too many already, and returns how many that has. */
static uint32_t count_line(struct table *lines, struct table *counts, const void *line, const void *owner)
{
	uint32_t *count = (uint32_t *)((char *)table_add(counts, owner, NULL) + counts->key_size);
	bool is_new = false;
	if (*count <= FEW_LINES)
		table_add(lines, line, &is_new);
	return *count += is_new;
}

static void note_address(const struct usage *usage, struct table *sites, struct table *processes,
                         const struct logged_sample *sample)
{
	const struct profile *profile = usage->profile;
	const struct tally *tally = &profile->tallies.items[sample->tally];
	const struct site *site = &profile->sites.items[tally->site];
	if (!sample->has_address || profile_answer(profile, site->folded)->kind != ATTRIBUTION_FIELD)
		return;
	bool is_new;
	struct site_addresses *seen = table_add(sites, &site, &is_new);
	if (is_new) {
		seen->lines = (struct table){sizeof(struct process_line), sizeof(struct process_line)};
		seen->line_counts = TABLE_OF(struct line_count, process);
	}
	uint64_t start = sample->address.value - profile_answer(profile, site->answer)->offset;
	seen->at_step[step_of(start, profile->cache_line_size)] += UINT64_C(1) << profile->log_thinning;
	bool is_kernel = profile->locations.items[site->sampled].is_kernel;
	uint32_t key[] = {sample->input, is_kernel ? NO_TASK : profile->threads.items[tally->thread].pid,
	                  is_kernel ? 0 : sample->space};
	struct process_line line = {table_index(processes, table_add(processes, key, NULL)),
	                            sample->address.value / profile->cache_line_size};
	count_line(&seen->lines, &seen->line_counts, &line, &line.process);
}

/* The lines of each record in each process. */
struct record_lines {
	struct table lines, counts;
};

struct record_count {
	struct record_process {
		uint64_t identity, process;
	} key;
	uint32_t count;
};

static void add_addresses(struct usage *usage, const struct site_addresses *seen, struct record_lines *known)
{
	uint32_t line_size = usage->profile->cache_line_size;
	const struct attribution *folded = profile_answer(usage->profile, seen->site->folded);
	struct accessed_record records[FIELD_DEPTH_LIMIT];
	size_t count = accessed_records(folded, line_size, records);
	for (size_t i = 0; i < count; i++) {
		struct record_usage *record = usage_of(usage, records[i].type);
		for (unsigned step = 0; record && step < START_STEPS; step++) {
			record->addressed_samples += seen->at_step[step];
			if (!folded->is_indexed || (i + 1 == count && !records[i].holds_index))
				record->starts[(step + step_of(records[i].start, line_size)) % START_STEPS] +=
					seen->at_step[step];
		}
		for (size_t n = 0; record && n < seen->lines.count; n++) {
			struct record_line line = {record->identity, *(struct process_line *)table_at(&seen->lines, n)};
			uint32_t lines = count_line(&known->lines, &known->counts, &line,
			                            &(struct record_process){record->identity, line.line.process});
			record->sampled_lines = MAX(record->sampled_lines, lines);
		}
	}
}

static void count_lines_of_all(struct usage *usage, const struct table *counts)
{
	for (size_t i = 0; i < counts->count; i++) {
		const struct record_count *each = table_at(counts, i);
		((struct record_usage *)table_find(&usage->records, &each->key.identity))->lines_of_all += each->count;
	}
}

static void find_addresses(struct usage *usage)
{
	AUTO_TABLE struct table sites = TABLE_OF(struct site_addresses, site);
	AUTO_TABLE struct table processes = {3 * sizeof(uint32_t), 3 * sizeof(uint32_t)};
	VEC_EACH (sample, &usage->log)
		note_address(usage, &sites, &processes, *sample);
	struct record_lines known = {{sizeof(struct record_line), sizeof(struct record_line)},
	                             TABLE_OF(struct record_count, key)};
	for (size_t i = 0; i < sites.count; i++) {
		struct site_addresses *seen = table_at(&sites, i);
		add_addresses(usage, seen, &known);
		table_free(&seen->lines);
		table_free(&seen->line_counts);
	}
	count_lines_of_all(usage, &known.counts);
	table_free(&known.lines);
	table_free(&known.counts);
}

struct usage usage_collect(const struct advice_request *request, uint64_t all_samples, struct arena *arena)
{
	const struct profile *profile = request->selected->profile;
	struct usage usage = {profile, selected_log(request->selected),
	                      ARENA_NEW(arena, uint64_t, profile->sites.count),
	                      .records = TABLE_OF(struct record_usage, identity), .arena = arena};
	VEC_EACH (slice, &request->selected->events)
		VEC_EACH (tally, &slice->tallies)
			usage.site_samples[tally->site] += request->events[tally->event] ? tally->counts.samples : 0;
	choose_records(&usage, request, all_samples);
	usage_find_threads(&usage);
	usage_add_sharing(&usage, request->sharing);
	if (usage.records.count)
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
	VEC_FREE(&usage->log);
}
