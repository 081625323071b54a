#include "export/export.h"
#include "query/sort_key.h"
#include "report/text.h"

#include <inttypes.h>

enum { NO_WORD = UINT32_MAX };

struct folded_line {
	const uint32_t *words;
	size_t word_count;
	uint64_t value;
};

/* A line is interned as the numbers of its words, which is far shorter than its text. */
struct folder {
	const struct profile *profile;
	struct interner words, lines;
	uint32_t *word_of_function;
	VEC(uint32_t) line;
	VEC(struct folded_line) folded;
};

/* The format has no way to quote its separator. */
static uint32_t word_for(struct folder *folder, const char *text)
{
	AUTO_FREE char *word = text_escaped(*text ? text : "[unknown]");
	for (char *separator = word; (separator = strchr(separator, ';'));)
		*separator = ':';
	return intern_bytes(&folder->words, word, strlen(word));
}

/* Addresses without a symbol would each be a sliver of their own, so their binary stands for them. */
static uint32_t function_word(struct folder *folder, uint32_t index)
{
	const struct stack_function *function = &folder->profile->stacks.functions.items[index];
	if (folder->word_of_function[index] != NO_WORD)
		return folder->word_of_function[index];
	const char *binary = function->image ? image_name(function->image) : "unknown";
	AUTO_FREE char *unnamed = binary[0] == '[' ? string_copy(binary) : string_format("[%s]", binary);
	return folder->word_of_function[index] =
	               word_for(folder, function->symbol || function->is_inlined ? function->name : unnamed);
}

static uint32_t field_word(struct folder *folder, const struct tally *tally)
{
	AUTO_ARENA struct arena arena = {0};
	return word_for(folder, sort_key_label(SORT_TYPE_OFFSET, folder->profile, &(struct place){tally}, &arena));
}

static void fold(struct folder *folder, const struct tally *tally, const struct export_options *options)
{
	const struct profile *profile = folder->profile;
	const struct stack *stack = &profile->stacks.list.items[tally->stack];
	folder->line.count = 0;
	VEC_PUSH(&folder->line, word_for(folder, profile->threads.items[tally->thread].comm));
	for (uint32_t level = stack->depth; level--;)
		VEC_PUSH(&folder->line,
		         function_word(folder, stack_frame_at(&profile->stacks, stack, level)->function));
	if (options->with_fields && attribution_is_typed(tally_attribution(profile, tally)))
		VEC_PUSH(&folder->line, field_word(folder, tally));
	uint32_t id = intern_bytes(&folder->lines, folder->line.items, folder->line.count * sizeof(uint32_t));
	if (id == folder->folded.count)
		VEC_PUSH(&folder->folded,
		         (struct folded_line){interned_bytes(&folder->lines, id, NULL), folder->line.count});
	folder->folded.items[id].value += options->by_period ? tally->counts.period : tally->counts.samples;
}

static int compare_lines(const void *left, const void *right, void *words)
{
	const struct folded_line *a = left, *b = right;
	for (size_t i = 0; i < a->word_count && i < b->word_count; i++)
		if (a->words[i] != b->words[i])
			return strcmp(interned_bytes(words, a->words[i], NULL),
			              interned_bytes(words, b->words[i], NULL));
	return COMPARE(a->word_count, b->word_count);
}

void export_folded(FILE *out, const struct profile *profile, const struct export_options *options)
{
	AUTO_FREE uint32_t *word_of_function = memory_zeroed(profile->stacks.functions.count, sizeof(uint32_t));
	memset(word_of_function, 0xff, profile->stacks.functions.count * sizeof(uint32_t));
	struct folder folder = {profile, .word_of_function = word_of_function};
	VEC_EACH (tally, &profile->tallies)
		if (options->events[tally->event])
			fold(&folder, tally, options);
	if (folder.folded.count)
		qsort_r(folder.folded.items, folder.folded.count, sizeof(struct folded_line), compare_lines,
		        &folder.words);
	VEC_EACH (line, &folder.folded) {
		for (size_t i = 0; i < line->word_count; i++) {
			fputs_unlocked(interned_bytes(&folder.words, line->words[i], NULL), out);
			fputc_unlocked(i + 1 < line->word_count ? ';' : ' ', out);
		}
		fprintf(out, "%" PRIu64 "\n", line->value);
	}
	interner_free(&folder.words);
	interner_free(&folder.lines);
	VEC_FREE(&folder.line);
	VEC_FREE(&folder.folded);
}
