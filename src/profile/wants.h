/* What a command needs to know of samples. What is not wanted is neither computed nor told apart, so a flat report
 * decodes no instruction. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { INLINED_FRAMES_LIMIT = 128 };

struct stack_options {
	bool inlines, lines;
	uint32_t max_depth; /* In real frames; 0 for no limit. */
};

struct profile_wants {
	bool instructions;              /* Undo skid. */
	bool types;                     /* Each site's answer. */
	bool layouts;                   /* The members of the answers' types, and the source lines of typed sites. */
	bool owners;                    /* Each site's, with its place in the program's own code. */
	bool explanations, disassembly; /* Of each site. */
	bool lines;                     /* Of every site and frame. */
	bool commands;                  /* Threads of one name are one, without ids. */
	bool labels;                    /* But not those of other hosts, or with other labels. */
	bool hosts;                     /* They come with labels, but a compact profile lacks them. */
	bool threads;
	bool cpus, data_sources;
	bool times;          /* The log of single samples. */
	bool quanta;         /* Tallies that are told apart by time. */
	bool addresses;      /* The log, with each sample's data address. */
	bool outlines;       /* How sampled functions reach fields, for advice. */
	bool stacks;         /* Where the samples have any. */
	bool frames;         /* Samples without a stack get one of their own frames alone. */
	bool sampled_places; /* Lines and frames where samples landed, beside those of the instruction charged. */
	bool all_typedefs;
	/* Only flags stand above. */
	const char *const *typedefs; /* Those to look for; NULL-terminated, or NULL. */
	struct stack_options stack_options;
};

/* What either wants; the stack options and typedefs are the first's. */
struct profile_wants wants_joined(struct profile_wants wants, struct profile_wants more);
/* With all that follows from it. */
struct profile_wants wants_implied(struct profile_wants wants);
/* What a saved profile holds. */
struct profile_wants wants_to_save(void);
