#include "unwind/spots.h"

#include "image/frames.h"

struct known_space {
	struct address_space space;
};

void spots_init(struct spots *spots)
{
	spots->all = TABLE_OF(struct spot, key);
	spots->spaces = TABLE_OF(struct known_space, space);
}

void spots_free(struct spots *spots)
{
	table_free(&spots->all);
	table_free(&spots->spaces);
	VEC_FREE(&spots->rows);
	rule_finder_free(&spots->finder);
}

void spots_enter(struct spots *spots, const struct located_sample *located)
{
	size_t index = table_index(&spots->spaces, table_add(&spots->spaces, &located->thread.space, NULL));
	spots->located = located;
	spots->scope = 2 * ((uint32_t)index + 1);
}

static bool starts_function(struct image *image, link_addr address)
{
	const struct symbol *symbol = image_function_symbol(image, address);
	return symbol && symbol->range.start.value == address.value;
}

/* Hand-written code may push an address to return to, and then describes it as a signal frame or as the last one. */
static bool expects_planted_return(struct image *image, link_addr call)
{
	struct cfi_row row;
	return image_cfi_row(image, call, &row) == CFI_FOUND &&
	       (row.is_signal_frame || row.columns[row.return_column].kind == CFI_UNDEFINED);
}

/* `spot->address` is the byte before the return address. Moves it on where no call is there. */
static void examine_return(struct spot *spot)
{
	struct image *image = spot->key.image;
	link_addr target = {spot->address.value + 1};
	const struct unwind_abi *abi = spot->key.is_kernel ? NULL : unwind_abi_for(image_arch(image));
	struct code_window code = abi ? code_window_at(image, target) : (struct code_window){0};
	if (!code.before.size && !code.after.size) {
		/* The kernel's chains hold interrupted addresses too, and do not mark them. */
		spot->in_call = !spot->key.is_kernel || !starts_function(image, target);
	} else if (abi->is_context_start(code) && !abi->follows_call(code)) {
		spot->rule = rule_ending(STACK_COMPLETE);
	} else if (!abi->is_signal_trampoline(code)) {
		spot->in_call = abi->follows_call(code) || expects_planted_return(image, spot->address);
		spot->is_false_return = !spot->in_call;
	}
	if (!spot->in_call)
		spot->address = target;
}

/* A call may be the last instruction of its mapping, and a signal trampoline the first. */
static const struct mapping *find_mapping(const struct spots *spots, runtime_addr address, enum spot_role role)
{
	const struct mapping *mapping =
		located_find(spots->located, (runtime_addr){address.value - (role == SPOT_RETURN)});
	return mapping && mapping->is_executable ? mapping : located_find(spots->located, address);
}

static void link_spot(struct spot *spot, const struct mapping *mapping, runtime_addr address)
{
	bool is_return = spot->key.role == SPOT_RETURN;
	bool steps_back = is_return && address.value != mapping->start.value;
	spot->is_linked = mapping_link_address(mapping, (runtime_addr){address.value - steps_back}, &spot->address);
	if (spot->is_linked && is_return) {
		spot->address.value -= !steps_back;
		examine_return(spot);
	}
}

uint32_t spots_resolve(struct spots *spots, runtime_addr address, enum spot_role role)
{
	const struct mapping *mapping = find_mapping(spots, address, role);
	struct spot_key key = {.offset = address.value, .role = role, .is_kernel = (int64_t)address.value < 0};
	if (mapping)
		key = (struct spot_key){mapping->image, mapping_file_offset(mapping, address).value, role,
		                        mapping->is_kernel, mapping->is_executable};
	bool added;
	struct spot *spot = table_add(&spots->all, &key, &added);
	if (added && mapping)
		link_spot(spot, mapping, address);
	if (added && !spot->is_linked)
		spot->address.value = key.offset;
	return (uint32_t)table_index(&spots->all, spot);
}

void spot_read_rule(struct spots *spots, struct spot *spot)
{
	struct image *image = spot->key.image;
	if (!image || !spot->key.is_executable)
		spot->rule = rule_ending(STACK_NO_MAPPING);
	else if (image_kind(image) == IMAGE_JIT)
		spot->rule = rule_of_frame_record();
	else if (!spot->is_linked || !image_binary(image))
		spot->rule = rule_ending(STACK_NO_BINARY);
	else
		spot->rule = rule_find(&spots->finder, image, spot->address, spot->in_call);
}

const struct cfi_row *spot_row(struct spots *spots, struct spot *spot)
{
	if (!spot->row) {
		VEC_PUSH(&spots->rows, (struct cfi_row){0});
		image_cfi_row(spot->key.image, spot->address, VEC_LAST(&spots->rows));
		spot->row = (uint32_t)spots->rows.count;
	}
	return &spots->rows.items[spot->row - 1];
}
