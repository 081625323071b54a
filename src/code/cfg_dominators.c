/* Dominators by iteration over the reverse post-order, and the natural loops that they give. */
#include "code/cfg_builder.h"

static uint32_t common_dominator(const struct block *blocks, uint32_t a, uint32_t b)
{
	while (a != b) {
		if (a > b)
			a = blocks[a].dominator;
		else
			b = blocks[b].dominator;
	}
	return a;
}

/* Predecessors rise, so taking them from the last keeps the walks up the tree short where there are thousands. */
static uint32_t dominator_of_predecessors(const struct cfg *cfg, const struct block *block)
{
	uint32_t dominator = NO_INDEX;
	for (uint32_t i = block->predecessor_count; i-- > 0;) {
		uint32_t predecessor = cfg->edges.items[block->first_predecessor + i];
		if (predecessor && cfg->blocks.items[predecessor].dominator == NO_INDEX)
			continue;
		dominator = dominator == NO_INDEX ? predecessor
		                                  : common_dominator(cfg->blocks.items, dominator, predecessor);
	}
	return dominator;
}

static void find_dominators(struct cfg *cfg, uint32_t reached)
{
	for (bool changed = true; changed;) {
		changed = false;
		for (uint32_t block = 1; block < reached; block++) {
			uint32_t dominator = dominator_of_predecessors(cfg, &cfg->blocks.items[block]);
			changed |= dominator != cfg->blocks.items[block].dominator;
			cfg->blocks.items[block].dominator = dominator;
		}
	}
}

/* A block comes after its dominator, so sizes add up backwards and places are handed out forwards. */
static void number_tree(struct block *blocks, uint32_t reached)
{
	AUTO_FREE uint32_t *next_place = memory_zeroed(reached, sizeof(uint32_t));
	for (uint32_t block = reached; block-- > 0;) {
		blocks[block].tree_size++;
		if (block)
			blocks[blocks[block].dominator].tree_size += blocks[block].tree_size;
	}
	blocks[0].tree_order = 0;
	next_place[0] = 1;
	for (uint32_t block = 1; block < reached; block++) {
		blocks[block].tree_order = next_place[blocks[block].dominator];
		next_place[blocks[block].dominator] += blocks[block].tree_size;
		next_place[block] = blocks[block].tree_order + 1;
	}
}

/* The header of the outermost loop found so far around a block, or the block itself. */
static uint32_t outermost(uint32_t *enclosing, uint32_t block)
{
	while (enclosing[block] != block) {
		enclosing[block] = enclosing[enclosing[block]];
		block = enclosing[block];
	}
	return block;
}

/* Walks back from the edges that return to the header, stepping over inner loops as one block. */
static void find_loop(struct cfg *cfg, uint32_t *enclosing, uint32_t header)
{
	AUTO_VEC VEC(uint32_t) work = {0};
	for (uint32_t block = header;; block = work.items[--work.count]) {
		const struct block *own = &cfg->blocks.items[block];
		for (uint32_t i = 0; i < own->predecessor_count; i++) {
			uint32_t predecessor = cfg->edges.items[own->first_predecessor + i];
			if (!cfg_dominates(cfg, header, predecessor))
				continue;
			cfg->blocks.items[header].loop = header;
			uint32_t member = outermost(enclosing, predecessor);
			if (member == header)
				continue;
			enclosing[member] = header;
			if (cfg->blocks.items[member].loop == NO_INDEX)
				cfg->blocks.items[member].loop = header;
			VEC_PUSH(&work, member);
		}
		if (!work.count)
			return;
	}
}

void cfg_find_dominators_and_loops(struct cfg *cfg, uint32_t reached)
{
	find_dominators(cfg, reached);
	number_tree(cfg->blocks.items, reached);
	AUTO_FREE uint32_t *enclosing = memory_zeroed(reached, sizeof(uint32_t));
	for (uint32_t block = 0; block < reached; block++)
		enclosing[block] = block;
	for (uint32_t header = reached; header-- > 0;)
		find_loop(cfg, enclosing, header);
}
