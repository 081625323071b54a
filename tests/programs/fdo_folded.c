/* Two functions with the same code, for a linker to fold. */
volatile int sink;

__attribute__((noinline)) void first(void)
{
	sink = 1;
}

__attribute__((noinline)) void second(void)
{

	sink = 1;
}

int main(void)
{
	first();
	second();
	return 0;
}
