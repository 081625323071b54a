#include "base/build_id.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = {.size = (uint8_t)MIN(size, BUILD_ID_LIMIT)};
	if (id.size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text text = {""};
	for (size_t i = 0; i < id->size; i++)
		snprintf(text.hex + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

bool build_id_matches(const struct build_id *recorded, const struct build_id *actual)
{
	return recorded->size && actual->size &&
	       (recorded->size == actual->size || recorded->size == BUILD_ID_RECORDED_LIMIT) &&
	       memcmp(recorded->bytes, actual->bytes, recorded->size) == 0;
}
