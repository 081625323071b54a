#include "cli/command_list.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "version.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { JOBS_LIMIT = 256, MEGABYTE = 1 << 20 };

static struct error *parse_and_run(struct invocation *invocation, const struct command *command, char **words,
                                   void *settings)
{
	struct common_settings common = {0};
	TRY(options_parse(invocation, command, words, settings, &common));
	terminal_configure(invocation->terminal, &common);
	if (common.help) {
		help_for_command(invocation_output(invocation), command);
		return NULL;
	}
	uint64_t jobs = common.jobs ? common.jobs : workers_available();
	invocation->workers =
		(struct workers){(unsigned)MIN(jobs, JOBS_LIMIT), terminal_progress(invocation->terminal)};
	return command->run(invocation, settings);
}

static struct error *start_command(struct invocation *invocation, const struct command *command, char **words)
{
	void *settings = arena_zeroed(&invocation->arena, 1, MAX(command->settings_size, 1));
	if (command->defaults)
		memcpy(settings, command->defaults, command->settings_size);
	struct error *error = parse_and_run(invocation, command, words, settings);
	options_release(command, settings);
	if (error && !error->cure && invocation->exit_code == EXIT_USAGE)
		return error_cure(error, "see 'hotfield %s --help'", command->name);
	return error;
}

/* perf takes --debug, --buildid-dir and --no-pager before the command. Returns the index of the word after them. */
static size_t skip_leading_options(char **words)
{
	size_t index = 1;
	while (words[index] && (strncmp(words[index], "--", 2) == 0 || strcmp(words[index], "-h") == 0)) {
		bool has_value = strcmp(words[index], "--debug") == 0 || strcmp(words[index], "--buildid-dir") == 0;
		index += has_value && words[index + 1] ? 2 : 1;
	}
	return index;
}

static struct error *start_named_command(struct invocation *invocation, char **words)
{
	size_t at = skip_leading_options(words);
	if (!words[at]) {
		const char *meant = nearest_word(words[1], (const char *const[]){"--help", "--version", NULL});
		struct error *error = usage_error(invocation, "no command follows '%s'", words[1]);
		return meant ? error_cure(error, "did you mean '%s'?", meant)
		             : error_cure(error, "'hotfield --help' lists them");
	}
	if (words[at][0] == '-')
		return error_cure(usage_error(invocation, "'%s' stands before the command", words[at]),
		                  "put it after the command; 'hotfield --help' lists those");
	const struct command *command;
	TRY(command_find(invocation, (const char *const *)words + at, &command, &invocation->spelled));
	size_t name_length = strchr(invocation->spelled, ' ') ? 2 : 1;
	AUTO_VEC VEC(char *) arguments = {0};
	for (size_t index = 0; words[index]; index++)
		if (index < at || index >= at + name_length)
			VEC_PUSH(&arguments, words[index]);
	VEC_PUSH(&arguments, NULL);
	return start_command(invocation, command, arguments.items);
}

static struct error *dispatch(struct invocation *invocation, char **words)
{
	invocation->spelled = basename(words[0]);
	const struct command *command = command_for_program(invocation->spelled);
	if (command)
		return start_command(invocation, command, words);
	if (!words[1]) {
		help_overview(stderr);
		invocation->exit_code = EXIT_USAGE;
	} else if (strcmp(words[1], "--version") == 0 || strcmp(words[1], "-v") == 0 ||
	           strcmp(words[1], "version") == 0) {
		puts("hotfield " HOTFIELD_VERSION);
	} else if (!words[2] && (strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0)) {
		help_overview(invocation_output(invocation));
	} else {
		return start_named_command(invocation, words);
	}
	return NULL;
}

static int exit_code_of(const struct invocation *invocation, bool failed)
{
	if (failed)
		return invocation->exit_code == EXIT_USAGE ? EXIT_USAGE : EXIT_FAILED;
	if (invocation->exit_code != EXIT_OK)
		return invocation->exit_code;
	return notices_partial(invocation->notices) ? EXIT_PARTIAL : EXIT_OK;
}

/* Faults on small pages are a fifth of a short report. A page can be huge only where the heap already spans it, so the
 * heap starts at nearly the size at which it is trimmed. The recorder and other small commands stay in its first part.
 */
static void start_heap_with_huge_pages(void)
{
	enum { HUGE_PAGE = 2 * MEGABYTE, SMALL_PART = 2 * MEGABYTE, FIRST_STEP = 15 * MEGABYTE };
	uintptr_t start = roundup((uintptr_t)sbrk(0) + SMALL_PART, HUGE_PAGE);
	mallopt(M_TOP_PAD, FIRST_STEP);
	void *volatile block = malloc(MEGABYTE / 2);
	uintptr_t end = (uintptr_t)sbrk(0);
	if (start < end)
		madvise((void *)start, end - start, MADV_HUGEPAGE);
	free(block);
}

/* By default a thread's heap grows a page at a time, and shrinks after each function that is analysed. Each of those
 * system calls stops the other threads' page faults. */
static void grow_heaps_in_large_steps(void)
{
	mallopt(M_MMAP_THRESHOLD, 2 * MEGABYTE);
	mallopt(M_TRIM_THRESHOLD, 16 * MEGABYTE);
	start_heap_with_huge_pages();
	mallopt(M_TOP_PAD, MEGABYTE);
}

int main(int argc, char **argv)
{
	if (argc < 1)
		return EXIT_USAGE;
	grow_heaps_in_large_steps();
	struct terminal terminal;
	terminal_open(&terminal);
	struct invocation invocation = {.command_line = argv, .notices = notices_new(), .terminal = &terminal};
	struct error *error = dispatch(&invocation, argv);
	struct error *output_error = terminal_close(&terminal);
	if (error)
		error_free(output_error);
	else
		error = output_error;
	invocation_show_notices(&invocation);
	int code = exit_code_of(&invocation, error != NULL);
	if (error)
		terminal_show_error(&terminal, error);

	notices_free(invocation.notices);
	VEC_FREE(&invocation.operands);
	VEC_FREE(&invocation.given);
	arena_free(&invocation.arena);
	return code;
}
