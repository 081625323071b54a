/* How the standard libraries spell their types and members, and what of that a person need not read. */
#pragma once
#include "types/type.h"

struct respelling {
	const char *from, *to;
};

struct respellings {
	const struct respelling *items;
	size_t count;
};

/* Whole words in a name. They apply to what is left once default arguments are gone. */
struct respellings library_name_respellings(void);
/* Runs of members in a path, such as "ptr.pointer". An empty `to` drops the run. */
struct respellings library_path_respellings(enum type_language language);

/* Whether a template's argument that starts so is one that programs leave to its default. */
bool library_is_default_argument(const char *argument);
/* How many arguments of a template say what it holds, where the rest are the library's own policies; or SIZE_MAX. */
size_t library_telling_arguments(const char *template_name, size_t length);
