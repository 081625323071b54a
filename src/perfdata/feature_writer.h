/* The contents of perf.data's feature sections, for the writer. */
#pragma once
#include "perfdata/writer.h"

/* How many bytes go into one compressed record: few enough that the record stays in its limit when they grow. */
enum { COMPRESSION_INPUT_SIZE = 64000 };

/* Appends the feature, or returns false where the description gives no reason to have it. */
bool put_feature(byte_buffer *buffer, enum feature feature, const struct recording_description *description);
/* One entry of FEATURE_BUILD_ID, which is also a record. */
const struct perf_event_header *encode_binary(byte_buffer *buffer, const struct recorded_binary *binary);
