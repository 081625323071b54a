/* arm64 text from Capstone, which is opened on first use. Capstone 4 lacks atomics and pointer authentication, so
 * those are spelled here; what neither knows shows as its encoding. */
#include "base/lock.h"
#include "isa/arm64.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

#define QUOTED(word) #word
#define LIBRARY_NAME(major) "libcapstone.so." QUOTED(major)

enum { MNEMONIC_COLUMN = 7 };

struct spelling {
	char mnemonic[32], operands[160];
};

#define SPELL(part, ...) snprintf(part, sizeof(part), __VA_ARGS__)

static struct {
	pthread_mutex_t lock;
	bool was_tried;
	csh handle;
	cs_insn *insn; /* NULL where the library is not there. */
	__typeof__(cs_disasm_iter) *disassemble;
} capstone = {PTHREAD_MUTEX_INITIALIZER};

static void open_capstone(void)
{
	capstone.was_tried = true;
	void *library = dlopen(LIBRARY_NAME(CS_API_MAJOR), RTLD_NOW);
	if (!library)
		return;
	__typeof__(cs_open) *open_handle = dlsym(library, "cs_open");
	__typeof__(cs_malloc) *new_insn = dlsym(library, "cs_malloc");
	capstone.disassemble = dlsym(library, "cs_disasm_iter");
	if (open_handle(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone.handle) == CS_ERR_OK)
		capstone.insn = new_insn(capstone.handle);
}

static bool spell_with_capstone(struct span code, link_addr address, struct spelling *out)
{
	HOLD_LOCK(&capstone.lock);
	if (!capstone.was_tried)
		open_capstone();
	if (!capstone.insn ||
	    !capstone.disassemble(capstone.handle, &code.bytes, &code.size, &address.value, capstone.insn))
		return false;
	SPELL(out->mnemonic, "%s", capstone.insn->mnemonic);
	SPELL(out->operands, "%s", capstone.insn->op_str);
	return true;
}

struct name {
	char text[8];
};

static struct name data_register(unsigned number, bool is_wide)
{
	struct name name;
	SPELL(name.text, number % 32 == ARM64_SP ? "%czr" : "%c%u", is_wide ? 'x' : 'w', number % 32);
	return name;
}

static const char *base_register(uint32_t word, unsigned field)
{
	return isa_arm64.register_name(register_or_stack(word, field));
}

static const char *size_suffix(uint32_t word)
{
	static const char *const suffixes[] = {"b", "h", "", ""};
	return suffixes[bits(word, 31, 30)];
}

static struct name sized_register(uint32_t word, unsigned field)
{
	return data_register(register_or_stack(word, field), bits(word, 31, 30) == 3);
}

static void spell_update(uint32_t word, struct spelling *out)
{
	static const char *const operations[] = {"add", "clr", "eor", "set", "smax", "smin", "umax", "umin"};
	bool is_swap = bit(word, 15),
	     only_stores = !is_swap && !bit(word, 23) && register_or_zero(word, FIELD_D) == IR_NO_REGISTER;
	SPELL(out->mnemonic, "%s%s%s%s%s",
	      is_swap       ? "swp"
	      : only_stores ? "st"
	                    : "ld",
	      is_swap ? "" : operations[bits(word, 14, 12)], bit(word, 23) ? "a" : "", bit(word, 22) ? "l" : "",
	      size_suffix(word));
	SPELL(out->operands, "%s, %s%s[%s]", sized_register(word, FIELD_M).text,
	      only_stores ? "" : sized_register(word, FIELD_D).text, only_stores ? "" : ", ",
	      base_register(word, FIELD_N));
}

static void spell_compare_and_swap(uint32_t word, struct spelling *out)
{
	bool is_pair = !bit(word, 23), is_wide = bit(word, 30);
	unsigned expected = register_or_stack(word, FIELD_M), new = register_or_stack(word, FIELD_D);
	SPELL(out->mnemonic, "cas%s%s%s%s", is_pair ? "p" : "", bit(word, 22) ? "a" : "", bit(word, 15) ? "l" : "",
	      is_pair ? "" : size_suffix(word));
	if (is_pair)
		SPELL(out->operands, "%s, %s, %s, %s, [%s]", data_register(expected, is_wide).text,
		      data_register(expected + 1, is_wide).text, data_register(new, is_wide).text,
		      data_register(new + 1, is_wide).text, base_register(word, FIELD_N));
	else
		SPELL(out->operands, "%s, %s, [%s]", sized_register(word, FIELD_M).text,
		      sized_register(word, FIELD_D).text, base_register(word, FIELD_N));
}

static void spell_weakly_ordered_load(uint32_t word, struct spelling *out)
{
	SPELL(out->mnemonic, "ldapr%s", size_suffix(word));
	SPELL(out->operands, "%s, [%s]", sized_register(word, FIELD_D).text, base_register(word, FIELD_N));
}

static void spell_ordered_with_offset(uint32_t word, struct spelling *out)
{
	bool is_signed = bit(word, 23), is_wide = is_signed ? !bit(word, 22) : bits(word, 31, 30) == 3;
	SPELL(out->mnemonic, "%s%s%s", bits(word, 23, 22) ? "ldapur" : "stlur", is_signed ? "s" : "",
	      is_signed && bit(word, 31) ? "w" : size_suffix(word));
	SPELL(out->operands, "%s, [%s, #%" PRId64 "]", data_register(word, is_wide).text, base_register(word, FIELD_N),
	      signed_bits(word, 20, 12));
}

static void spell_authenticated_load(uint32_t word, struct spelling *out)
{
	SPELL(out->mnemonic, "ldra%c", bit(word, 23) ? 'b' : 'a');
	SPELL(out->operands, "%s, [%s, #%d]%s", data_register(word, true).text, base_register(word, FIELD_N),
	      ((int)bits(word, 20, 12) - (bit(word, 22) ? 512 : 0)) * WORD_WIDTH, bit(word, 11) ? "!" : "");
}

static void spell_authenticated_branch(uint32_t word, struct spelling *out)
{
	static const char *const stems[] = {"br", "blr", "ret", "?", "eret", "?", "?", "?"};
	bool has_target = bits(word, 23, 22) == 0, has_modifier = bit(word, 24);
	SPELL(out->mnemonic, "%sa%c%s", stems[bits(word, 23, 21)], bit(word, 10) ? 'b' : 'a',
	      has_target && !has_modifier ? "z" : "");
	if (has_target)
		SPELL(out->operands, "%s%s%s", data_register(word >> FIELD_N, true).text, has_modifier ? ", " : "",
		      has_modifier ? base_register(word, FIELD_D) : "");
}

static void spell_signing(uint32_t word, struct spelling *out)
{
	bool strips = bit(word, 14), has_modifier = !strips && !bit(word, 13);
	if (strips)
		SPELL(out->mnemonic, "xpac%c", bit(word, 10) ? 'd' : 'i');
	else
		SPELL(out->mnemonic, "%s%c%s%c", bit(word, 12) ? "aut" : "pac", bit(word, 11) ? 'd' : 'i',
		      has_modifier ? "" : "z", bit(word, 10) ? 'b' : 'a');
	SPELL(out->operands, "%s%s%s", data_register(word, true).text, has_modifier ? ", " : "",
	      has_modifier ? base_register(word, FIELD_N) : "");
}

static bool spell_hint(uint32_t word, struct spelling *out)
{
	static const char *const names[128] = {
		[7] = "xpaclri", [8] = "pacia1716", [10] = "pacib1716", [12] = "autia1716", [14] = "autib1716",
		[20] = "csdb",   [24] = "paciaz",   [25] = "paciasp",   [26] = "pacibz",    [27] = "pacibsp",
		[28] = "autiaz", [29] = "autiasp",  [30] = "autibz",    [31] = "autibsp",   [32] = "bti",
		[34] = "bti",    [36] = "bti",      [38] = "bti",
	};
	const char *name = (word & 0xfffff01f) == 0xd503201f ? names[bits(word, 11, 5)] : NULL;
	if (!name)
		return false;
	SPELL(out->mnemonic, "%s", name);
	if (bit(word, 10))
		SPELL(out->operands, "%s%s", bit(word, 7) ? "j" : "", bit(word, 6) ? "c" : "");
	return true;
}

static void spell_undefined(uint32_t word, struct spelling *out)
{
	SPELL(out->mnemonic, "udf");
	SPELL(out->operands, "#%u", word);
}

static bool spell_here(uint32_t word, struct spelling *out)
{
	static const struct {
		uint32_t mask, value;
		void (*spell)(uint32_t word, struct spelling *out);
	} forms[] = {
		{0x3f208c00, 0x38200000, spell_update},
		{0x3f20fc00, 0x38208000, spell_update},
		{0x3fa07c00, 0x08a07c00, spell_compare_and_swap},
		{0xbfa07c00, 0x08207c00, spell_compare_and_swap},
		{0x3ffffc00, 0x38bfc000, spell_weakly_ordered_load},
		{0x3f200c00, 0x19000000, spell_ordered_with_offset},
		{0xff200400, 0xf8200400, spell_authenticated_load},
		{0xfe1ff800, 0xd61f0800, spell_authenticated_branch},
		{0xffff8000, 0xdac10000, spell_signing},
		{0xffff0000, 0x00000000, spell_undefined},
	};
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		if ((word & forms[i].mask) == forms[i].value) {
			forms[i].spell(word, out);
			return true;
		}
	}
	return spell_hint(word, out);
}

/* objdump writes the address that a branch goes to, or that adrp makes, without "#0x". */
static void bare_address(struct spelling *spelling, uint32_t word)
{
	bool has_address = (word & 0x1f000000) == 0x10000000 || (word & 0x3b000000) == 0x18000000 ||
	                   (word & 0x5c000000) == 0x14000000 || (word & 0xff000000) == 0x54000000;
	char *number = has_address ? strrchr(spelling->operands, '#') : NULL;
	if (number && !strncmp(number, "#0x", 3))
		memmove(number, number + 3, strlen(number + 3) + 1);
}

void arm64_format(struct span code, link_addr address, char *text, size_t size)
{
	struct cursor cursor = cursor_of(code);
	uint32_t word = cursor_u32(&cursor);
	struct spelling spelling = {"(bad)", ""};
	if (!cursor.failed && !spell_here(word, &spelling) && !spell_with_capstone(code, address, &spelling)) {
		SPELL(spelling.mnemonic, ".inst");
		SPELL(spelling.operands, "0x%08x", word);
	}
	bare_address(&spelling, word);
	bool has_operands = spelling.operands[0];
	snprintf(text, size, "%-*s%s%s", has_operands ? MNEMONIC_COLUMN : 0, spelling.mnemonic, has_operands ? " " : "",
	         spelling.operands);
}
