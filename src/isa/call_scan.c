#include "isa/call_scan.h"

enum {
	X86_CALL = 0xe8, /* 0xe9 is the jump. */
	X86_CALL_LENGTH = 5,
	ARM64_BRANCH_MASK = 0x7c000000, /* b and bl */
	ARM64_BRANCH = 0x14000000,
};

void isa_scan_calls(enum arch arch, struct span code, link_addr address,
                    void (*found)(void *context, link_addr from, link_addr to), void *context)
{
	for (size_t at = 0; arch == ARCH_X86_64 && at + X86_CALL_LENGTH <= code.size; at++) {
		if ((code.bytes[at] & ~1) != X86_CALL)
			continue;
		struct cursor operand = cursor_over(code.bytes + at + 1, X86_CALL_LENGTH - 1);
		uint64_t from = address.value + at;
		found(context, (link_addr){from},
		      (link_addr){from + X86_CALL_LENGTH + (uint64_t)(int32_t)cursor_u32(&operand)});
	}
	for (struct cursor words = cursor_of(code); arch == ARCH_ARM64 && cursor_left(&words) >= sizeof(uint32_t);) {
		uint64_t from = address.value + cursor_position(&words);
		uint32_t word = cursor_u32(&words);
		if ((word & ARM64_BRANCH_MASK) == ARM64_BRANCH)
			found(context, (link_addr){from}, (link_addr){from + (uint64_t)((int32_t)(word << 6) >> 4)});
	}
}
