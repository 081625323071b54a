#include "image/thread_locals.h"

#include "base/vec.h"

typedef VEC(struct symbol) thread_symbols;

static int compare_symbols(const void *a, const void *b)
{
	const struct symbol *first = a, *second = b;
	int by_start = COMPARE(first->range.start.value, second->range.start.value);
	return by_start ? by_start : strcmp(first->name, second->name);
}

static void *symbols_make(struct image *image)
{
	thread_symbols *found = memory_zeroed(1, sizeof(*found));
	struct elf_file *file = image_debug_file(image);
	struct elf_symbols symbols = file ? elf_file_symbols(file, SHT_SYMTAB) : (struct elf_symbols){0};
	VEC_EACH (symbol, &symbols) {
		if (symbol->type == STT_TLS && symbol->size && symbol->section != SHN_UNDEF)
			VEC_PUSH(found,
			         (struct symbol){{{symbol->value}, {symbol->value + symbol->size}}, symbol->name});
	}
	VEC_SORT(found, compare_symbols);
	return found;
}

static void symbols_release(void *state)
{
	VEC_FREE((thread_symbols *)state);
	free(state);
}

static const struct image_attachment symbols_kind = {symbols_make, symbols_release};

const struct symbol *image_thread_symbol(struct image *image, uint64_t in_block)
{
	const thread_symbols *symbols = image_attached(image, &symbols_kind);
	const struct symbol *symbol = VEC_FLOOR(symbols, range.start, in_block);
	return symbol && in_block < symbol->range.end.value ? symbol : NULL;
}
