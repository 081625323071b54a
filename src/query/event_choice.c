#include "query/event_choice.h"

/* "cycles" of "cpu_core/cycles/P" and of "cycles:u", and "mem-loads" of "cpu_atom/mem-loads,ldlat=30/". Terms that
 * spell out a code stay whole. The caller frees it. */
static char *plain_name(const char *name)
{
	const char *terms = strchr(name, '/');
	if (!terms)
		return string_format("%.*s", (int)strcspn(name, ":"), name);
	size_t length = strcspn(++terms, ",/:");
	return string_format("%.*s", (int)(memchr(terms, '=', length) ? strcspn(terms, "/") : length), terms);
}

static bool are_one_on_two_pmus(const char *a, const char *b)
{
	AUTO_FREE char *plain_a = plain_name(a), *plain_b = plain_name(b);
	return strchr(a, '/') && strchr(b, '/') && strncmp(a, b, strcspn(a, "/") + 1) != 0 &&
	       strcmp(plain_a, plain_b) == 0;
}

/* Returns their samples. `chosen` may be NULL. */
static uint64_t join_kinds_of_core(const struct selected *selected, const struct slice *first, bool *chosen)
{
	uint64_t samples = 0;
	VEC_EACH (slice, &selected->events) {
		if (slice != first && !are_one_on_two_pmus(first->event->name, slice->event->name))
			continue;
		VEC_EACH (tally, &slice->tallies)
			samples += tally->counts.samples;
		if (chosen)
			chosen[slice - selected->events.items] = true;
	}
	return samples;
}

bool events_choose(const struct selected *selected, const char *name, bool *chosen)
{
	const struct slice *best = NULL;
	uint64_t most = 0;
	VEC_EACH (slice, &selected->events) {
		if (name && strcmp(slice->event->name, name) == 0)
			return chosen[slice - selected->events.items] = true;
	}
	VEC_EACH (slice, &selected->events) {
		AUTO_FREE char *plain = plain_name(slice->event->name);
		if (name ? strcmp(plain, name) != 0 : slice->event->is_helper || !slice->tallies.count)
			continue;
		uint64_t samples = join_kinds_of_core(selected, slice, NULL);
		if (!best || samples > most) {
			best = slice;
			most = samples;
		}
	}
	if (best)
		join_kinds_of_core(selected, best, chosen);
	return best || !name;
}
