/* Where and when samples were taken, in JSON. */
#pragma once
#include "report/data/json.h"

/* "host", and "labels": an object with a text for each key. */
void json_add_origin(struct json_object *row, const char *host, const char *labels);
/* A recording's time as "2026-03-01T12:00:00.000000Z"; null where `to_wall_clock` or `time` is 0. */
void json_add_wall_time(struct json_object *row, const char *key, uint64_t time, uint64_t to_wall_clock);
