#include "report/source_text.h"

#include "base/input_file.h"

enum { SOURCE_SIZE_LIMIT = 256 << 20 };

struct source_file {
	char *text;
	VEC(const char *) lines;
};

static struct source_file read_source(const char *path)
{
	/* Mapping it keeps out /proc and /sys, which a binary could name to get their text into a report. */
	AUTO_UNMAP struct span contents = {0};
	error_free(input_map(path, &contents));
	size_t size = contents.size;
	if (!size || size > SOURCE_SIZE_LIMIT)
		return (struct source_file){0};
	struct source_file file = {memcpy(memory_zeroed(size + 1, 1), contents.bytes, size)};
	for (char *line = file.text, *end; line < file.text + size; line = end + 1) {
		end = strchrnul(line, '\n');
		*end = '\0';
		if (end > line && end[-1] == '\r')
			end[-1] = '\0';
		for (char *tab = line; (tab = strchr(tab, '\t'));)
			*tab = ' ';
		VEC_PUSH(&file.lines, line);
	}
	return file;
}

static void note_change(struct source_texts *texts, const char *path)
{
	VEC_EACH (input, &texts->selected->profile->inputs)
		if (!input->written_at || file_changed_at(path) <= input->written_at)
			return;
	if (!texts->has_noted_change)
		notices_add(texts->selected->selection.notices, NOTICE_NOTE,
		            "%s is newer than the recording, so the source that is shown may not be what ran", path);
	texts->has_noted_change = true;
}

static const char *source_text(struct source_texts *texts, struct source_line line)
{
	if (!line.file || !line.line)
		return NULL;
	uint32_t id = intern_bytes(&texts->paths, line.file, strlen(line.file));
	if (id == texts->files.count) {
		VEC_PUSH(&texts->files, read_source(line.file));
		note_change(texts, line.file);
	}
	const struct source_file *file = &texts->files.items[id];
	return line.line <= file->lines.count ? file->lines.items[line.line - 1] : NULL;
}

const char *source_text_trimmed(struct source_texts *texts, struct source_line line)
{
	const char *text = source_text(texts, line);
	return text ? text + strspn(text, " ") : NULL;
}

void source_texts_free(struct source_texts *texts)
{
	VEC_EACH (file, &texts->files) {
		free(file->text);
		VEC_FREE(&file->lines);
	}
	VEC_FREE(&texts->files);
	interner_free(&texts->paths);
}
