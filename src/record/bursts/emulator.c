#include "record/bursts/emulator.h"

#include "base/hash.h"
#include "isa/straight_code.h"
#include "record/bursts/host_cpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unicorn/unicorn.h>

enum {
	BLOCKS_PER_LEG_LIMIT = 4 * LEG_BRANCH_LIMIT,
	KNOWN_BLOCKS_LIMIT = 100000, /* Past it the engine starts afresh, which bounds its memory. */
	ARITHMETIC_AND_DIRECTION_FLAGS = 0xcd5,
	TRAPPING_FLAGS = 1 << 8 | 1 << 18,
	RESUME_FLAG = 1 << 16, /* The next instruction passes its breakpoint unseen. */
	CLOCK_TICKS_PER_BLOCK = 7,
	/* Unicorn maps this for its translations, and exits if it cannot. */
	TRANSLATION_BUFFER_SIZE = 1 << 30,
	SHORT_JUMP = 0xeb,
	SHORT_JUMP_SIZE = 2,
	SHARED_REGISTER_COUNT = 33,
};

#define UNICORN_FUNCTIONS(X)                                                                                           \
	X(uc_open);                                                                                                    \
	X(uc_close);                                                                                                   \
	X(uc_ctl);                                                                                                     \
	X(uc_hook_add);                                                                                                \
	X(uc_mem_map_ptr);                                                                                             \
	X(uc_reg_write);                                                                                               \
	X(uc_reg_read_batch);                                                                                          \
	X(uc_reg_write_batch);                                                                                         \
	X(uc_emu_start);                                                                                               \
	X(uc_emu_stop)

/* Code that Unicorn may have translated. Translations are kept between bursts, as long as the bytes stay the same. */
struct block {
	uint64_t address, hash;
	struct straight_code code;
	uint32_t first_effect, effect_count;
	uint32_t checked_generation;
	bool is_writable; /* Then it may change within a leg. */
};

struct emulator {
#define DECLARE(name) __typeof__(name)(*(name))
	UNICORN_FUNCTIONS(DECLARE);
	uc_engine *engine;
	struct shadow_memory memory;
	struct table blocks;
	effect_list effects;
	struct unknown_values unknown;
	struct host_cpu *host;
	/* What passes between Unicorn and the host's CPU, and Unicorn's name for each part. */
	struct thread_state state;
	int register_names[SHARED_REGISTER_COUNT];
	void *register_places[SHARED_REGISTER_COUNT];

	struct leg *leg;
	size_t branch_limit;
	uint64_t first_clock; /* Or 0, until the leg has read it. */
	bool has_ended, code_has_changed;
	unsigned blocks_run;
	struct block reached;                             /* The last that the real thread is sure to start. */
	uint32_t running_size;                            /* Of as much of it as Unicorn runs at once; or 0. */
	struct block previous;                            /* Whose branch is about to show its target; or zero. */
	struct block translated;                          /* What Unicorn is reading; or zero. */
	uint8_t *covered, covered_bytes[SHORT_JUMP_SIZE]; /* Its lone instruction, under a jump; or NULL. */
};

static bool end_leg(struct emulator *emulator, enum burst_end end)
{
	if (!emulator->has_ended)
		emulator->leg->end = end;
	emulator->has_ended = true;
	emulator->uc_emu_stop(emulator->engine);
	return false;
}

/* Up to `size` executable bytes. They are in one piece but across the border of two regions. */
static struct span code_at(struct emulator *emulator, uint64_t address, size_t size)
{
	struct span code = {shadow_touch(&emulator->memory, address, PROT_EXEC), 0};
	while (code.bytes && code.size < size &&
	       shadow_touch(&emulator->memory, address + code.size, PROT_EXEC) == code.bytes + code.size)
		code.size = MIN(size, code.size + SHADOW_PAGE_SIZE - (address + code.size) % SHADOW_PAGE_SIZE);
	return code;
}

static void decode_block(struct emulator *emulator, struct block *block)
{
	struct span code = code_at(emulator, block->address, STRAIGHT_CODE_LIMIT + INSTRUCTION_SIZE_LIMIT);
	block->first_effect = (uint32_t)emulator->effects.count;
	block->code = code.size ? straight_code_decode(code, &emulator->effects)
	                        : (struct straight_code){STRAIGHT_TO_MISSING_BYTES};
	block->effect_count = (uint32_t)emulator->effects.count - block->first_effect;
	block->hash = hash_bytes(code.bytes, block->code.size);
}

/* Returns NULL, and ends the leg, where the block cannot be run. */
static const struct block *runnable_block(struct emulator *emulator, uint64_t address)
{
	if (emulator->has_ended)
		return NULL;
	bool added;
	struct block *block = table_add(&emulator->blocks, &address, &added);
	if (added || block->code.end >= STRAIGHT_TO_UNSUPPORTED) {
		/* So that one that is decoded again and again takes no more room. */
		if (!added && block->first_effect + block->effect_count == emulator->effects.count)
			emulator->effects.count = block->first_effect;
		decode_block(emulator, block);
	} else if (block->checked_generation != emulator->memory.generation) {
		struct span code = code_at(emulator, address, block->code.size);
		if (code.size != block->code.size) {
			emulator->reached = (struct block){address, .code.end = STRAIGHT_TO_MISSING_BYTES};
			end_leg(emulator, BURST_AT_FAULT);
			return NULL;
		}
		emulator->code_has_changed |= hash_bytes(code.bytes, code.size) != block->hash;
	}
	emulator->reached = *block;
	if (block->checked_generation != emulator->memory.generation) {
		block->is_writable = shadow_is_writable(&emulator->memory, address);
		block->checked_generation = block->is_writable ? 0 : emulator->memory.generation;
	}
	if (block->code.end == STRAIGHT_TO_SYSTEM_CALL)
		end_leg(emulator, BURST_AT_SYSTEM_CALL);
	else if (block->code.end == STRAIGHT_TO_MISSING_BYTES)
		end_leg(emulator, BURST_AT_FAULT);
	else if (block->code.end == STRAIGHT_TO_UNSUPPORTED || emulator->code_has_changed)
		end_leg(emulator, BURST_AT_UNSUPPORTED);
	return emulator->has_ended ? NULL : block;
}

/* Unicorn is shown a jump over a lone instruction, and the host's CPU runs it when the jump arrives. */
static void cover_lone_instruction(struct emulator *emulator, const struct block *block)
{
	emulator->covered = shadow_touch(&emulator->memory, block->address + block->code.last_offset, PROT_EXEC);
	memcpy(emulator->covered_bytes, emulator->covered, SHORT_JUMP_SIZE);
	emulator->covered[0] = SHORT_JUMP;
	emulator->covered[1] = (uint8_t)(block->code.size - block->code.last_offset - SHORT_JUMP_SIZE);
}

static void end_translation(struct emulator *emulator)
{
	if (emulator->covered)
		memcpy(emulator->covered, emulator->covered_bytes, SHORT_JUMP_SIZE);
	emulator->covered = NULL;
	emulator->translated = (struct block){0};
}

static uint32_t translated_size(const struct straight_code *code)
{
	return code->end == STRAIGHT_TO_LONE_INSTRUCTION ? code->last_offset + SHORT_JUMP_SIZE : code->size;
}

/* The clock goes on as fast as it would for the real thread, not as slowly as the emulator runs. */
static void correct_clock(struct emulator *emulator)
{
	uint64_t *general = emulator->state.general, passed = (uint64_t)emulator->blocks_run * CLOCK_TICKS_PER_BLOCK;
	if (!emulator->first_clock)
		emulator->first_clock = (general[X86_RDX] << 32 | general[X86_RAX]) - passed;
	general[X86_RAX] = (uint32_t)(emulator->first_clock + passed);
	general[X86_RDX] = (emulator->first_clock + passed) >> 32;
}

static void run_lone_instruction(struct emulator *emulator, uint64_t address, size_t size)
{
	struct lone_instruction lone;
	if (!lone_instruction_decode(code_at(emulator, address, size), &lone) || lone.original_size != size) {
		end_leg(emulator, BURST_AT_UNSUPPORTED);
		return;
	}
	emulator->uc_reg_read_batch(emulator->engine, emulator->register_names, emulator->register_places,
	                            SHARED_REGISTER_COUNT);
	emulator->state.pc = address + size;
	enum host_result result =
		host_cpu_step(emulator->host, &lone, &emulator->state, &emulator->memory, &emulator->unknown);
	if (lone.reads_clock)
		correct_clock(emulator);
	emulator->uc_reg_write_batch(emulator->engine, emulator->register_names, emulator->register_places,
	                             SHARED_REGISTER_COUNT);
	if (result != HOST_RAN)
		end_leg(emulator, result == HOST_FAULTED ? BURST_AT_FAULT : BURST_AT_UNSUPPORTED);
}

static void follow_unknown_values(struct emulator *emulator)
{
	const struct instruction_effect *effects = emulator->effects.items + emulator->reached.first_effect;
	size_t count = emulator->reached.effect_count;
	while (count && effects[count - 1].offset >= emulator->running_size)
		count--;
	emulator->running_size = 0;
	if (!unknown_values_follow(&emulator->unknown, effects, count))
		end_leg(emulator, BURST_AT_UNSUPPORTED);
}

static void arrive_at(struct emulator *emulator, uint64_t address)
{
	const struct block previous = emulator->previous;
	struct leg *leg = emulator->leg;
	emulator->previous.address = 0;
	if (emulator->has_ended || !emulator->running_size)
		return;
	uint64_t last = previous.address + previous.code.last_offset, next = previous.address + previous.code.size;
	bool is_lone = previous.address && previous.code.end == STRAIGHT_TO_LONE_INSTRUCTION;
	if (is_lone)
		run_lone_instruction(emulator, last, next - last);
	follow_unknown_values(emulator);
	if (emulator->has_ended || !previous.address || is_lone ||
	    (previous.code.end == STRAIGHT_TO_CONDITION && address == next))
		return;
	leg->branches[leg->count++] = (struct branch){{last}, {address}};
	if (leg->count == emulator->branch_limit)
		end_leg(emulator, BURST_FULL);
}

/* Unicorn's block may be shorter than ours: it also ends at a repeated string instruction, or at its own limits. */
static void on_block(__attribute__((unused)) uc_engine *engine, uint64_t address, uint32_t size, void *context)
{
	struct emulator *emulator = context;
	end_translation(emulator);
	arrive_at(emulator, address);
	const struct block *block = runnable_block(emulator, address);
	if (!block || size > translated_size(&block->code))
		end_leg(emulator, BURST_AT_UNSUPPORTED);
	else if (++emulator->blocks_run > BLOCKS_PER_LEG_LIMIT)
		end_leg(emulator, BURST_TOO_LONG);
	else if (size == translated_size(&block->code) && block->code.end != STRAIGHT_TO_LIMIT)
		emulator->previous = *block;
	emulator->running_size = size;
}

/* No region is executable, so Unicorn asks before it translates, and never sees what it would get wrong. */
static bool may_translate(struct emulator *emulator, uint64_t address)
{
	/* It reads a constant that crosses a page as two aligned words, and the first may start before the block. */
	uint64_t first_word = emulator->translated.address & ~(uint64_t)(sizeof(uint64_t) - 1);
	if (address >= first_word && address < emulator->translated.address + emulator->translated.code.size)
		return true;
	end_translation(emulator);
	arrive_at(emulator, address);
	const struct block *block = runnable_block(emulator, address);
	if (!block)
		return false;
	emulator->translated = *block;
	if (block->code.end == STRAIGHT_TO_LONE_INSTRUCTION)
		cover_lone_instruction(emulator, block);
	return true;
}

/* Mapping empties Unicorn's TLB under an access that has already read its entry. So a region is mapped only for an
 * access that found nothing there, however much earlier the shadow had it. */
static bool map_region(struct emulator *emulator, uint64_t address)
{
	uint8_t *bytes = shadow_touch(&emulator->memory, address, PROT_READ | PROT_WRITE | PROT_EXEC);
	uint64_t offset = address % SHADOW_REGION_SIZE;
	return (bytes && !emulator->uc_mem_map_ptr(emulator->engine, address - offset, SHADOW_REGION_SIZE,
	                                           UC_PROT_READ | UC_PROT_WRITE, bytes - offset)) ||
	       end_leg(emulator, BURST_AT_FAULT);
}

static bool may_access(struct emulator *emulator, uint64_t address, uint64_t size, uint32_t protection)
{
	/* Unicorn looks up the far half of a store before it asks for its region. */
	if (protection == PROT_WRITE && address % SHADOW_REGION_SIZE + size > SHADOW_REGION_SIZE)
		return end_leg(emulator, BURST_AT_UNSUPPORTED);
	bool crosses = address % SHADOW_PAGE_SIZE + size > SHADOW_PAGE_SIZE;
	return (shadow_touch(&emulator->memory, address, protection) &&
	        (!crosses || shadow_touch(&emulator->memory, address + size - 1, protection))) ||
	       end_leg(emulator, BURST_AT_FAULT);
}

static bool on_access(__attribute__((unused)) uc_engine *engine, uc_mem_type type, uint64_t address, int size,
                      __attribute__((unused)) int64_t value, void *context)
{
	struct emulator *emulator = context;
	bool writes = type == UC_MEM_WRITE || type == UC_MEM_WRITE_UNMAPPED;
	bool is_unmapped =
		type == UC_MEM_FETCH_UNMAPPED || type == UC_MEM_READ_UNMAPPED || type == UC_MEM_WRITE_UNMAPPED;
	bool is_allowed = type == UC_MEM_FETCH_PROT || type == UC_MEM_FETCH_UNMAPPED
	                          ? may_translate(emulator, address)
	                          : may_access(emulator, address, (uint64_t)size, writes ? PROT_WRITE : PROT_READ);
	if (writes)
		unknown_values_note_store(&emulator->unknown, address, (uint64_t)size);
	else if (type == UC_MEM_READ || type == UC_MEM_READ_UNMAPPED)
		unknown_values_note_load(&emulator->unknown, address, (uint64_t)size);
	return is_allowed && (!is_unmapped || map_region(emulator, address));
}

static void close_engine(struct emulator *emulator)
{
	/* uc_close() leaks what it knows of code on pages that were written, unless that code is dropped first. */
	for (size_t index = 0; index < emulator->blocks.count; index++) {
		const struct block *block = table_at(&emulator->blocks, index);
		if (block->is_writable)
			emulator->uc_ctl(emulator->engine, UC_CTL_WRITE(UC_CTL_TB_REMOVE_CACHE, 2), block->address,
			                 block->address + 1);
	}
	if (emulator->engine)
		emulator->uc_close(emulator->engine);
	emulator->engine = NULL;
	shadow_free(&emulator->memory);
	table_free(&emulator->blocks);
	VEC_FREE(&emulator->effects);
}

static void open_engine(struct emulator *emulator)
{
	const int accesses = UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE | UC_HOOK_MEM_UNMAPPED | UC_HOOK_MEM_FETCH_PROT;
	uc_hook hook;
	shadow_init(&emulator->memory);
	emulator->blocks = TABLE_OF(struct block, address);
	emulator->code_has_changed = false;
	if (emulator->uc_open(UC_ARCH_X86, UC_MODE_64, &emulator->engine) ||
	    emulator->uc_hook_add(emulator->engine, &hook, UC_HOOK_BLOCK, on_block, emulator, 1, 0) ||
	    emulator->uc_hook_add(emulator->engine, &hook, accesses, on_access, emulator, 1, 0))
		memory_exhausted();
}

static void name_registers(struct emulator *emulator)
{
	static const int general[] = {UC_X86_REG_RAX, UC_X86_REG_RDX, UC_X86_REG_RCX, UC_X86_REG_RBX,
	                              UC_X86_REG_RSI, UC_X86_REG_RDI, UC_X86_REG_RBP, UC_X86_REG_RSP};
	int *name = emulator->register_names;
	void **place = emulator->register_places;
	for (int index = 0; index < 16; index++) {
		*name++ = index < 8 ? general[index] : UC_X86_REG_R8 + index - 8;
		*place++ = &emulator->state.general[index];
		*name++ = UC_X86_REG_XMM0 + index;
		*place++ = emulator->state.vectors[index];
	}
	*name = UC_X86_REG_RFLAGS;
	*place = &emulator->state.flags;
}

struct error *emulator_new(struct emulator **created)
{
	void *library = dlopen("libunicorn.so.2", RTLD_LAZY);
	struct emulator emulator = {0};
	bool is_whole = library != NULL;
#define LOAD(name) is_whole = is_whole && (emulator.name = dlsym(library, #name))
	UNICORN_FUNCTIONS(LOAD);
	if (!is_whole)
		return error_cure(error_new("software bursts need Unicorn: %s", dlerror()), "install libunicorn2");
	*created = memory_zeroed(1, sizeof(emulator));
	**created = emulator;
	name_registers(*created);
	return host_cpu_new(&(*created)->host);
}

void emulator_free(struct emulator *emulator)
{
	if (!emulator)
		return;
	close_engine(emulator);
	unknown_values_free(&emulator->unknown);
	host_cpu_free(emulator->host);
	free(emulator);
}

bool emulator_prepare(struct emulator *emulator)
{
	static pthread_mutex_t room_lock = PTHREAD_MUTEX_INITIALIZER;
	if (emulator->engine && !emulator->code_has_changed && !shadow_is_crowded(&emulator->memory) &&
	    emulator->blocks.count <= KNOWN_BLOCKS_LIMIT)
		return true;
	close_engine(emulator);
	pthread_mutex_lock(&room_lock);
	/* A program's code, heap, libraries and stack lie in a region each, at the least. */
	if (has_room_for(TRANSLATION_BUFFER_SIZE + 4L * SHADOW_REGION_SIZE))
		open_engine(emulator);
	pthread_mutex_unlock(&room_lock);
	return emulator->engine != NULL;
}

static void load_registers(struct emulator *emulator, const struct thread_state *state)
{
	uc_engine *engine = emulator->engine;
	emulator->state = *state;
	emulator->state.flags &= ARITHMETIC_AND_DIRECTION_FLAGS;
	emulator->uc_reg_write_batch(engine, emulator->register_names, emulator->register_places,
	                             SHARED_REGISTER_COUNT);
	emulator->uc_reg_write(engine, UC_X86_REG_FS_BASE, &state->fs_base);
	emulator->uc_reg_write(engine, UC_X86_REG_MXCSR, &(uint64_t){DEFAULT_VECTOR_CONTROL});
}

static void run_once(struct emulator *emulator, struct thread_memory *memory, const struct thread_state *state)
{
	shadow_start(&emulator->memory, memory);
	emulator->leg->count = emulator->blocks_run = emulator->running_size = 0;
	emulator->leg->end = BURST_AT_FAULT;
	emulator->has_ended = false;
	emulator->first_clock = 0;
	emulator->previous = emulator->reached = (struct block){0};
	unknown_values_start(&emulator->unknown);
	host_cpu_start(emulator->host);
	load_registers(emulator, state);
	uc_err error = emulator->uc_emu_start(emulator->engine, state->pc, 0, 0, 0);
	end_translation(emulator);
	if (error == UC_ERR_INSN_INVALID && !emulator->has_ended)
		emulator->leg->end = BURST_AT_UNSUPPORTED;
	if (memory->has_run && emulator->leg->end == BURST_AT_FAULT)
		emulator->leg->end = BURST_AT_ESCAPE;
}

/* The real CPU is left to run all of the last block but its branch. */
static struct sequel find_sequel(struct emulator *emulator, const struct thread_state *start)
{
	const struct block *block = &emulator->reached;
	const struct leg *leg = emulator->leg;
	bool branches = block->code.end == STRAIGHT_TO_JUMP || block->code.end == STRAIGHT_TO_CONDITION;
	struct sequel sequel = {block->address + (branches ? block->code.last_offset : block->code.size)};
	if (!leg->count && sequel.address == start->pc)
		return (struct sequel){0};
	uint64_t run_start = start->pc;
	for (const struct branch *branch = leg->branches; branch < leg->branches + leg->count; branch++) {
		sequel.passes += run_start <= sequel.address && sequel.address <= branch->from.value;
		run_start = branch->to.value;
	}
	sequel.passes -= sequel.address == start->pc && (start->flags & RESUME_FLAG);
	/* A system call's wrapper serves many callers, which the depth of the stack tells apart. */
	bool keeps_depth = leg->end == BURST_AT_SYSTEM_CALL;
	for (size_t index = 0; index < block->effect_count; index++)
		keeps_depth &= !emulator->effects.items[block->first_effect + index].moves_stack;
	if (keeps_depth)
		emulator->uc_reg_read_batch(emulator->engine, &(int){UC_X86_REG_RSP}, &(void *){&sequel.stack_pointer},
		                            1);
	return sequel;
}

void emulator_run(struct emulator *emulator, struct thread_memory *memory, const struct thread_state *state,
                  size_t limit, struct leg *leg)
{
	emulator->leg = leg;
	emulator->branch_limit = limit;
	leg->count = 0;
	leg->end = BURST_AT_UNSUPPORTED;
	leg->sequel = (struct sequel){0};
	/* The thread may take traps that the emulator would not. */
	if (state->flags & TRAPPING_FLAGS)
		return;
	run_once(emulator, memory, state);
	if (emulator->code_has_changed && emulator_prepare(emulator))
		run_once(emulator, memory, state);
	if (leg->end != BURST_FULL && emulator->engine && !emulator->code_has_changed)
		leg->sequel = find_sequel(emulator, state);
}
