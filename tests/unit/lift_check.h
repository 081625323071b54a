/* Compares what a lifter makes of one instruction at address 0x1000 with what it should. */
#pragma once
#include "isa/isa.h"

/* `ops` and `accesses` are spelled as in ir_text.h. `text` may be NULL; runs of spaces in it count as one. */
struct insn assert_lifts(enum arch arch, struct span code, const char *text, const char *ops, const char *accesses);
/* Random bytes give operations within the limits of the IR. */
void assert_lifts_anything(enum arch arch);
