#include "code/imports.h"

#include "base/compare_text.h"
#include "base/hash.h"
#include "base/table.h"
#include "code/cfg.h"
#include "image/frames.h"

#include <sys/param.h>

struct resolver {
	uint64_t name_hash;
	link_addr address;
};

static void add_resolvers(struct table *resolvers, struct elf_file *file, uint32_t table_type)
{
	struct elf_symbols symbols = file ? elf_file_symbols(file, table_type) : (struct elf_symbols){0};
	VEC_EACH (symbol, &symbols) {
		if (symbol->type != STT_GNU_IFUNC || symbol->section == SHN_UNDEF)
			continue;
		uint64_t name_hash = hash_bytes(symbol->name, strcspn(symbol->name, "@"));
		((struct resolver *)table_add(resolvers, &name_hash, NULL))->address.value = symbol->value;
	}
}

/* The symbol table will not do: it has no kinds, and of memcpy's two versions it may give the one without a resolver.
 */
static void *find_resolvers(struct image *image)
{
	struct table *resolvers = memory_zeroed(1, sizeof(*resolvers));
	*resolvers = TABLE_OF(struct resolver, name_hash);
	if (image_kind(image) != IMAGE_FILE)
		return resolvers;
	add_resolvers(resolvers, image_binary(image), SHT_DYNSYM);
	add_resolvers(resolvers, image_binary(image), SHT_SYMTAB);
	if (resolvers->count)
		add_resolvers(resolvers, image_debug_file(image), SHT_SYMTAB);
	return resolvers;
}

static void release_resolvers(void *resolvers)
{
	table_free(resolvers);
	free(resolvers);
}

static bool resolver_named(struct image *image, const char *name, link_addr *address)
{
	static const struct image_attachment attachment = {find_resolvers, release_resolvers};
	static const char nameless[] = "*ABS*+";
	if (starts_with(name, nameless)) {
		address->value = strtoull(name + strlen(nameless), NULL, 16);
		return true;
	}
	const struct resolver *resolver =
		table_find(image_attached(image, &attachment), &(uint64_t){hash_string(name)});
	if (resolver)
		*address = resolver->address;
	return resolver != NULL;
}

static void add_if_function(struct image *image, link_addr address, struct definitions *found)
{
	const struct symbol *function =
		image_region(image, address) == REGION_CODE ? image_function_at(image, address) : NULL;
	if (function && function->range.start.value == address.value && found->count < DEFINITION_LIMIT)
		found->items[found->count++] = address;
}

/* A resolver spells out each address: at once, or on arm64 as a page and then an offset. */
static void add_choices(struct image *image, link_addr resolver, struct definitions *found)
{
	const struct symbol *symbol = image_function_at(image, resolver);
	struct cfg *cfg = symbol ? cfg_build(image, symbol) : NULL;
	uint64_t addresses[IR_REGISTER_LIMIT] = {0};
	for (size_t i = 0; cfg && i < cfg->ops.count; i++) {
		const struct ir_op *op = &cfg->ops.items[i];
		if (op->opcode != IR_SUM || op->target >= IR_REGISTER_LIMIT || op->sum.index != IR_NO_REGISTER)
			continue;
		uint64_t base = op->sum.base < IR_REGISTER_LIMIT ? addresses[op->sum.base] : 0;
		addresses[op->target] = base + (uint64_t)op->sum.constant;
		if (op->sum.constant)
			add_if_function(image, (link_addr){addresses[op->target]}, found);
	}
	if (cfg)
		cfg_free(cfg);
}

struct definitions image_definitions(struct image *image, const char *name)
{
	struct definitions found = {0};
	link_addr resolver;
	if (resolver_named(image, name, &resolver)) {
		add_choices(image, resolver, &found);
		return found;
	}
	const struct symbol *symbol = image_symbol_named(image, name);
	if (symbol && symbol->is_function && !symbol->is_import)
		found.items[found.count++] = symbol->range.start;
	return found;
}

imported_address_list image_imported_addresses(struct image *image)
{
	struct elf_file *binary = image_binary(image);
	struct elf_relocations relocations = binary ? elf_dynamic_relocations(binary) : (struct elf_relocations){0};
	uint32_t stub_type = image_arch(image) == ARCH_X86_64 ? R_X86_64_JUMP_SLOT : R_AARCH64_JUMP_SLOT;
	imported_address_list addresses = {0};
	VEC_EACH (relocation, &relocations) {
		const struct elf_symbol *symbol = relocation->symbol;
		/* A program that is not PIE uses its stub as the address, and then gives the symbol that value. */
		if (symbol && symbol->section == SHN_UNDEF && (relocation->type != stub_type || symbol->value))
			VEC_PUSH(&addresses, (struct imported_address){symbol->name, relocation->address});
	}
	return addresses;
}

jump_list image_jumps_through(struct image *image, link_addr word)
{
	enum { OPCODE_SIZE = 2, JUMP_SIZE = 6 };
	jump_list jumps = {0};
	if (image_arch(image) != ARCH_X86_64 || image_region(image, word) != REGION_GOT)
		return jumps;
	struct symbol_list functions = image_function_symbols(image);
	VEC_EACH (function, &functions) {
		struct span code = image_bytes(image, function->range.start);
		size_t size = MIN(code.size, function->range.end.value - function->range.start.value);
		for (size_t at = 0; at + JUMP_SIZE <= size; at++) {
			int32_t distance;
			if (memcmp(code.bytes + at, "\xff\x25", OPCODE_SIZE) != 0)
				continue;
			memcpy(&distance, code.bytes + at + OPCODE_SIZE, sizeof(distance));
			link_addr jump = {function->range.start.value + at};
			if (jump.value + JUMP_SIZE + (uint64_t)(int64_t)distance == word.value)
				VEC_PUSH(&jumps, jump);
		}
	}
	return jumps;
}
