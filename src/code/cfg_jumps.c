/* Indirect jumps: through a jump table, to a label whose address was taken, or out of the function. */
#include "base/table.h"
#include "code/cfg_builder.h"
#include "code/cfg_values.h"

/* Past PENDING_STATE_LIMIT waiting paths, further ones start with nothing known. */
enum { PENDING_STATE_LIMIT = 1 << 15, TABLE_ENTRY_LIMIT = 1 << 16, WORK_LIMIT = 1 << 22, PAGE_BYTES = 4096 };

struct jump_table {
	struct {
		uint64_t address, origin;
	} key;
	uint32_t hub, entries_read;
};

/* A path that waits to be followed, from an instruction or to every target of a hub. */
struct pending {
	uint32_t node;
	struct path_state *state;
};

struct explorer {
	struct cfg_builder *builder;
	struct cfg *cfg;
	VEC(struct pending) queue;
	size_t next_pending;
	VEC(uint64_t) addresses; /* All that the function mentions, sorted. */
	VEC(uint32_t) unresolved;
	struct path_state *unresolved_state;
	struct table tables;
	bool *is_visited;
	uint8_t *ways_in; /* At most 2 are counted. */
	size_t work;      /* Entries read, and instructions decoded to check them. */
	bool has_frame;
};

static struct path_state *copy_state(const struct path_state *state)
{
	return memcpy(memory_resize(NULL, 1, sizeof(*state)), state, sizeof(*state));
}

static void enqueue(struct explorer *explorer, uint32_t node, const struct path_state *state, enum condition condition)
{
	if (node < explorer->cfg->insns.count && explorer->is_visited[node])
		return;
	struct pending pending = {node, NULL};
	if (explorer->queue.count - explorer->next_pending < PENDING_STATE_LIMIT) {
		pending.state = copy_state(state);
		path_assume(pending.state, condition);
	}
	VEC_PUSH(&explorer->queue, pending);
}

static int compare_words(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* A table without a known bound ends where the next thing that the function mentions starts. */
static void collect_addresses(struct explorer *explorer)
{
	const struct cfg *cfg = explorer->cfg;
	struct path_state state;
	path_start(&state);
	for (uint32_t i = 0; i < cfg->insns.count; i++) {
		const struct insn *insn = &cfg->insns.items[i];
		path_step(&state, cfg, i);
		explorer->has_frame |= !path_stack_is_as_at_entry(&state, cfg->isa);
		for (uint32_t op = insn->first_op; op < insn->first_op + insn->op_count; op++) {
			uint8_t target = cfg->ops.items[op].target;
			const struct path_value *value = target == IR_NO_REGISTER ? NULL : &state.registers[target];
			if (value && value->kind == PATH_ENTRY)
				VEC_PUSH(&explorer->addresses, value->table);
			/* The start of a page is only the first half of an address on arm64. */
			else if (value && value->kind == PATH_ADDRESS && value->offset % PAGE_BYTES)
				VEC_PUSH(&explorer->addresses, value->offset);
		}
	}
	VEC_SORT(&explorer->addresses, compare_words);
}

static uint64_t room_for_table(const struct explorer *explorer, uint64_t table)
{
	const struct symbol *symbol = image_data_symbol(explorer->cfg->image, (link_addr){table});
	if (symbol)
		return symbol->range.end.value - table;
	size_t next =
		sorted_count_at_most(explorer->addresses.items, explorer->addresses.count, sizeof(uint64_t), 0, table);
	return next < explorer->addresses.count ? explorer->addresses.items[next] - table : UINT64_MAX;
}

static uint64_t entry_target(const struct cfg *cfg, const struct path_value *entry, uint32_t index)
{
	link_addr place = {entry->table + (uint64_t)index * entry->width};
	if (entry->width == sizeof(uint64_t) && !entry->offset) {
		struct loaded_word word = image_loaded_word(cfg->image, place);
		if (word.kind == WORD_ADDRESS)
			return word.value;
	}
	struct cursor cursor = cursor_of(image_bytes(cfg->image, place));
	uint64_t value = cursor_unsigned(&cursor, entry->width), sign = UINT64_C(1) << (entry->width * 8 - 1);
	if (cursor.failed)
		return UINT64_MAX;
	return entry->offset + (entry->is_signed ? (value ^ sign) - sign : value) * entry->scale;
}

/* clang points the cases that cannot happen at the end of the function, and label tables have null entries. */
static bool is_unused_entry(const struct cfg_builder *builder, uint64_t target)
{
	const struct link_range *part = VEC_FLOOR(&builder->parts, start, target);
	return !target || (part && part->end.value == target);
}

/* Read as one of this table's, the first entry of the next function's table points a little before its real
 * target, which can be in this function. The code on the way to the real target then mentions that entry. */
static bool starts_next_table(struct explorer *explorer, const struct path_value *entry, uint32_t index,
                              uint64_t target)
{
	const struct cfg *cfg = explorer->cfg;
	uint64_t distance = (uint64_t)index * entry->width;
	if (entry->count || entry->offset != entry->table)
		return false;
	struct lifted lifted;
	for (link_addr at = VEC_FLOOR(&explorer->builder->parts, start, target)->end;
	     at.value < target + distance && explorer->work++ < WORK_LIMIT; at.value += lifted.insn.length) {
		cfg->isa->lift(image_bytes(cfg->image, at), at, &lifted);
		if (lifted.insn.op_count && lifted.ops[0].sum.pc_relative &&
		    (uint64_t)lifted.ops[0].sum.constant == entry->table + distance)
			return true;
	}
	return false;
}

static uint32_t entry_limit(const struct explorer *explorer, const struct path_value *entry)
{
	uint64_t count = room_for_table(explorer, entry->table) / entry->width;
	if (entry->count && (entry->count < count || entry->width < sizeof(uint64_t)))
		count = entry->count;
	return count < TABLE_ENTRY_LIMIT ? (uint32_t)count : TABLE_ENTRY_LIMIT;
}

/* The table's hub, or NO_INDEX where the table leads to nothing in the function. */
static uint32_t read_table(struct explorer *explorer, const struct path_value *entry, const struct path_state *state)
{
	struct cfg_builder *builder = explorer->builder;
	struct jump_table wanted = {.key = {entry->table, entry->offset}};
	struct jump_table *table = table_add(&explorer->tables, &wanted.key, NULL);
	size_t old_link_count = builder->links.count;
	bool holds_entry = false;
	for (uint32_t limit = entry_limit(explorer, entry);
	     table->entries_read < limit && explorer->work++ < WORK_LIMIT; table->entries_read++) {
		uint64_t address = entry_target(explorer->cfg, entry, table->entries_read);
		uint32_t target = cfg_insn_at(explorer->cfg, (link_addr){address});
		if (target == NO_INDEX ? !is_unused_entry(builder, address)
		                       : starts_next_table(explorer, entry, table->entries_read, address))
			break;
		holds_entry |= target == builder->entry;
		if (target == NO_INDEX || target == builder->entry)
			continue;
		table->hub = table->hub ? table->hub : cfg_add_hub(builder);
		cfg_link(builder, table->hub, target);
	}
	/* A table that leads only to the entry is one of functions. */
	if (!table->hub)
		return NO_INDEX;
	if (holds_entry)
		cfg_link(builder, table->hub, builder->entry);
	if (builder->links.count > old_link_count)
		enqueue(explorer, table->hub, state, CONDITION_OTHER);
	return table->hub;
}

static void follow_indirect_jump(struct explorer *explorer, uint32_t jump, const struct path_state *state)
{
	const struct path_value *entry = &state->destination;
	bool is_entry = entry->kind == PATH_ENTRY && entry->width <= sizeof(uint64_t);
	uint32_t hub = is_entry ? read_table(explorer, entry, state) : NO_INDEX;
	cfg_link(explorer->builder, jump, hub);
	if (hub != NO_INDEX && !entry->has_crossed_join)
		return;
	bool may_leave = hub == NO_INDEX && path_stack_is_as_at_entry(state, explorer->cfg->isa);
	explorer->cfg->insns.items[jump].is_tail_call = may_leave;
	if (may_leave && explorer->has_frame)
		return;
	VEC_PUSH(&explorer->unresolved, jump);
	if (!explorer->unresolved_state)
		explorer->unresolved_state = copy_state(state);
}

/* Follows one path for as long as it falls through to code that none has reached. */
static void follow(struct explorer *explorer, uint32_t insn, struct path_state *state)
{
	const struct cfg_builder *builder = explorer->builder;
	for (; !explorer->is_visited[insn]; insn++) {
		explorer->is_visited[insn] = true;
		if (explorer->ways_in[insn] > 1)
			path_join(state);
		path_step(state, explorer->cfg, insn);
		enum condition condition = explorer->cfg->insns.items[insn].condition;
		EACH_LINK (link, builder, insn)
			enqueue(explorer, builder->links.items[link].to, state, condition);
		if (explorer->cfg->insns.items[insn].flow == FLOW_INDIRECT_JUMP)
			follow_indirect_jump(explorer, insn, state);
		if (!builder->nodes.items[insn].falls)
			return;
		path_assume(state, condition ^ 1);
	}
}

static void resume(struct explorer *explorer, uint32_t insn, const struct path_state *saved)
{
	if (explorer->is_visited[insn])
		return;
	struct path_state state;
	if (saved)
		state = *saved;
	else
		path_start(&state);
	follow(explorer, insn, &state);
}

static void explore(struct explorer *explorer, uint32_t start, const struct path_state *start_state)
{
	const struct cfg_builder *builder = explorer->builder;
	enqueue(explorer, start, start_state, CONDITION_OTHER);
	while (explorer->next_pending < explorer->queue.count) {
		struct pending pending = explorer->queue.items[explorer->next_pending++];
		if (pending.node < explorer->cfg->insns.count) {
			resume(explorer, pending.node, pending.state);
		} else {
			EACH_LINK (link, builder, pending.node)
				resume(explorer, builder->links.items[link].to, pending.state);
		}
		free(pending.state);
	}
}

static void add_label(struct explorer *explorer, uint32_t *hub, uint32_t label)
{
	*hub = *hub == NO_INDEX ? cfg_add_hub(explorer->builder) : *hub;
	cfg_link(explorer->builder, *hub, label);
	if (label < explorer->cfg->insns.count)
		explore(explorer, label, explorer->unresolved_state);
}

/* Threaded code copies the addresses of labels, or a table of them, into its data. */
static void add_mentioned_labels(struct explorer *explorer, uint32_t *hub)
{
	for (size_t i = 0; i < explorer->addresses.count; i++) {
		uint64_t address = explorer->addresses.items[i];
		struct jump_table known = {.key = {address, address}};
		if ((i && address == explorer->addresses.items[i - 1]) || table_find(&explorer->tables, &known.key))
			continue;
		uint32_t label = cfg_insn_at(explorer->cfg, (link_addr){address});
		struct path_value entry = {.kind = PATH_ENTRY, .width = sizeof(uint64_t), .scale = 1, .table = address};
		if (label == NO_INDEX)
			label = read_table(explorer, &entry, explorer->unresolved_state);
		if (label != NO_INDEX && label != explorer->builder->entry)
			add_label(explorer, hub, label);
	}
	explore(explorer, explorer->builder->entry, explorer->unresolved_state);
}

static void link_unresolved(struct explorer *explorer)
{
	const struct cfg *cfg = explorer->cfg;
	uint32_t hub = NO_INDEX;
	add_mentioned_labels(explorer, &hub);
	/* First what nothing leads to; then the loops that only lead to themselves. */
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t i = 0; i < cfg->insns.count; i++) {
			if (!explorer->is_visited[i] && !cfg->insns.items[i].is_filler &&
			    (pass || !explorer->ways_in[i]))
				add_label(explorer, &hub, i);
		}
	}
	for (size_t i = 0; hub != NO_INDEX && i < explorer->unresolved.count; i++) {
		cfg_link(explorer->builder, explorer->unresolved.items[i], hub);
		explorer->cfg->insns.items[explorer->unresolved.items[i]].is_tail_call = false;
	}
}

static void count_ways_in(struct explorer *explorer)
{
	const struct cfg_builder *builder = explorer->builder;
	VEC_EACH (link, &builder->links)
		explorer->ways_in[link->to] += explorer->ways_in[link->to] < 2;
	explorer->ways_in[builder->entry]++;
	for (uint32_t i = 0; i < explorer->cfg->insns.count; i++) {
		bool is_padding = explorer->cfg->insns.items[i].is_filler && !explorer->ways_in[i];
		if (builder->nodes.items[i].falls && !is_padding)
			explorer->ways_in[i + 1]++;
	}
}

void cfg_link_indirect_jumps(struct cfg_builder *builder)
{
	struct cfg *cfg = builder->cfg;
	if (!builder->has_indirect_jumps)
		return;
	AUTO_FREE bool *is_visited = memory_zeroed(cfg->insns.count, sizeof(bool));
	AUTO_FREE uint8_t *ways_in = memory_zeroed(cfg->insns.count, sizeof(uint8_t));
	struct explorer explorer = {.builder = builder,
	                            .cfg = cfg,
	                            .tables = TABLE_OF(struct jump_table, key),
	                            .is_visited = is_visited,
	                            .ways_in = ways_in};
	count_ways_in(&explorer);
	collect_addresses(&explorer);
	struct path_state state;
	path_start(&state);
	explore(&explorer, builder->entry, &state);
	if (explorer.unresolved.count)
		link_unresolved(&explorer);
	VEC_FREE(&explorer.queue);
	VEC_FREE(&explorer.addresses);
	VEC_FREE(&explorer.unresolved);
	free(explorer.unresolved_state);
	table_free(&explorer.tables);
}
