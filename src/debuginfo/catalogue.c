#include "debuginfo/catalogue.h"

#include "base/hash.h"
#include "base/workers.h"
#include "debuginfo/unit_reader.h"

#include <sys/param.h>

enum { UNITS_PER_THREAD = 16, LANG_C17 = 0x2c, LANG_C23 = 0x3e };

struct key_entry {
	uint64_t key;
};

/* What one unit adds. */
struct finding {
	struct unit_state *unit;
	struct catalogue found;
	VEC(const uint8_t *) imports;
	bool is_skeleton;
	const char *damage;
};

/* One thread's state. It meets units in rising order, so what it has seen, an earlier unit has too. */
struct scanner {
	struct finding *finding;
	bool with_function_bodies;
	struct table seen;
	struct abbreviations abbreviations;
	struct abbreviations_key abbreviations_key;
	struct unit_reader reader;
	bool has_scopes; /* In C nothing is declared inside a record. */
	uint64_t scope_hashes[DIE_DEPTH_LIMIT + 1];
};

static uint64_t number_of(const struct scanner *scanner, const struct raw_die *die, enum key key)
{
	return die_reader_attribute(&scanner->reader.dies, die, key).number;
}

struct name {
	const char *text; /* Or NULL. */
	uint64_t identity;
};

static struct name name_of(const struct scanner *scanner, const struct raw_die *die)
{
	struct raw_attribute attribute = die_reader_attribute(&scanner->reader.dies, die, KEY_NAME);
	const char *text = unit_reader_text(&scanner->reader, &attribute);
	/* The linker merges equal strings, so an address stands for the text without a read of it. */
	return (struct name){text, attribute.form == DW_FORM_string ? hash_string(text) : (uintptr_t)text};
}

static bool is_definition(const struct raw_die *die)
{
	return tag_is_record(die->abbreviation->tag) && !raw_die_has(die, KEY_DECLARATION) &&
	       !raw_die_has(die, KEY_SIGNATURE);
}

static bool is_template_parameter(uint16_t tag)
{
	return tag == DW_TAG_template_type_parameter || tag == DW_TAG_template_value_parameter ||
	       tag == DW_TAG_GNU_template_parameter_pack;
}

static void add_record(struct scanner *scanner, const struct raw_die *die, struct name name, uint64_t scope_hash)
{
	struct raw_die member;
	uint64_t key = hash_mix(hash_mix(scope_hash, name.identity), number_of(scanner, die, KEY_BYTE_SIZE));
	key = hash_mix(key, number_of(scanner, die, KEY_LINE));
	bool has_child = die_reader_first_child(&scanner->reader.dies, die, &member);
	if (has_child)
		key = hash_mix(key, name_of(scanner, &member).identity);
	/* With -gsimple-template-names the instances of a template differ only in their arguments. */
	if (has_child && is_template_parameter(member.abbreviation->tag) && name.text && !strchr(name.text, '<'))
		key = hash_mix(key, (uintptr_t)die->start);
	if (!table_find(&scanner->seen, &key))
		VEC_PUSH(&scanner->finding->found.records,
		         (struct catalogued_record){{&scanner->finding->unit->unit, die->start}, name.text, key});
}

static void scan_record(struct scanner *scanner, const struct raw_die *die, uint64_t scope_hash)
{
	/* Its scope is then that of its declaration, not of its place, so nothing here tells it from another. */
	if (raw_die_has(die, KEY_SPECIFICATION))
		add_record(scanner, die, name_of(scanner, die), hash_mix(0, (uintptr_t)die->start));
	else if (raw_die_has(die, KEY_NAME))
		add_record(scanner, die, name_of(scanner, die), scope_hash);
}

static void scan_typedef(struct scanner *scanner, const struct raw_die *die, uint64_t scope_hash)
{
	uint64_t type = die_reader_reference(&scanner->reader.dies, die, KEY_TYPE);
	struct raw_die target;
	if (type && die_reader_at(&scanner->reader.dies, type, &target) && is_definition(&target) &&
	    !raw_die_has(&target, KEY_NAME))
		add_record(scanner, &target, name_of(scanner, die), scope_hash);
}

static void scan_variable(struct scanner *scanner, const struct raw_die *die)
{
	struct span location = die_reader_attribute(&scanner->reader.dies, die, KEY_LOCATION).bytes;
	if (location.size && (location.bytes[0] < DW_OP_lit0 || location.bytes[0] > DW_OP_bregx))
		VEC_PUSH(&scanner->finding->found.variables,
		         (struct catalogued_variable){
				 {&scanner->finding->unit->unit, die->start}, location, name_of(scanner, die).text});
}

static bool scan_die(void *context, const struct raw_die *die, unsigned depth)
{
	struct scanner *scanner = context;
	uint64_t scope_hash = scanner->scope_hashes[depth];
	switch (die->abbreviation->tag) {
	case DW_TAG_variable:
		if (raw_die_has(die, KEY_LOCATION))
			scan_variable(scanner, die);
		return false;
	case DW_TAG_typedef:
		if (!scanner->with_function_bodies)
			scan_typedef(scanner, die, scope_hash);
		return false;
	case DW_TAG_imported_unit:
		VEC_PUSH(&scanner->finding->imports, die->start);
		return false;
	case DW_TAG_subprogram:
	case DW_TAG_lexical_block:
	case DW_TAG_inlined_subroutine:
		return scanner->with_function_bodies && !raw_die_has(die, KEY_DECLARATION);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		if (!scanner->with_function_bodies && is_definition(die))
			scan_record(scanner, die, scope_hash);
		break;
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_enumeration_type:
		break;
	default:
		return false;
	}
	if (!scanner->has_scopes || !die->abbreviation->has_children)
		return false;
	const char *name = name_of(scanner, die).text;
	scanner->scope_hashes[depth + 1] = hash_mix(scope_hash, name ? hash_string(name) : (uintptr_t)die->start);
	return true;
}

static void read_unit_die(struct scanner *scanner, const struct unit *unit)
{
	struct raw_die die = scanner->reader.root;
	if (!die.abbreviation)
		return;
	uint64_t language = number_of(scanner, &die, KEY_LANGUAGE);
	scanner->has_scopes = language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
	                      language != DW_LANG_C11 && language != LANG_C17 && language != LANG_C23;
	scanner->finding->is_skeleton = !unit->is_split && raw_die_has(&die, KEY_SPLIT_NAME);
}

struct pass {
	VEC(struct finding) findings;
	size_t first; /* Of the round. */
	struct scanner *scanners;
	struct table units, records;
	bool needs_more; /* Than its own file: it has damage to report, or refers to another. */
};

static void scan_unit(void *context, size_t index, unsigned worker)
{
	struct pass *pass = context;
	struct scanner *scanner = &pass->scanners[worker];
	struct finding *finding = scanner->finding = &pass->findings.items[pass->first + index];
	struct unit_state *unit = finding->unit;
	/* dwz gives runs of units one table. */
	struct abbreviations_key key = {unit->abbreviation_bytes.bytes, unit_format(&unit->unit)};
	if (memcmp(&key, &scanner->abbreviations_key, sizeof(key)) != 0)
		abbreviations_read(&scanner->abbreviations, cursor_of(unit->abbreviation_bytes), key.format);
	scanner->abbreviations_key = key;
	scanner->reader = unit_reader_of(unit, &scanner->abbreviations);
	read_unit_die(scanner, &unit->unit);
	if (!finding->is_skeleton)
		finding->damage = die_reader_walk(&scanner->reader.dies, unit->unit.die.addr, scan_die, scanner);
	for (size_t i = 0; !finding->damage && i < finding->found.records.count; i++)
		table_add(&scanner->seen, &finding->found.records.items[i].key, NULL);
}

static bool is_new(struct table *seen, uint64_t key)
{
	bool added;
	table_add(seen, &key, &added);
	return added;
}

static void add_unit(struct pass *pass, struct unit *unit)
{
	if (unit && !unit->is_broken && is_new(&pass->units, (uintptr_t)unit))
		VEC_PUSH(&pass->findings, (struct finding){unit_state_of(unit)});
}

static void take_finding(struct pass *pass, const struct finding *finding, struct catalogue *catalogue)
{
	struct unit *unit = &finding->unit->unit;
	pass->needs_more |= finding->damage || finding->is_skeleton || finding->imports.count;
	if (finding->damage) {
		unit_report_damage(unit, finding->damage);
		return;
	}
	VEC_EACH (record, &finding->found.records)
		if (is_new(&pass->records, record->key))
			VEC_PUSH(&catalogue->records, *record);
	VEC_EACH (variable, &finding->found.variables)
		VEC_PUSH(&catalogue->variables, *variable);
	if (finding->is_skeleton)
		add_unit(pass, unit_in_full(finding->unit));
	VEC_EACH (import, &finding->imports) {
		Dwarf_Die die = catalogued_die((struct catalogued_die){unit, *import});
		if (die_follow(unit->debuginfo, &die, DW_AT_import, &die))
			add_unit(pass, die_unit(unit->debuginfo, &die));
	}
}

/* Each round scans the split and imported units that the one before led to. */
static void scan_in_rounds(struct pass *pass, unsigned threads, struct catalogue *catalogue)
{
	while (pass->first < pass->findings.count) {
		size_t count = pass->findings.count - pass->first;
		struct workers workers = {(unsigned)MIN(threads, count / UNITS_PER_THREAD + 1)};
		workers_run(&workers, NULL, count, scan_unit, pass);
		for (; count; count--) {
			struct finding finding = pass->findings.items[pass->first++];
			take_finding(pass, &finding, catalogue);
			catalogue_free(&finding.found);
			VEC_FREE(&finding.imports);
		}
	}
}

bool catalogue_read_units(struct debuginfo *debuginfo, const unit_vec *units, bool with_function_bodies,
                          struct catalogue *catalogue)
{
	unsigned threads = MAX(debuginfo->host.threads, 1);
	struct pass pass = {.scanners = memory_zeroed(threads, sizeof(struct scanner)),
	                    .units = TABLE_OF(struct key_entry, key),
	                    .records = TABLE_OF(struct key_entry, key)};
	for (unsigned i = 0; i < threads; i++) {
		pass.scanners[i].with_function_bodies = with_function_bodies;
		pass.scanners[i].seen = TABLE_OF(struct key_entry, key);
	}
	VEC_EACH (unit, units)
		add_unit(&pass, *unit);
	scan_in_rounds(&pass, threads, catalogue);
	for (unsigned i = 0; i < threads; i++) {
		table_free(&pass.scanners[i].seen);
		abbreviations_free(&pass.scanners[i].abbreviations);
	}
	free(pass.scanners);
	VEC_FREE(&pass.findings);
	table_free(&pass.units);
	table_free(&pass.records);
	return !pass.needs_more;
}

void catalogue_read(struct debuginfo *debuginfo, bool with_function_bodies, struct catalogue *catalogue)
{
	AUTO_VEC cache_key key = catalogue_key(debuginfo, with_function_bodies);
	if (key.count && catalogue_find_kept(debuginfo, &key, catalogue))
		return;
	AUTO_VEC unit_vec units = {0};
	VEC_EACH (unit, &debuginfo->units->in_order)
		VEC_PUSH(&units, &(*unit)->unit);
	if (catalogue_read_units(debuginfo, &units, with_function_bodies, catalogue) && key.count)
		catalogue_keep(debuginfo, &key, catalogue);
}

void catalogue_free(struct catalogue *catalogue)
{
	VEC_FREE(&catalogue->records);
	VEC_FREE(&catalogue->variables);
}
