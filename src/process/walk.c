#include "process/walk.h"

#include "process/history.h"

enum { CACHED_THREAD_COUNT = 64, CACHED_MAPPING_COUNT = 1024, CACHE_GRANULE_BITS = 16 };

struct cached_thread {
	struct thread thread;
	uint32_t version;
};

struct cached_mapping {
	uint32_t space, version;
	struct found_mapping found;
};

/* Samples come in runs from one thread and a few libraries, so nearly every question is a repeat. */
struct mapping_cache {
	struct epoch epoch;
	struct cached_thread threads[CACHED_THREAD_COUNT];
	struct cached_mapping mappings[CACHED_MAPPING_COUNT];
};

struct walk {
	const struct machine *machine;
	located_visitor *visit;
	void *context;
	struct mapping_cache *caches;
};

static const struct thread *thread_of(const struct machine *machine, struct mapping_cache *cache,
                                      const struct sample *sample)
{
	if (!epoch_holds(&cache->epoch, sample->moment))
		cache->epoch = epoch_at(machine_changes(machine), sample->moment);
	uint32_t version = cache->epoch.version;
	struct cached_thread *cached = &cache->threads[sample->tid % CACHED_THREAD_COUNT];
	if (cached->thread.tid != sample->tid || cached->thread.pid != sample->pid || cached->version != version ||
	    !cached->thread.space.machine)
		*cached = (struct cached_thread){machine_thread_in_version(machine, sample->pid, sample->tid, version),
		                                 version};
	return &cached->thread;
}

static inline const struct mapping *find_through_cache(struct mapping_cache *cache, struct address_space space,
                                                       runtime_addr address)
{
	size_t slot = ((address.value >> CACHE_GRANULE_BITS) + (uint64_t)space.space * 97) % CACHED_MAPPING_COUNT;
	struct cached_mapping *cached = &cache->mappings[slot];
	if (cached->space != space.space || cached->version != space.version || address.value < cached->found.first ||
	    address.value > cached->found.last)
		*cached = (struct cached_mapping){space.space, space.version, address_space_search(space, address)};
	return cached->found.mapping;
}

const struct mapping *located_find(const struct located_sample *located, runtime_addr address)
{
	return find_through_cache(located->cache, located->thread.space, address);
}

static bool locate(void *context, const struct sample *sample, unsigned worker)
{
	const struct walk *walk = context;
	struct mapping_cache *cache = &walk->caches[worker];
	struct located_sample located = {
		sample, walk->machine->recording, *thread_of(walk->machine, cache, sample), NULL, worker, cache};
	/* A guest's or a hypervisor's addresses mean nothing in this machine. */
	if (sample->mode <= PERF_RECORD_MISC_USER)
		located.mapping = find_through_cache(cache, located.thread.space, sample->ip);
	return walk->visit(walk->context, &located);
}

void machine_walk(const struct machine *machine, const struct workers *workers, const char *task,
                  located_visitor *visit, void *context)
{
	AUTO_FREE struct mapping_cache *caches = memory_zeroed(workers->count, sizeof(*caches));
	recording_read(machine->recording, workers, task, locate, &(struct walk){machine, visit, context, caches});
}

void machine_walk_folded(const struct machine *machine, const struct workers *workers, const char *task,
                         located_visitor *visit, void *context)
{
	AUTO_FREE struct mapping_cache *caches = memory_zeroed(workers->count, sizeof(*caches));
	recording_read_folded(machine->recording, machine_changes(machine), workers, task, locate,
	                      &(struct walk){machine, visit, context, caches});
}

void machine_walk_in_order(const struct machine *machine, located_visitor *visit, void *context)
{
	AUTO_FREE struct mapping_cache *cache = memory_zeroed(1, sizeof(*cache));
	recording_read_in_order(machine->recording, locate, &(struct walk){machine, visit, context, cache});
}
