#include "preload/symbols.h"

#include "preload/next.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

struct symbol_tables {
	ElfW(Sym) * symbols;
	const char *names;
	const uint32_t *gnu_hash, *old_hash;
	const uint16_t *versions;
};

static struct symbol_tables tables_of(const struct link_map *object)
{
	struct symbol_tables tables = {0};
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		/* The loader relocates these, unless they are read-only, as the vdso's are. */
		uintptr_t address = entry->d_un.d_ptr;
		void *table = (void *)(address < object->l_addr ? address + object->l_addr : address);
		if (entry->d_tag == DT_SYMTAB)
			tables.symbols = table;
		else if (entry->d_tag == DT_STRTAB)
			tables.names = table;
		else if (entry->d_tag == DT_GNU_HASH)
			tables.gnu_hash = table;
		else if (entry->d_tag == DT_HASH)
			tables.old_hash = table;
		else if (entry->d_tag == DT_VERSYM)
			tables.versions = table;
	}
	return tables;
}

/* Without strcmp(), which a sanitizer that is still starting may have replaced. */
static bool defines(const struct symbol_tables *tables, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &tables->symbols[index];
	const char *own = tables->names + symbol->st_name;
	while (*name && *own == *name)
		own++, name++;
	return *own == *name && symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
	       !(tables->versions && (tables->versions[index] & VERSION_IS_HIDDEN));
}

static ElfW(Sym) * find_by_gnu_hash(const struct symbol_tables *tables, const char *name)
{
	uint32_t bucket_count = tables->gnu_hash[0], first_hashed = tables->gnu_hash[1], hash = 5381;
	const uint32_t *buckets = tables->gnu_hash + 4 + tables->gnu_hash[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		if (defines(tables, index, name))
			return &tables->symbols[index];
		if (buckets[bucket_count + index - first_hashed] & 1)
			break;
	}
	return NULL;
}

static ElfW(Sym) * find_in(const struct link_map *object, const char *name)
{
	struct symbol_tables tables = tables_of(object);
	if (tables.gnu_hash)
		return find_by_gnu_hash(&tables, name);
	for (uint32_t index = 0; tables.old_hash && index < tables.old_hash[1]; index++)
		if (defines(&tables, index, name))
			return &tables.symbols[index];
	return NULL;
}

/* The objects that a program starts with are listed in the order in which the loader searches them. */
static const struct link_map *this_library(void)
{
	struct dl_find_object found;
	if (is_in_recent_glibc() && _dl_find_object(_DYNAMIC, &found) == 0)
		return found.dlfo_link_map;
	const struct link_map *object = _r_debug.r_map;
	while (object->l_ld != _DYNAMIC)
		object = object->l_next;
	return object;
}

bool is_in_glibc(void)
{
	return &_r_debug != NULL;
}

bool is_in_recent_glibc(void)
{
	return _dl_find_object != NULL;
}

struct definition definition_after_library(const char *name)
{
	if (!is_in_glibc())
		return (struct definition){dlsym(RTLD_NEXT, name)};
	for (const struct link_map *object = this_library()->l_next; object; object = object->l_next) {
		const ElfW(Sym) *symbol = find_in(object, name);
		if (!symbol)
			continue;
		void *function = (void *)(object->l_addr + symbol->st_value);
		if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
			function = ((void *(*)(unsigned long))function)(getauxval ? getauxval(AT_HWCAP) : 0);
		return (struct definition){function, object};
	}
	return (struct definition){0};
}

bool is_defined_before_library(const char *name)
{
	for (const struct link_map *object = this_library()->l_prev; object; object = object->l_prev)
		if (find_in(object, name))
			return true;
	return false;
}

/* The loader ignores a symbol whose value is 0. The table lies in a segment without code. */
void withdraw_definition(const char *name)
{
	ElfW(Sym) *symbol = find_in(this_library(), name);
	uintptr_t page = (uintptr_t)&symbol->st_value & -(uintptr_t)getpagesize();
	if (next.syscall(SYS_mprotect, page, getpagesize(), PROT_READ | PROT_WRITE) != 0)
		return;
	symbol->st_value = 0;
	next.syscall(SYS_mprotect, page, getpagesize(), PROT_READ);
}
