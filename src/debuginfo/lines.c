/* Inlined frames, from a table that is built once for each function that is asked about. */
#include "base/lock.h"
#include "debuginfo/unit_index.h"

enum { NO_CALL = UINT32_MAX };
enum { CALL_DISCRIMINATOR = 0x2136 }; /* DW_AT_GNU_discriminator, which dwarf.h lacks. */

/* The function itself, which comes first, or an inlined call. */
struct call {
	Dwarf_Die die;
	uint32_t caller;
	struct source_frame *frame; /* Once it is asked for, as few are. `at` is where it was called. */
};

/* From `start` to the next stretch, the innermost call is the same. */
struct stretch {
	uint64_t start;
	uint32_t call;
	uint32_t next_unclaimed; /* While building: an index at or after this one. */
};

struct inlining {
	struct call *calls;
	struct {
		struct stretch *items;
		size_t count;
	} stretches;
};

struct inlining_builder {
	struct unit *unit;
	VEC(struct call) calls;
	range_vec ranges;
	VEC(uint32_t) call_of_range;
	uint32_t call_at_depth[DIE_DEPTH_LIMIT + 1];
};

static bool collect_call(void *context, Dwarf_Die *die, unsigned depth)
{
	struct inlining_builder *builder = context;
	int tag = dwarf_tag(die);
	uint32_t call = builder->call_at_depth[depth];
	if (tag == DW_TAG_inlined_subroutine) {
		VEC_PUSH(&builder->calls, (struct call){*die, call});
		call = (uint32_t)builder->calls.count - 1;
		die_ranges(builder->unit, die, &builder->ranges);
		while (builder->call_of_range.count < builder->ranges.count)
			VEC_PUSH(&builder->call_of_range, call);
	}
	builder->call_at_depth[depth + 1] = call;
	return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
	       tag == DW_TAG_catch_block;
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct stretch *)left)->start, ((const struct stretch *)right)->start);
}

static uint32_t first_unclaimed(struct stretch *stretches, uint32_t index)
{
	while (stretches[index].next_unclaimed != index) {
		uint32_t next = stretches[index].next_unclaimed;
		stretches[index].next_unclaimed = stretches[next].next_unclaimed;
		index = next;
	}
	return index;
}

/* Calls come after their callers, so going backwards the first to claim a stretch is the innermost. */
static void claim_stretches(struct inlining *inlining, const struct inlining_builder *builder)
{
	struct stretch *stretches = inlining->stretches.items;
	for (uint32_t i = 0; i < inlining->stretches.count; i++)
		stretches[i].next_unclaimed = i;
	for (size_t i = builder->ranges.count; i--;) {
		struct link_range range = builder->ranges.items[i];
		uint32_t at = (uint32_t)(VEC_FLOOR(&inlining->stretches, start, range.start.value) - stretches);
		for (; stretches[at = first_unclaimed(stretches, at)].start < range.end.value; at++) {
			stretches[at].call = builder->call_of_range.items[i];
			stretches[at].next_unclaimed = at + 1;
		}
	}
}

static struct inlining *build_inlining(struct unit *unit, Dwarf_Die *subprogram)
{
	struct arena *arena = &unit->debuginfo->arena;
	struct inlining *inlining = ARENA_NEW(arena, struct inlining, 1);
	struct inlining_builder builder = {unit};
	VEC_PUSH(&builder.calls, (struct call){*subprogram, NO_CALL});
	die_walk(unit, subprogram, collect_call, &builder);
	inlining->calls = arena_copy(arena, builder.calls.items, builder.calls.count, sizeof(struct call));
	inlining->stretches.items = ARENA_NEW(arena, struct stretch, 2 * builder.ranges.count);
	VEC_EACH (range, &builder.ranges) {
		inlining->stretches.items[inlining->stretches.count++].start = range->start.value;
		inlining->stretches.items[inlining->stretches.count++].start = range->end.value;
	}
	VEC_SORT(&inlining->stretches, by_start);
	claim_stretches(inlining, &builder);
	VEC_FREE(&builder.calls);
	VEC_FREE(&builder.ranges);
	VEC_FREE(&builder.call_of_range);
	return inlining;
}

static uint32_t number_in(Dwarf_Attribute *attribute)
{
	Dwarf_Word value;
	return dwarf_formudata(attribute, &value) == 0 ? (uint32_t)value : 0;
}

static const struct source_frame *describe(struct debuginfo *debuginfo, struct call *call)
{
	if (call->frame)
		return call->frame;
	struct source_frame *frame = call->frame = ARENA_NEW(&debuginfo->arena, struct source_frame, 1);
	Dwarf_Die *die = &call->die;
	Dwarf_Attribute attribute;
	frame->name = dwarf_formstring(die_inherited(debuginfo, die, DW_AT_name, &attribute));
	frame->linkage_name = dwarf_formstring(die_inherited(debuginfo, die, DW_AT_linkage_name, &attribute));
	if (!frame->linkage_name)
		frame->linkage_name =
			dwarf_formstring(die_inherited(debuginfo, die, DW_AT_MIPS_linkage_name, &attribute));
	frame->declared_line = number_in(die_inherited(debuginfo, die, DW_AT_decl_line, &attribute));
	frame->at.file = attribute_file(debuginfo, dwarf_attr(die, DW_AT_call_file, &attribute));
	frame->at.line = number_in(dwarf_attr(die, DW_AT_call_line, &attribute));
	frame->at.column = number_in(dwarf_attr(die, DW_AT_call_column, &attribute));
	frame->at.discriminator = number_in(dwarf_attr(die, CALL_DISCRIMINATOR, &attribute));
	return frame;
}

static struct inlining *inlining_at(struct debuginfo *debuginfo, link_addr address)
{
	Dwarf_Die subprogram;
	struct unit *unit = debuginfo_subprogram_at(debuginfo, address, &subprogram);
	if (!unit)
		return NULL;
	struct inlining_entry *entry = table_add(&debuginfo->units->inlining, &subprogram.addr, NULL);
	if (!entry->inlining)
		entry->inlining = build_inlining(unit, &subprogram);
	return unit->is_broken ? NULL : entry->inlining;
}

static struct source_line line_at(struct debuginfo *debuginfo, link_addr address)
{
	struct unit_state *unit = debuginfo_main_unit_at(debuginfo, address);
	return unit ? unit_line_at(unit, address) : (struct source_line){0};
}

struct source_line debuginfo_line_at(struct debuginfo *debuginfo, link_addr address)
{
	HOLD_LOCK(&debuginfo->lock);
	return line_at(debuginfo, address);
}

size_t debuginfo_frames_at(struct debuginfo *debuginfo, link_addr address, struct source_frame *frames, size_t limit)
{
	HOLD_LOCK(&debuginfo->lock);
	struct source_line at = line_at(debuginfo, address);
	struct inlining *inlining = inlining_at(debuginfo, address);
	if (!limit || (!inlining && !at.file))
		return 0;
	if (!inlining) {
		frames[0] = (struct source_frame){.at = at};
		return 1;
	}
	const struct stretch *stretch = VEC_FLOOR(&inlining->stretches, start, address.value);
	size_t count = 0;
	for (uint32_t call = stretch ? stretch->call : 0; call != NO_CALL; call = inlining->calls[call].caller) {
		const struct source_frame *frame = describe(debuginfo, &inlining->calls[call]);
		/* Past the limit the last place is written again, so that it ends up with the real function. */
		count += count < limit;
		frames[count - 1] = *frame;
		frames[count - 1].at = at;
		at = frame->at;
	}
	return count;
}
