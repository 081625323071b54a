/* Control flow that Linux keeps in tables beside its code: static keys, exception fix-ups, warnings that carry on,
 * and alternatives. Every entry of these tables starts with the distance to the instruction that it is about. */
#include "code/cfg_builder.h"
#include "isa/emit.h"

enum site_kind { SITE_STATIC_KEY, SITE_FIX_UP, SITE_WARNING, SITE_ALTERNATIVE };

struct site {
	uint64_t address;
	link_addr other; /* Where it jumps to, or its replacement. */
	enum site_kind kind;
	uint8_t length, replacement_length;
};

typedef VEC(struct site) sites;

static const struct table_format {
	enum site_kind kind;
	const char *section, *start_symbol, *end_symbol;
	uint8_t entry_sizes[3]; /* Those that releases and configurations have had. */
} formats[] = {
	{SITE_STATIC_KEY, "__jump_table", "__start___jump_table", "__stop___jump_table", {16}},
	{SITE_FIX_UP, "__ex_table", "__start___ex_table", "__stop___ex_table", {12, 8}},
	{SITE_WARNING, "__bug_table", "__start___bug_table", "__stop___bug_table", {12, 8, 16}},
	{SITE_ALTERNATIVE, ".altinstructions", "__alt_instructions", "__alt_instructions_end", {14, 12, 13}},
};

/* A module has a section for each table; vmlinux folds some into others. */
static struct link_range find_table(struct image *image, const struct table_format *format)
{
	const struct elf_section *section = elf_section_named(image_binary(image), format->section);
	if (section)
		return (struct link_range){section->address, {section->address.value + section->size}};
	if (image_kind(image) != IMAGE_KERNEL)
		return (struct link_range){0};
	const struct symbol *start = image_symbol_named(image, format->start_symbol);
	const struct symbol *end = image_symbol_named(image, format->end_symbol);
	return start && end ? (struct link_range){start->range.start, end->range.start} : (struct link_range){0};
}

static uint64_t read_relative(struct cursor *cursor, link_addr table)
{
	uint64_t here = table.value + cursor_position(cursor);
	return here + (uint64_t)(int32_t)cursor_u32(cursor);
}

static bool has_entries_of_size(struct image *image, struct cursor cursor, link_addr table, size_t entry_size)
{
	enum { ENTRIES_CHECKED = 16 };
	size_t size = cursor_left(&cursor);
	for (size_t i = 0; i < ENTRIES_CHECKED && i * entry_size < size; i++) {
		cursor_seek(&cursor, i * entry_size);
		if (image_region(image, (link_addr){read_relative(&cursor, table)}) != REGION_CODE)
			return false;
	}
	return entry_size && size % entry_size == 0;
}

static void read_entries(sites *found, enum site_kind kind, struct cursor cursor, link_addr table, size_t entry_size)
{
	enum { BUGFLAG_WARNING = 1, BUG_WITHOUT_FILE = 8, ALTERNATIVE_WITH_FLAGS = 14 };
	for (size_t start = 0, size = cursor_left(&cursor); start < size; start += entry_size) {
		cursor_seek(&cursor, start);
		struct site site = {.address = read_relative(&cursor, table), .kind = kind};
		site.other.value = read_relative(&cursor, table);
		if (kind == SITE_ALTERNATIVE) {
			cursor_take(&cursor,
			            entry_size == ALTERNATIVE_WITH_FLAGS ? sizeof(uint32_t) : sizeof(uint16_t));
			site.length = cursor_u8(&cursor);
			site.replacement_length = cursor_u8(&cursor);
		}
		/* A bug's flags are its last member. */
		cursor_seek(&cursor, start + (entry_size == BUG_WITHOUT_FILE ? sizeof(uint32_t)
		                                                             : entry_size - sizeof(uint16_t)));
		if (kind != SITE_WARNING || (cursor_u16(&cursor) & BUGFLAG_WARNING))
			VEC_PUSH(found, site);
	}
}

static int compare_sites(const void *a, const void *b)
{
	const struct site *first = a, *second = b;
	if (first->address != second->address)
		return COMPARE(first->address, second->address);
	return COMPARE(first->other.value, second->other.value);
}

static void *sites_make(struct image *image)
{
	sites *found = memory_zeroed(1, sizeof(*found));
	for (const struct table_format *format = formats; format < formats + COUNT_OF(formats); format++) {
		struct link_range range = find_table(image, format);
		struct cursor bytes = cursor_of(image_bytes(image, range.start));
		struct cursor table = cursor_slice(&bytes, range.end.value - range.start.value);
		for (size_t i = 0; i < COUNT_OF(format->entry_sizes); i++) {
			if (has_entries_of_size(image, table, range.start, format->entry_sizes[i])) {
				read_entries(found, format->kind, table, range.start, format->entry_sizes[i]);
				break;
			}
		}
	}
	VEC_SORT(found, compare_sites);
	return found;
}

static void sites_release(void *state)
{
	VEC_FREE((sites *)state);
	free(state);
}

static const struct image_attachment sites_kind = {sites_make, sites_release};

static void let_fall(struct cfg_builder *builder, uint32_t index, enum insn_flow flow)
{
	struct insn *insn = &builder->cfg->insns.items[index];
	insn->flow = flow;
	insn->is_filler = false;
	builder->nodes.items[index].falls =
		index + 1 < builder->cfg->insns.count && insn[1].address.value == insn->address.value + insn->length;
}

/* Links `from` to wherever code outside the function jumps into it. False where that code ends in a jump. */
static bool follow_outside(struct cfg_builder *builder, uint32_t from, link_addr start, size_t length)
{
	const struct cfg *cfg = builder->cfg;
	struct lifted lifted;
	for (link_addr at = start; at.value - start.value < length; at.value += lifted.insn.length) {
		if (!cfg->isa->lift(image_bytes(cfg->image, at), at, &lifted))
			break;
		if (lifted.insn.flow == FLOW_JUMP || lifted.insn.flow == FLOW_BRANCH)
			cfg_link(builder, from, cfg_insn_at(cfg, lifted.insn.target));
		if (lifted.insn.flow == FLOW_JUMP || lifted.insn.flow == FLOW_INDIRECT_JUMP)
			return false;
	}
	return true;
}

/* Until it is patched, a test of a CPU feature jumps to a stub that makes the test and jumps back. */
static void apply_alternative(struct cfg_builder *builder, uint32_t index, const struct site *site)
{
	enum { STUB_LENGTH_LIMIT = 24 };
	struct insn *insn = &builder->cfg->insns.items[index];
	size_t old_link_count = builder->links.count;
	if (insn->is_tail_call) {
		follow_outside(builder, index, insn->target, STUB_LENGTH_LIMIT);
		insn->is_tail_call = builder->links.count == old_link_count;
	}
	/* A paravirtual call becomes sti and a no-op. */
	struct lifted replacement;
	if (site->replacement_length &&
	    builder->cfg->isa->lift(image_bytes(builder->cfg->image, site->other), site->other, &replacement))
		insn->enables_interrupts |=
			replacement.insn.enables_interrupts || replacement.insn.enables_interrupts_late;
	bool falls = follow_outside(builder, index, site->other, site->replacement_length);
	if (insn->flow == FLOW_JUMP && falls && site->length)
		let_fall(builder, index, FLOW_BRANCH);
}

static void apply_site(struct cfg_builder *builder, uint32_t index, const struct site *site)
{
	struct insn *insn = &builder->cfg->insns.items[index];
	uint32_t other = cfg_insn_at(builder->cfg, site->other);
	switch (site->kind) {
	case SITE_STATIC_KEY:
		insn->target = site->other;
		let_fall(builder, index, FLOW_BRANCH);
		break;
	case SITE_FIX_UP:
		if (other != index + 1 || !builder->nodes.items[index].falls)
			cfg_link(builder, index, other);
		break;
	case SITE_WARNING:
		let_fall(builder, index, FLOW_NEXT);
		break;
	case SITE_ALTERNATIVE:
		apply_alternative(builder, index, site);
		break;
	}
}

/* A paravirtual call is patched at boot into a direct call or plain instructions, so it reads no pointer. Some keep
 * every register but the result; the compiler does not read the others after those that do not. */
static void patch_paravirtual_call(struct cfg *cfg, struct insn *call)
{
	const struct ir_access *access = &cfg->accesses.items[call->first_access];
	if (!call->access_count || !access->address.pc_relative)
		return;
	const struct symbol *table = image_data_symbol(cfg->image, (link_addr){(uint64_t)access->address.constant});
	if (!table || strcmp(table->name, "pv_ops") != 0)
		return;
	cfg->ops.items[call->first_op] = (struct ir_op){sum_constant(0), IR_CLOBBER, X86_RAX, WORD_WIDTH, false};
	call->op_count = 1;
	call->first_access++;
	call->access_count--;
}

void cfg_apply_kernel_tables(struct cfg_builder *builder)
{
	struct cfg *cfg = builder->cfg;
	if (!image_is_kernel(cfg->image))
		return;
	const sites *all = image_attached(cfg->image, &sites_kind);
	VEC_EACH (part, &builder->parts) {
		size_t i = part->start.value ? sorted_count_at_most(all->items, all->count, sizeof(struct site), 0,
		                                                    part->start.value - 1)
		                             : 0;
		for (; i < all->count && all->items[i].address < part->end.value; i++) {
			uint32_t index = cfg_insn_at(cfg, (link_addr){all->items[i].address});
			if (index != NO_INDEX)
				apply_site(builder, index, &all->items[i]);
		}
	}
	VEC_EACH (insn, &cfg->insns) {
		if (insn->flow == FLOW_INDIRECT_CALL)
			patch_paravirtual_call(cfg, insn);
	}
}
