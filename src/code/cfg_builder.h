/* A function's control flow between instructions, before it is cut into blocks. Private to the cfg files. */
#pragma once
#include "code/cfg.h"

/* The first nodes are the instructions, by index; hubs follow. */
struct flow_node {
	uint32_t first_link; /* Or NO_INDEX. */
	bool is_target : 1;  /* A link leads here. */
	bool falls : 1;      /* The next instruction can follow it. */
	bool is_handler : 1, is_padding : 1;
};

struct flow_link {
	uint32_t to, next;
};

struct cfg_builder {
	struct cfg *cfg;
	uint32_t entry;
	bool has_indirect_jumps;
	VEC(struct link_range) parts; /* By rising address. */
	VEC(struct flow_node) nodes;
	VEC(struct flow_link) links;
};

#define EACH_LINK(link, builder, node)                                                                                 \
	for (uint32_t link = (builder)->nodes.items[node].first_link; (link) != NO_INDEX;                              \
	     (link) = (builder)->links.items[link].next)

/* Does nothing where either is NO_INDEX. */
void cfg_link(struct cfg_builder *builder, uint32_t from, uint32_t to);
uint32_t cfg_add_hub(struct cfg_builder *builder);
/* The index of the first instruction at or after the address. */
uint32_t cfg_insn_from(const struct cfg *cfg, uint64_t address);

/* The steps of cfg_build(), in order. */
void cfg_find_parts(struct cfg_builder *builder);
void cfg_see_through_thunk(const struct cfg *cfg, struct lifted *lifted);
void cfg_see_through_descriptor_call(const struct cfg *cfg, struct lifted *call);
void cfg_apply_kernel_tables(struct cfg_builder *builder);
void cfg_link_landing_pads(struct cfg_builder *builder);
void cfg_cut_after_calls(struct cfg_builder *builder);
void cfg_link_indirect_jumps(struct cfg_builder *builder);
void cfg_make_blocks(struct cfg_builder *builder);
/* For the first `reached` blocks, which are in reverse post-order. */
void cfg_find_dominators_and_loops(struct cfg *cfg, uint32_t reached);
