#include "image/kallsyms.h"

#include "base/input_file.h"
#include "base/vec.h"

#include <ctype.h>

enum { SIZE_LIMIT = 1 << 30, PAGE_SIZE = 4096 };

struct kernel_symbol {
	uint64_t address;
	const char *name, *module;
	char kind; /* As nm gives it. */
};

struct kallsyms {
	char *text;
	VEC(struct kernel_symbol) symbols;
};

/* These loops are several times as fast as strtoull() and strcspn() on 200,000 short lines. */
static bool is_separator(char letter)
{
	return (unsigned char)letter <= ' ';
}

/* Ends the word at `*rest` and moves past it; "" at the end of the line. */
static char *take_word(char **rest)
{
	char *word = *rest, *end;
	while (*word && is_separator(*word))
		word++;
	for (end = word; !is_separator(*end); end++)
		continue;
	*rest = *end ? end + 1 : end;
	*end = '\0';
	return word;
}

static bool parse_address(const char *word, uint64_t *address)
{
	bool is_number = true;
	uint64_t value = 0;
	for (; *word; word++) {
		unsigned digit = (unsigned)*word - '0', letter = ((unsigned)*word | ('a' - 'A')) - 'a';
		is_number &= (digit < 10) | (letter < 6);
		value = value << 4 | (digit < 10 ? digit : letter + 10);
	}
	*address = value;
	return is_number;
}

static bool parse_line(char *line, struct kernel_symbol *symbol)
{
	const char *address = take_word(&line), *kind = take_word(&line);
	symbol->kind = kind[0];
	symbol->name = take_word(&line);
	symbol->module = take_word(&line);
	return symbol->name[0] && symbol->name[0] != '$' && !kind[1] && parse_address(address, &symbol->address);
}

struct error *kallsyms_read(const char *path, struct kallsyms **read)
{
	char *text;
	TRY(input_read(path, SIZE_LIMIT, &text, NULL));
	struct kallsyms *kallsyms = memory_zeroed(1, sizeof(*kallsyms));
	bool has_addresses = false;
	kallsyms->text = text;
	for (char *line; (line = strsep(&text, "\n"));) {
		struct kernel_symbol symbol;
		if (!parse_line(line, &symbol))
			continue;
		VEC_PUSH(&kallsyms->symbols, symbol);
		has_addresses |= symbol.address != 0;
	}
	if (has_addresses) {
		*read = kallsyms;
		return NULL;
	}
	bool is_empty = !kallsyms->symbols.count;
	kallsyms_free(kallsyms);
	if (is_empty)
		return error_cure(error_new("%s: has no kernel symbols", path), "give a copy of /proc/kallsyms");
	return error_cure(error_new("%s: the kernel hid its addresses", path),
	                  "read /proc/kallsyms as root, or set the sysctl kernel.kptr_restrict to 0");
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	free(kallsyms->text);
	VEC_FREE(&kallsyms->symbols);
	free(kallsyms);
}

uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name)
{
	VEC_EACH (symbol, &kallsyms->symbols)
		if (!symbol->module[0] && strcmp(symbol->name, name) == 0)
			return symbol->address;
	return 0;
}

static bool is_code(const struct kernel_symbol *symbol)
{
	return strchr("tTwW", symbol->kind) != NULL;
}

uint64_t kallsyms_module_start(const struct kallsyms *kallsyms, const char *module)
{
	uint64_t lowest = 0;
	VEC_EACH (symbol, &kallsyms->symbols)
		if (strcmp(symbol->module, module) == 0 && is_code(symbol) && (!lowest || symbol->address < lowest))
			lowest = symbol->address;
	return lowest - lowest % PAGE_SIZE;
}

void kallsyms_add_symbols(const struct kallsyms *kallsyms, const char *module, uint64_t shift,
                          struct symbol_table *table)
{
	/* No symbol has a size, and none reaches further than this, so the gaps between a kernel's parts stay nameless.
	 */
	const uint64_t longest = module[0] ? 16 * PAGE_SIZE : 256 * PAGE_SIZE;
	/* Before Linux 6.15 x86's per-CPU variables count from 0, and KASLR does not move them. */
	uint64_t first_moved = module[0] ? 0 : kallsyms_address(kallsyms, "_text") / 2;
	uint64_t text_end = module[0] ? 0 : kallsyms_address(kallsyms, "_etext");
	uint64_t per_cpu_end = module[0] ? 0 : kallsyms_address(kallsyms, "__per_cpu_end");
	VEC_EACH (symbol, &kallsyms->symbols) {
		if (strcmp(symbol->module, module) != 0)
			continue;
		uint64_t moved_by = symbol->address < first_moved ? 0 : shift, end = symbol->address + longest;
		if (symbol->address <= text_end && text_end < end)
			end = text_end;
		if (symbol->address <= per_cpu_end && per_cpu_end < end)
			end = per_cpu_end;
		link_addr start = {symbol->address + moved_by};
		symbol_table_add(table, &(struct symbol_entry){
						.symbol = {{start, start}, symbol->name, is_code(symbol)},
						.limit = {end + moved_by},
						.binding = toupper(symbol->kind) == 'W' ? STB_WEAK
		                                           : isupper(symbol->kind)      ? STB_GLOBAL
		                                                                        : STB_LOCAL,
					});
	}
}
