#include "report/recording_summary.h"

#include "report/text.h"

#include <inttypes.h>

static void write_fact(FILE *out, const char *label, const char *value)
{
	if (value)
		text_line(out, "# %s : %s", label, value);
}

void recording_write_header(FILE *out, const struct recording *recording)
{
	fputs("# ========\n", out);
	write_fact(out, "file", recording->path);
	write_fact(out, "hostname", recording->host_name);
	write_fact(out, "os release", recording->kernel_release);
	write_fact(out, "perf version", recording->recorder_version);
	write_fact(out, "arch", recording->arch_name);
	if (recording->cpu_count)
		fprintf(out, "# nrcpus avail : %u\n", recording->cpu_count);
	write_fact(out, "cpudesc", recording->cpu_description);
	fputs("# cmdline :", out);
	VEC_EACH (word, &recording->command_line)
		text_printf(out, " %s", *word);
	fputc('\n', out);
	VEC_EACH (event, &recording->events)
		text_line(out, "# event : name = %s, %s = %" PRIu64 ", sample_type = %#" PRIx64 ", precise_ip = %u",
		          event->name, event->attr.freq ? "sample_freq" : "sample_period",
		          (uint64_t)event->attr.sample_period, (uint64_t)event->attr.sample_type,
		          (unsigned)event->attr.precise_ip);
	fprintf(out, "# sample duration : %.3f ms\n", (double)(recording->last_time - recording->first_time) / 1e6);
	fputs("# ========\n#\n", out);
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
