/* The one profile that every view reads: samples of any number of recordings, counted by site and joined with what
 * the analysis says of each site. It is a plain value: tables of rows that refer to one another by id, and that own
 * their text and types. All text is untrusted.
 *
 * Add rows, in any order and with any repeats, then call profile_finish(). That sorts and merges them by their
 * contents alone, so neither threads nor the order of merging leave a trace. tables.c describes each row's columns. */
#pragma once
#include "base/intern.h"
#include "base/notices.h"
#include "base/vec.h"
#include "debuginfo/lines.h"
#include "perfdata/sample.h"
#include "profile/heap_rows.h"
#include "profile/type_rows.h"
#include "profile/wants.h"
#include "unwind/stack_end.h"

struct sample_counts {
	uint64_t samples, period, weight;
};

static inline void counts_add(struct sample_counts *sum, struct sample_counts more)
{
	sum->samples += more.samples;
	sum->period += more.period;
	sum->weight += more.weight;
}

/* An event as one recording asked for it. */
struct recorded_event {
	const char *name;
	uint64_t rate, sample_type;
	uint8_t precise_ip;
	bool is_frequency, is_software;
};

/* One recording. Text is NULL where it does not say. */
struct profile_input {
	uint32_t order; /* On the command line; 0 in a saved profile. */
	const char *path, *host_name, *kernel_release, *recorder_version, *arch_name, *cpu_description;
	const char *labels;                  /* See base/labels.h. */
	struct id_list command_line;         /* In `words`. */
	struct id_list events;               /* In `recorded_events`. */
	uint32_t cpu_count, cache_line_size; /* Or 0. */
	uint64_t first_time, last_time, written_at, lost;
	uint64_t to_wall_clock;                  /* Added to a time, it gives the nanoseconds since 1970; or 0. */
	uint64_t cut_stack_size;                 /* The largest copy of a stack that ended too soon, in bytes. */
	uint8_t log_thinning;                    /* See struct logged_sample. */
	uint64_t cache_sizes[HEAP_CACHE_LEVELS]; /* Only where it `has_heap`. */
	bool has_stacks, has_heap, is_arch_supported;
	bool keeps_skid; /* Imprecise samples are charged where they landed. */
	bool is_compact; /* See compact.h. */
};

/* What loading a recording had to tell the user, who hears it again with a saved profile. */
struct remark {
	uint8_t level; /* enum notice_level */
	const char *text;
};

/* The nth event of a name in one recording is the nth of that name in another. Those without samples are here too. */
struct profile_event {
	const char *name;
	uint32_t occurrence;
	uint32_t order, position; /* Its first input's order, and its place in that. */
	bool period_is_nanoseconds;
	bool is_helper; /* It is recorded only so that another event works. */
	uint64_t lost;
	struct sample_counts unlisted; /* In the total, but in no tally: what a report in JSON left out. */
};

/* A thread under one name: after an exec or a rename it is another. */
struct profile_thread {
	uint32_t input; /* NO_ID, as `pid` and `tid` may be NO_TASK, where only commands were wanted. */
	uint32_t pid, tid;
	const char *comm;          /* Never NULL: ":TID" where it is not known, "swapper" for the idle task. */
	const char *host, *labels; /* Its recording's, where labels were wanted; or NULL. */
};

static inline bool thread_has_name(const struct profile_thread *thread)
{
	return thread->comm[0] != ':' || (uint32_t)strtol(thread->comm + 1, NULL, 10) != thread->tid;
}

/* One build, wherever it ran. Without a build id, a path stands for it. */
struct binary {
	const char *key;
	uint32_t rank; /* Among a recording's binaries, by their first mapping. */
	const char *path, *name;
	const char *build_id;       /* In hexadecimal, or NULL. */
	const char *problem, *cure; /* Why it gave no code or no types; either may be NULL. */
	bool is_file, has_lines;
};

/* Each path that a binary was recorded at. */
struct binary_path {
	uint32_t binary;
	const char *path;
};

/* A loadable segment with sampled code. */
struct segment {
	uint32_t binary;
	link_addr start;
	uint64_t size;
	file_offset offset;
};

struct function {
	uint32_t binary;
	link_addr start;
	const char *name;  /* As in the symbol table. */
	const char *label; /* Demangled. */
	uint32_t whole;    /* For a part such as f.cold, its function; else NO_ID. Only where skid is undone. */
};

struct inlined_call {
	const char *name;
	struct source_line at; /* In its caller. */
	uint32_t first_line;   /* Of the inlined function, or 0. */
};

/* A sampled instruction; in a caller, the last byte of the call. */
struct code_location {
	uint32_t binary; /* NO_ID where nothing was mapped. */
	/* Where `is_linked` is false it is the offset in the file, or without a binary the runtime address. */
	link_addr address;
	bool is_linked, is_kernel;
	uint32_t function; /* Or NO_ID. */
	struct source_line line;
	struct id_list inlined; /* The innermost first. */
	uint32_t first_line;    /* Of the function, or 0. Only where inlined calls were wanted. */
};

/* The charged instruction's first access. */
struct site_access {
	bool exists, is_explicit, reads, writes, is_atomic;
	uint16_t width;
};

/* A sampled address with one answer. An address has several sites where the sampled flags choose among the
 * instructions before it, or sampled registers among an array's elements. */
struct site {
	/* Locations: where the samples landed, and the instruction that they are charged to. The second may lie in
	 * another part of the function, such as .cold. */
	uint32_t sampled, charged;
	/* NO_ID unless types were wanted. `folded` leaves out the indexes that vary, "items[]": what to group by to
	 * rank fields. */
	uint32_t answer, folded;
	bool is_precise;
	struct site_access access;
	struct source_line own_line; /* Past inlined system headers; only with addresses. */
	/* Only with owners. Where the pointer came from: "Db.by_id", "main::rows"; or NULL. */
	const char *owner;
	struct inlined_call own_frame; /* The nearest in the program's own source, among the sampled callers too. */
	const char *instruction, *explanation; /* Where they are wanted; never saved. */
};

/* A sample's callers. */
struct caller_stack {
	struct id_list locations; /* The innermost first. */
	enum stack_end end;
};

/* The samples that agree in all that was wanted. */
struct tally {
	uint32_t event, site;
	uint32_t thread;      /* Or NO_ID. */
	uint32_t stack;       /* Or NO_ID. */
	uint32_t cpu;         /* Or NO_CPU. */
	uint64_t data_source; /* union perf_mem_data_src, or 0. See perfdata/data_source.h. */
	uint32_t allocation;  /* NO_ID unless the recording has the heap, and types were wanted. */
	uint64_t time;        /* The start of its quantum, in a selection that has one. */
	struct sample_counts counts;
};

/* A variable of static storage that a sample accessed. */
struct accessed_global {
	const char *name;
	uint32_t type; /* NO_ID where only a symbol names it. */
};

/* So many single samples are kept. Past that, only those whose lot is at least the inputs' `log_thinning` stay, and
 * each stands for two to that power. */
enum { LOG_LIMIT = 1 << 21 };

struct logged_sample {
	uint64_t time;
	uint32_t input, tally;
	uint64_t period, weight;
	uint8_t lot; /* Random, and at least n for one sample in two to the n. */
	bool has_address;
	uint32_t space; /* Tells a process before an exec from itself after it. */
	runtime_addr address;
	runtime_addr object;            /* The start of the heap object there, or 0. */
	uint64_t physical_address;      /* Or 0. */
	uint32_t global, global_offset; /* NO_ID too where no other thread could share it. */
	uint32_t goroutine;             /* In Go code, the low half of its address; else 0. */
};

/* A block of a sampled function, with samples or with an outlined access. */
struct outlined_block {
	uint32_t function;
	link_addr start, end;
	uint32_t index, loop; /* Its own and its innermost loop's header's, or NO_ID, in the function's graph. */
	/* It dominates the blocks whose `tree_order` is from its own to just below that plus `tree_size`. */
	uint32_t tree_order, tree_size;
	uint32_t loop_order, loop_size; /* The same for that header. */
};

enum { NO_ARGUMENT = UINT8_MAX };

/* An access of a sampled function to an object that has samples, or one that a sampled callee makes for it. */
struct outlined_access {
	uint32_t function;
	link_addr address; /* Of the instruction, or of the call. */
	uint32_t block;
	uint32_t callee; /* Or NO_ID. */
	link_addr callee_address;
	uint8_t argument; /* The one that it goes through: the callee's, or else the function's; or NO_ARGUMENT. */
	uint32_t answer;  /* NO_ID where it is no field. */
	uint32_t object, pointer;           /* Accesses with the same pair touch one object, unless `object` is 0. */
	uint64_t least_step, greatest_step; /* By which its loop advances the address; 0 where that is not plain. */
	bool is_foreseeable;                /* Its loop takes the address from an array that it reads in order. */
	struct source_line call_line;
};

struct profile {
	VEC(const char *) words;
	VEC(struct recorded_event) recorded_events;
	VEC(struct profile_input) inputs;
	VEC(struct remark) remarks;
	VEC(struct profile_event) events;   /* In the order of the inputs. */
	VEC(struct profile_thread) threads; /* By input, pid, tid and name. */
	VEC(struct binary) binaries;
	VEC(struct binary_path) binary_paths;
	VEC(struct segment) segments;
	VEC(struct function) functions;
	VEC(struct inlined_call) inlined_calls;
	VEC(struct code_location) locations; /* By binary and address. */
	VEC(struct type_row) type_rows;
	VEC(struct typedef_row) typedefs;
	VEC(struct step_row) steps;
	VEC(struct answer_row) answers;
	VEC(struct kept_answer) kept_answers; /* By address. */
	VEC(struct site) sites;               /* By location. */
	VEC(struct caller_stack) stacks;
	VEC(struct allocation) allocations;
	VEC(struct lifetime_count) lifetimes;
	VEC(struct tally) tallies; /* By event, site, thread and stack. */
	VEC(struct accessed_global) globals;
	VEC(struct logged_sample) log;        /* By time. */
	VEC(struct outlined_block) blocks;    /* By function and address. */
	VEC(struct outlined_access) accesses; /* Likewise. */

	/* These follow from the tables, once it is finished. */
	uint32_t cache_line_size; /* 64 unless a recording says otherwise. */
	uint8_t log_thinning;
	bool has_stacks, keeps_skid;
	bool is_partial; /* Damage has left samples out. */
	struct stored_types *types;

	struct interner texts;
	struct arena lists;
};

/* Each table refers only to itself and to those before it. */
enum profile_table {
	TABLE_WORDS,
	TABLE_RECORDED_EVENTS,
	TABLE_INPUTS,
	TABLE_REMARKS,
	TABLE_EVENTS,
	TABLE_THREADS,
	TABLE_BINARIES,
	TABLE_BINARY_PATHS,
	TABLE_SEGMENTS,
	TABLE_FUNCTIONS,
	TABLE_INLINED_CALLS,
	TABLE_LOCATIONS,
	TABLE_TYPE_ROWS,
	TABLE_TYPEDEFS,
	TABLE_STEPS,
	TABLE_ANSWERS,
	TABLE_KEPT_ANSWERS,
	TABLE_SITES,
	TABLE_STACKS,
	TABLE_ALLOCATIONS,
	TABLE_LIFETIMES,
	TABLE_TALLIES,
	TABLE_GLOBALS,
	TABLE_LOG,
	TABLE_BLOCKS,
	TABLE_ACCESSES,
	PROFILE_TABLE_COUNT,
};

#define AUTO_PROFILE CLEANUP(profile_free_pointee)

NEVER_NULL struct profile *profile_new(void);
void profile_free(struct profile *profile);

static inline void profile_free_pointee(struct profile **profile)
{
	profile_free(*profile);
}

/* Copies the row with its text and lists. The id holds until the profile is next finished. */
uint32_t profile_add(struct profile *profile, enum profile_table table, const void *row);
/* Drops the rows that nothing needs, and sorts and merges the rest. It fails only for rows that came from a damaged
 * file. More rows may be added afterwards. */
MUST_CHECK struct error *profile_finish(struct profile *profile);

/* Takes those that are pending, as remarks. */
void profile_keep_notices(struct profile *profile, struct notices *notices);
void profile_repeat_remarks(const struct profile *profile, struct notices *notices);

/* These are for a finished profile, and give NULL for NO_ID. */
const struct type *profile_type(const struct profile *profile, uint32_t type);

static inline const struct attribution *profile_answer(const struct profile *profile, uint32_t answer)
{
	return answer == NO_ID ? NULL : &profile->answers.items[answer].attribution;
}

static inline const struct binary *profile_binary(const struct profile *profile, uint32_t binary)
{
	return binary == NO_ID ? NULL : &profile->binaries.items[binary];
}

static inline const struct function *profile_function(const struct profile *profile, uint32_t function)
{
	return function == NO_ID ? NULL : &profile->functions.items[function];
}

/* The function that a part such as f.cold belongs to; else the same one. */
static inline uint32_t profile_whole_function(const struct profile *profile, uint32_t function)
{
	return function == NO_ID || profile->functions.items[function].whole == NO_ID
	               ? function
	               : profile->functions.items[function].whole;
}

static inline const struct attribution *tally_attribution(const struct profile *profile, const struct tally *tally)
{
	return profile_answer(profile, profile->sites.items[tally->site].answer);
}

/* All that the sample stands for. */
static inline struct sample_counts logged_counts(const struct profile *profile, const struct logged_sample *sample)
{
	unsigned shift = profile->log_thinning;
	return (struct sample_counts){UINT64_C(1) << shift, sample->period << shift, sample->weight << shift};
}
