#include "fdo/source_profile.h"

#include "base/compare_text.h"

struct function_entry {
	struct function_key {
		const struct function_counts *caller;
		const char *name;
		struct source_position call_site;
	} key;
	struct function_counts *function;
};

struct position_entry {
	struct position_key {
		const struct function_counts *function;
		struct source_position position;
	} key;
	struct position_count *counted;
};

struct target_entry {
	struct target_key {
		const struct position_count *site;
		const char *name;
	} key;
	size_t index;
};

struct name_entry {
	const char *name;
	uint32_t number;
};

struct source_profile source_profile_empty(void)
{
	return (struct source_profile){.function_index = TABLE_OF(struct function_entry, key),
	                               .position_index = TABLE_OF(struct position_entry, key),
	                               .target_index = TABLE_OF(struct target_entry, key)};
}

void source_profile_free(struct source_profile *profile)
{
	for (size_t i = 0; i < profile->function_index.count; i++) {
		struct function_entry *entry = table_at(&profile->function_index, i);
		VEC_EACH (counted, &entry->function->body)
			VEC_FREE(&(*counted)->targets);
		VEC_FREE(&entry->function->body);
		VEC_FREE(&entry->function->inlined);
	}
	VEC_FREE(&profile->functions);
	VEC_FREE(&profile->symbol_list);
	table_free(&profile->function_index);
	table_free(&profile->position_index);
	table_free(&profile->target_index);
	interner_free(&profile->names);
	arena_free(&profile->arena);
}

const char *source_profile_name(struct source_profile *profile, const char *name, size_t length)
{
	AUTO_FREE char *plain = memory_zeroed(length + 1, 1);
	for (size_t i = 0; i < length; i++)
		plain[i] = (char)((uint8_t)name[i] < ' ' || name[i] == '\x7f' ? '?' : name[i]);
	return intern_string(&profile->names, plain);
}

struct function_counts *source_profile_function(struct source_profile *profile, struct function_counts *caller,
                                                struct source_position call_site, const char *name)
{
	struct function_entry *entry =
		table_add(&profile->function_index, &(struct function_key){caller, name, call_site}, NULL);
	if (!entry->function) {
		entry->function = ARENA_NEW(&profile->arena, struct function_counts, 1);
		*entry->function = (struct function_counts){.name = name, .caller = caller, .call_site = call_site};
		VEC_PUSH(caller ? &caller->inlined : &profile->functions, entry->function);
	}
	return entry->function;
}

struct position_count *source_profile_position(struct source_profile *profile, struct function_counts *function,
                                               struct source_position position)
{
	struct position_entry *entry =
		table_add(&profile->position_index, &(struct position_key){function, position}, NULL);
	if (!entry->counted) {
		entry->counted = ARENA_NEW(&profile->arena, struct position_count, 1);
		entry->counted->position = position;
		VEC_PUSH(&function->body, entry->counted);
	}
	return entry->counted;
}

void source_profile_add_call(struct source_profile *profile, struct position_count *site, const char *target,
                             uint64_t count)
{
	bool added;
	struct target_entry *entry = table_add(&profile->target_index, &(struct target_key){site, target}, &added);
	if (added) {
		entry->index = site->targets.count;
		VEC_PUSH(&site->targets, (struct call_target){.name = target});
	}
	site->targets.items[entry->index].count += count;
}

static int compare_positions(struct source_position a, struct source_position b)
{
	return a.line != b.line ? COMPARE(a.line, b.line) : COMPARE(a.discriminator, b.discriminator);
}

static int by_position(const void *left, const void *right)
{
	const struct position_count *const *a = left, *const *b = right;
	return compare_positions((*a)->position, (*b)->position);
}

static int by_call_site(const void *left, const void *right)
{
	const struct function_counts *const *a = left, *const *b = right;
	int order = compare_positions((*a)->call_site, (*b)->call_site);
	return order ? order : strcmp((*a)->name, (*b)->name);
}

static int by_falling_total(const void *left, const void *right)
{
	const struct function_counts *const *a = left, *const *b = right;
	return (*a)->total != (*b)->total ? COMPARE((*b)->total, (*a)->total) : strcmp((*a)->name, (*b)->name);
}

static int by_falling_calls(const void *left, const void *right)
{
	const struct call_target *a = left, *b = right;
	return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->name, b->name);
}

static void finish_function(struct function_counts *function)
{
	VEC_SORT(&function->body, by_position);
	VEC_EACH (counted, &function->body) {
		/* The oldest branch of a stack ends no known range, and copies of a call share a position. */
		uint64_t calls = 0;
		VEC_EACH (target, &(*counted)->targets)
			calls += target->count;
		if (calls > (*counted)->count)
			(*counted)->count = calls;
		VEC_SORT(&(*counted)->targets, by_falling_calls);
	}
	VEC_SORT(&function->inlined, by_call_site);
	VEC_EACH (callee, &function->inlined) {
		finish_function(*callee);
		function->total += (*callee)->total;
	}
}

void source_profile_finish(struct source_profile *profile, double least_share)
{
	double total = 0;
	VEC_EACH (function, &profile->functions) {
		finish_function(*function);
		total += (double)(*function)->total;
	}
	size_t kept = 0;
	VEC_EACH (function, &profile->functions)
		if (((*function)->total || (*function)->entries) && (double)(*function)->total >= least_share * total)
			profile->functions.items[kept++] = *function;
	profile->functions.count = kept;
	VEC_SORT(&profile->functions, by_falling_total);
}

static void note_name(struct name_table *table, const char *name)
{
	bool added;
	table_add(&table->numbers, (const void *)&name, &added);
	if (added)
		VEC_PUSH(&table->names, name);
}

static void note_names(struct name_table *table, const function_counts_vec *functions)
{
	VEC_EACH (function, functions) {
		note_name(table, (*function)->name);
		VEC_EACH (counted, &(*function)->body)
			VEC_EACH (target, &(*counted)->targets)
				note_name(table, target->name);
		note_names(table, &(*function)->inlined);
	}
}

struct name_table name_table_of(const struct source_profile *profile)
{
	struct name_table table = {.numbers = TABLE_OF(struct name_entry, name)};
	note_names(&table, &profile->functions);
	VEC_SORT(&table.names, by_text);
	for (uint32_t i = 0; i < table.names.count; i++)
		((struct name_entry *)table_find(&table.numbers, (const void *)&table.names.items[i]))->number = i;
	return table;
}

uint32_t name_table_number(const struct name_table *table, const char *name)
{
	return ((const struct name_entry *)table_find(&table->numbers, (const void *)&name))->number;
}

void name_table_free(struct name_table *table)
{
	VEC_FREE(&table->names);
	table_free(&table->numbers);
}

typedef VEC(uint64_t) count_vec;

static void gather_counts(const function_counts_vec *functions, count_vec *counts)
{
	VEC_EACH (function, functions) {
		VEC_EACH (counted, &(*function)->body)
			VEC_PUSH(counts, (*counted)->count);
		gather_counts(&(*function)->inlined, counts);
	}
}

static int by_falling_count(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

struct count_summary count_summary_of(const struct source_profile *profile)
{
	static const uint32_t cutoffs[SUMMARY_CUTOFF_COUNT] = {10000,  100000, 200000, 300000, 400000, 500000,
	                                                       600000, 700000, 800000, 900000, 950000, 990000,
	                                                       999000, 999900, 999990, 999999};
	AUTO_VEC count_vec counts = {0};
	gather_counts(&profile->functions, &counts);
	VEC_SORT(&counts, by_falling_count);
	struct count_summary summary = {.largest = counts.count ? counts.items[0] : 0,
	                                .position_count = counts.count,
	                                .function_count = profile->functions.count};
	VEC_EACH (count, &counts)
		summary.total += *count;
	VEC_EACH (function, &profile->functions)
		if ((*function)->entries > summary.largest_entries)
			summary.largest_entries = (*function)->entries;

	uint64_t covered = 0, least = 0;
	size_t taken = 0;
	for (size_t i = 0; i < SUMMARY_CUTOFF_COUNT; i++) {
		uint64_t wanted = (uint64_t)((unsigned __int128)summary.total * cutoffs[i] / 1000000);
		/* Positions with equal counts are taken together. */
		while (taken < counts.count && (covered < wanted || (taken && counts.items[taken] == least))) {
			least = counts.items[taken++];
			covered += least;
		}
		summary.cutoffs[i].millionths = cutoffs[i];
		summary.cutoffs[i].least = least;
		summary.cutoffs[i].position_count = taken;
	}
	return summary;
}
