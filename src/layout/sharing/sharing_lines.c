/* Follows each cache line through the samples in time order. A line that one thread fills and another then takes over
 * changes hands once; a contested one does so again and again. */
#include "layout/sharing/sharing_lines.h"

#include "base/table.h"
#include "perfdata/data_source.h"

#include <sys/param.h>

/* An object that one thread fills and hands to another changes users too, but not back and forth. */
enum { HANDOVERS_OF_A_CONTEST = 3 };

#define KERNEL_MEMORY UINT64_MAX
#define PHYSICAL_MEMORY (UINT64_MAX - 1)

struct line_history {
	struct line_key key;
	uint32_t last_user, last_thread;
	uint8_t handovers; /* Changes of user next to a write; it stops counting at a contest. */
	bool last_wrote, has_several_users, is_contended;
};

struct line_search {
	const struct profile *profile;
	struct sharing *sharing;
	struct table lines, accesses;
	bool has_contest;
};

static void choose_line_and_user(const struct profile *profile, const struct logged_sample *sample,
                                 struct line_access *access)
{
	const struct tally *tally = &profile->tallies.items[sample->tally];
	const struct profile_thread *thread = &profile->threads.items[tally->thread];
	uint32_t line_size = profile->cache_line_size;
	bool is_kernel_data =
		profile->locations.items[access->key.site->sampled].is_kernel && access->address.value >> 63;
	uint64_t process = (uint64_t)thread->pid << 32 | sample->space;
	access->pid = thread->pid;
	access->key.line = (struct line_key){sample->input, is_kernel_data ? KERNEL_MEMORY : process,
	                                     access->address.value / line_size};
	/* Only a physical address shows that two processes share memory. */
	if (sample->physical_address)
		access->key.line =
			(struct line_key){sample->input, PHYSICAL_MEMORY, sample->physical_address / line_size};
	/* Tasks that follow one another on a CPU use its per-CPU data without any contest. */
	if (is_kernel_data && tally->cpu != NO_CPU)
		access->user = (struct sharing_user){tally->cpu, USER_CPU};
	else if (sample->goroutine)
		access->user = (struct sharing_user){sample->goroutine, USER_GOROUTINE};
	else
		access->user =
			(struct sharing_user){thread->tid, USER_THREAD, thread_has_name(thread) ? thread->comm : NULL};
	/* Ids of threads and CPUs are small, and a goroutine's is an aligned address. */
	access->key.user = access->user.kind == USER_THREAD ? 4 * thread->tid
	                   : access->user.kind == USER_CPU  ? 4 * tally->cpu + 1
	                                                    : sample->goroutine | 2;
}

static bool read_access(const struct profile *profile, const struct logged_sample *sample, struct line_access *access)
{
	const struct tally *tally = &profile->tallies.items[sample->tally];
	const struct site *site = &profile->sites.items[tally->site];
	uint32_t line_size = profile->cache_line_size;
	if (!sample->has_address || (site->access.exists && !site->access.is_explicit))
		return false;
	bool is_store = data_source_is_store(tally->data_source);
	*access = (struct line_access){
		.key = {.site = site, .offset = (uint32_t)(sample->address.value % line_size)},
		.address = sample->address,
		.global = sample->global == NO_ID ? NULL : &profile->globals.items[sample->global],
		.global_offset = sample->global_offset,
		.allocation = sample->object.value && tally->allocation != NO_ID
	                              ? &profile->allocations.items[tally->allocation]
	                              : NULL,
		.object = sample->object,
		.reads = site->access.exists ? site->access.reads : !is_store,
		.writes = is_store || site->access.writes,
		.samples = UINT64_C(1) << profile->log_thinning,
	};
	access->width = MIN(MAX(site->access.width, 1U), line_size - access->key.offset);
	access->contended = data_source_is_contended(tally->data_source) ? access->samples : 0;
	choose_line_and_user(profile, sample, access);
	return true;
}

static bool is_contested(const struct line_history *line)
{
	return line->handovers >= HANDOVERS_OF_A_CONTEST || (line->is_contended && line->has_several_users);
}

static void follow_line(struct line_search *search, const struct logged_sample *sample)
{
	struct line_access access;
	if (!read_access(search->profile, sample, &access))
		return;
	search->sharing->addressed_samples += access.samples;
	search->sharing->contended += access.contended;
	bool is_new;
	struct line_history *line = table_add(&search->lines, &access.key.line, &is_new);
	/* Goroutines that follow one another on a thread leave the line where it is. */
	uint32_t thread = search->profile->tallies.items[sample->tally].thread;
	bool changes_user =
		!is_new && line->last_user != access.key.user && (!sample->goroutine || line->last_thread != thread);
	line->last_thread = thread;
	/* Without times the order of the samples says nothing, and one change must do. */
	if (changes_user && (access.writes || line->last_wrote) && line->handovers < HANDOVERS_OF_A_CONTEST)
		line->handovers += sample->time ? 1 : HANDOVERS_OF_A_CONTEST;
	line->has_several_users |= changes_user;
	line->is_contended |= access.contended != 0;
	line->last_user = access.key.user;
	line->last_wrote = access.writes;
	search->has_contest |= is_contested(line);
}

static void collect_access(struct line_search *search, const struct logged_sample *sample)
{
	struct line_access access;
	const struct line_history *line =
		read_access(search->profile, sample, &access) ? table_find(&search->lines, &access.key.line) : NULL;
	if (!line || !is_contested(line))
		return;
	struct line_access *sum = table_add(&search->accesses, &access.key, NULL);
	access.samples += sum->samples;
	access.contended += sum->contended;
	access.reads |= sum->reads;
	access.writes |= sum->writes;
	*sum = access;
}

static int compare_accesses(const void *left, const void *right)
{
	const struct line_access_key *a = left, *b = right;
	int order = COMPARE(a->line.input, b->line.input) ?: COMPARE(a->line.memory, b->line.memory);
	order = order ?: COMPARE(a->line.line, b->line.line) ?: COMPARE(a->offset, b->offset);
	return order ?: COMPARE(a->site, b->site) ?: COMPARE(a->user, b->user);
}

static void note_what_is_sampled(const struct selected *selected, struct sharing *sharing)
{
	VEC_EACH (event, &selected->profile->recorded_events) {
		sharing->can_address |=
			!!(event->sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR));
		sharing->has_data_sources |= (event->sample_type & PERF_SAMPLE_DATA_SRC) && !event->is_software;
	}
	VEC_EACH (slice, &selected->events)
		sharing->samples += slice->total.samples;
}

line_accesses contested_line_accesses(const struct selected *selected, struct sharing *sharing)
{
	struct line_search search = {selected->profile, sharing, TABLE_OF(struct line_history, key),
	                             TABLE_OF(struct line_access, key)};
	line_accesses accesses = {0};
	AUTO_VEC logged_list log = selected_log(selected);
	note_what_is_sampled(selected, sharing);
	VEC_EACH (sample, &log)
		follow_line(&search, *sample);
	for (size_t i = 0; search.has_contest && i < log.count; i++)
		collect_access(&search, log.items[i]);
	for (size_t i = 0; i < search.accesses.count; i++)
		VEC_PUSH(&accesses, *(const struct line_access *)table_at(&search.accesses, i));
	VEC_SORT(&accesses, compare_accesses);
	sharing->has_data_sources |= sharing->contended != 0;
	table_free(&search.lines);
	table_free(&search.accesses);
	return accesses;
}
