#include "debuginfo/location.h"

#include <dwarf.h>

enum entry { ENTRY_END, ENTRY_RANGE, ENTRY_WITHOUT_RANGE, ENTRY_WITHOUT_EXPRESSION };

/* gcc's -gvariable-location-views=incompat5. */
enum { LLE_GNU_VIEW_PAIR = 9 };

static uint64_t take_indexed(const struct location_context *context, struct cursor *cursor)
{
	uint64_t address = 0;
	if (!context->indexed_address(context->unit, cursor_uleb(cursor), &address))
		cursor_fail(cursor);
	return address;
}

static uint64_t take_address(const struct location_context *context, struct cursor *cursor)
{
	return shifted_address(cursor_unsigned(cursor, context->address_size), context->address_shift);
}

static enum entry read_address_pair(const struct location_context *context, struct location_list *list,
                                    struct link_range *range)
{
	uint64_t start = cursor_unsigned(&list->cursor, context->address_size);
	uint64_t end = cursor_unsigned(&list->cursor, context->address_size);
	if (!start && !end)
		return ENTRY_END;
	if (start == (context->address_size == 4 ? UINT32_MAX : UINT64_MAX)) {
		list->base.value = shifted_address(end, context->address_shift);
		return ENTRY_WITHOUT_EXPRESSION;
	}
	uint64_t base = list->base.value ?: context->address_shift;
	*range = (struct link_range){{base + start}, {base + end}};
	return ENTRY_RANGE;
}

/* GNU's split lists have the first four kinds of DWARF 5, with a length of fixed size. */
static enum entry read_tagged(const struct location_context *context, struct location_list *list,
                              struct link_range *range)
{
	struct cursor *cursor = &list->cursor;
	uint8_t kind = cursor_u8(cursor);
	switch (kind) {
	case DW_LLE_end_of_list:
		return ENTRY_END;
	case DW_LLE_base_addressx:
		list->base.value = take_indexed(context, cursor);
		return ENTRY_WITHOUT_EXPRESSION;
	case DW_LLE_base_address:
		list->base.value = take_address(context, cursor);
		return ENTRY_WITHOUT_EXPRESSION;
	case DW_LLE_startx_endx:
		range->start.value = take_indexed(context, cursor);
		range->end.value = take_indexed(context, cursor);
		return ENTRY_RANGE;
	case DW_LLE_startx_length:
		range->start.value = take_indexed(context, cursor);
		range->end.value =
			range->start.value + (context->version < 5 ? cursor_u32(cursor) : cursor_uleb(cursor));
		return ENTRY_RANGE;
	case DW_LLE_offset_pair:
		range->start.value = list->base.value + cursor_uleb(cursor);
		range->end.value = list->base.value + cursor_uleb(cursor);
		return ENTRY_RANGE;
	case DW_LLE_start_end:
	case DW_LLE_start_length:
		range->start.value = take_address(context, cursor);
		range->end.value = kind == DW_LLE_start_end ? take_address(context, cursor)
		                                            : range->start.value + cursor_uleb(cursor);
		return ENTRY_RANGE;
	case DW_LLE_default_location:
		return ENTRY_WITHOUT_RANGE;
	case LLE_GNU_VIEW_PAIR:
		cursor_uleb(cursor);
		cursor_uleb(cursor);
		return ENTRY_WITHOUT_EXPRESSION;
	default:
		cursor_fail(cursor);
		return ENTRY_END;
	}
}

bool location_list_next(const struct location_context *context, struct location_list *list, struct link_range *range,
                        struct span *expression)
{
	bool is_tagged = context->version >= 5 || context->is_split;
	while (!list->cursor.failed) {
		enum entry entry = (is_tagged ? read_tagged : read_address_pair)(context, list, range);
		if (entry == ENTRY_END)
			return false;
		if (entry == ENTRY_WITHOUT_EXPRESSION)
			continue;
		expression->size = context->version >= 5 ? cursor_uleb(&list->cursor) : cursor_u16(&list->cursor);
		expression->bytes = cursor_take(&list->cursor, expression->size);
		if (entry == ENTRY_RANGE && !list->cursor.failed && range->start.value <= range->end.value)
			return true;
	}
	return false;
}
