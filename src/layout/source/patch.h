/* The edits that give a struct its proposed layout: its declaration, and the code that relied on the old order. */
#pragma once
#include "layout/advice/advice.h"
#include "layout/source/order_uses.h"

/* Adds its warnings. Sets `edits`, unless `no_edits_because` is set already or becomes so. Code inside the
 * declaration is rewritten in `advice->source`. */
void advice_make_patch(struct type_advice *advice, const struct order_uses *uses, struct arena *arena);
/* A sentence. One that `forbids_patch` needs a person's judgement. */
void advice_warn(struct type_advice *advice, bool forbids_patch, struct arena *arena, const char *format, ...)
	PRINTF_LIKE(4);
