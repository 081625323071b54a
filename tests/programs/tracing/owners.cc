#include "pages.h"

#include <algorithm>
#include <map>
#include <vector>

/* Neither writes to its memory nor frees it. */
template <class T> struct Untouched {
	using value_type = T;
	Untouched() = default;
	template <class U> Untouched(const Untouched<U> &)
	{
	}
	T *allocate(size_t count)
	{
		return static_cast<T *>(fresh(count * sizeof(T)));
	}
	void deallocate(T *, size_t)
	{
	}
	template <class U, class... Arguments> void construct(U *, Arguments &&...)
	{
	}
};

struct Page {
	long first;
	char rest[STRIDE - sizeof(long)];
};

using Pages = std::vector<Page, Untouched<Page>>;

struct Link {
	Link *next, *previous;
};

struct Job {
	long id;
	Link queued;
	char rest[STRIDE - sizeof(long) - sizeof(Link)];
};

template <class T> struct Pool {
	T *items = static_cast<T *>(FRESH_PAGES);
	APART long first_of(int index) const
	{
		return items[index].first;
	}
};

struct Value {
	union {
		char *text;
		Page *page;
	} as;
};

struct Store {
	Pool<Page> *pooled = new Pool<Page>;
	Value *value;
	Pages hot{TOUCHES}, cold{TOUCHES}, searched{TOUCHES};
	std::map<int, Page *> by_id;
	Job *jobs;
};

Page *spare;

APART long sum(const Pages &pages)
{
	long total = 0;
	for (const Page &page : pages)
		total += page.first;
	return total;
}

APART void detach(Link *link)
{
	link->next = link;
}

APART void use(Store &store)
{
	KEEP(sum(store.hot));
	KEEP(sum(store.cold));
	auto is_set = [](const Page &page) { return page.first != 0; };
	KEEP(std::count_if(store.searched.begin(), store.searched.end(), is_set)); // searched
	for (int i = 0; i < TOUCHES; i++) {
		KEEP(store.by_id.at(0)[i].first);
		detach(&store.jobs[i].queued);
		KEEP(spare[i].first);
		KEEP(store.pooled->first_of(i));
		KEEP(store.value->as.page[i].first);
	}
}

int main()
{
	Store store;
	Pages local(TOUCHES);
	store.by_id[0] = static_cast<Page *>(FRESH_PAGES);
	store.jobs = static_cast<Job *>(FRESH_PAGES);
	spare = static_cast<Page *>(FRESH_PAGES);
	store.value = new Value;
	store.value->as.page = static_cast<Page *>(FRESH_PAGES);
	use(store);
	KEEP(sum(local));
}
