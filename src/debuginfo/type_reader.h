/* Inside debuginfo/: what the readers behind variables.h share. Hold debuginfo->lock for every call. */
#pragma once
#include "base/table.h"
#include "base/vec.h"
#include "debuginfo/units.h"
#include "debuginfo/variables.h"
#include "types/source.h"

struct typedef_list {
	const char *const *names; /* As for struct typedef_visitor. */
	VEC(const struct type *) found;
};

/* `name` may be NULL. */
bool typedef_is_wanted(const struct typedef_list *list, const char *name);

/* The functions of variables.h, for one format. */
struct type_format {
	struct function_variables *(*read_variables)(struct debuginfo_types *types, link_addr address);
	const struct prototype *(*prototype_at)(struct debuginfo_types *types, link_addr entry);
	const struct prototype *(*prototype_named)(struct debuginfo_types *types, link_addr user, const char *symbol);
	const struct global *(*global_at)(struct debuginfo_types *types, link_addr user, enum storage storage,
	                                  uint64_t address, bool is_in_code);
	const struct type *(*global_named)(struct debuginfo_types *types, link_addr user, const char *symbol);
	struct type_list (*records_near)(struct debuginfo_types *types, link_addr user);
	const struct type *(*record_named)(struct debuginfo_types *types, const char *name);
	void (*typedefs_near)(struct debuginfo_types *types, link_addr user, struct typedef_list *list);
};

/* The start of each format's own state. */
struct debuginfo_types {
	struct type_source source;
	struct debuginfo *debuginfo;
	const struct type_format *format;
};

/* These set debuginfo->types and debuginfo->free_types. */
void dwarf_types_start(struct debuginfo *debuginfo);
void btf_types_start(struct debuginfo *debuginfo);

/* One allocation, for function_variables_free(). The scopes' ranges point into `ranges`, and are moved with them. */
NEVER_NULL struct function_variables *function_variables_copy(const struct function_variables *parts,
                                                              const struct link_range *ranges, size_t range_count);
