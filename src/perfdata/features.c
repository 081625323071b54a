/* The optional facts in a recording's header, and the records that carry them in a pipe. */
#include "perfdata/source.h"

#include <elf.h>

enum { RECORDED_ID_FIELD_SIZE = 24 };

static const char *take_string(struct recording *recording, struct cursor *contents)
{
	struct cursor text = cursor_slice(contents, cursor_u32(contents));
	return text.failed ? NULL : source_string(recording->source, (struct span){text.at, cursor_left(&text)});
}

bool features_add_binary(struct recording *recording, const struct record *record)
{
	struct cursor body = cursor_of(record->body);
	cursor_u32(&body); /* The machine's pid, which the mode makes needless. */
	const uint8_t *id = cursor_take(&body, RECORDED_ID_FIELD_SIZE);
	if (!id)
		return false;
	size_t size = record->misc & MISC_BUILD_ID_SIZE ? id[BUILD_ID_RECORDED_LIMIT] : BUILD_ID_RECORDED_LIMIT;
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (size > BUILD_ID_RECORDED_LIMIT)
		return false;
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return true;
	const char *path = source_string(recording->source, (struct span){body.at, cursor_left(&body)});
	VEC_PUSH(&recording->binaries,
	         (struct recorded_binary){path, build_id_from(id, size), mode == PERF_RECORD_MISC_KERNEL});
	return true;
}

/* The entries look like records, but their type is 0. */
static void read_binaries(struct recording *recording, struct cursor *contents)
{
	while (cursor_left(contents)) {
		cursor_u32(contents);
		uint16_t misc = cursor_u16(contents), size = cursor_u16(contents);
		struct cursor body = cursor_slice(contents, size - sizeof(struct perf_event_header));
		if (!features_add_binary(recording,
		                         &(struct record){.misc = misc, .body = {body.at, cursor_left(&body)}}))
			cursor_fail(contents);
	}
}

static void read_event_names(struct recording *recording, struct cursor *contents)
{
	uint32_t count = cursor_u32(contents), attr_size = cursor_u32(contents);
	for (uint32_t i = 0; i < count && !contents->failed; i++) {
		cursor_take(contents, attr_size);
		uint32_t id_count = cursor_u32(contents);
		const char *name = take_string(recording, contents);
		struct cursor ids = cursor_slice(contents, (uint64_t)id_count * sizeof(uint64_t));
		uint64_t id = cursor_u64(&ids);
		struct event *event = id ? events_by_id(recording, id) : NULL;
		if (!event && i < recording->events.count)
			event = &recording->events.items[i];
		if (event && !event->name)
			event->name = name;
	}
}

static void read_command_line(struct recording *recording, struct cursor *contents)
{
	recording->command_line.count = 0;
	for (uint32_t count = cursor_u32(contents); count && !contents->failed; count--) {
		const char *word = take_string(recording, contents);
		if (word)
			VEC_PUSH(&recording->command_line, word);
	}
}

static void read_arch_name(struct recording *recording, struct cursor *contents)
{
	const char *name = take_string(recording, contents);
	if (!name || !*name)
		return;
	recording->arch_name = name;
	recording->arch = strcmp(name, "x86_64") == 0                                  ? ARCH_X86_64
	                  : strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0 ? ARCH_ARM64
	                                                                               : ARCH_OTHER;
}

/* It is the recorder's own machine type, which for a 32-bit perf is not the kernel's; so the name outranks it. */
static void read_machine_type(struct recording *recording, struct cursor *contents)
{
	uint32_t machine = cursor_u32(contents);
	if (machine != EM_NONE && !recording->arch_name)
		recording->arch = machine == EM_X86_64 ? ARCH_X86_64 : machine == EM_AARCH64 ? ARCH_ARM64 : ARCH_OTHER;
}

static void read_cache_line_size(struct recording *recording, struct cursor *contents)
{
	uint32_t size = cursor_u32(contents);
	if (size >= 16 && size <= 1024 && !(size & (size - 1)))
		recording->cache_line_size = size;
}

/* After a version and the clock's number: what the wall clock and that one said at one instant. */
static void read_clock_data(struct recording *recording, struct cursor *contents)
{
	cursor_u64(contents);
	uint64_t wall_time = cursor_u64(contents), own_time = cursor_u64(contents);
	recording->to_wall_clock = contents->failed ? 0 : (wall_time - own_time) ?: 1;
}

static void read_cpu_id(struct recording *recording, struct cursor *contents)
{
	const char *id = take_string(recording, contents);
	recording->source->is_amd |= id && (strstr(id, "AuthenticAMD") || strstr(id, "HygonGenuine"));
}

static void read_pmu_names(struct recording *recording, struct cursor *contents)
{
	for (uint32_t count = cursor_u32(contents); count && !contents->failed; count--) {
		cursor_u32(contents);
		const char *name = take_string(recording, contents);
		recording->source->is_amd |= name && strcmp(name, "ibs_op") == 0;
	}
}

bool features_read(struct recording *recording, uint64_t feature, struct span bytes)
{
	struct cursor contents = cursor_of(bytes);
	/* perf leaves a feature empty where it could not find the fact. */
	if (!bytes.size)
		return true;
	switch (feature) {
	case FEATURE_BUILD_ID:
		read_binaries(recording, &contents);
		break;
	case FEATURE_HOSTNAME:
		recording->host_name = take_string(recording, &contents);
		break;
	case FEATURE_OSRELEASE:
		recording->kernel_release = take_string(recording, &contents);
		break;
	case FEATURE_VERSION:
		recording->recorder_version = take_string(recording, &contents);
		break;
	case FEATURE_ARCH:
		read_arch_name(recording, &contents);
		break;
	case FEATURE_NRCPUS:
		recording->cpu_count = cursor_u32(&contents);
		break;
	case FEATURE_CPUDESC:
		recording->cpu_description = take_string(recording, &contents);
		break;
	case FEATURE_CPUID:
		read_cpu_id(recording, &contents);
		break;
	case FEATURE_PMU_MAPPINGS:
		read_pmu_names(recording, &contents);
		break;
	case FEATURE_CMDLINE:
		read_command_line(recording, &contents);
		break;
	case FEATURE_EVENT_DESC:
		read_event_names(recording, &contents);
		break;
	case FEATURE_DIR_FORMAT:
		recording->source->is_directory = true;
		break;
	case FEATURE_CLOCK_DATA:
		read_clock_data(recording, &contents);
		break;
	case FEATURE_E_MACHINE:
		read_machine_type(recording, &contents);
		break;
	case FEATURE_CACHE_LINE_SIZE:
		read_cache_line_size(recording, &contents);
		break;
	default:
		recording->unknown_features += feature >= FEATURE_COUNT;
	}
	return !contents.failed;
}
