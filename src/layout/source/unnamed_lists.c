/* Lists that do not name their type, and so may initialise the record. None can be rewritten. */
#include "base/hash.h"
#include "layout/source/initialisers.h"

/* The `(` that `at` lies directly inside, or NULL. */
static const struct token *enclosing_parenthesis(const struct token *at)
{
	for (long depth = 0; (--at)->kind != TOKEN_END && !token_is_any(at, "; { }");)
		if ((depth += token_is(at, ")") - token_is(at, "(")) < 0)
			return at;
	return NULL;
}

void learn_taker(struct finder *finder, struct mention mention)
{
	const struct token *name = mention.end, *parenthesis = enclosing_parenthesis(mention.first);
	while (token_is_any(name, "const &"))
		name++;
	if (token_is(name, "*") || token_is(name, "::"))
		return;
	name = parenthesis ? parenthesis - 1 : name;
	if (name->kind == TOKEN_WORD && !token_is_any(name, "for sizeof"))
		table_add(&finder->takers, &(uint64_t){hash_bytes(name->text, name->size)}, NULL);
}

static bool is_taker(const struct finder *finder, const struct token *word)
{
	return word->kind == TOKEN_WORD && table_find(&finder->takers, &(uint64_t){hash_bytes(word->text, word->size)});
}

/* As in `#define MAKE(type, name, ...) type name = {__VA_ARGS__}`. */
void check_macro_argument(struct finder *finder, struct mention mention)
{
	bool is_argument = token_is_any(mention.first - 1, "( ,") && token_is_any(mention.end, ") ,");
	const struct token *parenthesis = is_argument ? enclosing_parenthesis(mention.first) : NULL;
	const struct macro_body *macro = parenthesis ? macro_named(finder, parenthesis - 1) : NULL;
	for (const struct token *at = macro ? macro->first : NULL; at && at->kind != TOKEN_END; at++) {
		bool follows_cast = at >= macro->first + 3 && token_is(at - 1, ")") && token_is(at - 3, "(") &&
		                    (at == macro->first + 3 || at[-4].kind != TOKEN_WORD);
		if (token_is(at, "{") && has_positions(at) && (token_is(at - 1, "=") || follows_cast))
			return hazard(finder, mention.first, may_initialise);
	}
}

static bool is_assigned_to(const struct token *equals)
{
	const struct token *at = equals - 1;
	while (token_is(at, "]"))
		while (at->kind != TOKEN_END && !token_is(at--, "["))
			;
	at -= at->kind == TOKEN_WORD;
	return at->kind != TOKEN_END && (token_is_any(at, "; { } . ) else") || token_is(at - 1, "-") ||
	                                 (token_is(at, "*") && token_is_any(at - 1, "; { } )")));
}

/* What has been passed on the way through a file. */
struct scan {
	VEC(char) open;
	VEC(const struct token *) template_parameters;
	const struct token *deduced_list; /* The next one whose type is `typeof` or `decltype` of something. */
	bool follows_taker;               /* In this statement. */
};

static void scan_pass(struct scan *scan, const struct finder *finder, const struct token *at)
{
	if (token_is_any(at, "( { ["))
		VEC_PUSH(&scan->open, *at->text);
	else if (token_is_any(at, ") } ]") && scan->open.count)
		scan->open.count--;
	scan->follows_taker = !token_is(at, ";") && (scan->follows_taker || is_taker(finder, at));
	if (at->kind != TOKEN_WORD)
		return;
	if (token_is_any(at - 1, "class typename") && token_is_any(at + 1, ", >"))
		VEC_PUSH(&scan->template_parameters, at);
	if (token_is_any(at, "typeof __typeof __typeof__ decltype") && token_is(at + 1, "(")) {
		const struct token *next = token_skip(at + 1);
		while (next->kind == TOKEN_WORD || token_is_any(next, "[ ) ="))
			next = token_is(next, "[") ? token_skip(next) : next + 1;
		scan->deduced_list = next;
	}
}

/* In C++, the type of an argument, of what is assigned, or of a constructor's member need not be named. */
static bool starts_unnamed_list(const struct scan *scan, const struct finder *finder, const struct token *brace)
{
	if (brace == scan->deduced_list || !is_cxx(finder))
		return brace == scan->deduced_list && has_positions(brace);
	VEC_EACH (parameter, &scan->template_parameters)
		if (token_same(*parameter, brace - 1) && !token_is_any(brace - 2, "public : >"))
			return token_is(next_comma(brace + 1, token_skip(brace) - 1), ",");
	return (scan->open.count && *VEC_LAST(&scan->open) == '(' && token_is_any(brace - 1, "( ,")) ||
	       (token_is(brace - 1, "=") && is_assigned_to(brace - 1)) ||
	       (is_taker(finder, brace - 1) && token_is_any(brace - 2, ": ,"));
}

static size_t values_in(const struct token *opening)
{
	size_t count = 0;
	for (const struct token *value = opening, *end = token_skip(opening) - 1; value + 1 < end; count++)
		value = next_comma(value + 1, end);
	return count;
}

static void check_token(const struct scan *scan, struct finder *finder, const struct token *at)
{
	size_t members = type_members(finder->search->record).count;
	bool is_list = token_is(at, "{") && !table_find(&finder->braces, (const void *)&at->text) &&
	               starts_unnamed_list(scan, finder, at);
	bool is_emplaced = token_is(at, "(") && token_is(at - 1, "emplace_back");
	bool is_binding = token_is(at, "[") && is_cxx(finder) &&
	                  (token_is(at - 1, "auto") || (token_is(at - 1, "&") && token_is_any(at - 2, "auto &")));
	if ((is_list || is_emplaced) && values_in(at) > is_emplaced && values_in(at) <= members)
		hazard(finder, at, may_initialise);
	else if (is_binding && values_in(at) == members)
		hazard(finder, at, "may bind its members by position");
}

void check_unnamed_lists(struct finder *finder, const struct token *first, bool has_mention)
{
	struct scan scan = {0};
	for (const struct token *at = first; at->kind != TOKEN_END; at++) {
		if (has_mention || scan.follows_taker)
			check_token(&scan, finder, at);
		scan_pass(&scan, finder, at);
	}
	VEC_FREE(&scan.open);
	VEC_FREE(&scan.template_parameters);
}
