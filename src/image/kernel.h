/* Inside image/: what is particular to the kernel and its modules.
 *
 * Their link addresses are those of their ELF file. Without one they are the addresses of the first recording, which
 * are also those of the code in /proc/kcore. Symbols from kallsyms are moved to agree, whichever boot they are from. */
#pragma once
#include "image/file_search.h"

/* find_kernel.c */
/* Whether the image was recorded on the kernel that runs here. */
bool kernel_is_running(struct image *image);
/* Finds an ELF file, or else sets image->live_core. */
void kernel_find_code(struct file_search *search);
void kernel_find_debug_file(struct file_search *search);
/* "[ext4]" for "/lib/modules/6.1/kernel/fs/ext4/ext4.ko.xz"; NULL for a path that is no module's. The caller frees it.
 */
char *module_name_from_path(const char *path);

/* kernel.c */
/* What --kallsyms names, or NULL; the set owns the error. */
const struct error *named_kallsyms(struct image_set *set, struct kallsyms **kallsyms);
link_addr kernel_base(struct image *image);
void kernel_add_symbols(struct image *image, struct symbol_table *table);
const struct kernel_regions *kernel_regions(struct image *image);

/* kernel_core.c */
/* Sets image->live_core if /proc/kcore can be read. */
void kernel_open_core(struct image *image);
struct span kernel_live_bytes(struct image *image, link_addr address);

/* find_btf.c */
/* Empty where there is none. */
struct span image_btf(struct image *image);
/* The BTF that a module's continues. */
struct span module_base_btf(struct image *module);
MUST_CHECK struct error *check_btf_file(const char *path);
