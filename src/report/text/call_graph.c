#include "report/text/call_graph.h"

#include "report/text.h"

#include <inttypes.h>

#define MARGIN "            "
#define COLUMN "          "

struct writer {
	FILE *out;
	const struct call_graph *graph;
	VEC(char) indent;
};

/* The children of one node that are being written. */
struct level {
	const struct call_node *parent;
	size_t next, indent_size;
};

typedef VEC(const struct call_node *) node_list;

struct call_graph call_graph_build(struct histogram *histogram, const struct call_graph_style *style,
                                   const struct workers *workers)
{
	struct call_tree_options options = {
		{style->key, style->children, style->shape != SHAPE_NONE, style->caller_first},
		style->threshold,
		style->shape == SHAPE_FRACTAL};
	return (struct call_graph){*style, call_forest_build(histogram, &options, workers)};
}

void call_graph_free(struct call_graph *graph)
{
	call_forest_free(&graph->forest);
}

static const struct stack_frame *node_frame(const struct call_graph *graph, const struct call_node *node,
                                            uint32_t index)
{
	return &graph->forest.histogram->slice->selected->stacks.frames.items[node->frames.items[index]];
}

static const struct stack_function *node_function(const struct call_graph *graph, const struct call_node *node,
                                                  uint32_t index)
{
	return &graph->forest.histogram->slice->selected->stacks.functions
	                .items[node_frame(graph, node, index)->function];
}

static void write_frame(const struct writer *writer, const struct call_node *node, uint32_t index)
{
	const struct stack_frame *frame = node_frame(writer->graph, node, index);
	const struct stack_function *function = node_function(writer->graph, node, index);
	text_put(writer->out, function->name);
	if (writer->graph->style.key != CALL_KEY_FUNCTION && frame->line.file)
		text_printf(writer->out, " %s:%u", basename(frame->line.file), frame->line.line);
	else if (writer->graph->style.key != CALL_KEY_FUNCTION && frame->location->function != NO_ID)
		fprintf(writer->out, " +0x%" PRIx64,
		        place_offset(&(struct place){writer->graph->forest.histogram->slice->profile, NULL,
		                                     frame->location}));
	if (function->is_inlined)
		fputs(" (inlined)", writer->out);
}

static void write_value(const struct writer *writer, struct sample_counts counts, struct sample_counts whole)
{
	if (writer->graph->style.value == VALUE_PERCENT)
		fprintf(writer->out, "%.2f%%", counts_percent(counts, whole));
	else
		fprintf(writer->out, "%" PRIu64,
		        writer->graph->style.value == VALUE_COUNT ? counts.samples : counts.period);
}

static size_t within_limit(const struct writer *writer, size_t count)
{
	uint32_t limit = writer->graph->style.print_limit;
	return limit && limit < count ? limit : count;
}

static void extend_indent(struct writer *writer, const char *text)
{
	while (*text)
		VEC_PUSH(&writer->indent, *text++);
}

static void write_indent(const struct writer *writer, const char *then)
{
	fwrite(writer->indent.items, 1, writer->indent.count, writer->out);
	fputs(then, writer->out);
}

/* The first frame continues the current line. */
static void write_frames(const struct writer *writer, const struct call_node *node, uint32_t first)
{
	for (uint32_t index = first; index < node->frames.count; index++) {
		if (index > first)
			write_indent(writer, "");
		write_frame(writer, node, index);
		fputc('\n', writer->out);
	}
}

/* In a fractal: the branches that are not shown, unless that is all of them. */
static struct sample_counts remainder_of(const struct writer *writer, const struct call_node *parent)
{
	size_t shown = within_limit(writer, parent->children.count);
	if (writer->graph->style.shape != SHAPE_FRACTAL || !shown)
		return (struct sample_counts){0};
	struct sample_counts rest = counts_without(parent->total, parent->ending);
	for (size_t i = 0; i < shown; i++)
		rest = counts_without(rest, parent->children.items[i].total);
	return rest;
}

static void start_branch(const struct writer *writer, const struct call_node *parent, struct sample_counts counts,
                         bool is_last)
{
	bool is_relative = writer->graph->style.shape == SHAPE_FRACTAL;
	write_indent(writer, is_last ? " --" : "|--");
	write_value(writer, counts,
	            is_relative ? counts_without(parent->total, parent->ending)
	                        : writer->graph->forest.histogram->total);
	fputs("--", writer->out);
}

static void write_branches(struct writer *writer, const struct call_node *root)
{
	AUTO_VEC VEC(struct level) levels = {0};
	VEC_PUSH(&levels, (struct level){root, 0, writer->indent.count});
	while (levels.count && !ferror(writer->out)) {
		struct level *level = VEC_LAST(&levels);
		const struct call_node *parent = level->parent;
		struct sample_counts remainder = remainder_of(writer, parent);
		size_t shown = within_limit(writer, parent->children.count);
		writer->indent.count = level->indent_size;
		if (level->next == shown) {
			if (remainder.samples) {
				start_branch(writer, parent, remainder, true);
				fputs("[...]\n", writer->out);
			}
			levels.count--;
			continue;
		}
		const struct call_node *node = &parent->children.items[level->next++];
		bool is_last = level->next == shown && !remainder.samples;
		write_indent(writer, "|" COLUMN "\n");
		start_branch(writer, parent, node->total, is_last);
		extend_indent(writer, is_last ? " " COLUMN : "|" COLUMN);
		write_frames(writer, node, 0);
		VEC_PUSH(&levels, (struct level){node, 0, writer->indent.count});
	}
}

/* Under a row that starts with its symbol, perf does not repeat that. */
static bool repeats_row(const struct call_graph *graph, const struct call_node *node, uint32_t row)
{
	const struct histogram *histogram = graph->forest.histogram;
	if (histogram->options.keys.items[0] != dimension_named("sym") || graph->style.key != CALL_KEY_FUNCTION)
		return false;
	const struct place *place = &histogram_cell(histogram, histogram_row(histogram, row), 0)->place;
	const struct stack_function *function = node_function(graph, node, 0);
	return place->inlined_name ? place->inlined_name == function->name
	                           : function->function && place_function(place) == function->function;
}

static void write_graph(struct writer *writer, const struct call_node *root, uint32_t row)
{
	const struct call_node *trunk = root->children.items;
	bool has_trunk = root->children.count == 1 && trunk->total.samples == root->total.samples;
	uint32_t first = has_trunk && repeats_row(writer->graph, trunk, row);
	bool shows_trunk = has_trunk && first < trunk->frames.count;
	extend_indent(writer, MARGIN);
	if (shows_trunk) {
		write_indent(writer, "|\n");
		write_indent(writer, "---");
		extend_indent(writer, "   ");
		write_frames(writer, trunk, first);
	}
	const struct call_node *fork = has_trunk ? trunk : root;
	write_branches(writer, fork);
	if (shows_trunk || fork->children.count)
		fputc('\n', writer->out);
}

static int compare_endings(const void *left, const void *right, void *nodes)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	const struct call_node *const *items = nodes;
	int order = counts_compare_falling(items[a]->ending, items[b]->ending);
	return order ? order : COMPARE(a, b);
}

static void write_chain(const struct writer *writer, const struct call_node *last)
{
	const struct call_graph_style *style = &writer->graph->style;
	bool is_folded = style->shape == SHAPE_FOLDED;
	AUTO_VEC node_list nodes = {0};
	for (const struct call_node *node = last; node->parent; node = node->parent)
		VEC_PUSH(&nodes, node);
	fputs(is_folded ? "" : "           ", writer->out);
	write_value(writer, last->ending, writer->graph->forest.histogram->total);
	const char *separator = is_folded ? " " : "\n" MARGIN "    ";
	while (nodes.count--) {
		for (uint32_t index = 0; index < nodes.items[nodes.count]->frames.count; index++) {
			fputs(separator, writer->out);
			write_frame(writer, nodes.items[nodes.count], index);
			if (is_folded)
				separator = style->separator ? style->separator : ";";
		}
	}
	fputs(is_folded ? "\n" : "\n\n", writer->out);
}

static void write_chains(const struct writer *writer, const struct call_node *root)
{
	const struct call_graph *graph = writer->graph;
	AUTO_VEC node_list nodes = {0};
	AUTO_VEC VEC(size_t) ends = {0};
	VEC_PUSH(&nodes, root);
	for (size_t i = 0; i < nodes.count; i++) {
		const struct call_node *node = nodes.items[i];
		VEC_EACH (child, &node->children)
			VEC_PUSH(&nodes, child);
		if (node->ending.samples &&
		    counts_percent(node->ending, graph->forest.histogram->total) >= graph->style.threshold)
			VEC_PUSH(&ends, i);
	}
	if (ends.count)
		qsort_r(ends.items, ends.count, sizeof(size_t), compare_endings, (void *)nodes.items);
	ends.count = within_limit(writer, ends.count);
	VEC_EACH (end, &ends)
		write_chain(writer, nodes.items[*end]);
}

void call_graph_write_row(void *context, FILE *out, uint32_t row)
{
	const struct call_graph *graph = context;
	struct writer writer = {out, graph};
	const struct call_node *root = &graph->forest.roots[row];
	if (graph->style.shape == SHAPE_FLAT || graph->style.shape == SHAPE_FOLDED)
		write_chains(&writer, root);
	else
		write_graph(&writer, root, row);
	VEC_FREE(&writer.indent);
}
