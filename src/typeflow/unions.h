/* Which member of a union an access means, and what to say where that stays open. */
#pragma once
#include "typeflow/function.h"

/* More names would not fit a column. */
enum { ALTERNATIVE_LIMIT = 3 };

/* The instruction that accesses a field. Its solution is NULL where that is not known. */
struct accessor {
	struct solution *solution;
	uint32_t insn;
};

/* The instruction that loaded the pointer which a view with a holder is about. */
struct accessor accessor_of_holder(struct solution *solution, const struct view *view);
/* As field_find(), but it first adds to `hint` what the moved value and the source say of an open union. */
bool find_accessed_field(struct accessor accessor, const struct type *record, uint64_t offset, struct field_hint *hint,
                         struct field_path *path);
/* Where the evidence leaves a union's member open, the path ends at the union. False if that has no name. */
bool cut_at_open_union(struct field_path *path);
/* The text of a path that field_find() gave, which it cuts; or the candidates, as "count|next". The caller frees it. */
char *certain_field_text(const struct type *record, uint64_t offset, const struct field_hint *hint,
                         struct field_path *path, bool with_indexes);
