#include "image/callers.h"

#include "base/sort.h"
#include "base/table.h"
#include "isa/call_scan.h"

struct entry {
	link_addr called, entered;
};

struct call_index {
	VEC(struct call_site) sites;
	struct table entries;
	const struct symbol *scanned;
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
	struct call_index *index = context;
	const struct entry *entry = link_range_has(index->scanned->range, to) ? NULL : table_find(&index->entries, &to);
	if (entry)
		VEC_PUSH(&index->sites, (struct call_site){entry->entered, from});
}

static void *make_index(struct image *image)
{
	struct call_index *index = memory_zeroed(1, sizeof(*index));
	struct symbol_list functions = image_function_symbols(image);
	index->entries = TABLE_OF(struct entry, called);
	VEC_EACH (function, &functions)
		((struct entry *)table_add(&index->entries, &function->range.start, NULL))->entered =
			image_called_function(image, function)->range.start;
	uint64_t scanned_to = 0;
	VEC_EACH (function, &functions) {
		if (function->range.start.value < scanned_to)
			continue;
		struct span code = image_bytes(image, function->range.start);
		uint64_t size = function->range.end.value - function->range.start.value;
		code.size = size < code.size ? size : code.size;
		index->scanned = function;
		scanned_to = function->range.end.value;
		isa_scan_calls(image_arch(image), code, function->range.start, note_call, index);
	}
	table_free(&index->entries);
	VEC_SORT_BY(&index->sites, to);
	return index;
}

static void release_index(void *state)
{
	VEC_FREE(&((struct call_index *)state)->sites);
	free(state);
}

struct call_sites image_callers(struct image *image, const struct symbol *function)
{
	static const struct image_attachment attachment = {make_index, release_index};
	const struct call_index *index = image_attached(image, &attachment);
	uint64_t entry = function->range.start.value;
	const struct call_site *last = VEC_FLOOR(&index->sites, to, entry);
	if (!last || last->to.value != entry)
		return (struct call_sites){0};
	const struct call_site *before = entry ? VEC_FLOOR(&index->sites, to, entry - 1) : NULL;
	const struct call_site *first = before ? before + 1 : index->sites.items;
	return (struct call_sites){first, (size_t)(last - first) + 1};
}
