/* Shows the end-to-end tests how hotfield decodes a binary, as lines of tab-separated fields:
 *   function NAME
 *   block    INDEX SUCCESSORS DOMINATOR LOOP KIND
 *   insn     ADDRESS TEXT FLOW TARGET OPERATIONS ACCESSES
 *   skid     KIND CANDIDATES INTACT_REGISTERS
 * usage: inspect_code BINARY [FUNCTION [SAMPLED_ADDRESS [FLAGS]]] */
#include "code/skid.h"
#include "image/image_set.h"
#include "ir_text.h"

#include <inttypes.h>
#include <stdio.h>

static void show_insn(const struct cfg *cfg, const struct insn *insn)
{
	static const char *const flows[] = {"next", "jump",          "branch", "indirect_jump",
	                                    "call", "indirect_call", "return", "stop"};
	char text[160];
	cfg->isa->format(image_bytes(cfg->image, insn->address), insn->address, text, sizeof(text));
	AUTO_FREE char *ops = ops_text(cfg->isa, &cfg->ops.items[insn->first_op], insn->op_count);
	AUTO_FREE char *accesses =
		accesses_text(cfg->isa, &cfg->accesses.items[insn->first_access], insn->access_count);
	printf("insn\t%" PRIx64 "\t%s\t%s%s\t%" PRIx64 "\t%s\t%s\n", insn->address.value, text,
	       insn->is_tail_call ? "tail_" : "", flows[insn->flow], insn->target.value, ops, accesses);
}

static const char *kind_of(const struct cfg *cfg, uint32_t index)
{
	const struct block *block = &cfg->blocks.items[index];
	if (block->is_padding)
		return "padding";
	if (!cfg_dominates(cfg, 0, index))
		return "unreached";
	return !block->insn_count ? "hub" : block->is_handler ? "handler" : "plain";
}

static void show_function(const struct cfg *cfg)
{
	printf("function\t%s\n", cfg->symbol->name);
	for (uint32_t index = 0; index < cfg->blocks.count; index++) {
		const struct block *block = &cfg->blocks.items[index];
		printf("block\t%u\t", index);
		for (uint32_t i = 0; i < block->successor_count; i++)
			printf("%u ", cfg->edges.items[block->first_successor + i]);
		printf("\t%d\t%d\t%s\n", (int)block->dominator, (int)block->loop, kind_of(cfg, index));
		for (uint32_t i = 0; i < block->insn_count; i++)
			show_insn(cfg, &cfg->insns.items[block->first_insn + i]);
	}
}

static void show_skid(const struct cfg *cfg, const char *address, const char *flags)
{
	static const char *const kinds[] = {"found", "ambiguous", "unknown", "elsewhere", "no_instruction"};
	uint64_t flag_bits = flags ? strtoull(flags, NULL, 16) & skid_flags_mask(cfg->isa->arch) : 0;
	struct skid skid = skid_undo(cfg, (link_addr){strtoull(address, NULL, 16)}, flags ? &flag_bits : NULL);
	printf("skid\t%s\t", kinds[skid.kind]);
	for (uint32_t i = 0; i < skid.count; i++)
		printf("%" PRIx64 " ", cfg->insns.items[skid.candidates[i]].address.value);
	printf("\t%x\n", skid.intact_registers);
}

int main(int argc, char **argv)
{
	struct image_set *images = image_set_new(&(struct image_search){0}, NULL);
	struct image *image = NULL;
	struct error *error = argc > 1 ? image_set_open(images, argv[1], &image) : error_new("no binary was named");
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		exit(EXIT_FAILURE);
	}
	struct symbol_list symbols = image_function_symbols(image);
	VEC_EACH (symbol, &symbols) {
		if ((argc > 2 && strcmp(symbol->name, argv[2]) != 0) || cfg_function_of(image, symbol) != symbol)
			continue;
		struct cfg *cfg = cfg_build(image, symbol);
		if (cfg && argc > 3)
			show_skid(cfg, argv[3], argv[4]);
		else if (cfg)
			show_function(cfg);
		cfg_free(cfg);
	}
	image_set_free(images);
	return EXIT_SUCCESS;
}
