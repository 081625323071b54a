#include "ingest/listing.h"

#include "image/source_lines.h"
#include "ingest/freeze/freeze.h"
#include "typeflow/typeflow.h"

#include <inttypes.h>

static void name_target(struct listing *listing, const struct cfg *cfg, struct listed_insn *listed)
{
	/* As the bytes have it, where the CFG has seen through a thunk or a patch. */
	struct lifted lifted;
	cfg->isa->lift(image_bytes(cfg->image, listed->address), listed->address, &lifted);
	link_addr target = lifted.insn.target;
	if (lifted.insn.access_count && lifted.accesses[0].address.pc_relative)
		target.value = (uint64_t)lifted.accesses[0].address.constant;
	else if (lifted.insn.op_count && lifted.ops[0].sum.pc_relative && cfg->isa->arch == ARCH_X86_64)
		target.value = (uint64_t)lifted.ops[0].sum.constant;
	if (!target.value)
		return;
	listed->target_is_data = !lifted.insn.target.value;
	const struct symbol *symbol = image_function_symbol(cfg->image, target);
	symbol = symbol ? symbol : image_data_symbol(cfg->image, target);
	if (!symbol)
		return;
	uint64_t offset = target.value - symbol->range.start.value;
	const char *label = image_symbol_label(cfg->image, symbol);
	listed->target = offset ? arena_format(&listing->arena, "%s+%#" PRIx64, label, offset) : label;
}

static struct listed_insn list_insn(struct listing *listing, const struct cfg *cfg, const struct insn *insn)
{
	char text[192];
	cfg->isa->format(image_bytes(cfg->image, insn->address), insn->address, text, sizeof(text));
	struct listed_insn listed = {.address = insn->address, .text = arena_string(&listing->arena, text)};
	const struct symbol *part = image_function_symbol(cfg->image, insn->address);
	if (part && part->range.start.value == insn->address.value)
		listed.part = image_symbol_label(cfg->image, part);
	name_target(listing, cfg, &listed);
	return listed;
}

static void add_type(struct listing *listing, struct function_types *types, uint32_t insn, bool explains)
{
	struct listed_insn *listed = VEC_LAST(&listing->insns);
	struct attribution attribution = function_types_at(types, insn);
	if (attribution.kind == ATTRIBUTION_NO_ACCESS)
		return;
	listed->attribution = arena_copy(&listing->arena, &attribution, 1, sizeof(attribution));
	if (explains && attribution.kind != ATTRIBUTION_STACK_OPERATION) {
		AUTO_FREE char *explanation = function_types_explain(types, insn);
		listed->explanation = arena_string(&listing->arena, explanation);
	}
}

static const char *why_no_code(struct image *image)
{
	if (image_binary_problem(image))
		return image_binary_problem(image)->message;
	if (!image_binary(image))
		return "the code is in no file";
	return isa_for(image_arch(image)) ? "the function's code cannot be read" : "only x86-64 and arm64 are decoded";
}

struct listing listing_build(const struct ingest *ingest, const struct listing_request *request)
{
	struct image *image = ingest_image_of(ingest, request->binary);
	const struct symbol *symbol = image_function_symbol(image, request->function->start);
	struct cfg *cfg = symbol ? cfg_build(image, symbol) : NULL;
	struct function_types *types =
		cfg && request->detail != LISTING_PLAIN ? typeflow_analyse(ingest->typeflow, cfg) : NULL;
	struct listing listing = {.problem = cfg ? NULL : why_no_code(image)};
	const link_addr *sampled = request->sampled, *sampled_end = sampled + request->sampled_count;
	for (uint32_t i = 0; cfg && i < cfg->insns.count; i++) {
		const struct insn *insn = &cfg->insns.items[i];
		for (; sampled < sampled_end && sampled->value <= insn->address.value; sampled++)
			if (sampled->value < insn->address.value)
				VEC_PUSH(&listing.insns, (struct listed_insn){*sampled});
		bool is_sampled = sampled != request->sampled && sampled[-1].value == insn->address.value;
		VEC_PUSH(&listing.insns, list_insn(&listing, cfg, insn));
		if (types && insn->access_count)
			add_type(&listing, types, i,
			         request->detail == LISTING_WITH_EXPLANATIONS ||
			                 (request->detail == LISTING_WITH_EVIDENCE && is_sampled));
	}
	for (; sampled < sampled_end; sampled++)
		VEC_PUSH(&listing.insns, (struct listed_insn){*sampled});
	for (size_t i = 0; i < listing.insns.count; i++)
		listing.insns.items[i].line = image_line_at(image, listing.insns.items[i].address);
	if (types)
		function_types_free(types);
	cfg_free(cfg);
	return listing;
}

void listing_free(struct listing *listing)
{
	VEC_FREE(&listing->insns);
	arena_free(&listing->arena);
}
