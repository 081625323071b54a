// A template with an empty base, a base that is read, and a member that is not.
namespace shop
{
struct Tag {
};

struct Entity {
	long id;
};

struct Address {
	long street, town;
};

template <class Price> struct Order : Tag, Entity {
	Address address;
	Price price;
};
} // namespace shop

extern "C" long read_id(shop::Order<double> *order)
{
	return order->id;
}

int main()
{
	return 0;
}
