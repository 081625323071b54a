#include "ingest/site_index.h"

#include "base/compare_text.h"
#include "base/sort.h"
#include "debuginfo/variables.h"
#include "ingest/kept_answers.h"
#include "ingest/sampled_calls.h"
#include "typeflow/typeflow.h"

#include <sys/param.h>

/* Offsets past this stay folded onto the array's first element, so that sites cannot grow with the samples. */
enum { EXACT_OFFSET_LIMIT = 1 << 16 };

typedef VEC(struct resolved_spot) spot_list;

struct naming {
	struct resolved_spot *spots;
	VEC(size_t) starts; /* Of each image's spots, and their end. */
};

struct site_index *site_index_new(unsigned worker_count)
{
	struct site_index *index = memory_zeroed(1, sizeof(*index));
	index->spots = TABLE_OF(struct spot_entry, spot);
	index->sites = TABLE_OF(struct site_entry, refinement);
	while (index->arenas.count < worker_count)
		VEC_PUSH(&index->arenas, (struct arena){0});
	return index;
}

void site_index_free(struct site_index *index)
{
	sampled_calls_free(index->calls);
	kept_answers_free(index->kept);
	table_free(&index->spots);
	table_free(&index->sites);
	VEC_FREE(&index->generals);
	VEC_EACH (arena, &index->arenas)
		arena_free(arena);
	VEC_FREE(&index->arenas);
	free(index);
}

void site_index_add_spot(struct site_index *index, const struct spot *spot)
{
	table_add(&index->spots, spot, NULL);
}

uint32_t site_index_general(const struct site_index *index, const struct spot *spot)
{
	const struct spot_entry *entry = table_find(&index->spots, spot);
	return entry ? entry->general : NO_SITE;
}

static int compare_spots(const void *left, const void *right)
{
	const struct resolved_spot *a = left, *b = right;
	int order = COMPARE(a->image_rank, b->image_rank) ?: COMPARE(a->spot.offset, b->spot.offset);
	return order ?: COMPARE(a->spot.state, b->spot.state);
}

/* Each part is capped, and the offset then dropped, so that the key never contradicts compare_spots(). */
static uint64_t key_of_spot(const void *item)
{
	enum { OFFSET_BITS = 40, LAST_RANK = (1 << 24) - 1 };
	const struct resolved_spot *resolved = item;
	if (resolved->image_rank >= LAST_RANK)
		return UINT64_MAX;
	return (uint64_t)resolved->image_rank << OFFSET_BITS |
	       MIN(resolved->spot.offset, ((uint64_t)1 << OFFSET_BITS) - 1);
}

static spot_list sorted_spots(const struct ingest *ingest)
{
	const struct table *ranks = &ingest->mapped_images;
	spot_list spots = {0};
	VEC_RESERVE(&spots, ingest->index->spots.count - ingest->index->resolved_count);
	for (size_t i = ingest->index->resolved_count; i < ingest->index->spots.count; i++) {
		struct spot spot = ((const struct spot_entry *)table_at(&ingest->index->spots, i))->spot;
		struct mapped_image key = {spot.image};
		const struct mapped_image *rank = table_find(ranks, &key);
		VEC_PUSH(&spots, (struct resolved_spot){spot, (uint32_t)i,
		                                        rank ? (uint32_t)table_index(ranks, rank) : UINT32_MAX});
	}
	VEC_SORT_BY_KEY(&spots, key_of_spot, compare_spots);
	return spots;
}

static struct live_site name_spot(struct spot spot)
{
	struct live_site site = {.image = spot.image,
	                         .is_kernel = spot.state & SPOT_IS_KERNEL,
	                         .is_precise = spot.state & SPOT_IS_PRECISE};
	site.is_linked = spot.image && image_code_address(spot.image, (file_offset){spot.offset}, &site.address);
	if (site.is_linked)
		site.symbol = image_function_symbol(spot.image, site.address);
	else
		site.address.value = spot.offset;
	site.charged = site.address;
	return site;
}

static void name_spots_of_image(void *context, size_t image, unsigned worker)
{
	const struct naming *naming = context;
	(void)worker;
	for (size_t i = naming->starts.items[image]; i < naming->starts.items[image + 1]; i++)
		naming->spots[i].site = name_spot(naming->spots[i].spot);
}

static void name_spots(const spot_list *spots, const struct workers *workers)
{
	struct naming naming = {spots->items};
	for (size_t i = 0; i < spots->count; i++)
		if (!i || spots->items[i].spot.image != spots->items[i - 1].spot.image)
			VEC_PUSH(&naming.starts, i);
	VEC_PUSH(&naming.starts, spots->count);
	workers_run(workers, "Reading symbols", naming.starts.count - 1, name_spots_of_image, &naming);
	VEC_FREE(&naming.starts);
}

static bool is_same_place(const struct live_site *a, const struct live_site *b)
{
	return a->image == b->image && a->address.value == b->address.value && a->is_linked == b->is_linked;
}

/* Most flags make no difference, so spots at one address mostly share a site. They come one after another. */
static uint32_t add_general(struct site_index *index, const struct live_site *site)
{
	for (size_t i = index->generals.count; i-- && is_same_place(&index->generals.items[i], site);) {
		const struct live_site *other = &index->generals.items[i];
		if (other->charged.value == site->charged.value && other->attribution == site->attribution &&
		    other->access == site->access && other->intact_registers == site->intact_registers &&
		    other->is_precise == site->is_precise && other->is_kernel == site->is_kernel &&
		    other->owner == site->owner && other->open == site->open)
			return (uint32_t)i;
	}
	VEC_PUSH(&index->generals, *site);
	return (uint32_t)index->generals.count - 1;
}

static void prepare_for_callers(struct ingest *ingest, const spot_list *spots, const struct workers *workers)
{
	if (!ingest->index->calls)
		ingest->index->calls = sampled_calls_new(ingest->typeflow, workers->count);
	const struct image *last = NULL;
	VEC_EACH (resolved, spots) {
		if (!resolved->site.is_linked || resolved->site.image == last)
			continue;
		sampled_calls_add_image(ingest->index->calls, resolved->site.image);
		kept_answers_note_sampled(ingest->index->kept, resolved->site.image);
		last = resolved->site.image;
	}
}

void site_index_resolve(struct ingest *ingest, const struct workers *workers)
{
	AUTO_VEC spot_list spots = sorted_spots(ingest);
	name_spots(&spots, workers);
	ingest->index->workers = workers;
	ingest->index->resolved_count = ingest->index->spots.count;
	if (ingest->wants.types)
		prepare_for_callers(ingest, &spots, workers);
	if (ingest->wants.instructions)
		analyse_spots(ingest, spots.items, spots.count, workers);
	kept_answers_note_end(ingest->index->kept);
	VEC_RESERVE(&ingest->index->generals, spots.count);
	VEC_EACH (resolved, &spots) {
		struct spot_entry *entry = table_at(&ingest->index->spots, resolved->entry);
		entry->general = add_general(ingest->index, &resolved->site);
	}
}

static bool register_value(const struct registers *registers, uint8_t number, uint64_t *value)
{
	bool is_known = number < GENERAL_REGISTER_LIMIT && (registers->known >> number & 1);
	*value = is_known ? registers->values[number] : 0;
	return is_known || number == IR_NO_REGISTER;
}

/* Thread-local and per-CPU addresses count from a base that is never sampled. */
static bool evaluate_address(const struct ir_sum *sum, const struct registers *registers, uint64_t load_bias,
                             runtime_addr *address)
{
	uint64_t base, index;
	if (sum->space != IR_SPACE_FLAT || !register_value(registers, sum->base, &base) ||
	    !register_value(registers, sum->index, &index))
		return false;
	/* The IR does not say whether a narrow index has a sign, which matters only when its top bit is set. */
	if (sum->narrow_index && (index = (uint32_t)index) > INT32_MAX)
		return false;
	address->value =
		base + index * (uint64_t)sum->scale + (uint64_t)sum->constant + (sum->pc_relative ? load_bias : 0);
	return true;
}

/* What one sample says of its site's access. `access.registers` points at `registers`. */
struct sampled_state {
	struct sampled_access access;
	struct registers registers;
};

static void read_sampled_state(const struct live_site *site, const struct located_sample *located,
                               struct sampled_state *state)
{
	const struct sample *sample = located->sample;
	struct sampled_access *access = &state->access;
	uint64_t load_bias = sample->ip.value - site->address.value;
	*access = (struct sampled_access){0};
	if (site->access) {
		sample_registers(sample_own_registers(sample), located->recording->arch, &state->registers);
		state->registers.known &= site->intact_registers;
		access->has_address =
			evaluate_address(&site->access->address, &state->registers, load_bias, &access->address);
		/* Registers from later count only where they still give the address that the hardware saw. */
		bool are_sound = access->has_address && sample->address.value
		                         ? access->address.value == sample->address.value
		                         : sample_register_timing(sample) != REGISTERS_LATER;
		if (!are_sound) {
			state->registers.known = 0;
			access->has_address = evaluate_address(&site->access->address, &state->registers, load_bias,
			                                       &access->address);
		}
		access->registers = state->registers.known ? &state->registers : NULL;
	}
	if (sample->address.value) {
		access->has_address = true;
		access->address = sample->address;
	}
	access->link_address.value = access->address.value - load_bias;
	access->has_link_address = access->has_address && site->is_linked &&
	                           image_region(site->image, access->link_address) != REGION_NONE;
}

bool site_data_address(const struct live_site *site, const struct located_sample *located, runtime_addr *address)
{
	struct sampled_state state;
	read_sampled_state(site, located, &state);
	*address = state.access.address;
	return state.access.has_address;
}

uint32_t site_goroutine(const struct live_site *site, const struct located_sample *located)
{
	if (!site->goroutine_register)
		return 0;
	struct registers registers;
	sample_registers(sample_own_registers(located->sample), located->recording->arch, &registers);
	return registers.known >> site->goroutine_register & 1 ? (uint32_t)registers.values[site->goroutine_register]
	                                                       : 0;
}

static bool address_in_global(const struct live_site *site, link_addr data, uint64_t *address)
{
	struct debuginfo *debuginfo = image_debuginfo(site->image);
	const struct global *global =
		debuginfo ? debuginfo_global_at(debuginfo, site->charged, STORAGE_STATIC, data.value) : NULL;
	if (!global)
		return false;
	const struct type *type = type_resolve(global->type);
	*address = data.value;
	if (type->size && type->size <= EXACT_OFFSET_LIMIT)
		return true;
	struct field_path path;
	if (!field_find(type, data.value - global->address, &(struct field_hint){0}, &path))
		return false;
	*address = global->address + path.folded_offset;
	return true;
}

static struct refinement refine_by_registers(const struct live_site *site, uint32_t general,
                                             const struct located_sample *located)
{
	bool may_be_exact = site->attribution->exact.kind != EXACT_NONE;
	if (!site->access || (!may_be_exact && site->attribution->kind != ATTRIBUTION_UNKNOWN))
		return (struct refinement){REFINED_NOT, general};
	struct sampled_state state;
	uint64_t value;
	read_sampled_state(site, located, &state);
	if (may_be_exact && attribution_exact_offset(site->attribution, &state.access, &value) &&
	    value < EXACT_OFFSET_LIMIT)
		return (struct refinement){REFINED_TO_OFFSET, general, value};
	if (!may_be_exact && state.access.has_link_address &&
	    address_in_global(site, state.access.link_address, &value))
		return (struct refinement){REFINED_TO_GLOBAL, general, value};
	return (struct refinement){REFINED_NOT, general};
}

struct refinement site_index_refine(const struct ingest *ingest, const struct spot *spot,
                                    const struct located_sample *located)
{
	uint32_t general = site_index_general(ingest->index, spot);
	if (general == NO_SITE || !ingest->wants.types)
		return (struct refinement){REFINED_NOT, general};
	const struct live_site *site = &ingest->index->generals.items[general];
	struct refinement refinement = refine_by_registers(site, general, located);
	if (site->open && (refinement.kind != REFINED_TO_GLOBAL || ingest->wants.owners))
		refinement.calls = sampled_calls_note(ingest->index->calls, located);
	return refinement;
}

static struct live_site refined_site(struct ingest *ingest, const struct refinement *refinement)
{
	struct live_site site = ingest->index->generals.items[refinement->general];
	site.folded = site.attribution;
	if (refinement->kind == REFINED_NOT)
		return site;
	struct attribution *refined = ARENA_NEW(ingest->index->arenas.items, struct attribution, 1);
	if (refinement->kind == REFINED_TO_OFFSET) {
		*refined = typeflow_at_offset(ingest->typeflow, site.attribution, refinement->value);
	} else {
		*refined = typeflow_at_address(ingest->typeflow, site.attribution, site.image, site.charged,
		                               (link_addr){refinement->value});
		site.folded = refined;
	}
	site.attribution = refined;
	return site;
}

uint32_t site_index_add_site(struct site_index *index, const struct refinement *refinement)
{
	return (uint32_t)table_index(&index->sites, table_add(&index->sites, refinement, NULL));
}

/* A site before those that are alike are made one. */
struct draft {
	struct site_entry *entry;
	const struct live_site *site;
};

static int compare_answers(const struct attribution *a, const struct attribution *b)
{
	if (a == b)
		return 0;
	int order = COMPARE(a->kind, b->kind) ?: compare_texts(a->name, b->name) ?: COMPARE(a->offset, b->offset);
	order = order ?: compare_texts(a->field, b->field) ?: COMPARE(a->evidence, b->evidence);
	order = order ?: compare_texts(a->variable, b->variable) ?: compare_texts(a->scope, b->scope);
	order = order ?: COMPARE(a->is_indexed, b->is_indexed);
	return order ?: COMPARE(a->type ? type_identity(a->type) : 0, b->type ? type_identity(b->type) : 0);
}

static int compare_own_places(struct own_place a, struct own_place b)
{
	return compare_texts(a.image ? image_path(a.image) : NULL, b.image ? image_path(b.image) : NULL)
	               ?: COMPARE(a.address.value, b.address.value);
}

/* The key of the calls differs from run to run, so what they led to stands for it. */
static int compare_drafts(const void *left, const void *right)
{
	const struct refinement *a = &((const struct draft *)left)->entry->refinement,
				*b = &((const struct draft *)right)->entry->refinement;
	const struct live_site *x = ((const struct draft *)left)->site, *y = ((const struct draft *)right)->site;
	return COMPARE(a->general, b->general) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->value, b->value) ?:
	       compare_answers(x->attribution, y->attribution) ?: compare_texts(x->owner, y->owner) ?:
	       compare_own_places(x->own_place, y->own_place) ?: compare_texts(x->explanation, y->explanation);
}

static uint64_t key_of_draft(const void *draft)
{
	return ((const struct draft *)draft)->entry->refinement.general;
}

void site_index_finish(struct ingest *ingest)
{
	struct site_index *index = ingest->index;
	size_t first = index->finished_count, count = index->sites.count - first;
	index->finished_count = index->sites.count;
	AUTO_FREE struct live_site *sites = memory_resize(NULL, count, sizeof(*sites));
	AUTO_FREE struct draft *drafts = memory_resize(NULL, count, sizeof(*drafts));
	AUTO_VEC VEC(struct site_in_calls) in_calls = {0};
	for (size_t i = 0; i < count; i++) {
		drafts[i] = (struct draft){table_at(&index->sites, first + i), &sites[i]};
		const struct refinement *refinement = &drafts[i].entry->refinement;
		sites[i] = refined_site(ingest, refinement);
		if (refinement->calls)
			VEC_PUSH(&in_calls,
			         (struct site_in_calls){&sites[i], refinement->calls, refinement->kind != REFINED_NOT});
	}
	if (index->calls)
		sampled_calls_follow(index->calls, in_calls.items, in_calls.count, index->workers);
	sort_by_key(drafts, count, sizeof(*drafts), key_of_draft, compare_drafts);
	VEC_RESERVE(&ingest->sites, count);
	for (size_t i = 0; i < count; i++) {
		if (!i || !in_calls.count || compare_drafts(&drafts[i - 1], &drafts[i]) != 0)
			VEC_PUSH(&ingest->sites, *drafts[i].site);
		drafts[i].entry->site = (uint32_t)ingest->sites.count - 1;
	}
	VEC_EACH (tally, &ingest->tallies)
		tally->site = ((const struct site_entry *)table_at(&index->sites, tally->site))->site;
}

const struct live_site *ingest_site_of(const struct ingest *ingest, const struct located_sample *located)
{
	struct spot spot = spot_of(ingest, located);
	struct refinement refinement = site_index_refine(ingest, &spot, located);
	const struct site_entry *entry = table_find(&ingest->index->sites, &refinement);
	return entry ? &ingest->sites.items[entry->site] : NULL;
}
