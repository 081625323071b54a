#include "debuginfo/survey.h"

/* Real chains have two or three links; damaged ones may form a ring. */
enum { ORIGIN_LIMIT = 16 };

struct level {
	uint64_t scope;
	enum outline_part part;
	bool is_in_type;
};

struct surveying {
	const struct unit_reader *reader;
	struct survey *survey;
	enum outline_part wanted;
	bool has_scopes;
	struct level levels[DIE_DEPTH_LIMIT + 1];
};

static uint64_t offset_of(const struct surveying *surveying, const struct raw_die *die)
{
	return (uint64_t)(die->start - surveying->reader->dies.unit.bytes);
}

static bool follow_in_unit(const struct surveying *surveying, const struct raw_die *die, enum key key,
                           struct raw_die *target)
{
	uint64_t offset = die_reader_reference(&surveying->reader->dies, die, key);
	return offset && die_reader_at(&surveying->reader->dies, offset, target);
}

static const char *text_of(const struct surveying *surveying, const struct raw_die *die, enum key key)
{
	struct raw_attribute attribute = die_reader_attribute(&surveying->reader->dies, die, key);
	return unit_reader_text(surveying->reader, &attribute);
}

static const char *inherited_linkage_name(const struct surveying *surveying, struct raw_die die)
{
	for (unsigned steps = 0; steps < ORIGIN_LIMIT && !raw_die_has(&die, KEY_LINKAGE_NAME); steps++)
		if (!follow_in_unit(surveying, &die, raw_die_has(&die, KEY_ORIGIN) ? KEY_ORIGIN : KEY_SPECIFICATION,
		                    &die))
			return NULL;
	return text_of(surveying, &die, KEY_LINKAGE_NAME);
}

static void note_symbol(struct surveying *surveying, const struct raw_die *die, const struct level *level)
{
	if (level->part != OUTSIDE_FUNCTIONS)
		return;
	bool continues = raw_die_has(die, KEY_ORIGIN) || raw_die_has(die, KEY_SPECIFICATION);
	const char *name = inherited_linkage_name(surveying, *die);
	/* A method without a linkage name has no symbol. */
	if (!name && !continues && !(level->is_in_type && die->abbreviation->tag == DW_TAG_subprogram))
		name = text_of(surveying, die, KEY_NAME);
	if (name || continues)
		VEC_PUSH(&surveying->survey->symbols, (struct surveyed_symbol){offset_of(surveying, die), name});
}

static void note_reference(struct surveying *surveying, const struct raw_die *die)
{
	struct survey *survey = surveying->survey;
	uint16_t form = die_reader_attribute(&surveying->reader->dies, die, KEY_TYPE).form;
	struct raw_die target;
	survey->uses_type_units |= form == DW_FORM_ref_sig8;
	if (!form || form == DW_FORM_ref_sig8 || die->abbreviation->tag != DW_TAG_typedef)
		return;
	if (!follow_in_unit(surveying, die, KEY_TYPE, &target)) {
		VEC_PUSH(&survey->distant_typedefs, offset_of(surveying, die));
	} else if ((tag_is_record(target.abbreviation->tag) || target.abbreviation->tag == DW_TAG_enumeration_type) &&
	           !raw_die_has(&target, KEY_NAME)) {
		struct surveyed_typedef *entry =
			table_add(&survey->typedefs, &(uint64_t){offset_of(surveying, &target)}, NULL);
		entry->offset = entry->offset ? entry->offset : offset_of(surveying, die);
	}
}

static void note_die(struct surveying *surveying, const struct raw_die *die, const struct level *level)
{
	struct survey *survey = surveying->survey;
	uint64_t offset = offset_of(surveying, die);
	switch (die->abbreviation->tag) {
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		survey->uses_type_units |= raw_die_has(die, KEY_SIGNATURE);
		if (!raw_die_has(die, KEY_DECLARATION) && !raw_die_has(die, KEY_SIGNATURE))
			VEC_PUSH(&survey->records, offset);
		break;
	case DW_TAG_variable:
		/* On arm64 a thread-local has no location, and is found by its symbol. */
		if (raw_die_has(die, KEY_LOCATION) || raw_die_has(die, KEY_DECLARATION) ||
		    (level->part == OUTSIDE_FUNCTIONS && !raw_die_has(die, KEY_CONSTANT))) {
			VEC_PUSH(&survey->variables, offset);
			note_symbol(surveying, die, level);
		}
		return;
	case DW_TAG_subprogram:
		note_symbol(surveying, die, level);
		break;
	case DW_TAG_pointer_type:
		note_reference(surveying, die);
		return;
	case DW_TAG_typedef:
		note_reference(surveying, die);
		break;
	case DW_TAG_imported_unit:
		VEC_PUSH(&survey->imports, offset);
		return;
	case DW_TAG_namespace:
	case DW_TAG_enumeration_type:
		break;
	default:
		return;
	}
	if (surveying->has_scopes)
		VEC_PUSH(&survey->children, (struct surveyed_child){offset, level->scope});
}

static bool survey_die(void *context, const struct raw_die *die, unsigned depth)
{
	struct surveying *surveying = context;
	const struct level *level = &surveying->levels[depth];
	int tag = die->abbreviation->tag;
	if (level->part == surveying->wanted)
		note_die(surveying, die, level);
	if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
		surveying->levels[depth + 1] = (struct level){0, INSIDE_FUNCTIONS};
		return surveying->wanted == INSIDE_FUNCTIONS && !raw_die_has(die, KEY_DECLARATION);
	}
	if (!surveying->has_scopes ||
	    !(tag_is_record(tag) || tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_enumeration_type))
		return false;
	surveying->levels[depth + 1] = (struct level){offset_of(surveying, die), level->part, tag != DW_TAG_namespace};
	return true;
}

void survey_unit(const struct unit_reader *reader, enum outline_part part, bool has_scopes, struct survey *survey)
{
	struct surveying surveying = {reader, survey, part, has_scopes};
	*survey = (struct survey){.typedefs = TABLE_OF(struct surveyed_typedef, target)};
	survey->damage = die_reader_walk(&reader->dies, reader->root.start, survey_die, &surveying);
	if (survey->damage)
		survey_free(survey);
}

void survey_free(struct survey *survey)
{
	VEC_FREE(&survey->records);
	VEC_FREE(&survey->variables);
	VEC_FREE(&survey->imports);
	VEC_FREE(&survey->children);
	VEC_FREE(&survey->distant_typedefs);
	VEC_FREE(&survey->symbols);
	table_free(&survey->typedefs);
}
