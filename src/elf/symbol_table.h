/* From addresses and names to symbols, whatever their source. Add every symbol first. Lookups are then thread-safe,
 * and each of the three indexes is built when it is first used. */
#pragma once
#include "elf/elf_file.h"
#include "elf/symbol.h"

struct symbol_list {
	const struct symbol *items;
	size_t count;
};

struct symbol_entry {
	struct symbol symbol; /* The table does not copy the name. An empty range means that it has no size. */
	link_addr limit;      /* Without a size it runs to the next symbol, but not past this. */
	uint8_t binding;      /* STB_* */
	bool is_indirect;     /* An ifunc, whose address is that of its resolver. */
	bool is_marker;       /* It names a place and no object, so only its name finds it. */
};

struct symbol_table;

NEVER_NULL struct symbol_table *symbol_table_new(void);
void symbol_table_free(struct symbol_table *table);
void symbol_table_add(struct symbol_table *table, const struct symbol_entry *entry);
/* Adds the file's .symtab and .dynsym, and a module's imports. Without the first, Go's runtime names its functions.
 * Each moves by `shift`. */
void symbol_table_add_file(struct symbol_table *table, struct elf_file *file, uint64_t shift);
/* Adds "name@plt" for each PLT stub. Call it last. */
void symbol_table_add_stubs(struct symbol_table *table, struct elf_file *file);
/* Memory for names, which lives as long as the table. */
struct arena *symbol_table_arena(struct symbol_table *table);

/* Of several names for one address, these give the one that perf shows. */
const struct symbol *symbol_table_function_at(struct symbol_table *table, link_addr address);
const struct symbol *symbol_table_data_at(struct symbol_table *table, link_addr address);
/* Without imports. */
struct symbol_list symbol_table_functions(struct symbol_table *table);
/* Aliases too; a global symbol comes before a local one. */
const struct symbol *symbol_table_named(struct symbol_table *table, const char *name);
/* Before any lookup: the best name among the functions that start at `address`, or NULL. */
const char *symbol_table_peek_function(struct symbol_table *table, link_addr address);
