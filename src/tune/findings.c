/* Profiles the unchanged program, to learn which remedies may suit it. */
#include "base/compare_text.h"
#include "base/path.h"
#include "tune/flag_routes.h"
#include "tune/own_json.h"
#include "tune/search.h"

#include <fnmatch.h>

/* Rebuilding a binary with a smaller share of the time cannot gain a measurable part of it. */
static const double least_binary_share = 0.05;

static const char allocator_functions[] =
	"@(?(__libc_|__GI___libc_|__GI_|_int_|c|sys|_mid_)@(malloc|calloc|realloc|free|memalign)*(_*|.*|@*)|"
	"*malloc_@(consolidate|usable_size)*|unlink_chunk*|tcache_*|operator @(new|delete)*)";

static struct error *ask_for_rows(struct search *search, const char *recording, const char *keys, const char *binary,
                                  struct json_object **report)
{
	struct lab *lab = search->lab;
	const char *words[] = {"report", keys, NULL, NULL, NULL}, **more = words + 2;
	if (lab->request->process_name)
		*more++ = arena_format(lab->arena, "--comms=%.15s", lab->request->process_name);
	if (binary)
		*more = arena_format(lab->arena, "--dsos=%s", binary);
	return ask_about(lab, recording, words, report);
}

static double samples_in(const struct json_object *event)
{
	double samples = 0;
	for (size_t i = 0; i < answer_count(event, "rows"); i++)
		samples += answer_number(answer_item(event, "rows", i), "samples");
	return samples;
}

static struct error *find_shares(struct search *search, const char *recording)
{
	AUTO_ANSWER struct json_object *report = NULL;
	TRY(ask_for_rows(search, recording, "--sort=dso,sym", NULL, &report));
	const struct json_object *event = answer_item(report, "events", 0);
	double total = samples_in(event);
	if (total == 0)
		return error_new("the recording has no samples");
	for (size_t i = 0; i < answer_count(event, "rows"); i++) {
		const struct json_object *row = answer_item(event, "rows", i);
		double share = answer_number(row, "samples") / total;
		if (starts_with(answer_text(row, "dso"), "[kernel"))
			search->kernel_share += share;
		else if (fnmatch(allocator_functions, answer_text(row, "symbol"), FNM_EXTMATCH) == 0)
			search->allocator_share += share;
	}
	search->has_profile = true;
	return NULL;
}

/* A report gives only the file's name, which several in the folder, and one outside it, may have. */
static struct error *find_file_that_ran(struct search *search, const char *recording, const char *name)
{
	struct lab *lab = search->lab;
	AUTO_VEC path_list files = folder_find(lab->work, &(struct file_search){name}, lab->arena);
	for (size_t i = 0; i < files.count && !search->binary; i++) {
		AUTO_ANSWER struct json_object *report = NULL;
		TRY(ask_for_rows(search, recording, "--sort=dso", files.items[i], &report));
		if (samples_in(answer_item(report, "events", 0)) > 0) {
			search->binary = path_within(files.items[i], lab->work);
			search->facts = binary_facts_of(files.items[i]);
		}
	}
	return NULL;
}

static struct error *find_binary(struct search *search, const char *recording, double *share)
{
	AUTO_ANSWER struct json_object *report = NULL;
	TRY(ask_for_rows(search, recording, "--sort=dso", NULL, &report));
	const struct json_object *event = answer_item(report, "events", 0);
	for (size_t i = 0; i < answer_count(event, "rows") && !search->binary; i++) {
		const struct json_object *row = answer_item(event, "rows", i);
		*share = answer_number(row, "samples") / samples_in(event);
		if (*share >= least_binary_share)
			TRY(find_file_that_ran(search, recording, answer_text(row, "dso")));
	}
	return NULL;
}

void search_add_finding(struct search *search, const char *text)
{
	VEC_PUSH(&search->tuning->findings, text);
	lab_say(search->lab, "%s", text);
}

static struct error *profile_original(struct search *search, const char **recording)
{
	static const char *const compilers[] = {"an unknown compiler", "gcc", "clang", "rustc"};
	struct lab *lab = search->lab;
	double binary_share = 0;
	lab_say(lab, "Profiling it");
	TRY(lab_record(lab, &lab->original, false, recording));
	TRY(find_shares(search, *recording));
	TRY(find_binary(search, *recording, &binary_share));
	const char *own = search->binary ? arena_format(lab->arena, "%.0f%% in %s, from %s", 100 * binary_share,
	                                                search->binary, compilers[search->facts.compiler])
	                                 : "next to none in a binary of this folder";
	search_add_finding(search,
	                   arena_format(lab->arena,
	                                "Of the samples, %.0f%% are in malloc and free, %.0f%% in the kernel, and %s.",
	                                100 * search->allocator_share, 100 * search->kernel_share, own));
	return NULL;
}

static struct error *find_advice(struct search *search, const char *recording)
{
	struct lab *lab = search->lab;
	if (search->facts.has_debug_information)
		return find_layouts(search, recording);
	lab_say(lab, "Building it with debug information");
	struct setup described = {
		with_flags(search, (struct setting_list){0},
	                   search->facts.compiler == COMPILER_RUSTC ? "-Cdebuginfo=2 -Cstrip=none" : "-g", NULL)};
	struct binary_facts facts;
	struct error *error = build_with_flags(search, &described, &facts)
	                              ?: lab_record(lab, &described, false, &recording) ?: find_layouts(search, recording);
	lab_discard(lab, &described, search->best);
	return error;
}

void search_profile(struct search *search)
{
	struct lab *lab = search->lab;
	const char *recording;
	struct error *error = profile_original(search, &recording);
	if (error && !lab_must_stop(lab))
		notices_add_error(lab->request->notices, NOTICE_WARNING, error_prefix(error, "there is no profile"));
	else
		error_free(error);
	if (!lab->request->build || !search->binary)
		return;
	lab->cmake_command = cmake_flags_command(lab, search->binary);
	if (lab->request->skips[REMEDY_LAYOUT])
		return;
	error = find_advice(search, recording);
	if (error)
		search_note_failure(search, (struct trial){"layouts"}, error);
}
