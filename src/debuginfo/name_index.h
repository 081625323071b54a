/* Inside debuginfo/: which units may define a name, by the binary's .debug_names or .gdb_index.
 * Hold debuginfo->lock for every call. */
#pragma once
#include "debuginfo/unit_index.h"

/* What an index leaves out. */
struct index_gaps {
	bool nested_records;    /* Those declared inside a record. */
	bool later_definitions; /* All units but one, of those that define a name. */
};

/* NULL where the binary has no index that can be used. */
struct name_index *name_index_read(struct debuginfo *debuginfo);
void name_index_free(struct name_index *index);
struct index_gaps name_index_gaps(const struct name_index *index);
/* In file order, the units that are listed for a record or variable of that name, which has no scope, and those that
 * the index does not cover. False where the name is not listed, the index is damaged, or so many units have been
 * given out that one pass over all is cheaper. */
bool name_index_find(struct name_index *index, const char *name, unit_vec *units);

/* "Node<a::B>" of "tree::Node<a::B>". */
const char *name_without_scope(const char *name);
