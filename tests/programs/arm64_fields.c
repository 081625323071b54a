/* Each function reaches one field in a way that is particular to arm64. */
struct item {
	long id, weight, price;
};

struct totals {
	long calls, failures;
};

_Thread_local struct totals shared_totals;
static _Thread_local struct totals own_totals;
struct item catalogue[64];

long by_index(const struct item *items, int index)
{
	return items[index].price;
}

long by_page(unsigned index)
{
	return catalogue[index].weight;
}

void by_thread(long failures)
{
	shared_totals.failures = failures;
}

struct totals *by_own_thread(long failures)
{
	own_totals.failures = failures;
	return &own_totals;
}

long by_pair(const struct item *item)
{
	return item->weight * item->price;
}

long by_write_back(const struct item *item)
{
	long sum = 0;
	for (long weight; (weight = item->weight); item++)
		sum += weight;
	return sum;
}

long by_atomic(struct totals *totals)
{
	return __atomic_fetch_add(&totals->failures, 1, __ATOMIC_ACQ_REL);
}

struct point {
	long id;
	int x, y;
};

__attribute__((noinline, weak)) void show(struct point *point)
{
	(void)point;
}

/* gcc moves both through one floating-point register, and only the call tells the type. */
void by_two_ints(void *untyped)
{
	((struct point *)untyped)->x = 3;
	((struct point *)untyped)->y = 4;
	show(untyped);
}

int main(void)
{
	return 0;
}
