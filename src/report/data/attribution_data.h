/* The answer for an access, in the words of the data formats. */
#pragma once
#include "report/data/json.h"
#include "typeflow/attribution.h"

/* "read", "write" or "read-write"; NULL where there is no access, or none is known. */
static inline const char *access_name(const struct attribution *attribution)
{
	return attribution->reads ? attribution->writes ? "read-write" : "read" : attribution->writes ? "write" : NULL;
}

/* "kind", "type", "field", "offset", "width", "access", "evidence" and "reason". */
void json_add_attribution(struct json_object *row, const struct attribution *attribution);
