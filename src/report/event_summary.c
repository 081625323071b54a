#include "report/event_summary.h"

#include "query/histogram.h"
#include "report/text.h"

#include <inttypes.h>

const char *event_precision_text(const struct slice *slice)
{
	if (slice->precise_samples == slice->total.samples)
		return "precise samples, charged where they landed";
	if (slice->precise_samples)
		return selected_undoes_skid(slice->selected)
		               ? "some samples are precise; for the others skid was undone"
		               : "some samples are precise; all are charged where they landed";
	return selected_undoes_skid(slice->selected)
	               ? "imprecise samples; skid was undone, charging the instruction that ran last"
	               : "imprecise samples, charged where they landed (skid is kept)";
}

void event_write_header(FILE *out, const struct slice *slice)
{
	uint64_t samples = slice->total.samples;
	const char *unit = " KMG";
	for (; samples > 1000 && unit[1]; unit++)
		samples /= 1000;
	text_line(out, "# Samples: %" PRIu64 "%c of event '%s'", samples, *unit, slice->event->name);
	fprintf(out, "# Event count (approx.): %" PRIu64 "\n", slice->total.period);
	fprintf(out, "# Precision: %s\n", event_precision_text(slice));
}

void profile_mark_json(struct json_object *document, const struct profile *profile)
{
	if (profile->is_partial)
		json_add_bool(document, "partial", true);
}

struct json_object *profile_document(const char *kind, const struct profile *profile)
{
	struct json_object *document = json_document(kind), *inputs = json_add_array(document, "inputs");
	VEC_EACH (input, &profile->inputs) {
		struct json_object *object = json_add_object(inputs, NULL);
		json_add_text(object, "path", input->path);
		json_add_text(object, "arch", input->arch_name);
		json_add_text(object, "cpu", input->cpu_description);
		struct json_object *words = json_add_array(object, "command_line");
		VEC_EACH (word, &input->command_line)
			json_add_text(words, NULL, profile->words.items[*word]);
	}
	json_add_unsigned(document, "cache_line_size", profile->cache_line_size);
	profile_mark_json(document, profile);
	return document;
}

struct json_object *event_add_json(struct json_object *events, const struct slice *slice)
{
	struct json_object *object = json_add_object(events, NULL);
	json_add_text(object, "name", slice->event->name);
	json_add_unsigned(object, "samples", slice->total.samples);
	json_add_unsigned(object, "period", slice->total.period);
	json_add_text(object, "period_unit", slice->event->period_is_nanoseconds ? "ns" : "events");
	json_add_unsigned(object, "lost", slice->event->lost);
	json_add_unsigned(object, "precise_samples", slice->precise_samples);
	json_add_bool(object, "skid_undone",
	              selected_undoes_skid(slice->selected) && slice->precise_samples < slice->total.samples);
	return object;
}

void counts_add_json(struct json_object *object, struct sample_counts counts, struct sample_counts whole)
{
	json_add_number(object, "percent", counts_percent(counts, whole));
	json_add_unsigned(object, "samples", counts.samples);
	json_add_unsigned(object, "period", counts.period);
}
