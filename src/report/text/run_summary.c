#include "report/text/run_summary.h"

#include "base/clock.h"
#include "base/compare_text.h"
#include "query/hot_owners.h"
#include "report/event_summary.h"
#include "report/source_text.h"
#include "report/text.h"
#include "report/unknown_causes.h"
#include "report/views/type_view.h"
#include "types/short_name.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	SHOWN_FIELDS = 7,
	SCREEN_WIDTH = 110,
	LABEL_WIDTH_LIMIT = 60,
	FUNCTION_WIDTH = 40,
	INDENT = 10,
	FEW_SAMPLES = 200
};
static const double least_field_percent = 0.1, much_unknown_percent = 10, least_cause_percent = 2;

enum { SHOWN_OWNERS = 4, OWNER_WIDTH = 44 };
/* Of a field's samples: an owner with fewer says little of it, and one with more stands for all. */
static const double least_owner_percent = 10, sole_owner_percent = 90;

struct hot_field {
	const struct hot_type *type;
	const struct layout_row *row;
	struct heat heat;
	const char *label;
};

typedef VEC(struct hot_field) hot_field_list;

static int hottest_first(const void *left, const void *right)
{
	const struct hot_field *a = left, *b = right;
	int order = counts_compare_falling(a->heat.total, b->heat.total);
	order = order ? order : COMPARE(a->type, b->type);
	return order ? order : COMPARE(a->row, b->row);
}

/* "left|right", where all of a record's samples without a field have the same candidates. */
static const char *candidates_of(const struct profile *profile, struct tally_list tallies)
{
	const char *candidates = tallies.count ? tally_attribution(profile, *tallies.items)->field : NULL;
	VEC_EACH (tally, &tallies)
		if (tally_attribution(profile, *tally)->field != candidates)
			return NULL;
	return candidates;
}

static const char *field_label(const struct profile *profile, const struct hot_field *field, struct arena *arena)
{
	AUTO_FREE char *name = hot_type_short_name(field->type, LABEL_WIDTH_LIMIT);
	AUTO_FREE char *scope = field->type->scope ? short_name(field->type->scope, FUNCTION_WIDTH) : NULL;
	if (!field->type->is_record)
		return scope ? arena_format(arena, "%s in %s", name, scope) : arena_string(arena, name);
	if (!*field->row->path)
		return arena_format(arena, "%s +? (%s)", name, candidates_of(profile, field->row->own) ?: "no field");
	AUTO_FREE char *path = short_field_path(field->row->path, field->type->type->language);
	return arena_format(arena, "%s +%#" PRIx64 " (%s)", name, field->row->offset, path);
}

static hot_field_list hottest_fields(const struct hot_types *types, struct arena *arena)
{
	hot_field_list fields = {0};
	VEC_EACH (type, &types->list) {
		VEC_EACH (row, &type->rows) {
			struct hot_field field = {type, row, heat_of(types->slice->profile, row->own)};
			if (counts_percent(field.heat.total, types->total) >= least_field_percent)
				VEC_PUSH(&fields, field);
		}
	}
	VEC_SORT(&fields, hottest_first);
	fields.count = MIN(fields.count, SHOWN_FIELDS);
	VEC_EACH (field, &fields)
		field->label = field_label(types->slice->profile, field, arena);
	return fields;
}

static void write_share(FILE *out, double percent, bool colour)
{
	text_colour(out, colour, colour_of_percent(percent));
	fprintf(out, "%*.2f%%  ", INDENT - 3, percent);
	text_colour(out, colour, COLOUR_PLAIN);
}

static void write_hottest_line(FILE *out, const struct hot_field *field, struct source_texts *texts)
{
	AUTO_VEC hot_line_list lines = hot_own_lines(texts->selected, field->row->own);
	const struct hot_line *hottest = lines.items;
	const char *code = source_text_trimmed(texts, hottest->line);
	AUTO_FREE char *function = short_name(hottest->function ? hottest->function : "?", FUNCTION_WIDTH);
	AUTO_FREE char *place = hottest->line.file ? string_format("%s:%u in %s", basename(hottest->line.file),
	                                                           hottest->line.line, function)
	                                           : string_format("in %s", function);
	AUTO_FREE char *text = string_format("%s%s%s", place, code ? ":  " : "", code ? code : "");
	text_repeat(out, ' ', INDENT + 2);
	/* Only the source is ever cut. */
	size_t room = MAX(SCREEN_WIDTH - INDENT - 2, text_width(place) + strlen("..."));
	const char *cut_mark = text_width(text) > room ? "..." : "";
	text_clipped(out, text, room - strlen(cut_mark));
	fputs(cut_mark, out);
}

static char *owner_label(const char *owner)
{
	return short_data_name(owner, LANGUAGE_CXX, OWNER_WIDTH);
}

/* Data that is named by its holder has said whose it is. */
static void write_owner(FILE *out, const struct profile *profile, const struct hot_field *field)
{
	AUTO_VEC hot_owner_list owners = hot_owners(profile, field->row->own);
	double percent = owners.count ? counts_percent(owners.items->counts, field->heat.total) : 0;
	if (percent < least_owner_percent || starts_with(field->type->name, owners.items->name))
		return;
	AUTO_FREE char *owner = owner_label(owners.items->name);
	if (percent < sole_owner_percent)
		text_printf(out, ", %.0f%% in %s", percent, owner);
	else
		text_printf(out, " of %s", owner);
}

static void write_owners(FILE *out, const struct hot_types *types, bool colour)
{
	AUTO_VEC hot_owner_list owners = hot_owners_of_slice(types->slice);
	for (size_t i = 0; i < MIN(owners.count, SHOWN_OWNERS); i++) {
		double percent = counts_percent(owners.items[i].counts, types->total);
		if (percent < least_cause_percent)
			break;
		AUTO_FREE char *owner = owner_label(owners.items[i].name);
		fputs(i ? "" : "Hottest owners:\n", out);
		write_share(out, percent, colour);
		text_line(out, "%s", owner);
	}
}

static void write_fields(FILE *out, const struct hot_types *types, bool colour)
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_SOURCE_TEXTS struct source_texts texts = {types->slice->selected};
	AUTO_VEC hot_field_list fields = hottest_fields(types, &arena);
	size_t width = 0;
	VEC_EACH (field, &fields)
		width = MAX(width, MIN(text_width(field->label), LABEL_WIDTH_LIMIT));
	fputs(fields.count ? "Hottest fields:\n" : "No sample could be traced to a field.\n", out);
	VEC_EACH (field, &fields) {
		AUTO_FREE char *direction = heat_direction(&field->heat);
		write_share(out, counts_percent(field->heat.total, types->total), colour);
		text_colour(out, colour, COLOUR_BOLD);
		text_padded(out, field->label, width);
		text_colour(out, colour, COLOUR_PLAIN);
		fprintf(out, "  %s", direction);
		write_owner(out, types->slice->profile, field);
		fputc('\n', out);
		text_colour(out, colour, COLOUR_DIM);
		write_hottest_line(out, field, &texts);
		text_colour(out, colour, COLOUR_PLAIN);
		fputc('\n', out);
	}
}

static void write_remainder(FILE *out, const struct hot_types *types, bool colour)
{
	static const char *const names[] = {"typed", "no memory access", "stack and constants", "unknown"};
	fputs("Of all samples:", out);
	for (enum sample_class each = 0; each < SAMPLE_CLASS_COUNT; each++)
		fprintf(out, "%s %.0f%% %s", each ? "," : "", counts_percent(types->by_class[each], types->total),
		        names[each]);
	fputs(".\n", out);
	if (counts_percent(types->by_class[SAMPLE_UNKNOWN], types->total) < much_unknown_percent)
		return;
	AUTO_ARENA struct arena arena = {0};
	struct unknown_causes causes = unknown_causes_of(types->slice, least_cause_percent, &arena);
	VEC_EACH (cause, &causes) {
		write_share(out, cause->percent, colour);
		text_line(out, "%s", cause->text);
		if (cause->cure)
			text_line(out, "%*s%s", INDENT + 2, "", cause->cure);
	}
}

void run_summary_write(FILE *out, const struct hot_types *types, bool colour)
{
	const struct profile_event *event = types->slice->event;
	text_printf(out, "%" PRIu64 " samples of %s", types->total.samples, event->name);
	if (event->period_is_nanoseconds)
		fprintf(out, " (%.2f s)", seconds_of(types->total.period));
	fprintf(out, ": %s.\n", event_precision_text(types->slice));
	if (types->total.samples < FEW_SAMPLES)
		fputs("That is few, so the shares are rough: run for longer, or raise -F.\n", out);
	write_fields(out, types, colour);
	write_owners(out, types, colour);
	write_remainder(out, types, colour);
}
