/* What the compiler can do: a sample profile, link-time optimisation, and Propeller on top of them. */
#include "base/clock.h"
#include "tune/search.h"

#include <math.h>

enum { FIRST_CLANG_WITH_ADDRESS_MAP_FLAG = 19 };
/* Software bursts need about this long to cover a program's hot code. */
static const double training_seconds = 20;
/* For a workload of under a second, starting the recorder would take much of that time. */
enum { RECORDING_LIMIT = 20 };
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

/* Timing the same code against itself could only find noise. */
static struct error *build_other_code(struct search *search, struct setup *setup, const char *likely_cause)
{
	struct binary_facts facts,
		best = binary_facts_of(arena_format(search->lab->arena, "%s/%s", search->best->folder, search->binary));
	TRY(build_with_flags(search, setup, &facts));
	return facts.code_hash == best.code_hash ? error_new("the code came out the same%s", likely_cause) : NULL;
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
	return build_other_code(search, setup, compiler == COMPILER_RUSTC ? ": does the build ignore RUSTFLAGS?" : "");
}

static struct error *build_with_lto(struct search *search, struct setup *setup, double end_time)
{
	(void)end_time;
	/* In RUSTFLAGS it would clash with the flags that Cargo gives to libraries. */
	static const struct setting for_cargo[] = {{"CARGO_PROFILE_RELEASE_LTO", "", "fat"},
	                                           {"CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "", "1"}};
	enum compiler compiler = search->facts.compiler;
	if (compiler == COMPILER_GCC)
		setup->build = with_flags(search, setup->build, "-flto=auto", "-flto=auto");
	if (compiler == COMPILER_CLANG)
		setup->build = with_flags(search, setup->build, "-flto=thin", "-flto=thin -fuse-ld=lld");
	for (size_t i = 0; compiler == COMPILER_RUSTC && i < COUNT_OF(for_cargo); i++)
		setup->build = settings_with(setup->build, for_cargo[i], search->lab->arena);
	lab_say(search->lab, "Building it with " LTO_NAME);
	return build_other_code(search, setup,
	                        compiler == COMPILER_RUSTC ? ": it is set for Cargo's release profile" : "");
}

static struct error *build_with_propeller(struct search *search, struct setup *setup, double end_time)
{
	struct lab *lab = search->lab;
	const char *clusters = profile_path(lab, "clusters.txt"), *symbols = profile_path(lab, "symbols.txt");
	const char *map = search->facts.clang_version >= FIRST_CLANG_WITH_ADDRESS_MAP_FLAG
	                          ? "basic-block-address-map"
	                          : "basic-block-sections=labels";
	/* With link-time optimisation, it is the linker that makes the code. */
	bool has_lto = strstr(settings_value(setup->build, "LDFLAGS") ?: "", "-flto") != NULL;
	struct setting_list mapped = with_flags(search, setup->build, arena_format(lab->arena, "-f%s", map),
	                                        has_lto ? arena_format(lab->arena, "-Wl,--lto-%s", map) : NULL);
	TRY(train_on_build(search, &mapped, end_time,
	                   (const char *[]){"--format=propeller", "--propeller_call_chain_clustering", "--out",
	                                    clusters, "--propeller_symorder", symbols, NULL}));
	const char *linker =
		has_lto ? arena_format(lab->arena, "-Wl,--lto-basic-block-sections=%s", clusters) : "-fuse-ld=lld";
	setup->build =
		with_flags(search, setup->build, arena_format(lab->arena, "-fbasic-block-sections=list=%s", clusters),
	                   arena_format(lab->arena, "%s -Wl,--symbol-ordering-file=%s -Wl,--no-warn-symbol-ordering",
	                                linker, symbols));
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

struct error *try_lto(struct search *search, double end_time)
{
	return try_build(search, LTO_NAME, build_with_lto, end_time);
}

struct error *try_propeller(struct search *search, double end_time)
{
	return try_build(search, PROPELLER_NAME, build_with_propeller, end_time);
}
