#include "source/macros.h"

#include "base/hash.h"

enum {
	NESTING_LIMIT = 24,    /* Macros inside macros and their arguments: accessors go a third as deep. */
	TOKEN_LIMIT = 1 << 15, /* In all steps together: a whole hash table's insertion takes a few thousand. */
	PARAMETER_LIMIT = 32,  /* A macro with more is left as it is. */
};

struct run {
	const struct token *first, *end;
};

struct expander {
	const struct table *macros;
	struct statement *statement;
	const struct macro *active[NESTING_LIMIT]; /* A macro is not expanded inside itself. */
	unsigned depth;
	size_t made;
	const char *focus; /* The text of the token at the column. */
	bool with_accessors;
};

struct invocation {
	const struct token *parameters[PARAMETER_LIMIT];
	struct run arguments[PARAMETER_LIMIT];
	size_t count;
	bool is_variadic;
};

static void expand(struct expander *expander, struct run run, token_vec *out);

static const struct macro *macro_named(const struct expander *expander, const struct token *token)
{
	if (token->kind != TOKEN_WORD || expander->depth == NESTING_LIMIT)
		return NULL;
	const struct macro *macro = table_find(expander->macros, &(uint64_t){hash_bytes(token->text, token->size)});
	for (unsigned i = 0; i < expander->depth; i++) {
		if (expander->active[i] == macro)
			return NULL;
	}
	return macro && macro->is_accessor && !expander->with_accessors ? NULL : macro;
}

static void put(struct expander *expander, struct token token, token_vec *out)
{
	if (expander->made++ < TOKEN_LIMIT)
		VEC_PUSH(out, token);
}

/* Returns the start of the body, or NULL. */
static const struct token *read_parameters(const struct token *opening, bool have_types, struct invocation *call)
{
	static const struct token rest = {"__VA_ARGS__", sizeof("__VA_ARGS__") - 1, .kind = TOKEN_WORD};
	const struct token *token = opening + 1;
	for (; token->kind != TOKEN_END && !token_is(token, ")"); token++) {
		bool is_unnamed_rest = token_is(token, ".") && token_is_any(token - 1, "( ,");
		call->is_variadic |= token_is(token, ".");
		if ((token->kind != TOKEN_WORD && !is_unnamed_rest) || (have_types && !token_is_any(token + 1, ", )")))
			continue;
		if (call->count == PARAMETER_LIMIT)
			return NULL;
		call->parameters[call->count++] = is_unnamed_rest ? &rest : token;
	}
	return token->kind == TOKEN_END ? NULL : token + 1;
}

/* Returns the token after them, or NULL. */
static const struct token *read_arguments(struct run run, struct invocation *call)
{
	if (run.first == run.end || !token_is(run.first, "("))
		return NULL;
	size_t index = 0, depth = 0;
	const struct token *start = run.first + 1;
	for (const struct token *token = start; token < run.end; token++) {
		bool closes = !depth && token_is(token, ")");
		if (closes || (!depth && token_is(token, ",") && !(call->is_variadic && index + 1 == call->count))) {
			if (index < call->count)
				call->arguments[index++] = (struct run){start, token};
			start = token + 1;
		}
		if (closes)
			return token + 1;
		depth += token_is(token, "(");
		depth -= token_is(token, ")");
	}
	return NULL;
}

static const struct run *argument_for(const struct invocation *call, const struct token *token)
{
	for (size_t i = 0; token->kind == TOKEN_WORD && i < call->count; i++) {
		if (token_same(call->parameters[i], token))
			return &call->arguments[i];
	}
	return NULL;
}

static bool is_paste(const struct token *token)
{
	return token_is(token, "#") && token_is(token + 1, "#");
}

static void paste(struct expander *expander, struct run right, token_vec *out)
{
	struct token *left = out->count ? VEC_LAST(out) : NULL;
	if (left && right.first < right.end && left->kind != TOKEN_SIGN && right.first->kind != TOKEN_SIGN &&
	    (expander->made += left->size + right.first->size) < TOKEN_LIMIT) {
		left->text = arena_format(&expander->statement->arena, "%.*s%.*s", (int)left->size, left->text,
		                          (int)right.first->size, right.first->text);
		left->size += right.first++->size;
	}
	for (; right.first < right.end; right.first++)
		put(expander, *right.first, out);
}

static void substitute(struct expander *expander, const struct token *body, const struct invocation *call,
                       token_vec *out)
{
	bool pastes = false;
	for (const struct token *token = body; token->kind != TOKEN_END && expander->made < TOKEN_LIMIT; token++) {
		const struct run *argument = argument_for(call, token);
		struct run run = argument ? *argument : (struct run){token, token + 1};
		if (is_paste(token)) {
			token++;
			pastes = true;
			continue;
		}
		if (token_is(token, "#") && argument_for(call, token + 1)) {
			put(expander, (struct token){"\"\"", 2, .kind = TOKEN_LITERAL}, out);
			token++;
		} else if (pastes) {
			paste(expander, run, out);
		} else if (argument && !is_paste(token + 1)) {
			expand(expander, run, out);
		} else {
			for (; run.first < run.end; run.first++)
				put(expander, *run.first, out);
		}
		pastes = false;
	}
}

/* `(expression, call)`: the call stays, since its prototype has the result's type. */
static void inline_accessor(struct expander *expander, const struct token *body, const struct invocation *call,
                            struct run use, token_vec *out)
{
	while (token_is_any(body, "{ return"))
		body++;
	put(expander, (struct token){"(", 1, .kind = TOKEN_SIGN}, out);
	substitute(expander, body, call, out);
	put(expander, (struct token){",", 1, .kind = TOKEN_SIGN}, out);
	for (; use.first < use.end; use.first++)
		put(expander, *use.first, out);
	put(expander, (struct token){")", 1, .kind = TOKEN_SIGN}, out);
}

/* Returns the token after the macro's use, or NULL where its name is not one. */
static const struct token *invoke(struct expander *expander, const struct macro *macro, struct run run, token_vec *out)
{
	AUTO_VEC token_vec definition = {0}, replaced = {0};
	source_tokenize(macro->definition, macro->definition + macro->size, 0, true, &definition);
	expander->made += definition.count;
	const struct token *name = definition.items + 1, *body = name + 1, *after = run.first + 1;
	struct invocation call = {0};
	if (name->kind != TOKEN_WORD || (token_is(body, "(") && (macro->is_accessor || body->text == token_end(name)) &&
	                                 (!(body = read_parameters(body, macro->is_accessor, &call)) ||
	                                  !(after = read_arguments((struct run){after, run.end}, &call)))))
		return NULL;
	expander->active[expander->depth++] = NULL;
	if (macro->is_accessor)
		inline_accessor(expander, body, &call, (struct run){run.first, after}, &replaced);
	else
		substitute(expander, body, &call, &replaced);
	expander->active[expander->depth - 1] = macro;
	if (replaced.count)
		expand(expander, (struct run){replaced.items, replaced.items + replaced.count}, out);
	expander->depth--;
	return after;
}

static void expand(struct expander *expander, struct run run, token_vec *out)
{
	while (run.first < run.end && expander->made < TOKEN_LIMIT) {
		const struct macro *macro = macro_named(expander, run.first);
		size_t start = out->count;
		const struct token *after = macro ? invoke(expander, macro, run, out) : NULL;
		if (!after && run.first->kind != TOKEN_DIRECTIVE)
			put(expander, *run.first, out);
		if (run.first->text == expander->focus && out == &expander->statement->tokens &&
		    !expander->statement->focus) {
			expander->statement->focus = start;
			expander->statement->focus_end = out->count;
		}
		run.first = after ? after : run.first + 1;
	}
}

void macros_expand(const struct table *macros, const struct token *first, const struct token *end,
                   const struct token *focus, bool with_accessors, struct statement *statement)
{
	struct expander expander = {macros, statement, .focus = focus ? focus->text : NULL,
	                            .with_accessors = with_accessors};
	VEC_PUSH(&statement->tokens, (struct token){""});
	expand(&expander, (struct run){first, end}, &statement->tokens);
	VEC_PUSH(&statement->tokens, (struct token){""});
}
