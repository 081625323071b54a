#include "layout/source/declaration_source.h"

#include "base/escape.h"
#include "layout/source/foreign_source.h"

#include <inttypes.h>

/* An item, or one of its declarators. */
struct placed_item {
	const struct source_item *item;
	const struct source_declarator *alone; /* Or NULL. */
	uint32_t alignment;
	struct gap gap;
};

typedef VEC(struct placed_item) item_order;

struct source_writer {
	FILE *out;
	const struct type_advice *advice;
	const struct source_branch *branch;
	const char *access, *indent;
	bool follows_code;
};

void source_put(FILE *out, const char *text)
{
	while (*text) {
		size_t plain = strcspn(text, "\t\n"), kept = strspn(text + plain, "\t\n");
		text_printf(out, "%.*s", (int)plain, text);
		fwrite(text + plain, 1, kept, out);
		text += plain + kept;
	}
}

struct gap gap_before(const struct type *type, const struct proposed_layout *layout, const struct placed_member *placed)
{
	if (!placed->member)
		return (struct gap){placed->offset, placed->size};
	if (!is_foreign(type) || !placed->alignment || placed == layout->members.items)
		return (struct gap){0};
	/* Nothing aligns the object itself, so only a whole line keeps two fields apart. */
	return (struct gap){placed[-1].offset + placed[-1].size, placed->alignment};
}

void gap_write(FILE *out, const struct type *type, struct gap gap)
{
	if (type->language == LANGUAGE_GO)
		fprintf(out, "_ [%" PRIu64 "]byte", gap.size);
	else if (type->language == LANGUAGE_RUST)
		fprintf(out, "_padding_at_%" PRIu64 ": [u8; %" PRIu64 "],", gap.offset, gap.size);
	else
		fprintf(out, "char filler_at_%" PRIu64 "[%" PRIu64 "]; /* Keeps the size at whole cache lines. */",
		        gap.offset, gap.size);
}

static uint32_t index_of(const struct type_advice *advice, const struct placed_member *placed)
{
	return placed->member ? (uint32_t)(placed->member - type_members(advice->type).items) : NO_MEMBER;
}

static uint32_t alignment_to_add(const struct placed_member *placed)
{
	return placed->member && placed->alignment > placed->member->alignment ? placed->alignment : 0;
}

/* Whether the item's members follow one another in the layout as they do in the item. */
static bool stays_whole(const struct type_advice *advice, const struct source_item *item)
{
	const struct placed_member *last = NULL;
	VEC_EACH (declarator, &item->declarators) {
		VEC_EACH (placed, &advice->layout.members) {
			if (declarator->member == NO_MEMBER || index_of(advice, placed) != declarator->member)
				continue;
			if (last && (placed != last + 1 || alignment_to_add(placed) ||
			             (alignment_to_add(last) && item->specifier)))
				return false;
			last = placed;
		}
	}
	return true;
}

static bool has_item(const item_order *order, const struct source_item *item)
{
	VEC_EACH (placed, order)
		if (placed->item == item)
			return true;
	return false;
}

/* Each arm of a conditional may declare the member. */
static bool place_member(const struct type_advice *advice, const struct placed_member *placed, item_order *order)
{
	VEC_EACH (item, &advice->source->items) {
		VEC_EACH (declarator, &item->declarators) {
			if (declarator->member != index_of(advice, placed))
				continue;
			bool is_whole = stays_whole(advice, item);
			if (!is_whole && !item->specifier)
				return false;
			VEC_EACH (needed, &item->needs)
				if (!has_item(order, &advice->source->items.items[*needed]))
					return false;
			if (!is_whole || !has_item(order, item))
				VEC_PUSH(order, (struct placed_item){
							item, is_whole ? NULL : declarator, alignment_to_add(placed),
							gap_before(advice->type, &advice->layout, placed)});
		}
	}
	return true;
}

static bool place_items(const struct type_advice *advice, item_order *order)
{
	if (!advice->source || !advice->source->has_all_members)
		return false;
	VEC_EACH (placed, &advice->layout.members)
		if (placed->member && !place_member(advice, placed, order))
			return false;
	return true;
}

bool source_can_be_reordered(const struct type_advice *advice)
{
	AUTO_VEC item_order order = {0};
	return place_items(advice, &order);
}

static bool lies_within(const struct source_branch *branch, const struct source_branch *outer)
{
	while (branch && branch != outer)
		branch = branch->outer;
	return branch == outer;
}

/* The arm of the open conditional that `wanted` lies in, if that comes later; or NULL. */
static const struct source_branch *later_arm(const struct source_branch *open, const struct source_branch *wanted)
{
	for (; wanted; wanted = wanted->outer)
		for (const struct source_branch *arm = wanted->previous; arm; arm = arm->previous)
			if (arm == open)
				return wanted;
	return NULL;
}

static void open_branch(struct source_writer *writer, const struct source_branch *branch)
{
	if (branch == writer->branch)
		return;
	open_branch(writer, branch->previous ? branch->previous : branch->outer);
	fputc('\n', writer->out);
	source_put(writer->out, branch->directive);
	writer->branch = branch;
}

static void enter_branch(struct source_writer *writer, const struct source_branch *wanted)
{
	while (!lies_within(wanted, writer->branch) && !later_arm(writer->branch, wanted)) {
		fputs("\n#endif", writer->out);
		writer->branch = writer->branch->outer;
	}
	open_branch(writer, wanted);
}

static void start_line(struct source_writer *writer)
{
	fputc('\n', writer->out);
	source_put(writer->out, writer->indent);
}

/* A blank line between bare members says nothing once they have moved. */
static void write_before(struct source_writer *writer, const struct source_item *item, bool with_comments)
{
	const char *before = item->before + strspn(item->before, " \t");
	bool has_comment = strchr(before, '/');
	if (!with_comments || *before != '\n')
		start_line(writer);
	if (with_comments)
		source_put(writer->out,
		           has_comment || item->kind != ITEM_DATA || !*before ? before : strrchr(before, '\n'));
}

static void write_alignment(struct source_writer *writer, const struct source_item *item, uint32_t alignment)
{
	uint32_t index = item->declarators.items->member;
	const struct member *member = index == NO_MEMBER ? NULL : &type_members(writer->advice->type).items[index];
	if (!member || member->bit_size)
		fprintf(writer->out, "__attribute__((aligned(%u))) ", alignment);
	else
		fprintf(writer->out, "%s(%u) ", writer->advice->type->language == LANGUAGE_C ? "_Alignas" : "alignas",
		        alignment);
}

static void write_gap(struct source_writer *writer, struct gap gap)
{
	if (!gap.size)
		return;
	start_line(writer);
	gap_write(writer->out, writer->advice->type, gap);
}

static void write_item(struct source_writer *writer, struct placed_item placed)
{
	const struct source_item *item = placed.item;
	bool with_comments = !placed.alone || placed.alone == item->declarators.items;
	if (item->kind != ITEM_LABEL && strcmp(item->access, writer->access) != 0) {
		enter_branch(writer, NULL);
		fprintf(writer->out, "\n%s:", item->access);
	}
	writer->access = item->access;
	writer->follows_code = item->kind == ITEM_OTHER && writer->advice->type->language == LANGUAGE_CXX;
	enter_branch(writer, item->branch);
	write_gap(writer, placed.gap);
	write_before(writer, item, with_comments);
	if (placed.alignment && !is_foreign(writer->advice->type))
		write_alignment(writer, item, placed.alignment);
	AUTO_FREE char *alone = placed.alone ? string_format("%s %s;", item->specifier, placed.alone->text) : NULL;
	source_put(writer->out, alone ? alone : item->code);
	source_put(writer->out, with_comments ? item->after : "");
}

static void write_data(struct source_writer *writer)
{
	const struct struct_source *source = writer->advice->source;
	AUTO_VEC item_order order = {0};
	place_items(writer->advice, &order);
	if (writer->follows_code && order.count && !strstr(order.items->item->before, "\n\n"))
		fputc('\n', writer->out);
	VEC_EACH (placed, &order) {
		write_item(writer, *placed);
		if (placed->alone && placed->alone != VEC_LAST(&placed->item->declarators))
			continue;
		for (const struct source_item *next = placed->item + 1;
		     next <= VEC_LAST(&source->items) && next->kind != ITEM_DATA; next++)
			if (next->kind == ITEM_RIDER)
				write_item(writer, (struct placed_item){next});
	}
	const struct placed_member *last = VEC_LAST(&writer->advice->layout.members);
	if (!last->member) {
		enter_branch(writer, NULL);
		write_gap(writer, (struct gap){last->offset, last->size});
	}
	if (writer->advice->type->language == LANGUAGE_GO)
		write_gap(writer, (struct gap){0, writer->advice->layout.alignment});
}

/* All data goes where the last of it was, so that whatever a member needs is still declared before it. */
void source_write_reordered(FILE *out, const struct type_advice *advice)
{
	const struct struct_source *source = advice->source;
	const struct source_item *last_data = VEC_LAST(&source->items);
	while (last_data->kind != ITEM_DATA)
		last_data--;
	const char *line_end = strrchr(last_data->before, '\n');
	const char *usual_indent = advice->type->language == LANGUAGE_RUST ? "    " : "\t";
	struct source_writer writer = {out, advice, NULL, source->first_access,
	                               line_end && !strchr(line_end, '/') ? line_end + 1 : usual_indent};
	if (advice->layout.alignment && advice->type->language == LANGUAGE_RUST)
		fprintf(out, "#[repr(align(%u))]\n", advice->layout.alignment);
	source_put(out, source->keyword);
	if (advice->layout.alignment && !is_foreign(advice->type))
		fprintf(out, " __attribute__((aligned(%u)))", advice->layout.alignment);
	source_put(out, source->head);
	VEC_EACH (item, &source->items) {
		if (item == last_data)
			write_data(&writer);
		else if (item->kind == ITEM_LABEL || item->kind == ITEM_OTHER)
			write_item(&writer, (struct placed_item){item});
	}
	enter_branch(&writer, NULL);
	const char *tail = source->tail + strspn(source->tail, " \t");
	fputs(*tail == '\n' ? "" : "\n", out);
	source_put(out, tail);
	fputc('\n', out);
}
