/* What `tune` tried, and what came of it. */
#pragma once
#include "tune/tune.h"

void tuning_write_text(FILE *out, const struct tuning *tuning);
void tuning_write_json(FILE *out, const struct tuning *tuning);
