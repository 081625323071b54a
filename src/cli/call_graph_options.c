#include "cli/call_graph_options.h"

#include "base/compare_text.h"

#include <ctype.h>

#define DEFAULT_THRESHOLD 0.5

/* The first words of each kind are in the order of their enums. */
enum { FIRST_SHAPE = 0, FIRST_VALUE = 5, FIRST_KEY = 8, WORD_CALLER = 11, WORD_CALLEE };
static const char *const call_graph_words[] = {"graph", "fractal",  "flat",    "folded",  "none",   "percent", "period",
                                               "count", "function", "address", "srcline", "caller", "callee",  NULL};

const struct command_option frame_options_group[] = {
	{"no-inline", 0, OPTION_FLAG, offsetof(struct frame_settings, no_inline), NULL,
         "leave out inlined frames, so that no DWARF is read for them"},
	{"max-stack", 0, OPTION_COUNT, offsetof(struct frame_settings, max_stack), "N",
         "keep the innermost N frames of each stack, not counting inlined ones (default: all)"},
	{0},
};

const struct command_option call_graph_options_group[] = {
	{"call-graph", 'g', OPTION_OPTIONAL, offsetof(struct call_graph_settings, call_graph), "WORDS",
         "how to show call trees: graph, fractal, flat, folded or none; a threshold in percent (default 0.5), then a "
         "limit on branches; caller or callee; function, address or srcline; percent, period or count",
         call_graph_words},
	{"inverted", 'G', OPTION_FLAG, offsetof(struct call_graph_settings, inverted), NULL, "the same as -g caller"},
	{"no-children", 0, OPTION_FLAG, offsetof(struct call_graph_settings, no_children), NULL,
         "leave out the Children column and the rows of callers"},
	{.kind = OPTION_GROUP, .offset = offsetof(struct call_graph_settings, frames), .group = frame_options_group},
	{0},
};

struct stack_options stack_options_from(const struct frame_settings *settings)
{
	return (struct stack_options){.inlines = !settings->no_inline,
	                              .max_depth =
	                                      settings->max_stack <= UINT32_MAX ? (uint32_t)settings->max_stack : 0};
}

/* As in perf, the start of a word will do. */
static struct error *apply_word(struct invocation *invocation, const char *word, struct call_graph_style *style)
{
	size_t found = 0, matches = 0;
	for (size_t i = 0; call_graph_words[i]; i++)
		if (starts_with(call_graph_words[i], word) && !matches++)
			found = i;
	if (matches != 1)
		return unknown_word_error(invocation, "call-graph word", word, call_graph_words);
	if (found >= WORD_CALLER)
		style->caller_first = found == WORD_CALLER;
	else if (found >= FIRST_KEY)
		style->key = (enum call_key)(found - FIRST_KEY);
	else if (found >= FIRST_VALUE)
		style->value = (enum call_graph_value)(found - FIRST_VALUE);
	else
		style->shape = (enum call_graph_shape)(found - FIRST_SHAPE);
	return NULL;
}

static struct error *apply_number(struct invocation *invocation, const char *word, unsigned earlier_numbers,
                                  struct call_graph_style *style)
{
	char *end;
	double number = strtod(word, &end);
	if (earlier_numbers == 0 && (!*end || strcmp(end, "%") == 0) && number <= 100)
		style->threshold = number;
	else if (earlier_numbers == 1 && !*end && number <= UINT32_MAX && number == (uint32_t)number)
		style->print_limit = (uint32_t)number;
	else
		return usage_error(invocation,
		                   "-g takes a threshold from 0 to 100 and then a whole limit on branches, not '%s'",
		                   word);
	return NULL;
}

struct error *call_graph_style_from(struct invocation *invocation, const struct call_graph_settings *settings,
                                    double percent_limit, struct call_graph_style *style)
{
	*style = (struct call_graph_style){.children = !settings->no_children,
	                                   .caller_first = !settings->no_children || settings->inverted,
	                                   .threshold = percent_limit > 0 ? percent_limit : DEFAULT_THRESHOLD};
	AUTO_FREE char *words = string_copy(settings->call_graph ? settings->call_graph : "");
	unsigned numbers = 0;
	char *rest;
	for (char *word = strtok_r(words, ", \t\r\n", &rest); word; word = strtok_r(NULL, ", \t\r\n", &rest)) {
		bool is_number = isdigit((unsigned char)word[0]) || word[0] == '.';
		TRY(is_number ? apply_number(invocation, word, numbers++, style) : apply_word(invocation, word, style));
	}
	return NULL;
}
