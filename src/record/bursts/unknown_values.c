#include "record/bursts/unknown_values.h"

enum { WORD_SIZE = 8 };

struct word {
	uint64_t number;
	bool is_unknown;
};

void unknown_values_start(struct unknown_values *unknown)
{
	table_free(&unknown->words);
	unknown->words = TABLE_OF(struct word, number);
	/* x87's stack is empty at nearly every moment, and the CPU tells when it was not: see host_cpu.h. */
	unknown->registers = register_run(SET_MASKS, SET_END - SET_MASKS);
	unknown->known_under_mask = 0;
	unknown->stores.count = 0;
	unknown->has_loaded_unknown = unknown->has_loaded_own_store = false;
}

void unknown_values_free(struct unknown_values *unknown)
{
	table_free(&unknown->words);
	VEC_FREE(&unknown->stores);
}

void unknown_values_note_load(struct unknown_values *unknown, uint64_t address, uint64_t size)
{
	VEC_EACH (store, &unknown->stores)
		unknown->has_loaded_own_store |=
			address < store->address + store->size && store->address < address + size;
	for (uint64_t number = address / WORD_SIZE;
	     unknown->words.count && size && number <= (address + size - 1) / WORD_SIZE; number++) {
		const struct word *word = table_find(&unknown->words, &number);
		unknown->has_loaded_unknown |= word && word->is_unknown;
	}
}

void unknown_values_note_store(struct unknown_values *unknown, uint64_t address, uint64_t size)
{
	VEC_PUSH(&unknown->stores, (struct stored_bytes){address, size});
}

static void mark_words(struct table *words, struct stored_bytes store, bool is_unknown)
{
	uint64_t end = store.address + store.size;
	for (uint64_t number = store.address / WORD_SIZE; number <= (end - 1) / WORD_SIZE; number++) {
		bool is_whole = number * WORD_SIZE >= store.address && (number + 1) * WORD_SIZE <= end;
		struct word *word = is_unknown ? table_add(words, &number, NULL) : table_find(words, &number);
		if (word && (is_unknown || is_whole))
			word->is_unknown = is_unknown;
	}
}

/* Returns the registers that matter of those that it reads. */
static register_set follow_lanes(struct unknown_values *unknown, const struct instruction_effect *effect,
                                 bool loads_unknown)
{
	bool has_same_mask = effect->lanes == COMPARES_MASKED_BYTES && effect->lane_mask == unknown->mask;
	register_set reads = effect->reads & ~(has_same_mask ? unknown->known_under_mask : 0);
	if (effect->writes & (unknown->known_under_mask | register_run(unknown->mask, 1)))
		unknown->known_under_mask = 0;
	if (effect->lanes == LOADS_MASKED_BYTES && !loads_unknown && !(reads & ~effect->writes & unknown->registers)) {
		unknown->known_under_mask = effect->writes;
		unknown->mask = effect->lane_mask;
	}
	return reads;
}

bool unknown_values_follow(struct unknown_values *unknown, const struct instruction_effect *effects, size_t count)
{
	bool has_stored_unknown = false;
	for (const struct instruction_effect *effect = effects; effect < effects + count; effect++) {
		bool loads_unknown =
			unknown->has_loaded_unknown || (has_stored_unknown && unknown->has_loaded_own_store);
		register_set reads = effect->lanes || unknown->known_under_mask
		                             ? follow_lanes(unknown, effect, loads_unknown)
		                             : effect->reads;
		bool is_unknown = (reads & unknown->registers) || (effect->loads && loads_unknown);
		if ((effect->addresses & unknown->registers) || (effect->steers && is_unknown))
			return false;
		unknown->registers = (unknown->registers & ~effect->overwrites) | (is_unknown ? effect->writes : 0);
		has_stored_unknown |= effect->stores && is_unknown;
	}
	if (has_stored_unknown || unknown->words.count)
		VEC_EACH (store, &unknown->stores) {
			bool is_return_address =
				count && effects[count - 1].is_call && store == VEC_LAST(&unknown->stores);
			mark_words(&unknown->words, *store, has_stored_unknown && !is_return_address);
		}
	unknown->stores.count = 0;
	unknown->has_loaded_unknown = unknown->has_loaded_own_store = false;
	return true;
}
