#include "layout/source/foreign_source.h"

#include "base/compare_text.h"

#include <ctype.h>

static const char *after_nested_comment(const char *at)
{
	for (long depth = 0; *at; at++) {
		int step = (at[0] == '/' && at[1] == '*') - (at[0] == '*' && at[1] == '/');
		at += step != 0;
		if (step && !(depth += step))
			return at + 1;
	}
	return at;
}

/* Where the string ends that starts at `at`; `at` where none does. Unlike C's, these may run over several lines. */
static const char *after_string(const char *at, bool is_rust)
{
	size_t hashes = is_rust && *at == 'r' ? strspn(at + 1, "#") : 0;
	if (is_rust ? *at == 'r' && at[hashes + 1] == '"' : *at == '`') {
		AUTO_FREE char *closing = string_format("%c%.*s", is_rust ? '"' : '`', (int)hashes, at + 1);
		const char *end = strstr(at + 1 + hashes + is_rust, closing);
		return end ? end + strlen(closing) : at + strlen(at);
	}
	bool is_lifetime = is_rust && *at == '\'' && (isalpha((unsigned char)at[1]) || at[1] == '_') && at[2] != '\'';
	if ((*at != '"' && *at != '\'') || is_lifetime)
		return at;
	char quote = *at++;
	while (*at && *at != quote)
		at += 1 + (*at == '\\' && at[1]);
	return at + (*at == quote);
}

static const char *after_token(const char *at, bool is_rust, enum token_kind *kind)
{
	const char *end = after_string(at, is_rust);
	*kind = end > at || isdigit((unsigned char)*at) ? TOKEN_LITERAL : TOKEN_WORD;
	if (end > at)
		return end;
	while (isalnum((unsigned char)*end) || *end == '_' || (unsigned char)*end > 127)
		end++;
	if (end > at)
		return is_rust && end == at + 2 && !strncmp(at, "br", 2) ? at + 1 : end;
	*kind = TOKEN_SIGN;
	return at + 1 + (!strncmp(at, "::", 2) || !strncmp(at, "->", 2));
}

struct source_file foreign_file_read(const char *path)
{
	bool is_rust = ends_with(path, ".rs");
	struct source_file file = {source_text_read(path)};
	if (!file.text)
		return file;
	const char *at = file.text;
	uint32_t line = 1;
	VEC_PUSH(&file.tokens, (struct token){at});
	while (*at) {
		const char *end = at + 1;
		enum token_kind kind;
		if (!strncmp(at, "//", 2))
			end = strchrnul(at, '\n');
		else if (!strncmp(at, "/*", 2))
			end = is_rust                ? after_nested_comment(at)
			      : strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2
			                             : at + strlen(at);
		else if (!isspace((unsigned char)*at) && (end = after_token(at, is_rust, &kind)))
			VEC_PUSH(&file.tokens, (struct token){at, (uint32_t)(end - at), line, kind});
		while (at < end)
			line += *at++ == '\n';
	}
	VEC_PUSH(&file.tokens, (struct token){at, 0, line});
	return file;
}

struct token foreign_name(const struct type *record)
{
	const char *name = type_bare_name(record), *end = name + strcspn(name, "<["), *start = end;
	while (start > name && !strchr(":.", start[-1]))
		start--;
	return (struct token){start, (uint32_t)(end - start), .kind = TOKEN_WORD};
}

struct cutting {
	const struct type *record;
	struct arena *arena;
	VEC(struct source_item) items;
	size_t found;
};

static void add_field(struct cutting *cutting, const struct token *name, struct source_item item)
{
	struct member_list members = type_members(cutting->record);
	struct source_declarator declarator = {NO_MEMBER};
	/* Go's blank fields share one name, and come in their order. */
	for (size_t i = 0; i < members.count && declarator.member == NO_MEMBER; i++) {
		size_t index = cutting->record->language == LANGUAGE_GO ? (cutting->found + i) % members.count : i;
		if (members.items[index].name && token_is(name, members.items[index].name))
			declarator.member = (uint32_t)index;
	}
	cutting->found += declarator.member != NO_MEMBER;
	/* A field that is configured out goes with the one before it. */
	item.kind = declarator.member != NO_MEMBER ? ITEM_DATA : cutting->found ? ITEM_RIDER : ITEM_OTHER;
	item.declarators.items = arena_copy(cutting->arena, &declarator, 1, sizeof(declarator));
	item.declarators.count = item.kind == ITEM_DATA;
	VEC_PUSH(&cutting->items, item);
}

static struct source_item item_between(struct arena *arena, const struct token *first, const struct token *end)
{
	return (struct source_item){
		.before = source_between(arena, token_comments_end(first - 1), first->text),
		.code = source_between(arena, first->text, token_end(end - 1)),
		.after = source_between(arena, token_end(end - 1), token_comments_end(end - 1)),
		.access = "",
		.first = first,
		.end = end,
	};
}

static const struct token *cut_rust_field(struct cutting *cutting, const struct token *first,
                                          const struct token *closing)
{
	const struct token *name = NULL, *end = first;
	for (long depth = 0; end < closing && (depth || !token_is(end, ",")); end = token_skip(end)) {
		depth += token_is(end, "<") - token_is(end, ">");
		name = !name && token_is(end + 1, ":") ? end : name;
	}
	bool has_comma = end < closing;
	struct source_item item = item_between(cutting->arena, first, end + has_comma);
	item.code = has_comma ? item.code : arena_format(cutting->arena, "%s,", item.code);
	add_field(cutting, name ? name : first, item);
	return end + has_comma;
}

/* `a, b int` becomes two fields. An embedded type's name is the field's. */
static const struct token *cut_go_fields(struct cutting *cutting, const struct token *first,
                                         const struct token *closing)
{
	const struct token *end = token_skip(first), *last_name = first;
	while (end < closing && !token_is(end, ";") && (end->line == end[-1].line || token_is(end - 1, ",")))
		end = token_skip(end);
	while (last_name + 2 < end && token_is(last_name + 1, ","))
		last_name += 2;
	struct source_item item = item_between(cutting->arena, first, end);
	const struct token *embedded = first + token_is(first, "*");
	if (last_name == first)
		add_field(cutting, token_is(embedded + 1, ".") ? embedded + 2 : embedded, item);
	for (const struct token *name = first; last_name > first && name <= last_name; name += 2) {
		item.code = arena_format(cutting->arena, "%.*s%s", (int)name->size, name->text,
		                         source_between(cutting->arena, token_end(last_name), token_end(end - 1)));
		add_field(cutting, name, item);
		item.before = strrchr(item.before, '\n') ? strrchr(item.before, '\n') : "";
		item.after = "";
	}
	return end + (end < closing && token_is(end, ";"));
}

/* Of the group that `closing` ends. */
static const struct token *opening_of(const struct token *closing)
{
	for (long depth = 0; closing->kind != TOKEN_END; closing--)
		if (!(depth += token_is_any(closing, ") ]") - token_is_any(closing, "( [")))
			break;
	return closing;
}

/* With its attributes and visibility. */
static const struct token *rust_item_start(const struct token *start)
{
	for (;;) {
		const struct token *before = token_is_any(start - 1, ") ]") ? opening_of(start - 1) : start;
		if (before->kind == TOKEN_END || !token_is_any(before - 1, "pub #"))
			return start;
		start = before - 1;
	}
}

/* rustc orders fields as it likes unless it is told not to. */
static const char *rust_keyword(struct arena *arena, const struct token *start, const struct token *keyword)
{
	const struct token *visibility = start;
	while (token_is(visibility, "#"))
		visibility = token_skip(visibility + 1);
	const char *attributes = source_between(arena, start->text, visibility->text), *indent = visibility->text;
	while (indent > token_end(visibility - 1) && strchr(" \t", indent[-1]))
		indent--;
	bool is_fixed = false;
	for (const struct token *at = start; at < visibility; at++)
		is_fixed |= token_is(at, "C") && token_is_any(at - 1, "( ,");
	return arena_format(arena, "%s%s%s%s", attributes, is_fixed ? "" : "#[repr(C)]\n",
	                    is_fixed ? "" : source_between(arena, indent, visibility->text),
	                    source_between(arena, visibility->text, token_end(keyword)));
}

/* The declaration that `name` starts, if it is one with all of the record's fields. */
static const struct struct_source *cut_declaration(const struct program_file *file, const struct token *name,
                                                   const struct type *record, struct arena *arena)
{
	bool is_rust = record->language == LANGUAGE_RUST;
	const struct token *keyword = is_rust ? name - 1 : token_is(name + 1, "[") ? token_skip(name + 1) : name + 1;
	const struct token *brace = keyword;
	if (!token_is(keyword, "struct") || (!is_rust && !token_is(name - 1, "type") && name[-1].line == name->line))
		return NULL;
	while (brace->kind != TOKEN_END && !token_is_any(brace, "{ ;"))
		brace = token_skip(brace);
	const struct token *closing = token_skip(brace) - 1;
	if (!token_is(brace, "{") || !token_is(closing, "}"))
		return NULL;
	struct cutting cutting = {record, arena};
	for (const struct token *at = brace + 1; at < closing && type_members(record).count;)
		at = (is_rust ? cut_rust_field : cut_go_fields)(&cutting, at, closing);
	const struct token *start = is_rust ? rust_item_start(keyword) : name - token_is(name - 1, "type");
	struct struct_source source = {
		.keyword = is_rust ? rust_keyword(arena, start, keyword)
	                           : source_between(arena, start->text, token_end(keyword)),
		.head = source_between(arena, token_end(keyword), token_comments_end(brace)),
		.tail = source_between(arena, token_comments_end(closing - 1), token_end(closing)),
		.first_access = "",
		.file = file,
		.first = start,
		.brace = brace,
		.last = closing,
		.has_all_members = cutting.found && cutting.found == type_members(record).count,
		.items = {arena_copy(arena, cutting.items.items, cutting.items.count, sizeof(struct source_item)),
	                  cutting.items.count},
	};
	VEC_FREE(&cutting.items);
	return source.has_all_members ? arena_copy(arena, &source, 1, sizeof(source)) : NULL;
}

const struct struct_source *foreign_source_find(struct program_files *files, const struct type *record,
                                                struct arena *arena)
{
	struct token name = foreign_name(record);
	AUTO_FREE char *word = string_format("%.*s", (int)name.size, name.text);
	AUTO_VEC file_list candidates =
		program_files_with(files, record->language == LANGUAGE_RUST ? ".rs" : ".go", word);
	const struct struct_source *found = NULL;
	VEC_EACH (file, &candidates) {
		VEC_EACH (token, &(*file)->source.tokens) {
			const struct struct_source *source = token->kind == TOKEN_WORD && token_same(token, &name)
			                                             ? cut_declaration(*file, token, record, arena)
			                                             : NULL;
			if (source && found)
				return NULL;
			found = source ? source : found;
		}
	}
	return found;
}
