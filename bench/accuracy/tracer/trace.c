/* Keeps the tracked objects, counts the accesses to them and writes the trace. */
#include "trace.h"
#include "stepping.h"

#include <err.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INSTRUCTION_BUDGET = 200000, SPAN_LIMIT = 1 << 17, TALLY_SLOTS = 1 << 19 };

struct span {
	uint64_t start, end, object_size;
	const char *type;
};

struct tally {
	uint64_t instruction, offset, count;
	const char *type;
};

static struct span spans[SPAN_LIMIT]; /* By address; they do not overlap. */
static size_t span_count;
static struct tally tallies[TALLY_SLOTS];
static size_t tally_count;
static volatile uint64_t instruction_count;

static size_t first_span_ending_after(uint64_t address)
{
	size_t low = 0, high = span_count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (spans[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A span without a type only removes. */
static void replace_spans(struct span span)
{
	size_t first = first_span_ending_after(span.start), end = first, added = span.type != NULL;
	while (end < span_count && spans[end].start < span.end)
		end++;
	if (span_count + added > SPAN_LIMIT)
		errx(1, "too many tracked objects");
	memmove(&spans[first + added], &spans[end], (span_count - end) * sizeof(*spans));
	span_count = span_count + added - (end - first);
	if (added)
		spans[first] = span;
}

void trace_track(const char *type, const void *objects, size_t size, size_t count)
{
	bool was_on = stepping_set(false);
	if (size && count)
		replace_spans((struct span){(uintptr_t)objects, (uintptr_t)objects + size * count, size, type});
	stepping_set(was_on);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name): glibc's own. */
void __libc_free(void *block);
void *__libc_realloc(void *block, size_t size);

void free(void *block)
{
	bool was_on = stepping_set(false);
	trace_track(NULL, block, malloc_usable_size(block), 1);
	__libc_free(block);
	stepping_set(was_on);
}

void *realloc(void *block, size_t size)
{
	bool was_on = stepping_set(false);
	trace_track(NULL, block, malloc_usable_size(block), 1);
	void *moved = __libc_realloc(block, size);
	stepping_set(was_on);
	return moved;
}
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */

void trace_instruction(uint64_t instruction, uint64_t address)
{
	instruction_count++;
	const struct span *span = &spans[first_span_ending_after(address)];
	if (span == &spans[span_count] || address < span->start)
		return;
	struct tally key = {instruction, (address - span->start) % span->object_size, 0, span->type};
	uint64_t slot = (key.instruction ^ key.offset << 24 ^ (uintptr_t)key.type << 8) * 0x9e3779b97f4a7c15 >> 40;
	for (;; slot++) {
		struct tally *tally = &tallies[slot % TALLY_SLOTS];
		if (!tally->count) {
			if (++tally_count == TALLY_SLOTS)
				abort();
			*tally = key;
		}
		if (tally->instruction == key.instruction && tally->offset == key.offset && tally->type == key.type) {
			tally->count++;
			return;
		}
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
			fprintf(out, "map %s %s %s %s", start, end, offset, strchr(line, '/'));
	fclose(maps);
}

static void write_trace(void)
{
	const char *path = getenv("TRACE_FILE");
	FILE *out = path ? fopen(path, "we") : NULL;
	if (!out)
		err(1, "cannot write to $TRACE_FILE");
	write_mappings(out);
	for (const struct tally *tally = tallies; tally < tallies + TALLY_SLOTS; tally++)
		if (tally->count)
			fprintf(out, "access %" PRIx64 " %" PRIx64 " %" PRIx64 " %s\n", tally->instruction,
			        tally->count, tally->offset, tally->type);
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
