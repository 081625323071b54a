#include "unwind/waypoints.h"

#include "image/frames.h"

struct known_space {
	struct address_space space;
};

void waypoints_init(struct waypoints *waypoints)
{
	waypoints->all = TABLE_OF(struct waypoint, key);
	waypoints->spaces = TABLE_OF(struct known_space, space);
}

void waypoints_free(struct waypoints *waypoints)
{
	table_free(&waypoints->all);
	table_free(&waypoints->spaces);
	VEC_FREE(&waypoints->rows);
	rule_finder_free(&waypoints->finder);
}

void waypoints_enter(struct waypoints *waypoints, const struct located_sample *located)
{
	uint64_t machine = machine_serial(located->thread.space.machine);
	if (machine != waypoints->machine) {
		waypoints->machine = machine;
		waypoints->earlier_spaces += (uint32_t)waypoints->spaces.count;
		table_free(&waypoints->spaces);
	}
	size_t index = table_index(&waypoints->spaces, table_add(&waypoints->spaces, &located->thread.space, NULL));
	waypoints->located = located;
	waypoints->scope = 2 * (waypoints->earlier_spaces + (uint32_t)index + 1);
}

/* The kernel's chains hold interrupted addresses too, and do not mark them. */
static void link_kernel_waypoint(struct waypoint *waypoint)
{
	struct image *image = waypoint->key.image;
	waypoint->is_linked = image_code_address(image, (file_offset){waypoint->key.offset}, &waypoint->address);
	const struct symbol *symbol = waypoint->is_linked ? image_function_symbol(image, waypoint->address) : NULL;
	bool starts_function = symbol && symbol->range.start.value == waypoint->address.value;
	waypoint->in_call = waypoint->is_linked && waypoint->key.role == WAYPOINT_RETURN && !starts_function;
	waypoint->address.value -= waypoint->in_call;
}

const struct waypoint *waypoint_linked(struct waypoints *waypoints, uint32_t index)
{
	struct waypoint *waypoint = waypoint_at(waypoints, index);
	if (waypoint->key.is_kernel && waypoint->key.image && !waypoint->is_linked)
		link_kernel_waypoint(waypoint);
	return waypoint;
}

/* Hand-written code may push an address to return to, and then describes it as a signal frame or as the last one. */
static bool expects_planted_return(struct image *image, link_addr call)
{
	struct cfi_row row;
	return image_cfi_row(image, call, &row) == CFI_FOUND &&
	       (row.is_signal_frame || row.columns[row.return_column].kind == CFI_UNDEFINED);
}

/* `waypoint->address` is the byte before the return address. Moves it on where no call is there. */
static void examine_return(struct waypoint *waypoint)
{
	struct image *image = waypoint->key.image;
	link_addr target = {waypoint->address.value + 1};
	const struct unwind_abi *abi = unwind_abi_for(image_arch(image));
	struct code_window code = abi ? code_window_at(image, target) : (struct code_window){0};
	/* A JVM's interpreter pushes return addresses itself. */
	if ((!code.before.size && !code.after.size) || image_kind(image) == IMAGE_JIT) {
		waypoint->in_call = true;
	} else if (abi->follows_call(code) && abi->is_thread_start(code)) {
		waypoint->in_call = true;
		waypoint->rule = rule_ending(STACK_COMPLETE);
	} else if (abi->is_context_start(code) && !abi->follows_call(code)) {
		waypoint->rule = rule_ending(STACK_COMPLETE);
	} else if (!abi->is_signal_trampoline(code)) {
		waypoint->in_call = abi->follows_call(code) || expects_planted_return(image, waypoint->address);
		waypoint->is_false_return = !waypoint->in_call;
	}
	if (!waypoint->in_call)
		waypoint->address = target;
}

/* A call may be the last instruction of its mapping, and a signal trampoline the first. */
static const struct mapping *find_mapping(const struct waypoints *waypoints, runtime_addr address,
                                          enum waypoint_role role)
{
	const struct mapping *mapping =
		located_find(waypoints->located, (runtime_addr){address.value - (role == WAYPOINT_RETURN)});
	return mapping && mapping->is_executable ? mapping : located_find(waypoints->located, address);
}

static void link_waypoint(struct waypoint *waypoint, const struct mapping *mapping, runtime_addr address)
{
	bool is_return = waypoint->key.role == WAYPOINT_RETURN;
	bool steps_back = is_return && address.value != mapping->start.value;
	waypoint->is_linked =
		mapping_link_address(mapping, (runtime_addr){address.value - steps_back}, &waypoint->address);
	if (waypoint->is_linked && is_return) {
		waypoint->address.value -= !steps_back;
		examine_return(waypoint);
	}
}

uint32_t waypoints_resolve(struct waypoints *waypoints, runtime_addr address, enum waypoint_role role)
{
	const struct mapping *mapping = find_mapping(waypoints, address, role);
	struct waypoint_key key = {.offset = address.value, .role = role, .is_kernel = (int64_t)address.value < 0};
	if (mapping)
		key = (struct waypoint_key){mapping->image, mapping_file_offset(mapping, address).value, role,
		                            mapping->is_kernel, mapping->is_executable};
	bool added;
	struct waypoint *waypoint = table_add(&waypoints->all, &key, &added);
	if (added && mapping && !mapping->is_kernel)
		link_waypoint(waypoint, mapping, address);
	if (added && !waypoint->is_linked)
		waypoint->address.value = key.offset;
	return (uint32_t)table_index(&waypoints->all, waypoint);
}

void waypoint_read_rule(struct waypoints *waypoints, struct waypoint *waypoint)
{
	struct image *image = waypoint->key.image;
	if (!image || !waypoint->key.is_executable)
		waypoint->rule = rule_ending(STACK_NO_MAPPING);
	else if (image_kind(image) == IMAGE_JIT && !image_bytes(image, waypoint->address).size)
		waypoint->rule = rule_of_frame_record(waypoints->located->recording->arch != ARCH_X86_64);
	else if (!waypoint->is_linked || (!image_binary(image) && image_kind(image) != IMAGE_JIT))
		waypoint->rule = rule_ending(STACK_NO_BINARY);
	else
		waypoint->rule = rule_find(&waypoints->finder, image, waypoint->address, waypoint->in_call);
}

const struct cfi_row *waypoint_row(struct waypoints *waypoints, struct waypoint *waypoint)
{
	if (!waypoint->row) {
		VEC_PUSH(&waypoints->rows, (struct cfi_row){0});
		image_cfi_row(waypoint->key.image, waypoint->address, VEC_LAST(&waypoints->rows));
		waypoint->row = (uint32_t)waypoints->rows.count;
	}
	return &waypoints->rows.items[waypoint->row - 1];
}
