/* perf's options for stacks and call trees. */
#pragma once
#include "cli/command.h"
#include "report/text/call_graph.h"

struct frame_settings {
	bool no_inline;
	uint64_t max_stack;
};

struct call_graph_settings {
	struct frame_settings frames;
	const char *call_graph;
	bool no_children, inverted;
};

/* --no-inline and --max-stack, over a struct frame_settings. */
extern const struct command_option frame_options_group[];
/* Those and -g, -G and --children, over a struct call_graph_settings. */
extern const struct command_option call_graph_options_group[];

struct stack_options stack_options_from(const struct frame_settings *settings);
/* `percent_limit` is also the threshold where -g gives none and it is not 0. */
MUST_CHECK struct error *call_graph_style_from(struct invocation *invocation,
                                               const struct call_graph_settings *settings, double percent_limit,
                                               struct call_graph_style *style);
