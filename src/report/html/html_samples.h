/* One event's samples, each with the member, frame, line and owner that the queries give it, and its thread and time.
 * The page adds up those that are selected, and decides nothing else. */
#pragma once
#include "query/hot_types.h"
#include "report/source_text.h"

#include <stdio.h>

/* Four lines, as decodeEvent() in page/data.js reads them: names, frames, groups of samples, and when those ran. */
void html_write_samples(FILE *out, const struct hot_types *types, struct source_texts *texts);
