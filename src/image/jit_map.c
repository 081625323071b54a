/* perf-PID.map, in which a JIT compiler names its code: lines of "START SIZE NAME", in hexadecimal. */
#include "base/input_file.h"
#include "image/image_state.h"

#include <inttypes.h>

enum { MAP_SIZE_LIMIT = 1 << 30, STATUS_SIZE_LIMIT = 1 << 20 };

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

void jit_map_add_symbols(struct image *image, struct symbol_table *table)
{
	AUTO_FREE char *path = string_format("%s%s", image->set->search.symfs, image->path), *text = NULL;
	error_free(input_read(path, MAP_SIZE_LIMIT, &text, NULL));
	AUTO_FREE char *inner_path = text ? NULL : path_in_namespace(image);
	if (inner_path)
		error_free(input_read(inner_path, MAP_SIZE_LIMIT, &text, NULL));
	if (!text)
		return;
	/* Where memory was used again, the last name for it stands. */
	AUTO_TABLE struct table latest = TABLE_OF(struct symbol, range.start);
	for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));) {
		struct symbol symbol;
		if (parse_line(line, &symbol))
			*(struct symbol *)table_add(&latest, &symbol.range.start, NULL) = symbol;
	}
	for (size_t i = 0; i < latest.count; i++) {
		struct symbol_entry entry = {*(struct symbol *)table_at(&latest, i)};
		entry.symbol.name = arena_string(symbol_table_arena(table), entry.symbol.name);
		symbol_table_add(table, &entry);
	}
}
