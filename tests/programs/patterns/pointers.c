/* One function for each way in which C code reaches a field. The comment above it lists what it touches:
 * `expect` must be named, `allow` may be, and nothing else may be named as a field. */
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define CASE __attribute__((noinline))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct link {
	struct link *prev, *next;
};
struct job {
	long id;
	double cost;
	struct link queue;
	int state;
};
struct point {
	int x, y, z;
};
struct path {
	int count;
	struct point points[16];
	long total;
};
struct packet {
	short length;
	unsigned char payload[];
};
struct page {
	int cells;
	unsigned char *index;
};
struct flags {
	long key;
	unsigned dirty : 1, pinned : 1, age : 14, hits : 16;
};
struct cell {
	int tag;
	union {
		long number;
		double real;
		struct job *job;
		char small;
	} as;
};
struct socket {
	int family;
	long queued;
};
struct stream {
	struct socket socket;
	long window;
	short scale;
	int retries;
};
struct counters {
	_Atomic long sent, received;
};
struct machine {
	long accumulator, steps;
	struct job *job;
	int mode;
};
struct callbacks {
	struct job *(*find)(long);
	void *context;
};
struct blob {
	long words[40];
};
struct request {
	char verb;
	short port;
	int flags;
	struct job *job;
	double deadline;
};

struct path global_path;
struct job global_jobs[32];
static __thread struct point local_point;
int histogram[64];
volatile long sink;

/* expect: job.cost job.state
 * allow: link.next job.queue.next */
CASE double through_container_of(struct link *link)
{
	return container_of(link, struct job, queue)->cost + container_of(link, struct job, queue)->state;
}

/* expect: job.id
 * allow: link.next job.queue.next */
CASE long walk_list(struct link *head)
{
	long sum = 0;
	for (struct link *at = head->next; at != head; at = at->next) {
		struct job *job = container_of(at, struct job, queue);
		sum += job->id;
	}
	return sum;
}

/* expect: job.state */
CASE long post_increment(const struct job *job, const struct job *end)
{
	long sum = 0;
	while (job != end)
		sum += job++->state;
	return sum;
}

/* expect: job.id job.state */
CASE long strength_reduced(const struct job *jobs, int count)
{
	long sum = 0;
	for (int i = 0; i < count; i++)
		sum += jobs[i].id * jobs[i].state;
	return sum;
}

/* expect: job.id job.state */
CASE void two_arrays(struct job *to, const struct job *from, long count)
{
	for (long i = 0; i < count; i++)
		to[i].id = from[i].state;
}

/* expect: path.count path.points[].y */
CASE long array_in_struct(const struct path *path)
{
	return path->points[path->count - 1].y;
}

/* expect: packet.length packet.payload[] */
CASE int flexible_array(const struct packet *packet)
{
	return packet->payload[packet->length];
}

/* expect: page.cells page.index page.index[] */
CASE int scalar_by_origin(const struct page *page)
{
	return page->index[page->cells];
}

/* expect: weights[] */
CASE long scalar_by_name(const long *weights, long i)
{
	return weights[i];
}

/* expect: job.id job.state */
CASE long conditional_move(const struct job *a, const struct job *b)
{
	return (a->state > b->state ? a : b)->id;
}

/* expect: flags.pinned */
CASE void test_bit(const struct flags *flags)
{
	if (flags->pinned)
		sink = 1;
}

/* expect: flags.age */
CASE unsigned read_bits(const struct flags *flags)
{
	return flags->age;
}

/* expect: cell.as.real */
CASE double union_as_float(const struct cell *cell)
{
	return cell->as.real * 3;
}

/* expect: cell.as.number */
CASE long union_only_added(const struct cell *cell, long sum)
{
	__asm__("add %1, %0" : "+r"(sum) : "m"(cell->as.number));
	return sum;
}

/* expect: cell.as.small */
CASE int union_as_byte(const struct cell *cell)
{
	return cell->as.small;
}

/* expect: cell.as.job job.state */
CASE int union_as_pointer(const struct cell *cell)
{
	return cell->as.job->state;
}

/* expect: stream.window stream.scale */
CASE long past_the_base(const struct socket *socket)
{
	return ((const struct stream *)socket)->window << ((const struct stream *)socket)->scale;
}

/* expect: job.state */
CASE int void_with_variable(void *argument)
{
	const struct job *job = argument;
	return job->state;
}

/* expect: job.id */
CASE long void_by_caller(void *argument)
{
	return ((struct job *)argument)->id;
}

/* expect: request.port request.deadline request.job job.state */
CASE double void_by_shape(void *argument)
{
	return ((struct request *)argument)->port * ((struct request *)argument)->deadline +
	       ((struct request *)argument)->job->state;
}

/* expect: job.state machine.job */
CASE void allocated(struct machine *machine)
{
	void *memory = malloc(sizeof(struct job));
	((struct job *)memory)->state = 3;
	machine->job = memory;
}

/* expect: callbacks.find job.state */
CASE int returned_by_pointer(const struct callbacks *callbacks)
{
	return callbacks->find(3)->state;
}

/* expect: counters.received */
CASE void atomic_add(struct counters *counters)
{
	atomic_fetch_add(&counters->received, 1);
}

/* expect: path.total path.points[].z job.cost histogram[] */
CASE double globals(int i)
{
	histogram[i]++;
	return global_jobs[i].cost + global_path.points[i].z + (double)global_path.total;
}

/* expect: point.y */
CASE int thread_local_field(void)
{
	return ++local_point.y;
}

/* expect: path.count path.total
 * allow: path.points[].x path.points[].y path.points[].z */
CASE long on_the_stack(int count)
{
	struct path path;
	path.count = count;
	__asm__ volatile("" : : "r"(&path) : "memory");
	return path.total;
}

/* expect: blob.words[] */
CASE void clear(struct blob *blob)
{
	void *to = blob->words;
	size_t count = 40;
	__asm__ volatile("rep stosq" : "+D"(to), "+c"(count) : "a"(0) : "memory");
}

/* expect: machine.accumulator machine.steps machine.mode machine.job job.id job.state job.cost */
CASE void jump_table(struct machine *machine, int operation)
{
	switch (operation) {
	case 0:
		machine->accumulator++;
		break;
	case 1:
		machine->steps *= 3;
		break;
	case 2:
		machine->mode = 7;
		break;
	case 3:
		machine->job->id--;
		break;
	case 4:
		machine->job->state ^= 5;
		break;
	case 5:
		machine->job->cost *= 2;
		break;
	default:
		break;
	}
}

/* expect: machine.accumulator machine.mode */
CASE void computed_goto(struct machine *machine, const unsigned char *code)
{
	static void *const labels[] = {&&add, &&flip, &&stop};
	goto *labels[*code++];
add:
	machine->accumulator++;
	goto *labels[*code++];
flip:
	machine->mode ^= 1;
	goto *labels[*code++];
stop:
	sink = 0;
}

__attribute__((cold, noinline)) void complain(long value)
{
	sink = value;
}

/* expect: machine.mode machine.job job.id machine.steps */
CASE void cold_part(struct machine *machine)
{
	if (machine->mode < 0)
		complain(machine->job->id);
	machine->steps++;
}

/* expect: job.id job.state job.cost machine.job */
CASE double across_calls(struct machine *machine, long a, long b, long c, long d, long e)
{
	struct job *job = machine->job;
	for (int i = 0; i < job->state; i++)
		sink += labs(random() * a + b) + random() * c + d * random() + e + job->id;
	return job->cost;
}

struct tables {
	unsigned char before[256], after[256], rows[8][40];
};

/* expect: tables.after[] tables.rows[][] */
CASE int index_less_one(const struct tables *tables, long row, long column)
{
	return tables->after[column - 1] + tables->rows[row - 1][column];
}

/* expect: tables.before[] */
CASE long downwards_from_the_end(const struct tables *tables)
{
	long i = 255;
	while (tables->before[i])
		i--;
	return i;
}

/* expect: job.id job.state */
CASE long indexed_by_bytes(const struct job *first, const struct job *end, long mask)
{
	const char *job = (const char *)first + (((const char *)end - (const char *)first) & mask);
	return *(const long *)job + *(const int *)(job + offsetof(struct job, state));
}

union handle {
	struct socket *socket;
	void *any;
	void (*callback)(void);
};

/* expect: stream.window stream.scale
 * allow: handle... */
CASE long larger_than_a_union_says(const union handle *handle)
{
	return ((struct stream *)handle->socket)->window + ((struct stream *)handle->socket)->scale;
}

/* expect: path.? */
CASE int either_field(struct path *path, long index, int is_turned)
{
	return ((const int *)((const char *)path->points + sizeof(int) * (is_turned != 0)))[3 * index];
}

/* expect: job.? */
CASE int any_field(const struct job *job, long offset)
{
	return *(const int *)((const char *)job + offset);
}

struct header {
	unsigned char version;
	unsigned kind : 4, length : 20;
	unsigned long low : 3, wide : 40, high : 21;
};

/* expect: header.length */
CASE unsigned bit_field_after_a_byte(const struct header *header)
{
	return header->length;
}

/* expect: header.wide */
CASE void bit_field_with_a_wide_mask(struct header *header, unsigned long wide)
{
	header->wide = wide;
}

struct token {
	int kind;
	union {
		long first, second;
	};
};

/* expect: token.second */
CASE long open_union_without_a_name(const struct token *token)
{
	return token->second;
}

struct value {
	long number;
	int tag;
};
struct binding {
	long name, hash;
	int scope, depth;
	struct value value;
};
struct binding global_binding;

/* expect: value.tag value.number */
CASE long below_the_top(const struct value *top)
{
	return top[-1].tag + top[-2].number;
}

struct point points_before[4];
struct value values_after[4];
__thread struct point thread_points[4];
__thread struct value thread_values[4];

/* expect: value.tag */
CASE int global_index_less_one(long index)
{
	return values_after[index - 1].tag;
}

/* expect: value.tag point.y */
CASE int indexed_thread_locals(long index)
{
	return thread_values[index].tag + thread_points[index].y;
}

int main(int argc, char **argv)
{
	struct request request = {.verb = argv[0][0]};
	sink = (long)&request;
	return (int)void_by_caller(&global_jobs[argc]);
}
