#include "image/frames.h"

#include "base/arena.h"
#include "base/lock.h"
#include "base/table.h"
#include "image/go_code.h"
#include "image/image_state.h"

static struct cfi *open_section(struct elf_file *file, const char *name, bool is_debug_frame)
{
	const struct elf_section *section = elf_section_named(file, name);
	if (!section || !file->is_64_bit || file->is_big_endian)
		return NULL;
	return cfi_open(&(struct cfi_section){elf_section_bytes(file, name), section->address, is_debug_frame});
}

/* The header and the entries may lie in segments with different distances from address to file offset, so each is
 * found by its own address. */
static struct cfi *open_through_header(struct elf_file *file)
{
	const struct elf_segment *segment = elf_segment_of_type(file, PT_GNU_EH_FRAME);
	if (!segment || !file->is_64_bit || file->is_big_endian)
		return NULL;
	struct cfi_section section = {.header = elf_bytes_at(file, segment->address),
	                              .header_address = segment->address};
	if (!cfi_header_target(section.header, section.header_address, &section.address))
		return NULL;
	section.bytes = elf_bytes_at(file, section.address);
	return section.bytes.size ? cfi_open(&section) : NULL;
}

static void *open_eh_frame(struct image *image)
{
	struct elf_file *binary = image_binary(image);
	struct cfi *cfi = binary ? open_through_header(binary) : NULL;
	return cfi ? cfi : open_section(binary, ".eh_frame", false);
}

static void *open_debug_frame(struct image *image)
{
	struct cfi *cfi = open_section(image_binary(image), ".debug_frame", true);
	if (cfi || !image_debug_file(image) || shift_to_binary(image, image->debug_file))
		return cfi;
	return open_section(image->debug_file, ".debug_frame", true);
}

static void close_table(void *cfi)
{
	cfi_close(cfi);
}

static const struct image_attachment tables[] = {{open_eh_frame, close_table}, {open_debug_frame, close_table}};

enum cfi_answer image_cfi_row(struct image *image, link_addr address, struct cfi_row *row)
{
	enum cfi_answer failure = CFI_NOT_COVERED;
	if (go_cfi_row(image, address, row))
		return CFI_FOUND;
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		const struct cfi *cfi = image_attached(image, &tables[i]);
		enum cfi_answer answer = cfi ? cfi_row_at(cfi, address, row) : CFI_NOT_COVERED;
		if (answer == CFI_FOUND)
			return answer;
		if (answer == CFI_MALFORMED)
			failure = answer;
	}
	return failure;
}

bool image_cfa_at(struct image *image, link_addr address, unsigned *reg, int64_t *offset)
{
	struct cfi_row row;
	if (image_cfi_row(image, address, &row) != CFI_FOUND || row.cfa.kind != CFI_IN_REGISTER ||
	    row.cfa.reg >= GENERAL_REGISTER_LIMIT)
		return false;
	*reg = row.cfa.reg;
	*offset = row.cfa.offset;
	return true;
}

link_addr image_exception_table(struct image *image, link_addr start)
{
	const struct cfi *eh_frame = image_attached(image, &tables[0]);
	return eh_frame ? cfi_exception_table(eh_frame, start) : (link_addr){0};
}

struct unnamed_functions {
	pthread_mutex_t lock;
	struct arena arena;
	struct table by_start;
};

struct unnamed_function {
	link_addr start;
	const struct symbol *symbol;
};

static void *make_unnamed(__attribute__((unused)) struct image *image)
{
	struct unnamed_functions *unnamed = memory_zeroed(1, sizeof(*unnamed));
	pthread_mutex_init(&unnamed->lock, NULL);
	unnamed->by_start = TABLE_OF(struct unnamed_function, start);
	return unnamed;
}

static void release_unnamed(void *state)
{
	struct unnamed_functions *unnamed = state;
	pthread_mutex_destroy(&unnamed->lock);
	arena_free(&unnamed->arena);
	table_free(&unnamed->by_start);
	free(unnamed);
}

const struct symbol *image_function_at(struct image *image, link_addr address)
{
	static const struct image_attachment attachment = {make_unnamed, release_unnamed};
	const struct symbol *named = image_function_symbol(image, address);
	const struct cfi *eh_frame = named ? NULL : image_attached(image, &tables[0]);
	struct symbol made = {.name = "", .is_function = true};
	if (!eh_frame || !cfi_entry_range(eh_frame, address, &made.range))
		return named;
	struct unnamed_functions *unnamed = image_attached(image, &attachment);
	HOLD_LOCK(&unnamed->lock);
	struct unnamed_function *function = table_add(&unnamed->by_start, &made.range.start, NULL);
	if (!function->symbol)
		function->symbol = arena_copy(&unnamed->arena, &made, 1, sizeof(made));
	return function->symbol;
}
