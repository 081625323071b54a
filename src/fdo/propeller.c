#include "fdo/propeller.h"

#include "base/intern.h"
#include "fdo/block_graph.h"
#include "fdo/function_names.h"

#include <inttypes.h>

/* Compilers that write an older map read only version 0 of the cluster file. */
enum { FIRST_MAP_VERSION_WITH_IDS = 2 };

/* A run of one function's blocks in the layout, which becomes a section. */
struct cluster {
	uint32_t function;
	uint32_t number; /* Within the function; the entry's is 0. */
	uint32_t start, end;
};

struct propeller_writer {
	const struct block_map *map;
	const struct layout_graph *graph;
	const struct function_name *names;
	const index_vec *blocks;
	enum cluster_encoding encoding;
	VEC(struct cluster) clusters;
	struct function_tally {
		uint32_t later_clusters, blocks;
	} * tallies;
};

static void cut_into_clusters(struct propeller_writer *writer)
{
	for (uint32_t at = 0; at < writer->blocks->count; at++) {
		const struct mapped_block *block = &writer->map->blocks.items[writer->blocks->items[at]];
		struct function_tally *tally = &writer->tallies[block->function];
		if (block->is_entry || !at || VEC_LAST(&writer->clusters)->function != block->function)
			VEC_PUSH(&writer->clusters,
			         (struct cluster){block->function, block->is_entry ? 0 : ++tally->later_clusters, at});
		VEC_LAST(&writer->clusters)->end = at + 1;
		tally->blocks++;
	}
}

/* Every alias, as the compiler may name the section after any. The linker takes each name once, for all functions
 * that have it. */
static void write_symbols(const struct function_name *name, const char *suffix, struct interner *written, FILE *stream)
{
	VEC_EACH (alias, &name->aliases) {
		AUTO_FREE char *symbol = string_format("%s%s", *alias, suffix);
		size_t count = interner_count(written);
		if (intern_bytes(written, symbol, strlen(symbol)) == count)
			fprintf(stream, "%s\n", symbol);
	}
}

static void write_symbol_order(const struct propeller_writer *writer, FILE *stream)
{
	CLEANUP(interner_free) struct interner written = {0};
	VEC_EACH (cluster, &writer->clusters) {
		AUTO_FREE char *part = string_format(".__part.%" PRIu32, cluster->number);
		write_symbols(&writer->names[cluster->function], cluster->number ? part : "", &written, stream);
	}
	VEC_EACH (cluster, &writer->clusters) {
		uint32_t function = cluster->function;
		if (!cluster->number &&
		    writer->tallies[function].blocks < writer->map->functions.items[function].block_count)
			write_symbols(&writer->names[function], ".cold", &written, stream);
	}
}

static void write_function_heading(const struct propeller_writer *writer, uint32_t function, FILE *stream)
{
	const struct function_name *name = &writer->names[function];
	bool is_old = writer->encoding == CLUSTERS_VERSION_0;
	if (name->module && !is_old)
		fprintf(stream, "m %s\n", name->module);
	fputs(is_old ? "!" : "f", stream);
	VEC_EACH (alias, &name->aliases)
		fprintf(stream, "%s%s", !is_old ? " " : alias > name->aliases.items ? "/" : "", *alias);
	if (name->module && is_old)
		fprintf(stream, " M=%s", name->module);
	fputc('\n', stream);
}

/* A comment for each block: its id and count, then those of its successors. `*edge` advances past the function. */
static void write_graph(const struct propeller_writer *writer, const struct mapped_function *function,
                        const struct layout_edge **edge, FILE *stream)
{
	const struct mapped_block *blocks = writer->map->blocks.items;
	const struct layout_edge *end = writer->graph->edges.items + writer->graph->edges.count;
	for (uint32_t block = function->first_block; block < function->first_block + function->block_count; block++) {
		fprintf(stream, "#cfg-prof %" PRIu32 ":%" PRIu64, blocks[block].id,
		        writer->graph->nodes.items[block].weight);
		for (; *edge != end && (*edge)->from <= block; ++*edge)
			if ((*edge)->from == block && !(*edge)->is_call)
				fprintf(stream, " %" PRIu32 ":%" PRIu64, blocks[(*edge)->to].id, (*edge)->weight);
		fputc('\n', stream);
	}
}

static int by_function(const void *left, const void *right)
{
	const struct cluster *a = left, *b = right;
	return a->function != b->function ? COMPARE(a->function, b->function) : COMPARE(a->number, b->number);
}

static void write_clusters(struct propeller_writer *writer, bool is_verbose, FILE *stream)
{
	VEC_SORT(&writer->clusters, by_function);
	if (writer->encoding == CLUSTERS_VERSION_1)
		fputs("v1\n", stream);
	const struct layout_edge *edge = writer->graph->edges.items;
	VEC_EACH (cluster, &writer->clusters) {
		if (!cluster->number)
			write_function_heading(writer, cluster->function, stream);
		fputs(writer->encoding == CLUSTERS_VERSION_0 ? "!!" : "c", stream);
		for (uint32_t at = cluster->start; at < cluster->end; at++)
			fprintf(stream, "%" PRIu32 "%c", writer->map->blocks.items[writer->blocks->items[at]].id,
			        at + 1 < cluster->end ? ' ' : '\n');
		if (is_verbose && cluster->number == writer->tallies[cluster->function].later_clusters)
			write_graph(writer, &writer->map->functions.items[cluster->function], &edge, stream);
	}
}

static struct function_names name_hot_functions(struct image *binary, const struct block_map *map,
                                                const struct layout_graph *graph, bool names_modules,
                                                struct notices *notices)
{
	AUTO_FREE bool *is_hot = memory_zeroed(map->functions.count, sizeof(*is_hot));
	for (size_t i = 0; i < map->blocks.count; i++)
		is_hot[map->blocks.items[i].function] |= graph->nodes.items[i].weight > 0;
	return name_functions(binary, map, is_hot, names_modules, notices);
}

static enum cluster_encoding choose_encoding(const struct propeller_options *options, const struct block_map *map)
{
	if (options->encoding != CLUSTERS_FOR_THE_COMPILER)
		return options->encoding;
	return map->version < FIRST_MAP_VERSION_WITH_IDS ? CLUSTERS_VERSION_0 : CLUSTERS_VERSION_1;
}

static struct block_layout lay_out(const struct block_map *map, const struct layout_graph *graph,
                                   const struct function_names *names, struct block_layout_options options,
                                   struct propeller_result *result)
{
	AUTO_VEC index_vec functions = {0};
	for (uint32_t i = 0; i < names->count; i++)
		if (names->items[i].aliases.count)
			VEC_PUSH(&functions, i);
	struct block_layout layout = lay_out_blocks(map, graph, &functions, &options);
	result->functions = functions.count;
	result->score_before = layout.score_before;
	result->score_after = layout.score_after;
	result->hot_blocks = layout.blocks.count;
	VEC_EACH (function, &functions)
		result->cold_blocks += map->functions.items[*function].block_count;
	result->cold_blocks -= result->hot_blocks;
	return layout;
}

struct error *write_propeller(const struct execution *execution, const struct propeller_options *options,
                              FILE *clusters, FILE *symbol_order, struct notices *notices,
                              struct propeller_result *result)
{
	AUTO_BLOCK_MAP struct block_map map = {0};
	TRY(block_map_read(image_binary(execution->binary), &map));
	*result = (struct propeller_result){.encoding = choose_encoding(options, &map)};
	AUTO_LAYOUT_GRAPH struct layout_graph graph = block_graph_of(&map, execution, &result->described);
	AUTO_FUNCTION_NAMES struct function_names names =
		name_hot_functions(execution->binary, &map, &graph, options->names_modules, notices);

	struct block_layout_options layout_options = options->layout;
	/* Sampled addresses tell which functions are hot, but not which blocks are cold, nor what follows what. */
	if (!execution->has_branches)
		layout_options.keeps_block_order = layout_options.keeps_cold_blocks = true;
	struct block_layout layout = lay_out(&map, &graph, &names, layout_options, result);
	if (!result->functions)
		return NULL;

	AUTO_FREE struct function_tally *tallies = memory_zeroed(map.functions.count, sizeof(*tallies));
	struct propeller_writer writer = {&map,           &graph,           names.items,
	                                  &layout.blocks, result->encoding, .tallies = tallies};
	cut_into_clusters(&writer);
	if (symbol_order)
		write_symbol_order(&writer, symbol_order);
	write_clusters(&writer, options->is_verbose, clusters);
	VEC_FREE(&writer.clusters);
	VEC_FREE(&layout.blocks);
	return NULL;
}
