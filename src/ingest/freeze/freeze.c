/* Inputs, events, threads, sites, stacks and tallies keep their indexes, since the profile starts empty. */
#include "image/own_code.h"
#include "ingest/freeze/freezer.h"
#include "isa/isa.h"
#include "unwind/unwind.h"

uint32_t freeze_input(struct profile *profile, const struct ingest_input *input)
{
	const struct recording *recording = input->recording;
	AUTO_VEC VEC(uint32_t) words = {0}, events = {0};
	bool has_stacks = false;
	VEC_EACH (word, &recording->command_line)
		VEC_PUSH(&words, profile_add(profile, TABLE_WORDS, word));
	VEC_EACH (event, &recording->events) {
		const struct perf_event_attr *attr = &event->attr;
		struct recorded_event row = {event->name,      attr->sample_period, attr->sample_type,
		                             attr->precise_ip, attr->freq,          attr->type == PERF_TYPE_SOFTWARE};
		VEC_PUSH(&events, profile_add(profile, TABLE_RECORDED_EVENTS, &row));
		has_stacks |= event_has_stacks(event);
	}
	struct profile_input row = {
		.order = input->order,
		.path = recording->path,
		.host_name = recording->host_name,
		.kernel_release = recording->kernel_release,
		.recorder_version = recording->recorder_version,
		.arch_name = recording->arch_name,
		.cpu_description = recording->cpu_description,
		.labels = recording->labels,
		.command_line = {words.items, words.count},
		.events = {events.items, events.count},
		.cpu_count = recording->cpu_count,
		.cache_line_size = recording->cache_line_size,
		.first_time = recording->first_time,
		.last_time = recording->last_time,
		.written_at = recording->written_at,
		.to_wall_clock = recording->to_wall_clock,
		.lost = recording->lost,
		.has_stacks = has_stacks,
		.has_heap = recording->heap.is_present,
		.is_arch_supported = recording->arch != ARCH_OTHER,
	};
	memcpy(row.cache_sizes, recording->heap.cache_sizes, sizeof(row.cache_sizes));
	return profile_add(profile, TABLE_INPUTS, &row);
}

static uint32_t site_location(struct ingest *ingest, const struct live_site *site, link_addr address, bool is_shown)
{
	const struct profile_wants *wants = &ingest->wants;
	struct live_location *location =
		ingest_location(ingest, (struct location_key){site->image, address, site->is_linked, site->is_kernel});
	location->wants_frames |= is_shown && (wants->stacks || wants->frames);
	location->wants_line |=
		is_shown && (wants->lines || (wants->layouts && attribution_is_typed(site->attribution)));
	return (uint32_t)table_index(&ingest->locations, location);
}

static uint32_t site_answer(struct freezer *freezer, const struct attribution *attribution)
{
	struct frozen_key key = {attribution, TABLE_ANSWERS};
	uint32_t id;
	return freezer_knows(freezer, key, &id)
	               ? id
	               : freezer_remember(freezer, key, freeze_attribution(freezer, attribution));
}

static void disassemble(const struct live_site *site, char *text, size_t size)
{
	const struct isa *isa = site->is_linked ? isa_for(image_arch(site->image)) : NULL;
	struct span code = isa ? image_bytes(site->image, site->charged) : (struct span){0};
	if (code.size)
		isa->format(code, site->charged, text, size);
}

static void freeze_site(struct freezer *freezer, const struct live_site *site)
{
	struct ingest *ingest = freezer->ingest;
	const struct ir_access *access = site->access;
	char instruction[160] = "";
	struct site row = {
		.charged = site_location(ingest, site, site->charged, true),
		.answer = site_answer(freezer, site->attribution),
		.folded = site_answer(freezer, site->folded),
		.is_precise = site->is_precise,
		.owner = site->owner,
		.explanation = site->explanation,
	};
	row.sampled = site->address.value == site->charged.value
	                      ? row.charged
	                      : site_location(ingest, site, site->address, ingest->wants.sampled_places);
	if (access)
		row.access = (struct site_access){
			true,         access->role == ACCESS_EXPLICIT, access->reads, access->writes, access->is_atomic,
			access->width};
	bool may_have_address = access ? row.access.is_explicit : site->is_precise;
	if (ingest->wants.addresses && site->is_linked && (may_have_address || attribution_is_typed(site->attribution)))
		row.own_line = own_source_line(site->image, site->charged);
	struct source_frame own;
	if (site->own_place.image && own_source_frame(site->own_place.image, site->own_place.address, &own))
		row.own_frame = (struct inlined_call){own.name, own.at};
	if (ingest->wants.disassembly) {
		disassemble(site, instruction, sizeof(instruction));
		row.instruction = instruction;
	}
	profile_add(freezer->profile, TABLE_SITES, &row);
}

void ingest_freeze(struct ingest *ingest, struct profile *profile)
{
	struct freezer freezer = {ingest, profile, TABLE_OF(struct frozen, key)};
	*profile = *ingest->described;
	*ingest->described = (struct profile){0};
	for (size_t id = 0; id < ingest->inputs.count; id++) {
		profile->inputs.items[id].cut_stack_size = ingest->inputs.items[id].cut_stack_size;
		profile->inputs.items[id].keeps_skid = ingest->keep_skid;
		profile->inputs.items[id].log_thinning = ingest->log_thinning;
	}
	VEC_EACH (event, &ingest->events)
		profile_add(profile, TABLE_EVENTS, &event->row);
	VEC_EACH (thread, &ingest->threads)
		profile_add(profile, TABLE_THREADS, thread);
	VEC_EACH (stack, &ingest->stacks)
		profile_add(profile, TABLE_STACKS, stack);
	VEC_RESERVE(&profile->sites, ingest->sites.count);
	VEC_EACH (site, &ingest->sites)
		freeze_site(&freezer, site);
	freeze_locations(&freezer);
	if (ingest->wants.outlines)
		freeze_outlines(&freezer);
	if (ingest->heap)
		freeze_heap(&freezer);
	freeze_log(&freezer);
	freeze_typedefs(&freezer);
	freeze_binary_ranks(&freezer);
	profile->tallies =
		(__typeof__(profile->tallies)){ingest->tallies.items, ingest->tallies.count, ingest->tallies.capacity};
	ingest->tallies = (__typeof__(ingest->tallies)){0};
	profile_keep_notices(profile, ingest->notices);
	table_free(&freezer.known);
}
