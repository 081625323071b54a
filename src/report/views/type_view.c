#include "report/views/type_view.h"

#include "report/text.h"
#include "types/short_name.h"

#include <inttypes.h>
#include <sys/param.h>

enum { NUMBERS_WIDTH = 32, MEMBER_INDENT = 4, REMARK_COLUMN = 44, RULE_WIDTH = 76 };

struct printer {
	FILE *out;
	const struct slice *slice;
	const struct type_view_style *style;
	const struct hot_type *type;
	uint64_t cache_line; /* The last whose start was marked. */
};

char *layout_row_text(const struct layout_row *row)
{
	if (row->kind != LAYOUT_MEMBER)
		return string_format("%" PRIu64 "-byte %s", row->size, row->kind == LAYOUT_HOLE ? "hole" : "padding");
	const struct member *member = row->member;
	AUTO_FREE char *full = member && member->name ? type_declaration(member->type, member->name, NULL)
	                                              : string_copy(type_name(row->type));
	AUTO_FREE char *text = strchr(full, ':') ? short_name(full, SIZE_MAX) : string_copy(full);
	return member && member->name && member->bit_size ? string_format("%s:%u", text, member->bit_size)
	                                                  : string_copy(text);
}

char *hot_type_short_name(const struct hot_type *type, size_t room)
{
	return type->is_record ? short_name(type->name, room)
	                       : short_data_name(type->name, type->type ? type->type->language : LANGUAGE_C, room);
}

/* Rounding must not turn "a few" into "none", nor "nearly all" into "all". */
static double direction_percent(struct sample_counts part, struct sample_counts whole)
{
	double percent = counts_percent(part, whole);
	return percent < 1 ? 1 : percent > 99 && part.samples < whole.samples ? 99 : percent;
}

char *heat_direction(const struct heat *heat)
{
	if (!heat->reads.samples || !heat->writes.samples)
		return string_copy(heat->writes.samples ? "writes" : "reads");
	if (heat->reads.samples == heat->total.samples && heat->writes.samples == heat->total.samples)
		return string_copy("reads and writes");
	return string_format("%.0f%% reads, %.0f%% writes", direction_percent(heat->reads, heat->total),
	                     direction_percent(heat->writes, heat->total));
}

static void write_numbers(const struct printer *printer, struct sample_counts counts, const struct layout_row *row)
{
	double percent = counts_percent(counts, printer->type->heat.total);
	text_colour(printer->out, printer->style->colour, colour_of_percent(percent));
	if (printer->style->first_column == SHOW_PERCENT)
		fprintf(printer->out, "%8.2f", percent);
	else
		fprintf(printer->out, "%8" PRIu64,
		        printer->style->first_column == SHOW_SAMPLES ? counts.samples : counts.period);
	text_colour(printer->out, printer->style->colour, COLOUR_PLAIN);
	fprintf(printer->out, " %#10" PRIx64 " %#10" PRIx64 "  %*s", row->offset, row->size,
	        (int)row->depth * MEMBER_INDENT, "");
}

PRINTF_LIKE(3) static void write_comment_line(const struct printer *printer, uint32_t depth, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	text_repeat(printer->out, ' ', NUMBERS_WIDTH + depth * MEMBER_INDENT);
	text_colour(printer->out, printer->style->colour, COLOUR_DIM);
	text_printf(printer->out, "/* %s */", text);
	text_colour(printer->out, printer->style->colour, COLOUR_PLAIN);
	fputc('\n', printer->out);
}

static void mark_cache_line(struct printer *printer, const struct layout_row *row)
{
	uint64_t line_size = printer->slice->profile->cache_line_size, line = row->offset / line_size,
		 past = row->offset % line_size;
	if (line <= printer->cache_line)
		return;
	printer->cache_line = line;
	if (past)
		write_comment_line(printer, row->depth,
		                   "--- cache line %" PRIu64 " boundary (%#" PRIx64 ") was %" PRIu64 " bytes ago ---",
		                   line, line * line_size, past);
	else
		write_comment_line(printer, row->depth, "--- cache line %" PRIu64 " boundary (%#" PRIx64 ") ---", line,
		                   row->offset);
}

/* What follows a member: which bits it has, how it is used, and its hottest source line. */
static void write_remarks(const struct printer *printer, const struct layout_row *row, size_t used)
{
	AUTO_ARENA struct arena arena = {0};
	const char *remarks = "";
	if (row->member && row->member->is_base)
		remarks = "; base class";
	if (row->member && row->member->bit_size)
		remarks = arena_format(&arena, "; from bit %u", row->member->bit_offset);
	if (row->heat.total.samples) {
		AUTO_FREE char *direction = heat_direction(&row->heat);
		remarks = arena_format(&arena, "%s; %s", remarks, direction);
	}
	AUTO_VEC hot_line_list lines =
		hot_lines(printer->slice->selected, row->is_open ? (struct tally_list){0} : row->own);
	if (lines.count && lines.items->line.file)
		remarks = arena_format(&arena, "%s; most at %s:%u", remarks, basename(lines.items->line.file),
		                       lines.items->line.line);
	if (*remarks) {
		text_repeat(printer->out, ' ', MAX(REMARK_COLUMN, used + 2) - used);
		text_printf(printer->out, "/* %s */", remarks + strlen("; "));
	}
	fputc('\n', printer->out);
}

static void write_row(const struct printer *printer, const struct layout_row *row)
{
	AUTO_FREE char *declaration = layout_row_text(row);
	if (row->kind != LAYOUT_MEMBER) {
		write_comment_line(printer, row->depth, "%s at %#" PRIx64, declaration, row->offset);
		return;
	}
	const char *end = row->is_open ? " {" : ";";
	write_numbers(printer, row->heat.total, row);
	text_printf(printer->out, "%s%s", declaration, end);
	write_remarks(printer, row, (size_t)row->depth * MEMBER_INDENT + text_width(declaration) + strlen(end));
	if (row->is_open && row->own.count) {
		struct sample_counts own = heat_of(printer->slice->profile, row->own).total;
		write_comment_line(printer, row->depth + 1, "%.2f%% (%" PRIu64 " samples) in no known field",
		                   counts_percent(own, printer->type->heat.total), own.samples);
	}
}

static void close_records(const struct printer *printer, uint32_t *open_count, uint32_t depth)
{
	while (*open_count > depth)
		fprintf(printer->out, "%*s};\n", NUMBERS_WIDTH + (int)--*open_count * MEMBER_INDENT, "");
}

static void write_rows(struct printer *printer)
{
	uint32_t open_count = 0;
	VEC_EACH (row, &printer->type->rows) {
		if (printer->style->skip_empty && !row->heat.total.samples)
			continue;
		close_records(printer, &open_count, row->depth);
		mark_cache_line(printer, row);
		write_row(printer, row);
		open_count += row->is_open;
	}
	close_records(printer, &open_count, 0);
}

static void write_heading(const struct printer *printer, struct sample_counts event_total)
{
	static const char *const titles[] = {
		[SHOW_PERCENT] = "Percent", [SHOW_SAMPLES] = "Samples", [SHOW_PERIOD] = "Period"};
	const struct hot_type *type = printer->type;
	FILE *out = printer->out;
	text_colour(out, printer->style->colour, COLOUR_BOLD);
	text_printf(out, "Annotate type: '%s' in %s (%" PRIu64 " samples):", type->name, type->binary->path,
	            type->heat.total.samples);
	text_colour(out, printer->style->colour, COLOUR_PLAIN);
	fprintf(out, "\n %.2f%% of the event", counts_percent(type->heat.total, event_total));
	if (type->scope)
		text_printf(out, "; through a variable of %s", type->scope);
	if (type->is_record) {
		uint64_t lines = howmany(type->type->size, printer->slice->profile->cache_line_size);
		fprintf(out, "; %" PRIu64 " bytes, %" PRIu64 " cache line%s", type->type->size, lines,
		        lines == 1 ? "" : "s");

		if (type->declared_at.file)
			text_printf(out, "; declared at %s:%u", type->declared_at.file, type->declared_at.line);
	}
	fputc('\n', out);
	text_repeat(out, '=', RULE_WIDTH);
	fprintf(out, "\n%8s %10s %10s  field\n", titles[printer->style->first_column], "offset", "size");
}

void type_view_write(FILE *out, const struct hot_types *types, const struct type_view_style *style)
{
	VEC_EACH (type, &types->list) {
		struct printer printer = {out, types->slice, style, type};
		write_heading(&printer, types->total);
		write_rows(&printer);
		fputc('\n', out);
	}
}
