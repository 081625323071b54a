/* Which registers a function's pointers go in and come back in. */
#pragma once
#include "typeflow/function.h"

struct argument {
	const struct type *type; /* Resolved. */
	const char *name;        /* Or NULL. */
	uint8_t reg;
	uint8_t offset;      /* Of the word that the register holds. */
	bool is_its_address; /* The register points to the object. */
};

struct signature {
	struct argument items[GENERAL_REGISTER_LIMIT];
	size_t count;
	const char *name;          /* The function's, or NULL. */
	const struct type *result; /* Resolved; NULL where it is not known. */
	enum { RESULT_UNCLEAR, RESULT_IN_REGISTERS, RESULT_IN_MEMORY } result_place;
};

void signature_of_prototype(const struct convention *convention, const struct prototype *prototype, const char *symbol,
                            struct signature *signature);
/* From the callee's prototype, or the type of the pointer that is called. False where neither is known. */
bool signature_of_call(const struct solution *solution, const struct call *call, struct signature *signature);
/* Where an indirect call goes, if that is a constant or a word of the GOT. */
struct loaded_word word_called(const struct solution *solution, const struct call *call);
/* The function that a call enters, directly or through the GOT; NULL where it is not known. */
const struct symbol *callee_of(const struct solution *solution, const struct call *call);

/* What a call passes in a register; undefined for one that is not noted. */
struct value call_argument(const struct convention *convention, const struct call *call, uint8_t reg);
/* Where an argument points. Accesses through `node` choose among a union's pointers. */
void argument_views(const struct solution *solution, const struct argument *argument, uint32_t node,
                    enum evidence evidence, struct views *views);
