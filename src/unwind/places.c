#include "unwind/places.h"

#include "image/frames.h"

struct known_space {
	struct address_space space;
};

void places_init(struct places *places)
{
	places->all = TABLE_OF(struct place, key);
	places->spaces = TABLE_OF(struct known_space, space);
}

void places_free(struct places *places)
{
	table_free(&places->all);
	table_free(&places->spaces);
	VEC_FREE(&places->rows);
	rule_finder_free(&places->finder);
}

void places_enter(struct places *places, const struct located_sample *located)
{
	size_t index = table_index(&places->spaces, table_add(&places->spaces, &located->thread.space, NULL));
	places->located = located;
	places->scope = 2 * ((uint32_t)index + 1);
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

/* `place->address` is the byte before the return address. Moves it on where no call is there. */
static void examine_return(struct place *place)
{
	struct image *image = place->key.image;
	link_addr target = {place->address.value + 1};
	const struct unwind_abi *abi = place->key.is_kernel ? NULL : unwind_abi_for(image_arch(image));
	struct code_window code = abi ? code_window_at(image, target) : (struct code_window){0};
	if (!code.before.size && !code.after.size) {
		/* The kernel's chains hold interrupted addresses too, and do not mark them. */
		place->in_call = !place->key.is_kernel || !starts_function(image, target);
	} else if (abi->is_context_start(code) && !abi->follows_call(code)) {
		place->rule = rule_ending(STACK_COMPLETE);
	} else if (!abi->is_signal_trampoline(code)) {
		place->in_call = abi->follows_call(code) || expects_planted_return(image, place->address);
		place->is_false_return = !place->in_call;
	}
	if (!place->in_call)
		place->address = target;
}

/* A call may be the last instruction of its mapping, and a signal trampoline the first. */
static const struct mapping *find_mapping(const struct places *places, runtime_addr address, enum place_role role)
{
	const struct mapping *mapping =
		located_find(places->located, (runtime_addr){address.value - (role == PLACE_RETURN)});
	return mapping && mapping->is_executable ? mapping : located_find(places->located, address);
}

static void link_place(struct place *place, const struct mapping *mapping, runtime_addr address)
{
	bool is_return = place->key.role == PLACE_RETURN;
	bool steps_back = is_return && address.value != mapping->start.value;
	place->is_linked = mapping_link_address(mapping, (runtime_addr){address.value - steps_back}, &place->address);
	if (place->is_linked && is_return) {
		place->address.value -= !steps_back;
		examine_return(place);
	}
}

uint32_t places_resolve(struct places *places, runtime_addr address, enum place_role role)
{
	const struct mapping *mapping = find_mapping(places, address, role);
	struct place_key key = {.offset = address.value, .role = role, .is_kernel = (int64_t)address.value < 0};
	if (mapping)
		key = (struct place_key){mapping->image, mapping_file_offset(mapping, address).value, role,
		                         mapping->is_kernel, mapping->is_executable};
	bool added;
	struct place *place = table_add(&places->all, &key, &added);
	if (added && mapping)
		link_place(place, mapping, address);
	if (added && !place->is_linked)
		place->address.value = key.offset;
	return (uint32_t)table_index(&places->all, place);
}

void place_read_rule(struct places *places, struct place *place)
{
	struct image *image = place->key.image;
	if (!image || !place->key.is_executable)
		place->rule = rule_ending(STACK_NO_MAPPING);
	else if (image_kind(image) == IMAGE_JIT)
		place->rule = rule_of_frame_record();
	else if (!place->is_linked || !image_binary(image))
		place->rule = rule_ending(STACK_NO_BINARY);
	else
		place->rule = rule_find(&places->finder, image, place->address, place->in_call);
}

const struct cfi_row *place_row(struct places *places, struct place *place)
{
	if (!place->row) {
		VEC_PUSH(&places->rows, (struct cfi_row){0});
		image_cfi_row(place->key.image, place->address, VEC_LAST(&places->rows));
		place->row = (uint32_t)places->rows.count;
	}
	return &places->rows.items[place->row - 1];
}
