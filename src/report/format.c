#include "report/format.h"

#include <stddef.h>

const char *const output_format_names[] = {[FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", [FORMAT_CSV] = "csv", NULL};
