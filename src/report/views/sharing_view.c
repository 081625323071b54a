#include "report/views/sharing_view.h"

#include "base/memory_stream.h"
#include "report/data/csv.h"
#include "report/event_summary.h"
#include "report/text.h"
#include "types/short_name.h"

#include <inttypes.h>
#include <sys/param.h>

enum { USERS_SHOWN = 4, CALLERS_SHOWN = 8 };

static double share_of(const struct sharing *sharing, const struct sharing_finding *finding)
{
	return percent_of((double)finding->samples, (double)sharing->samples);
}

static const char *access_text(const struct sharing_use *use)
{
	return use->is_atomic ? "atomic" : use->reads && use->writes ? "read+write" : use->writes ? "write" : "read";
}

static const char *users_text(struct arena *arena, struct sharing_users users, size_t limit, bool with_names)
{
	struct memory_stream written;
	FILE *stream = memory_stream_open(&written);
	for (size_t i = 0; i < MIN(users.count, limit); i++) {
		const struct sharing_user *user = &users.items[i];
		fputs(i ? ", " : "", stream);
		fprintf(stream,
		        user->kind == USER_GOROUTINE ? "goroutine %x"
		        : user->kind == USER_CPU     ? "CPU %u"
		                                     : "%u",
		        user->id);
		if (with_names && user->comm)
			fprintf(stream, " (%s)", user->comm);
	}
	if (users.count > limit)
		fprintf(stream, " and %zu more", users.count - limit);
	AUTO_FREE char *text = memory_stream_close(&written);
	return arena_string(arena, text);
}

static const char *source_text(struct arena *arena, const struct sharing_use *use)
{
	const char *function = use->function ? use->function : "[unknown]";
	return use->line.file ? arena_format(arena, "%s:%u (%s)", basename(use->line.file), use->line.line, function)
	                      : function;
}

static const char *field_text(struct arena *arena, const struct sharing_finding *finding, const struct sharing_use *use)
{
	if (!use->field)
		return use->object;
	AUTO_FREE char *path = short_path_with_indexes(
		use->field, use->attribution->type ? use->attribution->type->language : LANGUAGE_CXX);
	AUTO_FREE char *object = short_name(use->object, SIZE_MAX);
	return strcmp(finding->objects, use->object) == 0 ? arena_string(arena, path)
	                                                  : arena_format(arena, "%s: %s", object, path);
}

static void write_uses(FILE *out, const struct sharing *sharing, const struct sharing_finding *finding,
                       struct arena *arena)
{
	size_t field_width = strlen("Field"), users_width = strlen("Threads");
	VEC_EACH (use, &finding->uses) {
		field_width = MAX(field_width, text_width(field_text(arena, finding, use)));
		users_width = MAX(users_width, text_width(users_text(arena, use->users, USERS_SHOWN, false)));
	}
	fprintf(out, "    Offset  Size  %-*s  Access      Samples%s  %-*s  Source\n", (int)field_width, "Field",
	        sharing->has_data_sources ? "     HITM" : "", (int)users_width, "Threads");
	VEC_EACH (use, &finding->uses) {
		fprintf(out, "    %6s  %4u  ", arena_format(arena, "+0x%x", use->offset), use->width);
		text_padded(out, field_text(arena, finding, use), field_width);
		fprintf(out, "  %-10s  %7" PRIu64, access_text(use), use->samples);
		if (sharing->has_data_sources)
			fprintf(out, "  %7" PRIu64, use->contended);
		text_line(out, "  %-*s  %s", (int)users_width, users_text(arena, use->users, USERS_SHOWN, false),
		          source_text(arena, use));
	}
}

static void write_finding(FILE *out, const struct sharing *sharing, const struct sharing_finding *finding, bool colour)
{
	AUTO_ARENA struct arena arena = {0};
	const struct sharing_use *first = finding->uses.items;
	fputc('\n', out);
	text_colour(out, colour, finding->kind == SHARING_FALSE ? COLOUR_RED : COLOUR_YELLOW);
	fprintf(out, "%6.2f%%  %s %s", share_of(sharing, finding),
	        finding->lock ? "lock" : sharing_kind_key(finding->kind), finding->lock ? "contention" : "sharing");
	text_colour(out, colour, COLOUR_PLAIN);
	text_printf(out, finding->lock ? " on %s" : " of %s", finding->lock ?: finding->fields);
	if (strcmp(finding->lock ?: finding->fields, finding->objects) != 0)
		text_printf(out, finding->lock ? ": %s" : " in %s", finding->objects);
	AUTO_FREE char *type = first->type_name ? short_name(first->type_name, SIZE_MAX) : NULL;
	if (type && !strstr(finding->objects, first->type_name))
		text_printf(out, " (%s)", type);
	fprintf(out, "\n    Cache line %#" PRIx64, finding->address.value);
	if (finding->line_count > 1)
		fprintf(out, ", the hottest of %" PRIu64 " like it", finding->line_count);
	text_line(out, "; used by %s", users_text(&arena, finding->users, USERS_SHOWN, true));
	fputc('\n', out);
	write_uses(out, sharing, finding, &arena);
	for (size_t i = 0; i < MIN(finding->callers.count, CALLERS_SHOWN); i++) {
		const struct lock_caller *caller = &finding->callers.items[i];
		fputs(i ? "" : "\n    Samples  Taken or released at\n", out);
		text_line(
			out, "    %7" PRIu64 "  %s", caller->samples,
			source_text(&arena, &(struct sharing_use){.function = caller->function, .line = caller->line}));
	}
	fputc('\n', out);
	text_line(out, "    Fix: %s", finding->fix);
}

static void write_text(FILE *out, const struct sharing *sharing, const struct sharing_view *view)
{
	size_t shown = 0;
	fprintf(out, "# Samples: %" PRIu64 ", of which %" PRIu64 " (%.1f%%) have a data address\n", sharing->samples,
	        sharing->addressed_samples, percent_of((double)sharing->addressed_samples, (double)sharing->samples));
	if (sharing->has_data_sources)
		fprintf(out, "# HITM: %" PRIu64 " samples found their line modified in another core\n",
		        sharing->contended);
	VEC_EACH (finding, &sharing->findings) {
		if (share_of(sharing, finding) >= view->percent_limit) {
			write_finding(out, sharing, finding, view->colour);
			shown++;
		}
	}
	if (shown < sharing->findings.count)
		fprintf(out, "\n%zu more below %g%% of the samples; --percent-limit=0 shows all.\n",
		        sharing->findings.count - shown, view->percent_limit);
	else if (!shown)
		fputs("\nNothing to report: no sampled cache line is written by one thread while another uses it.\n",
		      out);
}

static void add_users(struct json_object *parent, struct sharing_users users)
{
	struct json_object *list = json_add_array(parent, "threads");
	VEC_EACH (user, &users) {
		struct json_object *entry = json_add_object(list, NULL);
		json_add_if_known(entry, "tid", user->kind == USER_THREAD, user->id);
		json_add_text(entry, "comm", user->comm);
		json_add_if_known(entry, "cpu", user->kind == USER_CPU, user->id);
		json_add_if_known(entry, "goroutine", user->kind == USER_GOROUTINE, user->id);
	}
}

static void add_use(struct json_object *entry, const struct sharing *sharing, const struct sharing_use *use)
{
	json_add_unsigned(entry, "offset", use->offset);
	json_add_unsigned(entry, "size", use->width);
	json_add_text(entry, "object", use->object);
	json_add_text(entry, "type", use->type_name);
	json_add_text(entry, "field", use->field);
	json_add_text(entry, "access", access_text(use));
	json_add_unsigned(entry, "samples", use->samples);
	json_add_if_known(entry, "hitm", sharing->has_data_sources, use->contended);
	json_add_text(entry, "symbol", use->function);
	json_add_text(entry, "file", use->line.file);
	json_add_if_known(entry, "line", use->line.file, use->line.line);
	add_users(entry, use->users);
}

static void add_callers(struct json_object *parent, const struct sharing_finding *finding)
{
	struct json_object *list = json_add_array(parent, "callers");
	VEC_EACH (caller, &finding->callers) {
		struct json_object *entry = json_add_object(list, NULL);
		json_add_text(entry, "symbol", caller->function);
		json_add_text(entry, "file", caller->line.file);
		json_add_unsigned(entry, "line", caller->line.line);
		json_add_unsigned(entry, "samples", caller->samples);
	}
}

/* What JSON and CSV have in common. */
static void add_finding(struct json_object *entry, const struct sharing *sharing, const struct sharing_finding *finding)
{
	json_add_text(entry, "sharing", sharing_kind_key(finding->kind));
	json_add_number(entry, "percent", share_of(sharing, finding));
	json_add_unsigned(entry, "samples", finding->samples);
	json_add_if_known(entry, "hitm", sharing->has_data_sources, finding->contended);
	json_add_unsigned(entry, "pid", finding->pid);
	json_add_address(entry, "address", finding->address.value);
	json_add_unsigned(entry, "cache_lines", finding->line_count);
	json_add_text(entry, "objects", finding->objects);
	json_add_text(entry, "type", finding->uses.count ? finding->uses.items->type_name : NULL);
	json_add_text(entry, "fields", finding->fields);
	json_add_text(entry, "fix", finding->fix);
}

void sharing_add_json(struct json_object *document, const struct sharing *sharing, double percent_limit)
{
	json_add_unsigned(document, "samples", sharing->samples);
	json_add_unsigned(document, "addressed_samples", sharing->addressed_samples);
	json_add_if_known(document, "hitm", sharing->has_data_sources, sharing->contended);
	json_add_unsigned(document, "cache_line_size", sharing->line_size);
	struct json_object *findings = json_add_array(document, "findings");
	VEC_EACH (finding, &sharing->findings) {
		if (share_of(sharing, finding) < percent_limit)
			continue;
		struct json_object *entry = json_add_object(findings, NULL);
		add_finding(entry, sharing, finding);
		add_users(entry, finding->users);
		json_add_text(entry, "lock", finding->lock);
		add_callers(entry, finding);
		struct json_object *uses = json_add_array(entry, "uses");
		VEC_EACH (use, &finding->uses)
			add_use(json_add_object(uses, NULL), sharing, use);
	}
}

static void write_json(FILE *out, const struct sharing *sharing, const struct sharing_view *view)
{
	AUTO_JSON struct json_object *document = json_document("sharing");
	profile_mark_json(document, sharing->profile);
	sharing_add_json(document, sharing, view->percent_limit);
	json_write(out, document);
}

static void write_csv_row(struct csv *csv, const struct sharing *sharing, const struct sharing_finding *finding,
                          void (*write_cells)(struct csv *, struct json_object *))
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_JSON struct json_object *row = json_record();
	const char *sources = "";
	VEC_EACH (use, &finding->uses) {
		const char *source = source_text(&arena, use);
		if (!strstr(sources, source))
			sources = arena_format(&arena, "%s%s%s", sources, *sources ? ", " : "", source);
	}
	add_finding(row, sharing, finding);
	json_add_text(row, "threads", users_text(&arena, finding->users, SIZE_MAX, false));
	json_add_text(row, "sources", sources);
	json_add_text(row, "lock", finding->lock);
	write_cells(csv, row);
	csv_end_row(csv);
}

static void write_csv(FILE *out, const struct sharing *sharing, const struct sharing_view *view)
{
	struct csv csv = {out};
	write_csv_row(&csv, sharing, &(struct sharing_finding){0}, csv_keys_of);
	VEC_EACH (finding, &sharing->findings)
		if (share_of(sharing, finding) >= view->percent_limit)
			write_csv_row(&csv, sharing, finding, csv_values_of);
}

void sharing_write(FILE *out, const struct sharing *sharing, const struct sharing_view *view)
{
	(view->format == FORMAT_JSON  ? write_json
	 : view->format == FORMAT_CSV ? write_csv
	                              : write_text)(out, sharing, view);
}
