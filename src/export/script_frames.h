/* The lines of a sample's frames in `perf script`. Each distinct address is spelled once. */
#pragma once
#include "export/script.h"
#include "unwind/unwind.h"

struct frame_writer {
	FILE *out;
	const struct script_options *options;
	struct unwinder *unwinder;
	struct table texts;
	struct arena arena;
};

struct frame_writer frame_writer_new(FILE *out, const struct script_options *options);
void frame_writer_free(struct frame_writer *writer);

/* The sampled address alone, on the current line. */
void frame_write_sampled(struct frame_writer *writer, const struct located_sample *located);
/* A line for each frame. */
enum stack_end frame_write_stack(struct frame_writer *writer, const struct located_sample *located);
/* "(/usr/lib/libc.so.6)". `image` may be NULL. */
void script_write_binary(FILE *out, const struct image *image);
