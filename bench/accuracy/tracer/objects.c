#include "objects.h"
#include "stepping.h"
#include "trace.h"

#include <err.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum { SPAN_LIMIT = 1 << 17, POINTER_SLOTS = 1 << 18, WIDEST_ACCESS = 64 };
/* Programs keep tags in the bits above these. */
static const uint64_t address_bits = ((uint64_t)1 << 48) - 1;

struct pointer {
	uint64_t holder, offset, target;
	const char *holder_type, *target_type;
};

static struct span spans[SPAN_LIMIT]; /* By address; they do not overlap. */
static size_t span_count;
static struct pointer pointers[POINTER_SLOTS];
static size_t pointer_count;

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

const struct span *span_at(uint64_t address)
{
	const struct span *span = &spans[first_span_ending_after(address)];
	return span < &spans[span_count] && address >= span->start ? span : NULL;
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

void trace_track_owned(const char *type, const void *objects, size_t size, size_t count, const char *owner)
{
	bool was_on = stepping_set(false);
	if (size && count)
		replace_spans((struct span){(uintptr_t)objects, (uintptr_t)objects + size * count, size, type, owner});
	stepping_set(was_on);
}

void trace_track(const char *type, const void *objects, size_t size, size_t count)
{
	trace_track_owned(type, objects, size, count, "");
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

static void note_pointer(const struct span *holder, uint64_t at, const struct span *target)
{
	if (!target)
		return;
	struct pointer key = {holder->start, (at - holder->start) % holder->object_size, target->start, holder->type,
	                      target->type};
	for (uint64_t slot = (key.holder ^ key.offset << 40 ^ key.target << 16) * 0x9e3779b97f4a7c15 >> 40;; slot++) {
		struct pointer *pointer = &pointers[slot % POINTER_SLOTS];
		if (!pointer->holder) {
			if (++pointer_count == POINTER_SLOTS)
				abort();
			*pointer = key;
		}
		if (memcmp(pointer, &key, sizeof(key)) == 0)
			return;
	}
}

void note_pointers_at(uint64_t address)
{
	const struct span *holder = span_at(address);
	uint64_t value;
	for (uint64_t at = address & -sizeof(value);
	     holder && at < address + WIDEST_ACCESS && at + sizeof(value) <= holder->end; at += sizeof(value)) {
		if (at < holder->start)
			continue;
		memcpy(&value, (const void *)at, sizeof(value));
		value &= address_bits;
		/* A pointer may lie just past the end of its array. */
		note_pointer(holder, at, span_at(value) ? span_at(value) : span_at(value - 1));
	}
}

void write_pointers(FILE *out)
{
	for (const struct pointer *pointer = pointers; pointer < pointers + POINTER_SLOTS; pointer++)
		if (pointer->holder)
			fprintf(out, "pointer\t%" PRIx64 "\t%s\t%" PRIx64 "\t%" PRIx64 "\t%s\n", pointer->holder,
			        pointer->holder_type, pointer->offset, pointer->target, pointer->target_type);
}
