// C++ that is hard on profiles: templates, virtual calls, and exceptions that are really thrown. Linked with
// fdo_shapes_library.cc, it also has two static functions of one name.
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

unsigned from_library(unsigned value);

__attribute__((noinline)) static unsigned twin(unsigned value)
{
#ifdef LIBRARY
	for (unsigned i = value % 4; i; i--)
		value = value * 5 + 1;
#endif
	return value % 7 ? value + 3 : value / 7;
}

#ifdef LIBRARY
unsigned from_library(unsigned value)
{
	return twin(value) ^ 9;
}
#else
struct shape {
	virtual ~shape() = default;
	virtual unsigned area(unsigned scale) const = 0;
};

template <unsigned sides> struct polygon : shape {
	unsigned area(unsigned scale) const override
	{
		if (scale % 4093 == sides)
			throw scale;
		return twin(scale) * sides;
	}
};

int main(int, char **arguments)
{
	std::vector<std::unique_ptr<shape>> shapes;
	for (unsigned i = 0; i < 100; i++)
		shapes.emplace_back(i % 10 ? static_cast<shape *>(new polygon<4>) : new polygon<3>);
	unsigned total = 1;
	for (long rounds = std::atol(arguments[1]); rounds; rounds--)
		for (const auto &each : shapes)
			try {
				total = from_library(total + each->area(total + rounds));
			} catch (unsigned scale) {
				total += scale / 3;
			}
	std::printf("%u\n", total);
}
#endif
