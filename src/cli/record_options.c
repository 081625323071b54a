#include "cli/record_options.h"

#include "base/same_file.h"
#include "cli/profile_options.h"
#include "cli/schedule_options.h"
#include "report/text.h"
#include "version.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <time.h>
#include <unistd.h>

#define SETTING(member) offsetof(struct record_settings, member)

enum { HIGHEST_COMPRESSION_LEVEL = 19, BUFFER_PAGES_LIMIT = 1 << 20 };

static const char *const call_graph_names[] = {"none", "fp", "dwarf", "lbr", NULL};
/* perf's spellings, and what they stand for. */
static const char *const clock_names[] = {"monotonic", "mono",     "monotonic_raw", "raw", "realtime",
                                          "real",      "boottime", "boot",          "tai", NULL};
static const clockid_t clocks[] = {CLOCK_MONOTONIC,     CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
                                   CLOCK_MONOTONIC_RAW, CLOCK_REALTIME,  CLOCK_REALTIME,
                                   CLOCK_BOOTTIME,      CLOCK_BOOTTIME,  CLOCK_TAI};
/* In the order of the PERF_SAMPLE_BRANCH_* bits. */
static const char *const branch_filter_names[] = {"u",       "k",        "hv",       "any",   "any_call",
                                                  "any_ret", "ind_call", "abort_tx", "in_tx", "no_tx",
                                                  "cond",    "stack",    "ind_jmp",  "call",  NULL};

const struct command_option sampling_options[] = {
	{"event", 'e', OPTION_LIST, SETTING(events), "EVENT",
         "What to sample, in perf's syntax (default: precise cycles, else cpu-clock)"},
	{"freq", 'F', OPTION_TEXT, SETTING(frequency), "HZ",
         "Samples a second, or 'max' (default: 4000; top: 1000; software bursts: up to 100)"},
	{"count", 'c', OPTION_COUNT, SETTING(period), "N", "Sample every N events; for a clock, every N nanoseconds"},
	{"pid", 'p', OPTION_LIST, SETTING(processes), "PID", "Sample running processes"},
	{"tid", 't', OPTION_LIST, SETTING(threads), "TID", "Sample running threads, without the rest of their process"},
	{"all-cpus", 'a', OPTION_FLAG, SETTING(whole_system), NULL, "Sample the whole system"},
	{"cgroup", 'G', OPTION_LIST, SETTING(cgroups), "CGROUP",
         "Sample the processes in a cgroup and below it, such as system.slice/app.service"},
	{"cpu", 'C', OPTION_TEXT, SETTING(cpus), "CPUS", "Sample only on these CPUs, such as 0-3,8"},
	{"frame-pointers", 'g', OPTION_FLAG, SETTING(frame_pointers), NULL, "The same as --call-graph fp"},
	{"call-graph", 0, OPTION_TEXT, SETTING(call_graph), "METHOD",
         "Record call stacks: fp, dwarf[,SIZE], lbr or none", call_graph_names},
	{"mem", 0, OPTION_FLAG, SETTING(memory), NULL, "Sample loads and stores with Intel's or AMD's memory events"},
	{"ldlat", 0, OPTION_COUNT, SETTING(load_latency), "CYCLES",
         "With --mem on Intel: only loads this slow (default: 30)"},
	{"all-user", 0, OPTION_FLAG, SETTING(user_only), NULL, "Sample only user space"},
	{"all-kernel", 0, OPTION_FLAG, SETTING(kernel_only), NULL, "Sample only the kernel"},
	{"no-inherit", 'i', OPTION_FLAG, SETTING(no_inherit), NULL, "Do not follow new threads and children"},
	{"mmap-pages", 'm', OPTION_TEXT, SETTING(buffer_size), "SIZE", "Each CPU's buffer, in pages or with K, M or G"},
	{"no-buildid-cache", 'N', OPTION_FLAG, SETTING(no_cache), NULL, "Do not keep the sampled binaries in ~/.debug"},
	{"no-buildid", 'B', OPTION_FLAG, SETTING(no_cache)},
	{0},
};

const struct command_option record_options[] = {
	{.kind = OPTION_GROUP, .group = sampling_options},
	{"delay", 'D', OPTION_COUNT, SETTING(delay), "MS", "Start sampling after this many milliseconds"},
	{"duration", 0, OPTION_TEXT, SETTING(duration), "TIME", "End the recording after this long, such as 30s or 2h"},
	{"duty-cycle", 0, OPTION_TEXT, SETTING(duty_cycle), "TIME/TIME",
         "Sample only for the first time in each of the second, such as 10s/10m"},
	{"heap", 0, OPTION_FLAG, SETTING(heap), NULL, "Follow the command's allocations, for 'hotfield heap'"},
	{"data", 'd', OPTION_FLAG, SETTING(data_addresses), NULL, "Record data addresses, where the event has them"},
	{"branch-any", 'b', OPTION_FLAG, SETTING(branches), NULL,
         "Record taken branches: by LBR, else by software bursts"},
	{"branch-filter", 'j', OPTION_LIST, SETTING(branch_filter), "KINDS", "The same, and which of them LBR keeps",
         branch_filter_names},
	{"compress", 'z', OPTION_OPTIONAL, SETTING(compression), "LEVEL",
         "Compress with zstd, at a level from 1 (the default) to 19"},
	{"compression-level", 0, OPTION_TEXT, SETTING(compression), "LEVEL"},
	{"label", 0, OPTION_TEXTS, SETTING(labels), "KEY=VALUE",
         "Keep this with the recording, to sort and filter by; repeat it for more"},
	{"quiet", 'q', OPTION_FLAG, SETTING(quiet), NULL, "Do not say what was written"},
	/* hotfield always does what these ask of perf. */
	{"no-bpf-event", 0, OPTION_IGNORED},
	{"period", 'P', OPTION_IGNORED},
	{"buildid-mmap", 0, OPTION_IGNORED},
	{"buildid-all", 0, OPTION_IGNORED},
	{"sample-cpu", 0, OPTION_IGNORED},
	{"timestamp", 'T', OPTION_IGNORED},
	{"user-regs", 0, OPTION_IGNORED},
	{"verbose", 'v', OPTION_IGNORED},
	{0},
};

/* Gives the text after the number, or NULL unless it is from 1 to `limit`. */
static const char *take_count(const char *text, uint64_t limit, uint64_t *count)
{
	char *end;
	text += strspn(text, " ");
	errno = 0;
	*count = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !errno && *count && *count <= limit ? end + strspn(end, " ") : NULL;
}

static bool is_count(const char *text, uint64_t limit, uint64_t *count)
{
	const char *rest = take_count(text, limit, count);
	return rest && !*rest;
}

static struct error *find_name(struct invocation *invocation, const char *what, const char *word,
                               const char *const *names, unsigned *index)
{
	for (*index = 0; names[*index]; ++*index)
		if (strcmp(names[*index], word) == 0)
			return NULL;
	return unknown_word_error(invocation, what, word, names);
}

static struct error *read_rate(struct invocation *invocation, const struct record_settings *settings,
                               struct sampling *sampling)
{
	const char *frequency = settings->frequency;
	if (invocation_was_given(invocation, "count") && (!settings->period || settings->period > INT64_MAX))
		return usage_error(invocation, "-c needs a number from 1 to 2^63 - 1");
	if (frequency && settings->period)
		return usage_error(invocation, "-F and -c both set the rate: give one");
	sampling->period = settings->period;
	if (frequency && strcmp(frequency, "max") == 0)
		sampling->frequency = RECORD_HIGHEST_FREQUENCY;
	else if (frequency && !is_count(frequency, INT32_MAX, &sampling->frequency))
		return usage_error(invocation, "-F needs a number of samples a second, or 'max', not '%s'", frequency);
	return NULL;
}

static struct error *read_call_graph(struct invocation *invocation, const struct record_settings *settings,
                                     struct sampling *sampling)
{
	sampling->call_graph = settings->frame_pointers ? CALL_GRAPH_FRAME_POINTERS : CALL_GRAPH_NONE;
	if (!settings->call_graph)
		return NULL;
	char *size_text = arena_string(&invocation->arena, settings->call_graph);
	unsigned method;
	uint64_t size = 0;
	TRY(find_name(invocation, "call graph method", strsep(&size_text, ","), call_graph_names, &method));
	sampling->call_graph = method;
	sampling->no_stack_top = method == CALL_GRAPH_NONE;
	if (size_text && (method != CALL_GRAPH_DWARF || !is_count(size_text, RECORD_STACK_SIZE_LIMIT, &size)))
		return usage_error(invocation, "--call-graph takes a size only as dwarf,SIZE, from 8 to %d bytes",
		                   RECORD_STACK_SIZE_LIMIT);
	sampling->stack_size = (uint32_t)(size + 7) & ~7U;
	if (method == CALL_GRAPH_LBR && sampling->branches)
		return usage_error(invocation, "-b and --call-graph lbr both need the branch records: give one");
	return NULL;
}

/* By name, in any case and with or without CLOCK_, or by number. */
static struct error *read_clock(struct invocation *invocation, const char *text, struct sampling *sampling)
{
	const char *name = text + (strncasecmp(text, "CLOCK_", strlen("CLOCK_")) == 0 ? strlen("CLOCK_") : 0);
	for (size_t i = 0; i < COUNT_OF(clocks) && !sampling->has_clock; i++) {
		sampling->clock = clocks[i];
		sampling->has_clock = strcasecmp(name, clock_names[i]) == 0 ||
		                      strcmp(text, arena_format(&invocation->arena, "%d", clocks[i])) == 0;
	}
	return sampling->has_clock ? NULL : unknown_word_error(invocation, "clock", text, clock_names);
}

static char *joined(struct invocation *invocation, const string_list *words)
{
	char *text = NULL;
	VEC_EACH (word, words)
		text = arena_format(&invocation->arena, "%s%s%s", text ? text : "", text ? "," : "", *word);
	return text;
}

static struct error *read_sampling(struct invocation *invocation, const struct record_settings *settings,
                                   struct sampling *sampling)
{
	if (settings->user_only && settings->kernel_only)
		return usage_error(invocation, "--all-user and --all-kernel leave nothing to sample");
	if (settings->delay > INT32_MAX)
		return usage_error(invocation, "-D is at most %d milliseconds", INT32_MAX);
	if (settings->load_latency > UINT16_MAX)
		return usage_error(invocation, "--ldlat is at most %d", UINT16_MAX);
	*sampling = (struct sampling){
		.events = joined(invocation, &settings->events),
		.memory = settings->memory,
		.load_latency = (uint32_t)settings->load_latency,
		.data_addresses = settings->data_addresses,
		.heap = settings->heap,
		.branches = settings->branches || settings->branch_filter.count,
		.user_only = settings->user_only,
		.kernel_only = settings->kernel_only,
		/* As in perf, -t does not follow what the threads start, unless --inherit is given. */
		.no_inherit = settings->no_inherit ||
	                      (settings->threads.count && !invocation_was_given(invocation, "no-inherit")),
		.delay_milliseconds = (uint32_t)settings->delay,
		.only_named_threads = settings->threads.count > 0,
	};
	VEC_EACH (kind, &settings->branch_filter) {
		unsigned bit;
		TRY(find_name(invocation, "kind of branch", *kind, branch_filter_names, &bit));
		sampling->branch_filter |= UINT64_C(1) << bit;
	}
	if (sampling->branch_filter && !(sampling->branch_filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		sampling->branch_filter |= PERF_SAMPLE_BRANCH_ANY;
	TRY(settings->clock ? read_clock(invocation, settings->clock, sampling) : NULL);
	TRY(read_rate(invocation, settings, sampling));
	return read_call_graph(invocation, settings, sampling);
}

static struct error *read_target(struct invocation *invocation, const struct record_settings *settings,
                                 struct record_request *request)
{
	if (settings->threads.count && (settings->processes.count || settings->whole_system))
		return usage_error(invocation, "-t and %s both say what to sample: give one",
		                   settings->whole_system ? "-a" : "-p");
	const string_list *ids = settings->threads.count ? &settings->threads : &settings->processes;
	pid_t *processes = ARENA_NEW(&invocation->arena, pid_t, ids->count + 1);
	request->processes = processes;
	VEC_EACH (text, ids) {
		uint64_t pid;
		if (!is_count(*text, INT32_MAX, &pid))
			return usage_error(invocation, "%s ids, not '%s'",
			                   settings->threads.count ? "-t needs thread" : "-p needs process", *text);
		processes[request->process_count++] = (pid_t)pid;
	}
	request->command = invocation->operands.count ? (char *const *)invocation->operands.items : NULL;
	request->whole_system = settings->whole_system || settings->cgroups.count;
	request->cgroups = settings->cgroups.items;
	request->cgroup_count = settings->cgroups.count;
	if (settings->cgroups.capacity && !settings->cgroups.count)
		return usage_error(invocation, "-G: the list is empty");
	if (settings->cgroups.count && request->process_count)
		return usage_error(invocation, "-G and %s both say what to sample: give one",
		                   settings->threads.count ? "-t" : "-p");
	request->cpus = settings->cpus;
	if (request->process_count && request->whole_system)
		return usage_error(invocation, "-p and -a both say what to sample: give one");
	if (!request->command && !request->process_count && !request->whole_system && !request->cpus)
		return usage_error(invocation,
		                   "nothing to sample: give a command after --, or -p PID, -G CGROUP or -a");
	return NULL;
}

/* Rounds up to a power of two, as the kernel needs. */
static struct error *read_buffer_size(struct invocation *invocation, const char *text, size_t *pages)
{
	static const char units[] = "KMG";
	uint64_t count;
	const char *rest = take_count(text, BUFFER_PAGES_LIMIT, &count);
	const char *unit = rest && *rest && !rest[1] ? strchr(units, toupper((unsigned char)*rest)) : NULL;
	if (unit)
		count = (count << 10 * (unit - units + 1)) / (uint64_t)getpagesize();
	if (!rest || (*rest && !unit) || count > BUFFER_PAGES_LIMIT)
		return usage_error(invocation, "-m needs a number of pages up to %d, or a size such as 16M",
		                   BUFFER_PAGES_LIMIT);
	for (*pages = 1; *pages < count;)
		*pages *= 2;
	return NULL;
}

static struct error *read_storage(struct invocation *invocation, const struct record_settings *settings,
                                  struct record_request *request)
{
	const char *typed_level = settings->compression;
	uint64_t level = typed_level && !*typed_level;
	if (typed_level && *typed_level && strcmp(typed_level, "0") != 0 &&
	    !is_count(typed_level, HIGHEST_COMPRESSION_LEVEL, &level))
		return usage_error(invocation, "-z takes a level that is at most %d, not '%s'",
		                   HIGHEST_COMPRESSION_LEVEL, typed_level);
	request->compression_level = (int)level;
	struct label_list labels;
	TRY(label_list_from(invocation, &settings->labels, &labels));
	request->labels = labels_joined(labels, &invocation->arena);
	request->cache_folder = settings->no_cache ? NULL : build_id_cache_folder(invocation, settings->cache_folder);
	return settings->buffer_size ? read_buffer_size(invocation, settings->buffer_size, &request->buffer_pages)
	                             : NULL;
}

static void show_bursts(const uint64_t *ends)
{
	uint64_t total = 0;
	for (int end = 0; end < BURST_END_COUNT; end++)
		total += ends[end];
	if (total)
		text_line(stderr,
		          "hotfield: %" PRIu64 " bursts, of which %" PRIu64 " ended early: %" PRIu64
		          " at a system call, %" PRIu64 " at an instruction that cannot be emulated, %" PRIu64
		          " at a fault, %" PRIu64 " in a long copy or computation, %" PRIu64 " at a thread that ran on",
		          total, total - ends[BURST_FULL], ends[BURST_AT_SYSTEM_CALL], ends[BURST_AT_UNSUPPORTED],
		          ends[BURST_AT_FAULT], ends[BURST_TOO_LONG], ends[BURST_AT_ESCAPE]);
}

static void show_notices(void *invocation)
{
	invocation_show_notices(invocation);
}

static void show_written(uint64_t samples, const char *place, uint64_t bytes)
{
	text_line(stderr, "hotfield: wrote %" PRIu64 " samples to %s (%.3f MB)", samples, place,
	          (double)bytes / (1 << 20));
}

static void show_file(void *invocation, const struct finished_file *file)
{
	invocation_show_notices(invocation);
	show_written(file->samples, file->path, file->bytes);
}

static void show_only_notices(void *invocation, __attribute__((unused)) const struct finished_file *file)
{
	invocation_show_notices(invocation);
}

struct error *record_as_asked(struct invocation *invocation, const struct record_settings *settings, const char *path,
                              struct record_summary *summary)
{
	struct record_request request = {
		.path = path,
		.command_line = invocation->command_line,
		.version = "hotfield " HOTFIELD_VERSION,
		.show_notices = show_notices,
		.finished = settings->quiet ? show_only_notices : show_file,
		.context = invocation,
	};
	TRY(read_sampling(invocation, settings, &request.sampling));
	TRY(read_target(invocation, settings, &request));
	TRY(read_storage(invocation, settings, &request));
	TRY(read_schedule(invocation, settings, &request));
	if (request.command && strchr(*request.command, '/') && is_same_file(path, *request.command))
		return usage_error(invocation, "%s is the program to run, and would be overwritten", path);
	TRY(record(&request, invocation->notices, summary));
	invocation_show_notices(invocation);
	if (settings->quiet)
		return NULL;
	show_bursts(summary->bursts);
	if (!request.switching.is_on)
		show_written(summary->samples, strcmp(path, "-") ? path : "standard output", summary->bytes);
	else if (summary->files > 1)
		text_line(stderr, "hotfield: in all, %" PRIu64 " samples in %" PRIu64 " files", summary->samples,
		          summary->files);
	return NULL;
}
