/* Variables, where they live, and prototypes: what seeds the type analysis. DWARF and BTF both answer. */
#pragma once
#include "base/address.h"
#include "debuginfo/debuginfo.h"
#include "types/type.h"

enum location_base {
	LOCATION_REGISTER,       /* DW_OP_fbreg too, where the frame base is a register. */
	LOCATION_CFA,            /* DW_OP_fbreg too, where the frame base is the CFA. */
	LOCATION_ENTRY_REGISTER, /* The value that the register had at the function's entry. */
	LOCATION_ABSOLUTE,       /* `offset` is a link-time address. */
	LOCATION_THREAD,         /* `offset` is in the binary's TLS block. Never among a function's locations. */
};

/* One range of one piece of a location list. With x = base + offset, and then x = *x + addend if `loads`,
 * x is the piece's value if `is_value`, and else its address. So DW_OP_reg3 is {REGISTER 3, is_value}.
 * Constants, vector registers and expressions of any other shape are left out. */
struct location {
	struct link_range range; /* May be empty. A single location has one entry for each range of its scope. */
	int64_t offset, addend;
	uint32_t piece_offset, piece_size; /* In bytes within the variable; a size of 0 is all of it. */
	uint32_t variable;                 /* Index in the function's variables. */
	uint8_t base;                      /* enum location_base */
	uint8_t reg;
	bool loads, is_value;
	bool is_single; /* Not from a list: the compiler claims it for the whole scope, prologue included. */
};

struct variable {
	const char *name; /* Never NULL. */
	const struct type *type;
	uint32_t scope;
	bool is_parameter;
};

enum { NO_SCOPE = UINT32_MAX };

/* The function itself (index 0), an inlined call or a block. Parents come before their children. */
struct scope {
	const char *name;               /* The function's; NULL for a block. */
	const struct type *return_type; /* The function's; NULL for a block. */
	const struct type *owner;       /* The class that the function is a member of, or NULL. */
	const struct link_range *ranges;
	uint32_t range_count;
	uint32_t parent;
};

struct function_variables {
	struct {
		const struct scope *items;
		size_t count;
	} scopes;
	/* In the order of their scopes. Those that were optimised out are here too: their types are hints. */
	struct {
		const struct variable *items;
		size_t count;
	} variables;
	struct {
		const struct location *items;
		size_t count;
	} locations;
};

/* The scope of the function, inlined or not, that a block lies in. */
static inline uint32_t function_scope_of(const struct function_variables *variables, uint32_t scope)
{
	while (!variables->scopes.items[scope].name && variables->scopes.items[scope].parent != NO_SCOPE)
		scope = variables->scopes.items[scope].parent;
	return scope;
}

/* The function whose code holds `address`, or NULL. Not cached: the caller frees it. */
struct function_variables *debuginfo_read_variables(struct debuginfo *debuginfo, link_addr address);
void function_variables_free(struct function_variables *variables);

enum { NO_PARAMETER_REGISTER = 0xff };

struct parameter {
	const char *name; /* Or NULL. */
	const struct type *type;
	/* The register that holds all of it at entry, where its location says so. Optimisers drop and split
	 * parameters, so this outranks the ABI. */
	uint8_t reg;
};

struct prototype {
	const char *name;
	const struct type *return_type;
	const struct parameter *parameters;
	size_t parameter_count;
	bool may_be_rewritten; /* The code may take other arguments than these, although it has kept its name. */
};

/* Of the function that starts at `entry`, or NULL. Cached, and cheap: it reads no inner scopes. */
const struct prototype *debuginfo_prototype_at(struct debuginfo *debuginfo, link_addr entry);
/* Of the function with this symbol name, as the unit that holds `user` declares it (or as BTF does), or NULL. */
const struct prototype *debuginfo_prototype_named(struct debuginfo *debuginfo, link_addr user, const char *symbol);

enum storage { STORAGE_STATIC, STORAGE_THREAD, STORAGE_PER_CPU };

struct global {
	const char *name;
	const struct type *type;
	enum storage storage;
	/* Its link-time address; for a thread-local, its offset in the binary's TLS block. */
	uint64_t address;
};

/* The variable, of any unit and function-static ones too, that starts last at or before `address` and covers it,
 * or NULL. STORAGE_STATIC finds per-CPU variables too. The unit that holds the code at `user` is searched first,
 * so that most calls never index the others. */
const struct global *debuginfo_global_at(struct debuginfo *debuginfo, link_addr user, enum storage storage,
                                         uint64_t address);
/* The same for an address that the code at `user` spells out, which cannot be in what only another unit can name. */
const struct global *debuginfo_global_in_code(struct debuginfo *debuginfo, link_addr user, enum storage storage,
                                              uint64_t address);
/* The type of the variable with this symbol name, which may be defined in another binary, or NULL. */
const struct type *debuginfo_global_named(struct debuginfo *debuginfo, link_addr user, const char *symbol);

/* Every record that the unit holding `user` defines, in any namespace or function, in a fixed order; with BTF,
 * every record. Cached: the same unit gives the same `items`. */
struct type_list debuginfo_records_near(struct debuginfo *debuginfo, link_addr user);
/* The binary's one definition of the record with this bare name, or NULL. */
const struct type *debuginfo_record_named(struct debuginfo *debuginfo, const char *name);

struct typedef_visitor {
	const char *const *names; /* NULL-terminated; NULL for all. */
	void (*take)(void *context, const struct type *alias);
	void *context;
};

/* The typedefs of the unit holding `user`. The first call reads the whole unit. */
void debuginfo_typedefs_near(struct debuginfo *debuginfo, link_addr user, const struct typedef_visitor *visitor);
