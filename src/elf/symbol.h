#pragma once
#include "base/address.h"

struct symbol {
	struct link_range range;
	const char *name; /* As in the symbol table, without a version; a PLT stub is "name@plt". Untrusted text. */
	bool is_function;
	/* Stands for a function or variable that a kernel module takes from elsewhere: only its name means anything. */
	bool is_import;
	bool has_aliases; /* Other symbols start at its address, as they do where a linker has folded functions. */
};
