#include "source/source_tokens.h"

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

const char *source_directive_end(const char *at)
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
		return *at == '#' ? source_directive_end(at) : at + 1 + (at[0] == ':' && at[1] == ':');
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

char *source_text_read(const char *path)
{
	/* Mapping it keeps out /proc and /sys, which a binary could name. */
	AUTO_UNMAP struct span contents = {0};
	error_free(input_map(path, &contents));
	if (!contents.size || contents.size > SOURCE_SIZE_LIMIT)
		return NULL;
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	size_t mark_size = strlen(byte_order_mark);
	size_t from = contents.size >= mark_size && !memcmp(contents.bytes, byte_order_mark, mark_size) ? mark_size : 0;
	char *text = memory_zeroed(contents.size + 1, 1);
	for (size_t to = 0; from < contents.size; from++)
		if (contents.bytes[from] != '\r')
			text[to++] = (char)contents.bytes[from];
	return text;
}

void source_tokenize(const char *at, const char *end, uint32_t line, bool is_definition, token_vec *tokens)
{
	VEC_PUSH(tokens, (struct token){at});
	while (at < end) {
		bool is_gap = isspace((unsigned char)*at) || (is_definition && *at == '\\');
		const char *next = is_gap ? at + 1 : after_comment(at);
		if (next == at) {
			enum token_kind kind = TOKEN_SIGN;
			next = is_definition && *at == '#' ? at + 1 : after_token(at, &kind);
			VEC_PUSH(tokens, (struct token){at, (uint32_t)(next - at), line, kind});
		}
		while (at < next)
			line += *at++ == '\n';
	}
	VEC_PUSH(tokens, (struct token){at, 0, line});
}

struct source_file source_file_read(const char *path)
{
	struct source_file file = {source_text_read(path)};
	if (file.text)
		source_tokenize(file.text, file.text + strlen(file.text), 1, false, &file.tokens);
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
