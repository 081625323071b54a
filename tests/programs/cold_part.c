/* Compiled twice into one program, to give two static functions with one name, each with a cold part. */
#ifndef NUMBER
#define NUMBER 100
#define ENTRY first
#endif

extern volatile int sink;
__attribute__((cold)) void complain(int number);

static __attribute__((noinline)) void check(int value)
{
	if (value == 7) {
		complain(NUMBER);
		sink = value;
	}
	sink = NUMBER + 1;
}

void ENTRY(int value);
void ENTRY(int value)
{
	check(value);
}
