#include "report/data/json.h"

#include "base/utf8.h"
#include "base/vec.h"
#include "version.h"

#include <inttypes.h>
#include <math.h>

NEVER_NULL static struct json_object *allocated(struct json_object *value)
{
	if (!value)
		memory_exhausted();
	return value;
}

static struct json_object *add(struct json_object *parent, const char *key, struct json_object *value)
{
	if (key ? json_object_object_add(parent, key, value) : json_object_array_add(parent, value))
		memory_exhausted();
	return value;
}

struct json_object *json_record(void)
{
	return allocated(json_object_new_object());
}

struct json_object *json_document(const char *kind)
{
	struct json_object *document = json_record();
	AUTO_FREE char *schema = string_format("hotfield/%s", kind);
	json_add_text(document, "schema", schema);
	json_add_unsigned(document, "schema_version", JSON_SCHEMA_VERSION);
	json_add_text(document, "generator", "hotfield " HOTFIELD_VERSION);
	return document;
}

void json_release(struct json_object **document)
{
	json_object_put(*document);
}

struct json_object *json_add_object(struct json_object *parent, const char *key)
{
	return add(parent, key, json_record());
}

struct json_object *json_add_array(struct json_object *parent, const char *key)
{
	return add(parent, key, allocated(json_object_new_array_ext(4)));
}

static struct json_object *valid_string(const char *text)
{
	static const char replacement[] = "\xef\xbf\xbd";
	AUTO_FREE char *valid = memory_resize(NULL, strlen(text) + 1, strlen(replacement));
	char *end = valid;
	while (*text) {
		struct character character = character_at(text);
		end = character.valid ? mempcpy(end, text, character.size) : stpcpy(end, replacement);
		text += character.size;
	}
	*end = '\0';
	return allocated(json_object_new_string(valid));
}

void json_add_text(struct json_object *parent, const char *key, const char *text)
{
	add(parent, key, text ? valid_string(text) : NULL);
}

void json_add_unsigned(struct json_object *parent, const char *key, uint64_t value)
{
	add(parent, key, allocated(json_object_new_uint64(value)));
}

void json_add_if_known(struct json_object *parent, const char *key, bool is_known, uint64_t value)
{
	add(parent, key, is_known ? allocated(json_object_new_uint64(value)) : NULL);
}

void json_add_signed(struct json_object *parent, const char *key, int64_t value)
{
	add(parent, key, allocated(json_object_new_int64(value)));
}

void json_add_address(struct json_object *parent, const char *key, uint64_t value)
{
	AUTO_FREE char *text = string_format("0x%" PRIx64, value);
	json_add_text(parent, key, text);
}

void json_add_number(struct json_object *parent, const char *key, double value)
{
	double rounded = round(value * 1e4) / 1e4;
	AUTO_FREE char *text = string_format("%.15g", rounded);
	add(parent, key, isfinite(rounded) ? allocated(json_object_new_double_s(rounded, text)) : NULL);
}

void json_add_bool(struct json_object *parent, const char *key, bool value)
{
	add(parent, key, allocated(json_object_new_boolean(value)));
}

/* json-c escapes only what lies below a space. The rest can stand only in strings, where \u means the same. */
static void write_with(FILE *out, struct json_object *document, int flags)
{
	const char *text = json_object_to_json_string_ext(document, flags | JSON_C_TO_STRING_NOSLASHESCAPE);
	if (!text)
		memory_exhausted();
	const char *unwritten = text;
	while (*text) {
		struct character character = character_at(text);
		if (character.code > ' ' && character_is_control(character.code)) {
			fwrite(unwritten, 1, (size_t)(text - unwritten), out);
			fprintf(out, "\\u%04x", character.code);
			unwritten = text + character.size;
		}
		text += character.size;
	}
	fprintf(out, "%s\n", unwritten);
}

void json_write(FILE *out, struct json_object *document)
{
	write_with(out, document, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

void json_write_line(FILE *out, struct json_object *document)
{
	write_with(out, document, JSON_C_TO_STRING_PLAIN);
}
