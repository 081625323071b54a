/* The binary's symbols as compilers know them. */
#pragma once
#include "image/image.h"

/* The whole table, with aliases and markers: the binary's own, or else its debug file's. */
struct elf_symbols all_elf_symbols(struct image *binary);
/* A defined symbol of any type, or NULL. It searches the whole table. */
const struct elf_symbol *find_elf_symbol(struct image *binary, const char *name);

/* Whether it is vmlinux or a module. */
bool is_kernel_code(struct image *binary);

/* How much of `name` is the function's name in the source, without what optimisers append, as in "f.isra.0.cold" and
 * "f.llvm.123". The suffix of -funique-internal-linkage-names belongs to the name. */
size_t source_name_length(const char *name);
/* Whether the symbol is a piece that was split off a function, so that reaching it is no call. */
bool is_function_fragment(const char *name);
