/* The code of a JIT compiler, which names it in jit-PID.dump, or in perf-PID.map by lines of "START SIZE NAME". */
#include "base/input_file.h"
#include "base/sort.h"
#include "image/file_search.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { JIT_FILE_LIMIT = 1 << 30, STATUS_SIZE_LIMIT = 1 << 20 };

void jit_keep_names(struct image *image, const struct jit_names *names)
{
	struct arena *arena = &image->arena;
	if (names->map.size)
		image->kept_map =
			memcpy(arena_zeroed(arena, names->map.size + 1, 1), names->map.bytes, names->map.size);
	image->live_arch = names->dump->arch;
	/* A function that has moved has the same bytes again. */
	struct kept_code {
		const uint8_t *original, *bytes;
		const char *name;
	};
	AUTO_TABLE struct table kept = TABLE_OF(struct kept_code, original);
	VEC_EACH (code, &names->dump->codes) {
		struct kept_code *copy = table_add(&kept, (const void *)&code->bytes.bytes, NULL);
		if (!copy->bytes) {
			copy->bytes = arena_copy(arena, code->bytes.bytes, code->bytes.size, 1);
			copy->name = arena_string(arena, code->name);
		}
		VEC_PUSH(&image->jit_code,
		         (struct jit_code){
				 code->start, code->address, code->time, copy->name, {copy->bytes, code->bytes.size}});
	}
	VEC_SORT_BY(&image->jit_code, address.value);
}

struct span jit_bytes(const struct image *image, link_addr address)
{
	const struct jit_code *code = VEC_FLOOR(&image->jit_code, address.value, address.value);
	uint64_t skipped = code ? address.value - code->address.value : 0;
	if (!code || skipped >= code->bytes.size)
		return (struct span){0};
	return (struct span){code->bytes.bytes + skipped, code->bytes.size - skipped};
}

/* NULL unless --buildid-dir is a store that has it. */
static char *read_stored(const struct image_set *set, const struct recorded_mapping *mapping, size_t *size)
{
	AUTO_FREE char *name = stored_jit_name(mapping),
		       *path = string_format("%s/%s", set->search.cache_folder ?: "", name);
	char *contents = NULL;
	error_free(set->search.cache_folder ? input_read(path, JIT_FILE_LIMIT, &contents, size) : NULL);
	return contents;
}

char *image_set_read_jit_dump(struct image_set *set, const struct recorded_mapping *mapping, size_t *size)
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_FREE char *path = path_before_deletion(mapping->path);
	const char *places[] = {
		arena_format(&arena, "%s%s", set->search.symfs, path),
		arena_format(&arena, "%s/%s", set->search.symfs[0] ? set->search.symfs : ".", basename(path)),
		arena_format(&arena, "%s/proc/%" PRIu32 "/root%s", set->search.running_system, mapping->pid, path),
	};
	char *contents = read_stored(set, mapping, size);
	if (contents)
		return contents;
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		struct stat status;
		error_free(input_read(places[i], JIT_FILE_LIMIT, &contents, size));
		if (!contents)
			continue;
		if (mapping->inode && (stat(places[i], &status) != 0 || status.st_ino != mapping->inode))
			notices_add(
				set->notices, NOTICE_WARNING,
				"%s is not the very file that the recorded process wrote; if it is from another run, "
				"the names of JIT code are wrong",
				places[i]);
		return contents;
	}
	notices_add(set->notices, NOTICE_WARNING,
	            "%s was not found, so JIT code may have no names; name a folder that holds it with --symfs, or "
	            "record with hotfield, which keeps it",
	            path);
	return NULL;
}

/* A process in a container writes to its own /tmp, under the pid that it knows. */
static char *path_in_namespace(const struct image *image)
{
	AUTO_FREE char *process =
		string_format("%s/proc/%" PRIu32, image->set->search.running_system, image->first.pid);
	AUTO_FREE char *status_path = string_format("%s/status", process), *status = NULL;
	error_free(input_read(status_path, STATUS_SIZE_LIMIT, &status, NULL));
	char *pids = status ? strstr(status, "\nNSpid:\t") : NULL;
	if (!pids)
		return NULL;
	*strchrnul(pids + 1, '\n') = '\0';
	return string_format("%s/root/tmp/perf-%lu.map", process, strtoul(strrchr(pids, '\t'), NULL, 10));
}

static bool parse_line(char *line, struct symbol *symbol)
{
	char *after_start, *after_size;
	uint64_t start = strtoull(line, &after_start, 16), size = strtoull(after_start, &after_size, 16);
	*symbol = (struct symbol){{{start}, {start + size}}, after_size + strspn(after_size, " \t"), true};
	return after_size != after_start && symbol->name != after_size && symbol->name[0] && start < start + size;
}

char *jit_read_map(const struct image *image)
{
	AUTO_FREE char *path = string_format("%s%s", image->set->search.symfs, image->path);
	char *text = read_stored(image->set, &image->first, NULL);
	error_free(text ? NULL : input_read(path, JIT_FILE_LIMIT, &text, NULL));
	AUTO_FREE char *inner_path = text ? NULL : path_in_namespace(image);
	if (inner_path)
		error_free(input_read(inner_path, JIT_FILE_LIMIT, &text, NULL));
	if (text)
		notices_add(
			image->set->notices, NOTICE_WARNING,
			"JIT code is named from a perf-PID.map that the recording did not keep; the names are wrong if "
			"another process with that pid wrote it");
	return text;
}

static void add_map(struct image *image, struct symbol_table *table, char *text)
{
	/* Where memory was used again, the last name for it stands. */
	AUTO_TABLE struct table latest = TABLE_OF(struct symbol, range.start);
	bool is_reused = false;
	for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));) {
		struct symbol symbol;
		if (!parse_line(line, &symbol) || jit_bytes(image, symbol.range.start).size)
			continue;
		struct symbol *known = table_add(&latest, &symbol.range.start, NULL);
		is_reused |= known->name && strcmp(known->name, symbol.name) != 0;
		*known = symbol;
	}
	for (size_t i = 0; i < latest.count; i++) {
		struct symbol_entry entry = {*(struct symbol *)table_at(&latest, i)};
		entry.symbol.name = arena_string(symbol_table_arena(table), entry.symbol.name);
		symbol_table_add(table, &entry);
	}
	if (is_reused && !image->jit_code.count)
		notices_add(
			image->set->notices, NOTICE_WARNING,
			"a perf-PID.map has several functions at one address, and the last gets all their samples; a "
			"jitdump tells them apart (node --perf-prof)");
}

void jit_add_symbols(struct image *image, struct symbol_table *table)
{
	VEC_EACH (code, &image->jit_code) {
		struct link_range range = {code->address, {code->address.value + code->bytes.size}};
		symbol_table_add(table, &(struct symbol_entry){{range, code->name, true}});
	}
	AUTO_FREE char *map = image->kept_map         ? string_copy(image->kept_map)
	                      : image->jit_code.count ? NULL
	                                              : jit_read_map(image);
	if (map)
		add_map(image, table, map);
}
