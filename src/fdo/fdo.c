#include "fdo/fdo.h"

#include "base/output_file.h"
#include "fdo/builds.h"
#include "fdo/gcc_release.h"
#include "fdo/line_counts.h"
#include "fdo/probe_counts.h"
#include "fdo/symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

/* Below these the counts are mostly chance. */
enum { FEW_BRANCH_STACKS = 100, FEW_ADDRESSES = 1000, THIN_COUNT = 10 };
#define THIN_SHARE_LIMIT 0.1
#define CHANCE_SHARE_LIMIT 0.1
#define IMPOSSIBLE_SHARE_LIMIT 0.05
#define DESCRIBED_SHARE_WANTED 0.8

struct conversion {
	const struct fdo_request *request;
	const struct execution *execution;
	struct notices *notices;
	struct fdo_quality *quality;
	struct output_file output, symbol_order;
	double described;
};

static void discard_outputs(struct conversion *conversion)
{
	output_discard(&conversion->output);
	output_discard(&conversion->symbol_order);
}

static struct error *need_dwarf(struct image *binary)
{
	struct debuginfo *debuginfo = image_debuginfo(binary);
	if (debuginfo && !debuginfo_is_btf(debuginfo))
		return NULL;
	return error_cure(error_new("%s has no debug information", image_path(binary)),
	                  "give the binary as it was before stripping, or build it with -g (with clang, also "
	                  "-fdebug-info-for-profiling) and record again");
}

/* So that the compiler can tell functions that never ran from those that are new. */
static void list_unprofiled_functions(struct image *binary, struct source_profile *profile)
{
	CLEANUP(name_table_free) struct name_table profiled = name_table_of(profile);
	struct symbol_list symbols = image_function_symbols(binary);
	VEC_EACH (symbol, &symbols) {
		const char *name = source_profile_name(profile, symbol->name, source_name_length(symbol->name));
		bool is_new;
		table_add(&profiled.numbers, (const void *)&name, &is_new);
		if (is_new && !strstr(name, "@plt"))
			VEC_PUSH(&profile->symbol_list, name);
	}
}

static struct error *count_source(struct conversion *conversion, struct source_profile *profile)
{
	const struct fdo_request *request = conversion->request;
	struct image *binary = conversion->execution->binary;
	bool for_llvm = request->format != FDO_GCOV;
	profile->is_flow_sensitive =
		for_llvm && (request->is_flow_sensitive || find_elf_symbol(binary, "__llvm_fs_discriminator__"));
	profile->has_probes = for_llvm && has_pseudo_probes(binary);
	if (profile->has_probes) {
		conversion->quality->basis = BY_PROBES;
		if (request->format == FDO_BINARY)
			return error_cure(
				error_new("%s has pseudo-probes, which --format=binary cannot hold", request->binary),
				"pass --format=extbinary");
		return count_probes(conversion->execution, profile, conversion->notices, &conversion->described);
	}
	TRY(need_dwarf(binary));
	conversion->quality->basis = profile->is_flow_sensitive ? BY_FLOW_SENSITIVE_LINES : BY_LINES;
	enum discriminator_kind kind =
		profile->is_flow_sensitive ? DISCRIMINATOR_FLOW_SENSITIVE : DISCRIMINATOR_ENCODED;
	conversion->described =
		count_lines(conversion->execution, for_llvm ? kind : DISCRIMINATOR_GCC, profile, conversion->notices);
	return NULL;
}

static struct error *write_source_profile(struct conversion *conversion)
{
	const struct fdo_request *request = conversion->request;
	AUTO_SOURCE_PROFILE struct source_profile profile = source_profile_empty();
	TRY(count_source(conversion, &profile));
	source_profile_finish(&profile, request->least_share);
	VEC_EACH (function, &profile.functions)
		conversion->quality->profiled_functions += (*function)->total > 0;
	if (!conversion->quality->profiled_functions)
		return NULL;
	if (profile.is_flow_sensitive && request->format != FDO_EXTBINARY)
		notices_add(
			conversion->notices, NOTICE_NOTE,
			"only --format=extbinary marks a profile as flow-sensitive: compile with -mllvm -profile-isfs");
	if (request->with_symbol_list)
		list_unprofiled_functions(conversion->execution->binary, &profile);
	FILE *stream = conversion->output.stream;
	if (request->format == FDO_TEXT)
		write_llvm_text(&profile, stream);
	else if (request->format == FDO_BINARY)
		write_llvm_binary(&profile, stream);
	else if (request->format == FDO_EXTBINARY)
		write_llvm_extbinary(&profile, stream);
	else
		write_gcov(&profile,
		           request->gcov_version ? request->gcov_version : gcov_version_for(conversion->execution),
		           stream);
	return NULL;
}

static struct error *write_block_profile(struct conversion *conversion)
{
	const struct propeller_options *options = &conversion->request->propeller;
	struct fdo_quality *quality = conversion->quality;
	if (options->names_modules)
		TRY(error_prefix(need_dwarf(conversion->execution->binary), "cannot name modules"));
	TRY(write_propeller(conversion->execution, options, conversion->output.stream, conversion->symbol_order.stream,
	                    conversion->notices, &quality->propeller));
	quality->basis = BY_BLOCKS;
	quality->profiled_functions = quality->propeller.functions;
	conversion->described = quality->propeller.described;
	return NULL;
}

static uint64_t total_count(const address_pairs *pairs)
{
	uint64_t total = 0;
	VEC_EACH (pair, pairs)
		total += pair->count;
	return total;
}

static size_t count_whole_functions(struct image *binary)
{
	struct symbol_list symbols = image_function_symbols(binary);
	size_t count = 0;
	VEC_EACH (symbol, &symbols)
		count += !is_function_fragment(symbol->name) && !strstr(symbol->name, "@plt");
	return count;
}

static void judge(const struct conversion *conversion)
{
	const struct execution *execution = conversion->execution;
	struct fdo_quality *quality = conversion->quality;
	double weight = 0, thin_weight = 0;
	VEC_EACH (instruction, &execution->instructions) {
		weight += (double)instruction_weight(instruction);
		thin_weight += instruction->count < THIN_COUNT ? (double)instruction_weight(instruction) : 0;
	}
	quality->described_share = conversion->described / (weight > 0 ? weight : 1);
	quality->binary_functions = count_whole_functions(execution->binary);
	quality->impossible_ranges = execution->impossible_ranges;
	quality->ranges = total_count(&execution->ranges) + execution->impossible_ranges;

	struct notices *notices = conversion->notices;
	if (!execution->has_branches)
		notices_add(notices, NOTICE_NOTE, "with no branches, %s: hotfield record -b gives a better one",
		            quality->basis == BY_BLOCKS ? "the profile only orders whole functions"
		                                        : "the profile is a plain one of sampled addresses");
	quality->has_enough_samples =
		quality->matched_samples >= (execution->has_branches ? FEW_BRANCH_STACKS : FEW_ADDRESSES) &&
		(!execution->has_branches || thin_weight <= THIN_SHARE_LIMIT * weight) &&
		quality->chance_share <= CHANCE_SHARE_LIMIT;
	if (!quality->has_enough_samples)
		notices_add(notices, NOTICE_WARNING,
		            "too few samples for a reliable profile (%" PRIu64
		            "): record for longer, or at a higher rate (-F)",
		            quality->matched_samples);
	if ((double)quality->impossible_ranges > IMPOSSIBLE_SHARE_LIMIT * (double)quality->ranges)
		notices_add(notices, NOTICE_WARNING,
		            "%" PRIu64 " of %" PRIu64
		            " ranges do not fit the code of %s, or go backwards: is it the build that was recorded?",
		            quality->impossible_ranges, quality->ranges, conversion->request->binary);
	if (weight > 0 && quality->described_share < DESCRIBED_SHARE_WANTED)
		notices_add(notices, NOTICE_WARNING,
		            "%.0f%% of the work is in code that the profile cannot describe: build all of %s with the "
		            "same flags",
		            100 * (1 - quality->described_share), conversion->request->binary);
}

static struct error *empty_profile_error(const struct conversion *conversion)
{
	const struct execution *execution = conversion->execution;
	if (execution->impossible_ranges && !execution->ranges.count)
		return error_cure(
			error_new("the profile would be empty, so none is written: all %" PRIu64
		                  " ranges between branches are impossible in %s, as they go backwards or do "
		                  "not fit its code",
		                  execution->impossible_ranges, conversion->request->binary),
			"give the build that was recorded, or pass --use_lbr=false to leave the branches out");
	const char *cure = "build the code that runs with the flags that this format needs, and record again";
	if (!execution->functions.count)
		cure = "give the binary as it was before stripping, or record for longer";
	else if (conversion->described > 0 && conversion->request->least_share > 0)
		cure = "lower --sample_threshold_frac";
	return error_cure(error_new("the profile would be empty, so none is written: %" PRIu64
	                            " samples are in %s, but no function is left to describe",
	                            conversion->quality->matched_samples, conversion->request->binary),
	                  "%s", cure);
}

static struct error *write_outputs(struct conversion *conversion)
{
	const struct fdo_request *request = conversion->request;
	TRY(output_open(request->output, &conversion->output));
	if (request->symbol_order_output)
		TRY(output_open(request->symbol_order_output, &conversion->symbol_order));
	TRY(request->format == FDO_PROPELLER ? write_block_profile(conversion) : write_source_profile(conversion));
	if (!conversion->quality->profiled_functions)
		return empty_profile_error(conversion);
	judge(conversion);
	TRY(output_flush(&conversion->output));
	if (request->symbol_order_output)
		TRY(output_commit(&conversion->symbol_order));
	return output_commit(&conversion->output);
}

static struct error *need_code(struct image *binary)
{
	VEC_EACH (section, &image_binary(binary)->sections)
		if (section->type == SHT_NOBITS && strcmp(section->name, ".text") == 0)
			return error_cure(
				error_new("%s is a debug file, without the code", image_path(binary)),
				"give the binary itself: its debug file is found by build id or by debuglink");
	return NULL;
}

static struct error *write_observed(struct image *binary, const struct observations *observations,
                                    const struct fdo_request *request, struct notices *notices,
                                    struct fdo_quality *quality)
{
	*quality = (struct fdo_quality){.samples = observations->samples,
	                                .matched_samples = observations->matched_samples,
	                                .branches = observations->stacked_branches,
	                                .chance_share = observations->chance_share};
	AUTO_EXECUTION struct execution execution = execution_from(binary, observations);
	CLEANUP(discard_outputs) struct conversion conversion = {request, &execution, notices, quality};
	return write_outputs(&conversion);
}

struct error *fdo_convert(const struct fdo_request *request, const struct workers *workers, struct notices *notices,
                          struct fdo_quality *quality)
{
	AUTO_IMAGE_SET struct image_set *images = image_set_new(&request->search, notices);
	struct image *binary;
	TRY(image_set_check_named_files(images));
	TRY(image_set_open(images, request->binary, &binary));
	TRY(need_code(binary));
	AUTO_OBSERVATIONS struct observations observations = {0};
	TRY(observe_binary(binary, &request->recordings, &request->match, workers, notices, &observations));
	return write_observed(binary, &observations, request, notices, quality);
}

struct named_notices {
	struct notices *notices;
	const char *name;
};

static void pass_on_with_name(void *context, const struct notice *notice)
{
	const struct named_notices *named = context;
	notices_add(named->notices, notice->level, "%s: %s", named->name, notice->text);
}

static struct error *write_build(const struct fdo_request *all, const struct observed_build *build,
                                 struct notices *notices, struct arena *arena, fdo_profile_list *written)
{
	static const char *const suffixes[] = {[FDO_TEXT] = "prof",
	                                       [FDO_BINARY] = "prof",
	                                       [FDO_EXTBINARY] = "prof",
	                                       [FDO_PROPELLER] = "cc.txt",
	                                       [FDO_GCOV] = "afdo"};
	const char *slash = all->output[strlen(all->output) - 1] == '/' ? "" : "/";
	const char *stem =
		arena_format(arena, "%s%s%s", all->output, slash, build_id_text(image_build_id(build->binary)).hex);
	struct fdo_request request = *all;
	request.binary = arena_string(arena, image_path(build->binary));
	request.output = arena_format(arena, "%s.%s", stem, suffixes[all->format]);
	request.symbol_order_output = all->format == FDO_PROPELLER ? arena_format(arena, "%s.ld.txt", stem) : NULL;
	struct fdo_profile profile = {request.binary, request.output};
	struct notices *own = notices_new();
	struct error *error = write_observed(build->binary, &build->observations, &request, own, &profile.quality);
	notices_drain(own, pass_on_with_name, &(struct named_notices){notices, request.output});
	notices_free(own);
	if (!error)
		VEC_PUSH(written, profile);
	if (!error || error->errnum)
		return error;
	/* Most libraries that ran were not built for this. */
	notices_add(notices, NOTICE_NOTE, "build %s gets no profile: %s", basename(stem), error->message);
	error_free(error);
	return NULL;
}

struct error *fdo_convert_builds(const struct fdo_request *request, const struct workers *workers,
                                 struct notices *notices, struct arena *arena, fdo_profile_list *written)
{
	AUTO_IMAGE_SET struct image_set *images = image_set_new(&request->search, notices);
	AUTO_BUILDS build_list builds = {0};
	TRY(image_set_check_named_files(images));
	TRY(observe_builds(images, &request->recordings, request->binary, &request->match, workers, notices, &builds));
	if (builds.count && mkdir(request->output, ACCESSPERMS) != 0 && errno != EEXIST)
		return error_cure(error_system(errno, "cannot make %s", request->output),
		                  "choose a path that you may write to");
	VEC_EACH (build, &builds)
		TRY(write_build(request, build, notices, arena, written));
	if (written->count)
		return NULL;
	return builds.count
	               ? error_cure(error_new("no build gets a profile"),
	                            "give builds that have debug information, and the flags that this format needs")
	               : error_cure(error_new("no sample is in a build that was found%s%s",
	                                      request->binary ? " and is named " : "",
	                                      request->binary ? request->binary : ""),
	                            "name a store of the builds with --buildid-dir, or a folder of them with --symfs");
}
