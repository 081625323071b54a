/* Finds what look like direct calls and far jumps in code, many times as fast as decoding it would. */
#pragma once
#include "base/address.h"
#include "base/arch.h"
#include "base/cursor.h"

void isa_scan_calls(enum arch arch, struct span code, link_addr address,
                    void (*found)(void *context, link_addr from, link_addr to), void *context);
