#include "report/text.h"

void text_colour(FILE *out, bool enabled, enum colour colour)
{
	static const char *const codes[] = {
		[COLOUR_PLAIN] = "",   [COLOUR_BOLD] = "1",    [COLOUR_DIM] = "2",   [COLOUR_RED] = "31",
		[COLOUR_GREEN] = "32", [COLOUR_YELLOW] = "33", [COLOUR_BLUE] = "34",
	};
	if (enabled)
		fprintf(out, "\033[%sm", codes[colour]);
}

enum colour colour_of_percent(double percent)
{
	if (percent >= 5)
		return COLOUR_RED;
	return percent >= 0.5 ? COLOUR_GREEN : COLOUR_PLAIN;
}
