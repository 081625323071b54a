/* Cuts a struct's body into items, and finds the members that each declares. It parses no types: the debug
 * information gives the names to look for. */
#include "base/compare_text.h"
#include "layout/source/struct_source.h"

#include <ctype.h>

enum { BODY_TOKEN_LIMIT = 100000, ITEM_LIMIT = 4096, NEED_LIMIT = 4096, CONDITIONAL_LIMIT = 256 };

static const char attribute_words[] = "__attribute__ __attribute alignas _Alignas _Atomic decltype typeof __typeof__";
static const char tag_words[] = "struct union class enum";

struct cutting {
	const struct type *record;
	struct member_list members;
	struct arena *arena;
	VEC(struct source_item) items;
	VEC(struct member_need) needs;
	bool *is_found; /* By member. */
	const struct source_branch *branch;
	unsigned branch_count;
	const char *access;
};

static bool is_directive(const struct token *token, const char *prefix)
{
	return token->kind == TOKEN_DIRECTIVE && starts_with(token->text + 1 + strspn(token->text + 1, " \t"), prefix);
}

static bool follow_conditional(struct cutting *cutting, const struct token *token)
{
	const struct source_branch *present = cutting->branch;
	bool is_next_arm = present && is_directive(token, "el");
	if (present && is_directive(token, "endif")) {
		cutting->branch = present->outer;
	} else if (is_next_arm || is_directive(token, "if")) {
		struct source_branch *branch = ARENA_NEW(cutting->arena, struct source_branch, 1);
		*branch = (struct source_branch){is_next_arm ? present->outer : present, is_next_arm ? present : NULL,
		                                 source_between(cutting->arena, token->text, token_end(token))};
		cutting->branch = branch;
		cutting->branch_count++;
	}
	return cutting->branch != present;
}

/* As in PyObject_HEAD or Q_OBJECT. */
static bool looks_like_macro(const struct token *token)
{
	return token->kind == TOKEN_WORD && token->size > 2 && isupper((unsigned char)token_end(token)[-1]) &&
	       isupper((unsigned char)token_end(token)[-2]);
}

static bool opens_parameters(const struct token *token)
{
	return token_is(token, "(") && !token_is_any(token - 1, attribute_words) && !looks_like_macro(token - 1) &&
	       !token_is_any(token + 1, "* & (") &&
	       !(token[1].kind == TOKEN_WORD && token_is(token + 2, "::") && token_is(token + 3, "*"));
}

static const struct token *label_end(const struct token *first)
{
	if (!token_is_any(first, "public protected private"))
		return NULL;
	const struct token *colon = first + 1 + (first[1].kind == TOKEN_WORD);
	return token_is(colon, ":") ? colon + 1 : NULL;
}

/* A macro that stands alone on its line needs no semicolon; a type's name would have only a declarator after it. */
static const struct token *lone_macro_end(const struct token *first)
{
	if (!looks_like_macro(first))
		return NULL;
	const struct token *next = token_is(first + 1, "(") ? token_skip(first + 1) : first + 1;
	bool starts_item = next->kind == TOKEN_DIRECTIVE || token_is(next, "}") ||
	                   (next->kind == TOKEN_WORD && !token_is_any(next + 1, "; , ["));
	return next->line > next[-1].line && starts_item ? next : NULL;
}

static const struct token *item_end(const struct token *first, const struct token *closing, bool is_first)
{
	const struct token *end = first->kind == TOKEN_DIRECTIVE ? first + 1 : label_end(first);
	end = !end && is_first ? lone_macro_end(first) : end;
	bool is_function = false;
	for (const struct token *at = first; !end && at < closing; at = token_skip(at)) {
		const struct token *next = token_skip(at);
		is_function |= opens_parameters(at) || token_is(at, "operator");
		if (token_is(at, ";") || (is_function && token_is(at, "{") && !token_is_any(next, "; , {")) ||
		    label_end(next))
			end = next;
	}
	return end ? end : closing;
}

static uint32_t member_named(const struct cutting *cutting, const struct token *token)
{
	for (uint32_t i = 0; token->kind == TOKEN_WORD && i < cutting->members.count; i++)
		if (cutting->members.items[i].name && token_is(token, cutting->members.items[i].name))
			return i;
	return NO_MEMBER;
}

/* Like token_skip(), but template arguments are a group too. */
static const struct token *skip_arguments(const struct token *at, const struct token *end)
{
	if (!token_is(at, "<") || at[-1].kind != TOKEN_WORD)
		return token_skip(at);
	long depth = 0;
	for (const struct token *inner = at; inner < end; inner = token_skip(inner))
		if (!(depth += token_is(inner, "<") - token_is(inner, ">")))
			return inner + 1;
	return at + 1;
}

struct found_declarator {
	uint32_t member;
	const struct token *start, *end; /* `start` is where the specifier ends, if it has one. */
};

static struct found_declarator next_declarator(const struct cutting *cutting, const struct token *at,
                                               const struct token *end)
{
	struct found_declarator found = {NO_MEMBER};
	const struct token *first_sign = NULL;
	bool is_past_name = false;
	while (at < end && !token_is_any(at, ", ;")) {
		bool opens_declarator = !is_past_name && token_is(at, "(") && !opens_parameters(at) &&
		                        (token_is_any(at + 1, "* &") || !token_is_any(at - 1, attribute_words)) &&
		                        (token_is(at + 1, "*") || !looks_like_macro(at - 1));
		if (!first_sign && (opens_declarator || token_is_any(at, "* &")))
			first_sign = at;
		is_past_name |= token_is_any(at, "= )") || opens_parameters(at);
		bool may_be_name = !is_past_name && at->kind == TOKEN_WORD && !token_is_any(at - 1, tag_words) &&
		                   !token_is(at - 1, "::") && !token_is_any(at + 1, ":: * & < (");
		uint32_t member = may_be_name ? member_named(cutting, at) : NO_MEMBER;
		if (member != NO_MEMBER)
			found = (struct found_declarator){member, first_sign ? first_sign : at};
		is_past_name |= found.member != NO_MEMBER && token_is(at, ":");
		at = opens_declarator ? at + 1 : skip_arguments(at, end);
	}
	found.end = at < end ? at : end;
	return found;
}

static bool has_word(const struct source_item *cut, const char *choices)
{
	for (const struct token *at = cut->first; at < cut->end; at = token_skip(at))
		if (token_is_any(at, choices))
			return true;
	return false;
}

static bool may_be_data(const struct source_item *cut)
{
	return cut->kind == ITEM_OTHER && cut->first->kind != TOKEN_DIRECTIVE &&
	       !has_word(cut, "typedef using static friend template operator static_assert");
}

static void set_declarators(struct cutting *cutting, struct source_item *item, const struct source_declarator *all,
                            size_t count)
{
	item->kind = ITEM_DATA;
	item->declarators.items = arena_copy(cutting->arena, all, count, sizeof(*all));
	item->declarators.count = count;
	for (size_t i = 0; i < count; i++)
		if (all[i].member != NO_MEMBER)
			cutting->is_found[all[i].member] = true;
}

static void find_declarators(struct cutting *cutting, struct source_item *cut)
{
	AUTO_VEC VEC(struct source_declarator) all = {0};
	const struct token *specifier_end = NULL;
	size_t named = 0;
	for (const struct token *at = cut->first; at < cut->end;) {
		struct found_declarator found = next_declarator(cutting, at, cut->end);
		const struct token *start = all.count || !found.start ? at : (specifier_end = found.start);
		named += found.member != NO_MEMBER;
		VEC_PUSH(&all, (struct source_declarator){
				       found.member, start < found.end ? source_between(cutting->arena, start->text,
		                                                                        token_end(found.end - 1))
								       : ""});
		at = found.end + 1;
	}
	if (!named || specifier_end == cut->first)
		return;
	set_declarators(cutting, cut, all.items, all.count);
	struct source_item specifier = {.first = cut->first, .end = specifier_end};
	if (named == all.count && !has_word(&specifier, "{"))
		cut->specifier = source_between(cutting->arena, cut->first->text, token_end(specifier_end - 1));
}

static bool mentions(const struct source_item *cut, const struct token *word)
{
	for (const struct token *at = cut->first; at < cut->end; at++)
		if (token_same(at, word))
			return true;
	return false;
}

/* An anonymous member is known by the first name inside it, and one that a macro declares by being its argument. */
static void find_indirect_member(struct cutting *cutting, uint32_t index)
{
	const struct member *member = &cutting->members.items[index], *inner = member;
	for (unsigned depth = 0; inner && !inner->name; depth++)
		inner = depth < TYPE_DEPTH_LIMIT && type_is_record(type_resolve(inner->type)) &&
		                        type_members(type_resolve(inner->type)).count
		                ? type_members(type_resolve(inner->type)).items
		                : NULL;
	VEC_EACH (cut, &cutting->items) {
		bool fits = member->name ? looks_like_macro(cut->first)
		                         : has_word(cut, "struct union") && token_is(cut->end - 2, "}");
		if (inner && fits && may_be_data(cut) &&
		    mentions(cut, &(struct token){inner->name, (uint32_t)strlen(inner->name)})) {
			set_declarators(cutting, cut, &(struct source_declarator){index}, 1);
			return;
		}
	}
}

/* Whether `user` names a tag or an enumerator that `definer` defines. */
static bool uses_definition(const struct source_item *user, const struct source_item *definer)
{
	const struct token *enum_end = definer->first;
	for (const struct token *at = definer->first; at < definer->end; at++) {
		if (token_is(at, "enum"))
			for (enum_end = at; enum_end < definer->end && !token_is_any(enum_end, "} ;");)
				enum_end++;
		bool is_tag = token_is_any(at - 1, tag_words) && token_is_any(at + 1, "{ :");
		if (at->kind == TOKEN_WORD && (is_tag || (at < enum_end && token_is_any(at - 1, "{ ,"))) &&
		    mentions(user, at))
			return true;
	}
	return false;
}

static void add_need(struct cutting *cutting, uint32_t member, uint32_t needed)
{
	if (member != NO_MEMBER && needed < member && cutting->needs.count < NEED_LIMIT)
		VEC_PUSH(&cutting->needs, (struct member_need){member, needed});
}

static void find_needs(struct cutting *cutting)
{
	AUTO_VEC VEC(uint32_t) definers = {0}, needs = {0};
	VEC_EACH (cut, &cutting->items) {
		if (cut->kind != ITEM_DATA)
			continue;
		needs.count = 0;
		VEC_EACH (definer, &definers)
			if (uses_definition(cut, &cutting->items.items[*definer]))
				VEC_PUSH(&needs, *definer);
		VEC_EACH (needed, &needs)
			VEC_EACH (declarator, &cut->declarators)
				add_need(cutting, declarator->member,
				         cutting->items.items[*needed].declarators.items->member);
		cut->needs.items = arena_copy(cutting->arena, needs.items, needs.count, sizeof(*needs.items));
		cut->needs.count = needs.count;
		if (has_word(cut, "{"))
			VEC_PUSH(&definers, (uint32_t)(cut - cutting->items.items));
	}
}

static bool defines_what_is_used_later(const struct cutting *cutting, const struct source_item *cut)
{
	static const char word_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
	const char *name = strstr(cut->first->text, "define") + strlen("define");
	name += strspn(name, " \t");
	struct token word = {name, (uint32_t)strspn(name, word_characters)};
	for (const struct token *at = cut->end; at < VEC_LAST(&cutting->items)->end; at++)
		if (at->kind == TOKEN_DIRECTIVE ? memmem(at->text, at->size, word.text, word.size) != NULL
		                                : token_same(at, &word))
			return true;
	return false;
}

static bool is_rider(const struct cutting *cutting, const struct source_item *cut)
{
	if (is_directive(cut->first, "define"))
		return !defines_what_is_used_later(cutting, cut);
	bool defines_type = has_word(cut, tag_words) && has_word(cut, "{");
	if (cutting->record->language == LANGUAGE_C)
		return may_be_data(cut) && !(defines_type && has_word(cut, "enum"));
	bool declares_class = cut->end - cut->first <= 3 && has_word(cut, tag_words);
	return may_be_data(cut) && !defines_type && !declares_class && !has_word(cut, "(");
}

static void cut_items(struct cutting *cutting, const struct token *brace, const struct token *closing)
{
	const char *before = "";
	for (const struct token *first = brace + 1, *end; first < closing; first = end) {
		end = item_end(first, closing, !cutting->items.count);
		const char *gap = source_between(cutting->arena, token_comments_end(first - 1), first->text);
		/* A comment before a conditional goes with what is inside. */
		bool has_comment = strchr(before, '/');
		before = has_comment ? arena_format(cutting->arena, "%.*s%s",
		                                    (int)(strrchr(before, '\n') ? strrchr(before, '\n') - before
		                                                                : (ptrdiff_t)strlen(before)),
		                                    before, gap)
		                     : gap;
		if (follow_conditional(cutting, first))
			continue;
		if (label_end(first))
			cutting->access = source_between(cutting->arena, first->text, token_end(first));
		struct source_item item = {
			.kind = label_end(first) ? ITEM_LABEL : ITEM_OTHER,
			.before = before,
			.code = source_between(cutting->arena, first->text, token_end(end - 1)),
			.after = source_between(cutting->arena, token_end(end - 1), token_comments_end(end - 1)),
			.branch = cutting->branch,
			.access = cutting->access,
			.first = first,
			.end = end,
		};
		VEC_PUSH(&cutting->items, item);
		before = "";
	}
}

/* A conditional that starts or ends inside an item, and not both, cannot move with it. */
static bool has_whole_conditionals(const struct source_item *cut)
{
	long depth = 0;
	for (const struct token *at = cut->first; at < cut->end && depth >= 0; at++) {
		depth += is_directive(at, "if") - is_directive(at, "endif");
		if (!depth && is_directive(at, "el"))
			return false;
	}
	return !depth;
}

static void judge_members(const struct cutting *cutting, struct struct_source *source)
{
	bool has_found_one = false, is_whole = !cutting->branch && cutting->branch_count <= CONDITIONAL_LIMIT;
	uint32_t missing = 0;
	for (uint32_t i = 0; i < cutting->members.count; i++) {
		const struct member *member = &cutting->members.items[i];
		if (!cutting->is_found[i] && !member->is_base && !member->is_vtable_pointer) {
			is_whole &= !has_found_one;
			missing = i + 1;
		}
		has_found_one |= cutting->is_found[i];
	}
	VEC_EACH (cut, &cutting->items)
		is_whole &= has_whole_conditionals(cut);
	/* Else the source has changed since it was built. */
	const struct source_item *first = cutting->items.items;
	bool starts_with_macro = has_found_one && first->kind == ITEM_OTHER && first->first->kind == TOKEN_WORD &&
	                         (first->end - first->first <= 2 || token_is(first->first + 1, "("));
	source->has_all_members = is_whole && has_found_one && (!missing || starts_with_macro);
	source->macro_members = source->has_all_members ? missing : 0;
}

void struct_source_cut(struct struct_source *source, const struct type *record, const struct token *brace,
                       struct arena *arena)
{
	const struct token *closing = token_skip(brace) - 1;
	struct cutting cutting = {record, type_members(record), arena, .access = source->first_access};
	if (closing - brace > BODY_TOKEN_LIMIT || cutting.members.count > ITEM_LIMIT)
		return;
	cutting.is_found = ARENA_NEW(arena, bool, cutting.members.count);
	cut_items(&cutting, brace, closing);
	cutting.items.count = cutting.items.count > ITEM_LIMIT ? 0 : cutting.items.count;
	VEC_EACH (cut, &cutting.items)
		if (may_be_data(cut))
			find_declarators(&cutting, cut);
	for (uint32_t i = 0; i < cutting.members.count; i++)
		if (!cutting.is_found[i] && !cutting.members.items[i].is_base)
			find_indirect_member(&cutting, i);
	find_needs(&cutting);
	judge_members(&cutting, source);
	struct source_item *items = ARENA_NEW(arena, struct source_item, cutting.items.count);
	bool is_after_data = false;
	for (size_t i = 0; i < cutting.items.count; i++) {
		items[i] = cutting.items.items[i];
		if (is_after_data && is_rider(&cutting, &cutting.items.items[i]))
			items[i].kind = ITEM_RIDER;
		is_after_data |= items[i].kind == ITEM_DATA;
	}
	source->items.items = items;
	source->items.count = cutting.items.count;
	source->needs.items = arena_copy(arena, cutting.needs.items, cutting.needs.count, sizeof(struct member_need));
	source->needs.count = cutting.needs.count;
	VEC_FREE(&cutting.items);
	VEC_FREE(&cutting.needs);
}
