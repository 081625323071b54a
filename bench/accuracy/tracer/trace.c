/* Keeps an even sample of the accesses to tracked objects, and writes the trace. */
#include "trace.h"
#include "objects.h"
#include "stepping.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* With 5,000 samples a share of 0.5% has a standard error of 0.1, and one of 90% has 0.4. */
enum { INSTRUCTION_BUDGET = 200000, SAMPLE_LIMIT = 5000, STACK_BYTES = 1024 };

struct sample {
	struct step access;
	struct span span;
	struct step interrupted; /* Where a timer would find the thread if the access stalled. */
	unsigned char stack[STACK_BYTES];
	size_t stack_size;
};

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier): glibc's own. */

static struct sample samples[SAMPLE_LIMIT];
static uint64_t access_count;
static volatile uint64_t instruction_count;

/* Each access so far has the same chance to be in `samples`. */
static struct sample *place_for_next_access(void)
{
	static uint64_t random = 1;
	random = random * 6364136223846793005 + 1442695040888963407;
	uint64_t place = access_count < SAMPLE_LIMIT ? access_count : (random >> 24) % (access_count + 1);
	access_count++;
	return place < SAMPLE_LIMIT ? &samples[place] : NULL;
}

static void interrupt(struct sample *sample, const struct step *step)
{
	uint64_t room = (uintptr_t)__libc_stack_end - step->stack_pointer;
	sample->interrupted = *step;
	sample->stack_size = room < STACK_BYTES ? room : STACK_BYTES;
	memcpy(sample->stack, (const void *)step->stack_pointer, sample->stack_size);
}

void trace_step(const struct step *step)
{
	static struct sample *unfinished;
	static uint64_t last_address;
	instruction_count++;
	note_pointers_at(last_address);
	last_address = step->address;
	if (step->is_fused)
		return;
	if (unfinished)
		interrupt(unfinished, step);

	const struct span *span = span_at(step->address);
	unfinished = span ? place_for_next_access() : NULL;
	if (!unfinished)
		return;
	unfinished->access = *step;
	unfinished->span = *span;
	if (step->is_repeated) {
		interrupt(unfinished, step);
		unfinished = NULL;
	}
}

static void write_mappings(FILE *out)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	if (!maps)
		err(1, "/proc/self/maps");
	char line[4352], start[17], end[17], rights[5], offset[17];
	while (fgets(line, sizeof(line), maps))
		if (sscanf(line, "%16[^-]-%16s %4s %16s", start, end, rights, offset) == 4 && rights[2] == 'x' &&
		    strchr(line, '/'))
			fprintf(out, "map\t%s\t%s\t%s\t%s", start, end, offset, strchr(line, '/'));
	fclose(maps);
}

static void write_bytes(FILE *out, const void *bytes, size_t size)
{
	for (const unsigned char *byte = bytes; size--; byte++) {
		putc_unlocked("0123456789abcdef"[*byte >> 4], out);
		putc_unlocked("0123456789abcdef"[*byte & 15], out);
	}
}

static void write_sample(FILE *out, const struct sample *sample)
{
	const struct step *access = &sample->access, *interrupted = &sample->interrupted;
	const struct span *span = &sample->span;
	const char *manner = access->is_vector                                    ? "vector"
	                     : interrupted->stack_pointer < access->stack_pointer ? "push"
	                                                                          : "plain";
	fprintf(out, "access\t%" PRIx64 "\t%s\t%" PRIx64 "\t%" PRIx64 "\t%s\t%" PRIx64 "\t%s\t%" PRIx64 "\t",
	        access->instruction, manner, access->address, span->start, span->type,
	        (access->address - span->start) % span->object_size, span->owner, interrupted->instruction);
	write_bytes(out, interrupted->registers, sizeof(interrupted->registers));
	fputc('\t', out);
	write_bytes(out, sample->stack, sample->stack_size);
	fputc('\n', out);
}

static void write_trace(void)
{
	const char *path = getenv("TRACE_FILE");
	FILE *out = path ? fopen(path, "we") : NULL;
	if (!out)
		err(1, "cannot write to $TRACE_FILE");
	write_mappings(out);
	write_pointers(out);
	for (size_t i = 0; i < access_count && i < SAMPLE_LIMIT; i++)
		write_sample(out, &samples[i]);
	if (fclose(out) != 0)
		err(1, "%s", path);
}

bool trace_round(void)
{
	bool wants_more = instruction_count < INSTRUCTION_BUDGET;
	stepping_set(wants_more);
	if (!wants_more)
		write_trace();
	return wants_more;
}
