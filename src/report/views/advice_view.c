#include "report/views/advice_view.h"

#include "layout/source/declaration.h"
#include "report/data/csv.h"
#include "report/event_summary.h"
#include "report/text.h"
#include "types/short_name.h"

#include <inttypes.h>
#include <sys/param.h>

enum { VISITS_SHOWN = 5, FIELDS_SHOWN = 8, NAME_ROOM = 60 };
/* A field that a visit touches less often is not named as part of it. */
static const float least_named_chance = 0.1F;

typedef VEC(const char *) name_list;

static const char *member_name(const struct member *member)
{
	return member->name ? member->name : member->is_base ? type_bare_name(member->type) : "(anonymous)";
}

static name_list fields_of(const struct type_advice *advice, const struct visit *visit)
{
	name_list names = {0};
	uint32_t last = UINT32_MAX;
	VEC_EACH (use, &visit->uses) {
		if (use->member != last && use->chance >= least_named_chance) {
			VEC_PUSH(&names, member_name(&type_members(advice->type).items[use->member]));
			last = use->member;
		}
	}
	return names;
}

static double share_of(const struct advice *all, double samples)
{
	return percent_of(samples, (double)all->samples);
}

static uint64_t new_size(const struct type_advice *advice)
{
	return advice->kind == ADVICE_SPLIT ? advice->hot_part.size : advice->layout.size;
}

static void write_visit(FILE *out, const struct advice *all, const struct type_advice *advice,
                        const struct visit *visit)
{
	text_printf(out, "    %6.2f%%  %6.2f  %5.2f  %s", share_of(all, (double)visit->samples), visit->lines_before,
	            visit->lines_after, visit->function);
	if (visit->line.file)
		text_printf(out, " (%s:%u)", basename(visit->line.file), visit->line.line);
	AUTO_VEC name_list fields = fields_of(advice, visit);
	for (size_t i = 0; i < MIN(fields.count, FIELDS_SHOWN); i++)
		text_printf(out, "%s %s", i ? "," : ":", fields.items[i]);
	if (fields.count > FIELDS_SHOWN)
		fprintf(out, " and %zu more", fields.count - FIELDS_SHOWN);
	fputc('\n', out);
}

/* The declaration is safe to print, and has tabs. */
static void write_indented(FILE *out, const char *declaration)
{
	for (const char *line = declaration, *end; (end = strchr(line, '\n')); line = end + 1) {
		size_t depth = strspn(line, "\t");
		fprintf(out, "%*s%.*s\n", end > line ? (int)(4 * depth + 4) : 0, "",
		        (int)(end - line - (ptrdiff_t)depth), line + depth);
	}
}

/* In Rust and Go only the source tells. */
static struct type_origin origin_of(const struct type_advice *advice)
{
	struct type_origin origin = type_declared_at(advice->type);
	return origin.file || !advice->source
	               ? origin
	               : (struct type_origin){advice->source->file->path, advice->source->brace->line};
}

static void write_heading(FILE *out, const struct advice *all, const struct type_advice *advice, bool colour)
{
	struct type_origin origin = origin_of(advice);
	fputc('\n', out);
	text_colour(out, colour, advice->kind == ADVICE_LEAVE ? COLOUR_DIM : COLOUR_BOLD);
	text_printf(out, "%6.2f%%  %s", share_of(all, (double)advice->samples), type_name(advice->type));
	text_colour(out, colour, COLOUR_PLAIN);
	fprintf(out, " (%" PRIu64 " bytes", advice->type->size);
	if (origin.file)
		text_printf(out, ", %s:%u", origin.file, origin.line);
	fputs(")\n", out);
	text_line(out, "    %s", advice->summary);
}

static void write_type(FILE *out, const struct advice *all, const struct type_advice *advice, bool colour)
{
	write_heading(out, all, advice, colour);
	if (advice->kind == ADVICE_LEAVE) {
		fprintf(out, "    Cache lines for each visit: %.2f\n", advice->lines_before);
		return;
	}
	fprintf(out,
	        "    Cache lines for each visit: %.2f before, %.2f after. Size: %" PRIu64
	        " bytes. Gain: at most %.1f%% of all samples.\n\n",
	        advice->lines_before, advice->lines_after, new_size(advice), share_of(all, advice->saved_samples));
	fputs("    Samples  Before  After  Visit\n", out);
	for (size_t i = 0; i < MIN(advice->visits.count, VISITS_SHOWN); i++)
		if (!i || percent_of((double)advice->visits.items[i].samples, (double)advice->samples) >= 1)
			write_visit(out, all, advice, &advice->visits.items[i]);
	fputc('\n', out);
	AUTO_FREE char *declaration =
		advice->kind == ADVICE_SPLIT ? declaration_of_split(advice) : declaration_outline(advice);
	write_indented(out, declaration);
	for (size_t i = 0; i < advice->warnings.count; i++) {
		fputs(i ? "    " : "\n    ", out);
		text_colour(out, colour, COLOUR_YELLOW);
		fputs("Warning:", out);
		text_colour(out, colour, COLOUR_PLAIN);
		text_line(out, " %s", advice->warnings.items[i]);
	}
}

static void write_opportunity(FILE *out, const struct advice *all, const struct opportunity *found, bool colour)
{
	AUTO_FREE char *subject = short_data_name(found->subject, LANGUAGE_CXX, NAME_ROOM);
	AUTO_FREE char *function = short_name(found->function ? found->function : "[unknown]", NAME_ROOM);
	fputc('\n', out);
	text_colour(out, colour, COLOUR_BOLD);
	text_printf(out, "%6.2f%%  %s", share_of(all, (double)found->samples), subject);
	text_colour(out, colour, COLOUR_PLAIN);
	text_printf(out, " in %s", function);
	if (found->line.file)
		text_printf(out, " (%s:%u)", basename(found->line.file), found->line.line);
	fputc('\n', out);
	text_line(out, "    %s", found->proposal);
	text_line(out, "    %s", found->evidence);
	fprintf(out, "    Gain: at most %.1f%% of all samples.\n", share_of(all, found->saved_samples));
}

static void write_text(FILE *out, const struct advice *all, bool colour)
{
	text_line(out, "# Samples: %" PRIu64 " of event '%s'; cache lines of %u bytes", all->samples,
	          all->event ? all->event : "none", all->line_size);
	fputs("# A visit is one path through a function that uses one object.\n", out);
	const struct type_advice *advice = all->types.items, *end = advice + all->types.count;
	for (; advice < end && advice->kind != ADVICE_LEAVE; advice++)
		write_type(out, all, advice, colour);
	VEC_EACH (found, &all->opportunities)
		write_opportunity(out, all, found, colour);
	for (; advice < end; advice++)
		write_type(out, all, advice, colour);
	if (all->types.count && all->types.items->kind != ADVICE_LEAVE)
		fputs("\n# --emit=patch prints these changes as a patch, with the code that relies on the old order;\n"
		      "# 'hotfield tune' measures them.\n",
		      out);
	if (all->system_types_left_out)
		fprintf(out, "\n# Hot types of the system's libraries: %zu. --system-types lists them.\n",
		        all->system_types_left_out);
	else if (!all->types.count)
		fputs("\nNo struct has enough samples to advise on; 'hotfield report -s type' shows where they went.\n",
		      out);
}

/* What JSON and CSV have in common. */
static void add_summary(struct json_object *entry, const struct advice *all, const struct type_advice *advice)
{
	struct type_origin origin = advice->type ? origin_of(advice) : (struct type_origin){0};
	json_add_text(entry, "type", advice->type ? type_name(advice->type) : NULL);
	json_add_address(entry, "type_id", advice->type ? type_identity(advice->type) : 0);
	json_add_text(entry, "advice", advice_kind_key(advice->kind));
	json_add_number(entry, "percent", share_of(all, (double)advice->samples));
	json_add_unsigned(entry, "samples", advice->samples);
	json_add_number(entry, "gain_percent", share_of(all, advice->saved_samples));
	json_add_number(entry, "lines_before", advice->lines_before);
	json_add_number(entry, "lines_after", advice->lines_after);
	json_add_unsigned(entry, "size", advice->type ? advice->type->size : 0);
	json_add_unsigned(entry, "new_size", new_size(advice));
	json_add_text(entry, "file", origin.file);
	json_add_if_known(entry, "line", origin.file, origin.line);
	json_add_text(entry, "summary", advice->summary);
}

static void add_visit(struct json_object *entry, const struct advice *all, const struct type_advice *advice,
                      const struct visit *visit)
{
	json_add_number(entry, "percent", share_of(all, (double)visit->samples));
	json_add_unsigned(entry, "samples", visit->samples);
	json_add_text(entry, "symbol", visit->function);
	json_add_text(entry, "file", visit->line.file);
	json_add_if_known(entry, "line", visit->line.file, visit->line.line);
	json_add_bool(entry, "walks_array", visit->walks_array);
	json_add_number(entry, "lines_before", visit->lines_before);
	json_add_number(entry, "lines_after", visit->lines_after);
	struct json_object *names = json_add_array(entry, "fields");
	AUTO_VEC name_list fields = fields_of(advice, visit);
	VEC_EACH (name, &fields)
		json_add_text(names, NULL, *name);
}

static void add_member(struct json_object *entry, const struct placed_member *placed)
{
	json_add_text(entry, "name", member_name(placed->member));
	json_add_text(entry, "member_type", type_name(placed->member->type));
	json_add_unsigned(entry, "old_offset", placed->member->offset);
	json_add_unsigned(entry, "offset", placed->offset);
	json_add_unsigned(entry, "size", placed->size);
	json_add_bool(entry, "hot", placed->is_hot);
}

static void add_edits(struct json_object *parent, const struct type_advice *advice)
{
	struct json_object *edits = json_add_array(parent, "edits");
	VEC_EACH (edit, &advice->edits) {
		struct json_object *entry = json_add_object(edits, NULL);
		json_add_text(entry, "file", edit->file);
		json_add_unsigned(entry, "first_line", edit->first_line);
		json_add_unsigned(entry, "last_line", edit->last_line);
		json_add_text(entry, "text", edit->text);
	}
	json_add_text(parent, "no_edits_because", advice->no_edits_because);
}

static void add_opportunity(struct json_object *entry, const struct advice *all, const struct opportunity *found)
{
	json_add_text(entry, "advice", opportunity_kind_key(found->kind));
	json_add_text(entry, "subject", found->subject);
	json_add_text(entry, "summary", found->proposal);
	json_add_text(entry, "evidence", found->evidence);
	json_add_number(entry, "percent", share_of(all, (double)found->samples));
	json_add_unsigned(entry, "samples", found->samples);
	json_add_number(entry, "gain_percent", share_of(all, found->saved_samples));
	json_add_text(entry, "symbol", found->function);
	json_add_text(entry, "file", found->line.file);
	json_add_if_known(entry, "line", found->line.file, found->line.line);
}

static void add_type(struct json_object *entry, const struct advice *all, const struct type_advice *advice)
{
	add_summary(entry, all, advice);
	struct json_object *warnings = json_add_array(entry, "warnings");
	VEC_EACH (warning, &advice->warnings)
		json_add_text(warnings, NULL, *warning);
	AUTO_FREE char *declaration = advice->kind == ADVICE_LEAVE ? NULL : declaration_in_place(advice);
	AUTO_FREE char *split = advice->kind == ADVICE_SPLIT ? declaration_of_split(advice) : NULL;
	json_add_text(entry, "declaration", declaration);
	json_add_text(entry, "declaration_caveat", declaration ? declaration_caveat(advice) : NULL);
	json_add_if_known(entry, "first_line", advice->source, advice->source ? advice->source->first->line : 0);
	json_add_if_known(entry, "last_line", advice->source, advice->source ? advice->source->last->line : 0);
	json_add_text(entry, "split_declaration", split);
	add_edits(entry, advice);
	struct json_object *visits = json_add_array(entry, "visits"), *members = json_add_array(entry, "members");
	VEC_EACH (visit, &advice->visits)
		add_visit(json_add_object(visits, NULL), all, advice, visit);
	VEC_EACH (placed, &advice->layout.members)
		if (placed->member)
			add_member(json_add_object(members, NULL), placed);
	struct json_object *hot_part = json_add_array(entry, "hot_part");
	VEC_EACH (placed, &advice->hot_part.members)
		add_member(json_add_object(hot_part, NULL), placed);
}

void advice_add_json(struct json_object *document, const struct advice *advice)
{
	json_add_text(document, "event", advice->event);
	json_add_unsigned(document, "samples", advice->samples);
	json_add_unsigned(document, "cache_line_size", advice->line_size);
	struct json_object *types = json_add_array(document, "types");
	VEC_EACH (type, &advice->types)
		add_type(json_add_object(types, NULL), advice, type);
	struct json_object *opportunities = json_add_array(document, "opportunities");
	VEC_EACH (found, &advice->opportunities)
		add_opportunity(json_add_object(opportunities, NULL), advice, found);
}

static const char *order_text(struct arena *arena, const struct proposed_layout *layout)
{
	const char *text = "";
	VEC_EACH (placed, &layout->members)
		if (placed->member)
			text = arena_format(arena, "%s%s%s", text, *text ? ", " : "", member_name(placed->member));
	return text;
}

static void write_csv_row(struct csv *csv, const struct advice *all, const struct type_advice *advice,
                          void (*write_cells)(struct csv *, struct json_object *))
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_JSON struct json_object *row = json_record();
	const char *warnings = "";
	VEC_EACH (warning, &advice->warnings)
		warnings = arena_format(&arena, "%s%s%s", warnings, *warnings ? " " : "", *warning);
	add_summary(row, all, advice);
	json_add_text(row, "order",
	              advice->kind == ADVICE_LEAVE
	                      ? NULL
	                      : order_text(&arena, advice->kind == ADVICE_SPLIT ? &advice->hot_part : &advice->layout));
	json_add_text(row, "cold_part", order_text(&arena, &advice->cold_part));
	json_add_text(row, "warnings", warnings);
	write_cells(csv, row);
	csv_end_row(csv);
}

void advice_write(FILE *out, const struct advice *advice, enum output_format format, bool colour)
{
	if (format == FORMAT_JSON) {
		AUTO_JSON struct json_object *document = json_document("advise");
		profile_mark_json(document, advice->profile);
		advice_add_json(document, advice);
		json_write(out, document);
	} else if (format == FORMAT_CSV) {
		struct csv csv = {out};
		write_csv_row(&csv, advice, &(struct type_advice){0}, csv_keys_of);
		VEC_EACH (type, &advice->types)
			write_csv_row(&csv, advice, type, csv_values_of);
	} else {
		write_text(out, advice, colour);
	}
}
