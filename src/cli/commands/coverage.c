#include "cli/profile_options.h"
#include "isa/isa.h"
#include "report/text/coverage_text.h"

struct coverage_settings {
	struct image_search search;
	bool check, list;
};

static const struct command_option options[] = {
	{"check", 0, OPTION_FLAG, offsetof(struct coverage_settings, check), NULL,
         "analyse again with every variable's location hidden, or with --btf from BTF alone, and compare"},
	{"list", 0, OPTION_FLAG, offsetof(struct coverage_settings, list), NULL,
         "list each access that has no type, or that --check contradicts"},
	{.kind = OPTION_GROUP, .offset = offsetof(struct coverage_settings, search), .group = image_search_group},
	{0},
};

static void free_set(struct image_set **set)
{
	if (*set)
		image_set_free(*set);
}

static struct error *open_image(struct invocation *invocation, const struct image_search *search,
                                struct image_set **set, struct image **image)
{
	const char *path = invocation->operands.items[0];
	*set = image_set_new(search, invocation->notices);
	TRY(image_set_open(*set, path, image));
	TRY(image_set_check_named_files(*set));
	if (!isa_for(image_arch(*image)))
		return error_new("%s: %s", path, unknown_reason_text(REASON_UNSUPPORTED_ARCH));
	const struct error *problem = image_debuginfo(*image) ? NULL : image_debug_problem(*image);
	if (problem)
		return error_cure(error_new("%s", problem->message), "%s",
		                  problem->cure ? problem->cure : unknown_reason_cure(REASON_NO_DEBUG_INFO));
	if (!image_function_symbols(*image).count)
		return error_cure(error_new("%s: has no function symbols", path), "%s",
		                  unknown_reason_cure(REASON_NO_SYMBOL));
	return NULL;
}

static struct error *run_coverage(struct invocation *invocation, void *parsed)
{
	const struct coverage_settings *settings = parsed;
	if (invocation->operands.count != 1)
		return usage_error(invocation, "name one binary");
	struct image_search search = complete_image_search(invocation, &settings->search);
	struct coverage_options wanted = {.lists_misses = settings->list};
	CLEANUP(free_set) struct image_set *set = NULL;
	CLEANUP(free_set) struct image_set *btf_set = NULL;
	if (settings->check && search.btf) {
		TRY(open_image(invocation, &search, &btf_set, &wanted.checked));
		search.btf = NULL;
	}
	TRY(open_image(invocation, &search, &set, &wanted.image));
	if (settings->check && !wanted.checked)
		wanted.checked = wanted.image;

	CLEANUP(coverage_free) struct coverage coverage;
	coverage_measure(&wanted, &invocation->workers, &coverage);
	coverage_write(invocation_output(invocation), &wanted, &coverage);
	return NULL;
}

const struct command coverage_command = {
	.name = "coverage",
	.summary = "Count the memory accesses of a binary that can be typed",
	.operands = "BINARY",
	.description =
		"Analyses every function, with no recording, and gives the reasons for the misses. Explicit memory "
		"operands count. Push, pop, call, ret, the stack canary, spill slots, GOT loads and constant pools "
		"are listed apart.",
	.examples = "hotfield coverage ./server\n"
		    "# How much inference alone recovers, and how often it is wrong\n"
		    "hotfield coverage --check vmlinux\n"
		    "# BTF alone, checked against DWARF\n"
		    "hotfield coverage --check --btf vmlinux vmlinux\n",
	.options = options,
	.settings_size = sizeof(struct coverage_settings),
	.run = run_coverage,
};
