#include "perfdata/feature_writer.h"

static bool put_string(byte_buffer *buffer, const char *text)
{
	if (!text)
		return false;
	put_u32(buffer, (uint32_t)(strlen(text) / 8 + 1) * 8);
	put_padded_string(buffer, text);
	return true;
}

static bool put_strings(byte_buffer *buffer, char *const *strings)
{
	if (!strings)
		return false;
	uint32_t count = 0;
	while (strings[count])
		count++;
	put_u32(buffer, count);
	for (uint32_t index = 0; index < count; index++)
		put_string(buffer, strings[index]);
	return true;
}

static void put_events(byte_buffer *buffer, const struct recording_description *description)
{
	put_u32(buffer, (uint32_t)description->event_count);
	put_u32(buffer, sizeof(struct perf_event_attr));
	for (size_t index = 0; index < description->event_count; index++) {
		const struct written_event *event = &description->events[index];
		put_bytes(buffer, &event->attr, sizeof(event->attr));
		put_u32(buffer, (uint32_t)event->id_count);
		put_string(buffer, event->name);
		put_bytes(buffer, event->ids, event->id_count * sizeof(*event->ids));
	}
}

static bool samples_branches(const struct recording_description *description)
{
	for (size_t index = 0; index < description->event_count; index++) {
		const struct perf_event_attr *attr = &description->events[index].attr;
		if (!(attr->sample_type & PERF_SAMPLE_BRANCH_STACK) && attr->config != PERF_COUNT_SW_DUMMY)
			return false;
		if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
			return false;
	}
	return true;
}

static bool put_compression(byte_buffer *buffer, int level)
{
	/* Version, method, level, ratio, and the size of the buffer that perf inflates each record into. */
	const uint32_t fields[] = {0, COMPRESSION_ZSTD, (uint32_t)level, 0, 2 * COMPRESSION_INPUT_SIZE};
	if (level)
		put_bytes(buffer, fields, sizeof(fields));
	return level != 0;
}

bool put_feature(byte_buffer *buffer, enum feature feature, const struct recording_description *description)
{
	switch (feature) {
	case FEATURE_HOSTNAME:
		return put_string(buffer, description->host_name);
	case FEATURE_OSRELEASE:
		return put_string(buffer, description->kernel_release);
	case FEATURE_VERSION:
		return put_string(buffer, description->recorder_version);
	case FEATURE_ARCH:
		return put_string(buffer, description->arch_name);
	case FEATURE_NRCPUS:
		put_u32(buffer, description->cpus_configured);
		put_u32(buffer, description->cpus_online);
		return true;
	case FEATURE_CMDLINE:
		return put_strings(buffer, description->command_line);
	case FEATURE_EVENT_DESC:
		put_events(buffer, description);
		return true;
	case FEATURE_BRANCH_STACK:
		return samples_branches(description);
	case FEATURE_COMPRESSED:
		return put_compression(buffer, description->compression_level);
	default:
		return false;
	}
}

const struct perf_event_header *encode_binary(byte_buffer *buffer, const struct recorded_binary *binary)
{
	const struct build_id *id = &binary->build_id;
	uint16_t mode = binary->is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	encode_start(buffer, RECORD_HEADER_BUILD_ID, mode | MISC_BUILD_ID_SIZE);
	put_u32(buffer, UINT32_MAX); /* The host, as against a guest's process id. */
	put_bytes(buffer, id->bytes, BUILD_ID_RECORDED_LIMIT);
	put_u32(buffer, id->size < BUILD_ID_RECORDED_LIMIT ? id->size : BUILD_ID_RECORDED_LIMIT);
	put_padded_string(buffer, binary->path);
	return encode_end(buffer);
}
