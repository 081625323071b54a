/* Files that carry code and are no ELF file: jitdumps and archives. */
#include "elf/jit_dump.h"
#include "elf/member.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span input = {data, size};
	struct jit_dump dump;
	if (succeeded(jit_dump_read(input, &dump))) {
		VEC_EACH (code, &dump.codes) {
			read_bytes(code->bytes);
			EXPECT(code->bytes.size && code->bytes.bytes + code->bytes.size <= data + size);
		}
		VEC_FREE(&dump.codes);
	}
	uint64_t start;
	AUTO_FREE char *name = elf_member_at(input, size - 1, &start);
	struct span member = elf_member_named(input, name ? name : "lib/a.so");
	EXPECT(!member.size || member.bytes + member.size <= data + size);
	return 0;
}
