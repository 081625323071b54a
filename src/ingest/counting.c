/* Each worker counts into tables of its own; they are merged and sorted at the end, so the threads leave no trace. */
#include "ingest/counting.h"

#include "base/hash.h"
#include "base/sort.h"
#include "ingest/site_index.h"
#include "ingest/stack_collector.h"

/* What only some views tell apart. It stands beside the key so that the key stays small. */
struct count_detail {
	uint64_t cpu, data_source;
	struct refinement refinement;
};

struct count_key {
	struct spot spot;
	uint32_t event, thread, detail, stack;
};

struct count_entry {
	struct count_key key;
	struct sample_counts counts;
};

enum { RECENT_COUNT_BITS = 13 };

struct thread_entry {
	struct profile_thread thread; /* Its name may still be NULL. */
	uint32_t merged;
};

struct worker_counts {
	struct table spots, counts, threads, details;
	/* Most samples are added up here, by their key's hash, and reach `counts` only when another key needs the
	 * place. */
	struct count_entry *recent;
	struct profile_thread last_thread;
	uint32_t last_thread_index;
	char apart[64]; /* Keeps the next worker's off this one's cache lines. */
};

struct counting {
	struct profile *profile;
	const struct profile_input *input;
	struct worker_counts *workers;
	unsigned worker_count;
	struct stack_collector *stacks;
};

static bool note_spot(void *context, const struct located_sample *located)
{
	struct counting *counting = context;
	struct spot spot = spot_of(counting->profile, located);
	table_add(&counting->workers[located->worker].spots, &spot, NULL);
	return true;
}

static uint32_t thread_index(struct worker_counts *worker, const struct thread *thread, bool wants_ids)
{
	/* Without a name, the id is the name. */
	struct profile_thread key = {wants_ids ? thread->pid : NO_TASK,
	                             wants_ids || !thread->comm ? thread->tid : NO_TASK, thread->comm};
	const struct profile_thread *last = &worker->last_thread;
	if (!worker->threads.count || key.tid != last->tid || key.comm != last->comm || key.pid != last->pid) {
		worker->last_thread = key;
		worker->last_thread_index =
			(uint32_t)table_index(&worker->threads, table_add(&worker->threads, &key, NULL));
	}
	return worker->last_thread_index;
}

static bool wants_details(const struct profile_wants *wants)
{
	return wants->cpus || wants->data_sources || wants->types;
}

static uint32_t detail_index(const struct counting *counting, struct spot spot, const struct located_sample *located)
{
	const struct profile *profile = counting->profile;
	struct table *details = &counting->workers[located->worker].details;
	struct count_detail detail = {
		profile->wants.cpus ? located->sample->cpu : NO_CPU,
		profile->wants.data_sources ? located->sample->data_source : 0,
		profile->wants.types ? site_index_refine(profile, &spot, located) : (struct refinement){0},
	};
	return (uint32_t)table_index(details, table_add(details, &detail, NULL));
}

static void flush_recent(struct worker_counts *worker, struct count_entry *recent)
{
	if (recent->counts.samples)
		counts_add(&((struct count_entry *)table_add(&worker->counts, &recent->key, NULL))->counts,
		           recent->counts);
}

static bool count_sample(void *context, const struct located_sample *located)
{
	const struct counting *counting = context;
	const struct profile *profile = counting->profile;
	const struct sample *sample = located->sample;
	struct worker_counts *worker = &counting->workers[located->worker];
	struct spot spot = spot_of(profile, located);
	uint32_t event = counting->input->events[sample->event->index];
	uint32_t thread = profile->wants.commands ? thread_index(worker, &located->thread, profile->wants.threads) : 0;
	uint32_t detail = wants_details(&profile->wants) ? detail_index(counting, spot, located) : 0;
	uint32_t stack = counting->stacks ? stack_collect(counting->stacks, located) : NO_STACK;
	uint64_t hash = hash_mix(hash_mix(spot.offset, (uintptr_t)spot.image),
	                         (uint64_t)(thread + (event << 16)) << 32 | (detail ^ stack << 4 ^ spot.state));
	struct count_entry *recent = &worker->recent[hash >> (64 - RECENT_COUNT_BITS)];
	const struct count_key *key = &recent->key;
	if (key->spot.offset != spot.offset || key->spot.image != spot.image || key->spot.state != spot.state ||
	    key->event != event || key->thread != thread || key->detail != detail || key->stack != stack) {
		flush_recent(worker, recent);
		*recent = (struct count_entry){{spot, event, thread, detail, stack}};
	}
	counts_add(&recent->counts, (struct sample_counts){1, sample->period, sample->weight});
	return true;
}

static struct worker_counts worker_counts_new(void)
{
	struct worker_counts worker = {
		.spots = {sizeof(struct spot), sizeof(struct spot)},
		.counts = TABLE_OF(struct count_entry, key),
		.threads = TABLE_OF(struct thread_entry, thread),
		.details = {sizeof(struct count_detail), sizeof(struct count_detail)},
		.recent = memory_zeroed(1 << RECENT_COUNT_BITS, sizeof(struct count_entry)),
	};
	/* Detail 0 is what a sample has where none is wanted. */
	table_add(&worker.details, &(struct count_detail){NO_CPU}, NULL);
	return worker;
}

static void flush_worker(void *context, size_t index, unsigned flusher)
{
	struct worker_counts *worker = &((struct counting *)context)->workers[index];
	(void)flusher;
	for (size_t i = 0; i < 1 << RECENT_COUNT_BITS; i++)
		flush_recent(worker, &worker->recent[i]);
	free(worker->recent);
}

static void walk_inputs(struct counting *counting, const struct workers *workers, const char *task,
                        located_visitor *visit)
{
	VEC_EACH (input, &counting->profile->inputs) {
		counting->input = input;
		machine_walk(input->machine, workers, task, visit, counting);
	}
}

/* The entries of a worker's table of spots, and those of its counts, both start with a spot. */
static void resolve_spots(struct counting *counting, const struct workers *workers)
{
	for (struct worker_counts *worker = counting->workers; worker < counting->workers + counting->worker_count;
	     worker++) {
		const struct table *table = worker->spots.count ? &worker->spots : &worker->counts;
		for (size_t i = 0; i < table->count; i++)
			site_index_add_spot(counting->profile->index, table_at(table, i));
		table_free(&worker->spots);
	}
	site_index_resolve(counting->profile, workers);
}

static int compare_threads(const void *left, const void *right)
{
	const struct profile_thread *a = left, *b = right;
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid) ?: strcmp(a->comm, b->comm);
}

static void merge_threads(struct counting *counting)
{
	struct profile *profile = counting->profile;
	AUTO_VEC VEC(struct named_thread {
		struct profile_thread thread;
		uint32_t *merged;
	}) all = {0};
	for (struct worker_counts *worker = counting->workers; worker < counting->workers + counting->worker_count;
	     worker++) {
		for (size_t i = 0; i < worker->threads.count; i++) {
			struct thread_entry *entry = table_at(&worker->threads, i);
			struct profile_thread thread = entry->thread;
			if (!thread.comm)
				thread.comm = arena_format(profile->index->arenas.items, ":%d", (int)thread.tid);
			VEC_PUSH(&all, (struct named_thread){thread, &entry->merged});
		}
	}
	VEC_SORT(&all, compare_threads);
	VEC_EACH (named, &all) {
		if (!profile->threads.count || compare_threads(&named->thread, VEC_LAST(&profile->threads)) != 0)
			VEC_PUSH(&profile->threads, named->thread);
		*named->merged = (uint32_t)profile->threads.count - 1;
	}
}

static struct refinement refinement_of(const struct counting *counting, const struct worker_counts *worker,
                                       const struct count_key *key)
{
	if (counting->profile->wants.types)
		return ((const struct count_detail *)table_at(&worker->details, key->detail))->refinement;
	return (struct refinement){REFINED_NOT, site_index_general(counting->profile->index, &key->spot)};
}

/* Until the sites are sorted, a tally holds its site's place among those seen so far. */
static void take_tallies(struct counting *counting, unsigned number)
{
	struct profile *profile = counting->profile;
	struct worker_counts *worker = &counting->workers[number];
	VEC_RESERVE(&profile->tallies, worker->counts.count);
	for (size_t i = 0; i < worker->counts.count; i++) {
		const struct count_entry *entry = table_at(&worker->counts, i);
		const struct count_detail *detail = table_at(&worker->details, entry->key.detail);
		struct refinement refinement = refinement_of(counting, worker, &entry->key);
		/* Only a file that is overwritten between the passes brings a spot that the first did not see. */
		if (refinement.general == NO_SITE)
			continue;
		struct tally tally = {entry->key.event, site_index_add_site(profile->index, &refinement),
		                      NO_THREAD,        (uint32_t)detail->cpu,
		                      NO_STACK,         detail->data_source,
		                      entry->counts};
		if (profile->wants.commands)
			tally.thread =
				((const struct thread_entry *)table_at(&worker->threads, entry->key.thread))->merged;
		if (counting->stacks)
			tally.stack = stack_collector_final(counting->stacks, number, entry->key.stack);
		VEC_PUSH(&profile->tallies, tally);
	}
	table_free(&worker->counts);
	table_free(&worker->threads);
	table_free(&worker->details);
}

static uint64_t key_of_tally(const void *item)
{
	const struct tally *tally = item;
	return (uint64_t)tally->event << 32 | tally->site;
}

static int compare_tallies(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;
	return COMPARE(a->event, b->event) ?: COMPARE(a->site, b->site) ?: COMPARE(a->thread, b->thread) ?:
	       COMPARE(a->cpu, b->cpu) ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->data_source, b->data_source);
}

static void merge_tallies(struct profile *profile)
{
	size_t distinct = 0;
	VEC_SORT_BY_KEY(&profile->tallies, key_of_tally, compare_tallies);
	VEC_EACH (tally, &profile->tallies) {
		struct profile_event *event = &profile->events.items[tally->event];
		counts_add(&event->total, tally->counts);
		event->precise_samples += profile->sites.items[tally->site].is_precise ? tally->counts.samples : 0;
		if (distinct && compare_tallies(tally, &profile->tallies.items[distinct - 1]) == 0)
			counts_add(&profile->tallies.items[distinct - 1].counts, tally->counts);
		else
			profile->tallies.items[distinct++] = *tally;
	}
	profile->tallies.count = distinct;
}

void count_samples(struct profile *profile, const struct workers *workers)
{
	AUTO_FREE struct worker_counts *counts = memory_zeroed(workers->count, sizeof(*counts));
	struct counting counting = {profile, NULL, counts, workers->count};
	for (unsigned i = 0; i < workers->count; i++)
		counts[i] = worker_counts_new();
	/* Which registers matter to a sample is known only once its instruction is analysed, so types take two passes.
	 */
	if (profile->wants.types) {
		walk_inputs(&counting, workers, "Finding sampled code", note_spot);
		resolve_spots(&counting, workers);
	}
	if (profile->wants.stacks)
		counting.stacks = stack_collector_new(&profile->wants.stack_options, workers->count);
	walk_inputs(&counting, workers, "Counting samples", count_sample);
	workers_run(workers, NULL, workers->count, flush_worker, &counting);
	if (!profile->wants.types)
		resolve_spots(&counting, workers);
	if (counting.stacks)
		stack_collector_finish(counting.stacks, workers, &profile->stacks);
	merge_threads(&counting);

	for (unsigned i = 0; i < workers->count; i++)
		take_tallies(&counting, i);
	site_index_finish(profile);
	merge_tallies(profile);
	if (counting.stacks)
		stack_collector_free(counting.stacks);
}
