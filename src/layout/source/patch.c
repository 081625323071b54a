#include "layout/source/patch.h"

#include "base/memory_stream.h"
#include "layout/source/declaration.h"

enum { HAZARDS_SHOWN = 3 };

/* `start` and `end` lie in the file's text. */
struct rewrite {
	const struct program_file *file;
	const char *start, *end, *text;
	uint32_t line;
};

struct patching {
	struct type_advice *advice;
	struct arena *arena;
	struct member_list members;
	uint32_t *new_positions; /* By member. */
	VEC(struct rewrite) rewrites;
};

void advice_warn(struct type_advice *advice, bool forbids_patch, struct arena *arena, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	const char **warnings = ARENA_NEW(arena, const char *, advice->warnings.count + 1);
	for (size_t i = 0; i < advice->warnings.count; i++)
		warnings[i] = advice->warnings.items[i];
	warnings[advice->warnings.count++] = arena_string(arena, text);
	advice->warnings.items = warnings;
	if (forbids_patch && !advice->no_edits_because)
		advice->no_edits_because = warnings[advice->warnings.count - 1];
}

static void warn_at(struct patching *patching, struct source_line line, const char *what)
{
	advice_warn(patching->advice, true, patching->arena, "%s:%u %s.", basename(line.file), line.line, what);
}

static void replace_value(struct patching *patching, const struct value_list *list, const struct listed_value *value,
                          const char *text)
{
	VEC_PUSH(&patching->rewrites,
	         (struct rewrite){list->file, value->first->text, token_end(value->end - 1), text, value->first->line});
}

static const char *text_of(struct patching *patching, const struct listed_value *value)
{
	return source_between(patching->arena, value->first->text, token_end(value->end - 1));
}

static bool keeps_meaning(const struct patching *patching, const struct value_list *list)
{
	uint32_t last = 0;
	VEC_EACH (value, &list->values) {
		uint32_t position = value->member == NO_MEMBER ? last : patching->new_positions[value->member];
		if (value->is_named ? position < last : position != value->member)
			return false;
		last = position;
	}
	/* Go's padding is fields, and its lists without names must have them all. */
	return patching->advice->type->language != LANGUAGE_GO;
}

static void add_names(struct patching *patching, const struct value_list *list)
{
	bool is_go = patching->advice->type->language == LANGUAGE_GO;
	VEC_EACH (value, &list->values) {
		const char *name = patching->members.items[value->member].name;
		if (!value->is_named)
			VEC_PUSH(&patching->rewrites,
			         (struct rewrite){list->file, value->first->text, value->first->text,
			                          arena_format(patching->arena, is_go ? "%s: " : ".%s = ", name),
			                          value->first->line});
	}
}

static bool has_default_value(const struct patching *patching, uint32_t member)
{
	VEC_EACH (item, &patching->advice->source->items)
		VEC_EACH (declarator, &item->declarators)
			if (declarator->member == member && (!declarator->text || strpbrk(declarator->text, "={")))
				return true;
	return false;
}

/* The values take one another's places, so the list keeps its shape. False where that could change what it does. */
static bool move_values(struct patching *patching, const struct value_list *list)
{
	AUTO_VEC VEC(const struct listed_value *) slots = {0};
	unsigned with_effects = 0;
	VEC_EACH (value, &list->values) {
		if (value->member != NO_MEMBER)
			VEC_PUSH(&slots, value);
		with_effects += code_has_effects(value->first, value->end);
	}
	AUTO_VEC VEC(const char *) texts = {0};
	size_t placed = 0;
	VEC_EACH (next, &patching->advice->layout.members) {
		uint32_t member = next->member ? (uint32_t)(next->member - patching->members.items) : NO_MEMBER;
		const struct listed_value *given = NULL;
		VEC_EACH (slot, &slots)
			given = (*slot)->member == member ? *slot : given;
		if (!given && (placed == slots.count || list->values.items->is_named))
			continue;
		if (!given && has_default_value(patching, member))
			return false;
		VEC_PUSH(&texts, given ? text_of(patching, given) : "{}");
		placed += given != NULL;
	}
	if (placed != slots.count || (with_effects > 1 && !list->is_constructor))
		return false;
	for (size_t i = slots.count; i < texts.count; i++)
		texts.items[slots.count - 1] =
			arena_format(patching->arena, "%s, %s", texts.items[slots.count - 1], texts.items[i]);
	for (size_t i = 0; i < slots.count; i++)
		replace_value(patching, list, slots.items[i], texts.items[i]);
	return true;
}

static bool is_in_declaration(const struct struct_source *source, const struct program_file *file, const char *text)
{
	return file == source->file && text >= source->first->text && text < token_end(source->last);
}

static void rewrite_lists(struct patching *patching, const struct order_uses *uses)
{
	const struct value_list *first = NULL;
	size_t count = 0;
	VEC_EACH (list, &uses->lists) {
		const struct token *start = list->values.items->first;
		if (keeps_meaning(patching, list))
			continue;
		if (list->takes_names)
			add_names(patching, list);
		if (!list->takes_names && !move_values(patching, list))
			warn_at(patching, (struct source_line){list->file->path, start->line},
			        "initialises it in an order that cannot be rewritten");
		else if (!is_in_declaration(patching->advice->source, list->file, start->text) && !count++)
			first = list;
	}
	if (!first)
		return;
	const char *more = count > 1 ? arena_format(patching->arena, ", and so do %zu more places", count - 1) : "";
	advice_warn(patching->advice, false, patching->arena,
	            "%s:%u %s%s. --emit=patch rewrites %s with the declaration.", basename(first->file->path),
	            first->values.items->first->line,
	            first->is_constructor ? "has a constructor that initialises the members in the old order"
	                                  : "has an initialiser that relies on the old order",
	            more, count > 1 ? "them" : "it");
}

static int by_place(const void *left, const void *right)
{
	const struct rewrite *a = left, *b = right;
	return strcmp(a->file->path, b->file->path) ?: COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

/* The text of a file from `start` to `end`, with the rewrites that lie in it. */
static const char *rewritten(struct patching *patching, const struct program_file *file, const char *start,
                             const char *end)
{
	struct memory_stream written;
	FILE *out = memory_stream_open(&written);
	VEC_EACH (rewrite, &patching->rewrites) {
		if (rewrite->file == file && rewrite->start >= start && rewrite->end <= end) {
			fprintf(out, "%.*s%s", (int)(rewrite->start - start), start, rewrite->text);
			start = rewrite->end;
		}
	}
	fprintf(out, "%.*s", (int)(end - start), start);
	AUTO_FREE char *text = memory_stream_close(&written);
	return arena_string(patching->arena, text);
}

/* Moves the rewrites that lie in the declaration into its text, and puts one for all of it in their place. */
static void rewrite_declaration(struct patching *patching)
{
	const struct struct_source *old = patching->advice->source;
	struct struct_source *source = arena_copy(patching->arena, old, 1, sizeof(*old));
	struct source_item *items = arena_copy(patching->arena, old->items.items, old->items.count, sizeof(*items));
	for (struct source_item *item = items; item < items + old->items.count; item++)
		if (item->kind != ITEM_DATA && patching->advice->type->language == LANGUAGE_CXX)
			item->code = rewritten(patching, old->file, item->first->text, token_end(item->end - 1));
	source->items.items = items;
	source->tail = rewritten(patching, old->file, token_end(old->last) - strlen(old->tail), token_end(old->last));
	patching->advice->source = source;
	size_t kept = 0;
	VEC_EACH (rewrite, &patching->rewrites)
		if (!is_in_declaration(old, rewrite->file, rewrite->start))
			patching->rewrites.items[kept++] = *rewrite;
	patching->rewrites.count = kept;
	AUTO_FREE char *text = declaration_in_place(patching->advice);
	VEC_PUSH(&patching->rewrites,
	         (struct rewrite){old->file, old->first->text, token_end(old->last),
	                          source_between(patching->arena, text, text + strlen(text) - 1), old->first->line});
	VEC_SORT(&patching->rewrites, by_place);
}

static struct edit_list edits_of(struct patching *patching)
{
	struct source_edit *edits = ARENA_NEW(patching->arena, struct source_edit, patching->rewrites.count);
	size_t count = 0;
	const struct rewrite *all_end = patching->rewrites.items + patching->rewrites.count;
	for (const struct rewrite *first = patching->rewrites.items, *next; first < all_end; first = next) {
		const char *start = first->start, *end = start;
		while (start > first->file->source.text && start[-1] != '\n')
			start--;
		for (next = first; next < all_end && next->file == first->file && next->start <= end; next++)
			end = strchrnul(next->end, '\n');
		uint32_t last_line = first->line;
		for (const char *at = start; at < end; at++)
			last_line += *at == '\n';
		edits[count++] = (struct source_edit){
			first->file->path, first->line, last_line,
			arena_format(patching->arena, "%s\n", rewritten(patching, first->file, start, end))};
	}
	return (struct edit_list){edits, count};
}

static bool changes_order(struct patching *patching)
{
	uint32_t position = 0;
	bool changes =
		patching->advice->type->language == LANGUAGE_RUST || patching->advice->type->language == LANGUAGE_GO;
	VEC_EACH (placed, &patching->advice->layout.members) {
		if (placed->member) {
			changes |= placed->member != patching->members.items + position;
			patching->new_positions[placed->member - patching->members.items] = position++;
		}
	}
	return changes;
}

void advice_make_patch(struct type_advice *advice, const struct order_uses *uses, struct arena *arena)
{
	struct member_list members = type_members(advice->type);
	struct patching patching = {advice, arena, members, ARENA_NEW(arena, uint32_t, members.count)};
	bool is_reordered = changes_order(&patching);
	for (size_t i = 0; is_reordered && i < uses->hazards.count && i < HAZARDS_SHOWN; i++)
		warn_at(&patching, uses->hazards.items[i].line, uses->hazards.items[i].what);
	if (is_reordered && uses->hazards.count > HAZARDS_SHOWN)
		advice_warn(advice, true, arena, "%zu more places may rely on the order.",
		            uses->hazards.count - HAZARDS_SHOWN);
	if (is_reordered && !advice->source)
		advice_warn(
			advice, true, arena,
			"Without its source, code that relies on the order cannot be found: check its initialisers.");
	if (advice->source) {
		rewrite_lists(&patching, uses);
		VEC_SORT(&patching.rewrites, by_place);
		for (const struct rewrite *next = patching.rewrites.items + 1;
		     patching.rewrites.count && next <= VEC_LAST(&patching.rewrites); next++)
			if (next->file == next[-1].file && next->start < next[-1].end && !advice->no_edits_because)
				warn_at(&patching, (struct source_line){next->file->path, next->line},
				        "initialises one inside another");
		rewrite_declaration(&patching);
	}
	if (!advice->no_edits_because)
		advice->no_edits_because = advice_changes_declaration(advice)
		                                   ? declaration_caveat(advice)
		                                   : "It needs changes to the code that uses it.";
	if (!advice->no_edits_because)
		advice->edits = edits_of(&patching);
	VEC_FREE(&patching.rewrites);
}
