#include "names.h"

BEGIN_NAMES
struct agreed {
	long first, same;
} rivals_agreed;
struct twin {
	long first, rivals, third;
} rivals_twin;
struct stronger {
	long first, strong;
} overridden;

#ifdef __cplusplus
struct outer {
	struct inner {
		long first, rivals, third;
	} inner;
} rivals_outer;
#endif
END_NAMES
