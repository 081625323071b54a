#include "query/type_stats.h"

#include <stdio.h>

static struct outcome_stat outcome_of(const struct attribution *attribution)
{
	static const char *const texts[ATTRIBUTION_KIND_COUNT] = {
		[ATTRIBUTION_FIELD] = "a field of a struct, class or union",
		[ATTRIBUTION_NO_FIELD] = "a struct, but not which field",
		[ATTRIBUTION_SCALAR] = "data outside any struct",
		[ATTRIBUTION_NO_ACCESS] = "the instruction accesses no memory",
		[ATTRIBUTION_STACK_OPERATION] = "push, pop, call or return",
		[ATTRIBUTION_STACK_CANARY] = "the stack protector",
		[ATTRIBUTION_SPILL] = "a stack slot of no variable",
		[ATTRIBUTION_GOT] = "the global offset table",
		[ATTRIBUTION_CONSTANT_POOL] = "a literal or a jump table",
		[ATTRIBUTION_SYSTEM_CALL] = "the kernel, in a system call",
	};
	enum attribution_kind kind = attribution->kind;
	if (kind == ATTRIBUTION_UNKNOWN)
		return (struct outcome_stat){unknown_reason_key(attribution->reason),
		                             unknown_reason_text(attribution->reason)};
	bool is_good = attribution_is_typed(attribution) || kind == ATTRIBUTION_STACK_OPERATION ||
	               kind == ATTRIBUTION_STACK_CANARY;
	return (struct outcome_stat){attribution_kind_key(kind), texts[kind], is_good};
}

/* An address counts once for each outcome, however many sites it has. */
struct address_outcome {
	struct address_key {
		uint64_t binary;
		uint64_t address;
		const char *outcome;
	} key;
	struct place place;
	uint64_t samples;
};

static void count_address(struct stat_count *count, const struct address_outcome *address)
{
	count->addresses++;
	count->samples += address->samples;
}

static struct outcome_stat *outcome_entry(struct type_stats *stats, struct outcome_stat outcome)
{
	VEC_EACH (known, &stats->outcomes)
		if (strcmp(known->key, outcome.key) == 0)
			return known;
	VEC_PUSH(&stats->outcomes, outcome);
	return VEC_LAST(&stats->outcomes);
}

static struct instruction_stat *instruction_entry(struct type_stats *stats, const char *text)
{
	size_t length = strcspn(text, " \t");
	bool is_prefix = strncmp(text, "lock ", length + 1) == 0 || (strncmp(text, "rep", 3) == 0 && text[length]);
	if (is_prefix)
		length += 1 + strcspn(text + length + 1, " \t");
	struct instruction_stat wanted = {0};
	snprintf(wanted.mnemonic, sizeof(wanted.mnemonic), "%.*s", (int)length, text);
	VEC_EACH (known, &stats->instructions)
		if (strcmp(known->mnemonic, wanted.mnemonic) == 0)
			return known;
	VEC_PUSH(&stats->instructions, wanted);
	return VEC_LAST(&stats->instructions);
}

static void add_address(struct type_stats *stats, const struct profile *profile, const struct address_outcome *address)
{
	const struct site *site = &profile->sites.items[address->place.tally->site];
	struct outcome_stat *outcome = outcome_entry(stats, outcome_of(place_attribution(&address->place)));
	count_address(&outcome->count, address);
	if (site->access.exists && site->instruction) {
		struct instruction_stat *instruction = instruction_entry(stats, site->instruction);
		count_address(outcome->is_good ? &instruction->good : &instruction->bad, address);
	}
}

static int commonest_outcome_first(const void *left, const void *right)
{
	const struct outcome_stat *a = left, *b = right;
	return a->count.samples != b->count.samples ? COMPARE(b->count.samples, a->count.samples)
	                                            : strcmp(a->key, b->key);
}

static int commonest_instruction_first(const void *left, const void *right)
{
	const struct instruction_stat *a = left, *b = right;
	int order = COMPARE(b->good.samples + b->bad.samples, a->good.samples + a->bad.samples);
	return order ? order : strcmp(a->mnemonic, b->mnemonic);
}

struct type_stats type_stats_build(const struct slice *slice)
{
	const struct profile *profile = slice->profile;
	AUTO_TABLE struct table addresses = TABLE_OF(struct address_outcome, key);
	VEC_EACH (tally, &slice->tallies) {
		struct place place = place_of_tally(slice->selected, tally);
		struct address_key key = {place.location->binary, place.location->address.value,
		                          outcome_of(tally_attribution(profile, tally)).key};
		struct address_outcome *address = table_add(&addresses, &key, NULL);
		address->place = place;
		address->samples += tally->counts.samples;
	}
	struct type_stats stats = {0};
	for (size_t i = 0; i < addresses.count; i++)
		add_address(&stats, profile, table_at(&addresses, i));
	VEC_SORT(&stats.outcomes, commonest_outcome_first);
	VEC_SORT(&stats.instructions, commonest_instruction_first);
	return stats;
}

void type_stats_free(struct type_stats *stats)
{
	VEC_FREE(&stats->outcomes);
	VEC_FREE(&stats->instructions);
}
