/* Finds a record's definition in its source file. */
#include "layout/source/struct_source.h"

#include "layout/source/foreign_source.h"

#include <sys/param.h>

enum { HEAD_TOKEN_LIMIT = 256 };

/* The brace of the definition that `keyword` starts, if it may be that of `tag`; or NULL. */
static const struct token *brace_of(const struct token *keyword, const char *tag)
{
	struct token name = {tag, tag ? (uint32_t)strcspn(tag, "<") : 0};
	bool is_named = !tag, is_past_name = false;
	for (const struct token *at = keyword + 1; at->kind != TOKEN_END && at - keyword < HEAD_TOKEN_LIMIT;
	     at = token_skip(at)) {
		if (token_is(at, "{"))
			return is_named ? at : NULL;
		if (token_is_any(at, is_past_name ? "; ) }" : "; ) } = * & , >"))
			break;
		is_named |= !is_past_name && token_same(at, &name) && token_is_any(at + 1, "{ : < final");
		is_past_name |= token_is_any(at, ": <");
	}
	return NULL;
}

/* The nearest one, since the file may have been edited. One without a tag must be at the very line. */
static const struct token *find_keyword(const struct source_file *file, const char *tag, uint32_t line)
{
	const struct token *nearest = NULL;
	uint32_t least_distance = tag ? UINT32_MAX : 1;
	VEC_EACH (token, &file->tokens) {
		bool is_keyword = token->kind == TOKEN_WORD && token_is_any(token, "struct class union");
		const struct token *brace = is_keyword && !token_is(token - 1, "enum") ? brace_of(token, tag) : NULL;
		uint32_t distance = !brace               ? UINT32_MAX
		                    : line < token->line ? token->line - line
		                                         : line - MIN(line, brace->line);
		if (distance < least_distance) {
			nearest = token;
			least_distance = distance;
		}
	}
	return nearest;
}

/* Words on an earlier line may be a macro that needs no semicolon, so only those that are known belong to it. */
static const struct token *statement_start(const struct token *keyword)
{
	const struct token *start = keyword;
	for (const struct token *at = keyword - 1;
	     at->kind != TOKEN_END && at->kind != TOKEN_DIRECTIVE && !token_is_any(at, "; { } :"); at--)
		if (at->line == start->line || token_is_any(at, "typedef template static const"))
			start = at;
	return start;
}

static bool says_packed(const struct token *from, const struct token *to)
{
	for (; from < to; from++)
		if (from->kind == TOKEN_WORD && token_is_any(from, "packed __packed__ __packed PACKED"))
			return true;
	return false;
}

const struct struct_source *struct_source_find(struct program_files *files, const struct type *record,
                                               struct arena *arena)
{
	struct type_origin origin = type_declared_at(record);
	if (is_foreign(record))
		return foreign_source_find(files, record, arena);
	if (!origin.file)
		return NULL;
	const struct program_file *file = program_file_at(files, origin.file);
	const struct token *keyword = find_keyword(&file->source, type_tag(record), origin.line);
	if (!keyword)
		return NULL;
	const struct token *brace = brace_of(keyword, type_tag(record)), *closing = token_skip(brace) - 1,
			   *semicolon = closing;
	while (semicolon->kind != TOKEN_END && !token_is(semicolon, ";"))
		semicolon = token_skip(semicolon);
	if (semicolon->kind == TOKEN_END || semicolon == closing)
		return NULL;
	struct struct_source *source = ARENA_NEW(arena, struct struct_source, 1);
	*source = (struct struct_source){
		.keyword = source_between(arena, statement_start(keyword)->text, token_end(keyword)),
		.head = source_between(arena, token_end(keyword), token_comments_end(brace)),
		.tail = source_between(arena, token_comments_end(closing - 1), token_end(semicolon)),
		.first_access = token_is(keyword, "class") ? "private" : "public",
		.file = file,
		.first = statement_start(keyword),
		.brace = brace,
		.last = semicolon,
		.is_packed = says_packed(keyword, brace) || says_packed(closing, semicolon),
	};
	struct_source_cut(source, record, brace, arena);
	return source;
}
