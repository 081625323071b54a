#include "record/events/event_syntax.h"

#include "record/events/event_names.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

enum { MOST_PRECISE = 3 };

struct parser {
	const struct pmus *pmus;
	event_list *events;
	const struct pmu *core; /* On a hybrid CPU: the one that events without a PMU are for. */
	bool used_core;
};

static char *trimmed(char *text)
{
	text += strspn(text, " \t\r\n");
	for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

/* Cuts the list at its next comma outside slashes and braces. */
static char *take_item(char **list)
{
	char *item = *list, *at = item;
	bool in_terms = false, in_group = false;
	for (; *at && (*at != ',' || in_terms || in_group); at++) {
		in_terms ^= *at == '/';
		in_group = *at == '{' || (in_group && *at != '}');
	}
	*list = *at ? at + 1 : at;
	*at = '\0';
	return trimmed(item);
}

static struct error *apply_modifier(struct chosen_event *event, char letter)
{
	struct perf_event_attr *attr = &event->attr;
	if (strchr("ukh", letter) && !event->privilege_is_given) {
		event->privilege_is_given = true;
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	}
	switch (letter) {
	case 'u':
		attr->exclude_user = 0;
		return NULL;
	case 'k':
		attr->exclude_kernel = 0;
		return NULL;
	case 'h':
		attr->exclude_hv = 0;
		return NULL;
	case 'G':
		attr->exclude_host = !attr->exclude_guest;
		attr->exclude_guest = 0;
		return NULL;
	case 'H':
		attr->exclude_guest = !attr->exclude_host;
		attr->exclude_host = 0;
		return NULL;
	case 'I':
		attr->exclude_idle = 1;
		return NULL;
	case 'D':
		attr->pinned = 1;
		return NULL;
	case 'e':
		attr->exclusive = 1;
		return NULL;
	case 'P':
		event->most_precise = true;
		attr->precise_ip = MOST_PRECISE;
		return NULL;
	case 'p':
		if (attr->precise_ip == MOST_PRECISE && !event->most_precise)
			return error_new("the most precise level is ppp");
		attr->precise_ip += !event->most_precise;
		return NULL;
	default:
		return error_cure(error_new("unknown modifier '%c'", letter), "use u, k, h, I, G, H, p, P, D or e");
	}
}

struct error *event_modify(struct chosen_event *event, const char *modifiers)
{
	for (const char *letter = modifiers; *letter; letter++)
		TRY(apply_modifier(event, *letter));
	size_t length = strlen(event->name);
	if (*modifiers)
		snprintf(event->name + length, sizeof(event->name) - length, "%s%s",
		         strpbrk(event->name, ":/") ? "" : ":", modifiers);
	return NULL;
}

static bool is_raw_event(const char *name, struct perf_event_attr *attr)
{
	char *end;
	if (name[0] != 'r' || !isxdigit((unsigned char)name[1]))
		return false;
	uint64_t config = strtoull(name + 1, &end, 16);
	if (!*end)
		attr->config = config;
	return !*end;
}

static void bind_to_pmu(struct chosen_event *event, const struct pmu *pmu)
{
	event->attr.type = pmu->type;
	event->cpus = pmu->cpus;
}

/* A generic hardware event names its PMU in the upper half of its config. */
static void bind_generic_event(struct chosen_event *event, const struct pmu *core)
{
	event->attr.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
	event->cpus = core->cpus;
}

static struct error *set_number(struct chosen_event *event, const struct pmu *pmu, const char *term, const char *text)
{
	char *end = NULL;
	errno = 0;
	uint64_t value = text ? strtoull(text, &end, strchr(text, 'x') ? 16 : 10) : 1;
	if (text && (!isdigit((unsigned char)*text) || *end || errno))
		return error_new("the term '%s' needs a number, not '%s'", term, text);
	if (strcmp(term, "period") != 0 && strcmp(term, "freq") != 0)
		return pmu_set_term(pmu, term, value, &event->attr);
	event->attr.freq = term[0] == 'f';
	event->attr.sample_period = value;
	return NULL;
}

static struct error *set_alias(struct chosen_event *event, const struct pmu *pmu, const char *name)
{
	AUTO_FREE char *terms = pmu_text(pmu, "events", name);
	for (char *rest = terms, *value; (value = strsep(&rest, ","));) {
		const char *term = strsep(&value, "=");
		/* A question mark leaves the value to the user. */
		if (!value || *value != '?')
			TRY(set_number(event, pmu, term, value));
	}
	return NULL;
}

static struct error *apply_terms(const struct parser *parser, struct chosen_event *event, const struct pmu *pmu,
                                 char *terms, const char **given_name)
{
	for (char *value; (value = strsep(&terms, ","));) {
		const char *term = trimmed(strsep(&value, "="));
		bool may_be_event = pmu && !value;
		if (!*term || (may_be_event && is_raw_event(term, &event->attr)))
			continue;
		if (value && strcmp(term, "name") == 0) {
			*given_name = trimmed(value);
		} else if (may_be_event && pmu_has(pmu, "events", term)) {
			TRY(set_alias(event, pmu, term));
		} else if (may_be_event && pmu->is_core && generic_event_named(term, &event->attr)) {
			if (parser->pmus->core_count > 1)
				bind_generic_event(event, pmu);
		} else {
			TRY(set_number(event, pmu, term, value ? trimmed(value) : NULL));
		}
	}
	return NULL;
}

static const struct pmu *pmu_with_event(const struct parser *parser, const char *name)
{
	if (parser->core && pmu_has(parser->core, "events", name))
		return parser->core;
	VEC_EACH (pmu, &parser->pmus->all)
		if (pmu_has(pmu, "events", name))
			return pmu;
	return NULL;
}

/* Sets the event from a name that is not a PMU's, and gives the PMU whose terms may follow, or NULL. */
static struct error *resolve_name(struct parser *parser, struct chosen_event *event, const char *name,
                                  const struct pmu **pmu)
{
	*pmu = parser->core ? parser->core : pmus_find(parser->pmus, "cpu");
	if (generic_event_named(name, &event->attr)) {
		if (event->attr.type == PERF_TYPE_SOFTWARE)
			*pmu = NULL;
		else if (parser->core)
			bind_generic_event(event, parser->core);
	} else if (is_raw_event(name, &event->attr)) {
		event->attr.type = PERF_TYPE_RAW;
		if (parser->core)
			bind_to_pmu(event, parser->core);
	} else if ((*pmu = pmu_with_event(parser, name))) {
		bind_to_pmu(event, *pmu);
		TRY(set_alias(event, *pmu, name));
	} else {
		return error_cure(
			error_new("no event or PMU is named '%s'", name),
			"use a generic name such as cycles, cache-misses or cpu-clock, a raw code such as r20c4, "
			"or PMU/TERMS/ from /sys/bus/event_source/devices; tracepoints and vendors' names need perf");
	}
	if (parser->core && *pmu == parser->core) {
		parser->used_core = true;
		snprintf(event->name, sizeof(event->name), "%s/%s/", parser->core->name, name);
	}
	return NULL;
}

static struct error *parse_event(struct parser *parser, char *text, size_t leader)
{
	struct chosen_event event = {.cpus = parser->pmus->online, .leader = leader};
	char *terms = strchr(text, '/'), *modifiers = terms ? strchr(terms + 1, '/') : strchrnul(text, ':');
	if (!modifiers)
		return error_new("the terms have no closing '/'");
	snprintf(event.name, sizeof(event.name), "%.*s", (int)(modifiers - text) + (terms != NULL), text);
	if (*modifiers)
		*modifiers++ = '\0';
	if (terms)
		*terms++ = '\0';
	const struct pmu *pmu = terms ? pmus_find(parser->pmus, text) : NULL;
	if (pmu)
		bind_to_pmu(&event, pmu);
	else
		TRY(resolve_name(parser, &event, text, &pmu));
	const char *given_name = NULL;
	TRY(apply_terms(parser, &event, pmu, terms, &given_name));
	TRY(event_modify(&event, modifiers + (*modifiers == ':')));
	if (given_name)
		snprintf(event.name, sizeof(event.name), "%s", given_name);
	VEC_PUSH(parser->events, event);
	return NULL;
}

static struct error *parse_item(struct parser *parser, const char *item)
{
	AUTO_FREE char *text = string_copy(item);
	size_t leader = parser->events->count;
	if (*text != '{')
		return parse_event(parser, text, leader);
	char *members = text + 1, *end = strchr(text, '}');
	if (!end || (end[1] && end[1] != ':'))
		return error_new("a group is {EVENT,...}, or {EVENT,...}:MODIFIERS");
	*end = '\0';
	do {
		TRY(parse_event(parser, take_item(&members), leader));
		TRY(event_modify(VEC_LAST(parser->events), end[1] ? end + 2 : ""));
	} while (*members);
	return NULL;
}

static struct error *parse_for_each_core(const char *item, const struct pmus *pmus, event_list *events)
{
	size_t first = events->count;
	VEC_EACH (core, &pmus->all) {
		if (!core->is_core || pmus->core_count < 2)
			continue;
		struct parser parser = {pmus, events, core};
		size_t count = events->count;
		TRY(parse_item(&parser, item));
		if (!parser.used_core)
			events->count = count;
	}
	return events->count > first ? NULL : parse_item(&(struct parser){pmus, events}, item);
}

struct error *events_parse(const char *text, const struct pmus *pmus, event_list *events)
{
	AUTO_FREE char *copy = string_copy(text);
	size_t count = events->count;
	for (char *list = copy; *list;) {
		const char *item = take_item(&list);
		if (*item)
			TRY(error_prefix(parse_for_each_core(item, pmus, events), "event '%s'", item));
	}
	return events->count > count ? NULL : error_new("the list of events is empty");
}
