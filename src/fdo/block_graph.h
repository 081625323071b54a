/* The weighted control-flow graphs of all mapped functions, and the calls between them. */
#pragma once
#include "fdo/block_map.h"
#include "fdo/code_layout.h"
#include "fdo/execution.h"

/* Node n is block n of the map. The edges are sorted by their source; returns are left out, as no layout helps them.
 * `described` becomes the weight of the instructions that lie in blocks. */
struct layout_graph block_graph_of(const struct block_map *map, const struct execution *execution, double *described);
