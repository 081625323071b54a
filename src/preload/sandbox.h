#pragma once
#include <stdint.h>

/* Rises with each seccomp filter that this process has. */
uint64_t sandbox_depth(void);
