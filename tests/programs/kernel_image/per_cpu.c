/* The ways in which Linux reaches per-CPU data and global arrays. The comments are as in patterns/pointers.c. */
#define PER_CPU __attribute__((section(".data..percpu")))
/* The kernel hides from the compiler that this is a pointer. */
#define SHIFTED(variable, by)                                                                                          \
	({                                                                                                             \
		unsigned long address;                                                                                 \
		__asm__("" : "=r"(address) : "0"(&(variable)));                                                        \
		(__typeof__(&(variable)))(address + (by));                                                             \
	})

struct thread {
	long flags, priority;
};
struct hot {
	struct thread *current_thread;
	int preempt_count;
};
struct queue {
	long lock[40], running;
};
struct node {
	long free, used;
};

PER_CPU struct hot hot;
PER_CPU struct queue queues;
PER_CPU unsigned long this_cpu_off;
unsigned long __per_cpu_offset[64]; // NOLINT(bugprone-reserved-identifier)
struct node *nodes[64];

/* expect: hot.preempt_count */
void by_segment(void)
{
	__asm__("incl %%gs:%0" : "+m"(hot.preempt_count));
}

/* expect: hot.current_thread thread.priority */
long current_priority(void)
{
	struct thread *current;
	__asm__("movq %%gs:%1, %0" : "=r"(current) : "m"(hot.current_thread));
	return current->priority;
}

/* expect: queue.running */
long on_this_cpu(void)
{
	unsigned long base;
	__asm__("movq %%gs:%1, %0" : "=r"(base) : "m"(this_cpu_off));
	return SHIFTED(queues, base)->running;
}

/* expect: queue.running */
long on_any_cpu(long cpu)
{
	return SHIFTED(queues, __per_cpu_offset[cpu])->running;
}

/* expect: node.used nodes[] */
long in_global_array(long index)
{
	return nodes[index]->used;
}
