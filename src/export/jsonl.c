#include "export/export.h"
#include "profile/place.h"
#include "report/data/attribution_data.h"

static void add_code(struct json_object *row, const struct site *site, const struct place *place)
{
	const struct build_id *build_id = site->image ? image_build_id(site->image) : NULL;
	struct source_line line = place_source_line(place);
	json_add_text(row, "build_id", build_id && build_id->size ? build_id_text(build_id).hex : NULL);
	json_add_text(row, "binary", site->image ? image_path(site->image) : NULL);
	json_add_bool(row, "kernel", site->is_kernel);
	json_add_text(row, "address_kind", site->is_linked ? "link" : site->image ? "file_offset" : "runtime");
	json_add_address(row, "address", site->charged.value);
	json_add_address(row, "sampled_address", site->address.value);
	json_add_text(row, "symbol", place_function_name(place));
	json_add_if_known(row, "symbol_offset", place->symbol,
	                  place->symbol ? place->address.value - place->symbol->range.start.value : 0);
	json_add_text(row, "file", line.file);
	json_add_if_known(row, "line", line.file, line.line);
}

static void write_row(FILE *out, const struct profile *profile, const struct tally *tally, struct sample_counts counts)
{
	const struct site *site = &profile->sites.items[tally->site];
	struct place place = place_of_tally(profile, tally);
	AUTO_JSON struct json_object *row = json_record();
	json_add_unsigned(row, "schema_version", JSON_SCHEMA_VERSION);
	json_add_text(row, "event", profile->events.items[tally->event].name);
	add_code(row, site, &place);
	json_add_attribution(row, site->attribution);
	json_add_unsigned(row, "samples", counts.samples);
	json_add_unsigned(row, "period", counts.period);
	json_add_unsigned(row, "weight", counts.weight);
	json_write_line(out, row);
}

void export_jsonl(FILE *out, const struct profile *profile, const struct export_options *options)
{
	struct sample_counts counts = {0};
	VEC_EACH (tally, &profile->tallies) {
		counts_add(&counts, tally->counts);
		if (tally != VEC_LAST(&profile->tallies) && tally[1].event == tally->event &&
		    tally[1].site == tally->site)
			continue;
		if (options->events[tally->event] && !ferror(out))
			write_row(out, profile, tally, counts);
		counts = (struct sample_counts){0};
	}
}
