/* Operations and accesses as short text, for comparing in tests. */
#pragma once
#include "isa/isa.h"

/* "t0 = load8 [rdi+8]; rax = sum8 rax+t0". The caller frees both. */
char *ops_text(const struct isa *isa, const struct ir_op *ops, size_t count);
/* "rw4 [rdi+8] atomic mask=0x10; w8 [rsp-8] stack" */
char *accesses_text(const struct isa *isa, const struct ir_access *accesses, size_t count);
