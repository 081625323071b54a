/* Straight-line code, so that a test can write down its branches and know every count. */
volatile int sink;

static inline __attribute__((always_inline)) void note(int value)
{
	sink = value;
}

__attribute__((noinline)) void leaf(int value)
{
	note(value);
	sink = 2;
}

__attribute__((noinline)) void never_runs(void)
{
	sink = 4;
}

void (*volatile target)(int) = leaf;

__attribute__((noinline)) void caller(void)
{
	target(1);
	sink = 3;
}

int main(void)
{
	caller();
	return 0;
}
