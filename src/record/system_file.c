#include "record/system_file.h"

#include "base/input_file.h"

#include <dirent.h>
#include <sys/mman.h>

enum { SYSTEM_FILE_LIMIT = 1 << 30 };

char *system_file_text(const char *path_format, ...)
{
	va_list arguments;
	va_start(arguments, path_format);
	AUTO_FREE char *path = string_vformat(path_format, arguments);
	va_end(arguments);
	char *text = NULL;
	size_t size = 0;
	error_free(input_read(path, SYSTEM_FILE_LIMIT, &text, &size));
	if (size && text[size - 1] == '\n')
		text[size - 1] = '\0';
	return text;
}

long kernel_setting(const char *name, long otherwise)
{
	AUTO_FREE char *text = system_file_text("/proc/sys/kernel/%s", name);
	return text ? strtol(text, NULL, 10) : otherwise;
}

void list_tasks(pid_t process, pid_list *tasks)
{
	AUTO_FREE char *path = process ? string_format("/proc/%d/task", process) : string_copy("/proc");
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		pid_t task = (pid_t)strtol(entry->d_name, NULL, 10);
		if (task > 0)
			VEC_PUSH(tasks, task);
	}
	closedir(folder);
}

const char *status_field(const char *status, const char *name)
{
	AUTO_FREE char *label = string_format("\n%s:\t", name);
	const char *line = status ? strstr(status, label) : NULL;
	return line ? line + strlen(label) : "";
}

uint64_t stat_field(const char *fields, int place)
{
	const char *field = fields ? strrchr(fields, ')') : NULL;
	for (int number = 2; field && number < place; number++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

/* A number, and the one character that ends it. */
static uint64_t take_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);
	*text += **text != '\0';
	return number;
}

bool next_mapped_range(char **text, struct mapped_range *range)
{
	char *line = strsep(text, "\n");
	if (!line)
		return false;
	range->start = take_number(&line, 16);
	range->end = take_number(&line, 16);
	if (strnlen(line, 4) < 4)
		return false;
	range->protection =
		(line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) | (line[2] == 'x' ? PROT_EXEC : 0);
	range->is_shared = line[3] == 's';
	line += 4;
	range->offset = take_number(&line, 16);
	range->major = (uint32_t)take_number(&line, 16);
	range->minor = (uint32_t)take_number(&line, 16);
	range->inode = take_number(&line, 10);
	range->name = line + strspn(line, " ");
	return true;
}
