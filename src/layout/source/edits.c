#include "layout/source/edits.h"

#include "base/arena.h"
#include "base/input_file.h"
#include "base/memory_stream.h"
#include "base/output_file.h"
#include "base/vec.h"

#include <ctype.h>
#include <sys/param.h>

enum { CONTEXT_LINES = 3, FILE_SIZE_LIMIT = 32 << 20 };

/* With its line end, if it has one. */
struct line {
	const char *text;
	size_t size;
};

typedef VEC(struct line) line_list;

/* The old lines from `start` up to `end` give way to the new ones from `new_start` up to `new_end`. */
struct replacement {
	size_t start, end, new_start, new_end;
};

struct edited_file {
	const char *name;
	char *text;
	line_list old, new;
	VEC(struct replacement) replacements;
	struct arena arena;
};

static void edited_file_free(struct edited_file *file)
{
	free(file->text);
	VEC_FREE(&file->old);
	VEC_FREE(&file->new);
	VEC_FREE(&file->replacements);
	arena_free(&file->arena);
}

static void split_lines(const char *text, size_t size, line_list *lines)
{
	for (const char *end = text + size; text < end; text += VEC_LAST(lines)->size) {
		const char *newline = memchr(text, '\n', (size_t)(end - text));
		VEC_PUSH(lines, (struct line){text, (size_t)((newline ? newline + 1 : end) - text)});
	}
}

static bool lines_are_equal(struct line a, struct line b)
{
	return a.size == b.size && memcmp(a.text, b.text, a.size) == 0;
}

static void keep_lines(struct edited_file *file, size_t end)
{
	const struct replacement *last = file->replacements.count ? VEC_LAST(&file->replacements) : NULL;
	for (size_t i = last ? last->end + file->new.count - last->new_end : file->new.count; i < end; i++)
		VEC_PUSH(&file->new, file->old.items[i]);
}

static void replace_lines(struct edited_file *file, const struct source_edit *edit)
{
	keep_lines(file, edit->first_line - 1);
	struct replacement change = {edit->first_line - 1, edit->last_line, file->new.count};
	split_lines(edit->text, strlen(edit->text), &file->new);
	change.new_end = file->new.count;
	struct line first = file->old.items[change.start];
	for (size_t i = change.new_start; memmem(first.text, first.size, "\r\n", 2) && i < change.new_end; i++) {
		struct line *line = &file->new.items[i];
		line->text = arena_format(&file->arena, "%.*s\r\n", (int)line->size++ - 1, line->text);
	}
	while (change.start + 1 < change.end && change.new_start + 1 < change.new_end &&
	       lines_are_equal(file->old.items[change.start], file->new.items[change.new_start])) {
		change.start++;
		change.new_start++;
	}
	while (change.start + 1 < change.end && change.new_start + 1 < change.new_end &&
	       lines_are_equal(file->old.items[change.end - 1], file->new.items[change.new_end - 1])) {
		change.end--;
		change.new_end--;
	}
	VEC_PUSH(&file->replacements, change);
}

/* `edits` are in order; it takes those of the first one's file off their front. */
static struct error *edit_next_file(struct edit_list *edits, const char *folder, struct edited_file *file)
{
	file->name = edits->items->file;
	AUTO_FREE char *path = string_format("%s/%s", folder, file->name);
	size_t size;
	TRY(input_read(path, FILE_SIZE_LIMIT, &file->text, &size));
	split_lines(file->text, size, &file->old);
	for (uint32_t done = 0; edits->count && strcmp(edits->items->file, file->name) == 0; edits->count--) {
		const struct source_edit *edit = edits->items++;
		if (edit->first_line <= done || edit->last_line < edit->first_line || edit->last_line > file->old.count)
			return error_cure(error_new("%s: lines %u to %u cannot be replaced", path, edit->first_line,
			                            edit->last_line),
			                  "if the file has changed, build and record the program again");
		replace_lines(file, edit);
		done = edit->last_line;
	}
	keep_lines(file, file->old.count);
	return NULL;
}

static int by_place(const void *left, const void *right)
{
	const struct source_edit *a = left, *b = right;
	return strcmp(a->file, b->file) ?: COMPARE(a->first_line, b->first_line);
}

static struct edit_list sorted(struct edit_list edits, struct arena *arena)
{
	struct source_edit *items = arena_copy(arena, edits.items, edits.count, sizeof(*items));
	qsort(items, edits.count, sizeof(*items), by_place);
	return (struct edit_list){items, edits.count};
}

bool edits_collide(struct edit_list some, struct edit_list others)
{
	VEC_EACH (a, &some)
		VEC_EACH (b, &others)
			if (a->first_line <= b->last_line && b->first_line <= a->last_line && !strcmp(a->file, b->file))
				return true;
	return false;
}

struct error *edits_apply(struct edit_list edits, const char *folder)
{
	AUTO_ARENA struct arena arena = {0};
	for (edits = sorted(edits, &arena); edits.count;) {
		CLEANUP(edited_file_free) struct edited_file file = {0};
		AUTO_OUTPUT struct output_file output = {0};
		TRY(edit_next_file(&edits, folder, &file));
		TRY(output_open(arena_format(&arena, "%s/%s", folder, file.name), &output));
		VEC_EACH (line, &file.new)
			fwrite(line->text, 1, line->size, output.stream);
		TRY(output_commit(&output));
	}
	return NULL;
}

/* patch and git both read a name in C's quotes. */
static void write_name(FILE *out, const char *mark, const char *side, const char *name)
{
	bool is_plain = true;
	for (const char *at = name; *at; at++)
		is_plain &= isgraph((unsigned char)*at) && !strchr("\"\\", *at);
	fprintf(out, "%s %s%s/", mark, is_plain ? "" : "\"", side);
	for (const char *at = name; *at; at++) {
		if (isprint((unsigned char)*at) && !strchr("\"\\", *at))
			fputc(*at, out);
		else
			fprintf(out, "\\%03o", (unsigned char)*at);
	}
	fputs(is_plain ? "\n" : "\"\n", out);
}

static void write_lines(FILE *out, char mark, const line_list *lines, size_t start, size_t end)
{
	for (const struct line *line = lines->items + start; line < lines->items + end; line++) {
		fputc(mark, out);
		fwrite(line->text, 1, line->size, out);
		if (line->text[line->size - 1] != '\n')
			fputs("\n\\ No newline at end of file\n", out);
	}
}

static void write_hunk(FILE *out, const struct edited_file *file, const struct replacement *first,
                       const struct replacement *last)
{
	size_t before = MIN(first->start, CONTEXT_LINES), after = MIN(file->old.count - last->end, CONTEXT_LINES);
	fprintf(out, "@@ -%zu,%zu +%zu,%zu @@\n", first->start - before + 1, last->end - first->start + before + after,
	        first->new_start - before + 1, last->new_end - first->new_start + before + after);
	write_lines(out, ' ', &file->old, first->start - before, first->start);
	for (const struct replacement *change = first; change <= last; change++) {
		write_lines(out, '-', &file->old, change->start, change->end);
		write_lines(out, '+', &file->new, change->new_start, change->new_end);
		write_lines(out, ' ', &file->old, change->end, change < last ? change[1].start : change->end + after);
	}
}

static struct error *write_patch(FILE *out, struct edit_list edits, const char *folder)
{
	AUTO_ARENA struct arena arena = {0};
	for (edits = sorted(edits, &arena); edits.count;) {
		CLEANUP(edited_file_free) struct edited_file file = {0};
		TRY(edit_next_file(&edits, folder, &file));
		write_name(out, "---", "a", file.name);
		write_name(out, "+++", "b", file.name);
		const struct replacement *first = file.replacements.items;
		VEC_EACH (last, &file.replacements) {
			if (last < VEC_LAST(&file.replacements) &&
			    last[1].start - last->end <= (size_t)2 * CONTEXT_LINES)
				continue;
			write_hunk(out, &file, first, last);
			first = last + 1;
		}
	}
	return NULL;
}

struct error *edits_as_patch(struct edit_list edits, const char *folder, char **patch)
{
	struct memory_stream written;
	struct error *error = write_patch(memory_stream_open(&written), edits, folder);
	*patch = memory_stream_close(&written);
	return error;
}
