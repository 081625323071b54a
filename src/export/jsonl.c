#include "export/export.h"
#include "report/data/attribution_data.h"
#include "report/event_summary.h"

static void add_code(struct json_object *row, const struct site *site, const struct place *place)
{
	const struct binary *binary = place_binary(place);
	const struct code_location *location = place->location;
	json_add_text(row, "build_id", binary ? binary->build_id : NULL);
	json_add_text(row, "binary", binary ? binary->path : NULL);
	json_add_bool(row, "kernel", location->is_kernel);
	json_add_text(row, "address_kind", location->is_linked ? "link" : binary ? "file_offset" : "runtime");
	json_add_address(row, "address", location->address.value);
	json_add_address(row, "sampled_address", place->profile->locations.items[site->sampled].address.value);
	json_add_text(row, "symbol", place_function_name(place));
	json_add_if_known(row, "symbol_offset", place_function(place), place_offset(place));
	json_add_text(row, "file", place->line.file);
	json_add_if_known(row, "line", place->line.file, place->line.line);
}

static void add_owner(struct json_object *row, const struct site *site)
{
	json_add_text(row, "owner", site->owner);
	json_add_text(row, "own_file", site->own_frame.at.file);
	json_add_if_known(row, "own_line", site->own_frame.at.file, site->own_frame.at.line);
}

static void write_row(FILE *out, const struct slice *slice, const struct tally *tally, struct sample_counts counts)
{
	struct place place = place_of_tally(slice->selected, tally);
	AUTO_JSON struct json_object *row = json_record();
	json_add_unsigned(row, "schema_version", JSON_SCHEMA_VERSION);
	json_add_text(row, "event", slice->event->name);
	add_code(row, &slice->profile->sites.items[tally->site], &place);
	json_add_attribution(row, place_attribution(&place));
	add_owner(row, &slice->profile->sites.items[tally->site]);
	json_add_unsigned(row, "samples", counts.samples);
	json_add_unsigned(row, "period", counts.period);
	json_add_unsigned(row, "weight", counts.weight);
	profile_mark_json(row, slice->profile);
	json_write_line(out, row);
}

void export_jsonl(FILE *out, const struct selected *selected, const struct export_options *options)
{
	struct sample_counts counts = {0};
	VEC_EACH (slice, &selected->events) {
		VEC_EACH (tally, &slice->tallies) {
			counts_add(&counts, tally->counts);
			if (tally != VEC_LAST(&slice->tallies) && tally[1].site == tally->site)
				continue;
			if (options->events[tally->event] && !ferror(out))
				write_row(out, slice, tally, counts);
			counts = (struct sample_counts){0};
		}
	}
}
