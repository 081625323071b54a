#include "elf/jit_dump.h"

#include "base/compare_text.h"
#include "base/table.h"

#include <elf.h>

enum { MAGIC = 0x4a695444, HEADER_SIZE = 40, RECORD_HEADER_SIZE = 16, FLAG_ARCH_TIMESTAMP = 1 };
enum { CODE_LOAD, CODE_MOVE };

struct loaded_code {
	uint64_t number;
	size_t index; /* In the dump's codes. */
};

bool is_jit_dump_path(const char *path)
{
	const char *name = strrchr(path, '/');
	if (!name || !starts_with(name, "/jit-"))
		return false;
	const char *pid = name + strlen("/jit-"), *ending = pid + strspn(pid, "0123456789");
	return ending > pid && (strcmp(ending, ".dump") == 0 || strcmp(ending, ".dump (deleted)") == 0);
}

bool has_jit_dump_magic(struct span contents)
{
	struct cursor cursor = cursor_of(contents);
	return cursor_u32(&cursor) == MAGIC;
}

static void add_code(struct jit_dump *dump, struct table *loaded, uint64_t number, struct jit_code code)
{
	if (!code.bytes.size || code.start.value + code.bytes.size < code.start.value)
		return;
	((struct loaded_code *)table_add(loaded, &number, NULL))->index = dump->codes.count;
	VEC_PUSH(&dump->codes, code);
}

static void read_code(struct jit_dump *dump, struct table *loaded, uint32_t kind, uint64_t time, struct cursor *body)
{
	/* The process, the thread, and an address that every writer repeats in the fields that follow. */
	cursor_array(body, kind == CODE_MOVE ? 3 : 2, sizeof(uint64_t));
	struct jit_code code = {{cursor_u64(body)}, .time = time};
	uint64_t size = cursor_u64(body), number = cursor_u64(body);
	const struct loaded_code *moved = kind == CODE_MOVE ? table_find(loaded, &number) : NULL;
	if (moved) {
		code.name = dump->codes.items[moved->index].name;
		code.bytes = dump->codes.items[moved->index].bytes;
	} else if (kind == CODE_LOAD) {
		code.name = cursor_string(body);
		code.bytes = (struct span){cursor_take(body, size), size};
	}
	if (!body->failed)
		add_code(dump, loaded, number, code);
}

struct error *jit_dump_read(struct span contents, struct jit_dump *dump)
{
	struct cursor file = cursor_of(contents);
	uint32_t magic = cursor_u32(&file);
	cursor_u32(&file); /* The version: writers say 1 or 2 for the same format. */
	uint32_t header_size = cursor_u32(&file), machine = cursor_u32(&file);
	cursor_array(&file, 2, sizeof(uint64_t)); /* Padding, the process, and a time in no agreed unit. */
	*dump = (struct jit_dump){machine == EM_X86_64    ? ARCH_X86_64
	                          : machine == EM_AARCH64 ? ARCH_ARM64
	                                                  : ARCH_OTHER,
	                          cursor_u64(&file) & FLAG_ARCH_TIMESTAMP};
	cursor_seek(&file, header_size);
	if (magic != MAGIC || file.failed || header_size < HEADER_SIZE)
		return error_new("is not a little-endian jitdump file");
	AUTO_TABLE struct table loaded = TABLE_OF(struct loaded_code, number);
	while (!dump->is_damaged) {
		uint32_t kind = cursor_u32(&file), size = cursor_u32(&file);
		uint64_t time = cursor_u64(&file);
		if (file.failed || (!kind && !size)) /* A writer that maps its file ends in zeros. */
			break;
		struct cursor body = cursor_slice(&file, size < RECORD_HEADER_SIZE ? 0 : size - RECORD_HEADER_SIZE);
		if (file.failed)
			break;
		if (kind == CODE_LOAD || kind == CODE_MOVE)
			read_code(dump, &loaded, kind, time, &body);
		dump->is_damaged = size < RECORD_HEADER_SIZE || body.failed;
	}
	return NULL;
}
