/* C and C++ source as tokens, without preprocessing. Comments lie in the gaps between them. */
#pragma once
#include "base/cursor.h"
#include "base/vec.h"

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_SIGN, TOKEN_LITERAL, TOKEN_DIRECTIVE };

/* A directive is one token, up to the end of its line. Of the signs, only "::" has two characters. */
struct token {
	const char *text;
	uint32_t size, line;
	enum token_kind kind;
};

typedef VEC(struct token) token_vec;

/* A TOKEN_END stands before the first token and after the last. */
struct source_file {
	char *text;
	token_vec tokens;
};

/* Without carriage returns; NULL where the file cannot be read. The caller frees it. */
char *source_text_read(const char *path);
/* The tokens that start before `end`, in a text that ends with a NUL. In a macro's definition `#` is a sign. */
void source_tokenize(const char *at, const char *end, uint32_t line, bool is_definition, token_vec *tokens);
/* Where the directive that `at` lies in ends. */
const char *source_directive_end(const char *at);

/* It has no tokens where the file cannot be read. */
struct source_file source_file_read(const char *path);
void source_file_free(struct source_file *file);

bool token_is(const struct token *token, const char *text);
/* `choices` are separated by spaces. */
bool token_is_any(const struct token *token, const char *choices);
/* The token after this one, or after the group that it opens; never past TOKEN_END. */
const struct token *token_skip(const struct token *token);
/* Where the comments that start on the token's line, after it, end. */
const char *token_comments_end(const struct token *token);

static inline const char *token_end(const struct token *token)
{
	return token->text + token->size;
}

static inline bool token_same(const struct token *a, const struct token *b)
{
	return a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}
