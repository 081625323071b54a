#include "report/views/code_view.h"

#include "query/type_names.h"
#include "report/data/attribution_data.h"
#include "report/data/csv.h"
#include "report/event_summary.h"
#include "report/source_text.h"
#include "report/text.h"

#include <inttypes.h>

enum { SHARE_WIDTH = 8, PERIOD_WIDTH = 12, COMMENT_COLUMN = 40 };

struct page {
	FILE *out;
	const struct hot_code *code;
	const struct type_view_style *style;
	int share_width;
	struct source_texts *sources;
	struct source_line latest_line;
};

static struct listing listing_of(const struct code_view *view, const struct hot_function *function)
{
	AUTO_VEC VEC(link_addr) sampled = {0};
	VEC_EACH (heat, &function->addresses)
		VEC_PUSH(&sampled, heat->address);
	return listing_build(view->ingest, &(struct listing_request){function->binary, function->function, view->detail,
	                                                             sampled.items, sampled.count});
}

static struct hot_address heat_at(const struct hot_function *function, link_addr address)
{
	const struct hot_address *heat = VEC_FLOOR(&function->addresses, address, address.value);
	return heat && heat->address.value == address.value ? *heat : (struct hot_address){address};
}

static void write_heading(const struct page *page, const struct hot_function *function)
{
	static const char *const titles[] = {
		[SHOW_PERCENT] = "Percent", [SHOW_SAMPLES] = "Samples", [SHOW_PERIOD] = "Period"};
	const struct profile_event *event = page->code->slice->event;
	AUTO_FREE char *title =
		string_format("Source code & Disassembly of %s for %s (%" PRIu64 " samples, percent: local period)",
	                      function->binary->name, event->name, function->counts.samples);
	fprintf(page->out, "%*s |\t", page->share_width, titles[page->style->first_column]);
	text_line(page->out, "%s", title);
	text_repeat(page->out, '-', 16 + text_width(title));
	fputc('\n', page->out);
}

PRINTF_LIKE(3) static void write_remark(const struct page *page, enum colour colour, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *remark = string_vformat(format, arguments);
	va_end(arguments);
	fprintf(page->out, "%*s : ", page->share_width, "");
	text_colour(page->out, page->style->colour, colour);
	text_put(page->out, remark);
	text_colour(page->out, page->style->colour, COLOUR_PLAIN);
	fputc('\n', page->out);
}

/* The file is named where it changes, as inlined code comes and goes. */
static void write_source_line(struct page *page, struct source_line line)
{
	bool is_same_file = line.file && page->latest_line.file && !strcmp(line.file, page->latest_line.file);
	if (!line.file || !line.line || (is_same_file && line.line == page->latest_line.line))
		return;
	const char *text = source_text_trimmed(page->sources, line);
	if (text && !is_same_file)
		write_remark(page, COLOUR_DIM, "%s:", line.file);
	if (text)
		write_remark(page, COLOUR_BLUE, "%-4u %s", line.line, text);
	else
		write_remark(page, COLOUR_BLUE, "%s:%u", basename(line.file), line.line);
	page->latest_line = line;
}

static void write_share(const struct page *page, struct sample_counts counts, struct sample_counts whole)
{
	double percent = percent_of((double)counts.period, (double)whole.period);
	text_colour(page->out, page->style->colour, colour_of_percent(percent));
	if (page->style->first_column == SHOW_PERCENT)
		fprintf(page->out, "%*.2f", page->share_width, percent);
	else
		fprintf(page->out, "%*" PRIu64, page->share_width,
		        page->style->first_column == SHOW_SAMPLES ? counts.samples : counts.period);
	text_colour(page->out, page->style->colour, COLOUR_PLAIN);
}

static const char *type_comment(const struct attribution *attribution, struct arena *arena)
{
	if (attribution->kind == ATTRIBUTION_UNKNOWN)
		return arena_format(arena, "%s: %s", attribution->name, unknown_reason_text(attribution->reason));
	bool has_offset = attribution->kind == ATTRIBUTION_FIELD || attribution->kind == ATTRIBUTION_NO_FIELD;
	return has_offset ? attribution_field_label(attribution, arena) : attribution->name;
}

static const struct attribution *answer_for(const struct listed_insn *insn, struct hot_address heat)
{
	return insn->attribution && heat.from_heap && !heat.heap_answers_differ ? heat.from_heap : insn->attribution;
}

static void write_insn(const struct page *page, const struct listed_insn *insn, const struct hot_function *function)
{
	struct hot_address heat = heat_at(function, insn->address);
	struct sample_counts whole = function->counts;
	AUTO_ARENA struct arena arena = {0};
	const char *text = insn->text ? insn->text : "(no instruction)";
	if (insn->target)
		text = arena_format(&arena, insn->target_is_data ? "%s  # %s" : "%s <%s>", text, insn->target);
	write_share(page, heat.counts, whole);
	fprintf(page->out, " :   %" PRIx64 ":   ", insn->address.value);
	text_padded(page->out, text, insn->attribution ? COMMENT_COLUMN : 0);
	if (insn->attribution)
		text_printf(page->out, "  # data-type: %s", type_comment(answer_for(insn, heat), &arena));
	fputc('\n', page->out);
	if (heat.unplaced.samples)
		write_remark(page, COLOUR_DIM, "          (%.2f%% belongs to one of the instructions that lead here)",
		             percent_of((double)heat.unplaced.period, (double)whole.period));
	if (insn->explanation)
		text_lines(page->out, arena_format(&arena, "%*s :           ", page->share_width, ""),
		           insn->explanation);
}

static void write_function(struct page *page, const struct hot_function *function, const struct code_view *view)
{
	AUTO_LISTING struct listing listing = listing_of(view, function);
	write_heading(page, function);
	page->latest_line = (struct source_line){0};
	if (listing.problem)
		write_remark(page, COLOUR_BOLD, "%s has no disassembly: %s", function->function->label,
		             listing.problem);
	VEC_EACH (insn, &listing.insns) {
		if (insn->part)
			write_remark(page, COLOUR_BOLD, "%016" PRIx64 " <%s>:", insn->address.value, insn->part);
		if (page->style->skip_empty && !heat_at(function, insn->address).counts.samples)
			continue;
		write_source_line(page, insn->line);
		write_insn(page, insn, function);
	}
	fputc('\n', page->out);
}

void code_view_write(FILE *out, const struct code_view *view, const struct type_view_style *style)
{
	const struct hot_code *code = view->code;
	AUTO_SOURCE_TEXTS struct source_texts sources = {code->slice->selected};
	struct page page = {out, code, style, style->first_column == SHOW_PERIOD ? PERIOD_WIDTH : SHARE_WIDTH,
	                    &sources};
	VEC_EACH (function, &code->functions) {
		if (!ferror(out))
			write_function(&page, function, view);
	}
	if (code->without_symbol.samples)
		fprintf(out, "# %.2f%% of the event is in code without a symbol, which cannot be shown.\n",
		        percent_of((double)code->without_symbol.period, (double)code->slice->total.period));
}

static struct json_object *add_identity(struct json_object *object, const struct hot_function *function)
{
	json_add_text(object, "symbol", function->function ? function->function->label : NULL);
	json_add_text(object, "dso", function->binary ? function->binary->name : NULL);
	return object;
}

static struct json_object *add_insn(struct json_object *object, const struct listed_insn *insn,
                                    const struct hot_function *function, enum listing_detail detail)
{
	json_add_address(object, "address", insn->address.value);
	json_add_text(object, "instruction", insn->text);
	json_add_text(object, "target", insn->target);
	json_add_text(object, "file", insn->line.file);
	json_add_if_known(object, "line", insn->line.file, insn->line.line);
	counts_add_json(object, heat_at(function, insn->address).counts, function->counts);
	if (detail != LISTING_PLAIN)
		json_add_attribution(object, insn->attribution ? answer_for(insn, heat_at(function, insn->address))
		                                               : &(struct attribution){.kind = ATTRIBUTION_NO_ACCESS});
	if (detail == LISTING_WITH_EXPLANATIONS)
		json_add_text(object, "explanation", insn->explanation);
	return object;
}

void code_view_add_json(struct json_object *event, const struct code_view *view)
{
	const struct hot_code *code = view->code;
	struct json_object *functions = json_add_array(event, "functions");
	VEC_EACH (function, &code->functions) {
		AUTO_LISTING struct listing listing = listing_of(view, function);
		struct json_object *object = add_identity(json_add_object(functions, NULL), function);
		counts_add_json(object, function->counts, code->slice->total);
		json_add_text(object, "problem", listing.problem);
		struct json_object *insns = json_add_array(object, "instructions");
		VEC_EACH (insn, &listing.insns)
			add_insn(json_add_object(insns, NULL), insn, function, view->detail);
	}
}

void code_view_write_csv_header(FILE *out, enum listing_detail detail)
{
	struct csv csv = {out};
	AUTO_JSON struct json_object *blank = add_identity(json_record(), &(struct hot_function){0});
	csv_text(&csv, "event");
	csv_keys_of(&csv, add_insn(blank, &(struct listed_insn){0}, &(struct hot_function){0}, detail));
	csv_end_row(&csv);
}

void code_view_write_csv(FILE *out, const struct code_view *view)
{
	const struct hot_code *code = view->code;
	struct csv csv = {out};
	VEC_EACH (function, &code->functions) {
		AUTO_LISTING struct listing listing = listing_of(view, function);
		VEC_EACH (insn, &listing.insns) {
			AUTO_JSON struct json_object *object = add_identity(json_record(), function);
			csv_text(&csv, code->slice->event->name);
			csv_values_of(&csv, add_insn(object, insn, function, view->detail));
			csv_end_row(&csv);
		}
	}
}
