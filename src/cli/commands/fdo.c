/* hotfield fdo, which is also create_llvm_prof, create_gcov and generate_propeller_profiles. */
#include "fdo/fdo.h"
#include "base/same_file.h"
#include "cli/profile_options.h"
#include "report/text.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define AS_CREATE_GCOV "create_gcov"
#define AS_PROPELLER "generate_propeller_profiles"

struct fdo_settings {
	struct fdo_request request;
	string_list profiles, labels;
	const char *gcov_output, *cluster_output, *refused;
	int format, profiler, profile_type;
	bool uses_branches, is_for_each_build;
	uint64_t gcov_version, cluster_encoding;
};

static const char *const formats[] = {"text", "binary", "extbinary", "propeller", "gcov", NULL};
static const char *const profilers[] = {"perf", NULL};
static const char *const profile_types[] = {"PERF_LBR", NULL};

#define SETTING(member) offsetof(struct fdo_settings, member)
#define REQUEST(member) SETTING(request.member)
#define LAYOUT(member) REQUEST(propeller.layout.member)
#define REFUSED(name)                                                                                                  \
	{                                                                                                              \
		name, 0, OPTION_OPTIONAL, SETTING(refused)                                                             \
	}

static const struct command_option propeller_flags[] = {
	{"propeller_symorder", 0, OPTION_PATH, REQUEST(symbol_order_output), "FILE",
         "Also write the order of symbols, for the linker"},
	{"cc_profile", 0, OPTION_PATH, SETTING(cluster_output), "FILE",
         "The same as --out, and implies --format=propeller"},
	{"ld_profile", 0, OPTION_PATH, REQUEST(symbol_order_output), "FILE", "The same as --propeller_symorder"},
	{"propeller_output_module_name", 0, OPTION_FLAG, REQUEST(propeller.names_modules), NULL,
         "Name each function's source file, to tell static functions apart"},
	{"propeller_cluster_encoding_version", 0, OPTION_COUNT, SETTING(cluster_encoding), "N",
         "1 for '!function' lines, 2 for a 'v1' file (default: what the binary's compiler reads)"},
	{"propeller_split_only", 0, OPTION_FLAG, LAYOUT(keeps_block_order), NULL,
         "Split off cold blocks, and keep the order of hot ones"},
	{"propeller_layout_only", 0, OPTION_FLAG, LAYOUT(keeps_cold_blocks), NULL,
         "Order hot blocks, and keep cold ones in their function"},
	{"propeller_chain_split", 0, OPTION_FLAG, LAYOUT(ext_tsp.splits_chains), NULL,
         "Let the layout cut a chain of blocks to fit another in (default)"},
	{"propeller_chain_split_threshold", 0, OPTION_COUNT, LAYOUT(ext_tsp.split_anywhere_limit), "N",
         "Try every cut in chains of up to N blocks (default: 0)"},
	{"propeller_forward_jump_distance", 0, OPTION_COUNT, LAYOUT(ext_tsp.forward_distance), "BYTES",
         "How far a forward jump still counts as near (default: 1024)"},
	{"propeller_backward_jump_distance", 0, OPTION_COUNT, LAYOUT(ext_tsp.backward_distance), "BYTES",
         "How far a backward jump still counts as near (default: 680)"},
	{"propeller_call_chain_clustering", 0, OPTION_FLAG, LAYOUT(clusters_call_chains), NULL,
         "Put functions near their callers"},
	{"propeller_inter_function_ordering", 0, OPTION_FLAG, LAYOUT(interleaves_functions), NULL,
         "Interleave the blocks of different functions"},
	{"propeller_verbose_cluster_output", 0, OPTION_FLAG, REQUEST(propeller.is_verbose), NULL,
         "Add the counts of blocks and edges as comments"},
	{0},
};

/* The other flags of those tools. */
static const struct command_option refused_flags[] = {
	REFUSED("propeller_cfg_dump_dir"),
	REFUSED("propeller_options"),
	REFUSED("use_ml"),
	REFUSED("training_log"),
	REFUSED("log_decisions"),
	REFUSED("prefetch_hints"),
	REFUSED("llc_misses"),
	REFUSED("http"),
	REFUSED("debug_dump"),
	REFUSED("dump_cutoff_percent"),
	REFUSED("focus_binary_re"),
	REFUSED("suffix_elision_policy"),
	REFUSED("demangle_symbol_names"),
	REFUSED("disassemble_arm_branches"),
	REFUSED("strip_dup_backedge_stride_limit"),
	REFUSED("symbol_list_size_coverage_ratio"),
	REFUSED("use_discriminator_encoding"),
	REFUSED("use_discriminator_multiply_factor"),
	REFUSED("use_base_only_in_fs_discriminator"),
	{0},
};

static const struct command_option options[] = {
	{"binary", 'b', OPTION_PATH, REQUEST(binary), "FILE",
         "The program, library or vmlinux that ran (default: a.out); for a folder of profiles, its name or build id"},
	{"profile", 'i', OPTION_PATHS, SETTING(profiles), "FILE",
         "A recording, a folder of them, several joined by ';', or @LIST with one on each line (default: perf.data)"},
	{"format", 0, OPTION_CHOICE, SETTING(format), "FORMAT", "The kind of profile (default: text)", formats},
	{"out", 'o', OPTION_PATH, REQUEST(output), "FILE",
         "Where to write the profile; '-' is standard output, and a folder gets one for each build"},
	{"gcov", 0, OPTION_PATH, SETTING(gcov_output), "FILE", "The same as --out; without --format, implies gcov"},
	{"gcov_version", 0, OPTION_COUNT, SETTING(gcov_version), "N",
         "1, 2 or 3 (default: what the binary's gcc reads)"},
	{"profiled_binary_name", 0, OPTION_TEXT, REQUEST(match.recorded_name), "NAME",
         "Find the binary by the name that it ran under"},
	{"ignore_build_id", 0, OPTION_FLAG, REQUEST(match.ignore_build_id), NULL,
         "Take a file of the same name even if its build id differs"},
	{.kind = OPTION_GROUP, .offset = SETTING(labels), .group = label_filter_options},
	{"symfs", 0, OPTION_PATH, REQUEST(search.symfs), "DIR", "Look for the binary's debug file under DIR"},
	{"buildid-dir", 0, OPTION_PATH, REQUEST(search.cache_folder), "DIR",
         "The cache of binaries by build id (default: ~/.debug)"},
	{"use_lbr", 0, OPTION_FLAG, SETTING(uses_branches), NULL, "Use branch stacks where there are any (default)"},
	{"use_fs_discriminator", 0, OPTION_FLAG, REQUEST(is_flow_sensitive), NULL,
         "Take discriminators as flow-sensitive, even if the binary does not say so"},
	{"prof_sym_list", 0, OPTION_FLAG, REQUEST(with_symbol_list), NULL,
         "List the functions that have no samples (extbinary)"},
	{"sample_threshold_frac", 0, OPTION_NUMBER, REQUEST(least_share), "FRACTION",
         "Leave out functions with less than this part of all counts"},
	{"profiler", 0, OPTION_CHOICE, SETTING(profiler), "KIND", NULL, profilers},
	{"profile_type", 0, OPTION_CHOICE, SETTING(profile_type), "KIND", NULL, profile_types},
	/* Where messages go in any case. */
	{"logtostderr", 0, OPTION_IGNORED},
	{"alsologtostderr", 0, OPTION_IGNORED},
	{.kind = OPTION_GROUP, .group = propeller_flags},
	{.kind = OPTION_GROUP, .group = refused_flags},
	{0},
};

static const char *first_given(const struct invocation *invocation, const struct command_option *flags)
{
	for (; flags->name; flags++)
		if (invocation_was_given(invocation, flags->name))
			return flags->name;
	return NULL;
}

/* generate_propeller_profiles has its own name for the output, and its own defaults. */
static struct error *follow_propeller_tool(struct invocation *invocation, struct fdo_settings *settings)
{
	struct fdo_request *request = &settings->request;
	bool is_tool = strcmp(invocation->spelled, AS_PROPELLER) == 0;
	if ((is_tool || settings->cluster_output) && !invocation_was_given(invocation, "format"))
		settings->format = FDO_PROPELLER;
	if (is_tool && !invocation_was_given(invocation, "propeller_call_chain_clustering"))
		request->propeller.layout.clusters_call_chains = true;
	if (request->output && settings->cluster_output && strcmp(request->output, settings->cluster_output) != 0)
		return usage_error(invocation, "--out and --cc_profile name different files: give one of them");
	if (!request->output)
		request->output = settings->cluster_output;
	return NULL;
}

static struct error *choose_output(struct invocation *invocation, struct fdo_settings *settings)
{
	struct fdo_request *request = &settings->request;
	bool is_create_gcov = strcmp(invocation->spelled, AS_CREATE_GCOV) == 0;
	/* To create_llvm_prof, --gcov is only another name for --out. */
	bool implies_gcov = is_create_gcov || (settings->gcov_output && strcmp(invocation->spelled, "fdo") == 0);
	request->format = implies_gcov && !invocation_was_given(invocation, "format") ? FDO_GCOV : settings->format;
	if (request->output && settings->gcov_output && strcmp(request->output, settings->gcov_output) != 0)
		return usage_error(invocation, "--out and --gcov name different files: give one of them");
	if (!request->output)
		request->output = settings->gcov_output ? settings->gcov_output : is_create_gcov ? "fbdata.afdo" : NULL;
	if (!request->output || !*request->output)
		return usage_error(invocation, "say where to write the profile, with --out=FILE");
	if (request->symbol_order_output && !*request->symbol_order_output)
		request->symbol_order_output = NULL;
	struct stat status;
	settings->is_for_each_build = request->output[strlen(request->output) - 1] == '/' ||
	                              (stat(request->output, &status) == 0 && S_ISDIR(status.st_mode));
	if (settings->is_for_each_build)
		return request->symbol_order_output || request->match.recorded_name || request->match.ignore_build_id
		               ? usage_error(invocation, "--propeller_symorder, --profiled_binary_name and "
		                                         "--ignore_build_id are for one build: give --out a file")
		               : NULL;
	if (!request->binary)
		request->binary = is_create_gcov ? "data.binary" : "a.out";
	return NULL;
}

static struct error *check_combination(struct invocation *invocation, const struct fdo_request *request)
{
	const char *refused = first_given(invocation, refused_flags);
	const char *for_propeller = first_given(invocation, propeller_flags);
	if (refused)
		return usage_error(invocation, "--%s is not implemented: leave it out", refused);
	if (for_propeller && request->format != FDO_PROPELLER)
		return usage_error(invocation, "--%s needs --format=propeller", for_propeller);
	if (request->propeller.layout.keeps_block_order && request->propeller.layout.keeps_cold_blocks)
		return usage_error(invocation, "give only one of --propeller_split_only and --propeller_layout_only");
	if (request->with_symbol_list && request->format != FDO_EXTBINARY)
		return usage_error(invocation, "--prof_sym_list needs --format=extbinary");
	if (!(request->least_share >= 0 && request->least_share <= 1))
		return usage_error(invocation, "--sample_threshold_frac must be between 0 and 1");
	if (request->least_share > 0 && request->format == FDO_PROPELLER)
		return usage_error(invocation, "--sample_threshold_frac does not apply to --format=propeller");
	return NULL;
}

static struct error *choose_versions(struct invocation *invocation, struct fdo_settings *settings)
{
	uint64_t gcov = settings->gcov_version;
	bool is_known = (gcov >= GCOV_WORD_STRINGS && gcov <= GCOV_WITH_SUMMARY) || gcov == GCOV_GOOGLE;
	if (!is_known && invocation_was_given(invocation, "gcov_version"))
		return usage_error(invocation, "--gcov_version=%" PRIu64 " is not known: give 1, 2 or 3", gcov);
	settings->request.gcov_version = gcov;
	if (settings->cluster_encoding > CLUSTERS_VERSION_1)
		return usage_error(invocation,
		                   "--propeller_cluster_encoding_version=%" PRIu64 " is not known: give 1 or 2",
		                   settings->cluster_encoding);
	/* create_llvm_prof numbers the versions from 1. It has no 0, which can only mean version 0. */
	if (invocation_was_given(invocation, "propeller_cluster_encoding_version"))
		settings->request.propeller.encoding =
			settings->cluster_encoding == CLUSTERS_VERSION_1 ? CLUSTERS_VERSION_1 : CLUSTERS_VERSION_0;
	return NULL;
}

/* An output need not exist yet. */
static bool is_same_path(const char *a, const char *b)
{
	return is_same_file(a, b) || (strcmp(a, b) == 0 && strcmp(a, "-") != 0 && access(a, F_OK) != 0);
}

static struct error *protect_from(struct invocation *invocation, const struct fdo_settings *settings,
                                  const char *output)
{
	bool is_input = is_same_path(output, settings->request.binary);
	VEC_EACH (recording, &settings->request.recordings)
		is_input |= is_same_path(output, *recording);
	VEC_EACH (text, &settings->profiles)
		is_input |= **text == '@' && is_same_path(output, *text + 1);
	return is_input ? usage_error(invocation, "%s is an input, and would be overwritten", output) : NULL;
}

static struct error *choose_inputs(struct invocation *invocation, struct fdo_settings *settings)
{
	struct fdo_request *request = &settings->request;
	const char *separators = strcmp(invocation->spelled, AS_PROPELLER) == 0 ? ";," : ";";
	VEC_EACH (text, &settings->profiles)
		TRY(input_list_add(&request->recordings, *text, separators, &invocation->arena));
	if (!settings->profiles.count)
		VEC_PUSH(&request->recordings, "perf.data");
	if (!request->recordings.count)
		return usage_error(invocation, "--profile names no recording");
	if (request->match.recorded_name && !*request->match.recorded_name)
		request->match.recorded_name = NULL;
	TRY(label_list_from(invocation, &settings->labels, &request->match.labels));
	request->match.ignore_branches = !settings->uses_branches;
	request->search = complete_image_search(invocation, &request->search);
	TRY(settings->is_for_each_build ? NULL : protect_from(invocation, settings, request->output));
	if (!request->symbol_order_output)
		return NULL;
	if (is_same_path(request->output, request->symbol_order_output))
		return usage_error(invocation, "--out and --propeller_symorder name the same file");
	return protect_from(invocation, settings, request->symbol_order_output);
}

static void show_quality(const struct fdo_request *request, const struct fdo_quality *quality)
{
	static const char *const bases[] = {[BY_LINES] = "line information",
	                                    [BY_FLOW_SENSITIVE_LINES] = "line information (flow-sensitive)",
	                                    [BY_PROBES] = "pseudo-probes",
	                                    [BY_BLOCKS] = "a block address map"};
	text_line(stderr, "Wrote %s (%s) for %s", strcmp(request->output, "-") ? request->output : "standard output",
	          formats[request->format], request->binary);
	text_line(stderr, "  samples matched:   %" PRIu64 " of %" PRIu64 " (%.1f%%)", quality->matched_samples,
	          quality->samples, percent_of((double)quality->matched_samples, (double)quality->samples));
	if (quality->branches)
		text_line(stderr, "  branches:          %" PRIu64 ", with %" PRIu64 " ranges (%" PRIu64 " impossible)",
		          quality->branches, quality->ranges, quality->impossible_ranges);
	text_line(stderr, "  enough data:       %s; chance misplaces about %.1f%% of the counts",
	          quality->has_enough_samples ? "yes" : "no", 100 * quality->chance_share);
	text_line(stderr, "  counts described:  %.1f%% with %s", 100 * quality->described_share, bases[quality->basis]);
	text_line(stderr, "  functions covered: %zu of %zu", quality->profiled_functions, quality->binary_functions);
	const struct propeller_result *layout = &quality->propeller;
	if (quality->basis == BY_BLOCKS)
		text_line(stderr, "  blocks:            %zu laid out, %zu split off; Ext-TSP score %.0f -> %.0f",
		          layout->hot_blocks, layout->cold_blocks, layout->score_before, layout->score_after);
}

static struct error *convert_builds(struct invocation *invocation, const struct fdo_request *request)
{
	AUTO_VEC fdo_profile_list written = {0};
	struct error *error =
		fdo_convert_builds(request, &invocation->workers, invocation->notices, &invocation->arena, &written);
	invocation_show_notices(invocation);
	VEC_EACH (profile, &written)
		text_line(stderr, "Wrote %s (%s) for %s: %" PRIu64 " samples, %zu function%s; enough data: %s",
		          profile->output, formats[request->format], profile->binary, profile->quality.matched_samples,
		          profile->quality.profiled_functions, profile->quality.profiled_functions == 1 ? "" : "s",
		          profile->quality.has_enough_samples ? "yes" : "no");
	return error;
}

static struct error *convert(struct invocation *invocation, struct fdo_settings *settings)
{
	TRY(follow_propeller_tool(invocation, settings));
	TRY(choose_output(invocation, settings));
	TRY(check_combination(invocation, &settings->request));
	TRY(choose_versions(invocation, settings));
	TRY(choose_inputs(invocation, settings));
	if (settings->is_for_each_build)
		return convert_builds(invocation, &settings->request);
	if (!invocation_was_given(invocation, "binary") && access(settings->request.binary, F_OK) != 0)
		return usage_error(invocation, "name the recorded program with --binary");
	struct fdo_quality quality;
	TRY(fdo_convert(&settings->request, &invocation->workers, invocation->notices, &quality));
	invocation_show_notices(invocation);
	show_quality(&settings->request, &quality);
	return NULL;
}

static struct error *run(struct invocation *invocation, void *untyped_settings)
{
	struct fdo_settings *settings = untyped_settings;
	struct error *error = convert(invocation, settings);
	VEC_FREE(&settings->request.recordings);
	return error;
}

static const struct fdo_settings defaults = {
	.request.propeller.layout.ext_tsp = {.forward_distance = 1024, .backward_distance = 680, .splits_chains = true},
	.uses_branches = true,
};

const struct command fdo_command = {
	.name = "fdo",
	.program_names = (const char *const[]){"create_llvm_prof", AS_CREATE_GCOV, AS_PROPELLER, NULL},
	.summary = "Turn recordings into a profile for clang or gcc: AutoFDO or Propeller",
	.description =
		"Writes an LLVM sample profile (text, binary, extbinary), Propeller's clusters and symbol order,\n"
		"or gcc's AutoFDO file (gcov). Record with -b for the best profile. It takes the flags of\n"
		"create_llvm_prof, create_gcov and generate_propeller_profiles, and stands in for each when\n"
		"linked under its name.",
	.examples =
		"# clang: build with -O2 -g -fdebug-info-for-profiling, and again with -fprofile-sample-use=app.prof\n"
		"hotfield record -b -- ./app\n"
		"hotfield fdo --binary=app --profile=perf.data --format=extbinary --out=app.prof\n"
		"# Propeller, for a build with -fbasic-block-address-map\n"
		"hotfield fdo --binary=app --format=propeller --out=cc.txt --propeller_symorder=ld.txt\n"
		"# gcc's -fauto-profile=app.afdo, from the recordings that a file lists\n"
		"hotfield fdo --binary=app --profile=@recordings.txt --format=gcov --out=app.afdo\n"
		"# One profile for each build in a folder of recordings\n"
		"hotfield fdo -i recordings --buildid-dir=builds --format=extbinary -o profiles/",
	.options = options,
	.defaults = &defaults,
	.settings_size = sizeof(struct fdo_settings),
	.single_dash_names = true,
	.run = run,
};
