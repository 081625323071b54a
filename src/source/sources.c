#include "source/sources.h"

#include "base/compare_text.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "base/intern.h"
#include "base/lock.h"
#include "source/macros.h"

#include <ctype.h>
#include <sys/param.h>

enum {
	LINES_AROUND = 4,    /* Few statements are longer, and only this much of a file is cut into tokens. */
	BYTES_AROUND = 2048, /* The same, for generated code with very long lines. */
	HEADER_LIMIT = 512,  /* Files whose macros one unit sees; the nearest come first. */
};

struct file {
	char *text; /* NULL where it cannot be read. */
	const char *path;
	uint64_t changed_at;
	VEC(const char *) lines; /* One more than it has. */
	VEC(struct macro) macros;
	VEC(const char *) includes; /* Each starts with its quote or bracket. */
};

struct sources {
	pthread_mutex_t lock;
	struct interner paths, units; /* An id is an index in the next two. */
	VEC(struct file *) files;
	VEC(struct table) macros;
};

struct sources *sources_new(void)
{
	struct sources *sources = memory_zeroed(1, sizeof(*sources));
	pthread_mutex_init(&sources->lock, NULL);
	return sources;
}

void sources_free(struct sources *sources)
{
	VEC_EACH (file, &sources->files) {
		free((*file)->text);
		VEC_FREE(&(*file)->lines);
		VEC_FREE(&(*file)->macros);
		VEC_FREE(&(*file)->includes);
		free(*file);
	}
	VEC_EACH (macros, &sources->macros)
		table_free(macros);
	VEC_FREE(&sources->files);
	VEC_FREE(&sources->macros);
	interner_free(&sources->paths);
	interner_free(&sources->units);
	pthread_mutex_destroy(&sources->lock);
	free(sources);
}

static const char *after_blanks(const char *at)
{
	return at + strspn(at, " \t");
}

/* Returns where the directive ends, or else `line`. */
static const char *note_directive(struct file *file, const char *line)
{
	const char *at = after_blanks(line);
	if (*at != '#')
		return line;
	at = after_blanks(at + 1);
	if (starts_with(at, "include"))
		VEC_PUSH(&file->includes, after_blanks(at + strlen("include")));
	if (!starts_with(at, "define"))
		return line;
	const char *name = after_blanks(at + strlen("define")), *end = source_directive_end(name);
	VEC_PUSH(&file->macros,
	         (struct macro){hash_bytes(name, strcspn(name, "( \t\n\\/")), name, (uint32_t)(end - name)});
	return end;
}

static const char *after_space(const char *at)
{
	return at + strspn(at, " \t\n");
}

/* `static inline size_t length(const char *text) { return HEADER(text)->length; }` */
static void note_accessor(struct file *file, const char *line)
{
	if (!starts_with(line, "static ") && !starts_with(line, "inline "))
		return;
	const char *opening = line + strcspn(line, "(;={"), *name = opening;
	const char *closing = *opening == '(' ? opening + 1 + strcspn(opening + 1, "();") : opening;
	const char *brace = *closing == ')' ? after_space(closing + 1) : "";
	const char *body = *brace == '{' ? after_space(brace + 1) : "", *end = body + strcspn(body, ";{#");
	if (!starts_with(body, "return") || *end != ';' || *after_space(end + 1) != '}')
		return;
	while (name > line && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
		name--;
	VEC_PUSH(&file->macros,
	         (struct macro){hash_bytes(name, (size_t)(opening - name)), name, (uint32_t)(end - name), true});
}

static const struct file *file_at(struct sources *sources, const char *path)
{
	uint32_t id = intern_bytes(&sources->paths, path, strlen(path));
	if (id < sources->files.count)
		return sources->files.items[id];
	struct file *file = memory_zeroed(1, sizeof(*file));
	VEC_PUSH(&sources->files, file);
	file->path = interned_bytes(&sources->paths, id, NULL);
	file->changed_at = file_changed_at(path);
	file->text = file->changed_at ? source_text_read(path) : NULL;
	for (const char *line = file->text, *noted = line; line;) {
		VEC_PUSH(&file->lines, line);
		if (line >= noted)
			noted = note_directive(file, line);
		note_accessor(file, line);
		const char *end = strchrnul(line, '\n');
		line = *line ? end + (*end == '\n') : NULL;
	}
	return file;
}

static const struct file *file_in(struct sources *sources, const char *folder, size_t folder_size, const char *name,
                                  size_t size)
{
	AUTO_FREE char *path = string_format("%.*s/%.*s", (int)folder_size, folder, (int)size, name);
	const struct file *file = file_at(sources, path);
	return file->text ? file : NULL;
}

/* The standard libraries' own headers are most of what a unit includes, and their macros reach no members. */
static const struct file *included_file(struct sources *sources, const struct compilation *compilation,
                                        const struct file *includer, const char *include)
{
	const char *name = include + 1, *slash = strrchr(includer->path, '/');
	size_t size = *include == '"' || *include == '<' ? strcspn(name, "\">\n") : 0;
	if (!size || !memchr(name, '.', size) || starts_with(name, "bits/"))
		return NULL;
	const struct file *file = *include == '"' && slash ? file_in(sources, includer->path,
	                                                             (size_t)(slash - includer->path), name, size)
	                                                   : NULL;
	for (size_t i = 0; !file && i < compilation->folder_count; i++)
		file = file_in(sources, compilation->folders[i], strlen(compilation->folders[i]), name, size);
	return file;
}

typedef VEC(const struct file *) file_vec;

/* Headers that include each other through ".." have paths without end, but one text. */
static void add_file(file_vec *files, const struct file *file, uint64_t built_at)
{
	if (!file || !file->text || file->changed_at > built_at || files->count == HEADER_LIMIT)
		return;
	VEC_EACH (known, files) {
		if (*known == file ||
		    ((*known)->lines.count == file->lines.count && !strcmp((*known)->text, file->text)))
			return;
	}
	VEC_PUSH(files, file);
}

static const struct table *macros_seen_by(struct sources *sources, const struct compilation *compilation,
                                          const struct file *root)
{
	uint64_t key[] = {(uintptr_t)root, compilation->built_at,
	                  compilation->main_file ? hash_string(compilation->main_file) : 0};
	for (size_t i = 0; i < compilation->folder_count; i++)
		key[2] = hash_mix(key[2], hash_string(compilation->folders[i]));
	uint32_t id = intern_bytes(&sources->units, key, sizeof(key));
	if (id < sources->macros.count)
		return &sources->macros.items[id];
	AUTO_VEC file_vec files = {0};
	add_file(&files, root, compilation->built_at);
	add_file(&files, compilation->main_file ? file_at(sources, compilation->main_file) : NULL,
	         compilation->built_at);
	for (size_t i = 0; i < files.count; i++) {
		const struct file *includer = files.items[i];
		VEC_EACH (include, &includer->includes)
			add_file(&files, included_file(sources, compilation, includer, *include),
			         compilation->built_at);
	}
	struct table macros = TABLE_OF(struct macro, name_hash);
	for (size_t i = files.count; i--;) {
		VEC_EACH (macro, &files.items[i]->macros) {
			bool is_new;
			struct macro *known = table_add(&macros, &macro->name_hash, &is_new);
			if (is_new || !macro->is_accessor)
				*known = *macro;
		}
	}
	VEC_PUSH(&sources->macros, macros);
	return VEC_LAST(&sources->macros);
}

static bool ends_statement(const struct token *token)
{
	return token->kind == TOKEN_END || token_is_any(token, "; { }");
}

/* Compilers point at the start of a token, so a column elsewhere shows that this is not the text that they read. */
static const struct token *token_at(const token_vec *tokens, const char *line, const char *line_end, uint32_t column)
{
	VEC_EACH (token, tokens) {
		if (token->kind != TOKEN_END && token->text >= line && token->text < line_end &&
		    (!column || (size_t)(token->text - line) == column - 1))
			return token;
	}
	return NULL;
}

bool sources_statement_at(struct sources *sources, const struct compilation *compilation, const char *path,
                          uint32_t line, uint32_t column, bool with_accessors, struct statement *statement)
{
	*statement = (struct statement){0};
	HOLD_LOCK(&sources->lock);
	const struct file *file = file_at(sources, path);
	if (!line || line >= file->lines.count || file->changed_at > compilation->built_at)
		return false;
	const char *const *lines = file->lines.items, *start = lines[line - 1];
	if (column > (size_t)(lines[line] - start))
		return false;
	const char *at = start + column, *from = lines[line - 1 - MIN(line - 1, LINES_AROUND)],
		   *to = lines[MIN((size_t)line + LINES_AROUND, file->lines.count - 1)];
	AUTO_VEC token_vec tokens = {0};
	source_tokenize(at - MIN(at - from, BYTES_AROUND), at + MIN(to - at, BYTES_AROUND), 0, false, &tokens);
	const struct token *focus = token_at(&tokens, start, lines[line], column);
	if (!focus)
		return false;
	const struct token *first = focus, *end = focus;
	while (!ends_statement(first - 1))
		first--;
	while (!ends_statement(end))
		end++;
	macros_expand(macros_seen_by(sources, compilation, file), first, end, column ? focus : NULL, with_accessors,
	              statement);
	return true;
}

void statement_free(struct statement *statement)
{
	VEC_FREE(&statement->tokens);
	arena_free(&statement->arena);
}
