/* An ELF file, with its symbols, DWARF or BTF and call frames, through the analysis of its first functions. */
#include "fuzz.h"
#include "image/frames.h"
#include "image/image_set.h"
#include "image/source_lines.h"
#include "typeflow/typeflow.h"

enum { FUNCTION_LIMIT = 24, FRAME_LIMIT = 4, WINDOW_SIZE = 16, MOVING_MUTATION_ODDS = 16 };

static void look_up(struct image *image, link_addr address)
{
	struct source_frame frames[FRAME_LIMIT];
	struct cfi_row row;
	for (size_t i = image_frames_at(image, address, frames, FRAME_LIMIT); i--;) {
		read_text(frames[i].name);
		read_text(frames[i].at.file);
	}
	image_cfi_row(image, address, &row);
}

static void analyse(struct typeflow *typeflow, struct image *image, const struct symbol *function)
{
	struct cfg *cfg = cfg_build(image, function);
	if (!cfg)
		return;
	struct function_types *types = typeflow_analyse(typeflow, cfg);
	for (uint32_t i = 0; i < cfg->insns.count; i++) {
		if (!cfg->insns.items[i].access_count)
			continue;
		look_up(image, cfg->insns.items[i].address);
		function_types_at(types, i);
		free(function_types_explain(types, i));
	}
	function_types_free(types);
	cfg_free(cfg);
}

static void explore(struct image *image)
{
	struct typeflow *typeflow = typeflow_new();
	struct symbol_list functions = image_function_symbols(image);
	for (size_t i = 0; i < functions.count && i < FUNCTION_LIMIT; i++) {
		read_text(image_symbol_label(image, &functions.items[i]));
		look_up(image, functions.items[i].range.start);
		analyse(typeflow, image, cfg_function_of(image, &functions.items[i]));
	}
	typeflow_free(typeflow);
}

/* An inserted or removed byte moves the section headers, and the file is refused at once. So most changes are in place.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
	if (size <= WINDOW_SIZE || seed % MOVING_MUTATION_ODDS == 0)
		return LLVMFuzzerMutate(data, size, capacity);
	LLVMFuzzerMutate(data + seed / MOVING_MUTATION_ODDS % (size - WINDOW_SIZE + 1), WINDOW_SIZE, WINDOW_SIZE);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct image_set *set = image_set_new(&(struct image_search){.symfs = "root", .running_system = "root"}, NULL);
	struct image *image;
	if (succeeded(image_set_open(set, as_file((struct span){data, size}), &image)))
		explore(image);
	image_set_free(set);
	return 0;
}
