#include "export/export.h"
#include "query/chains.h"
#include "query/type_names.h"
#include "report/text.h"

#include <inttypes.h>

enum { NO_WORD = UINT32_MAX };

/* A line is a chain of the numbers of its words, which is far shorter than its text. These stand around its frames. */
struct line_ends {
	uint32_t command, field;
};

/* The format has no way to quote its separator. */
static uint32_t word_for(struct interner *words, const char *text)
{
	AUTO_FREE char *word = text_escaped(*text ? text : "[unknown]");
	for (char *separator = word; (separator = strchr(separator, ';'));)
		*separator = ':';
	return intern_bytes(words, word, strlen(word));
}

/* Addresses without a symbol would each be a sliver of their own, so their binary stands for them. */
static uint32_t function_word(struct interner *words, const struct stack_function *function)
{
	if (function->function || function->is_inlined)
		return word_for(words, function->name);
	const char *binary = function->binary ? function->binary->name : "unknown";
	AUTO_FREE char *unnamed = binary[0] == '[' ? string_copy(binary) : string_format("[%s]", binary);
	return word_for(words, unnamed);
}

static uint32_t *frame_words(struct interner *words, const struct stacks *stacks)
{
	AUTO_VEC VEC(uint32_t) of_function = {0};
	VEC_EACH (function, &stacks->functions)
		VEC_PUSH(&of_function, function_word(words, function));
	uint32_t *of_frame = memory_zeroed(stacks->frames.count, sizeof(*of_frame));
	for (size_t i = 0; i < stacks->frames.count; i++)
		of_frame[i] = of_function.items[stacks->frames.items[i].function];
	return of_frame;
}

static struct line_ends ends_of(struct interner *words, const struct place *place, bool with_field)
{
	AUTO_ARENA struct arena arena = {0};
	bool has_field = with_field && attribution_is_typed(place_attribution(place));
	return (struct line_ends){word_for(words, place_thread(place)->comm),
	                          has_field ? word_for(words, attribution_field_label(place_attribution(place), &arena))
	                                    : NO_WORD};
}

static uint32_t word_at_position(const struct found_chain *line, size_t position)
{
	const struct line_ends *ends = line->key;
	if (!position)
		return ends->command;
	return position <= line->nodes.count       ? line->nodes.items[position - 1]
	       : position == line->nodes.count + 1 ? ends->field
	                                           : NO_WORD;
}

static int compare_lines(const void *left, const void *right, void *words)
{
	for (size_t i = 0;; i++) {
		uint32_t a = word_at_position(left, i), b = word_at_position(right, i);
		if (a == NO_WORD || b == NO_WORD)
			return COMPARE(a != NO_WORD, b != NO_WORD);
		if (a != b)
			return strcmp(interned_bytes(words, a, NULL), interned_bytes(words, b, NULL));
	}
}

void export_folded(FILE *out, const struct selected *selected, const struct export_options *options)
{
	CLEANUP(interner_free) struct interner words = {0};
	AUTO_FREE uint32_t *word_of_frame = frame_words(&words, &selected->stacks);
	AUTO_CHAINS struct chain_set lines = {&selected->stacks, word_of_frame, .caller_first = true,
	                                      .key_size = sizeof(struct line_ends)};
	VEC_EACH (slice, &selected->events) {
		for (size_t i = 0; options->events[slice - selected->events.items] && i < slice->tallies.count; i++) {
			struct place place = place_of_tally(selected, &slice->tallies.items[i]);
			struct line_ends ends = ends_of(&words, &place, options->with_fields);
			chains_add(&lines, place.tally, &ends);
		}
	}
	if (lines.found.count)
		qsort_r(lines.found.items, lines.found.count, sizeof(struct found_chain), compare_lines, &words);
	VEC_EACH (line, &lines.found) {
		for (size_t i = 0; word_at_position(line, i) != NO_WORD; i++) {
			fputs_unlocked(interned_bytes(&words, word_at_position(line, i), NULL), out);
			fputc_unlocked(word_at_position(line, i + 1) != NO_WORD ? ';' : ' ', out);
		}
		fprintf(out, "%" PRIu64 "\n", options->by_period ? line->counts.period : line->counts.samples);
	}
}
