#include "record/events/hardware.h"

#include "base/compare_text.h"

static bool is_x86_core(const struct pmu *pmu)
{
	return pmu->is_core && (strcmp(pmu->name, "cpu") == 0 || starts_with(pmu->name, "cpu_"));
}

enum cpu_vendor cpu_vendor_of(const struct pmus *pmus)
{
	if (pmus_find(pmus, "ibs_op"))
		return VENDOR_AMD;
	VEC_EACH (pmu, &pmus->all) {
		/* AMD's event codes have four more bits than Intel's. */
		AUTO_FREE char *bits = is_x86_core(pmu) ? pmu_text(pmu, "format", "event") : NULL;
		if (bits && strcmp(bits, "config:0-7,32-35") == 0)
			return VENDOR_AMD;
		if (bits && strcmp(bits, "config:0-7") == 0)
			return VENDOR_INTEL;
	}
	return VENDOR_OTHER;
}

/* Frees the event. */
static void append(char **list, char *event)
{
	char *longer = string_format("%s%s%s", *list, **list ? "," : "", event);
	free(*list);
	free(event);
	*list = longer;
}

static void add_memory_events(const struct pmu *pmu, uint32_t latency, char **list)
{
	const char *name = pmu->name;
	/* Since Sapphire Rapids, loads have a data source only in a group with the auxiliary event. */
	if (pmu_has(pmu, "events", "mem-loads-aux"))
		append(list, string_format("{%s/mem-loads-aux/,%s/mem-loads,ldlat=%u/P}", name, name, latency));
	else if (pmu_has(pmu, "events", "mem-loads"))
		append(list, string_format("%s/mem-loads,ldlat=%u/P", name, latency));
	if (pmu_has(pmu, "events", "mem-stores"))
		append(list, string_format("%s/mem-stores/P", name));
}

char *memory_event_list(const struct pmus *pmus, uint32_t load_latency)
{
	const struct pmu *ibs = pmus_find(pmus, "ibs_op");
	/* Where IBS has a software filter (Linux 6.14), it can leave the kernel out, and so needs no privilege. */
	char *list = string_copy(!ibs ? "" : pmu_has(ibs, "format", "swfilt") ? "ibs_op/swfilt/" : "ibs_op//");
	VEC_EACH (pmu, &pmus->all)
		if (pmu->is_core)
			add_memory_events(pmu, load_latency, &list);
	return list;
}

/* BR_INST_RETIRED.NEAR_TAKEN, or on older small cores .ALL_TAKEN_BRANCHES, by the kernel's name for the design. The
 * codes are from tools/perf/pmu-events. A hybrid CPU has one name for both kinds of core. */
static const struct {
	const char *design, *big_core, *small_core;
} intel_taken_branches[] = {
	{"sandybridge", "r20c4"},       {"ivybridge", "r20c4"},      {"haswell", "r20c4"},
	{"broadwell", "r20c4"},         {"skylake", "r20c4"},        {"icelake", "r20c4"},
	{"sapphire_rapids", "r20c4"},   {"granite_rapids", "r20c4"}, {"alderlake_hybrid", "r20c4", "rc0c4"},
	{"meteorlake_hybrid", "r20c4"}, {"gracemont", "rc0c4"},      {"silvermont", "r80c4"},
	{"goldmont", "r80c4"},
};

/* Where the code is not known, all branches are the nearest thing that every Intel CPU counts. */
static const char *intel_taken_branch_event(const struct pmu *pmu)
{
	AUTO_FREE char *design = pmu_text(pmu, "caps", "pmu_name");
	const char *code = NULL;
	for (size_t i = 0; design && i < COUNT_OF(intel_taken_branches); i++)
		if (strcmp(design, intel_taken_branches[i].design) == 0)
			code = strcmp(pmu->name, "cpu_atom") == 0 ? intel_taken_branches[i].small_core
			                                          : intel_taken_branches[i].big_core;
	return code ? code : "branches";
}

char *taken_branch_event_list(const struct pmus *pmus)
{
	enum cpu_vendor vendor = cpu_vendor_of(pmus);
	char *list = string_copy("");
	VEC_EACH (pmu, &pmus->all)
		if (is_x86_core(pmu) && vendor != VENDOR_OTHER)
			append(&list, string_format("%s/%s/", pmu->name,
			                            vendor == VENDOR_AMD ? "rc4" : intel_taken_branch_event(pmu)));
	return list;
}

bool has_branch_records(const struct pmus *pmus)
{
	VEC_EACH (pmu, &pmus->all) {
		AUTO_FREE char *depth = pmu->is_core ? pmu_text(pmu, "caps", "branches") : NULL;
		if (depth && strcmp(depth, "0") != 0)
			return true;
	}
	return false;
}

bool has_brs(const struct pmus *pmus)
{
	const struct pmu *core = pmus_find(pmus, "cpu");
	return core && pmu_has(core, "events", "branch-brs");
}

bool is_sampled_by_ibs(const struct pmus *pmus, const struct perf_event_attr *attr)
{
	const struct pmu *op = pmus_find(pmus, "ibs_op"), *fetch = pmus_find(pmus, "ibs_fetch");
	return (op && (attr->type == op->type || (attr->precise_ip && attr->type != PERF_TYPE_SOFTWARE))) ||
	       (fetch && attr->type == fetch->type);
}
