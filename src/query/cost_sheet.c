#include "query/cost_sheet.h"

#include "query/histogram.h"

#include <ctype.h>

struct cost_sheet cost_sheet_new(const char *path, enum cost_key key)
{
	struct cost_sheet sheet = {.key = key};
	sheet.path = intern_string(&sheet.names, path);
	return sheet;
}

void cost_sheet_free(struct cost_sheet *sheet)
{
	VEC_EACH (event, &sheet->events)
		table_free(&event->rows);
	VEC_FREE(&sheet->events);
	interner_free(&sheet->names);
}

void cost_sheet_add_event(struct cost_sheet *sheet, const char *name, bool is_nanoseconds, struct sample_counts total)
{
	VEC_PUSH(&sheet->events, (struct cost_event){intern_string(&sheet->names, name), is_nanoseconds, total,
	                                             TABLE_OF(struct cost_row, label)});
}

static const char *without_indexes(struct interner *names, const char *field)
{
	AUTO_FREE char *plain = string_copy(field);
	char *end = plain;
	for (; *field; field++)
		if (!isdigit((unsigned char)*field) || end == plain || end[-1] != '[')
			*end++ = *field;
	*end = '\0';
	return intern_string(names, plain);
}

/* Optimisers number their copies and parts of a function anew in each build. */
static const char *without_suffixes(struct interner *names, const char *symbol)
{
	static const char *const suffixes[] = {".cold",  ".isra.",   ".constprop.", ".part.",    ".lto_priv.",
	                                       ".llvm.", ".__part.", ".__uniq.",    " [clone .", " (.llvm."};
	AUTO_FREE char *plain = string_copy(symbol);
	for (size_t i = 0; i < COUNT_OF(suffixes) && *plain; i++) {
		char *suffix = strstr(plain + 1, suffixes[i]);
		if (suffix)
			*suffix = '\0';
	}
	return intern_string(names, plain);
}

static struct cost_label label_of(struct cost_sheet *sheet, const struct cost_names *names)
{
	const char *dso = names->dso ? names->dso : "[unknown]";
	if (sheet->key == COST_BY_DSO)
		return (struct cost_label){intern_string(&sheet->names, dso)};
	if (sheet->key == COST_BY_SYMBOL)
		return (struct cost_label){
			without_suffixes(&sheet->names, names->symbol ? names->symbol : "[unknown]")};
	bool has_field = sheet->key == COST_BY_FIELD && names->field && *names->field;
	return (struct cost_label){intern_string(&sheet->names, names->type ? names->type : "(unknown)"),
	                           has_field ? without_indexes(&sheet->names, names->field) : NULL};
}

void cost_sheet_add(struct cost_sheet *sheet, const struct cost_names *names, struct sample_counts counts)
{
	struct cost_label label = label_of(sheet, names);
	struct cost_row *row = table_add(&VEC_LAST(&sheet->events)->rows, &label, NULL);
	counts_add(&row->counts, counts);
}

void cost_sheet_add_profile(struct cost_sheet *sheet, const struct profile *profile)
{
	for (uint32_t index = 0; index < profile->events.count; index++) {
		const struct profile_event *event = &profile->events.items[index];
		struct tally_range tallies = event_tallies(profile, index);
		if (tallies.count)
			cost_sheet_add_event(sheet, event->name, event->period_is_nanoseconds, event->total);
		VEC_EACH (tally, &tallies) {
			const struct attribution *attribution = tally_attribution(profile, tally);
			struct place place = place_of_tally(profile, tally);
			struct cost_names names = {attribution ? attribution->name : NULL,
			                           attribution ? attribution->field : NULL,
			                           sheet->key == COST_BY_SYMBOL ? place_function_name(&place) : NULL,
			                           place_image_name(&place)};
			cost_sheet_add(sheet, &names, tally->counts);
		}
	}
}
