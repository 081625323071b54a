#include "profile/place.h"

#include "base/hash.h"

struct place place_of_tally(const struct profile *profile, const struct tally *tally)
{
	const struct site *site = &profile->sites.items[tally->site];
	struct place place = {tally, site->image, site->symbol, site->charged, site->is_kernel, site->is_linked};
	if (site->charged.value != site->address.value)
		place.symbol = image_function_symbol(site->image, site->charged);
	return place;
}

struct place place_of_frame(const struct profile *profile, const struct tally *tally, const struct stack_frame *frame)
{
	const struct stack_function *function = &profile->stacks.functions.items[frame->function];
	return (struct place){
		.tally = tally,
		.image = function->image,
		.symbol = frame->symbol,
		.address = frame->address,
		.is_kernel = function->is_kernel,
		.is_linked = frame->is_linked,
		.frame = frame,
		.inlined_name = function->is_inlined ? function->name : NULL,
	};
}

const char *place_function_name(const struct place *place)
{
	if (place->inlined_name)
		return place->inlined_name;
	return place->symbol ? image_symbol_label(place->image, place->symbol) : NULL;
}

const char *place_image_name(const struct place *place)
{
	return place->image ? image_name(place->image) : "[unknown]";
}

struct source_line place_source_line(const struct place *place)
{
	if (place->frame && place->frame->line.file)
		return place->frame->line;
	struct debuginfo *debuginfo = place->is_linked ? image_debuginfo(place->image) : NULL;
	return debuginfo ? debuginfo_line_at(debuginfo, place->address) : (struct source_line){0};
}

uint64_t attribution_type_key(const struct attribution *attribution)
{
	bool is_record = attribution->kind == ATTRIBUTION_FIELD || attribution->kind == ATTRIBUTION_NO_FIELD;
	return hash_mix(hash_string(attribution->name), is_record ? type_identity(attribution->type) : 0);
}

static int by_name(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

struct name_list name_list_of(struct arena *arena, const char *const *names, size_t count)
{
	if (!count)
		return (struct name_list){0};
	const char **sorted = arena_copy(arena, names, count, sizeof(*names));
	qsort(sorted, count, sizeof(*sorted), by_name);
	return (struct name_list){sorted, count};
}

static bool is_listed(struct name_list list, const char *name)
{
	return name && bsearch(&name, list.items, list.count, sizeof(*list.items), by_name);
}

bool place_passes(const struct profile *profile, const struct place_filter *filter, const struct place *place)
{
	if (filter->comms.count && !is_listed(filter->comms, profile->threads.items[place->tally->thread].comm))
		return false;
	if (filter->dsos.count && !is_listed(filter->dsos, place_image_name(place)) &&
	    !(place->image && is_listed(filter->dsos, image_path(place->image))))
		return false;
	return !filter->symbols.count || is_listed(filter->symbols, place_function_name(place)) ||
	       (place->symbol && !place->inlined_name && is_listed(filter->symbols, place->symbol->name));
}
