#include "perfdata/data_source.h"

#include "base/memory.h"
#include "perfdata/format.h"

#include <stdio.h>
#include <string.h>

static void append(struct data_source_text *out, const char *separator, const char *word)
{
	size_t length = strlen(out->text);
	if (*word)
		snprintf(out->text + length, sizeof(out->text) - length, "%s%s", length ? separator : "", word);
}

/* Newer kernels number the level. */
static void append_numbered_level(struct data_source_text *out, union perf_mem_data_src source)
{
	static const char *const hops[8] = {"", "core, same node", "node, same socket", "socket, same board", "board"};
	static const char *const levels[16] = {
		NULL,  "L1",  "L2",        "L3",      "L4",  "L2 MHB", "Memory-side Cache", "L0", "Uncached",
		"CXL", "I/O", "Any cache", "LFB/MAB", "RAM", "PMEM"};
	append(out, " ", source.mem_remote ? "Remote" : "");
	append(out, " ", hops[source.mem_hops] ? hops[source.mem_hops] : "");
	append(out, " ", levels[source.mem_lvl_num]);
}

/* Older ones set a bit for each level that it may have been. */
static void append_level_bits(struct data_source_text *out, union perf_mem_data_src source)
{
	static const char *const levels[] = {"L1",
	                                     "LFB/MAB",
	                                     "L2",
	                                     "L3",
	                                     "Local RAM",
	                                     "Remote RAM (1 hop)",
	                                     "Remote RAM (2 hops)",
	                                     "Remote Cache (1 hop)",
	                                     "Remote Cache (2 hops)",
	                                     "I/O",
	                                     "Uncached"};
	for (unsigned i = 0; i < COUNT_OF(levels); i++)
		if (source.mem_lvl & PERF_MEM_LVL_L1 << i)
			append(out, " or ", levels[i]);
}

struct data_source_text data_source_level(uint64_t value)
{
	union perf_mem_data_src source = {.val = value};
	struct data_source_text out = {""};
	if (source.mem_lvl_num && source.mem_lvl_num != PERF_MEM_LVLNUM_NA)
		append_numbered_level(&out, source);
	else
		append_level_bits(&out, source);
	if (!*out.text)
		return (struct data_source_text){"N/A"};
	append(&out, " ", source.mem_lvl & PERF_MEM_LVL_HIT ? "hit" : source.mem_lvl & PERF_MEM_LVL_MISS ? "miss" : "");
	return out;
}

bool data_source_is_store(uint64_t value)
{
	return (union perf_mem_data_src){.val = value}.mem_op & PERF_MEM_OP_STORE;
}

bool data_source_is_contended(uint64_t value)
{
	/* Arm's hardware reports a line that came from a peer's cache instead. */
	union perf_mem_data_src source = {.val = value};
	return (source.mem_snoop & PERF_MEM_SNOOP_HITM) || (source.mem_snoopx & PERF_MEM_SNOOPX_PEER);
}
