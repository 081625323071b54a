/* Follows each cache line through the samples in time order. A line that one thread fills and another then takes over
 * changes hands once; a contested one does so again and again. */
#include "layout/sharing/sharing_lines.h"

#include "base/table.h"
#include "perfdata/data_source.h"

#include <sys/param.h>

enum { HANDOVERS_OF_A_CONTEST = 3 };

#define KERNEL_MEMORY UINT64_MAX
#define PHYSICAL_MEMORY (UINT64_MAX - 1)

struct line_history {
	struct line_key key;
	uint32_t last_user;
	uint8_t handovers; /* Changes of user next to a write; it stops counting at a contest. */
	bool last_wrote, has_several_users, is_contended;
};

struct line_search {
	const struct profile *profile;
	struct sharing *sharing;
	struct table lines, accesses;
	bool has_contest;
};

static void choose_line_and_user(const struct located_sample *located, uint32_t line_size, struct line_access *access)
{
	const struct sample *sample = located->sample;
	bool is_kernel_data = sample_in_kernel(sample) && access->address.value >> 63;
	uint64_t process = (uint64_t)sample->pid << 32 | located->thread.space.space;
	access->key.line =
		(struct line_key){is_kernel_data ? KERNEL_MEMORY : process, access->address.value / line_size};
	/* Only a physical address shows that two processes share memory. */
	if (sample->physical_address)
		access->key.line = (struct line_key){PHYSICAL_MEMORY, sample->physical_address / line_size};
	/* Tasks that follow one another on a CPU use its per-CPU data without any contest. */
	bool is_cpu = is_kernel_data && sample->cpu != NO_CPU;
	access->user = is_cpu ? (struct sharing_user){sample->cpu, true}
	                      : (struct sharing_user){sample->tid, false, located->thread.comm};
	access->key.user = is_cpu ? ~sample->cpu : sample->tid;
}

static bool read_access(const struct line_search *search, const struct located_sample *located,
                        struct line_access *access)
{
	const struct sample *sample = located->sample;
	const struct site *site = profile_site_of(search->profile, located);
	uint32_t line_size = search->sharing->line_size;
	*access = (struct line_access){.key.site = site, .pid = sample->pid, .samples = 1};
	if (!site || (site->access && site->access->role != ACCESS_EXPLICIT) ||
	    !site_data_address(site, located, &access->address))
		return false;
	bool is_store = data_source_is_store(sample->data_source);
	access->key.offset = (uint32_t)(access->address.value % line_size);
	access->width = MIN(site->access ? MAX(site->access->width, 1U) : 1U, line_size - access->key.offset);
	access->link_address.value = access->address.value - (sample->ip.value - site->address.value);
	access->reads = site->access ? site->access->reads : !is_store;
	access->writes = is_store || (site->access && site->access->writes);
	access->contended = data_source_is_contended(sample->data_source);
	choose_line_and_user(located, line_size, access);
	return true;
}

static bool is_contested(const struct line_history *line)
{
	return line->handovers >= HANDOVERS_OF_A_CONTEST || (line->is_contended && line->has_several_users);
}

static bool follow_line(void *context, const struct located_sample *located)
{
	struct line_search *search = context;
	struct line_access access;
	search->sharing->samples++;
	if (!read_access(search, located, &access))
		return true;
	search->sharing->addressed_samples++;
	search->sharing->contended += access.contended;
	bool is_new;
	struct line_history *line = table_add(&search->lines, &access.key.line, &is_new);
	bool changes_user = !is_new && line->last_user != access.key.user;
	/* Without times the order of the samples says nothing, and one change must do. */
	if (changes_user && (access.writes || line->last_wrote) && line->handovers < HANDOVERS_OF_A_CONTEST)
		line->handovers += located->sample->time ? 1 : HANDOVERS_OF_A_CONTEST;
	line->has_several_users |= changes_user;
	line->is_contended |= access.contended;
	line->last_user = access.key.user;
	line->last_wrote = access.writes;
	search->has_contest |= is_contested(line);
	return true;
}

static bool collect_access(void *context, const struct located_sample *located)
{
	struct line_search *search = context;
	struct line_access access;
	const struct line_history *line =
		read_access(search, located, &access) ? table_find(&search->lines, &access.key.line) : NULL;
	if (!line || !is_contested(line))
		return true;
	struct line_access *sum = table_add(&search->accesses, &access.key, NULL);
	access.samples += sum->samples;
	access.contended += sum->contended;
	access.reads |= sum->reads;
	access.writes |= sum->writes;
	*sum = access;
	return true;
}

static int compare_accesses(const void *left, const void *right)
{
	const struct line_access_key *a = left, *b = right;
	return COMPARE(a->line.memory, b->line.memory) ?: COMPARE(a->line.line, b->line.line) ?: COMPARE(a->offset, b->offset) ?:
	       COMPARE(a->site, b->site) ?: COMPARE(a->user, b->user);
}

static void note_what_is_sampled(const struct recording *recording, struct sharing *sharing)
{
	VEC_EACH (event, &recording->events) {
		sharing->can_address |= !!(event->attr.sample_type &
		                           (PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR));
		sharing->has_data_sources |=
			(event->attr.sample_type & PERF_SAMPLE_DATA_SRC) && event->attr.type != PERF_TYPE_SOFTWARE;
	}
}

line_accesses contested_line_accesses(const struct profile *profile, const struct profile_input *input,
                                      struct sharing *sharing)
{
	struct line_search search = {profile, sharing, TABLE_OF(struct line_history, key),
	                             TABLE_OF(struct line_access, key)};
	line_accesses accesses = {0};
	note_what_is_sampled(input->recording, sharing);
	machine_walk_in_order(input->machine, follow_line, &search);
	if (search.has_contest)
		machine_walk_in_order(input->machine, collect_access, &search);
	for (size_t i = 0; i < search.accesses.count; i++)
		VEC_PUSH(&accesses, *(const struct line_access *)table_at(&search.accesses, i));
	VEC_SORT(&accesses, compare_accesses);
	sharing->has_data_sources |= sharing->contended != 0;
	table_free(&search.lines);
	table_free(&search.accesses);
	return accesses;
}
