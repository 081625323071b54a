/* What the libFuzzer targets share. Each fuzz_NAME.c is one target; scripts/fuzz builds and runs them. */
#pragma once
#include "base/cursor.h"
#include "base/error.h"
#include "base/workers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

/* A promise of a header that the input has broken. */
#define EXPECT(condition) ((condition) ? (void)0 : __builtin_trap())

extern const struct workers one_worker;

/* The path of a file in memory that holds the bytes until the next call. */
const char *as_file(struct span bytes);
/* Frees the error. */
bool succeeded(struct error *error);
/* Reads every byte, so that a stray pointer shows. `text` may be NULL. */
void read_bytes(struct span bytes);
void read_text(const char *text);

struct profile;
/* Selects, groups, advises and exports. */
void ask_everything(const struct profile *profile);

/* A part of the input that starts with its size. */
static inline struct span take_part(struct cursor *input)
{
	size_t size = cursor_u16(input);
	struct cursor part = cursor_slice(input, size < cursor_left(input) ? size : cursor_left(input));
	return (struct span){part.at, cursor_left(&part)};
}

static inline struct span rest_of(const struct cursor *input)
{
	return (struct span){input->at, cursor_left(input)};
}
