#include "report/views/recording_summary.h"

#include "base/labels.h"
#include "ingest/freeze/freeze.h"
#include "report/data/origin_data.h"
#include "report/text.h"

#include <inttypes.h>

static void write_fact(FILE *out, const char *label, const char *value)
{
	if (value)
		text_line(out, "# %s : %s", label, value);
}

void recording_write_header(FILE *out, const struct profile *profile, const struct profile_input *input)
{
	fputs("# ========\n", out);
	write_fact(out, "file", input->path);
	write_fact(out, "hostname", input->host_name);
	const char *labels = input->labels;
	for (struct label label; labels_next(&labels, &label);)
		text_line(out, "# label : %.*s=%.*s", label.key_size, label.key, label.value_size, label.value);
	write_fact(out, "os release", input->kernel_release);
	write_fact(out, "perf version", input->recorder_version);
	write_fact(out, "arch", input->arch_name);
	if (input->cpu_count)
		fprintf(out, "# nrcpus avail : %u\n", input->cpu_count);
	write_fact(out, "cpudesc", input->cpu_description);
	fputs("# cmdline :", out);
	VEC_EACH (word, &input->command_line)
		text_printf(out, " %s", profile->words.items[*word]);
	fputc('\n', out);
	VEC_EACH (id, &input->events) {
		const struct recorded_event *event = &profile->recorded_events.items[*id];
		text_line(out, "# event : name = %s, %s = %" PRIu64 ", sample_type = %#" PRIx64 ", precise_ip = %u",
		          event->name, event->is_frequency ? "sample_freq" : "sample_period", event->rate,
		          event->sample_type, event->precise_ip);
	}
	fprintf(out, "# sample duration : %.3f ms\n", (double)(input->last_time - input->first_time) / 1e6);
	fputs("# ========\n#\n", out);
}

void recording_write_own_header(FILE *out, struct recording *recording)
{
	AUTO_PROFILE struct profile *profile = profile_new();
	freeze_input(profile, &(struct ingest_input){recording});
	recording_write_header(out, profile, profile->inputs.items);
}

struct record_count {
	const char *name;
	uint64_t count;
};

struct record_counts {
	struct record_count items[RECORD_TYPE_COUNT + 1];
	size_t count;
	uint64_t total;
};

/* The kinds that the recording has, and SAMPLE even where there is none. */
static struct record_counts counts_of(const struct recording *recording)
{
	struct record_counts counts = {0};
	for (uint32_t type = 0; type < RECORD_TYPE_COUNT; type++)
		if (record_type_name(type) && (recording->record_counts[type] || type == PERF_RECORD_SAMPLE))
			counts.items[counts.count++] =
				(struct record_count){record_type_name(type), recording->record_counts[type]};
	if (recording->unknown_records)
		counts.items[counts.count++] = (struct record_count){"UNKNOWN", recording->unknown_records};
	VEC_EACH (kind, &counts)
		counts.total += kind->count;
	return counts;
}

void recording_write_stats(FILE *out, const struct recording *recording, const uint64_t *samples)
{
	struct record_counts counts = counts_of(recording);
	fprintf(out, "\nAggregated stats:\n%20s events: %10" PRIu64 "\n", "TOTAL", counts.total);
	VEC_EACH (kind, &counts)
		fprintf(out, "%20s events: %10" PRIu64 "  (%4.1f%%)\n", kind->name, kind->count,
		        percent_of((double)kind->count, (double)counts.total));
	VEC_EACH (event, &recording->events) {
		if (!samples[event->index] && !event->lost)
			continue;
		text_line(out, "%s stats:", event->name);
		fprintf(out, "%20s events: %10" PRIu64 "\n", "SAMPLE", samples[event->index]);
		if (event->lost)
			fprintf(out, "%20s events: %10" PRIu64 "\n", "LOST_SAMPLES", event->lost);
	}
}

void recording_add_stats_json(struct json_object *inputs, const struct recording *recording, const uint64_t *samples)
{
	struct record_counts counts = counts_of(recording);
	struct json_object *input = json_add_object(inputs, NULL);
	json_add_text(input, "path", recording->path);
	json_add_origin(input, recording->host_name, recording->labels);
	json_add_wall_time(input, "started_at", recording->first_time, recording->to_wall_clock);
	struct json_object *records = json_add_object(input, "records"), *events = json_add_array(input, "events");
	VEC_EACH (kind, &counts)
		json_add_unsigned(records, kind->name, kind->count);
	VEC_EACH (event, &recording->events) {
		struct json_object *object = json_add_object(events, NULL);
		json_add_text(object, "name", event->name);
		json_add_unsigned(object, "samples", samples[event->index]);
		json_add_unsigned(object, "lost", event->lost);
	}
}

void recording_write_stats_csv_header(FILE *out)
{
	fputs("input,event,record,count\n", out);
}

static void write_csv_row(FILE *out, const struct recording *recording, const char *event, struct record_count kind)
{
	struct csv csv = {out};
	csv_text(&csv, recording->path);
	csv_text(&csv, event);
	csv_text(&csv, kind.name);
	csv_unsigned(&csv, kind.count);
	csv_end_row(&csv);
}

void recording_write_stats_csv(FILE *out, const struct recording *recording, const uint64_t *samples)
{
	struct record_counts counts = counts_of(recording);
	VEC_EACH (kind, &counts)
		write_csv_row(out, recording, NULL, *kind);
	VEC_EACH (event, &recording->events)
		write_csv_row(out, recording, event->name, (struct record_count){"SAMPLE", samples[event->index]});
}
