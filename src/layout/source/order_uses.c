#include "layout/source/order_uses.h"

#include "layout/source/foreign_source.h"

void search_add_hazard(struct use_search *search, const struct program_file *file, const struct token *at,
                       const char *what)
{
	VEC_PUSH(&search->uses.hazards, (struct order_hazard){{file->path, at->line}, what});
}

uint32_t search_member_named(const struct use_search *search, const struct token *name)
{
	struct member_list members = type_members(search->record);
	for (uint32_t i = 0; name->kind == TOKEN_WORD && i < members.count; i++)
		if (members.items[i].name && token_is(name, members.items[i].name))
			return i;
	return NO_MEMBER;
}

static void find_offsets(struct use_search *search, const struct program_file *file)
{
	const char *name = type_tag(search->record) ? type_tag(search->record) : type_bare_name(search->record);
	VEC_EACH (token, &file->source.tokens) {
		if (token->kind != TOKEN_WORD || !token_is(token, "offsetof") || !token_is(token + 1, "("))
			continue;
		const struct token *named = token + 2 + token_is(token + 2, "struct");
		if (token_is(named, name) && token_is(named + 1, ","))
			search_add_hazard(search, file, token,
			                  "takes offsetof() a member: code that clears or copies up to a member relies "
			                  "on the order");
	}
}

static void find_in_declaration(struct use_search *search)
{
	const struct struct_source *source = search->source;
	bool is_rust = search->record->language == LANGUAGE_RUST;
	for (const struct token *at = source->first; at < source->last; at++) {
		bool is_spaceship = token_is(at, "operator") && strncmp(at[1].text, "<=>", 3) == 0;
		if (is_rust ? at < source->brace && token_is(at, "PartialOrd") : is_spaceship)
			search_add_hazard(search, source->file, at,
			                  "has the compiler compare it, member by member in their order");
		else if (is_rust && at < source->brace && token_is(at, "repr"))
			search_add_hazard(search, source->file, at,
			                  "fixes its layout, which other code may share as an ABI");
		else if (is_rust && at < source->brace && token_is_any(at, "Serialize Deserialize Encode Decode"))
			search_add_hazard(search, source->file, at,
			                  "serialises it, and a binary format follows the order");
	}
}

/* Another struct of the same name hides ours. */
static bool declares_namesake(const struct use_search *search, const struct program_file *file)
{
	const char *tag = type_tag(search->record);
	VEC_EACH (token, &file->source.tokens)
		if (tag && token->kind == TOKEN_WORD && token_is_any(token, "struct class") &&
		    token_is(token + 1, tag) && token_is_any(token + 2, "{ :") &&
		    (token < search->source->first || token > search->source->brace)) {
			return true;
		}
	return false;
}

static void find_users(struct use_search *search)
{
	const struct program_file *file = search->source->file;
	if (!program_files_add_project(search->files, file->path))
		search_add_hazard(search, file, search->source->first, "lies among too many files to search them all");
	if (is_foreign(search->record)) {
		struct token name = foreign_name(search->record);
		search->users = program_files_with(search->files, strrchr(file->path, '.'),
		                                   source_between(search->arena, name.text, token_end(&name)));
		return;
	}
	search->users = program_files_including(search->files, file->path);
}

struct order_uses order_uses_find(struct program_files *files, const struct type *record,
                                  const struct struct_source *source, struct arena *arena)
{
	struct use_search search = {files, record, source, arena};
	if (source) {
		find_users(&search);
		find_in_declaration(&search);
		VEC_EACH (need, &source->needs)
			VEC_PUSH(&search.uses.needs, *need);
	}
	if (source && record->language != LANGUAGE_RUST)
		find_initialisers(&search);
	if (source && record->language == LANGUAGE_CXX)
		find_constructors(&search);
	for (size_t i = 0; !is_foreign(record) && i < search.users.count; i++) {
		const struct program_file *file = search.users.items[i];
		find_offsets(&search, file);
		if (search.uses.lists.count && declares_namesake(&search, file))
			search_add_hazard(&search, file, file->source.tokens.items + 1,
			                  "starts a file with another struct of this name, whose uses look the same");
	}
	if (record->language == LANGUAGE_CXX || record->language == LANGUAGE_RUST)
		find_lifetime_needs(&search);
	VEC_FREE(&search.users);
	return search.uses;
}

void order_uses_free(struct order_uses *uses)
{
	VEC_FREE(&uses->lists);
	VEC_FREE(&uses->hazards);
	VEC_FREE(&uses->needs);
}
