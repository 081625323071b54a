#include "cli/profile_options.h"

#include "base/own_files.h"
#include "profile/layout_numbers.h"
#include "query/event_choice.h"
#include "query/type_names.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define USUAL_FILE "perf.data"

enum { PIPE_PATIENCE_MS = 2000 };

const struct command_option profile_analysis_group[] = {
	{.kind = OPTION_GROUP, .offset = offsetof(struct profile_settings, search), .group = image_search_group},
	{"keep-skid", 0, OPTION_FLAG, offsetof(struct profile_settings, keep_skid), NULL,
         "Charge an imprecise sample where it landed, as perf does"},
	{"force", 'f', OPTION_IGNORED, 0, NULL, "Accepted for perf's sake: a recording's owner is never checked"},
	{0},
};

const struct command_option profile_input_group[] = {
	{"input", 'i', OPTION_PATHS, offsetof(struct profile_settings, inputs), "FILE",
         "A recording or saved profile, a folder of them, @LIST with one on each line, or - for standard input; "
         "repeat it to merge several (default: perf.data)"},
	{0},
};

const struct command_option profile_options_group[] = {
	{.kind = OPTION_GROUP, .group = profile_input_group},
	{.kind = OPTION_GROUP, .group = profile_analysis_group},
	{.kind = OPTION_GROUP, .offset = offsetof(struct profile_settings, selection), .group = selection_options},
	{0},
};

/* Scripts and remote shells often leave a pipe on standard input that is closed or stays silent. */
static bool is_piped_in(struct notices *notices)
{
	struct stat status;
	struct pollfd input = {STDIN_FILENO, POLLIN};
	if (fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
		return false;
	if (poll(&input, 1, access(USUAL_FILE, F_OK) == 0 ? PIPE_PATIENCE_MS : -1) == 0)
		notices_add(notices, NOTICE_NOTE,
		            "nothing came on standard input, so this is " USUAL_FILE "; -i chooses between them");
	return input.revents & POLLIN;
}

/* As where a folder has a link to its latest recording, or a list names a folder and a file in it. */
static void mention_repeated_input(const path_list *paths, struct notices *notices)
{
	CLEANUP(interner_free) struct interner seen = {0};
	VEC_EACH (path, paths) {
		AUTO_FREE char *real = file_kind_of(*path) == FILE_RECORDING ? realpath(*path, NULL) : NULL;
		if (real && interner_has(&seen, real, strlen(real))) {
			notices_add(notices, NOTICE_WARNING,
			            "%s: is the same file as another input, so it counts twice", *path);
			return;
		}
		if (real)
			intern_string(&seen, real);
	}
}

struct error *profile_inputs(struct invocation *invocation, const struct profile_settings *settings,
                             string_list *inputs)
{
	AUTO_VEC path_list paths = {0};
	VEC_EACH (text, &settings->inputs)
		TRY(input_list_add(&paths, *text, "", &invocation->arena));
	if (!paths.count)
		VEC_PUSH(&paths, is_piped_in(invocation->notices) ? "-" : USUAL_FILE);
	mention_repeated_input(&paths, invocation->notices);
	*inputs = (string_list){
		arena_copy(&invocation->arena, (const void *)paths.items, paths.count, sizeof(*paths.items)),
		paths.count};
	return NULL;
}

struct ingest_options ingest_options_from(struct invocation *invocation, const struct profile_settings *settings,
                                          struct profile_wants wants, struct sample_filter filter)
{
	struct image_search *search = ARENA_NEW(&invocation->arena, struct image_search, 1);
	*search = complete_image_search(invocation, &settings->search);
	return (struct ingest_options){
		search, wants, filter, settings->keep_skid, &invocation->workers, invocation->notices};
}

/* NULL where the user typed none. */
static const char *const *typed_type_names(struct arena *arena, const struct loaded *loaded)
{
	struct name_list types = selection_filter(&loaded->selection, dimension_named("type"));
	const char **names = ARENA_NEW(arena, const char *, types.count + 2);
	for (size_t i = 0; i < types.count; i++)
		names[i] = types.items[i];
	names[types.count] = loaded->type_name;
	return *names ? names : NULL;
}

static void follow_typedefs(struct loaded *loaded)
{
	struct name_list types = selection_filter(&loaded->selection, dimension_named("type"));
	VEC_EACH (name, &types)
		*(const char **)name = profile_type_name(loaded->profile, *name);
	if (loaded->type_name)
		loaded->type_name = profile_type_name(loaded->profile, loaded->type_name);
}

static void mention_what_is_left(struct invocation *invocation, const struct selected *selected)
{
	const struct selection *selection = &selected->selection;
	size_t passing = 0;
	VEC_EACH (slice, &selected->events)
		passing += slice->tallies.count;
	if (!passing && !filter_is_empty(&selection->samples))
		notices_add(
			invocation->notices, NOTICE_WARNING,
			"no sample passes the filters; 'hotfield report -s time,tid,cpu' shows where there are some");
	else if (!passing && selected->profile->tallies.count)
		notices_add(invocation->notices, NOTICE_WARNING,
		            "no sample was taken in the commands, binaries%s that were named",
		            selection_filter(selection, dimension_named("type")).count ? ", functions and types"
		                                                                       : " and functions");
	if (selected->is_estimated)
		notices_add(
			invocation->notices, NOTICE_WARNING,
			"there are too many samples to keep each one's time, so these counts are estimates from one "
			"sample in %llu",
			1ULL << selected->profile->log_thinning);
}

static struct error *check_labels(struct invocation *invocation, const struct profile *profile,
                                  struct label_list wanted)
{
	bool has_any = !wanted.count;
	VEC_EACH (input, &profile->inputs) {
		bool is_chosen = labels_match(input->labels, wanted);
		has_any |= is_chosen;
		if (!is_chosen && input->has_heap)
			notices_add(
				invocation->notices, NOTICE_WARNING,
				"a saved profile counts allocations for all of its recordings, whatever their labels");
	}
	return has_any ? NULL : no_labelled_input_error();
}

struct error *load_samples(struct invocation *invocation, const struct profile_settings *settings,
                           struct loaded *loaded)
{
	struct selection *selection = &loaded->selection;
	TRY(selection_from(invocation, &settings->selection, selection));
	selection->notices = invocation->notices;
	selection->wants.typedefs = selection->wants.all_typedefs ? NULL : typed_type_names(&invocation->arena, loaded);
	string_list inputs;
	TRY(profile_inputs(invocation, settings, &inputs));
	struct load_options options = {
		inputs.items,
		inputs.count,
		loaded->ignores_order,
		ingest_options_from(invocation, settings, selection_wants(selection), selection->samples),
		loaded->replaced,
		loaded->compaction};
	options.head_start = loaded->head_start;
	TRY(profile_load(&options, &loaded->profile, loaded->keeps_ingest ? &loaded->ingest : NULL));
	TRY(check_labels(invocation, loaded->profile, selection->samples.labels));
	selection->times_are_chosen = true;
	VEC_EACH (path, &inputs)
		selection->times_are_chosen &= file_kind_of(*path) != FILE_SAVED_PROFILE;
	follow_typedefs(loaded);
	if (wants_implied(selection->wants).types)
		profile_mention_layouts(loaded->profile, invocation->notices);
	loaded->selected = select_samples(loaded->profile, selection);
	mention_what_is_left(invocation, loaded->selected);
	return NULL;
}

void loaded_free(struct loaded *loaded)
{
	selected_free(loaded->selected);
	profile_free(loaded->profile);
	ingest_free(loaded->ingest);
}

struct error *choose_events(struct invocation *invocation, const struct selected *selected, const char *name,
                            bool *chosen)
{
	if (events_choose(selected, name, chosen))
		return NULL;
	AUTO_VEC string_list names = {0};
	VEC_EACH (slice, &selected->events)
		VEC_PUSH(&names, slice->event->name);
	VEC_PUSH(&names, NULL);
	return unknown_word_error(invocation, "event", name, names.items);
}
