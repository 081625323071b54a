#include "base/own_files.h"
#include "profile/saved.h"
#include "profile/tables.h"
#include "saved.pb-c.h"

#include <zstd.h>

/* Higher levels take several times as long, for a few percent. */
enum { COMPRESSION_LEVEL = 9, QUICK_LEVEL = 1 };

struct writer {
	const struct profile *profile;
	bool is_as_is;
	struct interner texts;
	struct arena arena;
};

static uint64_t text_value(struct writer *writer, const char *text)
{
	return text ? intern_bytes(&writer->texts, text, strlen(text)) + 1 : 0;
}

static uint64_t value_of(struct writer *writer, const struct column *column, const char *row)
{
	switch (column->kind) {
	case COLUMN_TEXT:
		return text_value(writer, *column_text(column, row));
	case COLUMN_WORD:
		return text_value(writer, column->word((unsigned)column_number(column, row)));
	case COLUMN_ID:
		return (uint32_t)(column_number(column, row) + 1);
	case COLUMN_LIST:
		return column_ids(column, row).count;
	default:
		return column_number(column, row);
	}
}

static void add_lists(struct writer *writer, enum profile_table table, const struct column *column,
                      Saved__Column *message)
{
	size_t total = 0;
	for (size_t i = 0; i < message->n_values; i++)
		total += message->values[i];
	message->listed = ARENA_NEW(&writer->arena, uint32_t, total);
	for (size_t i = 0; i < message->n_values; i++) {
		struct id_list ids = column_ids(column, table_row(writer->profile, table, i));
		VEC_EACH (id, &ids)
			message->listed[message->n_listed++] = *id;
	}
}

/* NULL where it is all zeros, unless it is the table's first: one column must back the count of rows. */
static Saved__Column *column_message(struct writer *writer, enum profile_table table, const struct column *column,
                                     bool is_first)
{
	Saved__Column *message = ARENA_NEW(&writer->arena, Saved__Column, 1);
	saved__column__init(message);
	message->name = (char *)column->name;
	message->n_values = table_rows(writer->profile, table)->count;
	message->values = ARENA_NEW(&writer->arena, uint64_t, message->n_values);
	message->holds_differences = (column->flags & COLUMN_RISING) != 0;
	uint64_t any = 0, before = 0;
	for (size_t i = 0; i < message->n_values; i++) {
		uint64_t value = value_of(writer, column, table_row(writer->profile, table, i));
		message->values[i] = value - before;
		before = message->holds_differences ? value : 0;
		any |= value;
	}
	if (column->kind == COLUMN_LIST)
		add_lists(writer, table, column, message);
	return any || is_first ? message : NULL;
}

static Saved__Table *table_message(struct writer *writer, enum profile_table table)
{
	const struct table_shape *shape = &table_shapes[table];
	Saved__Table *message = ARENA_NEW(&writer->arena, Saved__Table, 1);
	saved__table__init(message);
	message->name = (char *)shape->name;
	message->row_count = table_rows(writer->profile, table)->count;
	message->columns = ARENA_NEW(&writer->arena, Saved__Column *, shape->column_count);
	EACH_COLUMN (column, shape) {
		Saved__Column *saved = column->flags & COLUMN_UNSAVED && !writer->is_as_is
		                               ? NULL
		                               : column_message(writer, table, column, !message->n_columns);
		if (saved)
			message->columns[message->n_columns++] = saved;
	}
	return message;
}

static struct span encode(struct writer *writer)
{
	Saved__Table *tables[PROFILE_TABLE_COUNT];
	Saved__Profile message = SAVED__PROFILE__INIT;
	message.tables = tables;
	for (; message.n_tables < PROFILE_TABLE_COUNT; message.n_tables++)
		tables[message.n_tables] = table_message(writer, (enum profile_table)message.n_tables);
	message.texts = ARENA_NEW(&writer->arena, ProtobufCBinaryData, interner_count(&writer->texts));
	for (; message.n_texts < interner_count(&writer->texts); message.n_texts++) {
		ProtobufCBinaryData *text = &message.texts[message.n_texts];
		text->data = (uint8_t *)interned_bytes(&writer->texts, (uint32_t)message.n_texts, &text->len);
	}
	uint8_t *bytes = arena_zeroed(&writer->arena, saved__profile__get_packed_size(&message), 1);
	return (struct span){bytes, saved__profile__pack(&message, bytes)};
}

static void write_compressed(FILE *out, struct span bytes, int level)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();
	if (!context)
		memory_exhausted();
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	AUTO_FREE void *packed = memory_resize(NULL, ZSTD_compressBound(bytes.size), 1);
	size_t size = ZSTD_compress2(context, packed, ZSTD_compressBound(bytes.size), bytes.bytes, bytes.size);
	if (ZSTD_isError(size))
		memory_exhausted();
	ZSTD_freeCCtx(context);
	fwrite(SAVED_PROFILE_MAGIC, sizeof(SAVED_PROFILE_MAGIC) - 1, 1, out);
	fwrite(&(uint32_t){SAVED_PROFILE_VERSION}, sizeof(uint32_t), 1, out);
	fwrite(packed, size, 1, out);
}

static bool write_profile(const struct profile *profile, bool is_as_is, FILE *out)
{
	struct writer writer = {profile, is_as_is};
	struct span bytes = encode(&writer);
	if (bytes.size <= SAVED_PROFILE_SIZE_LIMIT)
		write_compressed(out, bytes, is_as_is ? QUICK_LEVEL : COMPRESSION_LEVEL);
	interner_free(&writer.texts);
	arena_free(&writer.arena);
	return bytes.size <= SAVED_PROFILE_SIZE_LIMIT;
}

bool profile_write_as_is(const struct profile *profile, FILE *out)
{
	return write_profile(profile, true, out);
}

struct error *profile_write(const struct profile *profile, FILE *out)
{
	if (write_profile(profile, false, out))
		return NULL;
	return error_cure(error_new("the profile is larger than the limit of %d MiB", SAVED_PROFILE_SIZE_LIMIT >> 20),
	                  "save fewer recordings in each file");
}
