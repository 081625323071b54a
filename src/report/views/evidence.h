/* The views that show how far the analysis can be trusted: --type-stat, --insn-stat and --explain. */
#pragma once
#include "query/selection.h"
#include "report/data/json.h"

struct evidence_request {
	bool type_stat;
	bool instruction_stat; /* Needs a profile with disassembly. */
	bool explain;          /* Needs a profile with explanations. */
	const char *type_name; /* Explain only this type's accesses; or NULL. */
	double percent_limit;  /* For explanations. */
};

/* Each does nothing where nothing is asked for. */
void evidence_write(FILE *out, const struct slice *slice, const struct evidence_request *request);
/* "type_stats", "instruction_stats" and "explanations", for an event. */
void evidence_add_json(struct json_object *object, const struct slice *slice, const struct evidence_request *request);
