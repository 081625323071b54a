/* Members are constructed and destroyed in the order of their declarations. This finds those that must keep it. */
#include "base/compare_text.h"
#include "layout/source/foreign_source.h"
#include "layout/source/order_uses.h"

#include <fnmatch.h>
#include <sys/param.h>

/* Past this, comparing all initialisers with one another takes too long, and all keep their order. */
enum { INITIALISER_LIMIT = 512, NESTING_LIMIT = 8 };

/* What a type's construction or destruction does. */
enum activity {
	ACTIVITY_NONE,
	ACTIVITY_OWN_STATE, /* As a string or a mutex. An active member may still use it. */
	ACTIVITY_ANY,
};

static const char harmless_calls[] = "sizeof alignof decltype noexcept static_cast reinterpret_cast const_cast min max "
				     "size if int long unsigned float double size_t";
static const char quiet_library_types[] =
	"@(std::?(__*::)@(basic_string|basic_string_view|vector|deque|list|?(unordered_)?(multi)@(map|set)|array|pair|"
	"tuple|optional|atomic|*mutex|condition_variable|bitset|span|allocator|char_traits|less|hash|equal_to|ratio|"
	"unique_ptr|weak_ptr|default_delete|chrono::*)|"
	"@(std|core|alloc)::*::@(String|Vec|VecDeque|Box|@(Hash|BTree)@(Map|Set)|RandomState|Global|Atomic*|*Cell|"
	"Mutex|RwLock|"
	"Option|Rc|Arc|Duration|Instant|PhantomData))";

static bool signs_are(const struct token *at, const char *text)
{
	return at->kind == TOKEN_SIGN && starts_with(at->text, text);
}

bool code_has_effects(const struct token *first, const struct token *end)
{
	for (const struct token *at = first; at < end; at++) {
		bool calls =
			at > first && token_is(at, "(") &&
			(token_is(at - 1, ">") || (at[-1].kind == TOKEN_WORD && !token_is_any(at - 1, harmless_calls)));
		bool updates = at->kind == TOKEN_SIGN && strchr("+-*/|&^", *at->text) && at->text[1] == '=';
		if (calls || updates || signs_are(at, "++") || signs_are(at, "--") ||
		    token_is_any(at, "new delete throw cout cerr clog"))
			return true;
	}
	return false;
}

static struct token tag_of(const struct type *record)
{
	const char *tag = type_tag(record) ? type_tag(record) : "";
	return (struct token){tag, (uint32_t)strcspn(tag, "<")};
}

const struct token *constructor_in(const struct source_item *item, const struct type *record)
{
	struct token tag = tag_of(record);
	for (const struct token *at = item->first; item->kind != ITEM_DATA && at < item->end; at = token_skip(at))
		if (token_is(at, "("))
			return token_same(at - 1, &tag) && !token_is(at - 2, "~") ? at : NULL;
	return NULL;
}

static void add_constructor(struct use_search *search, const struct program_file *file, const struct token *parameters)
{
	const struct token *at = parameters;
	while (at->kind != TOKEN_END && !token_is_any(at, ": { ; = ) ,"))
		at = token_skip(at);
	AUTO_VEC VEC(struct listed_value) values = {0};
	while (token_is(at, values.count ? "," : ":")) {
		const struct token *first = ++at;
		while (at->kind != TOKEN_END && at->kind != TOKEN_DIRECTIVE && !token_is_any(at, "( { ;"))
			at++;
		if (!token_is_any(at, "( {"))
			break;
		uint32_t member = at == first + 1 ? search_member_named(search, first) : NO_MEMBER;
		at = token_skip(at);
		VEC_PUSH(&values, (struct listed_value){first, at, member, true});
	}
	if (at->kind == TOKEN_DIRECTIVE)
		search_add_hazard(search, file, at, "has a conditional among a constructor's initialisers");
	if (values.count)
		VEC_PUSH(&search->uses.lists,
		         (struct value_list){file, true,
		                             .values = {arena_copy(search->arena, values.items, values.count,
		                                                   sizeof(*values.items)),
		                                        values.count}});
}

void find_constructors(struct use_search *search)
{
	VEC_EACH (item, &search->source->items)
		if (constructor_in(item, search->record))
			add_constructor(search, search->source->file, constructor_in(item, search->record));
	struct token tag = tag_of(search->record);
	VEC_EACH (file, &search->users)
		VEC_EACH (at, &(*file)->source.tokens)
			if (at->kind == TOKEN_WORD && token_same(at, &tag) && token_is(at - 1, "::") &&
			    token_is(at + 1, "(") && (token_same(at - 2, &tag) || token_is(at - 2, ">")))
				add_constructor(search, *file, at + 1);
}

/* Whether a constructor or destructor, from its parameters on, only gives values to its own members. */
static bool is_quiet(const struct token *parameters, const struct token *end, const struct type *record)
{
	if (token_is(end - 1, ";"))
		return token_is_any(end - 2, "default delete }") &&
		       (!token_is(end - 2, "}") || is_quiet(parameters, end - 1, record));
	for (const struct token *at = token_skip(parameters); at < end; at = token_skip(at))
		if (token_is_any(at, "( {") && code_has_effects(at + 1, token_skip(at)))
			return false;
	struct use_search own = {.record = record};
	for (const struct token *at = token_skip(parameters); at < end; at++)
		if (token_is(at, "=") && !signs_are(at, "==") && !strchr("=!<>", at->text[-1]) &&
		    (search_member_named(&own, at - 1) == NO_MEMBER || token_is_any(at - 2, "* > .")))
			return false;
	return true;
}

static const struct token *initialiser_of(const struct source_item *item, const char *name, const struct token **end)
{
	const struct token *at = item->first;
	while (at < item->end && !(name && token_is(at, name) && token_is_any(at + 1, "= { [")))
		at = token_skip(at);
	while (at < item->end && !token_is_any(at, "= {"))
		at = token_skip(at);
	*end = item->end;
	return at < item->end ? at : NULL;
}

/* Only the constructor without parameters runs, unless the member is `is_given` arguments. */
static bool class_is_active(struct use_search *search, const struct type *record, bool is_given)
{
	const struct struct_source *source = struct_source_find(search->files, record, search->arena);
	if (!source || !source->items.count)
		return record->is_declaration || type_traits(record).has_other_declarations;
	VEC_EACH (item, &source->items) {
		const struct token *parameters = constructor_in(item, record), *end, *value;
		bool runs = parameters &&
		            (is_given || token_is_any(parameters + 1, ") void") ||
		             memchr(parameters->text, '=', (size_t)(token_skip(parameters)->text - parameters->text)));
		for (const struct token *at = item->first; !parameters && at < item->end; at = token_skip(at))
			if (token_is(at, "~") && !token_is(at - 1, "operator") && token_is(at + 2, "("))
				runs = (parameters = at + 2) != NULL;
		if (runs && !is_quiet(parameters, item->end, record))
			return true;
		VEC_EACH (declarator, &item->declarators)
			if (declarator->member != NO_MEMBER &&
			    (value = initialiser_of(item, type_members(record).items[declarator->member].name, &end)) &&
			    code_has_effects(value, end))
				return true;
	}
	return false;
}

/* A type from outside the project may implement Drop. */
static bool rust_type_is_active(struct use_search *search, const struct type *record)
{
	struct token name = foreign_name(record);
	AUTO_VEC file_list files =
		program_files_with(search->files, ".rs", source_between(search->arena, name.text, token_end(&name)));
	bool is_own = strchr("(&*", *type_bare_name(record));
	VEC_EACH (file, &files) {
		VEC_EACH (at, &(*file)->source.tokens) {
			if (at->kind != TOKEN_WORD || !token_same(at, &name))
				continue;
			if (token_is(at - 1, "for") && token_is(at - 2, "Drop"))
				return true;
			is_own |= token_is_any(at - 1, "struct enum");
		}
	}
	return !is_own;
}

static enum activity activity_of(struct use_search *search, const struct type *declared, bool is_given, unsigned depth)
{
	const struct type *type = type_resolve(declared);
	bool is_rust = type->language == LANGUAGE_RUST;
	if (depth > NESTING_LIMIT)
		return ACTIVITY_ANY;
	if (type->kind == TYPE_ARRAY)
		return activity_of(search, type->target, is_given, depth + 1);
	if (type->kind == TYPE_POINTER && is_rust && starts_with(type_name(type), "alloc::"))
		return MAX(ACTIVITY_OWN_STATE, activity_of(search, type->target, false, depth + 1));
	if (!type_is_record(type) || type->language == LANGUAGE_C || (is_rust && strchr("&*", *type_bare_name(type))))
		return ACTIVITY_NONE;
	const char *name = type_bare_name(type);
	AUTO_FREE char *generic = string_format("%.*s", (int)strcspn(name, "<"), name);
	enum activity activity = ACTIVITY_NONE;
	if (fnmatch(quiet_library_types, generic, FNM_EXTMATCH) == 0) {
		struct type_list arguments = type_arguments(type);
		/* clang leaves out the definition of a template that a library instantiates. */
		if (!arguments.count && strchr(name, '<') && !strstr(generic, "string"))
			return ACTIVITY_ANY;
		VEC_EACH (argument, &arguments)
			activity = MAX(activity, activity_of(search, *argument, true, depth + 1));
		return MAX(activity, strstr(generic, "::array") || strstr(generic, "::pair") ? ACTIVITY_NONE
		                                                                             : ACTIVITY_OWN_STATE);
	}
	if (is_rust ? rust_type_is_active(search, type) : class_is_active(search, type, is_given))
		return ACTIVITY_ANY;
	struct member_list members = type_members(type);
	for (size_t i = 0; i < members.count && activity != ACTIVITY_ANY; i++) {
		const struct member *member = &members.items[i];
		struct member_list parts =
			member->is_variant ? type_members(type_resolve(member->type)) : (struct member_list){member, 1};
		VEC_EACH (part, &parts) {
			enum activity inner = activity_of(search, part->type, true, depth + 1);
			activity = MAX(activity, inner);
		}
	}
	return activity;
}

struct initialiser {
	uint32_t member;
	const struct token *first, *end;
	const struct value_list *constructor; /* NULL where it is in the member's declaration. */
	bool has_effects;
};

typedef VEC(struct initialiser) initialiser_list;

static initialiser_list all_initialisers(const struct use_search *search)
{
	initialiser_list all = {0};
	VEC_EACH (list, &search->uses.lists)
		VEC_EACH (value, &list->values)
			if (list->is_constructor && value->member != NO_MEMBER)
				VEC_PUSH(&all, (struct initialiser){value->member, value->first + 1, value->end, list});
	for (size_t i = 0;
	     search->source && search->record->language == LANGUAGE_CXX && i < search->source->items.count; i++) {
		const struct source_item *item = &search->source->items.items[i];
		VEC_EACH (declarator, &item->declarators) {
			struct initialiser own = {declarator->member};
			if (own.member != NO_MEMBER &&
			    (own.first = initialiser_of(item, type_members(search->record).items[own.member].name,
			                                &own.end)))
				VEC_PUSH(&all, own);
		}
	}
	VEC_EACH (each, &all)
		each->has_effects = code_has_effects(each->first, each->end);
	return all;
}

static void keep_order(struct use_search *search, uint32_t one, uint32_t other)
{
	if (one != other && one != NO_MEMBER && other != NO_MEMBER)
		VEC_PUSH(&search->uses.needs, (struct member_need){MAX(one, other), MIN(one, other)});
}

/* Whether it hands the object to other code, which may read or write any member. */
static bool uses_whole_object(const struct use_search *search, const struct initialiser *initialiser)
{
	for (const struct token *at = initialiser->first; at < initialiser->end; at++) {
		if (token_is(at, "this") && (!signs_are(at + 1, "->") || token_is(at + 4, "(")))
			return true;
		for (size_t i = 0; at->kind == TOKEN_WORD && token_is(at + 1, "(") && i < search->source->items.count;
		     i++) {
			const struct source_item *item = &search->source->items.items[i];
			const struct token *name = item->first;
			while (name + 1 < item->end && !token_is(name + 1, "("))
				name++;
			if (item->kind != ITEM_DATA && token_same(name, at) && !token_is(item->first, "static") &&
			    !token_is_any(at - 1, ". >"))
				return true;
		}
	}
	return false;
}

/* As in `size(text.size()), text(std::move(text))`. */
static bool affect_one_another(const struct initialiser *a, const struct initialiser *b)
{
	if ((a->constructor && b->constructor && a->constructor != b->constructor) ||
	    (!a->has_effects && !b->has_effects))
		return false;
	for (const struct token *one = a->first; one < a->end; one++)
		for (const struct token *other = b->first; one->kind == TOKEN_WORD && other < b->end; other++)
			if (token_same(one, other))
				return true;
	return a->has_effects && b->has_effects;
}

static void find_initialiser_needs(struct use_search *search, const initialiser_list *all)
{
	uint32_t count = (uint32_t)type_members(search->record).count;
	for (uint32_t i = 1; all->count > INITIALISER_LIMIT && i < count; i++)
		keep_order(search, i - 1, i);
	for (size_t i = 0; all->count <= INITIALISER_LIMIT && i < all->count; i++) {
		const struct initialiser *one = &all->items[i];
		for (const struct token *at = one->first; at < one->end; at++)
			keep_order(search, one->member, search_member_named(search, at));
		for (uint32_t other = uses_whole_object(search, one) ? 0 : count; other < count; other++)
			keep_order(search, one->member, other);
		for (const struct initialiser *other = all->items; other < one; other++)
			if (affect_one_another(one, other))
				keep_order(search, one->member, other->member);
	}
}

/* rustc's order in memory is not that of the declarations. */
static uint32_t member_declared(const struct use_search *search, size_t position)
{
	if (search->record->language != LANGUAGE_RUST || !search->source)
		return position < type_members(search->record).count ? (uint32_t)position : NO_MEMBER;
	VEC_EACH (item, &search->source->items)
		if (item->kind == ITEM_DATA && !position--)
			return item->declarators.items->member;
	return NO_MEMBER;
}

void find_lifetime_needs(struct use_search *search)
{
	AUTO_VEC initialiser_list initialisers = all_initialisers(search);
	find_initialiser_needs(search, &initialisers);
	AUTO_VEC VEC(uint32_t) since_active = {0};
	uint32_t last_active = NO_MEMBER;
	for (uint32_t position = 0, member; (member = member_declared(search, position)) != NO_MEMBER; position++) {
		bool is_given = !search->source, has_effects = false;
		VEC_EACH (each, &initialisers) {
			is_given |= each->member == member && each->end - each->first > 2;
			has_effects |= each->member == member && each->has_effects;
		}
		enum activity activity =
			activity_of(search, type_members(search->record).items[member].type, is_given, 0);
		if (activity == ACTIVITY_NONE && !has_effects)
			continue;
		if (last_active != NO_MEMBER)
			VEC_PUSH(&search->uses.needs, (struct member_need){member, last_active});
		if (activity != ACTIVITY_ANY) {
			VEC_PUSH(&since_active, member);
			continue;
		}
		VEC_EACH (earlier, &since_active)
			VEC_PUSH(&search->uses.needs, (struct member_need){member, *earlier});
		since_active.count = 0;
		last_active = member;
	}
}
