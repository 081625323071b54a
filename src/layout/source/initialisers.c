/* Finds the lists in braces that initialise a record, from the places that name its type. */
#include "layout/source/initialisers.h"
#include "layout/source/foreign_source.h"

/* Typedefs and holders are followed this many steps. */
enum { NAMING_PASSES = 4, DEPTH_LIMIT = 16 };

static const struct token *after_arguments(const struct token *at)
{
	long depth = 0;
	for (const struct token *inner = at;
	     token_is(at, "<") && inner->kind != TOKEN_END && !token_is_any(inner, "; {"); inner = token_skip(inner))
		if (!(depth += token_is(inner, "<") - token_is(inner, ">")))
			return inner + 1;
	return at;
}

static enum role role_of(const struct finder *finder, const struct token *word)
{
	if (word->kind != TOKEN_WORD || (token_is_any(word - 1, ". ~") && !finder->is_go))
		return ROLE_NONE;
	bool has_keyword = token_is_any(word - 1, "struct class union");
	VEC_EACH (known, &finder->words)
		if (token_same(&known->word, word) && (known->is_tag == has_keyword || is_cxx(finder)))
			return known->role;
	return ROLE_NONE;
}

/* The brace of the definition that the keyword starts, or NULL. */
static const struct token *body_of(const struct token *keyword)
{
	const struct token *at = keyword + 1;
	while (at->kind == TOKEN_WORD && !token_is_any(at + 1, "; = , ) [ * &"))
		at = token_is_any(at, "__attribute__ alignas") ? token_skip(at + 1) : at + 1;
	for (bool has_bases = token_is(at, ":"); has_bases && at->kind != TOKEN_END && !token_is_any(at, "{ ;");)
		at++;
	return token_is(at, "{") ? at : NULL;
}

static bool holds_by_value(const struct finder *finder, const struct token *keyword, const struct token *brace)
{
	for (const struct token *at = keyword + 2, *end = token_skip(brace); at < end;
	     at = token_is(at, "(") ? token_skip(at) : at + 1)
		if (role_of(finder, at) && !token_is_any(at + 1, "* & :: (") && !token_is(at + 2, "("))
			return true;
	return false;
}

static struct mention mention_at(const struct finder *finder, const struct token *at)
{
	const struct token *brace = !finder->is_go && token_is_any(at, "struct class union") ? body_of(at) : NULL;
	if (brace && brace == finder->search->source->brace)
		return (struct mention){ROLE_RECORD, at, token_skip(brace)};
	if (brace)
		return (struct mention){holds_by_value(finder, at, brace) ? ROLE_HOLDER : ROLE_NONE, at,
		                        token_skip(brace)};
	struct mention mention = {role_of(finder, at), at};
	if (!mention.role || (token_is_any(at - 1, "struct class union") && body_of(at - 1)))
		return (struct mention){0};
	mention.end = after_arguments(at + 1);
	while (token_is(mention.first - 1, "::") ||
	       token_is_any(mention.first - 1, "struct class union const volatile"))
		mention.first -= 1 + (token_is(mention.first - 1, "::") && mention.first[-2].kind == TOKEN_WORD);
	if (!is_cxx(finder) || !token_is_any(mention.end, "> ,") ||
	    !(token_is(mention.end, ">") || token_is(mention.first - 1, "<")))
		return mention;
	for (const struct token *inner = mention.end; inner->kind != TOKEN_END && !token_is_any(inner, "; { ( ) =");
	     inner++)
		mention.end = token_is(inner, ">") ? inner + 1 : mention.end;
	mention.role = ROLE_HOLDER;
	return mention;
}

static void add_word(struct finder *finder, const struct token *word, enum role role, bool is_tag)
{
	VEC_EACH (known, &finder->words)
		if (token_same(&known->word, word) && known->is_tag == is_tag)
			return;
	if (word->kind == TOKEN_WORD)
		VEC_PUSH(&finder->words, (struct type_word){*word, role, is_tag});
}

static void learn_words(struct finder *finder, struct mention mention)
{
	if (token_is(mention.end - 1, "}"))
		add_word(finder, mention.first + 1, mention.role, true);
	const struct token *start = mention.first;
	while (start[-1].kind != TOKEN_END && start[-1].kind != TOKEN_DIRECTIVE &&
	       !token_is_any(start - 1, "; { } ( :"))
		start--;
	if (token_is(start, "using") && token_is(start + 2, "=") && token_is(mention.end, ";"))
		add_word(finder, start + 1, mention.role, false);
	for (const struct token *at = mention.end; token_is(start, "typedef"); at++) {
		while (token_is(at, "__attribute__"))
			at = token_skip(at + 1);
		if (at->kind == TOKEN_WORD && token_is_any(at + 1, ", ; [ __attribute__"))
			add_word(finder, at, token_is(at + 1, "[") ? ROLE_HOLDER : mention.role, false);
		if (!token_is(at = next_comma(at, NULL), ","))
			break;
	}
}

const struct macro_body *macro_named(const struct finder *finder, const struct token *name)
{
	for (size_t i = 0; name->kind == TOKEN_WORD && i < finder->macros.count; i++)
		if (token_same(finder->macros.items[i].name, name))
			return &finder->macros.items[i];
	return NULL;
}

static bool is_several_values(const struct finder *finder, const struct token *value, unsigned depth)
{
	const struct macro_body *macro = depth < DEPTH_LIMIT ? macro_named(finder, value) : NULL;
	return value->kind == TOKEN_DIRECTIVE || token_is(value, "__VA_ARGS__") ||
	       (macro &&
	        (token_is(next_comma(macro->first, NULL), ",") || is_several_values(finder, macro->first, depth + 1)));
}

/* Without braces, a value for an array or a struct may be the first of several. */
static bool fills_member(const struct finder *finder, const struct member *member, const struct token *value,
                         bool is_last)
{
	const struct type *type = type_resolve(member->type);
	const struct macro_body *macro = macro_named(finder, value);
	value = macro ? macro->first : value;
	if (finder->is_go || is_last || token_is_any(value, "{ (") ||
	    (type->kind != TYPE_ARRAY && !type_is_record(type)))
		return true;
	if (type->kind == TYPE_ARRAY)
		return value->kind == TOKEN_LITERAL && *value->text == '"' && type_resolve(type->target)->size == 1;
	return type->language == LANGUAGE_CXX && !strstr(type_name(type), "array<") &&
	       type_traits(type).has_other_declarations;
}

static void add_record_list(struct finder *finder, const struct token *brace)
{
	struct use_search *search = finder->search;
	struct member_list members = type_members(search->record);
	const struct token *closing = token_skip(brace) - 1;
	AUTO_VEC VEC(struct listed_value) values = {0};
	bool is_sure = true, has_positions = false, is_inside_member = false;
	for (const struct token *at = brace + 1, *end; at < closing; at = end + 1) {
		end = next_comma(at, closing);
		bool is_named = finder->is_go ? token_is(at + 1, ":") : token_is(at, ".") && at[1].kind == TOKEN_WORD;
		uint32_t last = values.count ? VEC_LAST(&values)->member : 0;
		uint32_t member =
			is_named ? search_member_named(search, at + !finder->is_go) : last + (values.count > 0);
		has_positions |= !is_named;
		is_sure &= !is_several_values(finder, at, 0) && member < members.count && members.items[member].name &&
		           (is_named || (!is_inside_member &&
		                         fills_member(finder, &members.items[member], at, end + 1 >= closing)));
		is_inside_member = is_named && !token_is_any(at + 2, "= {");
		VEC_PUSH(&values, (struct listed_value){at, end, member, is_named});
	}
	bool is_zero = !is_cxx(finder) && !finder->is_go && closing == brace + 2 && token_is_any(brace + 1, "0 NULL");
	if (!values.count || is_zero || (!has_positions && !is_cxx(finder)))
		return;
	if (!is_sure)
		return hazard(finder, brace, "initialises it in an order that cannot be rewritten");
	VEC_PUSH(&search->uses.lists,
	         (struct value_list){
			 finder->file,
			 false,
			 !is_cxx(finder),
			 {arena_copy(search->arena, values.items, values.count, sizeof(*values.items)), values.count}});
}

static void check_holder_list(struct finder *finder, const struct token *brace)
{
	const struct token *end = token_skip(brace);
	for (const struct token *at = brace; at < end; at++) {
		const struct macro_body *macro = macro_named(finder, at);
		const struct token *inner = macro ? macro->first : at;
		/* One with a type before it is found from that. */
		bool has_type = at > brace && !macro && !token_is_any(at - 1, "{ , =");
		bool may_lack_braces = at == brace && (!is_cxx(finder) || at[1].kind == TOKEN_LITERAL) &&
		                       token_is(next_comma(at + 1, end - 1), ",");
		if (token_is(inner, "{") && has_positions(inner) && !has_type && (at > brace || may_lack_braces))
			return hazard(finder, at, "may initialise it by position, inside another object");
	}
}

/* `value` initialises the record, a holder, or arrays of them with so many `dimensions`. */
static void add_value(struct finder *finder, const struct token *value, enum role role, unsigned dimensions,
                      unsigned depth)
{
	const struct macro_body *macro = macro_named(finder, value);
	const struct program_file *file = finder->file;
	if (macro && depth < DEPTH_LIMIT) {
		finder->file = macro->file;
		add_value(finder, macro->first, role, dimensions, depth + 1);
		finder->file = file;
	}
	bool is_new = false;
	if (token_is(value, "{"))
		table_add(&finder->braces, (const void *)&value->text, &is_new);
	if (is_new && !dimensions)
		(role == ROLE_HOLDER ? check_holder_list : add_record_list)(finder, value);
	const struct token *closing = is_new && dimensions ? token_skip(value) - 1 : value;
	for (const struct token *at = value + 1, *end; at < closing; at = end + 1) {
		end = next_comma(at, closing);
		for (const struct token *sign = at; sign < end; sign = token_skip(sign))
			at = token_is(sign, finder->is_go ? ":" : "=") ? sign + 1 : at;
		macro = macro_named(finder, at);
		const struct token *start = macro ? macro->first : at;
		bool is_whole = token_is_any(start, "{ (") || role_of(finder, start) || token_is(start + 1, "::") ||
		                (!has_positions(value) && at == value + 1 && end == closing) || token_is(at - 1, "=");
		if (!finder->is_go && (!is_whole || is_several_values(finder, at, 0)))
			return hazard(finder, at, may_initialise);
		add_value(finder, at, role, dimensions - 1, depth + 1);
	}
}

static const struct token *after_dimensions(const struct token *at, unsigned *dimensions)
{
	for (*dimensions = 0; token_is(at, "[") && *dimensions < DEPTH_LIMIT; at = token_skip(at))
		++*dimensions;
	return at;
}

static void add_returns(struct finder *finder, const struct token *at, enum role role)
{
	while (at->kind != TOKEN_END && !token_is_any(at, "{ ; , )"))
		at = token_skip(at);
	for (const struct token *end = token_is(at, "{") ? token_skip(at) : at; at < end; at++) {
		/* What a lambda returns has another type. */
		if (token_is(at, "]") && token_is_any(at + 1, "( {") && token_is_any(at - 1, "[ & = this"))
			at = token_skip(token_is(at + 1, "(") ? token_skip(at + 1) : at + 1) - 1;
		else if (token_is(at, "return"))
			add_value(finder, at + 1, role, 0, 0);
	}
}

static void follow_declarators(struct finder *finder, struct mention mention)
{
	for (const struct token *at = mention.end;; at++) {
		while (token_is_any(at, "const volatile static & __attribute__") ||
		       (at->kind == TOKEN_WORD && token_is(at + 1, "::")))
			at = token_is(at, "__attribute__") ? token_skip(at + 1) : at + 1 + token_is(at + 1, "::");
		unsigned dimensions;
		if (at->kind != TOKEN_WORD && !token_is(at, "*"))
			return;
		const struct token *next = after_dimensions(at + 1, &dimensions);
		while (token_is(next, "__attribute__") || (macro_named(finder, next) && token_is(next + 1, "=")))
			next = token_is(next + 1, "(") ? token_skip(next + 1) : next + 1;
		if (token_is(next, "(") && next[1].kind == TOKEN_LITERAL && mention.role == ROLE_RECORD)
			hazard(finder, at, may_initialise);
		else if (at->kind == TOKEN_WORD && (token_is(next, "(") || token_is(at, "operator")) && is_cxx(finder))
			return add_returns(finder, next, mention.role);
		else if (at->kind == TOKEN_WORD && token_is_any(next, "= {"))
			add_value(finder, next + token_is(next, "="), mention.role, dimensions, 0);
		else if (at->kind == TOKEN_WORD && !token_is(next, ","))
			return;
		while (at->kind != TOKEN_END && !token_is_any(at, ", ; ) }"))
			at = token_skip(at);
		if (!token_is(at, ",") || token_is_any(mention.first - 1, "( ,"))
			return;
	}
}

static void follow_mention(struct finder *finder, struct mention mention)
{
	unsigned dimensions;
	const struct token *next = after_dimensions(mention.end, &dimensions);
	if (token_is(mention.first - 1, "(") && token_is(next, ")") && !token_is(mention.first - 2, "sizeof") &&
	    (mention.first[-2].kind != TOKEN_WORD || token_is(mention.first - 2, "return")))
		add_value(finder, next + 1, mention.role, dimensions, 0);
	else if (token_is(mention.first - 1, ">") && token_is(mention.first - 2, "-"))
		add_returns(finder, next, mention.role);
	else if (token_is(next, "{") && !token_is_any(mention.first - 1, "public protected private virtual"))
		add_value(finder, next, mention.role, dimensions, 0);
	else if (token_is(next, "(") && mention.role == ROLE_RECORD &&
	         token_is(next_comma(next + 1, token_skip(next) - 1), ",") && is_cxx(finder))
		hazard(finder, next, may_initialise);
	else
		follow_declarators(finder, mention);
}

/* gofmt leaves no space before a literal's brace, and one before a function's. */
static void follow_go_mention(struct finder *finder, const struct token *name)
{
	const struct token *brace = token_is(name + 1, "[") ? token_skip(name + 1) : name + 1;
	const char *own = finder->search->source->file->path;
	size_t folder = (size_t)(basename(own) - own);
	bool is_in_package = !strncmp(finder->file->path, own, folder) && !strchr(finder->file->path + folder, '/');
	if (!token_is(brace, "{") || brace->text != token_end(brace - 1) || is_in_package == token_is(name - 1, "."))
		return;
	unsigned dimensions = 0;
	for (const struct token *at = name - (is_in_package ? 1 : 3); token_is_any(at, "* ]"); at--)
		for (dimensions += token_is(at, "]"); !token_is_any(at, "* [") && at[-1].kind != TOKEN_END;)
			at--;
	add_value(finder, brace, ROLE_RECORD, dimensions, 0);
}

static void search_tokens(struct finder *finder, const struct token *first, bool learns)
{
	bool has_mention = false;
	for (const struct token *at = first; at && at->kind != TOKEN_END; at++) {
		struct mention mention = at->kind == TOKEN_WORD ? mention_at(finder, at) : (struct mention){0};
		has_mention |= mention.role != ROLE_NONE;
		if (mention.role && finder->is_go)
			follow_go_mention(finder, at);
		else if (mention.role)
			(learns ? learn_words : follow_mention)(finder, mention);
		if (mention.role && !finder->is_go)
			(learns ? learn_taker : check_macro_argument)(finder, mention);
	}
	if (first && !learns && !finder->is_go)
		check_unnamed_lists(finder, first, has_mention);
}

/* As in `#define JOB struct job`. */
static void learn_macro(struct finder *finder, const struct macro_body *macro)
{
	const struct token *name = macro->first;
	while (token_is_any(name, "static const struct class union"))
		name++;
	struct mention mention = name->kind == TOKEN_WORD ? mention_at(finder, name) : (struct mention){0};
	if (mention.role && mention.end->kind == TOKEN_END)
		add_word(finder, macro->name, mention.role, false);
}

static void search_files(struct finder *finder, bool learns)
{
	VEC_EACH (file, &finder->search->users) {
		finder->file = *file;
		search_tokens(finder, (*file)->source.tokens.count ? (*file)->source.tokens.items + 1 : NULL, learns);
	}
	VEC_EACH (macro, &finder->macros) {
		finder->file = macro->file;
		if (learns)
			learn_macro(finder, macro);
		else
			search_tokens(finder, macro->first, false);
	}
}

static void find_macros(struct finder *finder, const struct program_file *file)
{
	VEC_EACH (token, &file->source.tokens) {
		if (token->kind != TOKEN_DIRECTIVE)
			continue;
		AUTO_VEC token_vec tokens = {0};
		source_tokenize(token->text + 1, token_end(token), token->line, true, &tokens);
		if (!token_is(tokens.items + 1, "define") || tokens.items[2].kind != TOKEN_WORD)
			continue;
		const struct token *name = (const struct token *)arena_copy(finder->search->arena, tokens.items,
		                                                            tokens.count, sizeof(*name)) +
		                           2;
		bool has_parameters = *token_end(name) == '(';
		VEC_PUSH(&finder->macros,
		         (struct macro_body){file, name, has_parameters ? token_skip(name + 1) : name + 1});
	}
}

/* Otherwise braces call a constructor. */
static bool is_aggregate(const struct use_search *search)
{
	VEC_EACH (item, &search->source->items)
		if (search->record->language == LANGUAGE_CXX &&
		    (item->kind == ITEM_DATA
		             ? strcmp(item->access, "public") != 0
		             : constructor_in(item, search->record) && !token_is_any(item->end - 2, "default delete")))
			return false;
	return true;
}

void find_initialisers(struct use_search *search)
{
	if (!is_aggregate(search))
		return;
	struct finder finder = {search, .braces = {sizeof(char *), sizeof(char *)},
	                        .takers = {sizeof(uint64_t), sizeof(uint64_t)},
	                        .is_go = search->record->language == LANGUAGE_GO};
	const char *tag = type_tag(search->record);
	struct token name = finder.is_go
	                            ? foreign_name(search->record)
	                            : (struct token){tag, tag ? (uint32_t)strcspn(tag, "<") : 0, .kind = TOKEN_WORD};
	if (name.size)
		add_word(&finder, &name, ROLE_RECORD, !finder.is_go);
	VEC_EACH (file, &search->users)
		find_macros(&finder, *file);
	for (size_t pass = 0, known = SIZE_MAX; !finder.is_go && pass < NAMING_PASSES && known != finder.words.count;
	     pass++) {
		known = finder.words.count;
		search_files(&finder, true);
	}
	search_files(&finder, false);
	VEC_FREE(&finder.words);
	VEC_FREE(&finder.macros);
	table_free(&finder.takers);
	table_free(&finder.braces);
}
