#include "code/cfg.h"

#include "code/cfg_builder.h"

/* Few functions have shorter instructions on average. */
enum { SHORT_INSN_LENGTH = 3 };

void cfg_link(struct cfg_builder *builder, uint32_t from, uint32_t to)
{
	if (from == NO_INDEX || to == NO_INDEX)
		return;
	VEC_PUSH(&builder->links, (struct flow_link){to, builder->nodes.items[from].first_link});
	builder->nodes.items[from].first_link = (uint32_t)builder->links.count - 1;
	builder->nodes.items[to].is_target = true;
}

uint32_t cfg_add_hub(struct cfg_builder *builder)
{
	VEC_PUSH(&builder->nodes, (struct flow_node){.first_link = NO_INDEX});
	return (uint32_t)builder->nodes.count - 1;
}

uint32_t cfg_insn_from(const struct cfg *cfg, uint64_t address)
{
	const struct insn *before = address ? VEC_FLOOR(&cfg->insns, address, address - 1) : NULL;
	return before ? (uint32_t)(before - cfg->insns.items) + 1 : 0;
}

uint32_t cfg_insn_at(const struct cfg *cfg, link_addr address)
{
	const struct insn *insn = VEC_FLOOR(&cfg->insns, address, address.value);
	return insn && insn->address.value == address.value ? (uint32_t)(insn - cfg->insns.items) : NO_INDEX;
}

static void append_insn(struct cfg *cfg, struct lifted *lifted)
{
	lifted->insn.first_op = (uint32_t)cfg->ops.count;
	lifted->insn.first_access = (uint32_t)cfg->accesses.count;
	VEC_PUSH(&cfg->insns, lifted->insn);
	for (unsigned i = 0; i < lifted->insn.op_count; i++)
		VEC_PUSH(&cfg->ops, lifted->ops[i]);
	for (unsigned i = 0; i < lifted->insn.access_count; i++)
		VEC_PUSH(&cfg->accesses, lifted->accesses[i]);
}

static bool can_fall_through(enum insn_flow flow)
{
	return flow == FLOW_NEXT || flow == FLOW_BRANCH || flow == FLOW_CALL || flow == FLOW_INDIRECT_CALL;
}

static bool is_inside(const struct cfg_builder *builder, link_addr address)
{
	const struct link_range *part = VEC_FLOOR(&builder->parts, start, address.value);
	return part && link_range_has(*part, address);
}

static void decode_part(struct cfg_builder *builder, struct link_range part)
{
	struct cfg *cfg = builder->cfg;
	struct span code = image_bytes(cfg->image, part.start);
	size_t size = part.end.value - part.start.value < code.size ? part.end.value - part.start.value : code.size;
	VEC_RESERVE(&cfg->insns, size / SHORT_INSN_LENGTH);
	VEC_RESERVE(&cfg->ops, size / SHORT_INSN_LENGTH);
	VEC_RESERVE(&builder->nodes, size / SHORT_INSN_LENGTH);
	for (size_t done = 0; done < size;) {
		struct lifted lifted;
		cfg->isa->lift((struct span){code.bytes + done, size - done}, (link_addr){part.start.value + done},
		               &lifted);
		struct insn *insn = &lifted.insn;
		if (insn->target.value && !is_inside(builder, insn->target)) {
			cfg_see_through_thunk(cfg, &lifted);
			insn->is_tail_call = insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH;
		}
		if (insn->flow == FLOW_INDIRECT_CALL)
			cfg_see_through_descriptor_call(cfg, &lifted);
		append_insn(cfg, &lifted);
		builder->has_indirect_jumps |= insn->flow == FLOW_INDIRECT_JUMP;
		done += insn->length;
		VEC_PUSH(&builder->nodes, (struct flow_node){.first_link = NO_INDEX,
		                                             .falls = done < size && can_fall_through(insn->flow)});
	}
}

static void link_direct_jumps(struct cfg_builder *builder)
{
	const struct cfg *cfg = builder->cfg;
	for (uint32_t i = 0; i < cfg->insns.count; i++) {
		const struct insn *insn = &cfg->insns.items[i];
		if (insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH)
			cfg_link(builder, i, cfg_insn_at(cfg, insn->target));
	}
}

static void builder_free(struct cfg_builder *builder)
{
	VEC_FREE(&builder->parts);
	VEC_FREE(&builder->nodes);
	VEC_FREE(&builder->links);
}

struct cfg *cfg_build(struct image *image, const struct symbol *function)
{
	const struct isa *isa = isa_for(image_arch(image));
	if (!isa)
		return NULL;
	struct cfg *cfg = memory_zeroed(1, sizeof(*cfg));
	*cfg = (struct cfg){
		.image = image, .isa = isa, .convention = convention_of(image, function), .symbol = function};
	CLEANUP(builder_free) struct cfg_builder builder = {.cfg = cfg};
	cfg_find_parts(&builder);
	VEC_RESERVE(&cfg->ops, 1);
	VEC_RESERVE(&cfg->accesses, 1);
	VEC_EACH (part, &builder.parts)
		decode_part(&builder, *part);
	builder.entry = cfg_insn_at(cfg, function->range.start);
	if (builder.entry == NO_INDEX) {
		cfg_free(cfg);
		return NULL;
	}
	cfg_apply_kernel_tables(&builder);
	link_direct_jumps(&builder);
	cfg_link_landing_pads(&builder);
	cfg_cut_after_calls(&builder);
	cfg_link_indirect_jumps(&builder);
	cfg_make_blocks(&builder);
	return cfg;
}

void cfg_free(struct cfg *cfg)
{
	if (!cfg)
		return;
	VEC_FREE(&cfg->insns);
	VEC_FREE(&cfg->ops);
	VEC_FREE(&cfg->accesses);
	VEC_FREE(&cfg->blocks);
	VEC_FREE(&cfg->edges);
	VEC_FREE(&cfg->block_of_insn);
	free(cfg);
}
