/* One function for each shape of control flow. Each case stores a number of its own, by which tests find its block. */
#include <stdlib.h>

#define KEEP __attribute__((noinline))
#define CASE(n)                                                                                                        \
	case n:                                                                                                        \
		sink = 100 + (n);                                                                                      \
		other[n]++;                                                                                            \
		break;
#define SEVEN_CASES CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6)
#define CASES SEVEN_CASES CASE(7) CASE(8) CASE(9) CASE(10) CASE(11) CASE(12) CASE(13) CASE(14) CASE(15)

volatile int sink, other[16];

KEEP void visit(void)
{
	sink = 1;
}

KEEP void bounded_switch(unsigned choice)
{
	switch (choice) {
		CASES
	}
}

KEEP void unbounded_switch(unsigned choice)
{
	switch (choice) {
		CASES
	default:
		__builtin_unreachable();
	}
}

KEEP void switch_in_loop(const unsigned *choices, int count)
{
	for (int i = 0; i < count; i++) {
		visit();
		switch (choices[i]) {
			CASES
		}
	}
}

KEEP void two_switches(unsigned char first, unsigned second)
{
	switch (first) {
		CASES
	}
	switch (second) {
		CASES
	}
}

#define STEP(n, next)                                                                                                  \
	step_##n : sink = 100 + (n);                                                                                   \
	goto *(next);

KEEP void computed_goto(const unsigned char *code)
{
	static const void *const labels[] = {&&step_0, &&step_1, &&step_2, &&done};
	STEP(0, labels[*code++])
	STEP(1, labels[*code++])
	STEP(2, labels[*code++])
done:
	sink = 103;
}

/* The first call hands out the labels; later ones jump through a copy of them. */
KEEP const void *const *threaded_code(const void *const *code)
{
	static const void *const labels[] = {&&step_0, &&step_1, &&step_2, &&done};
	if (!code)
		return labels;
	STEP(0, *code++)
	STEP(1, *code++)
	STEP(2, *code++)
done:
	sink = 103;
	return NULL;
}

KEEP void tail_call(void (*const *handlers)(void), unsigned choice)
{
	visit();
	handlers[choice]();
}

KEEP _Noreturn void give_up(void)
{
	sink = 2;
	exit(1);
}

KEEP void no_return(int a, int b)
{
	if (a)
		give_up();
	if (b)
		abort();
	visit();
}

KEEP void nested_loops(int rows, int columns)
{
	for (int row = 0; row < rows; row++) {
		sink = 100;
		for (int column = 0; column < columns; column++)
			sink = 101;
	}
	sink = 102;
}

int main(void)
{
	return 0;
}
