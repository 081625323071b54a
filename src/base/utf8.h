/* Reading untrusted text one character at a time. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct character {
	uint32_t code; /* Where it is not valid, the byte itself. */
	uint8_t size;  /* In bytes; at least 1. */
	bool valid;
};

/* The character at the start of a NUL-terminated text. */
struct character character_at(const char *text);
/* Whether a terminal would act on it, or it would reorder or break the text around it. */
bool character_is_control(uint32_t code);
