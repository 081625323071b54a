#include "report/html/html_samples.h"

#include "query/chains.h"
#include "query/flame_tree.h"
#include "query/timeline.h"
#include "report/data/json.h"
#include "report/html/html_pack.h"
#include "report/html/html_types.h"
#include "types/short_name.h"

/* A step is a hundredth, so that --time can say what the page selects. */
enum { STEP_COUNT = 100, CHAIN_DEPTH = 6, SOURCE_TEXT_LIMIT = 200, FUNCTION_WIDTH = 60 };
/* Narrower frames stay in their callers' width, but cannot be zoomed to. */
static const double least_frame_percent = 0.002;

/* The samples that no view tells apart. All but `frame`, `thread`, `kind` and `access` count from 1, with 0 for none.
 */
struct group {
	struct group_key {
		uint64_t frame, row, line, chain, owner, allocation, thread;
		uint64_t kind;   /* enum sample_class */
		uint64_t access; /* 1 for reading, 2 for writing, 3 for both. */
	} key;
	uint64_t samples, cost;
};

/* A group's samples in one step. */
struct group_step {
	struct step_key {
		uint64_t group, step;
	} key;
	uint64_t samples, cost;
};

struct frame {
	uint64_t parent, name, kind;
};

/* Only what the selected samples refer to is written. */
struct listing {
	struct json_object *array;
	struct interner keys;
};

struct writer {
	const struct slice *slice;
	struct source_texts *texts;
	struct listing names, lines, chains, allocations, threads;
	struct chain_set chain_set;
	struct table groups;
};

static uint64_t cost_of(const struct slice *slice, struct sample_counts counts)
{
	return slice->total.period ? counts.period : counts.samples;
}

/* Gives the key's place. True where it is new, and the caller has to add its element. */
static bool is_new(struct listing *listing, const void *key, size_t size, uint64_t *place)
{
	*place = intern_bytes(&listing->keys, key, size);
	return *place == json_object_array_length(listing->array);
}

static uint64_t name_id(struct writer *writer, const char *name)
{
	uint64_t id;
	if (is_new(&writer->names, name, strlen(name), &id))
		json_add_text(writer->names.array, NULL, name);
	return id;
}

static uint64_t function_id(struct writer *writer, const char *name)
{
	AUTO_FREE char *shortened = short_name(name ?: "[unknown]", FUNCTION_WIDTH);
	return name_id(writer, shortened);
}

static uint64_t line_id(struct writer *writer, const struct tally *tally)
{
	AUTO_VEC hot_line_list lines = hot_lines(writer->slice->selected, (struct tally_list){&tally, 1});
	struct source_line line = lines.items->line;
	uint64_t id, key[] = {(uintptr_t)line.file, line.line, (uintptr_t)lines.items->function};
	if (is_new(&writer->lines, key, sizeof(key), &id)) {
		struct json_object *array = json_add_array(writer->lines.array, NULL);
		const char *text = source_text_trimmed(writer->texts, line);
		AUTO_FREE char *clipped = text ? string_format("%.*s", SOURCE_TEXT_LIMIT, text) : NULL;
		json_add_unsigned(array, NULL, name_id(writer, line.file ?: ""));
		json_add_unsigned(array, NULL, line.line);
		json_add_unsigned(array, NULL, function_id(writer, lines.items->function));
		json_add_text(array, NULL, clipped);
	}
	return id;
}

static uint64_t chain_id(struct writer *writer, const struct tally *tally)
{
	uint32_t found = chains_add(&writer->chain_set, tally, NULL);
	uint64_t id;
	if (is_new(&writer->chains, &found, sizeof(found), &id)) {
		struct json_object *array = json_add_array(writer->chains.array, NULL);
		VEC_EACH (function, &writer->chain_set.found.items[found].nodes)
			json_add_unsigned(
				array, NULL,
				function_id(writer, writer->chain_set.stacks->functions.items[*function].name));
	}
	return id;
}

static uint64_t allocation_id(struct writer *writer, uint32_t index)
{
	uint64_t id;
	if (is_new(&writer->allocations, &index, sizeof(index), &id)) {
		const struct allocation *allocation = &writer->slice->profile->allocations.items[index];
		const struct type *type = profile_type(writer->slice->profile, allocation->type);
		struct json_object *object = json_add_object(writer->allocations.array, NULL);
		AUTO_ARENA struct arena arena = {0};
		/* The members by which heap_add_json() tells types and sites apart. */
		json_add_text(object, "type", allocation->type_name);
		json_add_if_known(object, "type_size", type, type ? type->size : 0);
		json_add_text(object, "shape", object_shape_key(allocation->shape));
		json_add_text(object, "site", allocation_label(allocation, &arena));
		json_add_text(object, "file", allocation->line.file);
		json_add_bool(object, "is_heap", allocation->kind == ALLOCATION_SITE);
	}
	return id;
}

static uint64_t thread_id(struct writer *writer, uint32_t index)
{
	const struct profile_thread *thread = index == NO_ID
	                                              ? &(struct profile_thread){.tid = NO_TASK, .comm = "[unknown]"}
	                                              : &writer->slice->profile->threads.items[index];
	uint64_t id, key[] = {thread->tid, (uintptr_t)thread->comm};
	if (is_new(&writer->threads, key, sizeof(key), &id)) {
		struct json_object *object = json_add_object(writer->threads.array, NULL);
		json_add_if_known(object, "tid", thread->tid != NO_TASK, thread->tid);
		json_add_text(object, "comm", thread->comm);
	}
	return id;
}

static struct group_key key_of(struct writer *writer, const struct tally *tally, uint32_t frame, uint32_t row)
{
	const struct profile *profile = writer->slice->profile;
	const struct attribution *attribution = tally_attribution(profile, tally);
	struct group_key key = {frame, row, .thread = thread_id(writer, tally->thread),
	                        .kind = sample_class_of(attribution)};
	key.allocation = tally->allocation == NO_ID ? 0 : allocation_id(writer, tally->allocation) + 1;
	if (!row)
		return key;
	const char *owner = profile->sites.items[tally->site].owner;
	AUTO_FREE char *short_owner = owner ? short_data_name(owner, attribution->type->language, SIZE_MAX) : NULL;
	key.line = line_id(writer, tally) + 1;
	key.chain = tally->stack == NO_ID ? 0 : chain_id(writer, tally) + 1;
	key.owner = owner ? name_id(writer, short_owner) + 1 : 0;
	key.access = (uint64_t)attribution->reads | (uint64_t)attribution->writes << 1;
	return key;
}

typedef VEC(struct frame) frame_list;

/* Returns the frame of each node: its own, or else that of the nearest caller that has one. The caller frees it. */
static uint32_t *choose_frames(struct writer *writer, const struct flame_tree *tree, frame_list *frames)
{
	uint32_t *frame_of = memory_zeroed(tree->nodes.count, sizeof(*frame_of));
	for (uint32_t index = 0; index < tree->nodes.count; index++) {
		const struct flame_node *node = table_at(&tree->nodes, index);
		uint32_t parent = frame_of[index] = index ? frame_of[node->key.parent] : 0;
		if (index && counts_percent(node->counts, writer->slice->total) < least_frame_percent)
			continue;
		frame_of[index] = (uint32_t)frames->count;
		uint64_t name = name_id(writer, interned_bytes(&tree->names, node->key.name, NULL));
		VEC_PUSH(frames, (struct frame){parent, name, node->key.kind});
	}
	return frame_of;
}

/* Returns the group of each of the profile's tallies, counted from 1; or 0. The caller frees it. */
static uint32_t *group_tallies(struct writer *writer, const struct hot_types *types, frame_list *frames,
                               struct json_object *object)
{
	const struct slice *slice = writer->slice;
	AUTO_FLAME_TREE struct flame_tree tree = flame_tree_build(slice);
	AUTO_FREE uint32_t *frame_of = choose_frames(writer, &tree, frames);
	AUTO_FREE uint32_t *rows = html_rows_of_tallies(types);
	json_add_number(object, "least_frame_percent", frames->count < tree.nodes.count ? least_frame_percent : 0);
	uint32_t *group_of = memory_zeroed(slice->profile->tallies.count, sizeof(*group_of));
	for (size_t i = 0; i < slice->tallies.count; i++) {
		const struct tally *tally = &slice->tallies.items[i];
		struct group_key key = key_of(writer, tally, frame_of[tree.node_of_tally.items[i]], rows[i]);
		struct group *group = table_add(&writer->groups, &key, NULL);
		group->samples += tally->counts.samples;
		group->cost += cost_of(slice, tally->counts);
		group_of[slice->selected->origins[tally - slice->selected->tallies.items]] =
			(uint32_t)table_index(&writer->groups, group) + 1;
	}
	return group_of;
}

static int by_group_and_step(const void *left, const void *right)
{
	const struct group_step *a = left, *b = right;
	return COMPARE(a->key.group, b->key.group) ?: COMPARE(a->key.step, b->key.step);
}

/* Group 0 has what the filters left out: as in the text views, shares are of that too. */
static void write_moments(FILE *out, const struct slice *slice, const uint32_t *group_of)
{
	const struct profile *profile = slice->profile;
	const struct selection *chosen = &slice->selected->selection;
	struct selection of_total = {.samples = chosen->samples, .times_are_chosen = chosen->times_are_chosen};
	of_total.samples.pids = of_total.samples.tids = (struct task_ids){0};
	AUTO_SELECTED struct selected *whole = select_samples(profile, &of_total);
	AUTO_VEC logged_list log = selected_log(whole);
	AUTO_TABLE struct table moments = TABLE_OF(struct group_step, key);
	VEC_EACH (sample, &log) {
		if (&profile->events.items[profile->tallies.items[(*sample)->tally].event] != slice->event)
			continue;
		struct step_key key = {group_of[(*sample)->tally], timeline_step_of(profile, *sample, STEP_COUNT)};
		struct group_step *moment = table_add(&moments, &key, NULL);
		moment->samples += logged_counts(profile, *sample).samples;
		moment->cost += cost_of(slice, logged_counts(profile, *sample));
	}
	if (moments.count)
		qsort(moments.entries, moments.count, moments.entry_size, by_group_and_step);
	html_write_columns(out, moments.entries, moments.count, moments.entry_size);
}

static void add_timeline(struct writer *writer, struct json_object *object)
{
	AUTO_TIMELINE struct timeline timeline = timeline_build(writer->slice, STEP_COUNT);
	json_add_number(object, "milliseconds", timeline.seconds * 1e3);
	struct json_object *functions = json_add_array(object, "top_functions");
	VEC_EACH (step, &timeline.steps) {
		struct place place = step->top_function ? place_of_tally(writer->slice->selected, step->top_function)
		                                        : (struct place){0};
		json_add_if_known(functions, NULL, place.tally,
		                  place.tally ? function_id(writer, place_function_name(&place)) : 0);
	}
}

void html_write_samples(FILE *out, const struct hot_types *types, struct source_texts *texts)
{
	const struct slice *slice = types->slice;
	AUTO_JSON struct json_object *object = json_record();
	struct writer writer = {slice, texts, .chain_set = {&slice->selected->stacks, .depth_limit = CHAIN_DEPTH},
	                        .groups = TABLE_OF(struct group, key)};
	const struct {
		const char *key;
		struct listing *listing;
	} listings[] = {{"names", &writer.names},
	                {"lines", &writer.lines},
	                {"chains", &writer.chains},
	                {"allocations", &writer.allocations},
	                {"threads", &writer.threads}};
	for (size_t i = 0; i < COUNT_OF(listings); i++)
		listings[i].listing->array = json_add_array(object, listings[i].key);
	AUTO_VEC frame_list frames = {0};
	AUTO_FREE uint32_t *group_of = group_tallies(&writer, types, &frames, object);
	add_timeline(&writer, object);

	json_write_line(out, object);
	html_write_columns(out, frames.items, frames.count, sizeof(*frames.items));
	html_write_columns(out, writer.groups.entries, writer.groups.count, writer.groups.entry_size);
	write_moments(out, slice, group_of);

	for (size_t i = 0; i < COUNT_OF(listings); i++)
		interner_free(&listings[i].listing->keys);
	chains_free(&writer.chain_set);
	table_free(&writer.groups);
}
