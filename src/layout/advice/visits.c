/* Gathers the visits of all sampled functions, for each record. */
#include "layout/advice/visits.h"

#include "base/hash.h"

#include <sys/param.h>

/* A function's samples go to the calls that are known to have run: all of them once the calls have this share. */
static const double least_share_of_calls = 0.002;
enum { VISITS_KEPT = 64 };

struct search {
	const struct usage *usage;
	struct table functions;
};

static void find_functions(struct search *search)
{
	const struct profile *profile = search->usage->profile;
	for (uint32_t i = 0; i < profile->sites.count; i++) {
		uint32_t id = profile_whole_function(
			profile, profile->locations.items[profile->sites.items[i].sampled].function);
		if (id == NO_ID || !search->usage->site_samples[i])
			continue;
		struct visited_function *function = table_add(&search->functions, &id, NULL);
		VEC_PUSH(&function->sites, i);
		function->touches_record |= site_touches_records(search->usage, i);
	}
}

static void count_threads(struct usage *usage, const struct found_visit *found)
{
	VEC_EACH (use, &found->visit.uses) {
		struct member_threads **threads = &found->record->threads[use->member];
		*threads = *threads ? *threads : ARENA_NEW(usage->arena, struct member_threads, 1);
		thread_samples_add(&(*threads)->uses, found->threads, use->chance);
		thread_samples_add(&(*threads)->writes, found->threads, use->write_chance);
	}
}

struct handover {
	struct handed_object key;
	double own_samples, call_samples;
};

static void note_handovers(struct table *handovers, const struct visited_function *function)
{
	VEC_EACH (found, &function->visits) {
		struct handover *handover = found->handed.function ? table_add(handovers, &found->handed, NULL) : NULL;
		if (handover)
			*(found->is_call ? &handover->call_samples : &handover->own_samples) +=
				(double)found->visit.samples;
	}
}

static uint64_t samples_after_handover(const struct table *handovers, const struct found_visit *found)
{
	const struct handover *handover = table_find(handovers, &found->handed);
	if (!handover)
		return found->visit.samples;
	double moved = MIN(handover->own_samples, handover->call_samples / least_share_of_calls);
	double factor = found->is_call ? moved / MAX(handover->call_samples, 1) : 1 - moved / handover->own_samples;
	return (uint64_t)(factor * (double)found->visit.samples + 0.5);
}

struct merged_visit {
	uint64_t key;
	size_t index;
	uint64_t most_samples;
};

static uint64_t key_of(const struct found_visit *found)
{
	uint64_t key = hash_mix(found->record->identity, found->visit.walks_array);
	VEC_EACH (use, &found->visit.uses)
		key = hash_mix(hash_mix(key, use->member), use->offset);
	return key;
}

/* Visits of one function that touch the same bytes are one. */
static void merge_visits(struct usage *usage, const struct table *handovers, struct visited_function *function)
{
	AUTO_TABLE struct table merged = TABLE_OF(struct merged_visit, key);
	VEC_EACH (found, &function->visits) {
		if (found->threads)
			count_threads(usage, found);
		found->visit.samples = samples_after_handover(handovers, found);
		if (!found->visit.samples)
			continue;
		uint64_t key = key_of(found);
		bool added;
		struct merged_visit *entry = table_add(&merged, &key, &added);
		if (added) {
			entry->index = found->record->visits.count;
			VEC_PUSH(&found->record->visits, found->visit);
			VEC_LAST(&found->record->visits)->samples = 0;
			VEC_LAST(&found->record->visits)->uses.items =
				ARENA_NEW(usage->arena, struct member_use, found->visit.uses.count);
		}
		struct visit *visit = &found->record->visits.items[entry->index];
		struct member_use *uses = (struct member_use *)visit->uses.items;
		float weight = (float)found->visit.samples / (float)(visit->samples + found->visit.samples);
		for (size_t i = 0; i < MIN(visit->uses.count, found->visit.uses.count); i++) {
			float before = uses[i].chance;
			uses[i] = found->visit.uses.items[i];
			uses[i].chance = before + weight * (uses[i].chance - before);
		}
		visit->samples += found->visit.samples;
		if (found->visit.samples > entry->most_samples) {
			entry->most_samples = found->visit.samples;
			visit->line = found->visit.line;
		}
	}
}

static int by_samples(const void *left, const void *right)
{
	const struct visit *a = left, *b = right;
	int order = COMPARE(b->samples, a->samples) ?: strcmp(a->function, b->function);
	return order ?: COMPARE(a->line.line, b->line.line) ?: COMPARE(a->uses.count, b->uses.count);
}

void usage_find_visits(struct usage *usage)
{
	struct search search = {usage, TABLE_OF(struct visited_function, id)};
	find_functions(&search);
	for (size_t i = 0; i < search.functions.count; i++)
		function_find_argument_uses(usage, table_at(&search.functions, i));
	for (size_t i = 0; i < search.functions.count; i++)
		function_find_visits(usage, &search.functions, table_at(&search.functions, i));
	AUTO_TABLE struct table handovers = TABLE_OF(struct handover, key);
	for (size_t i = 0; i < search.functions.count; i++)
		note_handovers(&handovers, table_at(&search.functions, i));
	for (size_t i = 0; i < search.functions.count; i++) {
		struct visited_function *function = table_at(&search.functions, i);
		merge_visits(usage, &handovers, function);
		VEC_FREE(&function->argument_uses);
		VEC_FREE(&function->sites);
		VEC_FREE(&function->visits);
		arena_free(&function->arena);
	}
	table_free(&search.functions);
	for (size_t i = 0; i < usage->records.count; i++) {
		struct record_usage *record = table_at(&usage->records, i);
		VEC_SORT(&record->visits, by_samples);
		record->visits.count = MIN(record->visits.count, VISITS_KEPT);
	}
}
