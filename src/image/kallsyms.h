/* /proc/kallsyms, a copy of it, or a System.map: lines of "ADDRESS KIND NAME", then "[MODULE]" if it is a module's. */
#pragma once
#include "elf/symbol_table.h"

struct kallsyms;

/* Fails where there is no symbol, and where the kernel hid the addresses. */
MUST_CHECK struct error *kallsyms_read(const char *path, struct kallsyms **kallsyms);
void kallsyms_free(struct kallsyms *kallsyms);
/* Of a symbol of the kernel itself; 0 where there is none. */
uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name);
/* Where a module's text starts; 0 where it has no function. `module` is "[name]". */
uint64_t kallsyms_module_start(const struct kallsyms *kallsyms, const char *module);
/* Adds the symbols of a module, or with "" the kernel's own, at their address plus `shift`. They point into `kallsyms`.
 */
void kallsyms_add_symbols(const struct kallsyms *kallsyms, const char *module, uint64_t shift,
                          struct symbol_table *table);
