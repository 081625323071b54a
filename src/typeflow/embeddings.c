#include "typeflow/embeddings.h"

#include "base/vec.h"

static int by_member(const void *left, const void *right)
{
	const struct embedding *a = left, *b = right;
	if (a->member != b->member)
		return COMPARE(a->member, b->member);
	return a->record != b->record ? COMPARE(a->record, b->record) : COMPARE(a->offset, b->offset);
}

static bool find_known(struct typeflow *typeflow, struct type_list records, struct embeddings *found)
{
	HOLD_LOCK(&typeflow->lock);
	const struct embeddings *known = table_find(&typeflow->embeddings, &records.items);
	if (known)
		*found = *known;
	return known != NULL;
}

struct embeddings embeddings_among(struct typeflow *typeflow, struct type_list records)
{
	struct embeddings found;
	if (find_known(typeflow, records, &found))
		return found;
	AUTO_VEC VEC(struct embedding) all = {0};
	for (uint32_t i = 0; i < records.count; i++) {
		struct member_list members = type_members(records.items[i]);
		VEC_EACH (member, &members) {
			const struct type *type = type_resolve(member->type);
			if (type_is_record(type) && member->offset <= UINT32_MAX && !member->is_variant)
				VEC_PUSH(&all, (struct embedding){type_identity(type), i, (uint32_t)member->offset,
				                                  member->is_base});
		}
	}
	VEC_SORT(&all, by_member);
	HOLD_LOCK(&typeflow->lock);
	if (!typeflow->embeddings.entry_size)
		typeflow->embeddings = TABLE_OF(struct embeddings, records);
	struct embeddings *kept = table_add(&typeflow->embeddings, &records.items, NULL);
	if (!kept->items)
		*kept = (struct embeddings){records.items,
		                            arena_copy(&typeflow->arena, all.items, all.count, sizeof(*all.items)),
		                            all.count};
	return *kept;
}
