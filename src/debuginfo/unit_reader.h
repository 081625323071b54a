/* Inside debuginfo/: a unit's DIEs and their strings, from bytes alone. It needs no lock. */
#pragma once
#include "debuginfo/unit_index.h"

struct unit_reader {
	struct die_reader dies;
	struct raw_die root; /* Its `abbreviation` is NULL where it is damaged. */
	const struct span *sections;
	struct span shared_strings;
	uint64_t string_offsets_base;
};

struct unit_reader unit_reader_of(const struct unit_state *unit, const struct abbreviations *abbreviations);
/* NULL where the DIE has no such attribute, or it leads nowhere. The text is not touched. */
const char *unit_reader_text(const struct unit_reader *reader, const struct raw_attribute *attribute);

static inline bool tag_is_record(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}
