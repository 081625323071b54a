/* Inside debuginfo/: the record definitions and fixed variables of a whole binary, found in one parallel pass.
 * A kernel's 200 MB of DIEs are mostly copies of the same records; only the first of each is listed. */
#pragma once
#include "debuginfo/unit_index.h"

struct catalogued_die {
	struct unit *unit; /* Its own DIE may not have been read: see unit_prepared(). */
	const uint8_t *start;
};

struct catalogued_record {
	struct catalogued_die die;
	const char *name; /* Its tag, or else its typedef's name; NULL where it continues a declaration that has it. */
	uint64_t key;     /* The same for what looks like one definition. Only the pass itself has it. */
};

struct catalogued_variable {
	struct catalogued_die die;
	struct span location;
	const char *name; /* Its own, or NULL. */
};

/* In the order of the units. */
struct catalogue {
	VEC(struct catalogued_record) records; /* Those outside functions. */
	VEC(struct catalogued_variable) variables;
};

/* Hold debuginfo->lock. Function bodies are most of what is left once records are skipped, so they have a pass of their
 * own, which lists every variable and no record. */
void catalogue_read(struct debuginfo *debuginfo, bool with_function_bodies, struct catalogue *catalogue);
/* The same for these units, and those that they lead to. Returns whether they are sound and lead to none. */
bool catalogue_read_units(struct debuginfo *debuginfo, const unit_vec *units, bool with_function_bodies,
                          struct catalogue *catalogue);
void catalogue_free(struct catalogue *catalogue);

/* kept_catalogue.c. The key is empty where the other two are not to be called. */
cache_key catalogue_key(const struct debuginfo *debuginfo, bool with_function_bodies);
bool catalogue_find_kept(const struct debuginfo *debuginfo, const cache_key *key, struct catalogue *catalogue);
void catalogue_keep(const struct debuginfo *debuginfo, const cache_key *key, const struct catalogue *catalogue);

static inline Dwarf_Die catalogued_die(struct catalogued_die die)
{
	return (Dwarf_Die){.addr = (void *)die.start, .cu = die.unit->die.cu};
}
