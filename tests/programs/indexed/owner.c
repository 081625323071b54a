#include "names.h"

BEGIN_NAMES
struct Hidden {
	long first, secret;
} some_hidden;
struct agreed {
	long first, same;
} owners_agreed;
struct twin {
	long first, owners;
} owners_twin;
struct tally {
	long first, count;
} totals;
__attribute__((weak)) struct tally overridden;

#ifdef __cplusplus
struct outer {
	struct inner {
		long first, owners;
	} inner;
} owners_outer;
/* A .gdb_index lists this unit for "inner", and not the rival. */
struct inner {
	long other;
} unnested;
#endif
END_NAMES
