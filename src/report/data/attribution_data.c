#include "report/data/attribution_data.h"

void json_add_attribution(struct json_object *row, const struct attribution *attribution)
{
	json_add_text(row, "kind", attribution_kind_key(attribution->kind));
	json_add_text(row, "type", attribution->name);
	json_add_text(row, "field", attribution->field);
	json_add_if_known(row, "offset", attribution->kind == ATTRIBUTION_FIELD, attribution->offset);
	json_add_if_known(row, "width", attribution->width, attribution->width);
	json_add_text(row, "access", access_name(attribution));
	json_add_text(row, "evidence", attribution->evidence ? evidence_key(attribution->evidence) : NULL);
	json_add_text(row, "reason", attribution->reason ? unknown_reason_key(attribution->reason) : NULL);
}
