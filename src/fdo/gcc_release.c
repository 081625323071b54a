#include "fdo/gcc_release.h"

#include "base/compare_text.h"
#include "debuginfo/unit_origin.h"

#include <ctype.h>

enum { FIRST_GCC_WITH_BYTE_STRINGS = 12, FIRST_GCC_WITH_SUMMARY = 16 };

/* As in "GNU C17 12.2.0 -O2". */
unsigned gcc_release_at(struct debuginfo *debuginfo, link_addr address)
{
	const char *producer = debuginfo_origin_at(debuginfo, address).producer;
	if (!producer || !starts_with(producer, "GNU ") || starts_with(producer, "GNU AS "))
		return 0;
	for (const char *space = strchr(producer, ' '); space; space = strchr(space + 1, ' '))
		if (isdigit((uint8_t)space[1]))
			return (unsigned)strtoul(space + 1, NULL, 10);
	return 0;
}

/* Static libraries may come from other releases. */
enum gcov_version gcov_version_for(const struct execution *execution)
{
	double weights[GCOV_WITH_SUMMARY + 1] = {0};
	VEC_EACH (function, &execution->functions) {
		unsigned release = gcc_release_at(image_debuginfo(execution->binary), function->symbol->range.start);
		if (release)
			weights[release >= FIRST_GCC_WITH_SUMMARY        ? GCOV_WITH_SUMMARY
			        : release >= FIRST_GCC_WITH_BYTE_STRINGS ? GCOV_BYTE_STRINGS
			                                                 : GCOV_WORD_STRINGS] +=
				function_weight(function);
	}
	enum gcov_version best = GCOV_BYTE_STRINGS;
	for (enum gcov_version version = GCOV_WORD_STRINGS; version <= GCOV_WITH_SUMMARY; version++)
		best = weights[version] > weights[best] ? version : best;
	return best;
}
