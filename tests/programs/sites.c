/* Accesses at known labels, for recordings that the tests make up. Nothing here runs. */
struct slot {
	long key, value;
};

struct shelf {
	long count;
#ifdef REORDERED
	long padding[3];
#endif
	long total;
	struct slot slots[16];
};

struct shelf shelves[2] __attribute__((aligned(64)));

/* Each label comes right before one access, and `LABEL_done` right after it. */
#define LOAD(label, value, place) __asm__ volatile(#label ": mov %1, %0\n" #label "_done:" : "=&r"(value) : "m"(place))
#define STORE(label, place) __asm__ volatile(#label ": movq $1, %0\n" #label "_done:" : "=m"(place))

long read_both(struct shelf *shelf)
{
	long count, total;
	LOAD(load_count, count, shelf->count);
	LOAD(load_total, total, shelf->total);
	return count + total;
}

void write_both(struct shelf *shelf)
{
	STORE(store_count, shelf->count);
	STORE(store_total, shelf->total);
}

/* The access adds %rsi, which by then holds 16 times the index, to %rdi. */
long read_slot(struct shelf *shelf, long index)
{
	long value;
	__asm__ volatile("shl $4, %1\nload_slot: mov %c3(%2,%1), %0\nload_slot_done:"
	                 : "=&a"(value), "+S"(index)
	                 : "D"(shelf), "i"(__builtin_offsetof(struct shelf, slots[0].value)));
	return value;
}

int main(void)
{
	return 0;
}
