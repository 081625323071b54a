/* As declarations.c, for C++. The exit status says whether the initialisers and functions still work. */
/* clang-format off */
#include <array>
#include <utility>

#define VISIT(name, type, sum) extern "C" long visit_##name(type *it) { return sum; }

struct Base { virtual ~Base() {} long id = 3; char tag = 0; };
struct Empty {};

namespace shop {
/* OLD Basket SOURCE */
class Basket final : public Base, Empty {
public:
	using Count = long;
	Basket() : Base{} {}
	explicit Basket(Count count) { first = count; }
	bool operator==(const Basket &other) const { return first == other.first; }
	Count sum() const noexcept { return first + prices.second + last; }
	Count first = 7;

protected:
	static constexpr int size = 1'00;
	std::array<char, size> text{{'}', ';'}};
	const char *note = R"(" }; )";

private:
	enum class Kind : char { small, large };
	Kind kind{Kind::large};
	std::pair<int, long> prices{1, 2};
	int Base::*member = nullptr;
	mutable int cold = 1 < 2, last = 5;

public:
	bool is_large() const { return kind == Kind::large && cold && !member && note && text[1] == ';'; }
};
/* END */
}
VISIT(Basket, shop::Basket, it->sum())

/* OLD Box SOURCE */
template <class Item, int size = 100>
struct Box {
	Item first{};
	char text[size];
	Item last{};
};
/* END */
VISIT(Box, Box<long>, it->first + it->last)
VISIT(other_Box, Box<unsigned long>, it->first - it->last)

/* OLD Diamond SOURCE */
struct Diamond : virtual Base {
	long first = 1;
	char text[100];
	int last = 2;
};
/* END */
VISIT(Diamond, Diamond, it->first + it->last)

/* OLD Chained SOURCE */
struct Chained {
	Chained() : capacity(3), limit{capacity + 1} {}
	long first = 1;
	char text[100] = "";
	long base = 40, capacity;
	char more[100] = "";
	long derived = base + 2, limit;
};
/* END */
VISIT(Chained, Chained, it->first + it->derived + it->limit)

/* OLD Plain */
struct Plain {
	long first;
	std::array<char, 100> text;
	std::pair<int, const Base *> last;
};
/* END */
VISIT(Plain, Plain, it->first + it->last.first)

int main()
{
	shop::Basket basket;
	Diamond diamond;
	Box<char, 3> box;
	Chained chained;
	return !(visit_Chained(&chained) == 47 && basket.sum() == 14 && basket.is_large() && basket.id == 3 && visit_Diamond(&diamond) == 3 && !box.last);
}
