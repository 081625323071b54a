/* Go's runtime returns a map's element as an untyped pointer. The type of the map that it was given says what it is. */
#pragma once
#include "typeflow/function.h"

/* False unless `call` is to such a function of the runtime; `views` may still stay empty. */
bool views_of_map_element(const struct solution *solution, const struct call *call, struct views *views);
/* The map that such a call is given; undefined for any other call. */
struct value map_looked_up(const struct solution *solution, const struct call *call);
