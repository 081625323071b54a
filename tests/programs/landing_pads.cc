// A handler that only the exception table leads to.
volatile int sink;

__attribute__((noinline)) void may_throw(int value)
{
	if (value)
		throw value;
}

extern "C" __attribute__((noinline)) void catches(int value)
{
	try {
		may_throw(value);
	} catch (int) {
		sink = 100;
	}
}

int main(int count, char **)
{
	catches(count);
}
