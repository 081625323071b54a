/* Names as people would say them. They work on text, which may be anything, and the caller frees what they return.
 * Two names may shorten to one, so nothing is grouped or looked up by them, and the data formats do not use them. */
#pragma once
#include "types/type.h"

/* A type's or function's name without default template arguments and the library's inner namespaces. While it is
 * longer than `room` bytes, template arguments become "<...>", the innermost first, and then outer scopes go. The last
 * part of the name always stays. SIZE_MAX sets no limit. */
char *short_name(const char *name, size_t room);

/* A path such as "levels[3]._M_payload._M_value.volume" without the library's wrappers: "levels[].volume". */
char *short_field_path(const char *path, enum type_language language);
/* For where it matters which element was touched. */
char *short_path_with_indexes(const char *path, enum type_language language);

/* Both, for data that is named by a member: "std::vector<int, std::allocator<int> >._M_impl._M_start[]". A plain name
 * of a type or variable will do too, and so will several names between bars. */
char *short_data_name(const char *name, enum type_language language, size_t room);
