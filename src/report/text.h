/* Text for a terminal: escaped, and in colour. */
#pragma once
#include "base/escape.h"

enum colour { COLOUR_PLAIN, COLOUR_BOLD, COLOUR_DIM, COLOUR_RED, COLOUR_GREEN, COLOUR_YELLOW, COLOUR_BLUE };

/* Changes the colour if `enabled`; COLOUR_PLAIN ends it. */
void text_colour(FILE *out, bool enabled, enum colour colour);
/* As perf colours a share: red from 5%, green from 0.5%. */
enum colour colour_of_percent(double percent);

static inline double percent_of(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}
