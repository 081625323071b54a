/* An ingest's recordings. All are opened first, so that every binary is known before any is analysed. Only a few stay
 * open; each pass opens the others again in turn, which keeps memory from growing with their number. */
#include "ingest/freeze/freeze.h"
#include "unwind/unwind.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Enough that whoever names recordings by hand never waits for one to be scanned twice. */
enum { RESIDENT_LIMIT = 8 };

/* Intel's mem-loads needs mem-loads-aux to lead its group; perf's dummy event only carries mappings. */
static bool is_helper(const struct event *event)
{
	enum { MEM_LOADS_AUX = 0x8203 };
	const struct perf_event_attr *attr = &event->attr;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config == PERF_COUNT_SW_DUMMY;
	return strstr(event->name, "mem-loads-aux") || (attr->type >= PERF_TYPE_RAW && attr->config == MEM_LOADS_AUX);
}

static void merge_events(struct ingest *ingest, struct ingest_input *input)
{
	const struct recording *recording = input->recording;
	AUTO_FREE uint32_t *occurrences =
		memory_zeroed(interner_count(&ingest->event_names) + recording->events.count, sizeof(uint32_t));
	input->events = memory_zeroed(recording->events.count, sizeof(*input->events));
	VEC_EACH (event, &recording->events) {
		uint32_t name = intern_bytes(&ingest->event_names, event->name, strlen(event->name));
		struct event_key key = {name, occurrences[name]++};
		size_t index = table_index(&ingest->event_keys, table_add(&ingest->event_keys, &key, NULL));
		if (index == ingest->events.count)
			VEC_PUSH(&ingest->events,
			         (struct ingest_event){{interned_bytes(&ingest->event_names, name, NULL),
			                                key.occurrence, input->order, event->index,
			                                event_is_timer(&event->attr), is_helper(event)},
			                               event->attr.sample_type});
		ingest->has_stacks |= event_has_stacks(event);
		struct profile_event *row = &ingest->events.items[index].row;
		row->lost += event->lost;
		row->position = row->order == input->order ? MIN(row->position, event->index) : row->position;
		input->events[event->index] = (uint32_t)index;
	}
}

static void mention_what_is_missing(const struct ingest *ingest, const struct recording *recording)
{
	uint64_t samples = recording->record_counts[PERF_RECORD_SAMPLE];
	if (recording->lost)
		notices_add(
			ingest->notices, NOTICE_WARNING,
			"%s: %" PRIu64
			" samples were lost while recording (%.1f%%); record at a lower rate, or with larger buffers",
			recording->path, recording->lost,
			100.0 * (double)recording->lost / ((double)recording->lost + (double)samples));
	if (recording->record_counts[RECORD_AUXTRACE])
		notices_add(ingest->notices, NOTICE_NOTE,
		            "%s: holds a hardware trace, which is not decoded; 'perf inject --itrace' turns it into "
		            "samples",
		            recording->path);
	if (ingest->wants.types && recording->arch == ARCH_OTHER)
		notices_add(ingest->notices, NOTICE_WARNING,
		            "%s: types are not supported on %s, only on x86-64 and arm64; symbols and recorded "
		            "call chains still work",
		            recording->path, recording->arch_name ? recording->arch_name : "its architecture");
}

static void note_images(struct ingest *ingest, const struct machine *machine)
{
	struct mapping_list mappings = machine_mappings(machine);
	VEC_EACH (mapping, &mappings) {
		bool is_new;
		struct mapped_image *mapped = table_add(&ingest->mapped_images, (const void *)&mapping->image, &is_new);
		uint32_t position = (uint32_t)(mapping - mappings.items);
		mapped->position = is_new ? position : MIN(mapped->position, position);
	}
}

static bool can_be_read_again(const char *path)
{
	struct stat status;
	return strcmp(path, "-") != 0 && stat(path, &status) == 0 && !S_ISFIFO(status.st_mode);
}

struct error *ingest_open(struct ingest *ingest, const char *path, uint32_t order, struct input_skips *skips)
{
	struct ingest_input input = {.path = path, .order = order};
	struct error *cause = recording_open(path, ingest->workers, ingest->notices, &input.recording);
	if (cause)
		return input_skip(skips, cause);
	if (!labels_match(input.recording->labels, ingest->filter.labels)) {
		recording_close(input.recording);
		return NULL;
	}
	input.is_resident =
		ingest->inputs.count < RESIDENT_LIMIT || input.recording->heap.is_present || !can_be_read_again(path);
	input.machine = machine_new(input.recording, ingest->images);
	merge_events(ingest, &input);
	note_images(ingest, input.machine);
	freeze_input(ingest->described, &input);
	mention_what_is_missing(ingest, input.recording);
	uint64_t sample_types = 0;
	VEC_EACH (event, &input.recording->events)
		sample_types |= event->attr.sample_type;
	struct error *error = filter_check_recording(&ingest->filter, input.recording->path, sample_types);
	input.written_at = input.recording->written_at;
	input.event_count = input.recording->events.count;
	ingest_input_leave(&input);
	VEC_PUSH(&ingest->inputs, input);
	return error;
}

bool ingest_input_enter(struct ingest *ingest, struct ingest_input *input)
{
	if (input->is_resident)
		return true;
	error_free(recording_open(input->path, ingest->workers, NULL, &input->recording));
	if (input->recording && input->recording->written_at == input->written_at &&
	    input->recording->events.count == input->event_count) {
		input->machine = machine_new(input->recording, ingest->images);
		return true;
	}
	notices_add(ingest->notices, NOTICE_PARTIAL,
	            "%s: was changed or removed while it was being read; it is skipped", input->path);
	ingest_input_leave(input);
	return false;
}

void ingest_input_leave(struct ingest_input *input)
{
	if (input->is_resident)
		return;
	if (input->machine)
		machine_free(input->machine);
	recording_close(input->recording);
	input->machine = NULL;
	input->recording = NULL;
}
