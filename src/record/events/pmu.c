#include "record/events/pmu.h"

#include "record/system_file.h"

#include <dirent.h>
#include <inttypes.h>
#include <unistd.h>

static void read_online_cpus(const char *sysfs, struct cpu_list *online)
{
	AUTO_FREE char *listed = system_file_text("%s/devices/system/cpu/online", sysfs);
	if (listed && cpu_list_parse(listed, online))
		return;
	AUTO_FREE char *counted = string_format("0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	cpu_list_parse(counted, online);
}

static void add_pmu(struct pmus *pmus, const char *devices, const char *name)
{
	AUTO_FREE char *type = system_file_text("%s/%s/type", devices, name);
	AUTO_FREE char *cpus = system_file_text("%s/%s/cpus", devices, name);
	if (!type)
		return;
	struct pmu pmu = {
		.name = string_copy(name),
		.folder = string_format("%s/%s", devices, name),
		.type = (uint32_t)strtoul(type, NULL, 10),
	};
	if (!cpus || !cpu_list_parse(cpus, &pmu.cpus))
		pmu.cpus = pmus->online;
	cpu_list_intersect(&pmu.cpus, &pmus->online);
	pmu.is_core = (cpus || strcmp(name, "cpu") == 0) && cpu_list_next(&pmu.cpus, -1) >= 0;
	pmus->core_count += pmu.is_core;
	VEC_PUSH(&pmus->all, pmu);
}

void pmus_read(const char *sysfs, struct pmus *pmus)
{
	*pmus = (struct pmus){0};
	read_online_cpus(sysfs, &pmus->online);
	AUTO_FREE char *devices = string_format("%s/bus/event_source/devices", sysfs);
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(devices, &entries, NULL, alphasort);
	for (int index = 0; index < count; index++) {
		add_pmu(pmus, devices, entries[index]->d_name);
		free(entries[index]);
	}
}

void pmus_free(struct pmus *pmus)
{
	VEC_EACH (pmu, &pmus->all) {
		free(pmu->name);
		free(pmu->folder);
	}
	VEC_FREE(&pmus->all);
}

const struct pmu *pmus_find(const struct pmus *pmus, const char *name)
{
	VEC_EACH (pmu, &pmus->all)
		if (strcmp(pmu->name, name) == 0)
			return pmu;
	return NULL;
}

char *pmu_text(const struct pmu *pmu, const char *folder, const char *name)
{
	return system_file_text("%s/%s/%s", pmu->folder, folder, name);
}

bool pmu_has(const struct pmu *pmu, const char *folder, const char *name)
{
	AUTO_FREE char *text = pmu_text(pmu, folder, name);
	return text != NULL;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
	if (strcmp(name, "config") == 0)
		return &attr->config;
	if (strcmp(name, "config1") == 0)
		return &attr->config1;
	return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* A format is "config:0-7,32-35": the value's bits fill those places from the lowest. */
struct error *pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value, struct perf_event_attr *attr)
{
	__u64 *word = config_word(attr, term);
	if (word) {
		*word = value;
		return NULL;
	}
	AUTO_FREE char *format = pmu ? pmu_text(pmu, "format", term) : NULL;
	if (!format) {
		struct error *error = error_new("unknown term '%s'", term);
		return pmu ? error_cure(error, "see %s/events and %s/format", pmu->folder, pmu->folder) : error;
	}
	char *ranges = format;
	struct cpu_list places;
	word = config_word(attr, strsep(&ranges, ":"));
	if (!word || !ranges || !cpu_list_parse(ranges, &places))
		return error_new("the term '%s' is in %s, which is not supported", term, format);
	uint64_t rest = value;
	for (int bit = -1; (bit = cpu_list_next(&places, bit)) >= 0 && bit < 64; rest >>= 1)
		*word = (*word & ~(UINT64_C(1) << bit)) | (rest & 1) << bit;
	return rest ? error_new("%#" PRIx64 " is too large for the term '%s'", value, term) : NULL;
}
