// Loaded into a C program, it must get its own operator new.
#include <cstdlib>

static int own_calls;
static long *volatile kept;

__attribute__((noinline)) void *operator new(std::size_t size)
{
	own_calls++;
	return std::malloc(size);
}

__attribute__((noinline)) void operator delete(void *object) noexcept
{
	std::free(object);
}

void operator delete(void *object, std::size_t) noexcept
{
	operator delete(object);
}

extern "C" int in_plugin()
{
	for (volatile int i = 0; i < 40; i = i + 1) {
		kept = new long;
		delete kept;
	}
	return own_calls;
}
