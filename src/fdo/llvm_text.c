#include "fdo/profile_formats.h"

#include <inttypes.h>

static void write_position(struct source_position position, int depth, FILE *stream)
{
	fprintf(stream, "%*s%" PRIu32, depth, "", position.line);
	if (position.discriminator)
		fprintf(stream, ".%" PRIu32, position.discriminator);
	fputs(": ", stream);
}

static void write_body(const struct source_profile *profile, const struct function_counts *function, int depth,
                       FILE *stream)
{
	VEC_EACH (counted, &function->body) {
		write_position((*counted)->position, depth, stream);
		fprintf(stream, "%" PRIu64, (*counted)->count);
		VEC_EACH (target, &(*counted)->targets)
			fprintf(stream, " %s:%" PRIu64, target->name, target->count);
		fputc('\n', stream);
	}
	VEC_EACH (callee, &function->inlined) {
		write_position((*callee)->call_site, depth, stream);
		fprintf(stream, "%s:%" PRIu64 "\n", (*callee)->name, (*callee)->total);
		write_body(profile, *callee, depth + 1, stream);
	}
	if (profile->has_probes)
		fprintf(stream, "%*s!CFGChecksum: %" PRIu64 "\n", depth, "", function->checksum);
}

void write_llvm_text(const struct source_profile *profile, FILE *stream)
{
	VEC_EACH (function, &profile->functions) {
		fprintf(stream, "%s:%" PRIu64 ":%" PRIu64 "\n", (*function)->name, (*function)->total,
		        (*function)->entries);
		write_body(profile, *function, 1, stream);
	}
}
