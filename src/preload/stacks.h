/* Gives each call stack of one thread a number. A stack that has been seen before is not unwound again: the words that
 * unwinding read are compared, in the same order, which is as exact and a tenth of the work. */
#pragma once
#include "debuginfo/cfi/cfi.h"
#include "record/heap/channel.h"

/* The caller's registers, as they will be after the return. */
struct caller {
	uint64_t return_address, stack_pointer, frame_pointer;
};

#define THIS_CALLER()                                                                                                  \
	((struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),                     \
	                 *(const uint64_t *)__builtin_frame_address(0)})

/* The stacks form trees. A root's key is the caller's stack pointer and return address. Any other's is the word of its
 * parent at which it parts from that, and the value that it has there; it holds only the words after. */
struct stack_key {
	uint64_t place, value;
};

struct known_stack {
	struct known_stack *next; /* In its bucket. */
	struct stack_key key;
	uint16_t number, word_count;
	uint32_t uses;
	const struct known_stack *whole; /* Once it is used often: a copy with its root's key and all its words. */
	struct stack_word {
		const uint64_t *at;
		uint64_t value;
	} words[]; /* One more follows them, which never matches. */
};

struct frame_rule {
	uint64_t return_address;
	int32_t cfa_offset;
	int32_t return_offset, frame_pointer_offset; /* From the CFA. The second is 0 where it is not saved. */
	bool cfa_from_frame_pointer, is_last;
};

enum {
	STACK_BUCKET_BITS = 12,
	GUESS_BITS = 10,
	FRAME_RULE_BITS = 11,
	STACK_SPACE_SIZE = 1 << 20,
	READABLE_PAGE_COUNT = 16
};

/* Zero-initialise it. Most of it is never touched, and so takes no memory. */
struct stack_cache {
	size_t used;
	uint32_t count;
	bool stops_at_recursion;
	uint64_t frame_pointer; /* The caller's, so that it can be compared as a word of the stack is. */
	uint32_t last_number;
	uint32_t depth; /* Of the stack that was unwound last. */
	uint64_t frames[HEAP_STACK_DEPTH];
	uint64_t readable_pages[READABLE_PAGE_COUNT];
	/* Each step down a tree waits for the one before. The stack that came last time after the same one, from the
	 * same caller, is nearly always right, and its words can be compared all at once. */
	const struct known_stack *guesses[1 << GUESS_BITS];
	struct known_stack *buckets[1 << STACK_BUCKET_BITS];
	struct frame_rule rules[1 << FRAME_RULE_BITS];
	/* Here, because the program's stack may be a coroutine's, with little room. */
	struct cfi_row row;
	struct cfi_workspace workspace;
	_Alignas(struct known_stack) char space[STACK_SPACE_SIZE];
};

void stacks_start(void);
/* NULL unless it is known. */
const struct known_stack *stack_cache_find(struct stack_cache *cache, const struct caller *caller);
/* After a search in vain: unwinds it into `frames`, and remembers it. Numbers are given out again once the cache is
 * full. */
const struct known_stack *stack_cache_add(struct stack_cache *cache, const struct caller *caller);
void stack_cache_forget_stacks(struct stack_cache *cache);
/* For when code has been unloaded. */
void stack_cache_forget_code(struct stack_cache *cache);

static inline uint64_t stack_hash(struct stack_key key, unsigned bits)
{
	return (key.value + (key.place << 20)) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline const struct known_stack **stack_guess_place(struct stack_cache *cache, const struct caller *caller)
{
	uint64_t hash = stack_hash((struct stack_key){caller->stack_pointer, caller->return_address}, GUESS_BITS);
	return &cache->guesses[(hash ^ cache->last_number) % (1 << GUESS_BITS)];
}

static inline const struct stack_word *first_changed_word(const struct known_stack *stack)
{
	const struct stack_word *word = stack->words;
#pragma GCC unroll 4
	while (*word->at == word->value)
		word++;
	return word;
}

/* Right, or NULL. */
static inline __attribute__((always_inline)) const struct known_stack *stack_cache_guess(struct stack_cache *cache,
                                                                                         const struct caller *caller)
{
	const struct known_stack *stack = *stack_guess_place(cache, caller);
	cache->frame_pointer = caller->frame_pointer;
	if (!stack || stack->key.place != caller->stack_pointer || stack->key.value != caller->return_address ||
	    first_changed_word(stack) != stack->words + stack->word_count)
		return NULL;
	cache->last_number = stack->number;
	return stack;
}
