/* Where a call lands when its callee throws: by the call-site table in .gcc_except_table. */
#include "code/cfg_builder.h"
#include "image/frames.h"

#include <dwarf.h>

static void link_calls(struct cfg_builder *builder, uint64_t start, uint64_t end, uint32_t pad)
{
	const struct cfg *cfg = builder->cfg;
	for (uint32_t i = cfg_insn_from(cfg, start); i < cfg->insns.count && cfg->insns.items[i].address.value < end;
	     i++) {
		if (cfg->insns.items[i].flow == FLOW_CALL || cfg->insns.items[i].flow == FLOW_INDIRECT_CALL) {
			cfg_link(builder, i, pad);
			builder->nodes.items[pad].is_handler = true;
		}
	}
}

static void link_call_sites(struct cfg_builder *builder, link_addr table, struct link_range part)
{
	struct cursor header = cursor_of(image_bytes(builder->cfg->image, table));
	uint64_t pads_start = cfi_read_optional_pointer(&header, cursor_u8(&header), table);
	if (cursor_u8(&header) != DW_EH_PE_omit)
		cursor_uleb(&header); /* Where the caught types are. */
	uint8_t encoding = cursor_u8(&header);
	struct cursor sites = cursor_slice(&header, cursor_uleb(&header));
	for (uint64_t previous_end = 0; cursor_left(&sites);) {
		uint64_t start = cfi_read_number(&sites, encoding), end = start + cfi_read_number(&sites, encoding);
		uint64_t pad_offset = cfi_read_number(&sites, encoding);
		cursor_uleb(&sites); /* The action. */
		/* Sites rise. In a function that clang has split, those of the next part follow from 0 again. */
		if (sites.failed || start < previous_end || end < start || end > part.end.value - part.start.value)
			return;
		previous_end = end;
		uint32_t pad = cfg_insn_at(builder->cfg,
		                           (link_addr){(pads_start ? pads_start : part.start.value) + pad_offset});
		if (pad_offset && pad != NO_INDEX)
			link_calls(builder, part.start.value + start, part.start.value + end, pad);
	}
}

void cfg_link_landing_pads(struct cfg_builder *builder)
{
	VEC_EACH (part, &builder->parts) {
		link_addr table = image_exception_table(builder->cfg->image, part->start);
		if (table.value)
			link_call_sites(builder, table, *part);
	}
}
