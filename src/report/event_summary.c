#include "report/event_summary.h"

#include "query/histogram.h"
#include "report/text.h"

#include <inttypes.h>

static bool undoes_skid(const struct profile *profile)
{
	return profile->wants.instructions && !profile->keep_skid;
}

const char *event_precision_text(const struct profile *profile, uint32_t event)
{
	const struct profile_event *described = &profile->events.items[event];
	if (described->precise_samples == described->total.samples)
		return "precise samples, charged where they landed";
	if (described->precise_samples)
		return undoes_skid(profile) ? "some samples are precise; for the others skid was undone"
		                            : "some samples are precise; all are charged where they landed";
	return undoes_skid(profile) ? "imprecise samples; skid was undone, charging the instruction that ran last"
	                            : "imprecise samples, charged where they landed (skid is kept)";
}

void event_write_header(FILE *out, const struct profile *profile, uint32_t event)
{
	const struct profile_event *described = &profile->events.items[event];
	uint64_t samples = described->total.samples;
	const char *unit = " KMG";
	for (; samples > 1000 && unit[1]; unit++)
		samples /= 1000;
	text_line(out, "# Samples: %" PRIu64 "%c of event '%s'", samples, *unit, described->name);
	fprintf(out, "# Event count (approx.): %" PRIu64 "\n", described->total.period);
	fprintf(out, "# Precision: %s\n", event_precision_text(profile, event));
}

struct json_object *profile_document(const char *kind, const struct profile *profile)
{
	struct json_object *document = json_document(kind), *inputs = json_add_array(document, "inputs");
	VEC_EACH (input, &profile->inputs) {
		const struct recording *recording = input->recording;
		struct json_object *object = json_add_object(inputs, NULL);
		json_add_text(object, "path", recording->path);
		json_add_text(object, "arch", recording->arch_name);
		json_add_text(object, "cpu", recording->cpu_description);
		struct json_object *words = json_add_array(object, "command_line");
		VEC_EACH (word, &recording->command_line)
			json_add_text(words, NULL, *word);
	}
	json_add_unsigned(document, "cache_line_size", profile->cache_line_size);
	return document;
}

struct json_object *event_add_json(struct json_object *events, const struct profile *profile, uint32_t event)
{
	const struct profile_event *described = &profile->events.items[event];
	struct json_object *object = json_add_object(events, NULL);
	json_add_text(object, "name", described->name);
	json_add_unsigned(object, "samples", described->total.samples);
	json_add_unsigned(object, "period", described->total.period);
	json_add_text(object, "period_unit", described->period_is_nanoseconds ? "ns" : "events");
	json_add_unsigned(object, "lost", described->lost);
	json_add_unsigned(object, "precise_samples", described->precise_samples);
	json_add_bool(object, "skid_undone",
	              undoes_skid(profile) && described->precise_samples < described->total.samples);
	return object;
}

void counts_add_json(struct json_object *object, struct sample_counts counts, struct sample_counts whole)
{
	json_add_number(object, "percent", counts_percent(counts, whole));
	json_add_unsigned(object, "samples", counts.samples);
	json_add_unsigned(object, "period", counts.period);
}
