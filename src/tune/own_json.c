#include "tune/own_json.h"

#include <json-c/json_tokener.h>

struct error *ask_about(struct lab *lab, const char *recording, const char *const *words, struct json_object **answer)
{
	AUTO_VEC path_list command = {0};
	VEC_PUSH(&command, lab->own_program);
	for (; *words; words++)
		VEC_PUSH(&command, *words);
	VEC_PUSH(&command, "--format=json");
	VEC_PUSH(&command, arena_format(lab->arena, "--input=%s", recording));
	VEC_PUSH(&command, NULL);
	const char *text;
	TRY(lab_call(lab, command.items, (struct setting_list){0}, &text));
	*answer = json_tokener_parse(text);
	return *answer ? NULL : error_new("'hotfield %s' printed no JSON", command.items[1]);
}

void answer_free(struct json_object **answer)
{
	json_object_put(*answer);
}

size_t answer_count(const struct json_object *object, const char *key)
{
	struct json_object *array = json_object_object_get(object, key);
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

struct json_object *answer_item(const struct json_object *object, const char *key, size_t index)
{
	return index < answer_count(object, key) ? json_object_array_get_idx(json_object_object_get(object, key), index)
	                                         : NULL;
}

const char *answer_text(const struct json_object *object, const char *key)
{
	const char *text = json_object_get_string(json_object_object_get(object, key));
	return text ? text : "";
}

double answer_number(const struct json_object *object, const char *key)
{
	return json_object_get_double(json_object_object_get(object, key));
}
