/* From linked instructions to blocks in reverse post-order, with their edges. */
#include "code/cfg_builder.h"

/* A block, in the order of its first node. */
struct draft {
	uint32_t first_node, last_node;
	uint32_t first_successor, successor_count;
	uint32_t next_successor; /* The depth-first walk's place. */
	uint32_t number;         /* Its final index. */
	uint32_t latest_source;  /* To add each edge once. */
	bool is_seen;
};

struct drafts {
	VEC(struct draft) blocks;
	VEC(uint32_t) successors;
	VEC(uint32_t) order;
	uint32_t *block_of_node;
};

static void mark_padding(struct cfg_builder *builder)
{
	struct flow_node *nodes = builder->nodes.items;
	for (uint32_t i = 1; i < builder->cfg->insns.count; i++) {
		nodes[i].is_padding = builder->cfg->insns.items[i].is_filler && !nodes[i].is_target &&
		                      !nodes[i - 1].falls && i != builder->entry;
		nodes[i].falls &= !nodes[i].is_padding;
	}
}

static bool starts_block(const struct cfg_builder *builder, uint32_t node)
{
	if (!node || node >= builder->cfg->insns.count || node == builder->entry)
		return true;
	const struct flow_node *own = &builder->nodes.items[node], *previous = own - 1;
	if (own->is_padding)
		return !previous->is_padding;
	return own->is_target || !previous->falls || previous->first_link != NO_INDEX ||
	       builder->cfg->insns.items[node - 1].flow == FLOW_BRANCH;
}

static void add_successor(struct drafts *drafts, uint32_t block, uint32_t node)
{
	uint32_t successor = drafts->block_of_node[node];
	if (drafts->blocks.items[successor].latest_source == block)
		return;
	drafts->blocks.items[successor].latest_source = block;
	VEC_PUSH(&drafts->successors, successor);
	drafts->blocks.items[block].successor_count++;
}

static void make_drafts(const struct cfg_builder *builder, struct drafts *drafts)
{
	for (uint32_t node = 0; node < builder->nodes.count; node++) {
		if (starts_block(builder, node))
			VEC_PUSH(&drafts->blocks, (struct draft){.first_node = node, .latest_source = NO_INDEX});
		VEC_LAST(&drafts->blocks)->last_node = node;
		drafts->block_of_node[node] = (uint32_t)drafts->blocks.count - 1;
	}
	for (uint32_t block = 0; block < drafts->blocks.count; block++) {
		uint32_t last = drafts->blocks.items[block].last_node;
		drafts->blocks.items[block].first_successor = (uint32_t)drafts->successors.count;
		EACH_LINK (link, builder, last)
			add_successor(drafts, block, builder->links.items[link].to);
		if (builder->nodes.items[last].falls)
			add_successor(drafts, block, last + 1);
	}
}

/* Appends the blocks that `root` is the first to reach, in reverse post-order. */
static void order_from(struct drafts *drafts, uint32_t root)
{
	if (drafts->blocks.items[root].is_seen)
		return;
	AUTO_VEC VEC(uint32_t) stack = {0};
	size_t first = drafts->order.count;
	drafts->blocks.items[root].is_seen = true;
	VEC_PUSH(&stack, root);
	while (stack.count) {
		struct draft *block = &drafts->blocks.items[*VEC_LAST(&stack)];
		if (block->next_successor == block->successor_count) {
			VEC_PUSH(&drafts->order, stack.items[--stack.count]);
			continue;
		}
		uint32_t successor = drafts->successors.items[block->first_successor + block->next_successor++];
		if (!drafts->blocks.items[successor].is_seen)
			VEC_PUSH(&stack, successor);
		drafts->blocks.items[successor].is_seen = true;
	}
	for (size_t i = first; i < drafts->order.count; i++)
		drafts->blocks.items[drafts->order.items[i]].number = (uint32_t)(first + drafts->order.count - 1 - i);
}

static void publish_block(const struct cfg_builder *builder, const struct drafts *drafts, const struct draft *draft)
{
	struct cfg *cfg = builder->cfg;
	bool is_hub = draft->first_node >= cfg->insns.count;
	cfg->blocks.items[draft->number] = (struct block){
		.first_insn = is_hub ? 0 : draft->first_node,
		.insn_count = is_hub ? 0 : draft->last_node - draft->first_node + 1,
		.first_successor = (uint32_t)cfg->edges.count,
		.successor_count = draft->successor_count,
		.dominator = NO_INDEX,
		.loop = NO_INDEX,
		.tree_order = NO_INDEX,
		.is_padding = builder->nodes.items[draft->first_node].is_padding,
		.is_handler = builder->nodes.items[draft->first_node].is_handler,
	};
	for (uint32_t i = 0; i < draft->successor_count; i++)
		VEC_PUSH(&cfg->edges,
		         drafts->blocks.items[drafts->successors.items[draft->first_successor + i]].number);
	for (uint32_t node = draft->first_node; !is_hub && node <= draft->last_node; node++)
		VEC_PUSH(&cfg->block_of_insn, draft->number);
}

static void add_predecessors(struct cfg *cfg)
{
	struct block *blocks = cfg->blocks.items;
	VEC_EACH (successor, &cfg->edges)
		blocks[*successor].predecessor_count++;
	VEC_RESERVE(&cfg->edges, cfg->edges.count);
	VEC_EACH (block, &cfg->blocks) {
		block->first_predecessor = (uint32_t)cfg->edges.count;
		cfg->edges.count += block->predecessor_count;
		block->predecessor_count = 0;
	}
	for (uint32_t block = 0; block < cfg->blocks.count; block++) {
		for (uint32_t i = 0; i < blocks[block].successor_count; i++) {
			struct block *successor = &blocks[cfg->edges.items[blocks[block].first_successor + i]];
			cfg->edges.items[successor->first_predecessor + successor->predecessor_count++] = block;
		}
	}
}

void cfg_make_blocks(struct cfg_builder *builder)
{
	struct cfg *cfg = builder->cfg;
	AUTO_FREE uint32_t *block_of_node = memory_zeroed(builder->nodes.count, sizeof(uint32_t));
	struct drafts drafts = {.block_of_node = block_of_node};
	mark_padding(builder);
	make_drafts(builder, &drafts);
	order_from(&drafts, block_of_node[builder->entry]);
	uint32_t reached = (uint32_t)drafts.order.count;
	for (uint32_t block = 0; block < drafts.blocks.count; block++)
		order_from(&drafts, block);
	VEC_RESERVE(&cfg->blocks, drafts.blocks.count);
	cfg->blocks.count = drafts.blocks.count;
	VEC_EACH (draft, &drafts.blocks)
		publish_block(builder, &drafts, draft);
	add_predecessors(cfg);
	cfg_find_dominators_and_loops(cfg, reached);
	VEC_FREE(&drafts.blocks);
	VEC_FREE(&drafts.successors);
	VEC_FREE(&drafts.order);
}
