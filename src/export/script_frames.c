#include "export/script_frames.h"

#include "base/memory_stream.h"
#include "ingest/frame_names.h"
#include "report/text.h"

#include <inttypes.h>

enum { ADDRESS_WIDTH = 16 };

enum frame_form {
	FORM_ALONE,    /* Without inlined frames. */
	FORM_IN_CALL,  /* perf shows the callers that it unwinds at the last byte of the call, */
	FORM_RETURNED, /* and those of a recorded chain at the return address. */
};

struct frame_text {
	struct {
		uint32_t waypoint, form;
	} key;
	struct {
		const char **items; /* What follows the address, for each inlined function and then the real one. */
		size_t count;
	} lines;
};

struct frame_writer frame_writer_new(FILE *out, const struct script_options *options)
{
	return (struct frame_writer){out, options, unwinder_new(), TABLE_OF(struct frame_text, key)};
}

void frame_writer_free(struct frame_writer *writer)
{
	unwinder_free(writer->unwinder);
	table_free(&writer->texts);
	arena_free(&writer->arena);
}

void script_write_binary(FILE *out, const struct image *image)
{
	text_printf(out, "(%s)",
	            !image                              ? "[unknown]"
	            : image_kind(image) == IMAGE_KERNEL ? image_name(image)
	                                                : image_path(image));
}

static void spell_frame(FILE *out, uint32_t fields, const struct waypoint *waypoint, const struct named_frames *named,
                        size_t index, link_addr shown)
{
	const struct named_frame *frame = &named->items[index];
	bool is_inlined = index + 1 < named->count;
	if (script_shows(fields, FIELD_SYM)) {
		text_printf(out, " %s", frame->name ? frame->name : "[unknown]");
		if (script_shows(fields, FIELD_SYMOFF) && named->symbol)
			fprintf(out, "+0x%" PRIx64, shown.value - named->symbol->range.start.value);
	}
	if (script_shows(fields, FIELD_DSO) && !is_inlined) {
		fputc(' ', out);
		script_write_binary(out, waypoint->key.image);
	}
	if (script_shows(fields, FIELD_SRCLINE) && frame->line.file) {
		fputs("\n  ", out);
		text_printf(out, "%s:%u", basename(frame->line.file), frame->line.line);
	}
	if (is_inlined)
		fputs(" (inlined)", out);
}

static void spell_lines(struct frame_writer *writer, struct frame_text *text)
{
	const struct waypoint *waypoint = waypoint_linked(&writer->unwinder->waypoints, text->key.waypoint);
	uint32_t fields = writer->options->fields;
	struct stack_options options = {writer->options->stack_options.inlines && text->key.form != FORM_ALONE,
	                                script_shows(fields, FIELD_SRCLINE)};
	struct named_frames named = frames_name(waypoint->is_linked ? waypoint->key.image : NULL, waypoint->address,
	                                        &options, &writer->arena);
	link_addr shown = {waypoint->address.value + (text->key.form == FORM_RETURNED && waypoint->in_call)};
	text->lines.items = ARENA_NEW(&writer->arena, const char *, named.count);
	for (; text->lines.count < named.count; text->lines.count++) {
		struct memory_stream written;
		spell_frame(memory_stream_open(&written), fields, waypoint, &named, text->lines.count, shown);
		AUTO_FREE char *line = memory_stream_close(&written);
		text->lines.items[text->lines.count] = arena_string(&writer->arena, line);
	}
}

static const struct frame_text *text_of(struct frame_writer *writer, uint32_t waypoint, enum frame_form form)
{
	bool added;
	struct frame_text *text = table_add(&writer->texts, &(struct frame_text){{waypoint, form}}, &added);
	if (added)
		spell_lines(writer, text);
	return text;
}

/* printf would take most of the command's time here. */
static void write_line(const struct frame_writer *writer, char lead, uint64_t address, const char *rest)
{
	char digits[1 + ADDRESS_WIDTH], *digit = digits + sizeof(digits);
	memset(digits, ' ', sizeof(digits));
	digits[0] = lead;
	do
		*--digit = "0123456789abcdef"[address % 16];
	while (address /= 16);
	fwrite_unlocked(digits, 1, script_shows(writer->options->fields, FIELD_IP) ? sizeof(digits) : lead == '\t',
	                writer->out);
	fputs_unlocked(rest, writer->out);
}

void frame_write_sampled(struct frame_writer *writer, const struct located_sample *located)
{
	struct waypoints *waypoints = &writer->unwinder->waypoints;
	waypoints_enter(waypoints, located);
	uint32_t waypoint = waypoints_find(waypoints, located->sample->ip, WAYPOINT_RUNNING);
	write_line(writer, ' ', located->sample->ip.value, text_of(writer, waypoint, FORM_ALONE)->lines.items[0]);
}

enum stack_end frame_write_stack(struct frame_writer *writer, const struct located_sample *located)
{
	struct unwinder *unwinder = writer->unwinder;
	unwind_sample(unwinder, located, writer->options->stack_options.max_depth);
	for (uint32_t level = 0; level < unwinder->depth; level++) {
		const struct waypoint *waypoint = waypoint_at(&unwinder->waypoints, unwinder->frames[level]);
		bool steps_back = unwinder->from_stack_copy && waypoint->in_call && !waypoint->key.is_kernel;
		const struct frame_text *text =
			text_of(writer, unwinder->frames[level], steps_back ? FORM_IN_CALL : FORM_RETURNED);
		VEC_EACH (line, &text->lines) {
			write_line(writer, '\t', unwinder->addresses[level].value - steps_back, *line);
			fputc_unlocked('\n', writer->out);
		}
	}
	return unwinder->end;
}
