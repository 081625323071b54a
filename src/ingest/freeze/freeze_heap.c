#include "ingest/freeze/freezer.h"
#include "ingest/heap_hits.h"

static void describe_maker(struct freezer *freezer, const struct maker *maker, struct allocation *row)
{
	const struct object_type *object = &maker->object;
	row->function = maker->function;
	row->line = (struct source_line){maker->line.file, maker->line.line};
	row->owner = maker->owner;
	if (object->type) {
		row->type_name = type_name(object->type);
		row->type = freeze_type(freezer, object->type);
		row->type_offset = object->offset;
		row->shape = object->shape;
		row->basis = object->basis;
	} else if (maker->makes_text) {
		row->type_name = "char";
		row->shape = OBJECT_ARRAY;
		row->basis = TYPED_BY_CONTAINER;
	}
}

static void copy_counts(const struct heap_counts *counts, struct allocation *row)
{
	row->smallest = counts->smallest;
	row->largest = counts->largest;
	row->allocations = counts->allocations;
	row->bytes = counts->bytes;
	row->resizes = counts->resizes;
	row->never_freed = counts->never_freed;
	row->peak_objects = counts->peak_objects;
	row->peak_bytes = counts->peak_bytes;
	row->peak_spare_bytes = counts->peak_spare_bytes;
	row->allocating = counts->allocating;
	row->freeing = counts->freeing;
}

void freeze_heap(struct freezer *freezer)
{
	const struct heap_sites *sites = &freezer->ingest->heap->sites;
	VEC_EACH (live, &sites->rows) {
		struct allocation row = {live->kind, .type = NO_ID, .callers = live->callers};
		const struct maker *maker = live->maker == NO_MAKER ? NULL : &sites->makers.items[live->maker];
		if (maker)
			describe_maker(freezer, maker, &row);
		if (live->counts) {
			copy_counts(live->counts, &row);
		} else if (maker) {
			row.is_inferred = true;
			row.agreeing_samples = maker->agreeing_samples;
			row.disagreeing_samples = maker->disagreeing_samples;
		}
		uint32_t id = profile_add(freezer->profile, TABLE_ALLOCATIONS, &row);
		for (uint32_t bits = 0; live->counts && bits < HEAP_LIFETIME_CLASSES; bits++)
			if (live->counts->lifetimes[bits])
				profile_add(freezer->profile, TABLE_LIFETIMES,
				            &(struct lifetime_count){id, bits, live->counts->lifetimes[bits]});
	}
}
