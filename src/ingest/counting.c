/* Each worker counts into tables of its own; the profile merges and sorts them, so the threads leave no trace. */
#include "ingest/counting.h"

#include "base/hash.h"
#include "ingest/heap_hits.h"
#include "ingest/site_index.h"
#include "ingest/stack_collector.h"

#include <sys/param.h>

/* What only some views tell apart. It stands beside the key so that the key stays small. */
struct count_detail {
	uint64_t cpu, data_source;
	struct refinement refinement;
	struct heap_hit hit;
};

struct count_key {
	struct spot spot;
	uint32_t event, thread, detail, stack;
};

struct count_entry {
	struct count_key key;
	struct sample_counts counts;
};

enum { RECENT_COUNT_BITS = 13, DIRECT_COUNT_LIMIT = 1 << 16 };

/* A struct profile_thread without padding. Its name may still be NULL. */
struct thread_key {
	uint64_t input;
	uint32_t pid, tid;
	const char *comm;
};

struct worker_counts {
	struct table spots, counts, threads, details;
	/* Most samples are added up here, by their key's hash, and reach `counts` only when another key needs the
	 * place. NULL until so many samples have come that it repays its page faults. */
	struct count_entry *recent;
	size_t direct_count;
	struct interner comms;         /* They outlive their recordings. */
	struct thread_key last_thread; /* With the recording's copy of its name. */
	bool has_last_thread;
	uint32_t last_thread_index, first_stack;
	VEC(struct live_logged_sample) log; /* Until they are taken, tallies are indexes in `counts`. */
	uint8_t log_thinning;
	char apart[64]; /* Keeps the next worker's off this one's cache lines. */
};

struct counting {
	struct ingest *ingest;
	struct ingest_input *input;
	struct worker_counts *workers;
	unsigned worker_count;
	struct stack_collector *stacks;
	bool is_filtered;
	uint32_t first_alike; /* Of the inputs with this one's host and labels; NO_ID unless those are wanted. */
};

static bool is_counted(const struct counting *counting, const struct located_sample *located)
{
	return !counting->is_filtered ||
	       filter_takes_sample(&counting->ingest->filter, located->recording, located->sample);
}

static uint32_t input_number(const struct counting *counting)
{
	return (uint32_t)(counting->input - counting->ingest->inputs.items);
}

static bool note_spot(void *context, const struct located_sample *located)
{
	struct counting *counting = context;
	if (!is_counted(counting, located))
		return true;
	struct spot spot = spot_of(counting->ingest, located);
	table_add(&counting->workers[located->worker].spots, &spot, NULL);
	return true;
}

static uint32_t thread_index(const struct counting *counting, const struct located_sample *located)
{
	struct worker_counts *worker = &counting->workers[located->worker];
	const struct thread *thread = &located->thread;
	bool wants_ids = counting->ingest->wants.threads;
	/* Without a name, the id is the name. */
	struct thread_key key = {wants_ids ? input_number(counting) : counting->first_alike,
	                         wants_ids ? thread->pid : NO_TASK, wants_ids || !thread->comm ? thread->tid : NO_TASK,
	                         thread->comm};
	const struct thread_key *last = &worker->last_thread;
	if (!worker->has_last_thread || key.tid != last->tid || key.comm != last->comm || key.pid != last->pid) {
		worker->has_last_thread = true;
		worker->last_thread = key;
		key.comm = key.comm ? intern_string(&worker->comms, key.comm) : NULL;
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
	const struct ingest *ingest = counting->ingest;
	struct table *details = &counting->workers[located->worker].details;
	struct count_detail detail = {
		ingest->wants.cpus ? located->sample->cpu : NO_CPU,
		ingest->wants.data_sources ? located->sample->data_source : 0,
		ingest->wants.types ? site_index_refine(ingest, &spot, located) : (struct refinement){0},
		heap_hit_of(ingest, input_number(counting), located),
	};
	return (uint32_t)table_index(details, table_add(details, &detail, NULL));
}

static void flush_recent(struct worker_counts *worker, struct count_entry *recent)
{
	if (recent->counts.samples)
		counts_add(&((struct count_entry *)table_add(&worker->counts, &recent->key, NULL))->counts,
		           recent->counts);
}

/* It stays at most as thin as the whole log will be, so how the samples fell to the workers leaves no trace. */
static void thin_log(struct worker_counts *worker)
{
	size_t kept = 0;
	worker->log_thinning++;
	VEC_EACH (sample, &worker->log)
		if (sample->row.lot >= worker->log_thinning)
			worker->log.items[kept++] = *sample;
	worker->log.count = kept;
}

static void add_address(const struct ingest *ingest, const struct located_sample *located, const struct spot *spot,
                        struct live_logged_sample *logged)
{
	uint32_t general = site_index_general(ingest->index, spot);
	const struct live_site *site = general == NO_SITE ? NULL : &ingest->index->generals.items[general];
	logged->row.goroutine = site ? site_goroutine(site, located) : 0;
	if (!site || !site_data_address(site, located, &logged->row.address)) {
		logged->row.address.value = 0;
		return;
	}
	struct heap_object object;
	if (sample_heap_object(located->sample, logged->row.address, &object))
		logged->row.object = object.start;
	logged->row.has_address = true;
	logged->row.space = located->thread.space.space;
	logged->row.physical_address = located->sample->physical_address;
	logged->link_address.value = logged->row.address.value - (located->sample->ip.value - site->address.value);
}

static void count_and_log(const struct counting *counting, const struct located_sample *located,
                          const struct count_key *key)
{
	struct worker_counts *worker = &counting->workers[located->worker];
	const struct sample *sample = located->sample;
	struct count_entry *entry = table_add(&worker->counts, key, NULL);
	counts_add(&entry->counts, (struct sample_counts){1, sample->period, sample->weight});
	uint64_t random = hash_mix(hash_mix(sample->time, sample->moment.position), sample->event->index);
	struct live_logged_sample logged = {
		{sample->time, input_number(counting), (uint32_t)table_index(&worker->counts, entry), sample->period,
	         sample->weight, (uint8_t)__builtin_ctzll(random | UINT64_C(1) << 63), .global = NO_ID}};
	if (logged.row.lot < worker->log_thinning)
		return;
	if (counting->ingest->wants.addresses)
		add_address(counting->ingest, located, &key->spot, &logged);
	VEC_PUSH(&worker->log, logged);
	if (worker->log.count > LOG_LIMIT)
		thin_log(worker);
}

static bool count_sample(void *context, const struct located_sample *located)
{
	const struct counting *counting = context;
	if (!is_counted(counting, located))
		return true;
	const struct ingest *ingest = counting->ingest;
	const struct sample *sample = located->sample;
	struct worker_counts *worker = &counting->workers[located->worker];
	struct spot spot = spot_of(ingest, located);
	uint32_t event = counting->input->events[sample->event->index];
	uint32_t thread = ingest->wants.commands ? thread_index(counting, located) : 0;
	uint32_t detail = wants_details(&ingest->wants) ? detail_index(counting, spot, located) : 0;
	uint32_t stack = counting->stacks ? stack_collect(counting->stacks, located) : NO_ID;
	if (ingest->wants.times) {
		count_and_log(counting, located, &(struct count_key){spot, event, thread, detail, stack});
		return true;
	}
	struct sample_counts counts = {1 + sample->alike, sample->period, sample->weight};
	if (!worker->recent) {
		flush_recent(worker, &(struct count_entry){{spot, event, thread, detail, stack}, counts});
		if (++worker->direct_count == DIRECT_COUNT_LIMIT)
			worker->recent = memory_zeroed(1 << RECENT_COUNT_BITS, sizeof(*worker->recent));
		return true;
	}
	uint64_t hash = hash_mix(hash_mix(spot.offset, (uintptr_t)spot.image),
	                         (uint64_t)(thread + (event << 16)) << 32 | (detail ^ stack << 4 ^ spot.state));
	struct count_entry *recent = &worker->recent[hash >> (64 - RECENT_COUNT_BITS)];
	const struct count_key *key = &recent->key;
	if (key->spot.offset != spot.offset || key->spot.image != spot.image || key->spot.state != spot.state ||
	    key->event != event || key->thread != thread || key->detail != detail || key->stack != stack) {
		flush_recent(worker, recent);
		*recent = (struct count_entry){{spot, event, thread, detail, stack}};
	}
	counts_add(&recent->counts, counts);
	return true;
}

static struct worker_counts worker_counts_new(void)
{
	struct worker_counts worker = {
		.spots = {sizeof(struct spot), sizeof(struct spot)},
		.counts = TABLE_OF(struct count_entry, key),
		.threads = {sizeof(struct thread_key), sizeof(struct thread_key)},
		.details = {sizeof(struct count_detail), sizeof(struct count_detail)},
	};
	/* Detail 0 is what a sample has where none is wanted. */
	table_add(&worker.details, &(struct count_detail){NO_CPU, .hit = {NO_ID, NO_ID}}, NULL);
	return worker;
}

static void flush_worker(void *context, size_t index, unsigned flusher)
{
	struct worker_counts *worker = &((struct counting *)context)->workers[index];
	(void)flusher;
	for (size_t i = 0; worker->recent && i < 1 << RECENT_COUNT_BITS; i++)
		flush_recent(worker, &worker->recent[i]);
	free(worker->recent);
}

struct origin {
	struct origin_key {
		const char *host, *labels;
	} key;
	uint32_t first_input;
};

static uint32_t first_alike_input(const struct counting *counting, struct table *origins)
{
	const struct profile_input *own = &counting->ingest->described->inputs.items[input_number(counting)];
	bool is_new;
	struct origin *origin = table_add(
		origins, &(struct origin_key){counting->ingest->drops_hosts ? NULL : own->host_name, own->labels},
		&is_new);
	if (is_new)
		origin->first_input = input_number(counting);
	return origin->first_input;
}

static void walk_inputs(struct counting *counting, const struct workers *workers, const char *task,
                        located_visitor *visit, bool needs_each_sample)
{
	AUTO_TABLE struct table origins = TABLE_OF(struct origin, key);
	VEC_EACH (input, &counting->ingest->inputs) {
		if (!ingest_input_enter(counting->ingest, input))
			continue;
		counting->input = input;
		counting->first_alike = counting->ingest->wants.labels ? first_alike_input(counting, &origins) : NO_ID;
		for (unsigned i = 0; i < counting->worker_count; i++)
			counting->workers[i].has_last_thread = false;
		if (needs_each_sample || counting->is_filtered)
			machine_walk(input->machine, workers, task, visit, counting);
		else
			machine_walk_folded(input->machine, workers, task, visit, counting);
		ingest_input_leave(input);
		if (counting->stacks)
			input->cut_stack_size = stack_collector_take_cut_size(counting->stacks);
	}
}

/* The entries of a worker's table of spots, and those of its counts, both start with a spot. */
static void resolve_spots(struct counting *counting, const struct workers *workers)
{
	for (struct worker_counts *worker = counting->workers; worker < counting->workers + counting->worker_count;
	     worker++) {
		const struct table *table = worker->spots.count ? &worker->spots : &worker->counts;
		for (size_t i = 0; i < table->count; i++)
			site_index_add_spot(counting->ingest->index, table_at(table, i));
		table_free(&worker->spots);
	}
	site_index_resolve(counting->ingest, workers);
}

/* Returns the index of the worker's thread 0. */
static uint32_t take_threads(struct ingest *ingest, struct worker_counts *worker)
{
	uint32_t first = (uint32_t)ingest->threads.count;
	for (size_t i = 0; i < worker->threads.count; i++) {
		const struct thread_key *key = table_at(&worker->threads, i);
		const char *comm = key->comm ? arena_string(&ingest->arena, key->comm)
		                             : arena_format(&ingest->arena, ":%d", (int)key->tid);
		struct profile_thread thread = {ingest->wants.threads ? (uint32_t)key->input : NO_ID, key->pid,
		                                key->tid, comm};
		if (ingest->wants.labels) {
			thread.host = ingest->described->inputs.items[key->input].host_name;
			thread.labels = ingest->described->inputs.items[key->input].labels;
		}
		VEC_PUSH(&ingest->threads, thread);
	}
	table_free(&worker->threads);
	interner_free(&worker->comms);
	return first;
}

static struct refinement refinement_of(const struct counting *counting, const struct worker_counts *worker,
                                       const struct count_key *key)
{
	if (counting->ingest->wants.types)
		return ((const struct count_detail *)table_at(&worker->details, key->detail))->refinement;
	return (struct refinement){REFINED_NOT, site_index_general(counting->ingest->index, &key->spot)};
}

static void take_log(struct ingest *ingest, struct worker_counts *worker, const uint32_t *tally_of_count)
{
	ingest->log_thinning = MAX(ingest->log_thinning, worker->log_thinning);
	VEC_RESERVE(&ingest->log, worker->log.count);
	VEC_EACH (sample, &worker->log) {
		sample->row.tally = tally_of_count[sample->row.tally];
		if (sample->row.tally != NO_ID)
			VEC_PUSH(&ingest->log, *sample);
	}
	VEC_FREE(&worker->log);
}

/* Until the sites are sorted, a tally holds its site's place among those seen so far. */
static void take_tallies(struct counting *counting, unsigned number)
{
	struct ingest *ingest = counting->ingest;
	struct worker_counts *worker = &counting->workers[number];
	uint32_t first_thread = take_threads(ingest, worker);
	AUTO_FREE uint32_t *tally_of_count = memory_resize(NULL, worker->counts.count, sizeof(*tally_of_count));
	VEC_RESERVE(&ingest->tallies, worker->counts.count);
	for (size_t i = 0; i < worker->counts.count; i++) {
		const struct count_entry *entry = table_at(&worker->counts, i);
		const struct count_key *key = &entry->key;
		const struct count_detail *detail = table_at(&worker->details, key->detail);
		struct refinement refinement = refinement_of(counting, worker, key);
		/* Only a file that is overwritten between the passes brings a spot that the first did not see. */
		tally_of_count[i] = refinement.general == NO_SITE ? NO_ID : (uint32_t)ingest->tallies.count;
		if (refinement.general == NO_SITE)
			continue;
		VEC_PUSH(&ingest->tallies,
		         (struct tally){key->event, site_index_add_site(ingest->index, &refinement),
		                        ingest->wants.commands ? first_thread + key->thread : NO_ID,
		                        key->stack == NO_ID ? NO_ID : worker->first_stack + key->stack,
		                        (uint32_t)detail->cpu, detail->data_source, detail->hit.allocation,
		                        .counts = entry->counts});
		if (detail->hit.offset != NO_ID)
			VEC_PUSH(&ingest->heap->open_tallies, (struct tally_hit){tally_of_count[i], detail->hit});
		ingest->events.items[key->event].samples += entry->counts.samples;
	}
	take_log(ingest, worker, tally_of_count);
	table_free(&worker->counts);
	table_free(&worker->details);
}

void count_samples(struct ingest *ingest)
{
	const struct workers *workers = ingest->workers;
	AUTO_FREE struct worker_counts *counts = memory_zeroed(workers->count, sizeof(*counts));
	struct counting counting = {ingest, NULL, counts, workers->count,
	                            .is_filtered = !filter_is_empty(&ingest->filter)};
	for (unsigned i = 0; i < workers->count; i++)
		counts[i] = worker_counts_new();
	/* Which registers matter to a sample is known only once its instruction is analysed, so types take two passes.
	 */
	if (ingest->wants.types) {
		walk_inputs(&counting, workers, "Finding sampled code", note_spot, false);
		resolve_spots(&counting, workers);
		ingest->heap = heap_survey(ingest);
	}
	if (ingest->wants.stacks)
		counting.stacks = stack_collector_new(&ingest->wants.stack_options, workers->count);
	walk_inputs(&counting, workers, "Counting samples", count_sample,
	            counting.stacks || ingest->wants.times || wants_details(&ingest->wants));
	workers_run(workers, NULL, workers->count, flush_worker, &counting);
	for (unsigned i = 0; counting.stacks && i < workers->count; i++)
		counts[i].first_stack = stack_collector_finish(counting.stacks, i, ingest);
	stack_collector_free(counting.stacks);
	if (!ingest->wants.types)
		resolve_spots(&counting, workers);
	for (unsigned i = 0; i < workers->count; i++)
		take_tallies(&counting, i);
	site_index_finish(ingest);
	if (ingest->heap)
		heap_answer_open_tallies(ingest);
}
