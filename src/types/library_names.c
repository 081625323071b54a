#include "types/library_names.h"

#include "base/compare_text.h"
#include "base/memory.h"

#include <string.h>

static const struct respelling names[] = {
	/* gcc */
	{"(anonymous namespace)::", ""},
	{"[abi:cxx11]", ""},
	{"long long int", "long long"},
	{"long long unsigned int", "unsigned long long"},
	{"long int", "long"},
	{"long unsigned int", "unsigned long"},
	{"short int", "short"},
	{"short unsigned int", "unsigned short"},
	/* libstdc++ and libc++ */
	{"std::__cxx11::", "std::"},
	{"std::__detail::", "std::"},
	{"std::__1::", "std::"},
	{"std::basic_string<char>", "std::string"},
	{"std::basic_string_view<char>", "std::string_view"},
	/* Rust */
	{"alloc::boxed::", ""},
	{"alloc::collections::btree::map::", ""},
	{"alloc::collections::btree::node::", ""},
	{"alloc::collections::vec_deque::", ""},
	{"alloc::raw_vec::", ""},
	{"alloc::rc::", ""},
	{"alloc::string::", ""},
	{"alloc::sync::", ""},
	{"alloc::vec::", ""},
	{"core::cell::", ""},
	{"core::mem::manually_drop::", ""},
	{"core::mem::maybe_uninit::", ""},
	{"core::option::", ""},
	{"core::ptr::non_null::", ""},
	{"core::result::", ""},
	{"core::sync::atomic::", ""},
	{"std::collections::hash::map::", ""},
	{"std::collections::hash::set::", ""},
	/* Go */
	{"go.shape.", ""},
};

static const char *const default_arguments[] = {
	"std::allocator<",
	"std::char_traits<",
	"std::default_delete<",
	"std::equal_to<",
	"std::hash<",
	"std::less<",
	"(__gnu_cxx::_Lock_policy)",
	"__gnu_cxx::_S_atomic",
	"alloc::alloc::Global",
	"std::hash::random::RandomState",
	"RandomState",
};

static const struct {
	const char *name;
	size_t count;
} telling_arguments[] = {
	{"_Deque_iterator", 1},
	{"_Hash_code_base", 2},
	{"_Hash_node", 1},
	{"_Hash_node_value", 1},
	{"_Hashtable", 2},
	{"_Hashtable_base", 2},
	{"_Map_base", 2},
	{"_Node_const_iterator", 1},
	{"_Node_iterator", 1},
	{"_Node_iterator_base", 1},
	{"_Rb_tree", 2},
	{"_Sp_counted_ptr_inplace", 1},
	{"__normal_iterator", 1},
	{"__hash_node", 1},
	{"__hash_table", 1},
	{"__list_node", 1},
	{"__tree", 1},
	{"__tree_node", 1},
};

/* These names are reserved, so no member of the user's has one. */
static const struct respelling cxx_paths[] = {
	/* libstdc++ */
	{"_M_dataplus", ""},
	{"_M_elems", ""},
	{"_M_h", ""},
	{"_M_head_impl", ""},
	{"_M_i", ""},
	{"_M_base", ""},
	{"_M_b._M_p", ""},
	{"_M_impl", ""},
	{"_M_payload", ""},
	{"_M_storage", ""},
	{"_M_t", ""},
	{"_M_value", ""},
	{"_M_u._M_first", ""},
	/* libc++ */
	{"__a_", ""},
	{"__a_value", ""},
	{"__cc_", ""},
	{"__cc", ""},
	{"__elems_", ""},
	{"__r_", ""},
	{"__rep_", ""},
	{"__table_", ""},
	{"__tree_", ""},
	{"__val_", ""},
	{"__value_", ""},
};

/* Rust's are ordinary words, so only runs of them are told from the user's. The first that fits holds. */
static const struct respelling rust_paths[] = {
	{"vec.buf.inner.ptr.pointer.pointer", "ptr"},
	{"vec.buf.ptr.pointer.pointer", "ptr"},
	{"vec.buf.inner.cap.__0", "cap"},
	{"buf.inner.ptr.pointer.pointer", "ptr"},
	{"buf.ptr.pointer.pointer", "ptr"},
	{"buf.inner.cap.__0", "cap"},
	{"buf.cap.__0", "cap"},
	{"ptr.pointer.pointer", "ptr"},
	{"ptr.pointer", "ptr"},
	{"base.map.table.table", "table"},
	{"base.table.table", "table"},
	{"ctrl.pointer", "ctrl"},
	{"value.value.value", ""},
	{"value.value", ""},
	{"v.value.__0", ""},
	{"v.value", ""},
};

struct respellings library_name_respellings(void)
{
	return (struct respellings){names, COUNT_OF(names)};
}

struct respellings library_path_respellings(enum type_language language)
{
	return language == LANGUAGE_RUST ? (struct respellings){rust_paths, COUNT_OF(rust_paths)}
	                                 : (struct respellings){cxx_paths, COUNT_OF(cxx_paths)};
}

bool library_is_default_argument(const char *argument)
{
	for (size_t i = 0; i < COUNT_OF(default_arguments); i++) {
		if (starts_with(argument, default_arguments[i]))
			return true;
	}
	return false;
}

size_t library_telling_arguments(const char *template_name, size_t length)
{
	for (size_t i = 0; i < COUNT_OF(telling_arguments); i++) {
		if (strlen(telling_arguments[i].name) == length &&
		    !memcmp(template_name, telling_arguments[i].name, length))
			return telling_arguments[i].count;
	}
	return SIZE_MAX;
}
