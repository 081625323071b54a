#include "report/data/origin_data.h"

#include "base/clock.h"
#include "base/labels.h"

#include <time.h>

void json_add_origin(struct json_object *row, const char *host, const char *labels)
{
	json_add_text(row, "host", host);
	struct json_object *object = json_add_object(row, "labels");
	for (struct label label; labels_next(&labels, &label);) {
		AUTO_FREE char *key = string_format("%.*s", label.key_size, label.key);
		AUTO_FREE char *value = string_format("%.*s", label.value_size, label.value);
		json_add_text(object, key, value);
	}
}

void json_add_wall_time(struct json_object *row, const char *key, uint64_t time, uint64_t to_wall_clock)
{
	uint64_t since_1970 = time + to_wall_clock;
	struct tm parts;
	char seconds[32];
	strftime(seconds, sizeof(seconds), "%FT%T",
	         gmtime_r(&(time_t){(time_t)(since_1970 / NANOSECONDS_PER_SECOND)}, &parts));
	AUTO_FREE char *text =
		string_format("%s.%06uZ", seconds, (unsigned)(since_1970 % NANOSECONDS_PER_SECOND / 1000));
	json_add_text(row, key, time && to_wall_clock ? text : NULL);
}
