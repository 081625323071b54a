#include "report/views/stack_ends_view.h"

#include "report/text.h"

#include <inttypes.h>

enum { LARGEST_COPY = 65528, NEARLY_LARGEST_COPY = 60 << 10, COPY_GROWTH = 4 };

static double share_of(const struct stack_ends *ends, enum stack_end end)
{
	uint64_t total = 0;
	for (size_t i = 0; i < STACK_END_COUNT; i++)
		total += ends->samples[i];
	return percent_of((double)ends->samples[end], (double)total);
}

static char *describe_cut(uint64_t size)
{
	AUTO_FREE char *amount = size % 1024 && size < NEARLY_LARGEST_COPY
	                                 ? string_format("%" PRIu64 " bytes", size)
	                                 : string_format("%" PRIu64 " KB", (size + 1023) / 1024);
	if (size >= NEARLY_LARGEST_COPY)
		return string_format("%s at %s, the most that the kernel copies: use --call-graph fp",
		                     stack_end_text(STACK_CUT), amount);
	return string_format("%s at %s: use --call-graph dwarf,%" PRIu64, stack_end_text(STACK_CUT), amount,
	                     size * COPY_GROWTH < LARGEST_COPY ? size * COPY_GROWTH : LARGEST_COPY);
}

static char *describe(const struct stack_ends *ends, enum stack_end end)
{
	if (end == STACK_CUT)
		return describe_cut(ends->copy_size);
	const char *cure = stack_end_cure(end);
	return string_format("%s%s%s", stack_end_text(end), cure ? ": " : "", cure ? cure : "");
}

/* With as many decimals as it takes not to round to none or all. */
static int decimals_for(double share)
{
	double margin = share < 50 ? share : 100 - share;
	return margin == 0 || margin >= 1 ? 0 : margin >= 0.1 ? 1 : margin >= 0.01 ? 2 : 4;
}

static int compare_ends(const void *left, const void *right, void *context)
{
	const struct stack_ends *ends = context;
	enum stack_end a = *(const enum stack_end *)left, b = *(const enum stack_end *)right;
	return a == STACK_COMPLETE || b == STACK_COMPLETE || ends->samples[a] == ends->samples[b]
	               ? COMPARE(a, b)
	               : COMPARE(ends->samples[b], ends->samples[a]);
}

struct end_list {
	enum stack_end items[STACK_END_COUNT];
	size_t count;
};

/* The complete ones, then the commonest. */
static struct end_list ends_that_occur(const struct stack_ends *ends)
{
	struct end_list list = {0};
	for (enum stack_end end = 0; end < STACK_END_COUNT; end++)
		if (ends->samples[end])
			list.items[list.count++] = end;
	qsort_r(list.items, list.count, sizeof(*list.items), compare_ends, (void *)ends);
	return list;
}

void stack_ends_write(FILE *out, const struct stack_ends *ends)
{
	struct end_list list = ends_that_occur(ends);
	VEC_EACH (end, &list) {
		AUTO_FREE char *text = describe(ends, *end);
		double share = share_of(ends, *end);
		fprintf(out, "# %-7s %.*f%% %s\n", end == list.items ? "Stacks:" : "", decimals_for(share), share,
		        text);
	}
}

void stack_ends_add_json(struct json_object *parent, const struct stack_ends *ends)
{
	struct json_object *array = json_add_array(parent, "stacks");
	struct end_list list = ends_that_occur(ends);
	VEC_EACH (end, &list) {
		AUTO_FREE char *text = describe(ends, *end);
		struct json_object *item = json_add_object(array, NULL);
		json_add_text(item, "end", stack_end_key(*end));
		json_add_unsigned(item, "samples", ends->samples[*end]);
		json_add_text(item, "text", text);
	}
}

void stack_ends_notify(struct notices *notices, const struct stack_ends *ends)
{
	struct end_list list = ends_that_occur(ends);
	VEC_EACH (end, &list) {
		double share = share_of(ends, *end);
		if (share < 1 || *end == STACK_COMPLETE || *end == STACK_AS_RECORDED || *end == STACK_DEPTH_LIMIT)
			continue;
		AUTO_FREE char *text = describe(ends, *end);
		notices_add(notices, NOTICE_NOTE, "of the stacks, %.*f%% %s", decimals_for(share), share, text);
	}
}
