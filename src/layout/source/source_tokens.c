#include "layout/source/source_tokens.h"

#include "base/input_file.h"

#include <ctype.h>

enum { SOURCE_SIZE_LIMIT = 32 << 20 };

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '$' ||
	       (unsigned char)character > 127;
}

/* `at` itself where no comment starts there. */
static const char *after_comment(const char *at)
{
	if (at[0] == '/' && at[1] == '/')
		return strchrnul(at, '\n');
	if (at[0] != '/' || at[1] != '*')
		return at;
	const char *end = strstr(at + 2, "*/");
	return end ? end + 2 : at + strlen(at);
}

/* A quote that is never closed, as in the prose of an `#if 0`, ends with its line. */
static const char *after_quoted(const char *at)
{
	char quote = *at++;
	while (*at && *at != quote && *at != '\n')
		at += 1 + (*at == '\\' && at[1]);
	return at + (*at == quote);
}

static const char *after_raw_string(const char *quote)
{
	AUTO_FREE char *closing = string_format(")%.*s\"", (int)strcspn(quote + 1, "(\n"), quote + 1);
	const char *end = strstr(quote, closing);
	return end ? end + strlen(closing) : quote + strlen(quote);
}

static const char *after_directive(const char *at)
{
	while (*at && *at != '\n') {
		if (after_comment(at) != at)
			at = after_comment(at);
		else if (*at == '"' || *at == '\'')
			at = after_quoted(at);
		else
			at += 1 + (*at == '\\' && at[1]);
	}
	return at;
}

static const char *after_token(const char *at, enum token_kind *kind)
{
	*kind = TOKEN_LITERAL;
	if (*at == '"' || *at == '\'')
		return after_quoted(at);
	if (!is_word_character(*at)) {
		*kind = *at == '#' ? TOKEN_DIRECTIVE : TOKEN_SIGN;
		return *at == '#' ? after_directive(at) : at + 1 + (at[0] == ':' && at[1] == ':');
	}
	bool is_number = isdigit((unsigned char)*at);
	const char *start = at;
	while (is_word_character(*at) || (is_number && *at == '\''))
		at++;
	if (*at == '"' && at[-1] == 'R' && at - start <= (ptrdiff_t)strlen("u8R"))
		return after_raw_string(at);
	*kind = is_number ? TOKEN_LITERAL : TOKEN_WORD;
	return at;
}

struct source_file source_file_read(const char *path)
{
	/* Mapping it keeps out /proc and /sys, which a binary could name. */
	AUTO_UNMAP struct span contents = {0};
	error_free(input_map(path, &contents));
	if (!contents.size || contents.size > SOURCE_SIZE_LIMIT)
		return (struct source_file){0};
	struct source_file file = {memory_zeroed(contents.size + 1, 1)};
	for (size_t from = 0, to = 0; from < contents.size; from++)
		if (contents.bytes[from] != '\r')
			file.text[to++] = (char)contents.bytes[from];
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	const char *at = file.text +
	                 (strncmp(file.text, byte_order_mark, strlen(byte_order_mark)) ? 0 : strlen(byte_order_mark));
	uint32_t line = 1;
	VEC_PUSH(&file.tokens, (struct token){at});
	while (*at) {
		const char *end = isspace((unsigned char)*at) ? at + 1 : after_comment(at);
		if (end == at) {
			enum token_kind kind;
			end = after_token(at, &kind);
			VEC_PUSH(&file.tokens, (struct token){at, (uint32_t)(end - at), line, kind});
		}
		while (at < end)
			line += *at++ == '\n';
	}
	VEC_PUSH(&file.tokens, (struct token){at, 0, line});
	return file;
}

void source_file_free(struct source_file *file)
{
	free(file->text);
	VEC_FREE(&file->tokens);
}

bool token_is(const struct token *token, const char *text)
{
	return strncmp(token->text, text, token->size) == 0 && !text[token->size];
}

bool token_is_any(const struct token *token, const char *choices)
{
	for (size_t size; (size = strcspn(choices, " ")); choices += size + (choices[size] == ' '))
		if (size == token->size && memcmp(choices, token->text, size) == 0)
			return true;
	return false;
}

const struct token *token_skip(const struct token *token)
{
	for (long depth = 0; token->kind != TOKEN_END; token++) {
		if (token->kind == TOKEN_SIGN)
			depth += (strchr("([{", *token->text) != NULL) - (strchr(")]}", *token->text) != NULL);
		if (depth <= 0)
			return token + 1;
	}
	return token;
}

const char *token_comments_end(const struct token *token)
{
	for (const char *end = token_end(token);;) {
		const char *next = end + strspn(end, " \t");
		if (after_comment(next) == next)
			return end;
		end = after_comment(next);
	}
}
