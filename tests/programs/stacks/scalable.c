/* arm64 frames whose size depends on the CPU's SVE vector length, so that their CFI needs the VG register. */
#include "probe.h"

#include <arm_sve.h>

FRAME void touch(char *pages)
{
	svint8_t vector = svdup_s8(1);
	ESCAPE(&vector);
	*(volatile char *)pages = 1;
	ESCAPE(&vector);
}

FRAME void inner(void)
{
	touch(fresh_pages());
	NO_TAIL_CALL;
}

FRAME void outer(void)
{
	svint8_t vector = svdup_s8(2);
	ESCAPE(&vector);
	inner();
	ESCAPE(&vector);
}

int main(void)
{
	probe_start();
	outer();
	return 0;
}
