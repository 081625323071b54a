/* Moves part of its text onto anonymous memory at the same address, as programs do to get huge pages. */
#include "probe.h"

#include <string.h>

enum { HUGE_PAGE = 2 << 20 };

/* The functions follow it, and the last subsection fills the huge page. */
extern char hot_start[];
__asm__(".section .hot,\"ax\"\n .balign 0x200000\n hot_start: .skip 64\n .subsection 1\n .skip 0x200000\n .text");

FRAME __attribute__((section(".hot"))) void touch(char *pages)
{
	EACH_PAGE(page, pages)
	*(volatile char *)page = 1;
}

FRAME __attribute__((section(".hot"))) void inner(char *pages)
{
	touch(pages);
	NO_TAIL_CALL;
}

int main(void)
{
	char copy[4096];
	probe_start();
	memcpy(copy, hot_start, sizeof(copy));
	if (mmap(hot_start, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
	    MAP_FAILED)
		return 1;
	madvise(hot_start, HUGE_PAGE, MADV_HUGEPAGE);
	memcpy(hot_start, copy, sizeof(copy));
	mprotect(hot_start, HUGE_PAGE, PROT_READ | PROT_EXEC);
	inner(fresh_pages());
	return 0;
}
