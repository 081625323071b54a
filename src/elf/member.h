/* An ELF file that is stored whole inside another file, as a library is in an APK, and is mapped from there.
 * Its path is "ARCHIVE!/NAME", with its name in the zip file or else its offset, as in "bundle!/0x4000". */
#pragma once
#include "base/cursor.h"

/* The name of the member that holds `offset`, for the caller to free, and where it starts. NULL where there is none,
 * as in a plain ELF file. */
char *elf_member_at(struct span archive, uint64_t offset, uint64_t *start);
/* Empty where there is none. */
struct span elf_member_named(struct span archive, const char *name);
/* The length of ARCHIVE in a member's path; 0 for any other path. */
size_t elf_member_archive_length(const char *path);

#define ELF_MEMBER_SEPARATOR "!/"
