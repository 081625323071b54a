#include "preload/stacks.h"

#include "base/arch.h"
#include "preload/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__aarch64__)
enum { STACK_POINTER = ARM64_SP, FRAME_POINTER = ARM64_FP };
#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* The rest may be a signature. */
#else
enum { STACK_POINTER = X86_RSP, FRAME_POINTER = X86_RBP };
#define CODE_ADDRESS_MASK UINT64_MAX
#endif

enum {
	SMALLEST_PAGE_SIZE = 4096,
	/* So many searches cost about as much as unwinding again. */
	USES_WORTH_A_COPY = 32,
	/* Each frame may add its return address and a frame pointer. */
	LARGEST_STACK_SIZE = sizeof(struct known_stack) + sizeof(struct stack_word) * 2 * HEAP_STACK_DEPTH,
};

_Static_assert(STACK_SPACE_SIZE / (sizeof(struct known_stack) + sizeof(struct stack_word)) < HEAP_STACK_NUMBER_LIMIT,
               "numbers must fit");

/* The kernel maps nothing else where the first thread's stack may grow. */
static struct {
	uint64_t start, end;
} first_stack;

void stacks_start(void)
{
	enum { USUAL_SIZE = 8 << 20 };
	struct rlimit limit;
	if (getrlimit(RLIMIT_STACK, &limit) != 0)
		return;
	/* These bytes lie above the first frame. */
	first_stack.end = getauxval(AT_RANDOM);
	first_stack.start =
		first_stack.end - MIN(first_stack.end, limit.rlim_cur == RLIM_INFINITY ? USUAL_SIZE : limit.rlim_cur);
}

static bool read_row(struct stack_cache *cache, uint64_t address)
{
	struct dl_find_object object;
	if (_dl_find_object((void *)address, &object) != 0 || !object.dlfo_eh_frame)
		return false;
	/* The loader does not say where the tables end, and the program's own exceptions rely on them as they are. */
	struct cfi_section section = {.header = {object.dlfo_eh_frame, INT32_MAX},
	                              .header_address = {(uintptr_t)object.dlfo_eh_frame}};
	if (!cfi_header_target(section.header, section.header_address, &section.address))
		return false;
	section.bytes = (struct span){(const uint8_t *)section.address.value, INT32_MAX};
	return cfi_row_by_header(&section, (link_addr){address}, &cache->workspace, &cache->row) == CFI_FOUND;
}

static const struct frame_rule *rule_for(struct stack_cache *cache, uint64_t return_address)
{
	struct frame_rule *rule =
		&cache->rules[return_address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FRAME_RULE_BITS)];
	if (rule->return_address == return_address)
		return rule;
	*rule = (struct frame_rule){return_address, .is_last = true};
	const struct cfi_row *row = &cache->row;
	if (!read_row(cache, return_address - 1) || row->return_column >= CFI_COLUMN_LIMIT)
		return rule;
	const struct cfi_rule *returns = &row->columns[row->return_column], *saved = &row->columns[FRAME_POINTER];
	rule->cfa_offset = (int32_t)row->cfa.offset;
	rule->return_offset = (int32_t)returns->offset;
	rule->frame_pointer_offset = saved->kind == CFI_AT_OFFSET ? (int32_t)saved->offset : 0;
	rule->cfa_from_frame_pointer = row->cfa.reg == FRAME_POINTER;
	rule->is_last = row->is_signal_frame || row->cfa.kind != CFI_IN_REGISTER || returns->kind != CFI_AT_OFFSET ||
	                (row->cfa.reg != STACK_POINTER && row->cfa.reg != FRAME_POINTER) ||
	                (saved->kind != CFI_AT_OFFSET && saved->kind != CFI_SAME_VALUE);
	return rule;
}

/* Wrong CFI, or a coroutine's first frame, may lead off the stack. The kernel reads a new signal mask before it
 * rejects an operation that does not exist, so the error tells whether the word can be read. Starting a thread and
 * switching contexts make that call too, and the first thread's own stack needs none. */
static bool is_readable(struct stack_cache *cache, uint64_t address)
{
	uint64_t page = address / SMALLEST_PAGE_SIZE, *known = &cache->readable_pages[page % READABLE_PAGE_COUNT];
	if (!page || address % sizeof(uint64_t))
		return false;
	uint64_t here = (uintptr_t)__builtin_frame_address(0);
	if (first_stack.start <= here && here <= address && address < first_stack.end)
		return true;
	if (*known != page && next.syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != 0 &&
	    errno == EINVAL)
		*known = page;
	return *known == page;
}

static bool read_word(struct stack_cache *cache, struct known_stack *stack, uint64_t address, uint64_t *value)
{
	if (!is_readable(cache, address))
		return false;
	*value = *(const uint64_t *)address;
	stack->words[stack->word_count++] = (struct stack_word){(const uint64_t *)address, *value};
	return true;
}

struct walk {
	struct caller at;
	/* Most code keeps data in the frame pointer, so it is read, and later compared, only where a rule needs it. */
	uint64_t frame_pointer_slot;
	bool frame_pointer_is_read;
};

static bool step(struct stack_cache *cache, struct known_stack *stack, struct walk *walk)
{
	struct caller *at = &walk->at;
	const struct frame_rule *rule = rule_for(cache, at->return_address & CODE_ADDRESS_MASK);
	if (rule->is_last)
		return false;
	if (rule->cfa_from_frame_pointer && !walk->frame_pointer_is_read) {
		if (!walk->frame_pointer_slot)
			stack->words[stack->word_count++] =
				(struct stack_word){&cache->frame_pointer, at->frame_pointer};
		else if (!read_word(cache, stack, walk->frame_pointer_slot, &at->frame_pointer))
			return false;
		walk->frame_pointer_is_read = true;
	}
	uint64_t cfa =
		(rule->cfa_from_frame_pointer ? at->frame_pointer : at->stack_pointer) + (uint64_t)rule->cfa_offset;
	if (cfa <= at->stack_pointer)
		return false;
	at->stack_pointer = cfa;
	if (rule->frame_pointer_offset) {
		walk->frame_pointer_slot = cfa + (uint64_t)rule->frame_pointer_offset;
		walk->frame_pointer_is_read = false;
	}
	return read_word(cache, stack, cfa + (uint64_t)rule->return_offset, &at->return_address) &&
	       (at->return_address & CODE_ADDRESS_MASK);
}

/* A call that recursion repeats is listed once, or a tree's builder would have a stack for each node. */
static void unwind(struct stack_cache *cache, struct known_stack *stack, const struct caller *caller)
{
	struct walk walk = {*caller};
	cache->depth = 0;
	for (unsigned walked = 1;; walked++) {
		uint64_t address = walk.at.return_address & CODE_ADDRESS_MASK;
		uint32_t level = 0;
		while (level < cache->depth && cache->frames[level] != address)
			level++;
		if (level == cache->depth)
			cache->frames[cache->depth++] = address;
		else if (cache->stops_at_recursion)
			return;
		if (walked == HEAP_STACK_DEPTH || !step(cache, stack, &walk))
			return;
	}
}

void stack_cache_forget_stacks(struct stack_cache *cache)
{
	if (cache->count) {
		memset(cache->buckets, 0, sizeof(cache->buckets));
		memset(cache->guesses, 0, sizeof(cache->guesses));
	}
	memset(cache->readable_pages, 0, sizeof(cache->readable_pages));
	cache->used = cache->count = 0;
	cache->stops_at_recursion = false;
}

void stack_cache_forget_code(struct stack_cache *cache)
{
	stack_cache_forget_stacks(cache);
	memset(cache->rules, 0, sizeof(cache->rules));
}

/* How far a search came. */
struct stack_search {
	struct stack_key key;
	uint32_t equal_words;
};

static struct known_stack **bucket_of(struct stack_cache *cache, struct stack_key key)
{
	return &cache->buckets[stack_hash(key, STACK_BUCKET_BITS)];
}

static struct stack_search search_from_root(const struct caller *caller)
{
	return (struct stack_search){{caller->stack_pointer, caller->return_address}};
}

static inline struct known_stack *search_trees(struct stack_cache *cache, const struct caller *caller,
                                               struct stack_search *search)
{
	*search = search_from_root(caller);
	cache->frame_pointer = caller->frame_pointer;
	for (;;) {
		struct known_stack *stack = *bucket_of(cache, search->key);
		while (stack && (stack->key.place != search->key.place || stack->key.value != search->key.value))
			stack = stack->next;
		if (!stack)
			return NULL;
		const struct stack_word *word = first_changed_word(stack);
		if (word == stack->words + stack->word_count)
			return stack;
		search->key = (struct stack_key){(uintptr_t)word, *word->at};
		search->equal_words += (uint32_t)(word - stack->words) + 1;
	}
}

/* With the words that come after those that the search found equal. */
static __attribute__((noinline)) struct known_stack *store_stack(struct stack_cache *cache, const struct caller *caller,
                                                                 struct stack_search search, uint32_t number)
{
	static const uint64_t zero;
	struct known_stack *stack = (void *)(cache->space + cache->used);
	*stack = (struct known_stack){NULL, search.key, (uint16_t)number};
	int errnum = errno;
	unwind(cache, stack, caller);
	errno = errnum;
	stack->word_count -= (uint16_t)MIN(stack->word_count, search.equal_words);
	for (uint32_t index = 0; index < stack->word_count; index++)
		stack->words[index] = stack->words[index + search.equal_words];
	stack->words[stack->word_count] = (struct stack_word){&zero, 1};
	cache->used += sizeof(*stack) + (stack->word_count + 1U) * sizeof(*stack->words);
	return stack;
}

const struct known_stack *stack_cache_find(struct stack_cache *cache, const struct caller *caller)
{
	struct stack_search search;
	struct known_stack *stack = search_trees(cache, caller, &search);
	if (!stack)
		return NULL;
	/* Copies must not crowd out the stacks themselves. */
	if (!stack->whole && ++stack->uses == USES_WORTH_A_COPY && cache->used < sizeof(cache->space) / 4)
		stack->whole = store_stack(cache, caller, search_from_root(caller), stack->number);
	*stack_guess_place(cache, caller) = stack->whole;
	cache->last_number = stack->number;
	return stack;
}

const struct known_stack *stack_cache_add(struct stack_cache *cache, const struct caller *caller)
{
	if (cache->used + LARGEST_STACK_SIZE > sizeof(cache->space)) {
		stack_cache_forget_stacks(cache);
		/* Recursion is what makes so many stacks: give up the callers above it. */
		cache->stops_at_recursion = true;
	}
	struct stack_search search;
	search_trees(cache, caller, &search);
	struct known_stack **bucket = bucket_of(cache, search.key);
	struct known_stack *stack = store_stack(cache, caller, search, cache->count++);
	stack->next = *bucket;
	return *bucket = stack;
}
