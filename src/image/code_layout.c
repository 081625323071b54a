#include "image/code_layout.h"

#include "image/image_state.h"

#include <sys/param.h>

enum { SMALLEST_PAGE = 4096, LARGEST_PAGE = 64 * 1024, PAGE_SIZE_STEP = 4 };

/* Whether one range lies within the other: a loader may map more than a segment, and a program may split it. */
static bool nests(uint64_t first, uint64_t first_length, uint64_t second, uint64_t second_length)
{
	return first_length <= second_length ? first - second <= second_length - first_length
	                                     : second - first <= first_length - second_length;
}

static struct code_fit fit_of_segment(const struct elf_file *file, const struct elf_segment *segment,
                                      const struct mapped_code *code, uint64_t page)
{
	uint64_t slack = segment->address.value % page, length = roundup(slack + segment->file_size, page);
	uint64_t offset = segment->offset.value - slack, address = segment->address.value - slack;
	if (file->type == ET_EXEC) {
		uint64_t shift = (offset - address) - (code->page_offset - code->start.value);
		if (!nests(code->start.value, code->length, address, length))
			return (struct code_fit){FIT_NONE};
		return (struct code_fit){shift ? FIT_MOVED_BY_ADDRESS : FIT_SAME, shift};
	}
	if (nests(code->page_offset, code->length, offset, length))
		return (struct code_fit){FIT_SAME};
	return code->length == length ? (struct code_fit){FIT_MOVED_BY_SIZE, offset - code->page_offset}
	                              : (struct code_fit){FIT_NONE};
}

const struct mapped_code *image_mapped_code(const struct image *image)
{
	return &image->first.code;
}

struct code_fit code_fit_of(const struct elf_file *file, const struct mapped_code *code)
{
	struct code_fit best = {code->length ? FIT_NONE : FIT_SAME};
	uint64_t largest = file->machine == EM_X86_64 ? SMALLEST_PAGE : LARGEST_PAGE;
	/* A recording does not give its page size. */
	for (uint64_t page = SMALLEST_PAGE; page <= largest; page *= PAGE_SIZE_STEP) {
		if (page > SMALLEST_PAGE && (code->start.value | code->length | code->page_offset) % page)
			break;
		VEC_EACH (segment, &file->segments) {
			if (segment->type != PT_LOAD || !(segment->flags & PF_X))
				continue;
			struct code_fit fit = fit_of_segment(file, segment, code, page);
			if (fit.kind > best.kind)
				best = fit;
		}
	}
	return best;
}
