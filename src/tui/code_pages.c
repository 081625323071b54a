/* Functions, the tree of their calls, and one function's instructions. */
#include "base/hash.h"
#include "ingest/listing.h"
#include "query/chains.h"
#include "query/flame_tree.h"
#include "query/hot_code.h"
#include "query/type_names.h"
#include "report/source_text.h"
#include "tui/page.h"

#include <inttypes.h>
#include <sys/param.h>

enum { CHAINS_SHOWN = 8, CHAIN_DEPTH = 6, CALLER_NAME_ROOM = 32, BINARY_WIDTH = 17 };

/* The tree opens along the calls with so much of the samples, and leaves out those with less than the second. */
static const double least_open_percent = 20, least_call_percent = 0.01;

void page_add_callers(const struct page_request *request, struct page *page, const struct slice *slice,
                      struct sample_counts whole)
{
	const struct stacks *stacks = &slice->selected->stacks;
	if (!slice->selected->has_callers) {
		page_add(page, STYLE_DIM, "%18sNot recorded: use --call-graph dwarf, or -g", "");
		return;
	}
	AUTO_CHAINS struct chain_set chains = {stacks, .depth_limit = CHAIN_DEPTH};
	VEC_EACH (tally, &slice->tallies)
		chains_add(&chains, tally, NULL);
	chains_sort_hottest_first(&chains);
	for (size_t i = 0; i < MIN(chains.found.count, CHAINS_SHOWN); i++) {
		const struct found_chain *chain = &chains.found.items[i];
		const char *text = "";
		VEC_EACH (function, &chain->nodes)
			text = arena_format(
				&page->arena, "%s%s%s", text, *text ? " < " : "",
				page_short_name(page, stacks->functions.items[*function].name, CALLER_NAME_ROOM));
		struct place place = place_of_tally(slice->selected, chain->first_tally);
		size_t room = page_room(request, 0);
		const char *cut = strlen(text) > room ? memrchr(text, ' ', room + 1) : NULL;
		int length = (int)(cut ? (size_t)(cut - text) : strlen(text));
		struct page_row *row = page_add_share(page, counts_percent(chain->counts, whole), "%.*s", length, text);
		row->matches = text;
		row->id = hash_mix(hash_string(text), page->rows.count);
		row->opens = row->code = page_code_subject(&place);
		if (cut)
			page_add_wrapped(request, page, STYLE_PLAIN, "%19s%s", "", cut);
	}
}

static void add_callers_of_row(const struct page_request *request, struct page *page, const struct histogram *histogram,
                               uint32_t row)
{
	struct slice own = *histogram->slice;
	AUTO_VEC VEC(struct tally) tallies = {0};
	for (size_t i = 0; i < own.tallies.count; i++)
		if (histogram->row_of_tally[i] == row)
			VEC_PUSH(&tallies, own.tallies.items[i]);
	own.tallies = (struct tally_range){tallies.items, tallies.count};
	size_t first = page->rows.count;
	page_add_callers(request, page, &own, histogram->total);
	for (struct page_row *added = &page->rows.items[first]; added <= VEC_LAST(&page->rows); added++) {
		added->style = STYLE_DIM;
		added->matches = page->rows.items[first - 1].text;
	}
}

void page_of_functions(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples =
		page_samples(request, (struct profile_wants){.stacks = request->toggled->count > 0});
	AUTO_HISTOGRAM struct histogram histogram =
		histogram_build(&samples.slice, &(struct histogram_options){sort_keys_of("sym")});
	histogram_order(&histogram, false, 0);
	page->heading = "    Self          Binary            Function";
	VEC_EACH (index, &histogram.shown) {
		const struct histogram_row *group = histogram_row(&histogram, *index);
		const struct histogram_cell *cell = histogram_cell(&histogram, group, 0);
		const char *binary = place_binary_name(&cell->place), *name = place_function_name(&cell->place);
		struct page_row *row = page_add_share(
			page, counts_percent(group->self, histogram.total), "%-*.*s %s", BINARY_WIDTH, BINARY_WIDTH,
			binary, name ? page_short_name(page, name, page_room(request, BINARY_WIDTH + 1)) : cell->label);
		row->id = hash_mix(hash_mix(hash_string(cell->label), hash_string(binary)),
		                   cell->place.location->address.value - place_offset(&cell->place));
		row->matches = name;
		row->code = page_code_subject(&cell->place);
		row->code.address = 0;
		row->opens = row->code;
		row->binary = place_binary(&cell->place);
		row->expands = true;
		if (page_is_toggled(request, row->id))
			add_callers_of_row(request, page, &histogram, *index);
	}
}

struct call_listing {
	const struct page_request *request;
	struct page *page;
	const struct flame_tree *tree;
	uint32_t *order;        /* The nodes by parent, and then the hottest first. */
	uint32_t *first_child;  /* For each node, where its children start in `order`; or 0. */
	struct table functions; /* Of struct named_function. */
	bool *leads_to_sought;  /* For each node. */
};

struct named_function {
	uint64_t name;
	const struct function *function;
};

static const struct flame_node *node_at(const struct flame_tree *tree, uint32_t index)
{
	return table_at(&tree->nodes, index);
}

static int compare_nodes(const void *left, const void *right, void *tree)
{
	const struct flame_node *a = node_at(tree, *(const uint32_t *)left),
				*b = node_at(tree, *(const uint32_t *)right);
	int order = COMPARE(a->key.parent + 1, b->key.parent + 1) ?: counts_compare_falling(a->counts, b->counts);
	return order ?: COMPARE(a, b);
}

struct waiting_node {
	uint32_t node, depth;
	uint64_t id;
};

/* Returns whether its children are shown. */
static bool add_call(struct call_listing *listing, struct waiting_node call)
{
	const struct flame_node *node = node_at(listing->tree, call.node);
	const char *name = interned_bytes(&listing->tree->names, node->key.name, NULL);
	double percent = counts_percent(node->counts, node_at(listing->tree, 0)->counts);
	bool has_children = listing->first_child[call.node];
	bool starts_open = percent >= least_open_percent || listing->leads_to_sought[call.node];
	bool is_open = has_children && starts_open != page_is_toggled(listing->request, call.id);
	struct page_row *row =
		page_add_share(listing->page, percent, "%*s%c %s%s", (int)call.depth, "",
	                       !has_children ? ' '
	                       : is_open     ? '-'
	                                     : '+',
	                       page_short_name(listing->page, name, page_room(listing->request, call.depth + 2)),
	                       node->key.kind == FLAME_INLINED ? " (inlined)"
	                       : node->key.kind == FLAME_FIELD ? " (data)"
	                                                       : "");
	const struct named_function *named = table_find(&listing->functions, &(uint64_t){hash_string(name)});
	row->id = call.id;
	row->expands = has_children;
	row->matches = arena_string(&listing->page->arena, name);
	if (named && node->key.kind != FLAME_FIELD) {
		row->binary = profile_binary(listing->request->profile, named->function->binary);
		row->code = (struct subject){PAGE_CODE, named->function->label, .binary = row->binary->key,
		                             .function = named->function->start.value};
	}
	return is_open;
}

static void list_calls(struct call_listing *listing)
{
	const struct flame_tree *tree = listing->tree;
	AUTO_VEC VEC(struct waiting_node) pending = {0};
	VEC_PUSH(&pending, (struct waiting_node){.id = 1});
	while (pending.count) {
		struct waiting_node call = pending.items[--pending.count];
		if (!add_call(listing, call))
			continue;
		uint32_t first = listing->first_child[call.node], end = first;
		while (end < tree->nodes.count && node_at(tree, listing->order[end])->key.parent == call.node)
			end++;
		while (end-- > first) {
			const struct flame_node *child = node_at(tree, listing->order[end]);
			uint64_t name = hash_string(interned_bytes(&tree->names, child->key.name, NULL));
			if (counts_percent(child->counts, node_at(tree, 0)->counts) >= least_call_percent)
				VEC_PUSH(&pending, (struct waiting_node){listing->order[end], call.depth + 1,
				                                         hash_mix(call.id, name + child->key.kind)});
		}
	}
}

static bool *find_ways_to(const struct flame_tree *tree, const char *sought)
{
	bool *leads = memory_zeroed(tree->nodes.count, sizeof(*leads));
	for (uint32_t i = (uint32_t)tree->nodes.count; *sought && --i;) {
		const struct flame_key *key = &node_at(tree, i)->key;
		leads[key->parent] |= leads[i] || strcasestr(interned_bytes(&tree->names, key->name, NULL), sought);
	}
	return leads;
}

void page_of_calls(const struct page_request *request, struct page *page)
{
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){.stacks = true});
	if (!samples.slice.total.samples)
		return;
	AUTO_FLAME_TREE struct flame_tree tree = flame_tree_build(&samples.slice);
	AUTO_FREE uint32_t *order = memory_zeroed(tree.nodes.count, sizeof(*order));
	AUTO_FREE uint32_t *first_child = memory_zeroed(tree.nodes.count, sizeof(*first_child));
	AUTO_FREE bool *leads_to_sought = find_ways_to(&tree, request->sought);
	struct call_listing listing = {
		request, page, &tree, order, first_child, TABLE_OF(struct named_function, name), leads_to_sought};
	for (uint32_t i = 0; i < tree.nodes.count; i++)
		order[i] = i;
	qsort_r(order, tree.nodes.count, sizeof(*order), compare_nodes, &tree);
	for (uint32_t i = (uint32_t)tree.nodes.count; --i;)
		first_child[node_at(&tree, order[i])->key.parent] = i;
	VEC_EACH (function, &request->profile->functions)
		if (function->whole == NO_ID)
			((struct named_function *)table_add(&listing.functions,
			                                    &(uint64_t){hash_string(function->label)}, NULL))
				->function = function;
	page->heading = samples.selected->has_callers
	                        ? "   Total          Calls, down to the data"
	                        : "   Total          By binary: record with --call-graph dwarf for calls";
	list_calls(&listing);
	table_free(&listing.functions);
}

struct code_listing {
	struct page *page;
	const struct hot_function *function;
	struct table answers; /* Of struct sampled_answer. */
	struct source_texts texts;
	struct source_line last_line;
	struct sample_counts most;
};

/* That of an instruction's hottest tally, which its callers or registers may have made better than the code's own. */
struct sampled_answer {
	uint64_t address;
	const struct tally *tally;
	struct source_line line;
};

static void add_source_line(struct code_listing *listing, struct source_line line)
{
	bool is_same = listing->last_line.file && line.file && line.line == listing->last_line.line &&
	               strcmp(line.file, listing->last_line.file) == 0;
	if (!line.file || !line.line || is_same)
		return;
	listing->last_line = line;
	page_add(listing->page, STYLE_SOURCE, "%18s%s:%u  %s", "", basename(line.file), line.line,
	         source_text_trimmed(&listing->texts, line) ?: "");
}

static void add_evidence(const struct page_request *request, struct page *page, const struct attribution *attribution,
                         const char *explanation)
{
	const char *label = attribution_is_record(attribution) ? attribution_field_label(attribution, &page->arena)
	                                                       : attribution->name;
	if (attribution->kind == ATTRIBUTION_UNKNOWN)
		page_add_wrapped(request, page, STYLE_DIM, "%22s= %s: %s", "", label,
		                 unknown_reason_text(attribution->reason));
	else if (attribution_is_typed(attribution))
		page_add_wrapped(request, page, STYLE_TITLE, "%22s= %s; evidence: %s", "",
		                 page_short_name(page, label, SIZE_MAX),
		                 attribution->evidence ? evidence_key(attribution->evidence) : "none");
	else
		return;
	for (const char *line = explanation, *end; line && *line; line = end + (*end != '\0')) {
		end = strchrnul(line, '\n');
		page_add_wrapped(request, page, STYLE_DIM, "%24s%.*s", "", (int)(end - line), line);
	}
}

static void add_instruction(const struct page_request *request, struct code_listing *listing,
                            const struct listed_insn *insn)
{
	struct page *page = listing->page;
	const struct hot_address *heat = VEC_FLOOR(&listing->function->addresses, address, insn->address.value);
	struct sample_counts counts =
		heat && heat->address.value == insn->address.value ? heat->counts : (struct sample_counts){0};
	const struct sampled_answer *sampled = table_find(&listing->answers, &insn->address.value);
	const struct attribution *attribution =
		sampled ? profile_answer(request->profile, request->profile->sites.items[sampled->tally->site].folded)
			: insn->attribution;
	add_source_line(listing, insn->line);
	bool names_data = !sampled && attribution && attribution_is_typed(attribution);
	struct page_row *row =
		page_add_share(page, counts_percent(counts, listing->function->counts), "%" PRIx64 ": %s%s%s%s%s",
	                       insn->address.value, insn->text ?: "", insn->target ? "  " : "", insn->target ?: "",
	                       names_data ? "  # " : "", names_data ? attribution->field ?: attribution->name : "");
	row->id = insn->address.value;
	row->binary = listing->function->binary;
	if (attribution && attribution_is_record(attribution))
		row->opens =
			(struct subject){PAGE_LAYOUT, page_short_name(page, attribution->name, page_room(request, 0)),
		                         attribution_type_key(attribution)};
	if (counts_compare_falling(counts, listing->most) < 0) {
		listing->most = counts;
		page->first_id = row->id;
	}
	if (sampled)
		add_evidence(request, page, attribution, insn->explanation);
}

static struct listing list_sampled_alone(const struct code_listing *listing)
{
	struct listing sampled = {.problem =
	                                  "a saved profile holds no code, so only the sampled instructions are listed"};
	VEC_EACH (heat, &listing->function->addresses) {
		const struct sampled_answer *answer = table_find(&listing->answers, &heat->address.value);
		VEC_PUSH(&sampled.insns,
		         (struct listed_insn){heat->address, .line = answer ? answer->line : (struct source_line){0}});
	}
	return sampled;
}

static void find_answers(struct code_listing *listing, const struct slice *slice)
{
	const struct profile *profile = slice->profile;
	VEC_EACH (tally, &slice->tallies) {
		struct place place = place_of_tally(slice->selected, tally);
		if (profile_function(profile, profile_whole_function(profile, place.location->function)) !=
		    listing->function->function)
			continue;
		struct sampled_answer *answer = table_add(&listing->answers, &place.location->address.value, NULL);
		if (!answer->tally || counts_compare_falling(tally->counts, answer->tally->counts) < 0)
			*answer = (struct sampled_answer){answer->address, tally, place.line};
	}
}

void page_of_code(const struct page_request *request, struct page *page)
{
	const struct subject *subject = request->subject;
	AUTO_PAGE_SAMPLES struct page_samples samples = page_samples(request, (struct profile_wants){0});
	AUTO_HOT_CODE struct hot_code code = hot_code_build(&samples.slice, 0);
	struct code_listing listing = {page, NULL, TABLE_OF(struct sampled_answer, address), {samples.selected}};
	VEC_EACH (function, &code.functions)
		if (function->function->start.value == subject->function &&
		    strcmp(function->binary->key, subject->binary) == 0)
			listing.function = function;
	if (!listing.function)
		return;
	find_answers(&listing, &samples.slice);
	AUTO_VEC VEC(link_addr) sampled = {0};
	VEC_EACH (heat, &listing.function->addresses)
		VEC_PUSH(&sampled, heat->address);
	struct listing_request asked = {listing.function->binary, listing.function->function, LISTING_WITH_EVIDENCE,
	                                sampled.items, sampled.count};
	AUTO_LISTING struct listing insns =
		request->ingest ? listing_build(request->ingest, &asked) : list_sampled_alone(&listing);
	page->heading = arena_format(&page->arena, "%.2f%% of the samples, in %s; the shares below are of that",
	                             counts_percent(listing.function->counts, samples.slice.total),
	                             listing.function->binary->name);
	if (insns.problem)
		page_add_wrapped(request, page, STYLE_TITLE, "No disassembly: %s.", insns.problem);
	VEC_EACH (insn, &insns.insns)
		add_instruction(request, &listing, insn);
	page->first_id = subject->address ? subject->address : page->first_id;
	source_texts_free(&listing.texts);
	table_free(&listing.answers);
}
