#include "base/output_file.h"
#include "cli/profile_options.h"
#include "profile/saved.h"
#include "query/narrowing.h"
#include "report/unknown_causes.h"

#include <inttypes.h>
#include <unistd.h>

struct save_settings {
	struct profile_settings profile;
	const char *output;
	bool is_compact;
};

static struct error *run_save(struct invocation *invocation, void *given)
{
	struct save_settings *settings = given;
	if (strcmp(settings->output, "-") == 0 && isatty(STDOUT_FILENO))
		return usage_error(invocation, "a saved profile is not text: name a file with -o, such as app.hf");
	VEC_EACH (operand, &invocation->operands)
		VEC_PUSH(&settings->profile.inputs, *operand);
	AUTO_OUTPUT struct output_file output = {0};
	TRY(open_output(invocation, settings->output, FILE_SAVED_PROFILE, &output));
	AUTO_LOADED struct loaded loaded = {
		.selection.wants = wants_to_save(), .ignores_order = true, .replaced = settings->output};
	loaded.compaction = !invocation_was_given(invocation, "compact") ? COMPACT_IF_MANY
	                    : settings->is_compact                       ? COMPACT_ALWAYS
	                                                                 : COMPACT_NEVER;
	TRY(load_samples(invocation, &settings->profile, &loaded));
	note_unknown_causes(loaded.selected, invocation->notices);
	bool is_compact = profile_should_compact(loaded.profile, loaded.compaction);
	if (selection_is_filtered(&loaded.selection)) {
		profile_keep_selected(loaded.profile, loaded.selected);
		if (is_compact)
			profile_compact(loaded.profile);
		TRY(profile_finish(loaded.profile));
	}
	TRY(error_prefix(profile_write(loaded.profile, output.stream), "%s", settings->output));
	TRY(output_commit(&output));
	uint64_t samples = 0;
	VEC_EACH (tally, &loaded.profile->tallies)
		samples += tally->counts.samples;
	notices_add(
		invocation->notices, NOTICE_NOTE, "saved %" PRIu64 " samples of %zu recording%s in %s%s", samples,
		loaded.profile->inputs.count, loaded.profile->inputs.count == 1 ? "" : "s", settings->output,
		is_compact
			? ", compact: without hosts, threads, CPUs, times or data addresses, which --no-compact keeps"
			: "");
	return NULL;
}

static const struct command_option options[] = {
	{"output", 'o', OPTION_PATH, offsetof(struct save_settings, output), "FILE",
         "Where to write it (default: profile.hf)"},
	{"compact", 0, OPTION_FLAG, offsetof(struct save_settings, is_compact), NULL,
         "Keep the counts, but no hosts, threads, CPUs, times or data addresses (default: past 100 recordings)"},
	{.kind = OPTION_GROUP, .offset = offsetof(struct save_settings, profile), .group = profile_options_group},
	{0},
};

const struct command save_command = {
	.name = "save",
	.summary = "Save the analysed profile, to read it without the recording or the binaries",
	.operands = "[INPUT...]",
	.description =
		"Analyses recordings, merges them with any saved profiles, and writes one small file. Every -i takes "
		"it, and gives the same answers on any machine. It holds no register or stack contents.",
	.examples = "hotfield save -o app.hf\n"
		    "hotfield advise -i app.hf\n"
		    "# Merge, in any order and grouping\n"
		    "hotfield save -i monday.hf tuesday.hf perf.data -o week.hf\n",
	.options = options,
	.defaults = &(const struct save_settings){.output = "profile.hf"},
	.settings_size = sizeof(struct save_settings),
	.run = run_save,
};
