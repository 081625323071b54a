#include "cli/schedule_options.h"

#include "cli/selection_options.h"

#include <ctype.h>
#include <strings.h>

/* The recorder reads its buffers every 20 ms, and can act no sooner. */
enum { SHORTEST_TIME = 20000000 };

/* A bare number is of seconds, as for sleep and timeout. */
static struct error *read_time(struct invocation *invocation, const char *text, uint64_t *nanoseconds)
{
	bool is_bare = *text && isdigit((unsigned char)text[strlen(text) - 1]);
	TRY(duration_from(invocation, is_bare ? arena_format(&invocation->arena, "%ss", text) : text, nanoseconds));
	return *nanoseconds < SHORTEST_TIME ? usage_error(invocation, "%s is less than 20ms", text) : NULL;
}

static struct error *read_duty_cycle(struct invocation *invocation, const char *text, struct duty_cycle *duty)
{
	char *period = arena_string(&invocation->arena, text), *window = strsep(&period, "/");
	if (!period)
		return usage_error(invocation, "'%s' is not two times, such as 10s/10m", text);
	TRY(read_time(invocation, window, &duty->window));
	TRY(read_time(invocation, period, &duty->period));
	return duty->window < duty->period ? NULL
	                                   : usage_error(invocation, "%s is not shorter than %s", window, period);
}

uint64_t size_from(const char *text)
{
	static const char units[] = "BKMGT";
	char *unit;
	double size = strtod(text, &unit);
	unit += strspn(unit, " ");
	const char *known = *unit && strcmp(unit, "m") != 0 ? strchr(units, toupper((unsigned char)*unit)) : NULL;
	if (!known || (unit[1] && strcasecmp(unit + 1, "B") != 0 && strcasecmp(unit + 1, "iB") != 0))
		return 0;
	size *= (double)(UINT64_C(1) << 10 * (known - units));
	return size >= 1 && size < (double)INT64_MAX ? (uint64_t)size : 0;
}

static struct error *read_switching(struct invocation *invocation, const char *text, struct output_switching *switching)
{
	switching->is_on = true;
	for (char *rest = arena_string(&invocation->arena, text), *item; (item = strsep(&rest, ","));) {
		if (!*item || strcmp(item, "signal") == 0)
			continue;
		if (isdigit((unsigned char)item[strlen(item) - 1]))
			return usage_error(invocation,
			                   "'%s' needs a unit: s, m, h or d for a time, or B, K, M or G for a size",
			                   item);
		if (size_from(item))
			switching->size = size_from(item);
		else
			TRY(error_cure(read_time(invocation, item, &switching->interval),
			               "give a time such as 10m, a size such as 100M, or 'signal'"));
	}
	return NULL;
}

struct error *read_schedule(struct invocation *invocation, const struct record_settings *settings,
                            struct record_request *request)
{
	if (settings->duration)
		TRY(error_prefix(read_time(invocation, settings->duration, &request->duration), "--duration"));
	if (settings->duty_cycle)
		TRY(error_prefix(read_duty_cycle(invocation, settings->duty_cycle, &request->sampling.duty),
		                 "--duty-cycle"));
	if (settings->switch_output)
		TRY(error_prefix(read_switching(invocation, settings->switch_output, &request->switching),
		                 "--switch-output"));
	request->switching.most_files = settings->switch_max_files;
	if (invocation_was_given(invocation, "switch-max-files") && !settings->switch_output)
		return usage_error(invocation, "--switch-max-files needs --switch-output");
	return NULL;
}
