/* One function, decoded and lifted, with its control flow. */
#pragma once
#include "base/vec.h"
#include "code/convention.h"
#include "image/image.h"
#include "isa/isa.h"

enum { NO_INDEX = UINT32_MAX };
/* The most bytes of code in one function. */
enum { CFG_CODE_LIMIT = 4 << 20 };

/* A call ends a block only where it does not return or may land in an exception handler; in the kernel, so does
 * an instruction that has a fix-up for faults. A block without
 * instructions is a hub that joins many indirect jumps to their many targets. */
struct block {
	uint32_t first_insn, insn_count;
	uint32_t first_successor, successor_count; /* In cfg->edges. */
	uint32_t first_predecessor, predecessor_count;
	uint32_t dominator; /* The immediate one; NO_INDEX for the entry and for blocks that it does not reach. */
	uint32_t loop;      /* The header of the innermost loop around it, or NO_INDEX. */
	/* The blocks that it dominates have a `tree_order` from its own to just below that plus `tree_size`. */
	uint32_t tree_order, tree_size;
	bool is_padding; /* Unreachable no-ops and traps; it has no edges. */
	bool is_handler; /* A landing pad, which the unwinder enters from the middle of a call. */
};

struct cfg {
	struct image *image;
	const struct isa *isa;
	const struct convention *convention;
	const struct symbol *symbol; /* The part that holds the entry. */
	VEC(struct insn) insns;      /* Every part, .cold too, by rising address. */
	VEC(struct ir_op) ops;
	VEC(struct ir_access) accesses;
	/* The entry first, then reverse post-order, then blocks that the entry is not known to reach. */
	VEC(struct block) blocks;
	VEC(uint32_t) edges;
	VEC(uint32_t) block_of_insn;
};

/* The symbol of the function that `part` belongs to: for "f.cold", that of "f"; else `part`. */
const struct symbol *cfg_function_of(struct image *image, const struct symbol *part);
/* Not cached: the caller frees it. NULL where the code cannot be read or is too large, or the architecture is not
 * supported. */
struct cfg *cfg_build(struct image *image, const struct symbol *function);
void cfg_free(struct cfg *cfg);
/* The index of the instruction that starts at `address`, or NO_INDEX. */
uint32_t cfg_insn_at(const struct cfg *cfg, link_addr address);
/* In constant time. A block dominates itself. */
static inline bool cfg_dominates(const struct cfg *cfg, uint32_t block, uint32_t other)
{
	const struct block *outer = &cfg->blocks.items[block];
	return block == other || cfg->blocks.items[other].tree_order - outer->tree_order < outer->tree_size;
}
