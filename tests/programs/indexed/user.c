#include "names.h"

BEGIN_NAMES
struct Hidden;
struct twin;
struct agreed;
struct tally;
extern struct tally totals, overridden;
/* A test makes the keeper's static variable visible. */
extern struct tally kept __asm__("kept");

UNMANGLED long use_record(struct Hidden *hidden)
{
	return SECOND_WORD(hidden);
}
UNMANGLED long use_agreed(struct agreed *agreed)
{
	return SECOND_WORD(agreed);
}
UNMANGLED long use_twin(struct twin *twin)
{
	return SECOND_WORD(twin);
}
UNMANGLED long use_global(void)
{
	return SECOND_WORD(&totals);
}
UNMANGLED long use_overridden(void)
{
	return SECOND_WORD(&overridden);
}
UNMANGLED long use_static(void)
{
	return SECOND_WORD(&kept);
}

#ifdef __cplusplus
struct outer {
	struct inner;
};
outer some_outer;
UNMANGLED long use_nested(outer::inner *inner)
{
	return SECOND_WORD(inner);
}
#endif
END_NAMES

int main(void)
{
	return 0;
}
