#include "debuginfo/unit_origin.h"

#include "base/lock.h"
#include "debuginfo/dwarf_types.h"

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

struct unit_sources debuginfo_sources_at(struct debuginfo *debuginfo, link_addr address)
{
	HOLD_LOCK(&debuginfo->lock);
	struct unit_state *unit =
		debuginfo->units && debuginfo->types ? debuginfo_main_unit_at(debuginfo, address) : NULL;
	struct unit *full = unit_in_full(unit);
	if (!full)
		return (struct unit_sources){0};
	struct unit_sources sources = unit_sources(unit);
	sources.language = unit_types_of(full)->language;
	return sources;
}
