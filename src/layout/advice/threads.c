/* Which members must be kept apart, because one thread writes them while another uses their neighbours. */
#include "layout/advice/usage.h"

#include <sys/param.h>

/* A thread avoids a member if it has under a tenth of the samples there that it would have by chance, and this
 * many were expected. Such threads matter from a tenth of the other member's use. */
static const float least_expected_samples = 8, small_share = 0.1F;

/* When threads other than the main one used the records. Outside that, the main thread only sets up or clears away. */
struct process_span {
	struct process_key {
		uint32_t input, pid;
	} key;
	size_t first, last; /* In the log. */
};

/* Threads are numbered within their process, so that several runs of one program agree. */
static bool number_threads(const struct profile *profile, uint8_t *slots)
{
	uint32_t rank = 0;
	bool has_several = false;
	for (size_t i = 0; i < profile->threads.count; i++) {
		const struct profile_thread *thread = &profile->threads.items[i];
		bool is_same_process = i && thread[-1].input == thread->input && thread[-1].pid == thread->pid;
		rank = is_same_process ? rank + (thread[-1].tid != thread->tid) : 0;
		slots[i] = rank % THREAD_SLOTS;
		has_several |= rank > 0;
	}
	return has_several;
}

static const struct tally *tally_at(const struct usage *usage, size_t position)
{
	return &usage->profile->tallies.items[usage->log.items[position]->tally];
}

/* A goroutine changes threads, so it counts as one of its own. The first to use a record is taken for the main one. */
static uint8_t *slots_of_samples(const struct usage *usage, const uint8_t *thread_slots, const bool *site_counts)
{
	uint8_t *slots = memory_zeroed(usage->log.count, sizeof(*slots));
	AUTO_TABLE struct table goroutines = {sizeof(uint32_t), sizeof(uint32_t)};
	for (size_t i = 0; i < usage->log.count; i++) {
		const struct tally *tally = tally_at(usage, i);
		uint32_t goroutine = site_counts[tally->site] ? usage->log.items[i]->goroutine : 0;
		slots[i] = goroutine ? table_index(&goroutines, table_add(&goroutines, &goroutine, NULL)) % THREAD_SLOTS
		                     : thread_slots[tally->thread];
	}
	return slots;
}

static struct table find_spans(const struct usage *usage, const bool *site_counts, const uint8_t *slots)
{
	struct table spans = TABLE_OF(struct process_span, key);
	for (size_t i = 0; i < usage->log.count; i++) {
		const struct profile_thread *thread = &usage->profile->threads.items[tally_at(usage, i)->thread];
		bool is_main = usage->log.items[i]->goroutine ? !slots[i] : thread->tid == thread->pid;
		if (!site_counts[tally_at(usage, i)->site] || is_main)
			continue;
		bool is_new;
		struct process_span *span =
			table_add(&spans, &(struct process_key){thread->input, thread->pid}, &is_new);
		span->first = is_new ? i : span->first;
		span->last = i;
	}
	return spans;
}

void usage_find_threads(struct usage *usage)
{
	const struct profile *profile = usage->profile;
	usage->site_threads = ARENA_NEW(usage->arena, struct thread_samples *, profile->sites.count);
	AUTO_FREE uint8_t *thread_slots = memory_zeroed(profile->threads.count, sizeof(*thread_slots));
	if (!number_threads(profile, thread_slots))
		return;
	AUTO_FREE bool *site_counts = memory_zeroed(profile->sites.count, sizeof(*site_counts));
	for (size_t site = 0; site < profile->sites.count; site++)
		site_counts[site] = site_touches_records(usage, site);
	AUTO_FREE uint8_t *slots = slots_of_samples(usage, thread_slots, site_counts);
	AUTO_TABLE struct table spans = find_spans(usage, site_counts, slots);
	for (size_t i = 0; i < usage->log.count; i++) {
		const struct tally *tally = tally_at(usage, i);
		const struct profile_thread *thread = &profile->threads.items[tally->thread];
		const struct process_span *span =
			site_counts[tally->site] ? table_find(&spans, &(struct process_key){thread->input, thread->pid})
						 : NULL;
		/* Without registers, nothing tells which goroutine a thread ran. */
		const struct type *type = span ? tally_attribution(profile, tally)->type : NULL;
		bool is_unknown_goroutine = type && type->language == LANGUAGE_GO && !usage->log.items[i]->goroutine;
		if (!span || i < span->first || i > span->last || is_unknown_goroutine)
			continue;
		struct thread_samples **samples = &usage->site_threads[tally->site];
		*samples = *samples ? *samples : ARENA_NEW(usage->arena, struct thread_samples, 1);
		(*samples)->by_slot[slots[i]]++;
		(*samples)->total++;
	}
}

void thread_samples_add(struct thread_samples *sum, const struct thread_samples *more, float factor)
{
	for (unsigned slot = 0; slot < THREAD_SLOTS; slot++)
		sum->by_slot[slot] += factor * more->by_slot[slot];
	sum->total += factor * more->total;
}

/* Whether a notable part of `other` comes from threads that have no part in `own`. */
static bool has_strangers(const struct thread_samples *own, const struct thread_samples *other)
{
	float strangers = 0, scale = own->total < other->total ? own->total / other->total : 1;
	for (unsigned slot = 0; slot < THREAD_SLOTS; slot++) {
		float expected = other->by_slot[slot] * scale;
		if (expected >= least_expected_samples && own->by_slot[slot] < small_share * expected)
			strangers += other->by_slot[slot];
	}
	return strangers > small_share * other->total;
}

static bool disturbs(const struct member_threads *written, const struct member_threads *other)
{
	return written->writes.total > small_share * written->uses.total &&
	       (has_strangers(&written->uses, &other->uses) || has_strangers(&written->writes, &other->writes));
}

bool members_have_other_writers(const struct record_usage *record, size_t one, size_t other)
{
	const struct member_threads *a = record->threads[one], *b = record->threads[other];
	return a && b && has_strangers(&a->writes, &b->writes) && has_strangers(&b->writes, &a->writes);
}

bool members_conflict(const struct record_usage *record, size_t one, size_t other)
{
	const struct member_threads *a = record->threads[one], *b = record->threads[other];
	struct member_pair pair = {(uint32_t)MIN(one, other), (uint32_t)MAX(one, other)};
	return table_find(&record->seen_conflicts, &pair) || (a && b && (disturbs(a, b) || disturbs(b, a)));
}

static bool share_a_user(struct sharing_users a, struct sharing_users b)
{
	VEC_EACH (one, &a)
		VEC_EACH (other, &b)
			if (one->id == other->id)
				return true;
	return false;
}

/* A recording of loads alone shows writes only by their effect. */
static bool is_written(const struct sharing_use *use)
{
	return use->writes || use->contended;
}

/* What the same threads write belongs together, as a lock and what it guards do. */
static bool suffers_from(const struct sharing_finding *finding, const struct sharing_use *use,
                         const struct sharing_use *written)
{
	bool has_writer = false;
	VEC_EACH (same, &finding->uses) {
		if (same->offset == use->offset && is_written(same) && share_a_user(same->users, written->users))
			return false;
		has_writer |= same->offset == use->offset && is_written(same);
	}
	return has_writer || use->users.count + written->users.count > 2 || !share_a_user(use->users, written->users);
}

/* The conflict is that of the outermost record whose layout can end it. */
static void note_pair(const struct usage *usage, const struct sharing_use *one, const struct sharing_use *other)
{
	struct accessed_record ones[FIELD_DEPTH_LIMIT], others[FIELD_DEPTH_LIMIT];
	size_t one_count = accessed_records(one->attribution, usage->profile->cache_line_size, ones);
	size_t other_count = accessed_records(other->attribution, usage->profile->cache_line_size, others);
	for (const struct accessed_record *a = ones; a < ones + one_count; a++) {
		struct record_usage *record = usage_of(usage, a->type);
		for (const struct accessed_record *b = others; record && b < others + other_count; b++) {
			if (record != usage_of(usage, b->type))
				continue;
			bool is_one_object = a->holds_index || b->holds_index ||
			                     one->offset - one->attribution->offset + a->start ==
			                             other->offset - other->attribution->offset + b->start;
			struct member_pair pair = {MIN(a->use.member, b->use.member),
			                           MAX(a->use.member, b->use.member)};
			record->shares_with_neighbours |= !is_one_object;
			if (is_one_object && pair.low != pair.high)
				table_add(&record->seen_conflicts, &pair, NULL);
			if (!is_one_object || pair.low != pair.high)
				return;
		}
	}
}

void usage_add_sharing(struct usage *usage, const struct sharing *sharing)
{
	VEC_EACH (finding, &sharing->findings) {
		uint64_t in_hottest_line = 0;
		VEC_EACH (use, &finding->uses)
			in_hottest_line += use->samples;
		VEC_EACH (use, &finding->uses) {
			struct accessed_record records[FIELD_DEPTH_LIMIT];
			for (size_t left = accessed_records(use->attribution, sharing->line_size, records); left;
			     left--) {
				struct record_usage *record = usage_of(usage, records[left - 1].type);
				if (record)
					record->shared_samples[finding->kind] += (double)finding->samples *
					                                         (double)use->samples /
					                                         (double)in_hottest_line;
			}
			VEC_EACH (written, &finding->uses)
				if (finding->kind == SHARING_FALSE && is_written(written) &&
				    suffers_from(finding, use, written))
					note_pair(usage, use, written);
		}
	}
}
