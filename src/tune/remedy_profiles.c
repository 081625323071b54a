/* Profiles for the compiler: a sample profile, and Propeller on top of it. */
#include "tune/search.h"

#include <math.h>

enum { RECORDING_LIMIT = 20, FIRST_CLANG_WITH_ADDRESS_MAP_FLAG = 19 };
/* Software bursts need about this long to cover a program's hot code. */
static const double training_seconds = 20;
/* Of the time that the builds leave a remedy; the rest is for the race. */
static const double training_share = 0.35;

static const struct recipe {
	const char *to_profile; /* Added to every build, so that both have the same locations. */
	const char *to_use;     /* The profile's path follows. */
	const char *format, *file;
} recipes[] = {
	[COMPILER_GCC] = {"-g", "-fauto-profile=", "--format=gcov", "samples.afdo"},
	[COMPILER_CLANG] = {"-g -fdebug-info-for-profiling", "-fprofile-sample-use=", "--format=extbinary",
                            "samples.prof"},
	[COMPILER_RUSTC] = {"-Cdebuginfo=1 -Cstrip=none -Zdebug-info-for-profiling",
                            "-Zprofile-sample-use=", "--format=extbinary", "samples.prof"},
};

/* Records the setup's branches, and runs `hotfield fdo` on them with `options`, which is NULL-terminated. */
static struct error *train(struct search *search, const struct setup *setup, double end_time,
                           const char *const *options)
{
	struct lab *lab = search->lab;
	AUTO_VEC path_list command = {0};
	VEC_PUSH(&command, lab->own_program);
	VEC_PUSH(&command, "fdo");
	VEC_PUSH(&command, arena_format(lab->arena, "--binary=%s/%s", lab->work, search->binary));
	for (; *options; options++)
		VEC_PUSH(&command, *options);
	lab_say(lab, "Recording its branches");
	double last_start = seconds_now() + training_share * (end_time - seconds_now() - lab->build_seconds);
	double runs = fmin(training_seconds / lab->original_cpu_seconds, RECORDING_LIMIT);
	for (unsigned run = 0; !run || (run < runs && seconds_now() < last_start); run++) {
		const char *recording;
		TRY(lab_record(lab, setup, true, &recording));
		VEC_PUSH(&command, arena_format(lab->arena, "--profile=%s", recording));
	}
	VEC_PUSH(&command, NULL);
	return lab_call(lab, command.items, (struct setting_list){0}, NULL);
}

/* Builds the best setup with these settings, unless they are NULL, and trains on it. */
static struct error *train_on_build(struct search *search, const struct setting_list *settings, double end_time,
                                    const char *const *options)
{
	if (!settings)
		return train(search, search->best, end_time, options);
	struct setup training = {*settings, .edits = search->best->edits};
	struct binary_facts facts;
	lab_say(search->lab, "Building it for profiling");
	struct error *error =
		build_with_flags(search, &training, &facts) ?: train(search, &training, end_time, options);
	lab_discard(search->lab, &training, search->best);
	return error;
}

static const char *profile_path(struct lab *lab, const char *name)
{
	return arena_format(lab->arena, "%s/%s", lab->profiles, name);
}

static struct error *build_with_sample_profile(struct search *search, struct setup *setup, double end_time)
{
	struct lab *lab = search->lab;
	enum compiler compiler = search->facts.compiler;
	const struct recipe *recipe = &recipes[compiler];
	const char *profile = profile_path(lab, recipe->file);
	bool is_ready = compiler == COMPILER_GCC && search->facts.has_debug_information;
	if (!is_ready)
		setup->build = with_flags(search, setup->build, recipe->to_profile, NULL);
	/* A stable rustc takes -Z flags only with this. */
	if (compiler == COMPILER_RUSTC)
		setup->build = settings_with(setup->build, (struct setting){"RUSTC_BOOTSTRAP", "", "1"}, lab->arena);
	TRY(train_on_build(search, is_ready ? NULL : &setup->build, end_time,
	                   (const char *[]){recipe->format, "--out", profile, NULL}));
	setup->build =
		with_flags(search, setup->build, arena_format(lab->arena, "%s%s", recipe->to_use, profile), NULL);
	lab_say(lab, "Building it with the sample profile");
	struct binary_facts facts;
	TRY(build_with_flags(search, setup, &facts));
	if (facts.code_hash != search->facts.code_hash)
		return NULL;
	return error_new("the code came out the same%s",
	                 compiler == COMPILER_RUSTC ? ": does the build ignore RUSTFLAGS?" : "");
}

static struct error *build_with_propeller(struct search *search, struct setup *setup, double end_time)
{
	struct lab *lab = search->lab;
	const char *clusters = profile_path(lab, "clusters.txt"), *symbols = profile_path(lab, "symbols.txt");
	struct setting_list mapped = with_flags(search, setup->build,
	                                        search->facts.clang_version >= FIRST_CLANG_WITH_ADDRESS_MAP_FLAG
	                                                ? "-fbasic-block-address-map"
	                                                : "-fbasic-block-sections=labels",
	                                        NULL);
	TRY(train_on_build(search, &mapped, end_time,
	                   (const char *[]){"--format=propeller", "--propeller_call_chain_clustering", "--out",
	                                    clusters, "--propeller_symorder", symbols, NULL}));
	setup->build = with_flags(
		search, setup->build, arena_format(lab->arena, "-fbasic-block-sections=list=%s", clusters),
		arena_format(lab->arena, "-fuse-ld=lld -Wl,--symbol-ordering-file=%s -Wl,--no-warn-symbol-ordering",
	                     symbols));
	lab_say(lab, "Building it with Propeller's order");
	struct binary_facts facts;
	TRY(build_with_flags(search, setup, &facts));
	if (!facts.is_linked_by_lld)
		notices_add(lab->request->notices, NOTICE_WARNING,
		            "the build ignores LDFLAGS, so Propeller orders the blocks of each function, but not the "
		            "functions");
	return NULL;
}

static struct error *try_build(struct search *search, const char *name,
                               struct error *(*build)(struct search *, struct setup *, double), double end_time)
{
	struct contender contender = {{name}, *search->best};
	contender.setup.folder = NULL;
	struct error *error = build(search, &contender.setup, end_time);
	if (!error)
		return search_race(search, &contender, 1, end_time);
	lab_discard(search->lab, &contender.setup, search->best);
	search_note_failure(search, contender.trial, error);
	return NULL;
}

struct error *try_sample_profile(struct search *search, double end_time)
{
	return try_build(search, SAMPLE_PROFILE_NAME, build_with_sample_profile, end_time);
}

struct error *try_propeller(struct search *search, double end_time)
{
	return try_build(search, PROPELLER_NAME, build_with_propeller, end_time);
}
