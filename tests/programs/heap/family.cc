// Each by_* function makes 100 objects of 64 bytes in its own way. It prints what the allocator's behaviour shows.
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <map>
#include <new>
#include <string>
#include <sys/mman.h>
#include <vector>

struct Shape {
	virtual ~Shape() = default;
	long id = 1;
};
struct Circle : Shape {
	double radius[6] = {};
};
struct alignas(64) Line {
	char bytes[64];
};
struct Point {
	double x, y;
};
struct Drawing {
	std::vector<Point> points;
	std::map<int, Point> marks;
};

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 2;
static int misaligned;

static void keep(void *object, uintptr_t alignment = 16)
{
	kept = object;
	misaligned += reinterpret_cast<uintptr_t>(kept) % alignment != 0;
}

#define WAY(name, ...)                                                                                                 \
	extern "C" __attribute__((noinline)) void by_##name()                                                          \
	{                                                                                                              \
		for (volatile int i = 0; i < 100; i = i + 1) {                                                         \
			__VA_ARGS__;                                                                                   \
		}                                                                                                      \
	}

WAY(malloc, keep(malloc(64)), free(kept))
WAY(calloc, keep(calloc(4, 16)), free(kept))
WAY(realloc, keep(realloc(kept = nullptr, 64)), kept = realloc(kept, too_much) ?: kept, free(kept))
WAY(reallocarray, keep(reallocarray(nullptr, 4, 16)), free(kept))
WAY(memalign, keep(memalign(256, 64), 256), free(kept))
WAY(aligned_alloc, keep(aligned_alloc(64, 64), 64), free(kept))
WAY(posix, void *object; if (!posix_memalign(&object, 128, 64)) keep(object, 128), free(kept))
WAY(valloc, keep(valloc(64), 4096), free(kept))
WAY(new, Shape *shape = new Circle; keep(shape); delete static_cast<Shape *>(kept))
WAY(new_array, keep(new Point[4]), delete[] static_cast<Point *>(kept))
WAY(new_nothrow, keep(new (std::nothrow) Circle), delete static_cast<Circle *>(kept))
WAY(new_aligned, keep(new Line, 64), delete static_cast<Line *>(kept))

extern "C" __attribute__((noinline)) void grow_buffer()
{
	keep(malloc(100));
	keep(realloc(kept, 100000));
	keep(realloc(kept, 10));
	free(kept);
}

extern "C" __attribute__((noinline)) void map_table()
{
	char *table =
		static_cast<char *>(mmap(nullptr, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	munmap(table, 2 << 20);
	keep(table + (2 << 20));
}

extern "C" __attribute__((noinline)) void draw(Drawing *drawing)
{
	drawing->points.reserve(100000);
	for (volatile int i = 0; i < 50; i = i + 1)
		drawing->marks[+i] = Point{1, 2};
}

int main()
{
	errno = EDOM;
	by_malloc(), by_calloc();
	printf("errno stays: %d\n", errno == EDOM);
	by_realloc(), by_reallocarray(), by_memalign(), by_aligned_alloc(), by_posix(), by_valloc();
	by_new(), by_new_array(), by_new_nothrow(), by_new_aligned();
	grow_buffer();
	map_table();
	errno = 0;
	keep(malloc(too_much));
	printf("refused: %d, errno %d\n", !kept, errno);
	keep(new (std::nothrow) char[too_much]);
	keep(malloc(100));
	printf("misaligned: %d, usable: %zu\n", misaligned, malloc_usable_size(kept));
	// mimalloc's C build aborts where it should throw.
	if (!getenv("NO_THROW")) {
		try {
			keep(new char[too_much]);
		} catch (const std::bad_alloc &) {
			puts("thrown");
		}
	}
	Drawing drawing;
	draw(&drawing);
	return 7;
}
