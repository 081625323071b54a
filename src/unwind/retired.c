#include "unwind/retired.h"

#include "isa/isa.h"
#include "unwind/frames.h"
#include "unwind/lost_caller.h"

enum { WORD = sizeof(uint64_t) };

/* Registers from a later interrupt may be from after the callee has returned, and then need nothing. */
static void undo_call(struct frame_walk *walk, const struct sample *sample, uint64_t return_address)
{
	struct cursor top = cursor_of(walk->stack);
	if (sample_register_timing(sample) == REGISTERS_AFTER || cursor_u64(&top) == return_address)
		walk->floor = walk->registers.values[walk->abi->stack_pointer] += WORD;
}

bool walk_past_retired(struct unwinder *unwinder, struct frame_walk *walk)
{
	runtime_addr pc = {walk->registers.pc};
	uint32_t index = waypoints_find(&unwinder->waypoints, pc, WAYPOINT_RUNNING);
	const struct waypoint *waypoint = waypoint_at(&unwinder->waypoints, index);
	struct span code = waypoint->is_linked ? image_bytes(waypoint->key.image, waypoint->address) : (struct span){0};
	struct lifted lifted;
	if (!code.size || !isa_for(walk->abi->arch)->lift(code, waypoint->address, &lifted))
		return true;
	switch (lifted.insn.flow) {
	case FLOW_NEXT:
		walk->registers.pc += lifted.insn.length;
		return true;
	case FLOW_CALL:
	case FLOW_INDIRECT_CALL:
		undo_call(walk, unwinder->waypoints.located->sample, pc.value + lifted.insn.length);
		return true;
	case FLOW_RETURN:
		add_frame(unwinder, index, pc);
		return pass_lost_caller(unwinder, walk, index) || walk_stop(walk, STACK_RETURNED);
	default:
		return true; /* A jump moves nothing. */
	}
}
