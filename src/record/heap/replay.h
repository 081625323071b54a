/* Plays the programs' calls back, so that at any time it knows which objects each process has. */
#pragma once
#include "record/heap/ledger.h"
#include "record/heap/streams.h"

struct code_range {
	uint64_t start, end;
	uint64_t key; /* Of `start`: the same for the same byte of a binary, in any process. */
};

enum { YOUNG_OBJECT_BITS = 8 };

struct heap_process {
	uint32_t pid, threads;
	bool has_library;
	char name[16];
	uint64_t changed_at; /* The kernel's time of the last change to `code`. */
	VEC(struct code_range) code;
	struct objects objects;
	/* Most objects are freed within microseconds. They wait here, by a hash of their address, and never cost a
	 * search. A free place has start 0. */
	struct live_object young[1 << YOUNG_OBJECT_BITS];
};

struct process_entry {
	uint32_t pid;
	struct heap_process *process; /* NULL once it has ended. */
};

struct replay {
	struct streams streams;
	struct ledger ledger;
	struct table processes; /* Of struct process_entry. */
	double tick_length;     /* In nanoseconds. */
	/* Calls were dropped up to this time, so any object made before it may be gone. */
	uint64_t blind_until;
	uint64_t process_count;
	/* Each is called as it happens. */
	void (*new_stack)(void *context, uint32_t number, const struct heap_stack *stack);
	void (*hidden_malloc)(void *context, const struct heap_process *process);
	void *context;
};

void replay_init(struct replay *replay, struct heap_channel *channel);
void replay_free(struct replay *replay);
/* Plays the events before this time of the channel's. */
void replay_until(struct replay *replay, uint64_t time);

/* Moves the young objects in among the others, which must be done before those are searched or visited. */
void replay_settle(struct replay *replay, struct heap_process *process);

/* NULL unless it is running. */
struct heap_process *replay_process(const struct replay *replay, uint32_t pid);
/* `parent` may be NULL. */
struct heap_process *replay_start_process(struct replay *replay, uint32_t pid, struct heap_process *parent);
/* For an exec or an exit: its objects are gone, and count as never freed. */
void replay_end_image(struct replay *replay, struct heap_process *process, uint64_t time);
/* For a process that is no longer followed: the same, but its threads live on. */
void replay_abandon_objects(struct replay *replay, struct heap_process *process);
void replay_end_process(struct replay *replay, struct heap_process *process, uint64_t time);
void replay_end_thread(struct replay *replay, uint32_t tid, uint64_t time);
/* Whether one that had called the allocator by that time has not ended. */
bool replay_has_threads(const struct replay *replay, const struct heap_process *process, uint64_t time);
/* For those whose end the kernel did not tell of. */
void replay_end_vanished_threads(struct replay *replay);
void replay_map_code(struct heap_process *process, struct code_range range);
/* For a return address; or NULL. */
const struct code_range *replay_code_of_frame(const struct heap_process *process, uint64_t address);
/* Forgets every object. */
void replay_go_blind(struct replay *replay, uint64_t until);
/* Charges a sample that was taken in the allocator to the stack of the object that it was making or freeing. */
void replay_charge(struct replay *replay, uint32_t tid, enum heap_sample_state state, uint64_t period);
