/* Follows just enough of a function's values along one path to read its jump tables. Private to the cfg files.
 * One path will do because a table's address is the same on all, and an index is never taken for a constant. */
#pragma once
#include "code/cfg.h"

enum { REMEMBERED_WORD_LIMIT = 6 };

struct path_value {
	enum {
		PATH_OPAQUE,  /* Some number, which `id` names, plus `offset`. */
		PATH_ADDRESS, /* `offset` */
		PATH_SCALED,  /* `offset` + an index * `scale` */
		PATH_ENTRY,   /* `offset` + `scale` * an entry of `width` bytes from `table` */
	} kind : 8;
	uint8_t width, scale;
	bool is_signed : 1;
	bool has_crossed_join : 1; /* Other paths may bring an entry of another table. */
	uint32_t count;            /* How many values the number or index can take; 0 where that is not known. */
	uint64_t offset;
	union {
		uint64_t id, table;
	};
};

struct remembered_word {
	uint64_t place; /* A hash of its address; 0 where the item is free. */
	struct path_value value;
};

struct path_state {
	struct path_value registers[IR_REGISTER_LIMIT];
	/* The latest first. Spilled addresses are apart, since they must last much longer. */
	struct remembered_word numbers[REMEMBERED_WORD_LIMIT], addresses[REMEMBERED_WORD_LIMIT];
	/* What the flags tell of, where `compared_with` is not 0. */
	struct path_value compared;
	uint64_t compared_with;
	struct path_value destination; /* Of the latest indirect jump. */
};

void path_start(struct path_state *state);
void path_step(struct path_state *state, const struct cfg *cfg, uint32_t insn);
/* Learns from a branch that went the way of `condition`. */
void path_assume(struct path_state *state, enum condition condition);
/* Forgets what other paths to the same place may contradict. */
void path_join(struct path_state *state);
bool path_stack_is_as_at_entry(const struct path_state *state, const struct isa *isa);
