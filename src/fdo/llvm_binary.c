/* LLVM's two binary sample formats, which share their summary, name table and function records.
 * The numbers are those of llvm/ProfileData/SampleProf.h. */
#include "elf/symbol_suffix.h"
#include "fdo/byte_buffer.h"
#include "fdo/profile_formats.h"

#define MAGIC_PREFIX UINT64_C(0x5350524f46343200) /* "SPROF42" */
enum { MAGIC_BINARY = 0xff, MAGIC_EXTBINARY = 4, FORMAT_VERSION = 103 };

/* In the order that a reader needs them. */
enum { SUMMARY, NAMES, OFFSETS, FUNCTIONS, SYMBOL_LIST, METADATA, SECTION_COUNT };
static const uint64_t section_types[SECTION_COUNT] = {
	[SUMMARY] = 1, [NAMES] = 2, [OFFSETS] = 4, [FUNCTIONS] = 32, [SYMBOL_LIST] = 3, [METADATA] = 5};

#define SUMMARY_IS_FLOW_SENSITIVE (UINT64_C(4) << 32)
#define NAMES_HAVE_UNIQUE_SUFFIX (UINT64_C(4) << 32)
#define METADATA_HAS_CHECKSUMS (UINT64_C(1) << 32)

struct sections {
	byte_buffer bytes[SECTION_COUNT];
	uint64_t flags[SECTION_COUNT];
};

static void put_summary(byte_buffer *out, const struct source_profile *profile)
{
	struct count_summary summary = count_summary_of(profile);
	buffer_put_uleb(out, summary.total);
	buffer_put_uleb(out, summary.largest);
	buffer_put_uleb(out, summary.largest_entries);
	buffer_put_uleb(out, summary.position_count);
	buffer_put_uleb(out, summary.function_count);
	buffer_put_uleb(out, SUMMARY_CUTOFF_COUNT);
	for (size_t i = 0; i < SUMMARY_CUTOFF_COUNT; i++) {
		buffer_put_uleb(out, summary.cutoffs[i].millionths);
		buffer_put_uleb(out, summary.cutoffs[i].least);
		buffer_put_uleb(out, summary.cutoffs[i].position_count);
	}
}

static void put_position(byte_buffer *out, struct source_position position)
{
	buffer_put_uleb(out, position.line);
	buffer_put_uleb(out, position.discriminator);
}

static void put_function(byte_buffer *out, const struct name_table *names, const struct function_counts *function)
{
	buffer_put_uleb(out, name_table_number(names, function->name));
	buffer_put_uleb(out, function->total);
	buffer_put_uleb(out, function->body.count);
	VEC_EACH (counted, &function->body) {
		put_position(out, (*counted)->position);
		buffer_put_uleb(out, (*counted)->count);
		buffer_put_uleb(out, (*counted)->targets.count);
		VEC_EACH (target, &(*counted)->targets) {
			buffer_put_uleb(out, name_table_number(names, target->name));
			buffer_put_uleb(out, target->count);
		}
	}
	buffer_put_uleb(out, function->inlined.count);
	VEC_EACH (callee, &function->inlined) {
		put_position(out, (*callee)->call_site);
		put_function(out, names, *callee);
	}
}

static void put_checksums(byte_buffer *out, const struct name_table *names, const struct function_counts *function)
{
	buffer_put_uleb(out, name_table_number(names, function->name));
	buffer_put_uleb(out, function->checksum);
	buffer_put_uleb(out, function->inlined.count);
	VEC_EACH (callee, &function->inlined) {
		put_position(out, (*callee)->call_site);
		put_checksums(out, names, *callee);
	}
}

static struct sections encode_sections(const struct source_profile *profile)
{
	CLEANUP(name_table_free) struct name_table names = name_table_of(profile);
	struct sections sections = {.flags = {[SUMMARY] = profile->is_flow_sensitive ? SUMMARY_IS_FLOW_SENSITIVE : 0,
	                                      [METADATA] = profile->has_probes ? METADATA_HAS_CHECKSUMS : 0}};
	byte_buffer *bytes = sections.bytes;
	put_summary(&bytes[SUMMARY], profile);
	buffer_put_uleb(&bytes[NAMES], names.names.count);
	VEC_EACH (name, &names.names) {
		buffer_put_string(&bytes[NAMES], *name);
		if (has_suffix(*name, SUFFIX_UNIQUE))
			sections.flags[NAMES] = NAMES_HAVE_UNIQUE_SUFFIX;
	}
	buffer_put_uleb(&bytes[OFFSETS], profile->functions.count);
	VEC_EACH (function, &profile->functions) {
		buffer_put_uleb(&bytes[OFFSETS], name_table_number(&names, (*function)->name));
		buffer_put_uleb(&bytes[OFFSETS], bytes[FUNCTIONS].count);
		buffer_put_uleb(&bytes[FUNCTIONS], (*function)->entries);
		put_function(&bytes[FUNCTIONS], &names, *function);
		if (profile->has_probes)
			put_checksums(&bytes[METADATA], &names, *function);
	}
	VEC_EACH (name, &profile->symbol_list)
		buffer_put_string(&bytes[SYMBOL_LIST], *name);
	return sections;
}

static byte_buffer start_header(uint64_t magic)
{
	byte_buffer header = {0};
	buffer_put_uleb(&header, MAGIC_PREFIX | magic);
	buffer_put_uleb(&header, FORMAT_VERSION);
	return header;
}

void write_llvm_binary(const struct source_profile *profile, FILE *stream)
{
	struct sections sections = encode_sections(profile);
	byte_buffer header = start_header(MAGIC_BINARY);
	buffer_drain(&header, stream);
	for (size_t i = 0; i < SECTION_COUNT; i++)
		if (i == SUMMARY || i == NAMES || i == FUNCTIONS)
			buffer_drain(&sections.bytes[i], stream);
		else
			VEC_FREE(&sections.bytes[i]);
}

void write_llvm_extbinary(const struct source_profile *profile, FILE *stream)
{
	struct sections sections = encode_sections(profile);
	byte_buffer header = start_header(MAGIC_EXTBINARY);
	buffer_put_u64(&header, SECTION_COUNT);
	uint64_t offset = header.count + sizeof(uint64_t[SECTION_COUNT][4]);
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		buffer_put_u64(&header, section_types[i]);
		buffer_put_u64(&header, sections.flags[i]);
		buffer_put_u64(&header, offset);
		buffer_put_u64(&header, sections.bytes[i].count);
		offset += sections.bytes[i].count;
	}
	buffer_drain(&header, stream);
	for (size_t i = 0; i < SECTION_COUNT; i++)
		buffer_drain(&sections.bytes[i], stream);
}
