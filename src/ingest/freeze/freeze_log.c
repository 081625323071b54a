/* The log of single samples, with the globals that several threads may share. */
#include "debuginfo/variables.h"
#include "ingest/freeze/freezer.h"

struct process_key {
	uint32_t input, pid;
};

struct process_threads {
	struct process_key key;
	uint32_t first_tid;
	bool has_several;
};

struct found_global {
	struct {
		struct image *image;
		link_addr address;
	} key;
	uint32_t id, offset;
};

static struct table find_processes(const struct ingest *ingest)
{
	struct table processes = TABLE_OF(struct process_threads, key);
	VEC_EACH (thread, &ingest->threads) {
		bool is_new;
		struct process_threads *process =
			table_add(&processes, &(struct process_key){thread->input, thread->pid}, &is_new);
		process->first_tid = is_new ? thread->tid : process->first_tid;
		process->has_several |= process->first_tid != thread->tid;
	}
	return processes;
}

static void find_global(struct freezer *freezer, const struct live_site *site, struct found_global *found)
{
	link_addr address = found->key.address;
	struct debuginfo *debuginfo = image_debuginfo(site->image);
	const struct global *global =
		debuginfo ? debuginfo_global_at(debuginfo, site->charged, STORAGE_STATIC, address.value) : NULL;
	const struct symbol *symbol = global ? NULL : image_data_symbol(site->image, address);
	uint64_t offset = address.value - (global ? global->address : symbol ? symbol->range.start.value : 0);
	struct frozen_key known = {offset > UINT32_MAX ? NULL : global ? (const void *)global : symbol, TABLE_GLOBALS};
	if (!freezer_knows(freezer, known, &found->id)) {
		struct accessed_global row = {global ? global->name : image_symbol_label(site->image, symbol),
		                              global ? freeze_type(freezer, type_resolve(global->type)) : NO_ID};
		found->id = freezer_remember(freezer, known, profile_add(freezer->profile, TABLE_GLOBALS, &row));
	}
	found->offset = found->id == NO_ID ? 0 : (uint32_t)offset;
}

/* Finding a global can mean indexing every unit, so it is done only where it could be shared. */
static bool may_be_shared_global(const struct ingest *ingest, const struct table *processes,
                                 const struct live_logged_sample *sample)
{
	const struct tally *tally = &ingest->tallies.items[sample->row.tally];
	const struct live_site *site = &ingest->sites.items[tally->site];
	if (!sample->row.has_address || !site->is_linked ||
	    image_region(site->image, sample->link_address) == REGION_NONE)
		return false;
	const struct process_threads *process = table_find(
		processes, &(struct process_key){sample->row.input, ingest->threads.items[tally->thread].pid});
	return site->is_kernel || sample->row.physical_address || process->has_several;
}

void freeze_log(struct freezer *freezer)
{
	struct ingest *ingest = freezer->ingest;
	AUTO_TABLE struct table processes = find_processes(ingest), globals = TABLE_OF(struct found_global, key);
	VEC_RESERVE(&freezer->profile->log, ingest->log.count);
	VEC_EACH (sample, &ingest->log) {
		if (may_be_shared_global(ingest, &processes, sample)) {
			const struct live_site *site =
				&ingest->sites.items[ingest->tallies.items[sample->row.tally].site];
			bool is_new;
			struct found_global *found = table_add(
				&globals, &(struct found_global){{site->image, sample->link_address}}, &is_new);
			if (is_new)
				find_global(freezer, site, found);
			sample->row.global = found->id;
			sample->row.global_offset = found->offset;
		}
		VEC_PUSH(&freezer->profile->log, sample->row);
	}
	VEC_FREE(&ingest->log);
}
