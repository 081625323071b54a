/* GCC's AutoFDO file, as gcc/auto-profile.cc reads it. */
#include "fdo/byte_buffer.h"
#include "fdo/profile_formats.h"

#define GCOV_MAGIC 0x67636461U /* "gcda" */
#define TAG_SUMMARY 0xa8000000U
#define TAG_NAMES 0xaa000000U
#define TAG_FUNCTIONS 0xac000000U
#define TAG_MODULES 0xae000000U
#define TAG_WORKING_SET 0xaf000000U
#define NO_FILE UINT32_MAX
enum { HISTOGRAM_OF_CALL_TARGETS = 7, WORKING_SET_SIZE = 128 };

struct gcov_writer {
	enum gcov_version version;
	struct name_table names;
	byte_buffer section;
	FILE *stream;
};

static void put_string(struct gcov_writer *writer, const char *text)
{
	size_t size = strlen(text) + 1, words = (size + 3) / 4;
	bool counts_words = writer->version == GCOV_WORD_STRINGS || writer->version == GCOV_GOOGLE;
	buffer_put_u32(&writer->section, (uint32_t)(counts_words ? words : size));
	buffer_put_string(&writer->section, text);
	if (counts_words)
		buffer_put_bytes(&writer->section, "\0\0\0", 4 * words - size);
}

static void end_section(struct gcov_writer *writer, uint32_t tag)
{
	uint32_t header[] = {tag, (uint32_t)((writer->section.count + 3) / 4)};
	fwrite(header, sizeof(header), 1, writer->stream);
	buffer_drain(&writer->section, writer->stream);
}

/* The only section that does not state its length. */
static void write_summary(struct gcov_writer *writer, const struct source_profile *profile)
{
	struct count_summary summary = count_summary_of(profile);
	const uint64_t figures[] = {summary.total,          summary.largest,        summary.largest_entries,
	                            summary.position_count, summary.function_count, SUMMARY_CUTOFF_COUNT};
	buffer_put_u32(&writer->section, TAG_SUMMARY);
	buffer_put_bytes(&writer->section, figures, sizeof(figures));
	for (size_t i = 0; i < SUMMARY_CUTOFF_COUNT; i++) {
		buffer_put_u32(&writer->section, summary.cutoffs[i].millionths);
		buffer_put_u64(&writer->section, summary.cutoffs[i].least);
		buffer_put_u64(&writer->section, summary.cutoffs[i].position_count);
	}
	buffer_drain(&writer->section, writer->stream);
}

/* gcc keeps number 0 for the empty name. */
static uint32_t name_number(const struct gcov_writer *writer, const char *name)
{
	return name_table_number(&writer->names, name) + 1;
}

static void number_files(const struct gcov_writer *writer, const function_counts_vec *functions, struct interner *files,
                         uint32_t *file_of_name)
{
	VEC_EACH (function, functions) {
		const char *file = (*function)->file;
		if (file)
			file_of_name[name_number(writer, (*function)->name)] = intern_bytes(files, file, strlen(file));
		number_files(writer, &(*function)->inlined, files, file_of_name);
	}
}

static void write_names(struct gcov_writer *writer, const struct source_profile *profile)
{
	uint32_t count = (uint32_t)writer->names.names.count + 1;
	AUTO_FREE uint32_t *file_of_name = memory_zeroed(count, sizeof(*file_of_name));
	for (uint32_t i = 0; i < count; i++)
		file_of_name[i] = NO_FILE;
	if (writer->version == GCOV_WITH_SUMMARY) {
		CLEANUP(interner_free) struct interner files = {0};
		number_files(writer, &profile->functions, &files, file_of_name);
		buffer_put_u32(&writer->section, (uint32_t)interner_count(&files));
		for (uint32_t i = 0; i < interner_count(&files); i++)
			put_string(writer, interned_bytes(&files, i, NULL));
	}
	buffer_put_u32(&writer->section, count);
	for (uint32_t i = 0; i < count; i++) {
		put_string(writer, i ? writer->names.names.items[i - 1] : "");
		if (writer->version == GCOV_WITH_SUMMARY)
			buffer_put_u32(&writer->section, file_of_name[i]);
	}
	end_section(writer, TAG_NAMES);
}

static void put_position(byte_buffer *out, struct source_position position)
{
	buffer_put_u32(out, position.line << 16 | position.discriminator);
}

static void put_function(struct gcov_writer *writer, const struct function_counts *function)
{
	byte_buffer *out = &writer->section;
	buffer_put_u32(out, name_number(writer, function->name));
	buffer_put_u32(out, (uint32_t)function->body.count);
	buffer_put_u32(out, (uint32_t)function->inlined.count);
	VEC_EACH (counted, &function->body) {
		put_position(out, (*counted)->position);
		buffer_put_u32(out, (uint32_t)(*counted)->targets.count);
		buffer_put_u64(out, (*counted)->count);
		VEC_EACH (target, &(*counted)->targets) {
			buffer_put_u32(out, HISTOGRAM_OF_CALL_TARGETS);
			buffer_put_u64(out, name_number(writer, target->name));
			buffer_put_u64(out, target->count);
		}
	}
	VEC_EACH (callee, &function->inlined) {
		put_position(out, (*callee)->call_site);
		put_function(writer, *callee);
	}
}

static void write_functions(struct gcov_writer *writer, const struct source_profile *profile)
{
	buffer_put_u32(&writer->section, (uint32_t)profile->functions.count);
	VEC_EACH (function, &profile->functions) {
		buffer_put_u64(&writer->section, (*function)->entries);
		if (writer->version == GCOV_WITH_SUMMARY)
			buffer_put_u64(&writer->section, 0); /* When it first ran: not known. */
		put_function(writer, *function);
	}
	end_section(writer, TAG_FUNCTIONS);
}

/* gcc insists on an empty list of modules. It no longer reads the working set, but dump_gcov does. */
static void write_vestiges(struct gcov_writer *writer)
{
	buffer_put_u32(&writer->section, 0);
	end_section(writer, TAG_MODULES);
	for (size_t i = 0; i < WORKING_SET_SIZE; i++) {
		buffer_put_u32(&writer->section, 0);
		buffer_put_u64(&writer->section, 0);
	}
	end_section(writer, TAG_WORKING_SET);
}

void write_gcov(const struct source_profile *profile, enum gcov_version version, FILE *stream)
{
	struct gcov_writer writer = {.version = version, .names = name_table_of(profile), .stream = stream};
	const uint32_t header[] = {GCOV_MAGIC, version, 0};
	fwrite(header, sizeof(header), 1, stream);
	if (version == GCOV_WITH_SUMMARY)
		write_summary(&writer, profile);
	write_names(&writer, profile);
	write_functions(&writer, profile);
	write_vestiges(&writer);
	name_table_free(&writer.names);
}
