#include "fdo/line_counts.h"

#include "debuginfo/lines.h"
#include "elf/symbol_suffix.h"
#include "fdo/gcc_release.h"
#include "fdo/symbols.h"

enum { POSITION_MASK = 0xffff, FIRST_GCC_WITH_DISCRIMINATORS = 13, FIRST_GCC_WITH_COPIES = 16 };
/* From gcc 16 a discriminator has a base, how many iterations an instruction does at once, and the number of the copy
 * of the code: see gcc/input.h. */
enum { GCC_BASE_MASK = 0xff, GCC_FACTOR_SHIFT = 8, GCC_FACTOR_MASK = 0x7f, GCC_COPY_SHIFT = 15, GCC_COPY_BITS = 11 };

struct line_counter {
	const struct execution *execution;
	struct debuginfo *debuginfo;
	struct source_profile *profile;
	enum discriminator_kind kind;
	struct table names, copies;
	double weight_without_first_line;

	/* Of the symbol at hand. */
	const struct symbol *symbol;
	unsigned gcc_release; /* 0 unless the profile is for gcc. */

	size_t depth;
	struct source_frame frames[INLINE_DEPTH_LIMIT];
};

struct known_name {
	const char *in_binary, *in_profile;
};

/* The count of a position in one copy of its code. */
struct copy_count {
	struct copy_key {
		const struct position_count *position;
		uint64_t copy;
	} key;
	uint64_t count;
};

/* clang packs up to three numbers, each in 1, 7 or 14 bits: see llvm/Support/Discriminator.h. */
static uint32_t take_component(uint32_t *packed)
{
	uint32_t bits = *packed;
	if (bits & 1) {
		*packed >>= 1;
		return 0;
	}
	bool is_long = bits & 0x40;
	*packed >>= is_long ? 14 : 7;
	return (bits >> 1 & 0x1f) | (is_long ? bits >> 2 & 0xfe0 : 0);
}

static uint32_t duplication_factor(const struct line_counter *counter, uint32_t discriminator)
{
	uint32_t factor = 1;
	if (counter->kind == DISCRIMINATOR_ENCODED) {
		take_component(&discriminator);
		factor = take_component(&discriminator);
	} else if (counter->gcc_release >= FIRST_GCC_WITH_COPIES) {
		factor = discriminator >> GCC_FACTOR_SHIFT & GCC_FACTOR_MASK;
	}
	return factor ? factor : 1;
}

static struct source_position position_of(const struct line_counter *counter, const struct source_frame *frame)
{
	uint32_t discriminator = frame->at.discriminator;
	if (counter->kind == DISCRIMINATOR_ENCODED)
		discriminator = take_component(&(uint32_t){discriminator});
	else if (counter->kind == DISCRIMINATOR_GCC)
		discriminator &= counter->gcc_release >= FIRST_GCC_WITH_COPIES           ? GCC_BASE_MASK
		                 : counter->gcc_release >= FIRST_GCC_WITH_DISCRIMINATORS ? POSITION_MASK
		                                                                         : 0;
	return (struct source_position){(frame->at.line - frame->declared_line) & POSITION_MASK, discriminator};
}

/* `symbol` is NULL for an inlined function. gcc gives no linkage name to a C++ function that is static. */
static const char *name_of(struct line_counter *counter, const struct source_frame *frame, const struct symbol *symbol)
{
	const char *name = frame->linkage_name ? frame->linkage_name : frame->name;
	if (symbol && !frame->linkage_name &&
	    (!name || strncmp(symbol->name, "_Z", 2) == 0 || has_suffix(symbol->name, SUFFIX_UNIQUE)))
		name = symbol->name;
	if (!name || !*name)
		return NULL;
	struct known_name *known = table_add(&counter->names, (const void *)&name, NULL);
	if (!known->in_profile) {
		/* gcc cuts the names that it reads at the first dot, and of two that are then equal keeps one. */
		size_t length =
			counter->kind == DISCRIMINATOR_GCC ? 1 + strcspn(name + 1, ".") : source_name_length(name);
		known->in_profile = source_profile_name(counter->profile, name, length);
	}
	return known->in_profile;
}

/* Leaves the address's frames in the counter, and returns how many they are. */
static size_t find_frames(struct line_counter *counter, link_addr address)
{
	if (!counter->symbol || !link_range_has(counter->symbol->range, address)) {
		counter->symbol = image_function_symbol(counter->execution->binary, address);
		counter->gcc_release =
			counter->kind == DISCRIMINATOR_GCC ? gcc_release_at(counter->debuginfo, address) : 0;
	}
	counter->depth = counter->symbol
	                         ? debuginfo_frames_at(counter->debuginfo, address, counter->frames, INLINE_DEPTH_LIMIT)
	                         : 0;
	return counter->depth;
}

/* The innermost function at the address, whose frame is left first in the counter; or NULL. */
static struct function_counts *function_at(struct line_counter *counter, link_addr address)
{
	struct function_counts *function = NULL;
	struct source_position call_site = {0};
	for (size_t depth = find_frames(counter, address); depth--;) {
		const struct source_frame *frame = &counter->frames[depth];
		const char *name = name_of(counter, frame, function ? NULL : counter->symbol);
		if (!name)
			return NULL;
		function = source_profile_function(counter->profile, function, call_site, name);
		if (!function->file)
			function->file = frame->at.file;
		call_site = position_of(counter, frame);
	}
	return function;
}

/* Within one copy the most frequent instruction stands for the position, and the copies add up. An inlined call may
 * have been copied too. */
static void count_copy(struct line_counter *counter, struct position_count *position, uint64_t count)
{
	struct copy_key key = {position};
	for (size_t i = 0; i < counter->depth; i++)
		key.copy = (key.copy << GCC_COPY_BITS | key.copy >> (64 - GCC_COPY_BITS)) ^
		           counter->frames[i].at.discriminator >> GCC_COPY_SHIFT;
	struct copy_count *copy = table_add(&counter->copies, &key, NULL);
	if (count > copy->count) {
		position->count += count - copy->count;
		copy->count = count;
	}
}

/* Returns whether the instruction has a line. */
static bool count_instruction(struct line_counter *counter, const struct counted_instruction *instruction)
{
	struct function_counts *function = function_at(counter, instruction->address);
	if (!function)
		return false;
	const struct source_frame *frame = &counter->frames[0];
	if (!frame->declared_line)
		counter->weight_without_first_line += (double)instruction_weight(instruction);
	function->total += instruction_weight(instruction);
	struct position_count *counted =
		source_profile_position(counter->profile, function, position_of(counter, frame));
	uint64_t count = instruction->count * duplication_factor(counter, frame->at.discriminator);
	if (counter->gcc_release >= FIRST_GCC_WITH_COPIES)
		count_copy(counter, counted, count);
	else if (count > counted->count)
		counted->count = count;
	return true;
}

static void count_call(struct line_counter *counter, const struct address_pair *branch, const struct symbol *callee)
{
	size_t depth = find_frames(counter, branch->to);
	const char *name = depth ? name_of(counter, &counter->frames[depth - 1], callee) : NULL;
	if (!name)
		return;
	source_profile_function(counter->profile, NULL, (struct source_position){0}, name)->entries += branch->count;
	struct function_counts *caller = function_at(counter, branch->from);
	if (caller)
		source_profile_add_call(
			counter->profile,
			source_profile_position(counter->profile, caller, position_of(counter, &counter->frames[0])),
			name, branch->count);
}

double count_lines(const struct execution *execution, enum discriminator_kind kind, struct source_profile *profile,
                   struct notices *notices)
{
	struct line_counter counter = {
		execution, image_debuginfo(execution->binary),     profile,
		kind,      TABLE_OF(struct known_name, in_binary), TABLE_OF(struct copy_count, key)};
	double described = 0;
	VEC_EACH (instruction, &execution->instructions)
		if ((instruction->count || execution->has_branches) && count_instruction(&counter, instruction))
			described += (double)instruction_weight(instruction);
	VEC_EACH (branch, execution->branches) {
		const struct symbol *callee = execution_callee(execution, branch);
		if (callee)
			count_call(&counter, branch, callee);
	}
	/* Functions in assembly have none either, and do no harm. */
	if (counter.weight_without_first_line > described / 2)
		notices_add(
			notices, NOTICE_WARNING,
			"%s does not say where its functions begin, so the compiler will misplace their counts: build "
			"with -fdebug-info-for-profiling",
			image_path(execution->binary));
	table_free(&counter.names);
	table_free(&counter.copies);
	return described;
}
