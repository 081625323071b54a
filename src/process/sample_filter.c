#include "process/sample_filter.h"

#include "base/clock.h"
#include "perfdata/recording.h"

#include <ctype.h>
#include <math.h>

#define SPACES " \t\r\n"

/* Digit by digit: a double has too few for a machine that has been up for months. */
static bool take_seconds(const char **text, uint64_t *time)
{
	uint64_t seconds = 0, fraction = 0, unit = NANOSECONDS_PER_SECOND;
	const char *at = *text;
	for (; isdigit((uint8_t)*at) && seconds < UINT64_MAX / NANOSECONDS_PER_SECOND / 10; at++)
		seconds = 10 * seconds + (uint64_t)(*at - '0');
	for (at += *at == '.'; at > *text && memchr(*text, '.', (size_t)(at - *text)) && isdigit((uint8_t)*at); at++)
		fraction += (unit /= 10) * (uint64_t)(*at - '0');
	bool is_number = at - *text > (**text == '.');
	if (is_number)
		*time = seconds * NANOSECONDS_PER_SECOND + fraction;
	/* `script` prints a colon after each time. */
	*text = is_number ? at + (*at == 's' || *at == ':') : *text;
	return is_number;
}

static bool take_span(const char **text, struct time_range *range)
{
	*range = (struct time_range){{0, UINT64_MAX}};
	bool has_start = take_seconds(text, &range->span.first);
	const char *comma = *text + strspn(*text, SPACES);
	if (*comma != ',')
		return has_start;
	/* In "1, 2" the second number ends the range, and in "1, 2,3" it starts another. */
	const char *stop = comma + 1 + strspn(comma + 1, SPACES), *end = stop;
	uint64_t last = 0;
	bool has_stop = take_seconds(&end, &last) && (stop == comma + 1 || *end != ',');
	*text = has_stop ? end : comma + 1;
	range->span.last = has_stop && last ? last : UINT64_MAX;
	return range->span.first <= range->span.last;
}

static bool take_percent(const char **text, double *share, bool needs_sign)
{
	char *end;
	*text += strspn(*text, SPACES);
	if (!isdigit((uint8_t) * *text) && **text != '.')
		return false;
	*share = strtod(*text, &end) / 100;
	bool is_number = end != *text;
	end += strspn(end, SPACES);
	bool has_sign = *end == '%';
	*text = end + has_sign;
	*text += strspn(*text, SPACES);
	return is_number && (has_sign || !needs_sign);
}

static bool take_share(const char **text, struct time_range *range)
{
	/* So that the last of 10%/10 is not refused for its rounding. */
	const double whole = 1 + 1e-9;
	double share, nth = 1;
	*range = (struct time_range){.is_share = true};
	if (!take_percent(text, &share, false))
		return false;
	if (**text == '-') {
		++*text;
		range->from = share;
		return take_percent(text, &range->to, true) && range->from < range->to && range->to <= whole;
	}
	if (**text == '/') {
		char *end;
		nth = (double)strtol(*text + 1, &end, 10);
		*text = end;
	}
	range->from = share * (nth - 1);
	range->to = share * nth;
	return nth >= 1 && share > 0 && range->to <= whole;
}

struct error *time_ranges_parse(const char *text, struct arena *arena, struct time_ranges *ranges)
{
	AUTO_VEC VEC(struct time_range) found = {0};
	bool has_shares = strchr(text, '%');
	const char *separators = has_shares ? "," SPACES : SPACES, *at = text + strspn(text, separators);
	do {
		const char *start = at;
		struct time_range range;
		bool is_valid = has_shares ? take_share(&at, &range) && memchr(start, '%', (size_t)(at - start))
		                           : take_span(&at, &range) && (!*at || isspace((uint8_t)*at));
		if (!is_valid)
			return error_cure(error_new("'%s' is not a range of time", text),
			                  "give START,STOP in seconds as 'hotfield script' prints them, or a share of "
			                  "the recording such as 20%%-45%% or 10%%/2");
		VEC_PUSH(&found, range);
	} while (*(at += strspn(at, separators)));
	*ranges = (struct time_ranges){arena_copy(arena, found.items, found.count, sizeof(*found.items)), found.count};
	return NULL;
}

static uint64_t time_at_share(struct time_span recorded, double share)
{
	uint64_t length = recorded.last - recorded.first;
	double offset = round(share * (double)length);
	return offset >= (double)length ? recorded.last : recorded.first + (uint64_t)offset;
}

struct time_span time_range_in(const struct time_range *range, struct time_span recorded)
{
	if (!range->is_share)
		return range->span;
	struct time_span span = {time_at_share(recorded, range->from), time_at_share(recorded, range->to)};
	/* Neighbouring shares have no sample in common. */
	span.last -= span.last > span.first && span.last != recorded.last;
	return span;
}

static bool filter_takes_time(const struct sample_filter *filter, struct time_span recorded, uint64_t time)
{
	VEC_EACH (range, &filter->times) {
		struct time_span span = time_range_in(range, recorded);
		if (span.first <= time && time <= span.last)
			return true;
	}
	return !filter->times.count;
}

bool filter_takes_cpu(const struct sample_filter *filter, uint32_t cpu)
{
	return !filter->cpus || (cpu < CPU_LIMIT && filter->cpus->bits[cpu / 64] >> cpu % 64 & 1);
}

static bool takes_id(struct task_ids ids, uint32_t wanted)
{
	VEC_EACH (id, &ids)
		if (*id == wanted)
			return true;
	return !ids.count;
}

bool filter_takes_task(const struct sample_filter *filter, uint32_t pid, uint32_t tid)
{
	return takes_id(filter->pids, pid) && takes_id(filter->tids, tid);
}

bool filter_takes_sample(const struct sample_filter *filter, const struct recording *recording,
                         const struct sample *sample)
{
	return filter_takes_task(filter, sample->pid, sample->tid) && filter_takes_cpu(filter, sample->cpu) &&
	       filter_takes_time(filter, (struct time_span){recording->first_time, recording->last_time}, sample->time);
}

struct error *filter_check_recording(const struct sample_filter *filter, const char *path, uint64_t sample_types)
{
	if (filter->times.count && !(sample_types & PERF_SAMPLE_TIME))
		return error_cure(error_new("%s: its samples have no time, which --time needs", path),
		                  "record with 'hotfield record', or with 'perf record -T'");
	if (filter->cpus && !(sample_types & PERF_SAMPLE_CPU))
		return error_cure(error_new("%s: its samples name no CPU, which --cpu needs", path),
		                  "record with 'hotfield record', or with 'perf record --sample-cpu'");
	return NULL;
}
