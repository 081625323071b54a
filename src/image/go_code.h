/* What the table of Go's runtime says of an image's code, with or without symbols and DWARF. Thread-safe. */
#pragma once
#include "debuginfo/cfi/cfi.h"
#include "elf/go_table.h"
#include "image/image.h"

/* NULL unless it is a Go binary. */
const struct go_table *image_go_table(struct image *image);
/* False for other code, such as the C that cgo links in. */
bool image_has_go_code_at(struct image *image, link_addr address);

/* Unlike Go's .debug_frame, this says where the frame pointer is saved and where a stack ends. */
bool go_cfi_row(struct image *image, link_addr address, struct cfi_row *row);
