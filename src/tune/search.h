/* Inside tune/: the state of the search, and the remedies that it tries. */
#pragma once
#include "tune/race.h"

enum compiler { COMPILER_UNKNOWN, COMPILER_GCC, COMPILER_CLANG, COMPILER_RUSTC };

/* What a built program or library says of itself. */
struct binary_facts {
	enum compiler compiler;
	unsigned clang_version;
	bool has_debug_information, is_linked_by_lld;
	bool has_command_line, command_line_optimises; /* From -frecord-gcc-switches. */
	uint64_t code_hash;
};

struct advised_layout {
	struct trial trial; /* With a `detail` where it cannot be tried. */
	struct edit_list edits;
};

struct search {
	struct lab *lab;
	struct tuning *tuning;
	const struct setup *best; /* The original, or `tuning->chosen`. */
	/* From the profile. */
	bool has_profile;
	double allocator_share, kernel_share;
	const char *binary; /* The hottest one in the user's folder, counting from there; or NULL. */
	struct binary_facts facts;
	VEC(struct advised_layout) layouts; /* The most to gain first. */
	/* Of the builds with our flags. */
	bool flags_arrive;
	bool needs_optimising;     /* They displace its own -O. */
	const char *flags_problem; /* Why there is no point in more of them, or NULL. */
};

/* tune.c */
/* Races the contenders, notes their trials, and makes a winner the best. */
MUST_CHECK struct error *search_race(struct search *search, struct contender *contenders, size_t count,
                                     double end_time);
/* Notes a trial that is over. */
void search_note(struct search *search, struct trial trial);
/* Notes that the trial failed for this reason, which it frees. */
void search_note_failure(struct search *search, struct trial trial, struct error *error);

/* findings.c */
void search_add_finding(struct search *search, const char *text);
/* Profiles the original. Without a profile, the remedies that need none remain. */
void search_profile(struct search *search);

/* compiler_flags.c */
struct binary_facts binary_facts_of(const char *path);
/* Appends flags to the variables that the binary's compiler takes them from. */
struct setting_list with_flags(struct search *search, struct setting_list settings, const char *compiling,
                               const char *linking);
/* Like lab_build(), but it also fails where the binary shows that the build ignored the flags. */
MUST_CHECK struct error *build_with_flags(struct search *search, struct setup *setup, struct binary_facts *facts);

/* Each remedy aims to be done by `end_time`, and fails only if the best setup so far does. */
/* remedy_memory.c */
MUST_CHECK struct error *try_memory(struct search *search, double end_time);
/* remedy_layouts.c */
/* Sets `layouts`, from a recording of the program that is now in the lab's `work`. */
MUST_CHECK struct error *find_layouts(struct search *search, const char *recording);
MUST_CHECK struct error *try_layout(struct search *search, const struct advised_layout *layout, double end_time);
/* remedy_compiler.c */
#define SAMPLE_PROFILE_NAME "sample profile"
#define LTO_NAME "link-time optimisation"
#define PROPELLER_NAME "Propeller"
MUST_CHECK struct error *try_sample_profile(struct search *search, double end_time);
MUST_CHECK struct error *try_lto(struct search *search, double end_time);
MUST_CHECK struct error *try_propeller(struct search *search, double end_time);

/* results.c */
/* Makes the folder, and sets `tuning->out`. */
MUST_CHECK struct error *results_prepare(struct tuning *tuning, bool *is_new);
MUST_CHECK struct error *results_write(struct lab *lab, struct tuning *tuning);
