/* Each worker counts into tables of its own; they are merged and sorted at the end, so the threads leave no trace. */
#include "profile/counting.h"

#include "profile/site_index.h"
#include "profile/stack_collector.h"

/* Only as much of it is hashed as is wanted, so the members come in the order in which views ask for them. */
struct count_key {
	struct spot spot;
	uint32_t event;
	uint32_t thread, stack;
	uint32_t cpu, unused;
	uint64_t data_source;
	struct refinement refinement;
};

struct count_entry {
	struct count_key key;
	struct sample_counts counts;
};

struct thread_entry {
	struct profile_thread thread; /* Its name may still be NULL. */
	uint32_t merged;
};

struct worker_counts {
	struct table spots, counts, threads;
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

static uint32_t thread_index(struct worker_counts *worker, const struct thread *thread)
{
	struct profile_thread key = {thread->pid, thread->tid, thread->comm};
	if (!worker->threads.count || memcmp(&key, &worker->last_thread, sizeof(key)) != 0) {
		worker->last_thread = key;
		worker->last_thread_index =
			(uint32_t)table_index(&worker->threads, table_add(&worker->threads, &key, NULL));
	}
	return worker->last_thread_index;
}

static bool count_sample(void *context, const struct located_sample *located)
{
	struct counting *counting = context;
	const struct profile *profile = counting->profile;
	const struct sample *sample = located->sample;
	struct worker_counts *worker = &counting->workers[located->worker];
	struct count_key key = {spot_of(profile, located), counting->input->events[sample->event->index]};
	if (profile->wants.threads)
		key.thread = thread_index(worker, &located->thread);
	if (counting->stacks)
		key.stack = stack_collect(counting->stacks, located);
	key.cpu = profile->wants.cpus ? sample->cpu : 0;
	key.data_source = profile->wants.data_sources ? sample->data_source : 0;
	if (profile->wants.types)
		key.refinement = site_index_refine(profile, &key.spot, located);
	struct count_entry *entry = table_add(&worker->counts, &key, NULL);
	counts_add(&entry->counts, (struct sample_counts){1, sample->period, sample->weight});
	return true;
}

static size_t wanted_key_size(const struct profile_wants *wants)
{
	return wants->types                         ? sizeof(struct count_key)
	       : wants->cpus || wants->data_sources ? offsetof(struct count_key, refinement)
	                                            : offsetof(struct count_key, cpu);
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

static void make_sites(struct counting *counting)
{
	struct site_index *index = counting->profile->index;
	for (struct worker_counts *worker = counting->workers; worker < counting->workers + counting->worker_count;
	     worker++) {
		for (size_t i = 0; i < worker->counts.count; i++) {
			struct count_key *key = table_at(&worker->counts, i);
			if (!counting->profile->wants.types)
				key->refinement.general = site_index_general(index, &key->spot);
			/* Only a file that is overwritten between the passes brings a spot that the first did not see.
			 */
			if (key->refinement.general != NO_SITE)
				table_add(&index->sites, &key->refinement, NULL);
		}
	}
	site_index_finish(counting->profile);
}

static void take_tallies(struct counting *counting, unsigned number)
{
	struct profile *profile = counting->profile;
	struct worker_counts *worker = &counting->workers[number];
	VEC_RESERVE(&profile->tallies, worker->counts.count);
	for (size_t i = 0; i < worker->counts.count; i++) {
		const struct count_entry *entry = table_at(&worker->counts, i);
		const struct count_key *key = &entry->key;
		const void *site = table_find(&profile->index->sites, &key->refinement);
		if (!site)
			continue;
		struct tally tally = {key->event,   (uint32_t)table_index(&profile->index->sites, site),
		                      NO_THREAD,    profile->wants.cpus ? key->cpu : NO_CPU,
		                      NO_STACK,     key->data_source,
		                      entry->counts};
		if (profile->wants.threads)
			tally.thread = ((const struct thread_entry *)table_at(&worker->threads, key->thread))->merged;
		if (counting->stacks)
			tally.stack = stack_collector_final(counting->stacks, number, key->stack);
		VEC_PUSH(&profile->tallies, tally);
	}
	table_free(&worker->counts);
	table_free(&worker->threads);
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
	VEC_SORT(&profile->tallies, compare_tallies);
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
		counts[i] = (struct worker_counts){{sizeof(struct spot), sizeof(struct spot)},
		                                   {wanted_key_size(&profile->wants), sizeof(struct count_entry)},
		                                   TABLE_OF(struct thread_entry, thread)};
	/* Which registers matter to a sample is known only once its instruction is analysed, so types take two passes.
	 */
	if (profile->wants.types) {
		walk_inputs(&counting, workers, "Finding sampled code", note_spot);
		resolve_spots(&counting, workers);
	}
	if (profile->wants.stacks)
		counting.stacks = stack_collector_new(&profile->wants.stack_options, workers->count);
	walk_inputs(&counting, workers, "Counting samples", count_sample);
	if (!profile->wants.types)
		resolve_spots(&counting, workers);
	if (counting.stacks)
		stack_collector_finish(counting.stacks, workers, &profile->stacks);
	merge_threads(&counting);
	make_sites(&counting);
	for (unsigned i = 0; i < workers->count; i++)
		take_tallies(&counting, i);
	merge_tallies(profile);
	if (counting.stacks)
		stack_collector_free(counting.stacks);
}
