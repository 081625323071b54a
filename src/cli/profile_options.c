#include "cli/profile_options.h"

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

const struct command_option profile_options_group[] = {
	{"input", 'i', OPTION_PATHS, offsetof(struct profile_settings, inputs), "FILE",
         "The recording, or - for standard input; repeat it to merge several (default: perf.data)"},
	{.kind = OPTION_GROUP, .group = profile_analysis_group},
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

string_list profile_inputs(struct invocation *invocation, const struct profile_settings *settings)
{
	static const char *usual_file = USUAL_FILE, *standard_input = "-";
	return settings->inputs.count
	               ? settings->inputs
	               : (string_list){is_piped_in(invocation->notices) ? &standard_input : &usual_file, 1};
}

struct error *load_profile(struct invocation *invocation, const struct profile_settings *settings,
                           struct profile_wants wants, struct profile **profile)
{
	struct image_search search = complete_image_search(invocation, &settings->search);
	string_list inputs = profile_inputs(invocation, settings);
	struct profile_options options = {inputs.items,         inputs.count,       &search, wants, settings->keep_skid,
	                                  &invocation->workers, invocation->notices};
	return profile_load(&options, profile);
}
