#include "cli/needed_builds.h"

#include "base/input_list.h"

const struct command_option needed_builds_options[] = {
	{"input", 'i', OPTION_PATHS, offsetof(struct profile_settings, inputs), "FILE",
         "A recording, a folder of them or @LIST; repeat it for more (default: perf.data)"},
	{.kind = OPTION_GROUP,
         .offset = offsetof(struct profile_settings, selection.samples.labels),
         .group = label_filter_options},
	{"force", 'f', OPTION_IGNORED},
	{0},
};

struct error *visit_needs(struct invocation *invocation, struct profile_settings *settings,
                          void (*visit)(void *context, const struct needs *needs), void *context)
{
	struct label_list labels;
	string_list paths;
	VEC_EACH (operand, &invocation->operands)
		VEC_PUSH(&settings->inputs, *operand);
	TRY(label_list_from(invocation, &settings->selection.samples.labels, &labels));
	TRY(profile_inputs(invocation, settings, &paths));
	struct image_search search = complete_image_search(invocation, &settings->search);
	struct input_skips skips = {paths.count, invocation->notices};
	bool has_any = false;
	VEC_EACH (path, &paths) {
		AUTO_RECORDING struct recording *recording = NULL;
		TRY(input_skip(&skips, recording_open(*path, &invocation->workers, invocation->notices, &recording)));
		if (!recording || !labels_match(recording->labels, labels))
			continue;
		AUTO_IMAGE_SET struct image_set *set = image_set_new(&search, invocation->notices);
		struct machine *machine = machine_new(recording, set);
		struct needs needs = {recording, set, needed_images(machine, &invocation->workers)};
		machine_free(machine);
		struct error *error = image_set_check_named_files(set);
		if (!error)
			visit(context, &needs);
		table_free(&needs.images);
		TRY(error);
		has_any = true;
	}
	return has_any ? NULL : no_labelled_input_error();
}
