/* The file is untrusted. Tables and columns that this version does not know are skipped. */
#include "base/own_files.h"
#include "profile/saved.h"
#include "profile/tables.h"
#include "saved.pb-c.h"

#include <zstd.h>

/* A row takes a byte of the file at least, and far more memory. Real tables stay well below this. */
enum { ROW_LIMIT = 1 << 25 };

struct reader {
	struct profile *profile;
	const Saved__Profile *message;
	const char **texts; /* By value, so the first is NULL. */
	bool is_as_is;
	size_t first_ids[PROFILE_TABLE_COUNT]; /* Of the file's rows in the profile. */
};

struct error *saved_profile_damage(const char *path, struct error *cause)
{
	return error_cure(error_prefix(cause, "%s: the saved profile is damaged", path),
	                  "copy it again in full, or save it again");
}

static size_t rows_read(const struct reader *reader, enum profile_table table)
{
	return table_rows(reader->profile, table)->count - reader->first_ids[table];
}

/* A row may name one of its own table only if that comes before it, so there are no cycles. */
static bool set_id(const struct reader *reader, enum profile_table table, const struct column *column, size_t row,
                   uint64_t index, uint32_t *id)
{
	*id = (uint32_t)(reader->first_ids[column->target] + index);
	return index < (column->target == table ? row : rows_read(reader, column->target));
}

/* A word from a later version, such as a new kind of evidence, cannot be guessed at. */
static bool set_word(const struct column *column, char *row, const char *word)
{
	for (unsigned value = 0; value < column->limit; value++) {
		if (strcmp(column->word(value), word) == 0) {
			column_set_number(column, row, value);
			return true;
		}
	}
	return false;
}

struct column_reader {
	const struct reader *reader;
	enum profile_table table;
	const struct column *column;
	const Saved__Column *message; /* NULL where the file has none. */
	size_t listed;                /* How many of its lists' ids are taken. */
};

static bool set_list(struct column_reader *reading, size_t index, char *row, uint64_t count)
{
	if (!count)
		return true;
	if (count > reading->message->n_listed - reading->listed)
		return false;
	uint32_t *ids = ARENA_NEW(&reading->reader->profile->lists, uint32_t, count);
	*(struct id_list *)(row + reading->column->offset) = (struct id_list){ids, count};
	for (size_t i = 0; i < count; i++)
		if (!set_id(reading->reader, reading->table, reading->column, index,
		            reading->message->listed[reading->listed++], &ids[i]))
			return false;
	return true;
}

static bool set_value(struct column_reader *reading, size_t index, uint64_t value)
{
	const struct reader *reader = reading->reader;
	const struct column *column = reading->column;
	char *row = table_row(reader->profile, reading->table, reader->first_ids[reading->table] + index);
	bool is_text = value <= reader->message->n_texts,
	     may_be_none = column->flags & COLUMN_OPTIONAL || reader->is_as_is;
	switch (column->kind) {
	case COLUMN_TEXT:
		*column_text(column, row) = is_text ? reader->texts[value] : NULL;
		return is_text && (value || may_be_none);
	case COLUMN_WORD:
		return !value || (is_text && set_word(column, row, reader->texts[value]));
	case COLUMN_ID:
		column_set_number(column, row, NO_ID);
		return value ? set_id(reader, reading->table, column, index, value - 1,
		                      (uint32_t *)(row + column->offset))
		             : may_be_none;
	case COLUMN_LIST:
		return set_list(reading, index, row, value);
	default:
		column_set_number(column, row, value);
		return column_number(column, row) == value && (!column->limit || value < column->limit);
	}
}

static struct error *read_column(const struct reader *reader, enum profile_table table, const Saved__Table *message,
                                 const struct column *column)
{
	struct column_reader reading = {reader, table, column};
	for (size_t i = 0; i < message->n_columns; i++)
		if (strcmp(message->columns[i]->name, column->name) == 0)
			reading.message = message->columns[i];
	if (!reading.message && column->kind == COLUMN_NUMBER)
		return NULL;
	uint64_t value = 0;
	for (size_t index = 0; index < message->row_count; index++) {
		if (reading.message)
			value = reading.message->values[index] + (reading.message->holds_differences ? value : 0);
		if (!set_value(&reading, index, value))
			return error_new("row %zu of %s has no valid '%s'", index + 1, message->name, column->name);
	}
	return NULL;
}

static struct error *read_table(struct reader *reader, enum profile_table table, const Saved__Table *message)
{
	const struct table_shape *shape = &table_shapes[table];
	struct any_rows *rows = table_rows(reader->profile, table);
	bool is_whole = message->n_columns || !message->row_count;
	for (size_t i = 0; i < message->n_columns; i++)
		is_whole &= message->columns[i]->n_values == message->row_count;
	if (!is_whole || message->row_count > ROW_LIMIT)
		return error_new("the columns of %s are not of one length, or have more than %d rows", shape->name,
		                 ROW_LIMIT);
	rows->items = vec_reserve(rows->items, rows->count + message->row_count, &rows->capacity, shape->row_size);
	memset(table_row(reader->profile, table, rows->count), 0, message->row_count * shape->row_size);
	rows->count += message->row_count;
	EACH_COLUMN (column, shape)
		if (!(column->flags & COLUMN_UNSAVED) || reader->is_as_is)
			TRY(read_column(reader, table, message, column));
	return NULL;
}

static struct error *read_tables(struct reader *reader, uint32_t order)
{
	struct profile *profile = reader->profile;
	for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++) {
		const Saved__Table *found = NULL;
		reader->first_ids[table] = table_rows(profile, table)->count;
		for (size_t i = 0; i < reader->message->n_tables; i++)
			if (strcmp(reader->message->tables[i]->name, table_shapes[table].name) == 0)
				found = reader->message->tables[i];
		if (found)
			TRY(read_table(reader, table, found));
	}
	if (reader->is_as_is)
		return NULL;
	for (size_t i = reader->first_ids[TABLE_INPUTS]; i < profile->inputs.count; i++)
		profile->inputs.items[i].order = order;
	for (size_t i = reader->first_ids[TABLE_EVENTS]; i < profile->events.count; i++)
		profile->events.items[i].order = order;
	for (size_t i = reader->first_ids[TABLE_TALLIES]; i < profile->tallies.count; i++)
		if (!profile->tallies.items[i].counts.samples)
			return error_new("a tally has no samples");
	return rows_read(reader, TABLE_INPUTS) ? NULL : error_new("it names no recording");
}

static struct error *read_message(struct profile *profile, struct span bytes, uint32_t order, bool is_as_is)
{
	Saved__Profile *message = saved__profile__unpack(NULL, bytes.size, bytes.bytes);
	if (!message)
		return error_new("its contents are not valid protobuf");
	AUTO_FREE const char **texts = memory_zeroed(message->n_texts + 1, sizeof(*texts));
	for (size_t i = 0; i < message->n_texts; i++) {
		const ProtobufCBinaryData *text = &message->texts[i];
		size_t length = text->len ? strnlen((const char *)text->data, text->len) : 0;
		texts[i + 1] = interned_bytes(&profile->texts, intern_bytes(&profile->texts, text->data, length), NULL);
	}
	size_t counts[PROFILE_TABLE_COUNT];
	for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++)
		counts[table] = table_rows(profile, table)->count;
	struct error *error = read_tables(&(struct reader){profile, message, texts, is_as_is}, order);
	for (enum profile_table table = 0; error && table < PROFILE_TABLE_COUNT; table++)
		table_rows(profile, table)->count = counts[table];
	saved__profile__free_unpacked(message, NULL);
	return error;
}

static struct error *read_frame(struct profile *profile, struct span frame, uint32_t order, bool is_as_is)
{
	unsigned long long size = ZSTD_getFrameContentSize(frame.bytes, frame.size);
	size_t packed_size = ZSTD_findFrameCompressedSize(frame.bytes, frame.size);
	if (size == ZSTD_CONTENTSIZE_ERROR || ZSTD_isError(packed_size))
		return error_new("it is truncated, or is not zstd after its header");
	if (packed_size != frame.size)
		return error_new("more follows its end, as if files were joined; name each with -i");
	if (size > SAVED_PROFILE_SIZE_LIMIT)
		return error_new("it does not unpack to within the limit of %d MiB", SAVED_PROFILE_SIZE_LIMIT >> 20);
	AUTO_FREE uint8_t *bytes = memory_resize(NULL, size, 1);
	size_t unpacked = ZSTD_decompress(bytes, size, frame.bytes, frame.size);
	return ZSTD_isError(unpacked) ? error_new("zstd says: %s", ZSTD_getErrorName(unpacked))
	                              : read_message(profile, (struct span){bytes, unpacked}, order, is_as_is);
}

struct error *profile_read(struct profile *profile, const char *path, struct span contents, uint32_t order)
{
	struct cursor cursor = cursor_of(contents);
	cursor_take(&cursor, sizeof(SAVED_PROFILE_MAGIC) - 1);
	uint32_t version = cursor_u32(&cursor);
	if (version > SAVED_PROFILE_VERSION)
		return error_cure(error_new("%s: was saved by a later hotfield, in format version %u; this one reads "
		                            "version %d",
		                            path, version, SAVED_PROFILE_VERSION),
		                  "upgrade hotfield, or save the recording again with this one");
	if (!version || file_kind_of_bytes(contents) != FILE_SAVED_PROFILE)
		return saved_profile_damage(path, error_new("its header is not whole"));
	return saved_profile_damage(path,
	                            read_frame(profile, (struct span){cursor.at, cursor_left(&cursor)}, order, false));
}

struct profile *profile_read_as_is(struct span contents)
{
	struct profile *profile = profile_new();
	struct cursor cursor = cursor_of(contents);
	cursor_take(&cursor, sizeof(SAVED_PROFILE_MAGIC) - 1 + sizeof(uint32_t));
	struct error *error =
		read_frame(profile, (struct span){cursor.at, cursor_left(&cursor)}, 0, true) ?: profile_finish(profile);
	if (!error)
		return profile;
	error_free(error);
	profile_free(profile);
	return NULL;
}
