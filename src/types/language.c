#include "types/language.h"

#include "base/compare_text.h"
#include "base/vec.h"

static const struct language languages[] = {
	[LANGUAGE_C] = {"C", .spells_void = true, .passes_plain_data = true, .has_c_expressions = true},
	[LANGUAGE_CXX] = {"C++", .has_scopes = true, .has_raw_storage = true, .shares_definitions = true,
                          .has_c_expressions = true},
	[LANGUAGE_RUST] = {"Rust", .has_scopes = true, .names_pointers = true, .has_variants = true,
                           .merges_functions = true, .wide_pointer_signs = "&*", .closure_prefix = "{closure",
                           .elements_member = "data_ptr"},
	[LANGUAGE_GO] = {"Go", .names_pointers = true, .elements_member = "array"},
};

static const struct {
	const char *tag_prefix;
	enum type_language language;
	enum library_role role;
} library_records[] = {
	{"__aligned_membuf<", LANGUAGE_CXX, LIBRARY_RAW_STORAGE},
	{"__aligned_buffer<", LANGUAGE_CXX, LIBRARY_RAW_STORAGE},
	{"RawVec<", LANGUAGE_RUST, LIBRARY_ELEMENTS},
	{"RawTable<", LANGUAGE_RUST, LIBRARY_ELEMENTS_BEFORE},
};

const struct language *language_facts(enum type_language language)
{
	return &languages[language];
}

const struct language *language_of_type(const struct type *type)
{
	return &languages[type->language];
}

static bool has_prefix(const char *text, const char *prefix)
{
	return prefix && starts_with(text, prefix);
}

bool language_names_closure(const char *function)
{
	for (size_t i = 0; i < COUNT_OF(languages); i++) {
		if (has_prefix(function, languages[i].closure_prefix))
			return true;
	}
	return false;
}

enum library_role library_role_of(const struct type *record)
{
	const char *tag = type_is_record(record) ? type_tag(record) : NULL;
	for (size_t i = 0; tag && i < COUNT_OF(library_records); i++) {
		if (library_records[i].language == record->language && has_prefix(tag, library_records[i].tag_prefix))
			return library_records[i].role;
	}
	return LIBRARY_NONE;
}
