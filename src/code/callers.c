#include "code/callers.h"

#include "base/table.h"
#include "base/vec.h"
#include "isa/call_scan.h"

struct entry {
	link_addr called;
	uint32_t entered; /* A function's index. */
};

struct call_index {
	struct symbol_list functions;
	struct call_site *sites;
	uint32_t *starts; /* Of each function's sites, and their end. */
};

struct scan {
	struct table entries;
	const struct symbol *scanned;
	VEC(struct found_call {
		link_addr from;
		uint32_t entered;
	})
	calls;
};

const struct symbol *image_called_function(struct image *image, const struct symbol *symbol)
{
	const char *suffix = strchr(symbol->name, '@');
	AUTO_FREE char *name = suffix ? string_format("%.*s", (int)(suffix - symbol->name), symbol->name) : NULL;
	const struct symbol *named = name ? image_symbol_named(image, name) : NULL;
	const struct symbol *defined =
		named && named->is_function ? image_function_symbol(image, named->range.start) : NULL;
	return defined && strcmp(defined->name, name) == 0 ? defined : symbol;
}

static void note_call(void *context, link_addr from, link_addr to)
{
	struct scan *scan = context;
	const struct entry *entry = link_range_has(scan->scanned->range, to) ? NULL : table_find(&scan->entries, &to);
	if (entry)
		VEC_PUSH(&scan->calls, (struct found_call){from, entry->entered});
}

static const struct symbol *function_from(struct symbol_list functions, link_addr start)
{
	const struct symbol *function = VEC_FLOOR(&functions, range.start.value, start.value);
	return function && function->range.start.value == start.value ? function : NULL;
}

static void scan_functions(struct image *image, struct symbol_list functions, struct scan *scan)
{
	VEC_EACH (function, &functions) {
		const struct symbol *entered = image_called_function(image, function);
		if (entered != function)
			entered = function_from(functions, entered->range.start);
		if (entered)
			((struct entry *)table_add(&scan->entries, &function->range.start, NULL))->entered =
				(uint32_t)(entered - functions.items);
	}
	uint64_t scanned_to = 0;
	VEC_EACH (function, &functions) {
		if (function->range.start.value < scanned_to)
			continue;
		struct span code = image_bytes(image, function->range.start);
		uint64_t size = function->range.end.value - function->range.start.value;
		code.size = size < code.size ? size : code.size;
		scan->scanned = function;
		scanned_to = function->range.end.value;
		isa_scan_calls(image_arch(image), code, function->range.start, note_call, scan);
	}
}

/* A counting sort by the function that is entered. */
static void *make_index(struct image *image)
{
	struct call_index *index = memory_zeroed(1, sizeof(*index));
	struct scan scan = {TABLE_OF(struct entry, called)};
	index->functions = image_function_symbols(image);
	scan_functions(image, index->functions, &scan);
	index->sites = memory_resize(NULL, scan.calls.count, sizeof(*index->sites));
	index->starts = memory_zeroed(index->functions.count + 1, sizeof(*index->starts));
	VEC_EACH (call, &scan.calls)
		index->starts[call->entered]++;
	for (size_t i = 0; i < index->functions.count; i++)
		index->starts[i + 1] += index->starts[i];
	for (size_t i = scan.calls.count; i--;) {
		const struct found_call *call = &scan.calls.items[i];
		index->sites[--index->starts[call->entered]] = (struct call_site){call->from};
	}
	table_free(&scan.entries);
	VEC_FREE(&scan.calls);
	return index;
}

static void release_index(void *state)
{
	struct call_index *index = state;
	free(index->sites);
	free(index->starts);
	free(index);
}

struct call_sites image_callers(struct image *image, const struct symbol *function)
{
	static const struct image_attachment attachment = {make_index, release_index};
	const struct call_index *index = image_attached(image, &attachment);
	const struct symbol *entered = function_from(index->functions, function->range.start);
	if (!entered)
		return (struct call_sites){0};
	const uint32_t *start = &index->starts[entered - index->functions.items];
	return (struct call_sites){index->sites + start[0], start[1] - start[0]};
}
