#include "export/export.h"
#include "query/chains.h"
#include "query/type_names.h"
#include "report/data/attribution_data.h"
#include "report/data/histogram_data.h"
#include "report/data/origin_data.h"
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

static void add_type_id(struct json_object *row, const struct attribution *attribution)
{
	if (attribution_is_record(attribution))
		json_add_address(row, "type_id", type_identity(attribution->type));
	else
		json_add_text(row, "type_id", NULL);
}

static void add_process(struct json_object *row, const struct selected *selected, const struct place *place)
{
	const struct profile_thread *thread = place_thread(place);
	const struct profile_input *input =
		thread->input == NO_ID ? &(struct profile_input){0} : &place->profile->inputs.items[thread->input];
	uint64_t time = selected->selection.wants.quanta ? place->tally->time : input->first_time;
	json_add_origin(row, thread->host, thread->labels);
	json_add_wall_time(row, "time", time, input->to_wall_clock);
	json_add_if_known(row, "time_ns", time, time);
	json_add_if_known(row, "pid", thread->pid != NO_TASK, thread->pid);
	json_add_text(row, "comm", thread->comm);
}

static void add_stack(struct json_object *row, const struct stacks *stacks, struct node_run functions)
{
	if (!functions.count) {
		json_add_text(row, "stack", NULL);
		return;
	}
	struct json_object *stack = json_add_array(row, "stack");
	VEC_EACH (function, &functions)
		json_add_text(stack, NULL, stacks->functions.items[*function].name);
}

static void write_row(FILE *out, const struct slice *slice, const struct found_chain *chain)
{
	const struct tally *tally = chain->first_tally;
	struct place place = place_of_tally(slice->selected, tally);
	AUTO_JSON struct json_object *row = json_record();
	json_add_unsigned(row, "schema_version", JSON_SCHEMA_VERSION);
	json_add_text(row, "event", slice->event->name);
	add_code(row, &slice->profile->sites.items[tally->site], &place);
	json_add_attribution(row, place_attribution(&place));
	add_type_id(row, place_attribution(&place));
	add_owner(row, &slice->profile->sites.items[tally->site]);
	dimension_add_json(row, dimension_named("alloc"), &place);
	if (tally->allocation == NO_ID)
		json_add_text(row, "alloc", NULL);
	add_process(row, slice->selected, &place);
	add_stack(row, &slice->selected->stacks, chain->nodes);
	json_add_unsigned(row, "samples", chain->counts.samples);
	json_add_unsigned(row, "period", chain->counts.period);
	json_add_unsigned(row, "weight", chain->counts.weight);
	profile_mark_json(row, slice->profile);
	json_write_line(out, row);
}

/* With the stack, what tells the rows of one site apart. */
struct row_key {
	uint32_t process, allocation;
	uint32_t time[2];
};

static int compare_rows(const void *left, const void *right)
{
	const struct found_chain *a = left, *b = right;
	const struct row_key *first = a->key, *second = b->key;
	return COMPARE(first->process, second->process) ?: COMPARE(a->first_tally->time, b->first_tally->time)
	       ?: COMPARE(first->allocation, second->allocation) ?: COMPARE(a->first_tally, b->first_tally);
}

/* For each thread, the first that differs from it in its id alone. */
static uint32_t *processes_of_threads(const struct profile *profile)
{
	struct process {
		struct process_key {
			uint32_t input, pid;
			const char *comm, *host, *labels;
		} key;
		uint32_t first_thread;
	};
	CLEANUP(table_free) struct table processes = TABLE_OF(struct process, key);
	uint32_t *of_thread = memory_zeroed(profile->threads.count, sizeof(*of_thread));
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct profile_thread *thread = &profile->threads.items[i];
		struct process_key key = {thread->input, thread->pid, thread->comm, thread->host, thread->labels};
		bool added;
		struct process *process = table_add(&processes, &key, &added);
		of_thread[i] = process->first_thread = added ? i : process->first_thread;
	}
	return of_thread;
}

/* Returns the tally after the site's. */
static const struct tally *write_site(FILE *out, const struct slice *slice, const struct tally *first,
                                      const uint32_t *process_of_thread)
{
	AUTO_CHAINS struct chain_set rows = {&slice->selected->stacks, .key_size = sizeof(struct row_key)};
	const struct tally *tally = first;
	for (; tally <= VEC_LAST(&slice->tallies) && tally->site == first->site; tally++)
		chains_add(&rows, tally,
		           &(struct row_key){process_of_thread[tally->thread],
		                             tally->allocation,
		                             {(uint32_t)tally->time, (uint32_t)(tally->time >> 32)}});
	VEC_SORT(&rows.found, compare_rows);
	VEC_EACH (row, &rows.found)
		write_row(out, slice, row);
	return tally;
}

void export_jsonl(FILE *out, const struct selected *selected, const struct export_options *options)
{
	AUTO_FREE uint32_t *process_of_thread = processes_of_threads(selected->profile);
	VEC_EACH (slice, &selected->events) {
		if (!options->events[slice - selected->events.items] || !slice->tallies.count)
			continue;
		for (const struct tally *next = slice->tallies.items;
		     next <= VEC_LAST(&slice->tallies) && !ferror(out);)
			next = write_site(out, slice, next, process_of_thread);
	}
}
