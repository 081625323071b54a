#include "debuginfo/unit_origin.h"

#include "base/lock.h"
#include "debuginfo/units.h"

struct unit_origin debuginfo_origin_at(struct debuginfo *debuginfo, link_addr address)
{
	HOLD_LOCK(&debuginfo->lock);
	struct unit *unit = debuginfo->units ? debuginfo_unit_at(debuginfo, address) : NULL;
	if (!unit)
		return (struct unit_origin){0};
	Dwarf_Attribute name, producer;
	return (struct unit_origin){dwarf_formstring(dwarf_attr(&unit->die, DW_AT_name, &name)),
	                            dwarf_formstring(dwarf_attr(&unit->die, DW_AT_producer, &producer))};
}
